/// JSON records that have the shape of the one before: the same text between their values, keys and all. Comparing that
/// text checks their structure and finds their columns at once.
#include "json.h"
#include "quick.h"

enum {
    MOST_STEPS = 256,
    MOST_TEXT_BYTES = 8192,
    MOST_CONTAINER_BYTES = 256,
    MOST_DEPTH = 32,
    MOST_RECORDS_IGNORED = 16
};

/// Fixed text, and then a value unless the step is the last.
typedef struct {
    const char *text;
    size_t length;
    uint64_t last_word, last_mask; ///< What follows the whole words of the text before it: one to eight bytes.
    uint32_t column;
} step;

struct braid_json_shape {
    bool is_usable;
    braid_parse_state state; ///< Before and after each record.
    uint32_t lines_before, lines;
    size_t step_count, text_length, absent_count;
    size_t records_ignored, records_to_ignore; ///< Where shapes do not repeat, learning them is wasted.
    step steps[MOST_STEPS];
    uint32_t absent[MOST_STEPS]; ///< The wanted columns that have no value in the shape.
    char text[MOST_TEXT_BYTES + sizeof(uint64_t)];
};

typedef struct {
    const braid_layout *layout;
    braid_json_shape *shape;
    const char *at; ///< The end of the last value.
} learning;

static void add_step(learning *l, const char *until, uint32_t column)
{
    braid_json_shape *shape = l->shape;
    const size_t length = (size_t)(until - l->at);
    shape->is_usable &= length && shape->step_count < MOST_STEPS && length <= MOST_TEXT_BYTES - shape->text_length;
    if (!shape->is_usable)
        return;
    const char *text = memcpy(shape->text + shape->text_length, l->at, length);
    const size_t last = (length - 1) / 8 * 8;
    const uint64_t mask = UINT64_MAX >> (64 - 8 * (length - last));
    shape->steps[shape->step_count++] = (step){text, length, braid_word_at(text + last) & mask, mask, column};
    shape->text_length += length;
}

static size_t depth_of(const braid_json_node *node)
{
    size_t depth = 0;
    for (; node; node = node->parent)
        depth++;
    return depth;
}

/// A value on the way to a column is no step: it stays fixed text, but for the values inside it.
static void learn_value(void *user, const braid_json_node *node, braid_json value)
{
    learning *l = user;
    if (node && (node->has_members || node->has_elements)) {
        l->shape->is_usable &= !node->is_read && depth_of(node) < MOST_DEPTH;
        return;
    }
    const uint32_t column = node ? l->layout->slots.items[node->slot] : BRAID_NO_COLUMN;
    add_step(l, value.bytes,
             column != BRAID_NO_COLUMN && l->layout->columns.items[column].is_parsed ? column : BRAID_NO_COLUMN);
    l->at = value.bytes + value.length;
    l->shape->is_usable &= braid_line_stop(value.bytes, l->at) == l->at;
}

/// A column whose value is null in the record counts too, which does no harm: its step writes over the NULL.
static void note_absent_columns(const braid_layout *layout, const braid_record *record, braid_json_shape *shape)
{
    for (uint32_t i = 0; i < layout->columns.count && shape->is_usable; i++) {
        const braid_file_column *column = &layout->columns.items[i];
        if (!column->store || record->cells[column->slot].kind != BRAID_CELL_ABSENT)
            continue;
        shape->is_usable = shape->absent_count < MOST_STEPS;
        if (shape->is_usable)
            shape->absent[shape->absent_count++] = i;
    }
}

void braid_json_learn(braid_chunk *chunk, const braid_record *record)
{
    if (!chunk->shape)
        chunk->shape = BRAID_NEW(chunk->text.memory, braid_json_shape, 1);
    braid_json_shape *shape = chunk->shape;
    if (!shape || shape->records_ignored++ < shape->records_to_ignore)
        return;
    shape->records_ignored = 0;
    shape->records_to_ignore = BRAID_MIN(shape->records_to_ignore + 1, MOST_RECORDS_IGNORED);
    shape->step_count = shape->text_length = shape->absent_count = 0;
    shape->state = record->state;
    shape->lines_before = braid_count_line_ends(record->from, record->start);
    shape->lines = braid_count_line_ends(record->from, record->next);
    // Outside an array, only a line feed shows that nothing more belongs to the record.
    shape->is_usable = chunk->state == record->state && !chunk->layout->root->is_read &&
                       (record->state == BRAID_AFTER_ELEMENT || record->next[-1] == '\n');
    learning l = {chunk->layout, shape, record->from};
    if (shape->is_usable)
        braid_json_visit(l.layout, (braid_json){record->start, (size_t)(record->stop - record->start)}, learn_value,
                         &l);
    add_step(&l, record->next, BRAID_NO_COLUMN);
    note_absent_columns(chunk->layout, record, shape);
}

typedef struct {
    braid_chunk *chunk;
    const char *text;
    const uint64_t *marks;
    const braid_file_column *columns;
    braid_quick_state quick;
} rush;

/// The padding after the text matches nothing, so no load goes far past its end.
BRAID_INLINE bool matches(const step *s, const char *text)
{
    size_t at = 0;
    for (; at + 8 < s->length; at += 8)
        if (braid_word_at(text + at) != braid_word_at(s->text + at))
            return false;
    return (braid_word_at(text + at) & s->last_mask) == s->last_word;
}

