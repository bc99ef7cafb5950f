#include "api.h"

// A row that is being set.
typedef struct {
    braid_value *values;
    braid_arena bytes;
} draft;

// A callback may use the writer whose row is running, so the next row is set in the other draft.
struct braid_writer {
    braid_port *port;
    braid_port_push *push;
    braid_schema schema; // These two are copies, one step nearer.
    draft *next;
    draft drafts[2];
    bool running;
    bool spoilt; // A call to set a column has failed, and `fault` says why.
    bool has_bytes;
    braid_engine *engine;
    braid_writer *link;
    braid_error fault;
};

static void clear(const braid_writer *writer, draft *row)
{
    for (size_t i = 0; i < writer->schema.count; i++)
        row->values[i] = braid_null();
    if (writer->has_bytes)
        braid_arena_rewind(&row->bytes, (braid_arena_mark){0});
}

braid_status braid_writer_open(braid_engine *engine, const char *name, braid_writer **out, braid_error *error)
{
    const braid_operations *operations = engine->operations;
    braid_memory *memory = engine->memory;
    braid_port *port;
    *out = NULL;
    BRAID_TRY(braid_require(name, "name", error));
    BRAID_TRY(operations->open_port(engine, name, &port, OR_SPARE(error)));
    const size_t width = port->schema.count;
    braid_writer *writer = braid_allocate_lines(memory, sizeof *writer + 2 * width * sizeof(braid_value));
    if (!writer) {
        (void)operations->close_port(engine, port);
        operations->free_port(port);
        return braid_fail_memory(error);
    }
    *writer = (braid_writer){
        .port = port, .push = operations->push, .schema = port->schema, .next = writer->drafts, .engine = engine};
    for (size_t i = 0; i < width; i++)
        writer->has_bytes |= braid_type_has_bytes(port->schema.fields[i].type);
    for (size_t i = 0; i < BRAID_COUNT(writer->drafts); i++) {
        writer->drafts[i] = (draft){(braid_value *)(void *)(writer + 1) + i * width, {.memory = memory}};
        clear(writer, &writer->drafts[i]);
    }
    pthread_mutex_lock(&engine->lock);
    writer->link = engine->writers;
    *out = engine->writers = writer;
    pthread_mutex_unlock(&engine->lock);
    return BRAID_OK;
}

void braid_writers_free(braid_writer *first)
{
    for (braid_writer *link; first; first = link) {
        link = first->link;
        for (size_t i = 0; i < BRAID_COUNT(first->drafts); i++)
            braid_arena_fini(&first->drafts[i].bytes);
        first->engine->operations->free_port(first->port);
        braid_free(first);
    }
}

braid_status braid_writer_close(braid_writer *writer)
{
    if (!writer)
        return BRAID_OK;
    braid_engine *engine = writer->engine;
    BRAID_TRY(engine->operations->close_port(engine, writer->port));
    pthread_mutex_lock(&engine->lock);
    braid_writer **place = &engine->writers;
    while (*place != writer)
        place = &(*place)->link;
    *place = writer->link;
    pthread_mutex_unlock(&engine->lock);
    writer->link = NULL;
    braid_writers_free(writer);
    return BRAID_OK;
}

// ---- Checking values

static braid_status refuse_value(const braid_writer *writer, size_t column, const char *fault, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_INVALID, "the value for column %zu, \"%s\", of \"%s\" %s", column,
                      writer->schema.fields[column].name, writer->port->name, fault);
}

// The error to fill for a call that has failed: only the first of a row is kept.
static braid_error *spoil(braid_writer *writer)
{
    braid_error *fault = writer->spoilt ? NULL : &writer->fault;
    writer->spoilt = true;
    return fault;
}

static BRAID_NOINLINE braid_status refuse_type(braid_writer *writer, size_t column, braid_type given)
{
    const braid_schema schema = writer->schema;
    if (column >= schema.count)
        return braid_fail(spoil(writer), BRAID_ERR_INVALID, "\"%s\" has no column %zu: its %zu are numbered from 0",
                          writer->port->name, column, schema.count);
    return braid_fail(spoil(writer), BRAID_ERR_INVALID, "column %zu, \"%s\", of \"%s\" is %s, not %s", column,
                      schema.fields[column].name, writer->port->name, braid_type_name(schema.fields[column].type),
                      braid_type_name(given));
}

static inline braid_type type_of(const braid_writer *writer, size_t column)
{
    return column < writer->schema.count ? writer->schema.fields[column].type : BRAID_TYPE_NULL;
}

static inline braid_status set(braid_writer *writer, size_t column, braid_type type, braid_value value)
{
    if (BRAID_UNLIKELY(type_of(writer, column) != type))
        return refuse_type(writer, column, type);
    const char *fault = braid_value_fault(type, &value);
    if (BRAID_UNLIKELY(fault))
        return refuse_value(writer, column, fault, spoil(writer));
    writer->next->values[column] = value;
    return BRAID_OK;
}

braid_status braid_set_bool(braid_writer *writer, size_t column, bool value)
{
    return set(writer, column, BRAID_TYPE_BOOLEAN, braid_integer(value));
}

