/// Telling a row of units under the header from a first row of values.
#include "csv.h"

typedef enum { EMPTY, DASH, NULL_WORD, VALUE, WORD, CELL_CLASSES } cell_class;

/// Such as 3.25-, (3.25) or #DIV/0!.
static bool is_spoiled_value(braid_value text)
{
    return text.bytes[0] == '#' || braid_is_digit(text.bytes[text.length > 1 && text.bytes[0] == '(']);
}

static cell_class classify(const braid_read_options *options, braid_cell cell)
{
    const braid_value text = braid_trim(cell.value.bytes, cell.value.bytes + cell.value.length);
    const bool is_dash_null = options->null_spelling && strcmp(options->null_spelling, "-") == 0;
    if (!text.length)
        return EMPTY;
    if (text.length == 1 && text.bytes[0] == '-' && !is_dash_null)
        return DASH;
    if (braid_spells_null(options, text))
        return NULL_WORD;
    return is_spoiled_value(text) || braid_text_fits(options, text) ? VALUE : WORD;
}

/// As in [m], (kW), % or °C, whose sign ends with the same byte in UTF-8 and in Windows-1252.
static bool is_marked_as_unit(braid_value text)
{
    const char first = text.bytes[0], last = text.bytes[text.length - 1];
    const bool has_degree = first == '\xB0' || (text.length > 1 && memcmp(text.bytes, "\u00B0", 2) == 0);
    return has_degree || (first == '[' && braid_is_letter(text.bytes[text.length > 1]) && last == ']') ||
           (first == '(' && last == ')') || (text.length == 1 && first == '%');
}

void braid_csv_weigh_cells(const braid_layout *layout, const braid_cell *cells, int *weights)
{
    for (size_t slot = 0; slot < layout->slots.count; slot++) {
        const cell_class class = classify(layout->options, cells[slot]);
        weights[slot] += (class == VALUE) - (class == WORD);
    }
}

static bool is_declared_measure(const braid_layout *layout, size_t slot)
{
    const uint32_t column = layout->slots.items[slot];
    const braid_type type = column == BRAID_NO_COLUMN ? BRAID_TYPE_NULL : layout->columns.items[column].type;
    return type == BRAID_TYPE_BIGINT || type == BRAID_TYPE_DOUBLE || type == BRAID_TYPE_TIMESTAMP;
}

bool braid_csv_holds_units(const braid_layout *layout, const braid_cell *cells, const int *weights)
{
    const bool is_declared = layout->request->column_count;
    size_t all[CELL_CLASSES] = {0}, over_values[CELL_CLASSES] = {0}, marked = 0;
    for (size_t slot = 0; slot < layout->slots.count; slot++) {
        const cell_class class = classify(layout->options, cells[slot]);
        all[class]++;
        over_values[class] += is_declared ? is_declared_measure(layout, slot) : !weights || weights[slot] > 0;
        marked += class == WORD && is_marked_as_unit(cells[slot].value);
    }
    if (all[VALUE])
        return false;
    // A row of NULLs spells them in one way. Dashes beside empty cells stand for "no unit".
    if (!all[WORD])
        return over_values[DASH] && all[EMPTY] && !all[NULL_WORD];
    // A declared column rejects a word by itself, and names it.
    if (is_declared || !over_values[WORD] || (!weights && !marked))
        return false;
    const bool has_only_units = over_values[WORD] == all[WORD] && all[WORD] < layout->slots.count;
    return marked || has_only_units || over_values[WORD] > 1;
}
