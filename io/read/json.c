/// Finding the records of a JSON file: one on each line, documents one after another, or the elements of arrays.
#include "json.h"

enum { ENOUGH_SAMPLE_BYTES = 32 << 10 };

static void fill_cell(void *cells, const braid_json_node *node, braid_json value)
{
    if (node)
        ((braid_cell *)cells)[node->slot] = (braid_cell){braid_bytes(value.bytes, value.length),
                                                         value.bytes[0] == 'n' ? BRAID_CELL_ABSENT : BRAID_CELL_JSON};
}

static braid_split take_cells(const braid_layout *layout, braid_text_record *record)
{
    const braid_json_node *root = layout->root;
    const char first = record->start[0];
    const bool has_columns = root->has_members || root->has_elements;
    if (has_columns && !root->is_read && !(first == '{' ? root->has_members : first == '[' && root->has_elements))
        return braid_record_fail(record, root->has_members ? "the JSON value is not an object"
                                                           : "the JSON value is not an array");
    for (size_t slot = 0; slot < layout->slots.count; slot++)
        record->cells[slot].kind = BRAID_CELL_ABSENT;
    braid_json_visit(layout, (braid_json){record->start, (size_t)(record->stop - record->start)}, fill_cell,
                     record->cells);
    return BRAID_SPLIT_RECORD;
}

/// The closing quote or, for a string that was cut off, the last character of its line.
static const char *end_of_string(const char *at, const char *end)
{
    while (++at < end && *at != '"') {
        if (braid_is_line_end(*at))
            return at - 1;
        at += *at == '\\' && at + 1 < end && !braid_is_line_end(at[1]);
    }
    return at;
}

/// Where a value that may be damaged ends, going by its brackets, or NULL if that is past `end`. An object that was cut
/// off ends before a line that starts another where only a key could stand.
static const char *rough_end(const char *start, const char *end)
{
    size_t depth = 0;
    bool starts_line = false;
    char previous = 0;
    for (const char *at = start; at < end; at++) {
        const char c = *at;
        const bool closes = c == '}' || c == ']';
        if (c == '{' && depth == 1 && *start == '{' && starts_line && previous != ':')
            return at;
        if (!depth && (closes || c == ','))
            return at + (at == start);
        if (closes && --depth == 0)
            return at + 1;
        depth += c == '{' || c == '[';
        if (c == '"' && (at = end_of_string(at, end)) == end)
            break;
        starts_line = braid_is_line_end(c) || (starts_line && braid_is_blank(c));
        if (!braid_is_white(c))
            previous = c;
    }
    return NULL;
}

static const char *skip_white_backwards(const char *text, const char *at)
{
    while (at > text && braid_is_white(at[-1]))
        at--;
    return at;
}

static braid_split fail_document(braid_text_record *record, const char *fault)
{
    const char *stop = rough_end(record->start, record->end);
    record->may_span_lines = true;
    if (!stop && !record->is_final)
        return BRAID_SPLIT_UNFINISHED;
    record->next = stop ? stop : record->end;
    record->stop = skip_white_backwards(record->start, record->next);
    record->is_bad_json = true;
    return braid_record_fail(record, fault);
}

/// The cause is taken from the line alone, so that it does not depend on what has arrived after it.
static braid_split fail_line(braid_text_record *record)
{
    if (!braid_record_take_line(record))
        return BRAID_SPLIT_UNFINISHED;
    const char *fault = "the line is not one value";
    (void)braid_json_valid(record->start, (size_t)(record->stop - record->start), &fault);
    record->is_bad_json = true;
    return braid_record_fail(record, fault);
}

static bool may_span_lines(const braid_layout *layout, const braid_text_record *record)
{
    const char *second = braid_skip_blanks(record->start + 1, record->end);
    return (record->start[0] == '{' || (record->start[0] == '[' && layout->spans_lines)) &&
           (layout->spans_lines || (second < record->end && braid_is_line_end(*second)));
}

static braid_split open_array(braid_text_record *record)
{
    record->next = record->start + 1;
    record->state = BRAID_AT_ARRAY_START;
    return BRAID_SPLIT_NOTHING;
}

static braid_split split_document(const braid_layout *layout, braid_text_record *record)
{
    const char *start = record->start, *end = record->end, *fault = NULL;
    const bool has_rows_inside = *start == '[' && !layout->arrays_are_rows;
    if (has_rows_inside && layout->usual_state != BRAID_BETWEEN_RECORDS)
        return open_array(record);
    const bool spans = may_span_lines(layout, record);
    const char *stop = braid_json_skip(start, end, &fault);
    if (!stop)
        return spans ? fail_document(record, fault) : fail_line(record);
    const char *after = braid_skip_blanks(stop, end);
    if (!spans && braid_line_stop(start, stop) < stop)
        return fail_line(record);
    if (after == end && !record->is_final)
        return BRAID_SPLIT_UNFINISHED;
    const bool ends_line = after == end || braid_is_line_end(*after);
    const bool is_followed = !ends_line && (*after == '{' || *after == '[') && (*start == '{' || *start == '[');
    if (!ends_line && !is_followed)
        return spans ? fail_document(record, "there is more text after the value") : fail_line(record);
    if (has_rows_inside)
        return open_array(record);
    record->stop = stop;
    record->next = ends_line ? braid_line_after(after, end) : after;
    return take_cells(layout, record);
}

