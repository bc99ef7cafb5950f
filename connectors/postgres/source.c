// Reading a table through a cursor, which shows it as it was at one moment.
#include "link.h"

static const braid_connector_option options[] = {{.key = "table", .flags = BRAID_OPTION_REQUIRED}, {0}};

static void add_column(const braid_postgres_column *column, braid_type wanted, braid_buffer *sql)
{
    const bool is_shape = strcmp(column->type, "geometry") == 0 || strcmp(column->type, "geography") == 0;
    if (is_shape)
        braid_buffer_print(sql, "ST_AsText(%s)", column->quoted);
    else if (wanted == BRAID_TYPE_JSON && strcmp(column->type, "text") != 0 && strcmp(column->type, "varchar") != 0)
        braid_buffer_print(sql, "to_json(%s)::text", column->quoted);
    else
        braid_buffer_print(sql, "%s::text", column->quoted);
}

static braid_status declare_cursor(braid_postgres_link *self, braid_error *error)
{
    braid_buffer sql = {.memory = &self->memory};
    BRAID_TRY(braid_postgres_ask(&self->server, "BEGIN READ ONLY", NULL, 0, NULL, error));
    braid_buffer_add_string(&sql, "DECLARE braid NO SCROLL CURSOR FOR SELECT ");
    for (size_t i = 0; i < self->request->column_count; i++) {
        braid_buffer_add_string(&sql, i ? ", " : "");
        add_column(&self->columns[i], self->request->columns[i].type, &sql);
    }
    braid_buffer_print(&sql, " FROM %s", self->table);
    const char *text = braid_buffer_string(&sql);
    const braid_status status =
        sql.failed ? braid_fail_memory(error) : braid_postgres_ask(&self->server, text, NULL, 0, NULL, error);
    braid_buffer_fini(&sql);
    return status;
}

static void close_source(void *source, BRAID_UNUSED bool will_resume)
{
    braid_postgres_link_close(source, sizeof(braid_postgres_link));
}

static braid_status open_source(const braid_connector_request *request, BRAID_UNUSED braid_value position, void **out,
                                braid_error *error)
{
    BRAID_TRY(braid_postgres_link_open(request, sizeof(braid_postgres_link), out, error));
    const braid_status status = declare_cursor(*out, error);
    if (status != BRAID_OK)
        close_source(*out, true);
    return status;
}

// A cell that is not of its column's type rejects its row.
static braid_status deliver(braid_postgres_link *self, const PGresult *result, int at, braid_connector_intake *intake,
                            braid_error *error)
{
    const braid_connector_request *request = self->request;
    braid_value *row = BRAID_ARENA_NEW(&self->arena, braid_value, request->column_count);
    braid_incoming incoming = {.size = sizeof incoming, .row = row};
    braid_status status = row ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    braid_error why;
    for (size_t i = 0; status == BRAID_OK && i < request->column_count; i++) {
        const braid_value text = row[i] = braid_postgres_bytes(result, at, (int)i);
        if (!text.is_null)
            status =
                braid_value_parse(request->columns[i].type, text.bytes, text.length, NULL, &self->arena, &row[i], &why);
        if (status == BRAID_ERR_DATA) {
            braid_error_prefix(&why, "in the column \"%s\"", request->columns[i].name);
            incoming = (braid_incoming){sizeof incoming, text, .fault = why.message};
        }
    }
    return status == BRAID_ERR_NO_MEMORY ? braid_fail_memory(error) : intake->take(intake, &incoming, error);
}

static braid_status read_source(void *source, braid_connector_intake *intake, braid_error *error)
{
    braid_postgres_link *self = source;
    const braid_arena_mark mark = braid_arena_here(&self->arena);
    braid_status status = BRAID_OK;
    PGresult *result;
    BRAID_TRY(braid_postgres_ask(&self->server, "FETCH 2000 FROM braid", NULL, 0, &result, error));
    for (int at = 0; status == BRAID_OK && at < PQntuples(result); at++) {
        status = deliver(self, result, at, intake, error);
        braid_arena_rewind(&self->arena, mark);
    }
    intake->has_ended = !PQntuples(result);
    PQclear(result);
    return status;
}

const braid_connector_source braid_postgres_source = {.size = sizeof braid_postgres_source,
                                                      .options = options,
                                                      .for_tables = true,
                                                      .gives_rows = true,
                                                      .check = braid_postgres_link_check,
                                                      .open = open_source,
                                                      .read = read_source,
                                                      .close = close_source};
