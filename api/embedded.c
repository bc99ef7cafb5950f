// The operations of an engine in this process.
#include "api.h"

#include <time.h>

enum { LONGEST_POLL_US = 1000 };

typedef struct {
    braid_port base;
    braid_inlet inlet;
} inlet_port;

// It is its outlet's receiver, and goes with it.
typedef struct {
    braid_subscription base;
    braid_outlet *outlet;
} outlet_subscription;

static braid_status stop(braid_engine *engine)
{
    return braid_runtime_stop(engine->runtime);
}

static void free_engine(braid_engine *engine)
{
    braid_runtime *runtime = engine->runtime;
    braid_free(engine);
    braid_runtime_free(runtime);
}

// ---- Reading

typedef struct {
    braid_subscription model;
    const braid_listener *listener;
    outlet_subscription *made;
} audience;

static braid_status call_for_each(void *subscription, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    braid_row_caller_call(&((braid_subscription *)subscription)->caller, batch);
    return BRAID_OK;
}

static braid_status open_rows(void *user, braid_schema schema, BRAID_UNUSED bool deletes, braid_receiver *out,
                              braid_error *error)
{
    audience *to = user;
    to->made = BRAID_NEW(to->model.engine->memory, outlet_subscription, 1);
    if (!to->made)
        return braid_fail_memory(error);
    to->made->base = to->model;
    to->made->base.caller.schema = schema;
    *out = (braid_receiver){.write = call_for_each, .close = braid_free, .user = to->made};
    return BRAID_OK;
}

static void pass_notice(const char *text, void *user)
{
    const braid_listener *listener = ((const audience *)user)->listener;
    listener->on_notice(text, listener->user);
}

static braid_status exec(braid_engine *engine, const char *sql, const braid_listener *listener, braid_error *error)
{
    audience to = {.model = {{.callback = listener->on_row, .user = listener->user}, engine}, .listener = listener};
    const braid_script script = {.text = sql,
                                 .length = strlen(sql),
                                 .open_rows = listener->on_row ? open_rows : NULL,
                                 .on_notice = listener->on_notice ? pass_notice : NULL,
                                 .user = &to};
    return braid_runtime_exec(engine->runtime, &script, error);
}

static braid_status subscribe(braid_engine *engine, const char *name, const char *condition, braid_row_caller caller,
                              braid_subscription **out, braid_error *error)
{
    audience to = {.model = {caller, engine}};
    braid_outlet *outlet;
    BRAID_TRY(braid_outlet_open_where(engine->runtime, name, condition, open_rows, NULL, &to, &outlet, error));
    to.made->outlet = outlet;
    *out = &to.made->base;
    return BRAID_OK;
}

static braid_status unsubscribe(braid_subscription *subscription)
{
    return braid_outlet_close(subscription->engine->runtime, ((outlet_subscription *)subscription)->outlet);
}

static braid_status flush(braid_engine *engine, bool awaits_files, braid_error *error)
{
    return awaits_files ? braid_runtime_wait_for_files(engine->runtime, error)
                        : braid_runtime_flush(engine->runtime, error);
}

// A loop that polls for a flag which a callback sets must work here too, and must not burn a core.
static braid_status pause_briefly(BRAID_UNUSED braid_engine *engine, int64_t timeout_us, braid_error *error)
{
    const int64_t pause_us = timeout_us < 0 ? LONGEST_POLL_US : BRAID_MIN(timeout_us, LONGEST_POLL_US);
    if (braid_flow_inside())
        return braid_fail(error, BRAID_ERR_STATE, "this call cannot be made from inside a callback");
    if (pause_us)
        nanosleep(&(struct timespec){.tv_nsec = pause_us * 1000}, NULL);
    return BRAID_OK;
}

// ---- Writing

static braid_status open_port(braid_engine *engine, const char *name, braid_port **out, braid_error *error)
{
    braid_inlet inlet;
    BRAID_TRY(braid_inlet_open(engine->runtime, name, &inlet, error));
    inlet_port *port = BRAID_NEW(engine->memory, inlet_port, 1);
    if (!port) {
        (void)braid_inlet_close(engine->runtime, &inlet);
        return braid_fail_memory(error);
    }
    *port = (inlet_port){{inlet.name, inlet.schema, inlet.is_table, inlet.has_watermark}, inlet};
    *out = &port->base;
    return BRAID_OK;
}

static braid_status close_port(braid_engine *engine, braid_port *port)
{
    return braid_inlet_close(engine->runtime, &((inlet_port *)port)->inlet);
}

static void free_port(braid_port *port)
{
    braid_free(port);
}

static braid_status push(braid_port *port, const braid_value *rows, size_t count, braid_error *error)
{
    const braid_status status = braid_source_push(((inlet_port *)port)->inlet.source, rows, count);
    return BRAID_LIKELY(status == BRAID_OK) ? status : braid_port_fail(port, status, error);
}

static braid_status advance(braid_port *port, int64_t watermark_us, braid_error *error)
{
    const braid_status status = braid_source_push_watermark(((inlet_port *)port)->inlet.source, watermark_us);
    return status == BRAID_OK ? status : braid_port_fail(port, status, error);
}

static const braid_operations embedded = {.stop = stop,
                                          .free = free_engine,
                                          .exec = exec,
                                          .flush = flush,
                                          .poll = pause_briefly,
                                          .open_port = open_port,
                                          .close_port = close_port,
                                          .free_port = free_port,
                                          .push = push,
                                          .advance = advance,
                                          .subscribe = subscribe,
                                          .unsubscribe = unsubscribe};

braid_status braid_open(const braid_options *options, braid_engine **out, braid_error *error)
{
    braid_options chosen;
    braid_runtime *runtime;
    *out = NULL;
    BRAID_TRY(braid_sized_read(&chosen, sizeof chosen, options, "braid_options", error));
    if (chosen.allocator)
        BRAID_TRY(braid_require(chosen.allocator->allocate && chosen.allocator->release, "allocate or release", error));
    const braid_runtime_options runtime_options = {.scheduler = {.cores = chosen.cores, .spin = chosen.spin},
                                                   .allocator = chosen.allocator,
                                                   .memory_limit_bytes = chosen.memory_bytes,
                                                   .directory = chosen.directory,
                                                   .queued = chosen.queued};
    BRAID_TRY(braid_runtime_new(&runtime_options, &runtime, OR_SPARE(error)));
    braid_engine *engine = BRAID_NEW(braid_runtime_memory(runtime), braid_engine, 1);
    if (!engine) {
        braid_runtime_free(runtime);
        return braid_fail_memory(error);
    }
    braid_engine_init(engine, &embedded, braid_runtime_memory(runtime));
    engine->runtime = runtime;
    *out = engine;
    return BRAID_OK;
}