static braid_split split_element(const braid_layout *layout, braid_text_record *record)
{
    const char *fault = "the value is not followed by a comma";
    const char *start = record->start, *stop = braid_json_skip(start, record->end, &fault);
    const bool is_closed = *start == '{' || *start == '[' || *start == '"';
    record->state = BRAID_AFTER_ELEMENT;
    if (stop && (is_closed || (stop < record->end && *stop && strchr(" \t\r\n,]", *stop)))) {
        record->next = record->stop = stop;
        return take_cells(layout, record);
    }
    const braid_split split = fail_document(record, fault);
    if (split == BRAID_SPLIT_FAULT && record->next == record->end && record->is_final && record->stop[-1] != '}')
        record->state = BRAID_BETWEEN_RECORDS;
    else if (split == BRAID_SPLIT_FAULT && (*start == ',' || record->stop != record->next))
        record->state = BRAID_AFTER_COMMA;
    return split;
}

/// A fault in an array's punctuation, which takes `length` characters and no element with it.
static braid_split fail_array(braid_text_record *record, size_t length, braid_parse_state state, const char *fault)
{
    record->next = record->stop = record->start + length;
    record->state = state;
    return braid_record_fail(record, fault);
}

static braid_split split(const braid_layout *layout, braid_text_record *record)
{
    const char *end = record->end, *at = braid_skip_white(record->from, end);
    if (record->state == BRAID_AFTER_ELEMENT && at < end && *at == ',') {
        record->state = BRAID_AFTER_COMMA;
        at = braid_skip_white(at + 1, end);
    }
    record->start = record->next = at;
    if (at == end && record->is_final && record->state != BRAID_BETWEEN_RECORDS)
        return fail_array(record, 0, BRAID_BETWEEN_RECORDS, "the file ends before its JSON array is closed");
    if (at == end)
        return BRAID_SPLIT_NOTHING;
    if (record->state == BRAID_BETWEEN_RECORDS)
        return split_document(layout, record);
    if (*at == ']' && record->state == BRAID_AFTER_COMMA)
        return fail_array(record, 1, BRAID_BETWEEN_RECORDS, "the JSON array ends with a comma");
    if (*at == ']') {
        record->next = at + 1;
        record->state = BRAID_BETWEEN_RECORDS;
        return BRAID_SPLIT_NOTHING;
    }
    if (record->state == BRAID_AFTER_ELEMENT)
        return fail_array(record, 0, BRAID_AFTER_COMMA, "a comma is missing in the JSON array");
    return split_element(layout, record);
}

/// Where lines do not tell records apart, one that opens as the first did is taken for a record's start.
static size_t guess_boundary(const braid_layout *layout, const char *text, size_t length)
{
    const bool is_array = layout->usual_state != BRAID_BETWEEN_RECORDS;
    const size_t lines = braid_whole_lines(text, length), size = layout->opening_length;
    if ((!is_array && !layout->spans_lines && lines) || !size || length < size)
        return lines;
    for (const char *at = text + length - size; (at = memrchr(text, layout->opening[0], (size_t)(at - text)));) {
        const char *before = skip_white_backwards(text, at);
        if (before == text || memcmp(at, layout->opening, size) != 0 || before[-1] != (is_array ? ',' : '}'))
            continue;
        return (size_t)((is_array ? skip_white_backwards(text, before - 1) : at) - text);
    }
    return 0;
}

static void note_opening(braid_layout *layout, const char *at, const char *end)
{
    const size_t most = BRAID_MIN((size_t)(end - at), sizeof layout->opening);
    const char *colon = memchr(at, ':', most);
    layout->opening_length = colon ? (size_t)(colon - at) : 0;
    memcpy(layout->opening, at, layout->opening_length);
}

/// A log of JSON lines may start with a line such as "[INFO] started".
static bool is_banner(const char *at, const char *end)
{
    const char *stop = braid_line_stop(at, end);
    return at + 1 < stop && (braid_is_letter(at[1]) || braid_is_digit(at[1])) && memchr(at, ']', (size_t)(stop - at)) &&
           !braid_json_skip(at, stop, NULL);
}

static braid_status settle(braid_layout *layout, braid_sample *sample, braid_error *error)
{
    const char *end = sample->end, *first = braid_skip_white(sample->text, end);
    const bool has_bracket = first < end && *first == '[' && !is_banner(first, end);
    const char *inside = has_bracket ? braid_skip_white(first + 1, end) : first;
    const bool is_object = first < end && *first == '{';
    const char *stop = is_object ? rough_end(first, end) : braid_line_stop(inside, end);
    sample->is_settled = sample->is_all || end - first >= ENOUGH_SAMPLE_BYTES || (stop && (is_object || stop < end));
    if (!sample->is_settled)
        return BRAID_OK;
    if (first == end && !layout->columns.count) {
        (void)braid_fail(error, BRAID_ERR_DATA, "%s is empty, so its columns cannot be inferred", layout->name);
        braid_error_hint(error, "Declare the columns.");
        return BRAID_ERR_DATA;
    }
    if (!layout->root) {
        layout->can_rush = true;
        layout->marks = (braid_mark_set){'"', '\\', false};
        BRAID_TRY(braid_json_plant_paths(layout, error));
    }
    // If the PATHs start with an index, arrays are the records; one array of arrays still holds a record in each.
    layout->arrays_are_rows = layout->root->has_elements && !(has_bracket && inside < end && *inside == '[');
    layout->usual_state = has_bracket && !layout->arrays_are_rows ? BRAID_AFTER_ELEMENT : BRAID_BETWEEN_RECORDS;
    const char *valid_end = is_object || has_bracket ? braid_json_skip(first, end, NULL) : NULL;
    layout->spans_lines = valid_end && braid_line_stop(first, valid_end) < valid_end;
    note_opening(layout, inside, end);
    return BRAID_OK;
}

const braid_format_reader braid_json_reader = {.settle = settle,
                                               .split = split,
                                               .guess_boundary = guess_boundary,
                                               .rush = braid_json_rush,
                                               .learn = braid_json_learn,
                                               .discover = braid_json_discover};
