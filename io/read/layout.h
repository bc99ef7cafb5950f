/// What is known about a file once it has been settled, and what each format does with it.
///
/// A format splits text into records, and a record into cells, each in a numbered slot. A column takes one slot's cell.
#pragma once

#include "../reader.h"
#include "letters.h"
#include "scan.h"

typedef enum {
    BRAID_CELL_ABSENT,
    BRAID_CELL_BARE,      ///< Text without quotes.
    BRAID_CELL_QUOTED,    ///< What stood between quotes.
    BRAID_CELL_DOUBLED,   ///< The same, with its own quotes still doubled.
    BRAID_CELL_JSON,      ///< A JSON value other than null.
    BRAID_CELL_JSON_TEXT, ///< In a rush: what stands between the quotes of a JSON string with no escapes.
    BRAID_CELL_VALUE,     ///< Already a value of its column's type.
} braid_cell_kind;

typedef struct {
    braid_value value;
    braid_cell_kind kind;
} braid_cell;

/// What a reader is in the middle of, between two records.
typedef enum {
    BRAID_BETWEEN_RECORDS,
    BRAID_IN_LONG_LINE, ///< The rest of the line belongs to a row that has been rejected.
    BRAID_AT_UNITS,     ///< The next record is the row of units under a header.
    BRAID_AT_ARRAY_START,
    BRAID_AFTER_ELEMENT,
    BRAID_AFTER_COMMA,
} braid_parse_state;

typedef enum {
    BRAID_SPLIT_RECORD,
    BRAID_SPLIT_NOTHING, ///< Text that holds no row.
    BRAID_SPLIT_FAULT,
    BRAID_SPLIT_UNFINISHED, ///< More text is needed to tell.
} braid_split;

/// One step through text.
typedef struct {
    const char *from, *end;
    bool is_final; ///< No text will follow `end`.
    braid_parse_state state;
    braid_cell *cells;
    size_t cell_room;

    const char *start, *stop; ///< The record, without what separates it from others.
    const char *next;
    size_t cell_count;
    const char *fault;
    bool is_bad_json;    ///< The fault is one of JSON's grammar.
    bool may_span_lines; ///< With BRAID_SPLIT_UNFINISHED: the record's next line is no place to start again.
} braid_text_record;

typedef struct {
    const char *name;
    braid_type type;
    uint32_t slot;
    uint32_t store; ///< Which of a chunk's arrays takes its values, if it is parsed.
    bool is_parsed, is_wanted;
    bool is_unnamed; ///< Its cell in the header is empty.
    // The conventions. Each goes once from unknown (0) to settled, and a parser that finds one unknown stops where it
    // is. So it does not matter when other threads see the change.
    _Atomic char decimal;
    _Atomic(braid_date_order) date_order;
} braid_file_column;

typedef struct braid_layout braid_layout;
typedef struct braid_json_node braid_json_node;

enum { BRAID_STRAY_NONE, BRAID_STRAY_CLAIMED, BRAID_STRAY_FOUND, BRAID_STRAY_TOLD };

/// The first JSON field that has come after the columns were inferred. Parsers on any thread may find one.
typedef struct {
    _Atomic unsigned state;
    braid_error notice; ///< Written by whoever has claimed it.
} braid_stray_field;

/// The first text of a file.
typedef struct {
    const char *text, *end;
    bool is_final;           ///< The file ends here.
    bool is_all;             ///< Settle now: there is no more, or no room for more.
    bool states_encoding;    ///< By an option or a byte-order mark.
    bool is_rotated;         ///< The layout was settled on an earlier file.
    bool is_settled;         ///< The answer. If false, more text is needed.
    const char *data;        ///< Where the rows start.
    uint64_t line;           ///< The number of the first line.
    braid_parse_state state; ///< At `data`.
} braid_sample;

