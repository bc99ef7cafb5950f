// The thread of a stream or table: connect, read, admit, and after a failure start again.
#include "inflow.h"

enum { HELD_RETRY_MS = 20 };

// ---- The place

bool braid_inflow_draft_place(braid_inflow *self, braid_value position)
{
    braid_buffer *draft = &self->next_place;
    draft->failed = false;
    draft->length = 0;
    braid_save_word(draft, self->base.hash);
    braid_save_word(draft, self->identity);
    braid_buffer_add(draft, position.bytes, position.length);
    draft->length = draft->failed ? 0 : draft->length;
    return !draft->failed;
}

void braid_inflow_keep_place(braid_inflow *self)
{
    const braid_buffer draft = self->next_place;
    if (!draft.length)
        return;
    self->next_place = self->place;
    self->next_place.length = 0;
    self->place = draft;
    self->base.entry->keeping.place = (braid_snapshot){draft.bytes, draft.bytes + draft.length, false};
}

braid_value braid_inflow_position(const braid_inflow *self)
{
    const braid_snapshot place = self->base.entry->keeping.place;
    const size_t length = (size_t)(place.end - place.next);
    return length > BRAID_PLACE_HEAD_BYTES
               ? braid_bytes(place.next + BRAID_PLACE_HEAD_BYTES, length - BRAID_PLACE_HEAD_BYTES)
               : braid_null();
}

static bool goes_on(const braid_inflow *self)
{
    return atomic_load(&self->is_wanted) && !atomic_load(&self->base.is_closing);
}

// ---- Admitting

static void wait_while_held(const braid_inflow *self)
{
    const braid_runtime *runtime = self->base.runtime;
    while (atomic_load(&runtime->keeping.holds_input) && !atomic_load(&self->base.is_closing))
        nanosleep(&(struct timespec){.tv_nsec = (long)HELD_RETRY_MS * 1000 * 1000}, NULL);
}

static void admit(braid_inflow *self)
{
    braid_unit *source = self->base.entry->input->source;
    braid_tray *tray = &self->tray;
    if (!tray->row_count && !tray->faults.count && !self->next_place.length)
        return;
    wait_while_held(self);
    braid_source_enter(source);
    braid_inflow_keep_place(self);
    braid_tray_admit(tray, source);
    braid_source_leave(source);
    braid_tray_clear(tray);
}

static braid_status replace_table(braid_inflow *self, braid_error *error)
{
    braid_entry *entry = self->base.entry;
    if (!braid_inflow_draft_place(self, braid_string("1")))
        return braid_fail_memory(error);
    braid_source_enter(entry->input->source);
    const braid_status status = braid_tray_replace_table(&self->tray, entry, error);
    if (status == BRAID_OK)
        braid_inflow_keep_place(self);
    braid_source_leave(entry->input->source);
    return status;
}

// The position moves only with what has been taken whole, so there is room for it before that is tried.
static braid_status take(braid_connector_intake *intake, const braid_incoming *theirs, braid_error *error)
{
    braid_inflow *self = BRAID_OWNER(intake, braid_inflow, intake);
    braid_incoming delivery;
    BRAID_TRY(braid_sized_read(&delivery, sizeof delivery, theirs, "braid_incoming", error));
    if (!braid_buffer_room(&self->next_place, BRAID_PLACE_HEAD_BYTES + delivery.position.length) ||
        braid_tray_add(&self->tray, &delivery) != BRAID_OK) {
        self->next_place.failed = false;
        return braid_fail_memory(error);
    }
    if (delivery.position.length)
        (void)braid_inflow_draft_place(self, delivery.position);
    if (!braid_inflow_is_table(self) && braid_tray_is_full(&self->tray))
        admit(self);
    return BRAID_OK;
}

// ---- One connection

// What was delivered before a failure is good.
static braid_status read_stream(braid_inflow *self, void *source, braid_error *error)
{
    while (goes_on(self) && !self->intake.has_ended) {
        const braid_status status = self->source.read(source, &self->intake, error);
        admit(self);
        BRAID_TRY(status);
    }
    if (self->intake.has_ended)
        braid_source_end(self->base.entry->input->source);
    return BRAID_OK;
}