braid_status braid_set_int(braid_writer *writer, size_t column, int64_t value)
{
    if (type_of(writer, column) == BRAID_TYPE_DOUBLE)
        return braid_set_double(writer, column, (double)value);
    return set(writer, column, BRAID_TYPE_BIGINT, braid_integer(value));
}

braid_status braid_set_double(braid_writer *writer, size_t column, double value)
{
    return set(writer, column, BRAID_TYPE_DOUBLE, braid_real(value));
}

braid_status braid_set_timestamp(braid_writer *writer, size_t column, int64_t time_us)
{
    return set(writer, column, BRAID_TYPE_TIMESTAMP, braid_integer(time_us));
}

braid_status braid_set_interval(braid_writer *writer, size_t column, int64_t length_us)
{
    return set(writer, column, BRAID_TYPE_INTERVAL, braid_integer(length_us));
}

braid_status braid_set_text(braid_writer *writer, size_t column, const char *bytes, size_t length)
{
    const braid_type type = type_of(writer, column);
    braid_arena *arena = &writer->next->bytes;
    if (!braid_type_has_bytes(type))
        return refuse_type(writer, column, BRAID_TYPE_TEXT);
    if (braid_bytes_fault(bytes, length))
        return refuse_value(writer, column, braid_bytes_fault(bytes, length), spoil(writer));
    braid_value value = braid_bytes(braid_arena_copy(arena, bytes, length), length);
    if (!value.bytes)
        return braid_fail_memory(spoil(writer));
    if (type == BRAID_TYPE_GEOMETRY) {
        const braid_status status = braid_value_parse(type, bytes, length, NULL, arena, &value, NULL);
        if (status != BRAID_OK)
            return status == BRAID_ERR_NO_MEMORY ? braid_fail_memory(spoil(writer))
                                                 : refuse_value(writer, column, "is not WKT", spoil(writer));
    }
    return set(writer, column, type, value);
}

// ---- Pushing

BRAID_NOINLINE braid_status braid_port_fail(const braid_port *port, braid_status status, braid_error *error)
{
    if (status == BRAID_ERR_LIMIT)
        return braid_fail(error, status, "a row for \"%s\" is larger than the limit of 16 MiB", port->name);
    if (status == BRAID_ERR_STATE)
        return braid_fail(error, status, "\"%s\" has ended, or has been stopped by a failure", port->name);
    return braid_fail_memory(error);
}

static inline bool is_too_large(const braid_writer *writer, const braid_value *row)
{
    const size_t width = writer->schema.count;
    return writer->has_bytes && braid_row_size(row, width) - width * sizeof *row > BRAID_MAX_ROW_BYTES;
}

static BRAID_NOINLINE braid_status drop_spoilt(braid_writer *writer, braid_error *error)
{
    clear(writer, writer->next);
    writer->spoilt = false;
    if (error)
        *error = writer->fault;
    return writer->fault.status;
}

// A push from a callback is queued, and so done with its row when it returns.
braid_status braid_push(braid_writer *writer, braid_error *error)
{
    draft *row = writer->next;
    const bool was_running = writer->running;
    if (BRAID_UNLIKELY(writer->spoilt))
        return drop_spoilt(writer, error);
    if (!was_running)
        writer->next = &writer->drafts[row == writer->drafts];
    writer->running = true;
    const braid_status status = is_too_large(writer, row->values)
                                    ? braid_port_fail(writer->port, BRAID_ERR_LIMIT, error)
                                    : writer->push(writer->port, row->values, 1, error);
    writer->running = was_running;
    clear(writer, row);
    return status;
}

braid_status braid_push_batch(braid_writer *writer, const braid_value *rows, size_t count, braid_error *error)
{
    const braid_schema schema = writer->schema;
    if (!count)
        return BRAID_OK;
    BRAID_TRY(braid_require(rows, "rows", error));
    for (size_t column = 0; column < schema.count; column++) {
        const braid_type type = schema.fields[column].type;
        const size_t i = braid_column_find_fault(type, rows + column, schema.count, count);
        if (i < count) {
            refuse_value(writer, column, braid_value_fault(type, &rows[i * schema.count + column]), error);
            braid_error_prefix(error, "row %zu", i);
            return BRAID_ERR_INVALID;
        }
    }
    for (size_t i = 0; writer->has_bytes && i < count; i++)
        if (is_too_large(writer, rows + i * schema.count))
            return braid_port_fail(writer->port, BRAID_ERR_LIMIT, error);
    return writer->push(writer->port, rows, count, error);
}

braid_status braid_advance(braid_writer *writer, int64_t time_us, braid_error *error)
{
    if (!writer->port->has_watermark)
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" has no WATERMARK to move", writer->port->name);
    if (!braid_time_is_in_range(time_us))
        return braid_fail(error, BRAID_ERR_INVALID, "the watermark is outside the years 1 to 9999");
    return writer->engine->operations->advance(writer->port, time_us, error);
}

braid_status braid_end_stream(braid_writer *writer, braid_error *error)
{
    if (writer->port->is_table)
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is a table, which has no end", writer->port->name);
    return writer->engine->operations->advance(writer->port, BRAID_END_OF_TIME, error);
}
