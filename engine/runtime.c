// The life of a runtime, its lock, and what it tells its host.
#include "inside.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void braid_runtime_note_failure(void *user, const braid_error *error)
{
    braid_runtime *runtime = user;
    pthread_mutex_lock(&runtime->failure_lock);
    if (runtime->failure.status == BRAID_OK)
        runtime->failure = *error;
    if (runtime->options.on_failure)
        runtime->options.on_failure(runtime->options.user, error);
    pthread_mutex_unlock(&runtime->failure_lock);
}

void braid_runtime_tell(const braid_runtime *runtime, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text, format, arguments) >= (int)sizeof text)
        text[braid_utf8_cut(text, sizeof text - 1, sizeof text - 2)] = '\0';
    va_end(arguments);
    if (runtime->options.on_notice)
        runtime->options.on_notice(runtime->options.user, text);
}

static void forward_reject(void *user, const braid_reject *reject)
{
    const braid_runtime *runtime = user;
    runtime->options.on_reject(runtime->options.user, reject);
}

static braid_status add_rejects_stream(braid_runtime *runtime)
{
    braid_entry *entry = braid_entry_new(runtime, BRAID_SQL_STREAM, "braid_rejects", true);
    if (!entry)
        return BRAID_ERR_NO_MEMORY;
    entry->relation.schema = braid_rejects_schema;
    entry->relation.time_column = braid_rejects_schema.count + BRAID_HIDDEN_TIME;
    entry->relation.watermarked = true;
    entry->relation.live = runtime->options.mode == BRAID_EMBEDDED;
    return BRAID_OK;
}

static braid_status start(braid_runtime *runtime, braid_error *error)
{
    braid_runtime_options *options = &runtime->options;
    options->scheduler.fill_every_seat = options->queued;
    if (!options->memory_limit_bytes)
        options->memory_limit_bytes = braid_default_memory_limit("");
    BRAID_TRY(braid_scheduler_new(&runtime->memory, &options->scheduler, &runtime->scheduler, error));
    runtime->flow = braid_flow_new(&(braid_flow_options){.memory = &runtime->memory,
                                                         .scheduler = runtime->scheduler,
                                                         .memory_limit_bytes = options->memory_limit_bytes,
                                                         .queued = options->queued,
                                                         .strict = options->strict,
                                                         .without_index = options->without_index,
                                                         .patience_us = 10 * BRAID_SECOND_US,
                                                         .clock = options->clock,
                                                         .on_reject = options->on_reject ? forward_reject : NULL,
                                                         .on_failure = braid_runtime_note_failure,
                                                         .annotate = braid_connections_annotate,
                                                         .user = runtime});
    if (runtime->flow && options->mode != BRAID_EMBEDDED)
        runtime->pump = braid_pump_new(runtime->flow);
    if (!runtime->flow || (!runtime->pump && options->mode != BRAID_EMBEDDED) ||
        add_rejects_stream(runtime) != BRAID_OK)
        return braid_fail_memory(error);
    (void)braid_runtime_begin(runtime, error);
    const braid_status status = // The edit gives it a graph, though an empty one.
        braid_runtime_edit(runtime) ? braid_catalog_add_one_row_table(runtime, error) : BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_runtime_conclude(runtime, status, runtime->next_order, error));
    return braid_home_open(runtime, error);
}

// The lock tells a thread that holds it already, as one does in the callback of a SHOW.
static void init_locks(braid_runtime *runtime)
{
    pthread_mutexattr_t checking;
    pthread_mutexattr_init(&checking);
    pthread_mutexattr_settype(&checking, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&runtime->lock, &checking);
    pthread_mutexattr_destroy(&checking);
    pthread_mutex_init(&runtime->pump_lock, NULL);
    pthread_mutex_init(&runtime->failure_lock, NULL);
    braid_connections_init(&runtime->connections);
}

// The runtime holds the account that all else is charged to, so it is charged to one that lives as long as the process.
static braid_runtime *allocate_runtime(const braid_allocator *allocator)
{
    static braid_memory process;
    braid_runtime *runtime =
        allocator ? allocator->allocate(allocator->user, sizeof *runtime) : BRAID_NEW(&process, braid_runtime, 1);
    if (runtime)
        *runtime = (braid_runtime){.memory.allocator = allocator};
    return runtime;
}

static void release_runtime(braid_runtime *runtime)
{
    const braid_allocator *allocator = runtime->memory.allocator;
    if (allocator)
        allocator->release(allocator->user, runtime, sizeof *runtime);
    else
        braid_free(runtime);
}

