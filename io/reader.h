/// Reading a file or a pipe into rows. A reader knows no threads and no SQL.
///
/// Rows come in chunks, in three phases, so that a file can be parsed on all cores:
///
///     braid_reader_cut(reader, chunk, &cut, error);      // in order: claims the next stretch of input
///     braid_chunk_parse(chunk);                          // any thread: reads it and fills columns
///     braid_reader_next(reader, chunk, &piece, error);   // in order, until BRAID_PIECE_END: hands out the rows
///
/// Threads: calls that take the reader come from one thread at a time. braid_chunk_parse() may run beside them and
/// beside itself, on chunks that no other call is using. The rows do not depend on who parses, or when.
#pragma once

#include "base/base.h"

// ---- Options

typedef enum { BRAID_READ_AUTO, BRAID_READ_CSV, BRAID_READ_JSON, BRAID_READ_NMEA, BRAID_READ_RAW } braid_read_format;
typedef enum { BRAID_HEADER_AUTO, BRAID_HEADER_PRESENT, BRAID_HEADER_ABSENT } braid_header_rule;
typedef enum { BRAID_ORDER_AUTO, BRAID_DAY_FIRST, BRAID_MONTH_FIRST } braid_date_order;

/// As `time_unit_ns`: days since 1899-12-30, in local time.
#define BRAID_SPREADSHEET_DAY_NS INT64_C(86400000000000)

/// Zero is the default of each. Pointers are borrowed for as long as a reader is open.
typedef struct {
    braid_read_format format;
    braid_header_rule header;
    braid_date_order date_order;
    char delimiter; ///< A space stands for any run of spaces and tabs.
    char decimal;   ///< '.' or ','.
    bool follow;
    bool has_skip;
    uint64_t skip_lines;
    int64_t time_unit_ns;
    const char *encoding, *null_spelling, *time_format;
    bool has_null_number; ///< `null_spelling` is a number, which is then NULL however it is written.
    double null_number;
    const braid_zone *zone; ///< Start it as the session's zone; the `timezone` option replaces it.
} braid_read_options;

/// Set the option `key`, in any letter case, from its text. What must be kept is copied into `arena`. A bad value is
/// BRAID_ERR_INVALID. A key that is not a reader's is BRAID_ERR_NOT_FOUND, and only that is.
braid_status braid_read_options_set(braid_read_options *options, braid_arena *arena, const char *key, const char *value,
                                    braid_error *error);

/// The keys, for hints: one for each `index` from 0, then NULL. `path` and `speed` are not among them.
const char *braid_read_option_key(size_t index);

// ---- Opening

typedef struct {
    const char *name;
    braid_type type;
    const char *path; ///< As in PATH '$.env.temp', or NULL.
} braid_declared_column;

/// What to read. Everything that it points to is borrowed for as long as the reader is open.
typedef struct {
    const char *path;       ///< "-" is standard input.
    const char *shown_path; ///< What messages call it; NULL for `path`.
    braid_read_options options;
    const braid_declared_column *columns;
    size_t column_count; ///< 0 to infer names and types.
    /// The name of an inferred column that is meant as a time, or NULL. It is a TIMESTAMP even if it holds numbers.
    const char *time_column;
    /// Input in one chunk; 0 for 128 KiB. A chunk takes about three times this, and at most seven unless one row is
    /// larger, so lower it (to 16 KiB, say) when many files are open. Do not vary it with the number of cores.
    size_t chunk_bytes;
    /// Asked every 50 ms while braid_reader_open() waits for a first row to infer from. On false, that gives
    /// BRAID_ERR_STATE. NULL waits for ever.
    bool (*keep_waiting)(void *user);
    void *user;
    /// What braid_reader_save() gave, to go on from there; or empty. If the file no longer holds what was read, opening
    /// fails, or for a followed file gives a notice and starts again.
    braid_snapshot place;
} braid_read_request;

static inline const char *braid_read_request_name(const braid_read_request *request)
{
    return request->shown_path ? request->shown_path : request->path;
}

/// Refuse, with BRAID_ERR_INVALID, what is wrong whatever the file holds: a bad PATH, columns or options that do not
/// suit the format. It does not touch the file. braid_reader_open() checks the same.
braid_status braid_read_request_check(const braid_read_request *request, braid_error *error);

typedef struct braid_reader braid_reader;

/// Open the input and settle its format, dialect and schema. `request` is copied. With declared columns this never
/// waits: what a pipe or a followed file has not yet shown is settled by braid_reader_cut(). To infer columns it reads
/// all of a regular file, or waits for the first row of anything else.
///
/// Here and below, a failure is BRAID_ERR_DATA, BRAID_ERR_IO, BRAID_ERR_LIMIT or BRAID_ERR_NO_MEMORY. Its message names
/// the file, the line and the cause, and its hint the option that would settle it. The reader can then only be closed.
braid_status braid_reader_open(const braid_read_request *request, braid_memory *memory, braid_reader **out,
                               braid_error *error);

