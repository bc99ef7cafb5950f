// An endpoint's thread, and the state of its connection.
#include "endpoint.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 5000 };

void *braid_endpoint_new(braid_entry *entry, const braid_endpoint_class *class, size_t size)
{
    braid_endpoint *self = entry->endpoint = braid_arena_zeroed(&entry->arena, size);
    if (!self)
        return NULL;
    *self = (braid_endpoint){
        .class = class,
        .entry = entry,
        .runtime = entry->runtime,
        .request = {sizeof self->request, entry->relation.name, .allocator = &self->allocator, .stop_descriptor = -1},
        .allocator = braid_map_allocator(&entry->runtime->memory),
        .state = BRAID_CONNECTION_IDLE};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

braid_status braid_endpoint_start(braid_endpoint *self, braid_error *error)
{
    if (self->request.stop_descriptor < 0)
        self->request.stop_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self->request.stop_descriptor < 0)
        return braid_fail_system(error, "make a descriptor for", self->request.name);
    if (!self->has_thread)
        BRAID_TRY(braid_thread_start(&self->thread, "braid-connector", self->class->run, self, error));
    self->has_thread = true;
    return BRAID_OK;
}

void braid_endpoint_interrupt(const braid_endpoint *self, bool interrupts)
{
    eventfd_t count;
    if (self->request.stop_descriptor < 0)
        return;
    if (interrupts)
        eventfd_write(self->request.stop_descriptor, 1);
    else
        eventfd_read(self->request.stop_descriptor, &count);
}

void braid_endpoint_close(braid_endpoint *self)
{
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->is_closing, true);
    braid_endpoint_interrupt(self, true);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void braid_endpoint_join(braid_endpoint *self)
{
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    self->has_thread = false;
}

// ---- The connection

void braid_runtime_tell_of(braid_runtime *runtime, const char *kind, const char *name, const char *format, ...)
{
    char text[sizeof(braid_error)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&runtime->failure_lock);
    braid_runtime_tell(runtime, "the %s \"%s\" %s", kind, name, text);
    pthread_mutex_unlock(&runtime->failure_lock);
}

static const char *kind_of(const braid_endpoint *self)
{
    return braid_sql_object_name(self->entry->relation.kind);
}

void braid_endpoint_set_state(braid_endpoint *self, braid_connection_state state)
{
    const bool is_connected = state == BRAID_CONNECTION_UP;
    if (is_connected && self->is_told)
        braid_runtime_tell_of(self->runtime, kind_of(self), self->request.name, "is connected");
    self->is_told &= !is_connected;
    self->connected_ns = is_connected ? braid_steady_clock_ns() : self->connected_ns;
    pthread_mutex_lock(&self->lock);
    self->state = state;
    self->connections += is_connected;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void braid_endpoint_note_failure(braid_endpoint *self, braid_status status, braid_error *error, bool tells)
{
    braid_endpoint_clean_error(self, status, error);
    if (tells && (!self->is_told || strcmp(self->failure.message, error->message) != 0))
        braid_runtime_tell_of(self->runtime, kind_of(self), self->request.name,
                              "is not connected, and keeps trying: %s%s%s", error->message, error->hint[0] ? ". " : "",
                              error->hint);
    self->is_told |= tells;
    pthread_mutex_lock(&self->lock);
    self->failure = *error;
    pthread_mutex_unlock(&self->lock);
    braid_endpoint_set_state(self, BRAID_CONNECTION_RETRYING);
}

void braid_endpoint_sleep(const braid_endpoint *self, int64_t wait_ms)
{
    (void)poll(&(struct pollfd){self->request.stop_descriptor, POLLIN, 0}, 1, (int)BRAID_MIN(wait_ms, INT32_MAX));
}

// Only a connection that has lasted starts the pauses afresh. Up to a quarter is taken off by chance, so that many
// clients of one broker do not come back together.
void braid_endpoint_back_off(braid_endpoint *self)
{
    const int64_t now_ns = braid_steady_clock_ns();
    const bool has_lasted = self->connected_ns && now_ns - self->connected_ns > (int64_t)LONGEST_PAUSE_MS * 1000 * 1000;
    self->pause_ms = has_lasted || !self->pause_ms ? FIRST_PAUSE_MS : BRAID_MIN(2 * self->pause_ms, LONGEST_PAUSE_MS);
    self->connected_ns = 0;
    braid_endpoint_sleep(self, self->pause_ms - now_ns / 1000 % (self->pause_ms / 4));
}