braid_status braid_runtime_new(const braid_runtime_options *options, braid_runtime **out, braid_error *error)
{
    braid_runtime *runtime = *out = allocate_runtime(options->allocator);
    if (!runtime)
        return braid_fail_memory(error);
    runtime->options = *options;
    runtime->names.memory = runtime->files.memory = runtime->registry.arena.memory = runtime->arena.memory =
        &runtime->memory;
    init_locks(runtime);
    const braid_status status = start(runtime, error);
    if (status != BRAID_OK) {
        braid_runtime_free(runtime);
        *out = NULL;
    }
    return status;
}

braid_status braid_runtime_stop(braid_runtime *runtime)
{
    BRAID_TRY(braid_runtime_lock(runtime, NULL));
    braid_runtime_stop_pumping(runtime);
    braid_connections_stop(runtime);
    braid_flow_flush(runtime->flow);
    braid_choosing_refresh(runtime); // For what the last rows have picked in vain.
    braid_home_finish(runtime);
    braid_ledger_close(runtime);
    braid_flow_close(runtime->flow);
    while (runtime->entries.count)
        braid_entry_free(runtime->entries.items[runtime->entries.count - 1]);
    braid_flow_free(runtime->flow);
    runtime->flow = NULL;
    braid_home_free(runtime);
    braid_runtime_leave(runtime);
    return BRAID_OK;
}

void braid_runtime_free(braid_runtime *runtime)
{
    if (!runtime)
        return;
    if (runtime->flow)
        (void)braid_runtime_stop(runtime);
    braid_scheduler_free(runtime->scheduler);
    braid_connections_fini(&runtime->connections);
    braid_choosing_fini(&runtime->choosing);
    braid_graph_release(runtime->graph);
    braid_history_fini(&runtime->history);
    braid_registry_fini(&runtime->registry);
    braid_arena_fini(&runtime->arena);
    braid_dict_fini(&runtime->names);
    braid_dict_fini(&runtime->files);
    braid_free(runtime->entries.items);
    pthread_mutex_destroy(&runtime->lock);
    pthread_mutex_destroy(&runtime->pump_lock);
    pthread_mutex_destroy(&runtime->failure_lock);
    release_runtime(runtime);
}

braid_memory *braid_runtime_memory(braid_runtime *runtime)
{
    return &runtime->memory;
}

size_t braid_runtime_memory_limit(const braid_runtime *runtime)
{
    return runtime->options.memory_limit_bytes;
}

braid_flow *braid_runtime_flow(braid_runtime *runtime)
{
    return runtime->flow;
}

braid_status braid_runtime_lock(braid_runtime *runtime, braid_error *error)
{
    if (!braid_flow_inside() && !braid_reply_is_open(runtime) && pthread_mutex_lock(&runtime->lock) != EDEADLK)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0}, "this call cannot be made from inside a callback");
    braid_error_hint(error, "Make it after the callback has returned. A callback may only read its row and push.");
    return BRAID_ERR_STATE;
}

braid_status braid_runtime_enter(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_lock(runtime, error));
    const braid_status status = braid_home_resume(runtime, error);
    if (status != BRAID_OK)
        braid_runtime_leave(runtime);
    return status;
}

void braid_runtime_leave(braid_runtime *runtime)
{
    braid_connections_review(runtime);
    pthread_mutex_unlock(&runtime->lock);
}

braid_builder braid_runtime_builder(braid_runtime *runtime, braid_arena *arena, braid_error *error)
{
    return (braid_builder){arena, runtime->zone, &runtime->registry, error};
}

braid_status braid_runtime_register(braid_runtime *runtime, const braid_function *function, braid_error *error)
{
    BRAID_TRY(braid_runtime_lock(runtime, error));
    const braid_status status = braid_registry_add(&runtime->registry, function, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_runtime_flush(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_flow_flush(runtime->flow);
    const braid_status status = braid_home_retry(runtime, error);
    braid_runtime_leave(runtime);
    BRAID_TRY(status);
    BRAID_TRY(braid_runtime_sync(runtime, error));
    return braid_runtime_take_failure(runtime, error);
}

braid_status braid_runtime_take_failure(braid_runtime *runtime, braid_error *error)
{
    pthread_mutex_lock(&runtime->failure_lock);
    const braid_status status = runtime->failure.status;
    if (status != BRAID_OK)
        *error = runtime->failure;
    runtime->failure.status = BRAID_OK;
    pthread_mutex_unlock(&runtime->failure_lock);
    return status;
}

struct timespec braid_deadline_after(clockid_t clock, int64_t wait_us)
{
    struct timespec now;
    clock_gettime(clock, &now);
    const int64_t nanoseconds = now.tv_nsec + wait_us % BRAID_SECOND_US * 1000;
    return (struct timespec){now.tv_sec + wait_us / BRAID_SECOND_US + nanoseconds / 1000000000,
                             nanoseconds % 1000000000};
}
