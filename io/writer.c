#include "writer.h"

enum { HELD_ROWS = 200, HELD_BYTES = 1 << 20 };

typedef struct {
    braid_type type;
    const char *label; // The name. For JSON, all that comes before the value: `,"name":`.
    size_t label_length;
    int64_t last_us; // Of a TIMESTAMP: the last that it spelled, as the rows of one window all repeat it.
    size_t last_length;
    char last[BRAID_TIME_CHARS];
} output_column;

struct braid_formatter {
    braid_arena arena; // Holds the formatter itself.
    braid_output_format format;
    braid_formatter_options options;
    output_column *columns;
    size_t count;
    bool scalars_are_plain; // No number or time can hold the delimiter.
    braid_buffer scratch;
    braid_text_table table;
};

static bool label_column(braid_formatter *formatter, size_t i, braid_field field)
{
    braid_buffer *label = &formatter->scratch;
    label->length = 0;
    if (formatter->format == BRAID_OUTPUT_JSON) {
        braid_buffer_add_string(label, i ? "," : "");
        braid_json_quote(label, field.name, strlen(field.name));
        braid_buffer_add_char(label, ':');
    } else {
        braid_buffer_add_string(label, field.name);
    }
    formatter->columns[i] =
        (output_column){field.type, braid_arena_string(&formatter->arena, label->bytes, label->length), label->length,
                        .last_us = BRAID_NO_TIME};
    return formatter->columns[i].label && !label->failed;
}

static bool prepare_table(braid_formatter *formatter)
{
    braid_text_table *table = &formatter->table;
    table->column_count = formatter->count + formatter->options.deletes;
    table->columns = BRAID_ARENA_NEW(&formatter->arena, braid_text_column, table->column_count);
    for (size_t i = 0; table->columns && i < formatter->count; i++) {
        const braid_type type = formatter->columns[i].type;
        table->columns[i].right_aligned =
            type == BRAID_TYPE_BIGINT || type == BRAID_TYPE_DOUBLE || type == BRAID_TYPE_INTERVAL;
    }
    return table->columns;
}

static bool prepare(braid_formatter *formatter, braid_schema schema)
{
    if (!formatter->options.delimiter)
        formatter->options.delimiter = ',';
    formatter->scalars_are_plain = strchr(",;\t| ", formatter->options.delimiter);
    formatter->columns = BRAID_ARENA_NEW(&formatter->arena, output_column, schema.count);
    if (!formatter->columns)
        return false;
    for (size_t i = 0; i < schema.count; i++)
        if (!label_column(formatter, i, schema.fields[i]))
            return false;
    return formatter->format != BRAID_OUTPUT_TABLE || prepare_table(formatter);
}

braid_status braid_formatter_new(braid_memory *memory, braid_output_format format, braid_schema schema,
                                 braid_formatter_options options, braid_formatter **out)
{
    braid_arena arena = {.memory = memory};
    braid_formatter *formatter = BRAID_ARENA_NEW(&arena, braid_formatter, 1);
    *out = NULL;
    if (!formatter)
        return BRAID_ERR_NO_MEMORY;
    *formatter = (braid_formatter){
        arena, format, options, .count = schema.count, .scratch.memory = memory, .table.text.memory = memory};
    if (!prepare(formatter, schema)) {
        braid_formatter_free(formatter);
        return BRAID_ERR_NO_MEMORY;
    }
    *out = formatter;
    return BRAID_OK;
}

void braid_formatter_free(braid_formatter *formatter)
{
    if (!formatter)
        return;
    braid_text_table_fini(&formatter->table);
    braid_buffer_fini(&formatter->scratch);
    braid_arena_fini(&formatter->arena);
}

static inline void add_time(output_column *column, int64_t us, braid_buffer *out)
{
    if (us != column->last_us)
        column->last_length = braid_timestamp_print(column->last_us = us, column->last);
    char *room = braid_buffer_room(out, sizeof column->last);
    if (room) {
        memcpy(room, column->last, sizeof column->last);
        out->length += column->last_length;
    }
}

static void add_json_row(const braid_formatter *formatter, const braid_column *columns, size_t at, bool deleted,
                         braid_buffer *out)
{
    braid_buffer_add_char(out, '{');
    for (size_t i = 0; i < formatter->count; i++) {
        output_column *column = &formatter->columns[i];
        const braid_value value = braid_column_get(&columns[i], at);
        braid_buffer_add(out, column->label, column->label_length);
        if (column->type != BRAID_TYPE_TIMESTAMP || value.is_null) {
            braid_value_print_json(out, column->type, value);
            continue;
        }
        braid_buffer_add_char(out, '"');
        add_time(column, value.integer, out);
        braid_buffer_add_char(out, '"');
    }
    if (deleted)
        braid_buffer_add_string(out, formatter->count ? ",\"_op\":\"delete\"" : "\"_op\":\"delete\"");
    braid_buffer_add_string(out, "}\n");
}

