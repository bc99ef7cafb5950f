#include "api.h"

const char *braid_version(void)
{
    return BRAID_VERSION;
}

braid_status braid_read_sized(void *ours, size_t our_size, const void *theirs, const char *name, braid_error *error)
{
    const size_t size = theirs ? *(const size_t *)theirs : sizeof size;
    memset(ours, 0, our_size);
    if (size < sizeof size || size > 4096) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the size in %s is %zu", name, size);
        braid_error_hint(error, "Set .size = sizeof(%s).", name);
        return BRAID_ERR_INVALID;
    }
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return braid_fail(error, BRAID_ERR_INVALID, "%s sets a field that version %s does not have", name,
                              BRAID_VERSION);
    if (theirs)
        memcpy(ours, theirs, BRAID_MIN(size, our_size));
    return BRAID_OK;
}

braid_status braid_open(const braid_options *options, braid_engine **out, braid_error *error)
{
    braid_options chosen;
    braid_runtime *runtime;
    *out = NULL;
    BRAID_TRY(braid_read_sized(&chosen, sizeof chosen, options, "braid_options", error));
    if (chosen.allocator)
        BRAID_TRY(braid_require(chosen.allocator->allocate && chosen.allocator->release, "allocate or release", error));
    const braid_runtime_options runtime_options = {.scheduler = {.cores = chosen.cores, .spin = chosen.spin},
                                                   .allocator = chosen.allocator,
                                                   .memory_limit_bytes = chosen.memory_bytes,
                                                   .queued = chosen.queued};
    BRAID_TRY(braid_runtime_new(&runtime_options, &runtime, OR_SPARE(error)));
    braid_engine *engine = BRAID_NEW(braid_runtime_memory(runtime), braid_engine, 1);
    if (!engine) {
        braid_runtime_free(runtime);
        return braid_fail_memory(error);
    }
    engine->runtime = runtime;
    pthread_mutex_init(&engine->lock, NULL);
    *out = engine;
    return BRAID_OK;
}

// Callbacks may use writers until the last row has been delivered.
braid_status braid_close(braid_engine *engine)
{
    if (!engine)
        return BRAID_OK;
    braid_runtime *runtime = engine->runtime;
    BRAID_TRY(braid_runtime_stop(runtime));
    braid_writers_free(engine->writers);
    pthread_mutex_destroy(&engine->lock);
    braid_free(engine);
    braid_runtime_free(runtime);
    return BRAID_OK;
}

typedef struct {
    braid_listener listener;
    braid_memory *memory;
} audience;

static braid_status open_rows(void *user, braid_schema schema, bool deletes, braid_receiver *out, braid_error *error)
{
    const audience *to = user;
    return braid_row_caller_open(&(braid_row_caller){.callback = to->listener.on_row, to->listener.user, to->memory},
                                 schema, deletes, out, error);
}

static void pass_notice(const char *text, void *user)
{
    const audience *to = user;
    to->listener.on_notice(text, to->listener.user);
}

braid_status braid_exec_with(braid_engine *engine, const char *sql, const braid_listener *listener, braid_error *error)
{
    audience to = {.memory = braid_runtime_memory(engine->runtime)};
    BRAID_TRY(braid_require(sql, "sql", error));
    BRAID_TRY(braid_read_sized(&to.listener, sizeof to.listener, listener, "braid_listener", error));
    const braid_script script = {.text = sql,
                                 .length = strlen(sql),
                                 .open_rows = to.listener.on_row ? open_rows : NULL,
                                 .on_notice = to.listener.on_notice ? pass_notice : NULL,
                                 .user = &to};
    return braid_runtime_exec(engine->runtime, &script, OR_SPARE(error));
}

braid_status braid_exec(braid_engine *engine, const char *sql, braid_error *error)
{
    return braid_exec_with(engine, sql, NULL, error);
}

braid_status braid_flush(braid_engine *engine, braid_error *error)
{
    return braid_runtime_flush(engine->runtime, OR_SPARE(error));
}

braid_status braid_wait_for_files(braid_engine *engine, braid_error *error)
{
    return braid_runtime_wait_for_files(engine->runtime, OR_SPARE(error));
}

braid_status braid_register_function(braid_engine *engine, const braid_function *function, braid_error *error)
{
    braid_function ours;
    BRAID_TRY(braid_require(function, "function", error));
    BRAID_TRY(braid_read_sized(&ours, sizeof ours, function, "braid_function", error));
    ours.size = sizeof ours;
    return braid_runtime_register(engine->runtime, &ours, OR_SPARE(error));
}
