// Headings, rows and failures as the bodies of messages.
#include "wire.h"

enum { ROWS_BODY_BYTES = 1 << 20, DELETES = 1, IS_TABLE = 2, HAS_WATERMARK = 4 };

static braid_snapshot reading(braid_span body)
{
    return (braid_snapshot){.next = body.bytes, .end = body.length ? body.bytes + body.length : body.bytes};
}

static braid_status finish(const braid_snapshot *in, const char *what, braid_error *error)
{
    if (in->damaged || in->next != in->end)
        return braid_fail(error, BRAID_ERR_DATA, "a message with %s is damaged", what);
    return BRAID_OK;
}

static void save_string(braid_buffer *out, const char *string)
{
    braid_save_value(out, BRAID_TYPE_TEXT, braid_string(string));
}

// False if memory ran out.
static bool load_string(braid_snapshot *in, braid_arena *arena, const char **out)
{
    const braid_value value = braid_load_value(in, BRAID_TYPE_TEXT);
    *out = value.is_null ? NULL : braid_arena_string(arena, value.bytes, value.length);
    return value.is_null || *out;
}

void braid_heading_pack(braid_buffer *out, const braid_heading *heading)
{
    braid_save_word(out, (heading->deletes ? DELETES : 0U) | (heading->is_table ? IS_TABLE : 0U) |
                             (heading->has_watermark ? HAS_WATERMARK : 0U));
    braid_save_word(out, heading->schema.count);
    save_string(out, heading->name);
    save_string(out, heading->timezone);
    for (size_t i = 0; i < heading->schema.count; i++) {
        braid_save_word(out, heading->schema.fields[i].type);
        save_string(out, heading->schema.fields[i].name);
        save_string(out, heading->paths ? heading->paths[i] : NULL);
    }
}

braid_status braid_heading_unpack(braid_span body, braid_arena *arena, braid_heading *out, braid_error *error)
{
    braid_snapshot in = reading(body);
    const uint64_t flags = braid_load_word(&in), count = braid_load_word(&in);
    in.damaged |= count > body.length;
    if (in.damaged)
        return finish(&in, "columns", error);
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, count + 1);
    const char **paths = BRAID_ARENA_NEW(arena, const char *, count + 1);
    *out = (braid_heading){.schema = {fields, count},
                           .paths = paths,
                           .deletes = flags & DELETES,
                           .is_table = flags & IS_TABLE,
                           .has_watermark = flags & HAS_WATERMARK};
    bool whole = fields && paths && load_string(&in, arena, &out->name) && load_string(&in, arena, &out->timezone);
    for (size_t i = 0; whole && !in.damaged && i < count; i++) {
        const uint64_t type = braid_load_word(&in);
        fields[i].type = (braid_type)type;
        whole = load_string(&in, arena, &fields[i].name) && load_string(&in, arena, &paths[i]);
        in.damaged |= type > BRAID_TYPE_GEOMETRY || !fields[i].name;
    }
    return whole ? finish(&in, "columns", error) : braid_fail_memory(error);
}

// Each row is its flags and its values, and their number comes last.
size_t braid_rows_pack(braid_buffer *out, braid_schema schema, const braid_batch *batch, size_t first)
{
    const size_t start = out->length;
    size_t row = first;
    for (; row < batch->count && out->length - start < ROWS_BODY_BYTES; row++) {
        const size_t at = braid_batch_at(batch, row);
        braid_save_word(out, batch->stamps ? batch->stamps[at].flags : 0);
        for (size_t i = 0; i < schema.count; i++)
            braid_save_value(out, schema.fields[i].type, braid_column_get(&batch->columns[i], at));
    }
    braid_save_word(out, row - first);
    return row;
}

braid_status braid_rows_unpack(braid_span body, braid_schema schema, braid_arena *arena, braid_batch *out,
                               braid_error *error)
{
    const size_t length = body.length - BRAID_MIN(body.length, sizeof(uint64_t));
    braid_snapshot tail = reading((braid_span){body.bytes + length, body.length - length});
    braid_snapshot in = reading((braid_span){body.bytes, length});
    const uint64_t count = braid_load_word(&tail);
    in.damaged = tail.damaged || !count || count > BRAID_BATCH_ROWS || count * schema.count > length;
    if (in.damaged)
        return finish(&in, "rows", error);
    braid_value *values = BRAID_ARENA_NEW(arena, braid_value, count * schema.count + 1);
    braid_stamp *stamps = BRAID_ARENA_NEW(arena, braid_stamp, count + 1);
    braid_column *columns = BRAID_ARENA_NEW(arena, braid_column, schema.count + 1);
    if (!values || !stamps || !columns)
        return braid_fail_memory(error);
    for (size_t row = 0; row < count; row++) {
        stamps[row] = (braid_stamp){row, BRAID_NO_TIME, (uint32_t)braid_load_word(&in)};
        for (size_t i = 0; i < schema.count; i++)
            values[row * schema.count + i] = braid_load_value(&in, schema.fields[i].type);
    }
    braid_columns_view(columns, schema.count, values, schema.count);
    *out = (braid_batch){count, NULL, columns, stamps};
    return finish(&in, "rows", error);
}

void braid_error_pack(braid_buffer *out, const braid_error *failure)
{
    const uint64_t words[] = {failure->status, failure->line, failure->column, failure->offset};
    for (size_t i = 0; i < BRAID_COUNT(words); i++)
        braid_save_word(out, words[i]);
    save_string(out, failure->message);
    save_string(out, failure->hint);
}

braid_status braid_error_unpack(braid_span body, braid_error *out)
{
    braid_snapshot in = reading(body);
    uint32_t words[4];
    if (!body.length)
        return BRAID_OK;
    for (size_t i = 0; i < BRAID_COUNT(words); i++)
        words[i] = (uint32_t)braid_load_word(&in);
    const braid_value message = braid_load_value(&in, BRAID_TYPE_TEXT), hint = braid_load_value(&in, BRAID_TYPE_TEXT);
    in.damaged |= words[0] == BRAID_OK || words[0] > BRAID_ERR_STATE || message.is_null || hint.is_null;
    BRAID_TRY(finish(&in, "a failure", out));
    const braid_status status = (braid_status)words[0];
    braid_error_set(out, status, (braid_position){words[1], words[2], words[3]}, "%.*s", (int)message.length,
                    message.bytes);
    braid_error_hint(out, "%.*s", (int)hint.length, hint.bytes);
    return status;
}
