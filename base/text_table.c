#include "text_table.h"

#include "text.h"

// A longer cell is shown whole and pushes its own row out of line, so that it does not pad every other row.
enum { WIDEST_COLUMN = 60, GAP = 2 };

typedef struct {
    uint32_t first, last;
} range;

// Control characters, and those that break a line or reorder the text around them.
static const range commands[] = {{0, 0x1F},        {0x7F, 0x9F},     {0x61C, 0x61C},
                                 {0x200E, 0x200F}, {0x2028, 0x202E}, {0x2066, 0x2069}};
static const range combining[] = {{0x300, 0x36F}, {0x200B, 0x200D}, {0x20D0, 0x20FF}, {0xFE00, 0xFE0F}};
static const range wide[] = {{0x1100, 0x115F}, {0x2E80, 0xA4CF},   {0xAC00, 0xD7A3},
                             {0xF900, 0xFAFF}, {0xFE30, 0xFE6F},   {0xFF01, 0xFF60},
                             {0xFFE0, 0xFFE6}, {0x1F300, 0x1FAFF}, {0x20000, 0x3FFFD}};

static bool is_in(const range *ranges, size_t count, uint32_t character)
{
    for (size_t i = 0; i < count && character >= ranges[i].first; i++)
        if (character <= ranges[i].last)
            return true;
    return false;
}

void braid_text_table_fini(braid_text_table *table)
{
    braid_buffer_fini(&table->text);
    braid_free(table->cells.items);
}

// These two return the width of what they add.
static size_t add_escaped(braid_buffer *text, uint32_t character)
{
    const size_t start = text->length;
    if (character >= '\t' && character <= '\r')
        braid_buffer_print(text, "\\%c", "tnvfr"[character - '\t']);
    else
        braid_buffer_print(text, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
    return text->length - start;
}

static size_t add_character(braid_buffer *text, uint32_t character)
{
    if (is_in(commands, BRAID_COUNT(commands), character))
        return add_escaped(text, character);
    char bytes[4];
    braid_buffer_add(text, bytes, braid_utf8_put(character, bytes));
    if (is_in(combining, BRAID_COUNT(combining), character))
        return 0;
    return is_in(wide, BRAID_COUNT(wide), character) ? 2 : 1;
}

void braid_text_table_add(braid_text_table *table, const char *text, size_t length)
{
    size_t width = 0;
    for (const char *end = text + length; text < end;)
        width += add_character(&table->text, braid_utf8_next(&text, end));
    braid_text_column *column = &table->columns[table->cells.count % table->column_count];
    column->width = BRAID_MAX(column->width, BRAID_MIN(width, WIDEST_COLUMN));
    if (!braid_array_push(table->text.memory, &table->cells, (braid_text_cell){table->text.length, width}))
        table->text.failed = true;
}

static void add_repeated(braid_buffer *out, char c, size_t count)
{
    for (size_t i = 0; i < count; i++)
        braid_buffer_add_char(out, c);
}

// Spaces are owed until some text follows them, so that no line ends in padding.
static void draw_row(const braid_text_table *table, size_t first_cell, braid_buffer *out)
{
    size_t start = first_cell ? table->cells.items[first_cell - 1].end : 0, owed = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const braid_text_column column = table->columns[i];
        const braid_text_cell cell = table->cells.items[first_cell + i];
        const size_t padding = column.width - BRAID_MIN(cell.width, column.width);
        owed += column.right_aligned ? padding : 0;
        if (cell.end > start) {
            add_repeated(out, ' ', owed);
            braid_buffer_add(out, table->text.bytes + start, cell.end - start);
            owed = 0;
        }
        owed += GAP + (column.right_aligned ? 0 : padding);
        start = cell.end;
    }
    braid_buffer_add_char(out, '\n');
}

static void draw_rule(const braid_text_table *table, braid_buffer *out)
{
    for (size_t i = 0; i < table->column_count; i++) {
        add_repeated(out, ' ', i ? GAP : 0);
        add_repeated(out, '-', table->columns[i].width);
    }
    braid_buffer_add_char(out, '\n');
}

void braid_text_table_draw(braid_text_table *table, braid_buffer *out)
{
    for (size_t first_cell = 0; first_cell < table->cells.count; first_cell += table->column_count) {
        draw_row(table, first_cell, out);
        if (table->holds_header)
            draw_rule(table, out);
        table->holds_header = false;
    }
    table->cells.count = table->text.length = 0;
}
