// A topic or subject with {column} in it.
#include "endpoint.h"

static braid_status find_column(const braid_address *self, const char *open, braid_arena *arena, size_t *out,
                                braid_error *error)
{
    const size_t length = strcspn(open + 1, "{}");
    if (open[length + 1] != '}')
        return braid_fail(error, BRAID_ERR_INVALID, "\"{\" has no closing \"}\"");
    const braid_sql_name name = {.text = braid_arena_string(arena, open + 1, length)};
    return name.text ? braid_plan_find_column(self->schema, self->owner, name, out, error) : braid_fail_memory(error);
}

braid_status braid_address_parse(braid_address *self, const char *pattern, braid_arena *arena, braid_error *error)
{
    for (const char *at = pattern;; at = strchr(at, '}') + 1) {
        braid_address_part part = {at, strcspn(at, "{"), 0};
        at += part.length;
        if (*at)
            BRAID_TRY(find_column(self, at, arena, &part.column, error));
        if (!braid_arena_push(arena, &self->parts, part))
            return braid_fail_memory(error);
        if (!*at)
            return BRAID_OK;
    }
}

static bool is_unfit(const braid_address *self, uint32_t character)
{
    const bool is_wide_space = character == 0x1680 || (character >= 0x2000 && character <= 0x200A) ||
                               character == 0x2028 || character == 0x2029 || character == 0x202F ||
                               character == 0x205F || character == 0x3000;
    if (character <= ' ' || (character >= 0x7F && character <= 0xA0) || is_wide_space)
        return true;
    return character < 0x7F && self->separators && strchr(self->separators, (int)character);
}

// Make the text from `start` on one level of an address.
static void flatten(const braid_address *self, braid_buffer *out, size_t start)
{
    const char *end = out->bytes + out->length;
    out->length = start;
    for (const char *at = out->bytes + start; at < end;) {
        const char *first = at;
        const bool is_fit = !is_unfit(self, braid_utf8_next(&at, end));
        const size_t length = is_fit ? (size_t)(at - first) : 1;
        memmove(out->bytes + out->length, is_fit ? first : "_", length);
        out->length += length;
    }
}

static void add_value(const braid_address *self, braid_type type, braid_value value, braid_buffer *out)
{
    const size_t start = out->length;
    if (value.is_null)
        braid_buffer_add_string(out, "null");
    else
        braid_value_print(out, type, value);
    if (out->length == start)
        braid_buffer_add_char(out, '_');
    else
        flatten(self, out, start);
}

void braid_address_fill(const braid_address *self, const braid_column *columns, size_t at, braid_buffer *out)
{
    for (size_t i = 0; i < self->parts.count; i++) {
        const braid_address_part *part = &self->parts.items[i];
        braid_buffer_add(out, part->text, part->length);
        if (i + 1 < self->parts.count)
            add_value(self, self->schema.fields[part->column].type, braid_column_get(&columns[part->column], at), out);
    }
}