// A table that has been read in part stays as it was.
static braid_status read_table(braid_inflow *self, void *source, braid_error *error)
{
    braid_status status = BRAID_OK;
    while (status == BRAID_OK && goes_on(self) && !self->intake.has_ended)
        status = self->source.read(source, &self->intake, error);
    if (status == BRAID_OK && self->intake.has_ended)
        status = replace_table(self, error);
    braid_tray_clear(&self->tray);
    return status;
}

// A stream that has ended will never be more ready than it is, so a choice of it does not wait.
static void set_connected(braid_inflow *self, bool is_connected)
{
    atomic_store(&self->readiness.is_connected, is_connected || atomic_load(&self->is_settled));
    braid_source_set_connected(self->base.entry->input->source, is_connected);
    if (is_connected)
        braid_endpoint_set_state(&self->base, BRAID_CONNECTION_UP);
    if (!braid_inflow_is_table(self) && !atomic_load(&self->base.is_closing))
        braid_inflow_tell_readers(self);
}

static braid_status connect_and_read(braid_inflow *self, braid_error *error)
{
    void *source = NULL;
    self->intake = (braid_connector_intake){take, false};
    const braid_value position = braid_inflow_is_table(self) ? braid_null() : braid_inflow_position(self);
    BRAID_TRY(self->source.open(&self->base.request, position, &source, error));
    set_connected(self, true);
    const braid_status status = (braid_inflow_is_table(self) ? read_table : read_stream)(self, source, error);
    if (status == BRAID_OK && self->intake.has_ended)
        atomic_store(&self->is_settled, true);
    set_connected(self, false);
    self->source.close(source, atomic_load(&self->is_wanted) && !atomic_load(&self->is_dropped));
    return status;
}

// ---- The thread

static bool has_unloaded_table(braid_connections *all)
{
    bool found = false;
    pthread_mutex_lock(&all->lock);
    for (size_t i = 0; i < all->endpoints.count; i++) {
        const braid_endpoint *other = all->endpoints.items[i];
        found |=
            other->entry->relation.kind == BRAID_SQL_TABLE && !atomic_load(&((const braid_inflow *)other)->is_settled);
    }
    pthread_mutex_unlock(&all->lock);
    return found;
}

// Tables are loaded before streams start.
static void await_tables(braid_inflow *self)
{
    while (!braid_inflow_is_table(self) && !self->base.connections && goes_on(self) &&
           has_unloaded_table(&self->base.runtime->connections))
        braid_endpoint_sleep(&self->base, 5 * (int64_t)HELD_RETRY_MS);
}

// False if it is closing.
static bool await_demand(braid_inflow *self)
{
    braid_endpoint *base = &self->base;
    pthread_mutex_lock(&base->lock);
    while (!atomic_load(&self->is_wanted) && !atomic_load(&base->is_closing)) {
        base->state = BRAID_CONNECTION_IDLE;
        pthread_cond_wait(&base->changed, &base->lock);
    }
    if (base->state != BRAID_CONNECTION_RETRYING)
        base->state = BRAID_CONNECTION_STARTING;
    pthread_mutex_unlock(&base->lock);
    await_tables(self);
    return !atomic_load(&base->is_closing);
}

void *braid_inflow_run(void *inflow)
{
    braid_inflow *self = inflow;
    braid_endpoint *base = &self->base;
    while (await_demand(self)) {
        braid_error error = {0};
        const braid_status status = goes_on(self) ? connect_and_read(self, &error) : BRAID_OK;
        if (status != BRAID_OK && goes_on(self)) {
            braid_endpoint_note_failure(base, status, &error,
                                        status == BRAID_ERR_STATE || !atomic_load(&self->is_awaited));
            braid_endpoint_back_off(base);
            continue;
        }
        braid_endpoint_set_state(base, BRAID_CONNECTION_IDLE);
        if (atomic_load(&self->is_settled) && !self->refresh_us)
            break;
        braid_endpoint_sleep(base, self->refresh_us / 1000);
    }
    return NULL;
}
