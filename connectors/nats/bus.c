// The node's side of the bus.
#include "bus.h"

#include <signal.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <unistd.h>

// ---- Telling the node

void braid_nats_bus_signal(braid_nats_bus *self)
{
    if (!self->is_signalled)
        self->is_signalled = eventfd_write(self->descriptor, 1) == 0;
}

void braid_nats_bus_blame(braid_nats_bus *self, const braid_error *fault)
{
    static const braid_error none = {.status = BRAID_OK};
    fault = fault ? fault : &none;
    if (fault->status == self->fault.status && strcmp(fault->message, self->fault.message) == 0)
        return;
    self->fault = *fault;
    braid_nats_bus_signal(self);
}

// ---- The node's calls

// Any other would cost the connection.
static bool is_name(const char *name)
{
    return strlen(name) < BRAID_NATS_NAME_BYTES && braid_nats_is_subject(name, false);
}

static void listen_at(void *bus, const char *address)
{
    braid_nats_bus *self = bus;
    pthread_mutex_lock(&self->lock);
    if (is_name(address))
        memcpy(self->address, address, strlen(address) + 1);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static void post(braid_nats_bus *self, braid_nats_queue *queue, const braid_bus_event *event)
{
    if (!is_name(event->key) || event->length > BRAID_BUS_MAX_BYTES)
        return;
    pthread_mutex_lock(&self->lock);
    const bool is_added = self->is_connected && braid_nats_queue_add(queue, event);
    pthread_mutex_unlock(&self->lock);
    if (is_added)
        pthread_cond_broadcast(&self->changed);
}

static void send_to(void *bus, const char *address, const void *bytes, size_t length)
{
    braid_nats_bus *self = bus;
    post(self, &self->sends, &(braid_bus_event){BRAID_BUS_MESSAGE, address, 0, bytes, length});
}

static void write_key(void *bus, const char *key, const void *bytes, size_t length, uint64_t expected)
{
    braid_nats_bus *self = bus;
    post(self, &self->writes, &(braid_bus_event){BRAID_BUS_ENTRY, key, expected, bytes, length});
}

static void rewatch(void *bus)
{
    braid_nats_bus *self = bus;
    pthread_mutex_lock(&self->lock);
    braid_nats_watch_interrupt(self);
    pthread_mutex_unlock(&self->lock);
}

// An interruption lies between the entries that are draining and those that are filling.
static bool take_entry(braid_nats_bus *self, braid_bus_event *event)
{
    if (braid_nats_queue_take(&self->entries, event))
        return true;
    if (self->is_interrupted) {
        self->is_interrupted = false;
        *event = (braid_bus_event){.kind = BRAID_BUS_INTERRUPTED};
        return true;
    }
    braid_nats_queue_turn(&self->entries);
    return braid_nats_queue_take(&self->entries, event);
}

// Entries go first, so that a lease does not wait behind rows.
static bool next_event(void *bus, braid_bus_event *event)
{
    braid_nats_bus *self = bus;
    pthread_mutex_lock(&self->lock);
    braid_nats_queue_turn(&self->messages);
    const bool is_found = take_entry(self, event) || braid_nats_queue_take(&self->messages, event);
    if (!is_found && self->is_signalled)
        self->is_signalled = eventfd_read(self->descriptor, &(eventfd_t){0}) != 0;
    pthread_mutex_unlock(&self->lock);
    return is_found;
}

static braid_status tell_fault(void *bus, braid_error *error)
{
    braid_nats_bus *self = bus;
    pthread_mutex_lock(&self->lock);
    const braid_status status = self->fault.status;
    if (error)
        *error = self->fault;
    pthread_mutex_unlock(&self->lock);
    return status;
}

// ---- Opening and closing

static void release(braid_nats_bus *self)
{
    braid_nats_queue_fini(&self->entries);
    braid_nats_queue_fini(&self->messages);
    braid_nats_queue_fini(&self->writes);
    braid_nats_queue_fini(&self->sends);
    if (self->descriptor >= 0)
        close(self->descriptor);
    if (self->request.stop_descriptor >= 0)
        close(self->request.stop_descriptor);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    braid_arena_fini(&self->arena);
    braid_free(self);
}

static void close_bus(void *bus)
{
    braid_nats_bus *self = bus;
    pthread_mutex_lock(&self->lock);
    self->is_closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    (void)eventfd_write(self->request.stop_descriptor, 1);
    pthread_join(self->keeper, NULL);
    release(self);
}

static braid_status take_options(braid_nats_bus *self, const braid_bus_options *options, braid_error *error)
{
    const char *const given[BRAID_NATS_OPTION_COUNT] = {
        [BRAID_NET_USERNAME] = options->username, [BRAID_NET_PASSWORD] = options->password,
        [BRAID_NET_CA] = options->ca_file,        [BRAID_NET_CERT] = options->cert_file,
        [BRAID_NET_KEY] = options->key_file,      [BRAID_NATS_TOKEN] = options->token,
        [BRAID_NATS_CREDS] = options->creds_file};
    if (strncasecmp(options->url, "nats://", strlen("nats://")) != 0)
        return braid_fail(error, BRAID_ERR_INVALID, "the url of a cluster starts with \"nats://\"");
    const char *login_end = strrchr(options->url, '@');
    if (strchr(login_end ? login_end : options->url, ',') || strcasestr(options->url, ",nats://")) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "a list of urls is not taken");
        braid_error_hint(error, "Name one NATS server. Each node may name another of the same system.");
        return BRAID_ERR_INVALID;
    }
    for (size_t i = 0; i < BRAID_NATS_OPTION_COUNT; i++)
        if (given[i] && !(self->options[i] = braid_arena_print(&self->arena, "%s", given[i])))
            return braid_fail_memory(error);
    if (!(self->request.url = braid_arena_print(&self->arena, "%s", options->url)))
        return braid_fail_memory(error);
    self->request.options = self->options;
    return braid_net_check(&self->request, &(size_t){0}, error);
}

// Signals are for the host's threads. The library's threads take their mask from the keeper.
static braid_status start_keeper(braid_nats_bus *self, braid_error *error)
{
    self->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->request.stop_descriptor = eventfd(0, EFD_CLOEXEC);
    if (self->descriptor < 0 || self->request.stop_descriptor < 0)
        return braid_fail_system(error, "make a descriptor for", "NATS");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(&self->keeper, NULL, braid_nats_bus_keep, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure ? braid_fail(error, BRAID_ERR_NO_MEMORY, "cannot start a thread for NATS") : BRAID_OK;
}

__attribute__((visibility("default"))) braid_bus_opener braid_export_bus;

braid_status braid_export_bus(const braid_bus_options *options, braid_bus_link *out, braid_error *error)
{
    static braid_memory memory;
    const braid_nats_queue empty = {.filling.memory = &memory, .draining.memory = &memory};
    braid_nats_bus *self = BRAID_NEW(&memory, braid_nats_bus, 1);
    if (!self)
        return braid_fail_memory(error);
    *self = (braid_nats_bus){.arena.memory = &memory,
                             .request.stop_descriptor = -1,
                             .descriptor = -1,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .changed = PTHREAD_COND_INITIALIZER,
                             .fault.status = BRAID_ERR_STATE};
    self->entries = self->messages = self->writes = self->sends = empty;
    braid_status status = take_options(self, options, error);
    if (status == BRAID_OK)
        status = start_keeper(self, error);
    if (status == BRAID_OK)
        *out = (braid_bus_link){
            {self, listen_at, send_to, write_key, rewatch, next_event}, self->descriptor, tell_fault, close_bus};
    else
        release(self);
    return status;
}