/// Free the chunks first. Accepts NULL.
void braid_reader_close(braid_reader *reader);

/// The declared columns in their order, or the inferred ones. Valid until the reader is closed.
braid_schema braid_reader_schema(const braid_reader *reader);

/// What the user should know about how the file is being read: one for each `index` from 0, then NULL. They all
/// come from braid_reader_open(), name the place and the fix, and are valid until the reader is closed.
const char *braid_reader_notice(const braid_reader *reader, size_t index);

/// One that has come up since, which is given once; or NULL.
const char *braid_reader_take_late_notice(braid_reader *reader);

/// Say which columns of the schema are needed, before the first chunk is made; by default all are. The others come as
/// NULL with stride 0. Declared ones are still checked, so that rejects do not depend on the query.
void braid_reader_want(braid_reader *reader, const bool *wanted);

/// Whether the input can keep a reader waiting: a pipe, a terminal or a followed file.
bool braid_reader_can_wait(const braid_reader *reader);

typedef struct {
    uint64_t done_bytes;
    uint64_t total_bytes; ///< 0 if unknown.
} braid_read_progress;

/// How much of the file, as it is stored, has been cut.
braid_read_progress braid_reader_progress(const braid_reader *reader);

// ---- Reading

/// A stretch of one reader's input, and its rows. It can be cut again once it has given BRAID_PIECE_END, and then
/// allocates nothing more unless a row is larger than any before.
typedef struct braid_chunk braid_chunk;

/// NULL if memory ran out. Its buffers come with its first use, so a spare one costs little.
braid_chunk *braid_chunk_new(braid_reader *reader);
void braid_chunk_free(braid_chunk *chunk); ///< Accepts NULL.

typedef enum {
    BRAID_CUT_CHUNK, ///< The chunk is ready to be parsed. It may turn out to hold no row.
    BRAID_CUT_POLL,  ///< Nothing now: cut again when `descriptor` is readable.
    BRAID_CUT_LATER, ///< Nothing now: finish the chunks already cut, and cut again in BRAID_CUT_RETRY_MS or so.
    BRAID_CUT_ENDED, ///< There will be no more chunks.
} braid_cut_kind;

enum { BRAID_CUT_RETRY_MS = 20 };

typedef struct {
    braid_cut_kind kind;
    int descriptor;
} braid_cut;

/// Give `chunk` the next stretch of input. It never waits, and never holds back a row whose line has ended.
braid_status braid_reader_cut(braid_reader *reader, braid_chunk *chunk, braid_cut *out, braid_error *error);

/// Do the heavy work for a chunk that has been cut. A failure is kept for braid_reader_next() to report. The call may
/// be left out, as braid_reader_next() does whatever remains.
void braid_chunk_parse(braid_chunk *chunk);

typedef enum { BRAID_PIECE_ROWS, BRAID_PIECE_MALFORMED, BRAID_PIECE_END } braid_piece_kind;

/// All that it points to is valid until the next call with the same chunk.
typedef struct {
    braid_piece_kind kind;
    uint64_t line; ///< Of the malformed row, from 1. For good rows, see braid_piece_line().

    size_t count;                ///< Good rows: 1 to BRAID_BATCH_ROWS.
    const braid_column *columns; ///< One for each column of the schema, with stride 1 or 0.
    const uint32_t *line_offsets;

    const char *cause; ///< Why the row is malformed: a lower-case fact, without file or line.
    const char *raw;   ///< Its text as valid UTF-8, without the line end; only the start of a very long one.
    size_t raw_length;
} braid_piece;

/// The line on which good row `i` starts.
static inline uint64_t braid_piece_line(const braid_piece *piece, size_t i)
{
    return piece->line + piece->line_offsets[i];
}

/// The next run of good rows or the next malformed row, in file order. Take each chunk to its end, in the order in
/// which they were cut. A failure, such as a date that nothing in the file settles, comes after the rows before it.
braid_status braid_reader_next(braid_reader *reader, braid_chunk *chunk, braid_piece *out, braid_error *error);

// ---- Going on later

/// Say that this many more rows, good or malformed, have been used, so that the saved place is after them.
void braid_reader_take(braid_reader *reader, size_t count);

/// Append the place after the rows that have been taken, with what has been settled and a mark of the file.
void braid_reader_save(const braid_reader *reader, braid_buffer *out);

/// Whether the request's file is there and differs from the one that was read up to `place`, or is longer.
bool braid_read_place_is_outdated(const braid_read_request *request);
