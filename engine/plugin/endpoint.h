/// What the files of this folder share. An endpoint is a stream's, table's or sink's side of a connector.
#pragma once

#include "../durable/image.h"

typedef struct {
    const char *value, *spelling; ///< "hunter2", and "${PASSWORD}".
} braid_secret;

typedef struct {
    void *(*run)(void *endpoint);
    void (*review)(braid_endpoint *endpoint); ///< May be NULL.
    bool (*is_busy)(braid_endpoint *endpoint);
    void (*count)(braid_endpoint *endpoint, braid_connection_figures *figures); ///< May be NULL.
    void (*release)(braid_endpoint *endpoint); ///< After it, the endpoint holds no row up and brings none.
    void (*stop)(braid_endpoint *endpoint);    ///< After it, its thread has ended.
    void (*fini)(braid_endpoint *endpoint);
} braid_endpoint_class;

/// It lies in its entry's arena. What is not under `lock` is set before its thread starts, or is that thread's.
struct braid_endpoint {
    const braid_endpoint_class *class;
    braid_entry *entry;
    braid_runtime *runtime;
    braid_connector_request request;
    braid_allocator allocator;
    const braid_sql_option *url;
    const braid_sql_option **given; ///< For each of the connector's options; NULL if it was left out.
    size_t option_count;
    uint64_t hash; ///< Of the url and those options, as they were written.
    BRAID_ARRAY(braid_secret) secrets;

    pthread_t thread;
    bool has_thread;
    bool is_told; ///< A notice has said that it is failing.
    int64_t pause_ms, connected_ns;
    _Atomic bool is_closing;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    braid_connection_state state;
    uint64_t connections;
    braid_error failure; ///< The last; its status is BRAID_OK before the first.
};

// ---- settings.c

/// Read a CREATE's url, and find its connector.
braid_status braid_endpoint_find_connector(braid_endpoint *self, const braid_sql_statement *create,
                                           braid_connector *out, braid_error *error);

/// Fill the request with the connector's options. Those that are among `keys`, which ends with NULL, go to `take`, as
/// do the decoder's if it `decodes`. The rest are refused.
typedef struct {
    const braid_connector_option *own;
    const char *const *keys;
    bool decodes;
    braid_option_taker *take;
    void *user;
} braid_option_rules;

braid_status braid_endpoint_read_options(braid_endpoint *self, const braid_sql_statement *create,
                                         const braid_option_rules *rules, braid_error *error);

/// Whether another CREATE would give it the `hash` that it has.
bool braid_endpoint_has_options_of(const braid_endpoint *self, const braid_connector_option *own,
                                   const braid_sql_statement *create);

/// Give the request its columns, and have the connector check it. `check` may be NULL.
braid_status braid_endpoint_check(braid_endpoint *self, braid_schema columns, braid_connector_check *check,
                                  braid_error *error);

/// Refuse a url whose connector is not for this kind of entry.
braid_status braid_endpoint_refuse_kind(const braid_endpoint *self, braid_error *error);

/// Make what a connector has written fit to show: terminated UTF-8, with ${NAME} for what that stood for.
void braid_endpoint_clean_error(const braid_endpoint *self, braid_status status, braid_error *error);

// ---- endpoint.c

/// Give an entry an endpoint at the start of a struct of `size` bytes. NULL if memory ran out.
void *braid_endpoint_new(braid_entry *entry, const braid_endpoint_class *class, size_t size);

/// Enter it in the runtime's list.
braid_status braid_endpoint_enlist(braid_endpoint *self, braid_error *error);

/// Start its thread, unless it has one.
braid_status braid_endpoint_start(braid_endpoint *self, braid_error *error);

/// Make `stop_descriptor` readable, or not.
void braid_endpoint_interrupt(const braid_endpoint *self, bool interrupts);

/// Set `is_closing` and wake the thread; and wait for its end.
void braid_endpoint_close(braid_endpoint *self);
void braid_endpoint_join(braid_endpoint *self);

/// The thread's. If it `tells`, there is a notice of each new kind of failure, and of the connection that ends them.
void braid_endpoint_set_state(braid_endpoint *self, braid_connection_state state);
void braid_endpoint_note_failure(braid_endpoint *self, braid_status status, braid_error *error, bool tells);

/// The thread's: wait for a time; or before trying again, for longer each time. An interruption ends either.
void braid_endpoint_sleep(const braid_endpoint *self, int64_t wait_ms);
void braid_endpoint_back_off(braid_endpoint *self);

/// Tell the options' `on_notice` something about an entry. Threads: any.
void braid_runtime_tell_of(braid_runtime *runtime, const char *kind, const char *name, const char *format, ...)
    BRAID_PRINTF(4, 5);

// ---- address.c

/// A sink's topic or subject: texts, each but the last followed by a column.
typedef struct {
    const char *text;
    size_t length, column;
} braid_address_part;

typedef struct {
    BRAID_ARRAY(braid_address_part) parts;
    braid_schema schema;
    const char *owner; ///< Of the columns, for messages.
    const char *separators;
} braid_address;

/// `self` comes with all but its parts. `pattern` must outlast it.
braid_status braid_address_parse(braid_address *self, const char *pattern, braid_arena *arena, braid_error *error);
void braid_address_fill(const braid_address *self, const braid_column *columns, size_t at, braid_buffer *out);
