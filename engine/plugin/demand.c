// A stream is connected while it is read, here or through a mirror in another engine; a table, until it is loaded for
// good. The endpoint of a mirror connects to nothing: it tells its hosting whether it is read, and is told in turn
// whether the stream is connected.
#include "inflow.h"

// ---- The caller holds the endpoint's lock

// While input is held, its readers may be on their way from one engine to another.
static bool is_in_demand(const braid_inflow *self)
{
    if (braid_inflow_is_table(self))
        return self->refresh_us || !atomic_load(&self->is_settled);
    const bool lingers = atomic_load(&self->is_wanted) && atomic_load(&self->base.runtime->keeping.holds_input);
    return !atomic_load(&self->is_settled) && (self->is_read_here || self->read_mirrors || lingers);
}

static void decide(braid_inflow *self)
{
    braid_endpoint *base = &self->base;
    if (!self->may_start || atomic_load(&base->is_closing))
        return;
    const bool is_wanted = is_in_demand(self);
    if (is_wanted == atomic_load(&self->is_wanted))
        return;
    if (is_wanted && braid_endpoint_start(base, &base->failure) != BRAID_OK) {
        if (!atomic_exchange(&self->has_no_thread, true))
            braid_runtime_note_failure(base->runtime, &base->failure);
        base->state = BRAID_CONNECTION_RETRYING;
        return;
    }
    atomic_store(&self->is_wanted, is_wanted);
    braid_endpoint_interrupt(base, !is_wanted);
    pthread_cond_broadcast(&base->changed);
}

static void tell_hosting(const braid_inflow *self)
{
    const braid_hosting *hosting = &self->base.runtime->options.hosting;
    hosting->want(hosting->user, self->base.entry->relation.name, self->is_read_here);
}

// ---- What it goes by

// A relay stands for a mirror, which speaks for itself.
void braid_inflow_follow_readers(braid_inflow *self)
{
    const braid_entry *entry = self->base.entry;
    pthread_mutex_lock(&self->base.lock);
    const bool was_read = self->is_read_here;
    self->is_read_here = braid_source_is_read(entry->input->source, &braid_relay_class);
    if (!entry->is_remote)
        decide(self);
    else if (self->is_read_here != was_read)
        tell_hosting(self);
    pthread_mutex_unlock(&self->base.lock);
}

void braid_inflow_count_mirror(braid_endpoint *endpoint, bool is_read)
{
    braid_inflow *self = (braid_inflow *)endpoint;
    pthread_mutex_lock(&endpoint->lock);
    self->read_mirrors = is_read ? self->read_mirrors + 1 : self->read_mirrors - 1;
    decide(self);
    pthread_mutex_unlock(&endpoint->lock);
}

// ---- What its readers go by

static void catch_up(braid_operator *reader)
{
    braid_switch_catch_up(reader);
    braid_relay_catch_up(reader);
}

void braid_inflow_tell_readers(const braid_inflow *self)
{
    braid_unit *source = self->base.entry->input->source;
    braid_source_enter(source);
    braid_source_visit_readers(source, catch_up);
    braid_source_leave(source);
}

void braid_inflow_mirror_connection(braid_endpoint *endpoint, bool is_connected)
{
    braid_inflow *self = (braid_inflow *)endpoint;
    if (atomic_exchange(&self->readiness.is_connected, is_connected) != is_connected)
        braid_inflow_tell_readers(self);
    pthread_mutex_lock(&endpoint->lock);
    tell_hosting(self);
    pthread_mutex_unlock(&endpoint->lock);
}