typedef struct {
    /// Learn the dialect, and give each column its slot. With no columns yet, it adds those that it can name.
    braid_status (*settle)(braid_layout *layout, braid_sample *sample, braid_error *error);
    braid_split (*split)(const braid_layout *layout, braid_text_record *record);
    /// Where the last record that starts in the text seems to start, or 0. A wrong guess only costs time.
    size_t (*guess_boundary)(const braid_layout *layout, const char *text, size_t length);
    /// Take plain rows quickly, up to the first that needs `split`. It must agree with `split`. May be NULL.
    void (*rush)(braid_chunk *chunk);
    /// Shown each record that `split` gave, so that `rush` can take the next of its kind. May be NULL.
    void (*learn)(braid_chunk *chunk, const braid_text_record *record);
    /// Add columns for what a record holds that has none yet. May be NULL. With no record, make sure that there is one.
    braid_status (*discover)(braid_layout *layout, const braid_text_record *record, braid_error *error);
    bool knows_types; ///< `settle` gives the columns their types, and there are no conventions.
} braid_format_reader;

extern const braid_format_reader braid_csv_reader, braid_json_reader, braid_nmea_reader, braid_raw_reader;
extern const braid_format_reader braid_raw_message_reader; ///< Takes over from the raw reader once that has settled.

#define BRAID_NO_COLUMN UINT32_MAX

struct braid_layout {
    const braid_read_request *request;
    const braid_read_options *options;
    const char *name; ///< Of the file, for messages.
    braid_arena arena;
    const braid_format_reader *format;
    bool can_wait;

    BRAID_ARRAY(braid_file_column) columns;
    BRAID_ARRAY(uint32_t) slots;       ///< The column that takes each, or BRAID_NO_COLUMN.
    braid_dict names;                  ///< Finds a column by its name.
    BRAID_ARRAY(const char *) notices; ///< In the arena.
    size_t store_count;
    bool can_rush;
    uint64_t votes[2][2]; ///< For each convention, the values in any column that only one of its choices can read.

    braid_scanner *scan;
    braid_mark_set marks;
    braid_parse_state usual_state; ///< At a guessed boundary.
    /// If text that is not UTF-8 is Windows-1252: each high byte in UTF-8, terminated, or empty if it means nothing.
    const char (*legacy)[4];

    char delimiter;
    bool allows_spare_cell; ///< Rows end with a delimiter that the header lacks.
    const char *header;     ///< Its text, or NULL.

    braid_json_node *root;
    braid_stray_field *stray; ///< NULL unless the columns were inferred from the first rows alone.
    braid_dict keys;          ///< Finds a node by its parent and its key.
    bool spans_lines, arrays_are_rows;
    char opening[48]; ///< How the first JSON record starts.
    size_t opening_length;
};

/// Start with the declared columns. Release it with braid_layout_fini() even if this fails.
braid_status braid_layout_init(braid_layout *layout, const braid_read_request *request, braid_memory *memory,
                               braid_error *error);
void braid_layout_fini(braid_layout *layout);

/// Add a column that takes `slot`. An empty name becomes c1 or the like, and one that is taken `name_2`.
braid_status braid_layout_add_column(braid_layout *layout, braid_value name, braid_type type, size_t slot,
                                     braid_error *error);

/// Remove the columns whose slot is BRAID_NO_COLUMN.
braid_status braid_layout_drop_columns(braid_layout *layout, braid_error *error);

/// The column of that name, or BRAID_NO_COLUMN.
uint32_t braid_layout_find(const braid_layout *layout, const char *name);

/// Whether the request names the column as its time.
bool braid_layout_is_time_column(const braid_layout *layout, const braid_file_column *column);

/// Put the file's name and a line, unless that is 0, in front of the error's message. Returns `status`.
braid_status braid_layout_blame(const braid_layout *layout, uint64_t line, braid_status status, braid_error *error);

/// Have `count` slots, and link each to its column.
braid_status braid_layout_link_slots(braid_layout *layout, size_t count, braid_error *error);

/// Settle whatever the format, which is chosen here if it is not yet known.
braid_status braid_layout_settle(braid_layout *layout, braid_sample *sample, braid_error *error);

/// Check that the declared columns suit a format.
braid_status braid_json_check_columns(const braid_read_request *request, braid_error *error);
braid_status braid_nmea_check_columns(const braid_read_request *request, braid_error *error);
braid_status braid_raw_check_columns(const braid_read_request *request, braid_error *error);

/// For formats whose records are lines. False if the line is unfinished.
bool braid_record_take_line(braid_text_record *record);
size_t braid_guess_line_boundary(const braid_layout *layout, const char *text, size_t length);

static inline braid_split braid_record_fail(braid_text_record *record, const char *fault)
{
    record->fault = fault;
    return BRAID_SPLIT_FAULT;
}
