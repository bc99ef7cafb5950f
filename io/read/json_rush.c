/// JSON records that have the shape of the one before: the same text between their values, keys and all. Comparing that
/// text checks their structure and finds their columns at once. Where shapes do not repeat, lines are taken key by key.
#include "json.h"
#include "quick.h"
#include "rush.h"

enum {
    MOST_STEPS = 256,
    MOST_TEXT_BYTES = 8192,
    MOST_CONTAINER_BYTES = 256,
    MOST_DEPTH = 32,
    NO_MARK = INT32_MAX,
    MOST_RECORDS_IGNORED = 16,
    LONG_RUN_ROWS = 32,
    MOST_SHORT_RUNS = 6,
};

/// Fixed text, and then a value unless the step is the last.
typedef struct {
    const char *text;
    size_t length;
    uint64_t last_word, last_mask; ///< What follows the whole words of the text before it: one to eight bytes.
    uint32_t slot;                 ///< Of the value. That of the record itself, 0, if no column reads it.
    uint32_t overshoot; ///< From the end of the value to the next mark; NO_MARK if another value comes first.
} step;

struct braid_json_shape {
    bool is_usable;
    braid_parse_state state; ///< Before and after each record.
    uint32_t lines_before, lines;
    size_t step_count, text_length, absent_count;
    size_t records_ignored, records_to_ignore; ///< Where shapes do not repeat, learning them is wasted.
    size_t short_runs;                         ///< How many times in a row few records had the shape.
    step steps[MOST_STEPS];
    uint32_t absent[MOST_STEPS]; ///< The slots that have no value in the shape.
    char text[MOST_TEXT_BYTES + sizeof(uint64_t)];
};

// ---- Learning a shape

typedef struct {
    const braid_layout *layout;
    braid_json_shape *shape;
    const char *at; ///< The end of the last value.
} learning;

static void add_step(learning *l, const char *until, uint32_t slot)
{
    braid_json_shape *shape = l->shape;
    const size_t length = (size_t)(until - l->at);
    shape->is_usable &= length && shape->step_count < MOST_STEPS && length <= MOST_TEXT_BYTES - shape->text_length;
    if (!shape->is_usable)
        return;
    const char *text = memcpy(shape->text + shape->text_length, l->at, length);
    const size_t last = (length - 1) / 8 * 8;
    const uint64_t mask = UINT64_MAX >> (64 - 8 * (length - last));
    shape->steps[shape->step_count++] = (step){text, length, braid_word_at(text + last) & mask, mask, slot, NO_MARK};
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
    // Of two values with one key, the later counts.
    for (size_t i = 0; node && i < l->shape->step_count; i++)
        l->shape->steps[i].slot = l->shape->steps[i].slot == node->slot ? 0 : l->shape->steps[i].slot;
    add_step(l, value.bytes, node ? node->slot : 0);
    l->at = value.bytes + value.length;
    l->shape->is_usable &= braid_line_stop(value.bytes, l->at) == l->at;
}

/// A column whose value is null in the record counts too, which does no harm: its step writes over the NULL.
static void note_absent_columns(const braid_layout *layout, const braid_text_record *record, braid_json_shape *shape)
{
    for (uint32_t i = 0; i < layout->columns.count && shape->is_usable; i++) {
        const braid_file_column *column = &layout->columns.items[i];
        if (!column->is_parsed || record->cells[column->slot].kind != BRAID_CELL_ABSENT)
            continue;
        shape->is_usable = shape->absent_count < MOST_STEPS;
        if (shape->is_usable)
            shape->absent[shape->absent_count++] = column->slot;
    }
}

/// A number has no mark of its own, but ends at a known distance from the next. After the last step comes the first.
static void measure_overshoots(braid_json_shape *shape)
{
    for (size_t i = 0; i + 1 < shape->step_count; i++) {
        const step *next = &shape->steps[i + 1], *first = &shape->steps[0];
        const size_t length = next->length + (i + 2 == shape->step_count ? first->length : 0);
        for (size_t at = length; at--;) {
            const char *c = at < next->length ? next->text + at : first->text + at - next->length;
            if (*c == '"' || (unsigned char)*c < ' ')
                shape->steps[i].overshoot = (uint32_t)at;
        }
    }
}