static inline void add_csv_cell(const braid_formatter *formatter, size_t i, braid_type type, braid_value value,
                                braid_buffer *out)
{
    if (i)
        braid_buffer_add_char(out, formatter->options.delimiter);
    if (value.is_null)
        return;
    const size_t start = out->length;
    if (type == BRAID_TYPE_TEXT && formatter->options.escape_formulas && braid_csv_is_formula(value))
        braid_buffer_add_char(out, '\'');
    if (type == BRAID_TYPE_TIMESTAMP)
        add_time(&formatter->columns[i], value.integer, out);
    else
        braid_value_print(out, type, value);
    if (formatter->scalars_are_plain && !braid_type_has_bytes(type))
        return;
    braid_csv_quote_since(out, start, formatter->options.delimiter);
}

static void add_table_cell(braid_formatter *formatter, braid_type type, braid_value value)
{
    braid_buffer *cell = &formatter->scratch;
    cell->length = 0;
    if (value.is_null)
        braid_buffer_add_string(cell, "NULL");
    else
        braid_value_print(cell, type, value);
    const char *text = braid_buffer_string(cell);
    braid_text_table_add(&formatter->table, text, cell->failed ? 0 : cell->length);
}

static inline void add_cell(braid_formatter *formatter, size_t i, braid_type type, braid_value value, braid_buffer *out)
{
    if (formatter->format == BRAID_OUTPUT_CSV)
        add_csv_cell(formatter, i, type, value, out);
    else
        add_table_cell(formatter, type, value);
}

// `operation` goes in the `_op` column, if there is one. NULL leaves it blank.
static void end_line(braid_formatter *formatter, const char *operation, braid_buffer *out)
{
    const bool is_csv = formatter->format == BRAID_OUTPUT_CSV;
    if (formatter->options.deletes)
        add_cell(formatter, formatter->count, BRAID_TYPE_TEXT, braid_string(operation || is_csv ? operation : ""), out);
    if (is_csv)
        braid_buffer_add_char(out, '\n');
}

// Take back what a failed call has appended.
static braid_status settle(const braid_formatter *formatter, braid_buffer *out, size_t start)
{
    out->failed |= formatter->scratch.failed || formatter->table.text.failed;
    if (BRAID_UNLIKELY(out->failed))
        out->length = start;
    return braid_buffer_status(out);
}

braid_status braid_formatter_header(braid_formatter *formatter, braid_buffer *out)
{
    if (formatter->format == BRAID_OUTPUT_JSON || !formatter->options.header)
        return BRAID_OK;
    const size_t start = out->length;
    for (size_t i = 0; i < formatter->count; i++)
        add_cell(formatter, i, BRAID_TYPE_TEXT, braid_string(formatter->columns[i].label), out);
    end_line(formatter, "_op", out);
    formatter->table.holds_header = true;
    return settle(formatter, out, start);
}

braid_status braid_formatter_row(braid_formatter *formatter, const braid_column *columns, size_t at,
                                 uint32_t stamp_flags, braid_buffer *out)
{
    const size_t start = out->length;
    const bool deleted = stamp_flags & BRAID_ROW_DELETE;
    if (formatter->format == BRAID_OUTPUT_JSON) {
        add_json_row(formatter, columns, at, deleted, out);
        return settle(formatter, out, start);
    }
    for (size_t i = 0; i < formatter->count; i++)
        add_cell(formatter, i, formatter->columns[i].type, braid_column_get(&columns[i], at), out);
    end_line(formatter, deleted ? "delete" : NULL, out);
    const braid_text_table *table = &formatter->table;
    if (table->cells.count > HELD_ROWS * table->column_count || table->text.length > HELD_BYTES)
        return braid_formatter_flush(formatter, out);
    return settle(formatter, out, start);
}

braid_status braid_formatter_flush(braid_formatter *formatter, braid_buffer *out)
{
    const size_t start = out->length;
    BRAID_TRY(settle(formatter, out, start));
    braid_text_table_draw(&formatter->table, out);
    return settle(formatter, out, start);
}
