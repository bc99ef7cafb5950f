#include "api.h"

const char *braid_version(void)
{
    return BRAID_VERSION;
}

void braid_engine_init(braid_engine *engine, const braid_operations *operations, braid_memory *memory)
{
    *engine = (braid_engine){.operations = operations, .memory = memory};
    pthread_mutex_init(&engine->lock, NULL);
}

// Callbacks may use writers until the last row has been delivered.
braid_status braid_close(braid_engine *engine)
{
    if (!engine)
        return BRAID_OK;
    BRAID_TRY(engine->operations->stop(engine));
    braid_writers_free(engine->writers);
    pthread_mutex_destroy(&engine->lock);
    engine->operations->free(engine);
    return BRAID_OK;
}

braid_status braid_exec_with(braid_engine *engine, const char *sql, const braid_listener *listener, braid_error *error)
{
    braid_listener ours;
    BRAID_TRY(braid_require(sql, "sql", error));
    BRAID_TRY(braid_sized_read(&ours, sizeof ours, listener, "braid_listener", error));
    return engine->operations->exec(engine, sql, &ours, OR_SPARE(error));
}

braid_status braid_exec(braid_engine *engine, const char *sql, braid_error *error)
{
    return braid_exec_with(engine, sql, NULL, error);
}

braid_status braid_flush(braid_engine *engine, braid_error *error)
{
    return engine->operations->flush(engine, false, OR_SPARE(error));
}

braid_status braid_wait_for_files(braid_engine *engine, braid_error *error)
{
    return engine->operations->flush(engine, true, OR_SPARE(error));
}

braid_status braid_poll(braid_engine *engine, int64_t timeout_us, braid_error *error)
{
    return engine->operations->poll(engine, timeout_us, OR_SPARE(error));
}

static braid_status require_embedded(const braid_engine *engine, braid_error *error)
{
    if (engine->runtime)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "a server cannot call code in this process");
    braid_error_hint(error, "Put it in a plug-in, and start the server with --plugin.");
    return BRAID_ERR_INVALID;
}

braid_status braid_register_function(braid_engine *engine, const braid_function *function, braid_error *error)
{
    braid_function ours;
    BRAID_TRY(braid_require(function, "function", error));
    BRAID_TRY(require_embedded(engine, error));
    BRAID_TRY(braid_sized_read(&ours, sizeof ours, function, "braid_function", error));
    ours.size = sizeof ours;
    return braid_runtime_register(engine->runtime, &ours, OR_SPARE(error));
}

braid_status braid_register_plugin(braid_engine *engine, const braid_plugin *plugin, braid_error *error)
{
    BRAID_TRY(braid_require(plugin, "plugin", error));
    BRAID_TRY(require_embedded(engine, error));
    return braid_runtime_add_plugin(engine->runtime, plugin, OR_SPARE(error));
}

braid_status braid_load_plugin(braid_engine *engine, const char *path, braid_error *error)
{
    BRAID_TRY(braid_require(path, "path", error));
    BRAID_TRY(require_embedded(engine, error));
    return braid_runtime_load_plugin(engine->runtime, path, OR_SPARE(error));
}