/// The length of the run of characters from '-' to '9'.
BRAID_INLINE size_t number_length(const char *text)
{
    for (size_t length = 0;; length += 8) {
        const uint64_t word = braid_word_at(text + length), low = word & BRAID_EACH_BYTE(0x7F);
        const uint64_t others =
            (word | ~(low + BRAID_EACH_BYTE(0x80 - '-')) | (low + BRAID_EACH_BYTE(0x7F - '9'))) & BRAID_EACH_BYTE(0x80);
        if (BRAID_LIKELY(others))
            return length + (size_t)__builtin_ctzll(others) / 8;
    }
}

/// Any value at all. Returns its length, or 0 if the record is not plain. `column` may be NULL.
static BRAID_NOINLINE size_t take_slowly(braid_chunk *chunk, const braid_file_column *column, const char *text,
                                         size_t row)
{
    const char *end = chunk->text.bytes + chunk->text.length;
    const bool is_container = *text == '{' || *text == '[';
    // A short container cannot nest past the limit, however deep in the shape it stands.
    if (is_container && end - text > MOST_CONTAINER_BYTES)
        end = text + MOST_CONTAINER_BYTES;
    const char *stop = (unsigned char)*text > ' ' ? braid_json_skip(text, end, NULL) : NULL;
    if (!stop || (is_container && braid_line_stop(text, stop) < stop))
        return 0;
    const braid_cell cell = {braid_bytes(text, (size_t)(stop - text)), BRAID_CELL_JSON};
    if (!chunk->is_utf8 && !braid_utf8_valid(text, cell.value.length))
        return 0;
    if (!column || (chunk->is_quick_only && column->type == BRAID_TYPE_JSON))
        return cell.value.length;
    braid_value *out = braid_chunk_value(chunk, column, row);
    *out = braid_null();
    return *text == 'n' || braid_chunk_convert(chunk, column, cell, out) ? cell.value.length : 0;
}

BRAID_INLINE bool take_string(rush *r, const braid_file_column *column, const char *text, size_t length, size_t row)
{
    braid_value *out = braid_chunk_value(r->chunk, column, row);
    *out = braid_bytes(text, length);
    return column->type == BRAID_TYPE_TEXT ||
           (column->type == BRAID_TYPE_TIMESTAMP && !braid_quick_may_be_null(&r->quick, text, length) &&
            braid_quick_value(&r->quick, column, 0, text, length, out));
}

BRAID_INLINE bool take_bare(rush *r, const braid_file_column *column, const char *text, size_t length, size_t row)
{
    double ignored;
    if ((text[length] | 0x20) == 'e')
        return false;
    if (!column)
        return braid_is_letter(*text) ? memcmp(text, *text == 't' ? "true" : "false", length) == 0
                                      : braid_quick_real(text, length, '.', &ignored);
    return column->type != BRAID_TYPE_TIMESTAMP && !braid_quick_may_be_null(&r->quick, text, length) &&
           braid_quick_value(&r->quick, column, '.', text, length, braid_chunk_value(r->chunk, column, row));
}

/// Returns the value's length, or 0.
BRAID_INLINE size_t take_value(rush *r, const step *s, size_t at, size_t row)
{
    const braid_file_column *column = s->column == BRAID_NO_COLUMN ? NULL : &r->columns[s->column];
    const char *text = r->text + at;
    if (*text == '"') {
        const size_t length = braid_next_mark(r->marks, at + 1) - (at + 1);
        if (BRAID_LIKELY(text[length + 1] == '"' && (!column || take_string(r, column, text + 1, length, row))))
            return length + 2;
    } else {
        const size_t length = *text == 't' ? 4 : *text == 'f' ? 5 : number_length(text);
        if (BRAID_LIKELY(length && take_bare(r, column, text, length, row)))
            return length;
    }
    return take_slowly(r->chunk, column, text, row);
}

/// Returns where the next record starts, or 0 if this one is not of the shape.
BRAID_INLINE size_t take_record(rush *r, const braid_json_shape *shape, size_t at, size_t row)
{
    for (size_t i = 0; i < shape->absent_count; i++)
        *braid_chunk_value(r->chunk, &r->columns[shape->absent[i]], row) = braid_null();
    for (const step *s = shape->steps, *last = s + shape->step_count - 1;; s++) {
        if (!matches(s, r->text + at))
            return 0;
        at += s->length;
        if (s == last)
            return at;
        const size_t length = take_value(r, s, at, row);
        if (!length)
            return 0;
        at += length;
    }
}

BRAID_VECTOR_CLONES static void take_records(braid_chunk *chunk, braid_json_shape *shape)
{
    const braid_layout *layout = chunk->layout;
    rush r = {chunk, chunk->text.bytes, chunk->marks.items, layout->columns.items, braid_quick_start(layout->options)};
    size_t at = chunk->cursor, row = chunk->rows;
    uint32_t line = chunk->line;
    for (size_t next; row < chunk->row_room && (next = take_record(&r, shape, at, row)); at = next) {
        chunk->lines[row++] = line + shape->lines_before;
        line += shape->lines;
    }
    if (row > chunk->rows + 1)
        shape->records_to_ignore = 1;
    chunk->cursor = at;
    chunk->rows = row;
    chunk->line = line;
}

void braid_json_rush(braid_chunk *chunk)
{
    if (chunk->shape && chunk->shape->is_usable && chunk->shape->state == chunk->state)
        take_records(chunk, chunk->shape);
}