void braid_json_learn(braid_chunk *chunk, const braid_text_record *record)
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
    add_step(&l, record->next, 0);
    measure_overshoots(shape);
    note_absent_columns(chunk->layout, record, shape);
}

// ---- Following it

/// The padding after the text matches nothing, so no load goes far past its end.
BRAID_INLINE bool matches(const step *s, const char *text)
{
    if (BRAID_LIKELY(s->length <= 8))
        return (braid_word_at(text) & s->last_mask) == s->last_word;
    size_t at = 0;
    for (; at + 8 < s->length; at += 8)
        if (braid_word_at(text + at) != braid_word_at(s->text + at))
            return false;
    return (braid_word_at(text + at) & s->last_mask) == s->last_word;
}

/// The length of any valid value on one line, or 0.
static BRAID_NOINLINE size_t value_length(const braid_chunk *chunk, const char *text)
{
    const char *end = chunk->text.bytes + chunk->text.length;
    const bool is_container = *text == '{' || *text == '[';
    // A short container cannot nest past the limit, however deep in the shape it stands.
    if (is_container && end - text > MOST_CONTAINER_BYTES)
        end = text + MOST_CONTAINER_BYTES;
    const char *stop = (unsigned char)*text > ' ' ? braid_json_skip(text, end, NULL) : NULL;
    if (!stop || (is_container && braid_line_stop(text, stop) < stop))
        return 0;
    return chunk->is_utf8 || braid_utf8_valid(text, (size_t)(stop - text)) ? (size_t)(stop - text) : 0;
}

/// Whether text that no column reads is a number, a truth value or null.
static BRAID_NOINLINE bool is_bare_value(const char *text, size_t length)
{
    double ignored;
    return braid_quick_real(text, length, '.', &ignored) || braid_is_json_value(text, length);
}

typedef struct {
    const braid_chunk *chunk;
    const char *text;
    const uint64_t *marks;
    braid_value *const *targets;
} finding;

/// Returns the value's length, or 0. A bare value that goes to a target is checked when it is converted.
BRAID_INLINE size_t find_value(finding f, braid_value *target, size_t overshoot, size_t at, size_t row)
{
    const char *value = f.text + at;
    const size_t mark = braid_next_mark(f.marks, at + 1);
    if (*value == '"' && BRAID_LIKELY(f.text[mark] == '"')) {
        if (target)
            target[row] = braid_rush_cell(value + 1, mark - at - 1, BRAID_CELL_JSON_TEXT);
        return mark - at + 1;
    }
    size_t length = mark - at - overshoot;
    // The test on the first character is for a quote, a bracket, or the end of the text.
    if (BRAID_UNLIKELY((ptrdiff_t)length <= 0 || *value <= '"' || (*value | 0x20) == '{'))
        length = value_length(f.chunk, value);
    else if (!target && !is_bare_value(value, length))
        return 0;
    if (target)
        target[row] = braid_rush_cell(value, length, BRAID_CELL_JSON);
    return length;
}

BRAID_VECTOR_CLONES static size_t find_records(const braid_chunk *chunk, size_t most, uint32_t *ends)
{
    const braid_json_shape *shape = chunk->shape;
    const step *last = &shape->steps[shape->step_count - 1];
    const finding f = {chunk, chunk->text.bytes, chunk->marks.items, chunk->targets.items};
    size_t at = chunk->cursor, row = chunk->rows;
    for (size_t i = 0; i < shape->absent_count; i++)
        for (size_t count = 0; count < most; count++)
            f.targets[shape->absent[i]][row + count] = braid_rush_cell(f.text, 0, BRAID_CELL_ABSENT);
    for (size_t count = 0; count < most; count++, row++) {
        for (const step *s = shape->steps;; s++) {
            if (!matches(s, f.text + at))
                return count;
            at += s->length;
            if (s == last)
                break;
            const size_t length = find_value(f, f.targets[s->slot], s->overshoot, at, row);
            if (!length)
                return count;
            at += length;
        }
        ends[count] = (uint32_t)at;
    }
    return most;
}

