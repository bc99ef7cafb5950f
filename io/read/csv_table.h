/// Telling titles, header and rows apart in a sample, and which delimiter makes the most sense of it.
#pragma once

#include "../reader.h"

/// A row of the sample that is not blank.
typedef struct {
    const char *start, *next;
    size_t width;  ///< 0 if it cannot be split.
    size_t filled; ///< Cells that are not NULL.
    size_t named;  ///< Cells that are a column's name.
    bool has_data; ///< A number, a time or a truth value.
    bool has_time; ///< That is the first of them.
    bool follows_blank;
    bool starts_empty, ends_empty, starts_quoted;
    bool starts_with_label; ///< As in "Station: Oslo".
    bool has_spaced_comma;  ///< After its first cell, as in prose.
    bool names_time;        ///< A cell such as "ts" or "Date".
    bool may_split_number;  ///< It has cells such as 21 and 5 side by side, and none such as 21.5.
    int64_t number;         ///< The first cell as a row number, or -1.
    /// Which of the first 64 cells are of each kind, a bit for each. A year is a value too, and so is a time.
    uint64_t words, null_words, values, times, years;
} braid_csv_row;

/// A comment beyond doubt. A bare `#` may also start a name or a value, as in `#id` and `#ff0000`.
static inline bool braid_csv_row_is_remark(const braid_csv_row *row)
{
    return row->next - row->start > 1 && row->start[0] == '#' && (row->start[1] == ' ' || row->start[1] == '#');
}

enum { BRAID_CSV_SAMPLE_ROWS = 128 };

/// A sample as it looks with one delimiter.
typedef struct {
    char delimiter;
    braid_csv_row rows[BRAID_CSV_SAMPLE_ROWS];
    size_t count;
    size_t width;     ///< Of most rows.
    size_t agreeing;  ///< How many have that width.
    size_t header;    ///< A row, or `count` if there is none.
    size_t first_row; ///< The first below the titles and the header.
    size_t named;     ///< In the header.
    bool is_plausible;
} braid_csv_table;

static inline bool braid_csv_table_has_header(const braid_csv_table *table)
{
    return table->header < table->count;
}

/// Fill in all that follows from `rows`.
void braid_csv_table_judge(braid_csv_table *table, const braid_read_options *options);

/// Whether the rows have a first cell, which numbers or names them, that the header has not.
bool braid_csv_table_has_row_labels(const braid_csv_table *table, size_t header);

/// Whether such rows may just as well have their extra cell from a decimal comma without quotes.
bool braid_csv_table_may_split_numbers(const braid_csv_table *table);

/// Whether the first row of a table in which no header was found has cells of a kind that none below them has.
bool braid_csv_table_starts_oddly(const braid_csv_table *table);

/// Whether the header could be a row, as all that it has above values is a spelling of NULL.
bool braid_csv_table_header_fits_rows(const braid_csv_table *table);

/// Whether `a` is the better reading. Of equals, the earlier delimiter is kept.
bool braid_csv_table_beats(const braid_csv_table *a, const braid_csv_table *b);
