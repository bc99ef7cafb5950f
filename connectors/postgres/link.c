#include "link.h"

enum { SILENCE_MS = 60 * 1000 };

// NOLINTNEXTLINE(readability-non-const-parameter): the ABI's signature.
braid_status braid_postgres_link_check(const braid_connector_request *request, BRAID_UNUSED size_t *option,
                                       braid_error *error)
{
    return braid_postgres_check_url(request->url, error);
}

static braid_status refuse_column(const braid_postgres_link *self, const braid_postgres_columns *columns,
                                  const char *name, braid_error *error)
{
    braid_nearest nearest = {.wanted = name};
    for (size_t i = 0; i < columns->count; i++)
        braid_nearest_offer(&nearest, columns->items[i].name);
    braid_error_set(error, BRAID_ERR_NOT_FOUND, (braid_position){0}, "the table %s in PostgreSQL has no column \"%s\"",
                    self->table, name);
    if (nearest.best)
        braid_error_hint(error, "It has \"%s\".", nearest.best);
    return BRAID_ERR_NOT_FOUND;
}

static braid_status find_columns(braid_postgres_link *self, const braid_postgres_table *table, braid_error *error)
{
    const braid_connector_request *request = self->request;
    braid_postgres_columns columns;
    BRAID_TRY(braid_postgres_list_columns(&self->server, table, &self->arena, &columns, error));
    self->columns = BRAID_ARENA_NEW(&self->arena, braid_postgres_column, request->column_count);
    if (!self->columns)
        return braid_fail_memory(error);
    for (size_t i = 0; i < request->column_count; i++) {
        const braid_postgres_column *found = braid_postgres_find_column(&columns, request->columns[i].name);
        if (!found)
            return refuse_column(self, &columns, request->columns[i].name, error);
        self->columns[i] = *found;
    }
    return BRAID_OK;
}

// Values pass as text, so the session spells them in one way whatever the server's settings. A new connection would
// lack those, so none is made silently.
static braid_status prepare(braid_postgres_link *self, braid_error *error)
{
    static const char settings[] =
        "SELECT set_config('TimeZone', 'UTC', false), set_config('DateStyle', 'ISO', false),"
        " set_config('IntervalStyle', 'postgres', false), set_config('bytea_output', 'hex', false),"
        " set_config('extra_float_digits', '3', false)";
    const char *name = self->request->options[BRAID_POSTGRES_TABLE];
    braid_postgres_table table;
    BRAID_TRY(braid_postgres_ask(&self->server, settings, NULL, 0, NULL, error));
    BRAID_TRY(braid_postgres_find_table(&self->server, name, &self->arena, &table, error));
    self->table = table.quoted;
    if (table.exists)
        return find_columns(self, &table, error);
    braid_error_set(error, BRAID_ERR_NOT_FOUND, (braid_position){0}, "PostgreSQL has no table \"%s\"", name);
    braid_error_hint(error, "Create it there, with columns of the same names as here.");
    return BRAID_ERR_NOT_FOUND;
}

braid_status braid_postgres_link_open(const braid_connector_request *request, size_t size, void **out,
                                      braid_error *error)
{
    braid_postgres_link *self = *out = request->allocator->allocate(request->allocator->user, size);
    if (!self)
        return braid_fail_memory(error);
    memset(self, 0, size);
    self->request = request;
    self->memory.allocator = request->allocator;
    self->arena.memory = &self->memory;
    self->server =
        (braid_postgres){request->url, SILENCE_MS, .needs_session = true, .stop_descriptor = &request->stop_descriptor};
    const braid_status status = prepare(self, error);
    if (status != BRAID_OK)
        braid_postgres_link_close(self, size);
    return status;
}

void braid_postgres_link_close(braid_postgres_link *link, size_t size)
{
    const braid_allocator *allocator = link->request->allocator;
    braid_postgres_fini(&link->server);
    braid_arena_fini(&link->arena);
    allocator->release(allocator->user, link, size);
}