// ---- Key by key. Each function returns where its part of the text ends, or 0 to leave the line to the general parser.

BRAID_INLINE size_t skip_spaces(const char *text, size_t at)
{
    while (text[at] == ' ')
        at++;
    return at;
}

/// How far the next mark is from the end of a bare value.
BRAID_INLINE size_t overshoot_at(finding f, size_t at)
{
    if (f.text[at] == '"')
        return NO_MARK;
    const size_t mark = braid_next_mark(f.marks, at + 1);
    while (at < mark && f.text[at] != ',' && f.text[at] != '}' && f.text[at] != ' ')
        at++;
    return mark - at;
}

BRAID_INLINE size_t find_member(finding f, size_t at, size_t row)
{
    if (f.text[at] != '"')
        return 0;
    const size_t quote = braid_next_mark(f.marks, at + 1);
    if (f.text[quote] != '"' || f.text[quote + 1] != ':')
        return 0;
    bool is_sure = false;
    const braid_json_node *node =
        braid_json_find_key(f.chunk->layout, braid_bytes(f.text + at + 1, quote - at - 1), &is_sure);
    // While columns are being inferred, a new key is a new column.
    if (!is_sure || (node ? node->has_members || node->has_elements : f.chunk->is_quick_only))
        return 0;
    braid_value *target = node ? f.targets[node->slot] : NULL;
    at = skip_spaces(f.text, quote + 2);
    // The first value of a repeated key would go unchecked.
    if (!f.text[at] || (target && target[row].is_null != BRAID_CELL_ABSENT))
        return 0;
    const size_t length = find_value(f, target, overshoot_at(f, at), at, row);
    return length ? skip_spaces(f.text, at + length) : 0;
}

BRAID_INLINE size_t find_line(finding f, size_t at, size_t row)
{
    if (f.text[at] != '{')
        return 0;
    for (size_t slot = 0; slot < f.chunk->layout->slots.count; slot++)
        if (f.targets[slot])
            f.targets[slot][row] = braid_rush_cell(f.text, 0, BRAID_CELL_ABSENT);
    do
        at = find_member(f, skip_spaces(f.text, at + 1), row);
    while (at && f.text[at] == ',');
    if (!at || f.text[at] != '}')
        return 0;
    at += f.text[at + 1] == '\r' ? 2 : 1;
    return f.text[at] == '\n' ? at + 1 : 0;
}

static size_t find_lines(const braid_chunk *chunk, size_t most, uint32_t *ends)
{
    const finding f = {chunk, chunk->text.bytes, chunk->marks.items, chunk->targets.items};
    size_t count = 0;
    for (size_t at = chunk->cursor; count < most && (at = find_line(f, at, chunk->rows + count));)
        ends[count++] = (uint32_t)at;
    return count;
}

void braid_json_rush(braid_chunk *chunk)
{
    braid_json_shape *shape = chunk->shape;
    if (!shape)
        return;
    const bool has_shape = shape->is_usable && shape->state == chunk->state;
    const size_t rows = has_shape ? braid_rush(chunk, find_records, shape->lines_before, shape->lines) : 0;
    if (rows > 1)
        shape->records_to_ignore = 1;
    shape->short_runs = rows < LONG_RUN_ROWS ? shape->short_runs + 1 : 0;
    const braid_json_node *root = chunk->layout->root;
    if (shape->short_runs < MOST_SHORT_RUNS || chunk->state != BRAID_BETWEEN_RECORDS || root->is_read ||
        !root->has_members)
        return;
    // Shapes are faster, so they get another chance after each long run.
    if (braid_rush(chunk, find_lines, 0, 1) >= LONG_RUN_ROWS)
        shape->short_runs = shape->records_to_ignore = 0;
}
