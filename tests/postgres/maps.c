#include "maps.h"

#include "engine/engine.h"

#include <stdio.h>
#include <stdlib.h>

static braid_memory memory;

PGconn *postgis_start(void)
{
    PGconn *connection = server_start();
    server_run(connection, "SET client_min_messages = error; CREATE EXTENSION IF NOT EXISTS postgis");
    return connection;
}

PGresult *postgis_ask(PGconn *connection, const char *sql)
{
    PGresult *result = PQexec(connection, sql);
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        stop_test("%s\n%s", sql, PQresultErrorMessage(result));
    return result;
}

braid_status import_map(const char *from, const char *to, const char *table, braid_error *error)
{
    braid_runtime *runtime;
    assert_ok(braid_runtime_new(&(braid_runtime_options){.scheduler.cores = 1}, &runtime, error), *error);
    const braid_osm_request request = {.path = from, .layers = (1 << BRAID_LAYERS) - 1, .memory = &memory};
    const braid_status status =
        braid_runtime_import_map(runtime, &request, to, table, (size_t[BRAID_LAYERS]){0}, error);
    braid_runtime_free(runtime);
    return status;
}

braid_engine *engine_with(const char *sql)
{
    braid_engine *engine;
    braid_error error;
    assert_ok(braid_open(&(braid_options){.size = sizeof(braid_options), .cores = 1}, &engine, &error), error);
    assert_ok(braid_exec(engine, sql, &error), error);
    return engine;
}

void append_row(const braid_row *row, void *user)
{
    for (size_t i = 0; i < braid_column_count(row); i++) {
        if (!braid_is_null(row, i))
            braid_value_print(user, braid_column_type(row, i), braid_get_value(row, i));
        braid_buffer_add_char(user, i + 1 < braid_column_count(row) ? '|' : '\n');
    }
}

const char *engine_rows(braid_engine *engine, const char *sql)
{
    braid_buffer rows = {.memory = &memory};
    braid_error error;
    assert_ok(
        braid_exec_with(engine, sql, &(braid_listener){sizeof(braid_listener), append_row, .user = &rows}, &error),
        error);
    const char *text = text_of("%s", braid_buffer_string(&rows));
    braid_buffer_fini(&rows);
    return text;
}

double random_between(uint64_t *seed, double low, double high)
{
    return low + (high - low) * (double)(random_next(seed) >> 11) / 0x1p53;
}
