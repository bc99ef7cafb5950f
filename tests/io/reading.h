/// Driving a reader, and writing down what it gives.
#pragma once

#include "io/io.h"
#include "tests/support/support.h"

enum { READING_CHUNKS = 3 };

/// A transcript has a line for each row, with `|` between the values and `~` for NULL; `!LINE: cause` for each
/// malformed row; and `error: message hint` for a failure. Inferred columns come first, as `name TYPE, ...`.
typedef struct {
    // Set before reading_open(). Zero will do for each.
    const char *columns; ///< As "ts TIMESTAMP, temp DOUBLE $.env.temp".
    const char *options; ///< As "decimal=,&header=false".
    braid_read_request request;
    braid_memory *memory;
    const bool *wanted;
    bool shows_lines; ///< Rows start with `LINE: `, and malformed ones end with their text.

    braid_memory own_memory;
    braid_arena arena;
    braid_reader *reader;
    braid_chunk *chunks[READING_CHUNKS];
    braid_buffer transcript;
    braid_status status;
    braid_error error;
    braid_cut_kind last_cut;
    size_t rows, malformed;
} reading;

void reading_open(reading *r, const char *path);

/// Read all that there is for now, with chunks cut ahead and parsed out of order. Returns what the transcript has
/// gained, which is valid until the next call.
const char *reading_drain(reading *r);

void reading_close(reading *r);

/// The whole transcript of a file, valid until the next call.
const char *transcript_of(const char *path, reading settings);

/// Fail unless a file with this name and text gives the transcript, with small and with large chunks.
#define assert_reads(name, text, columns, options, expected) \
    check_reads(name, text, sizeof(text) - 1, columns, options, expected, true)

/// Fail unless the transcript holds `part`.
#define assert_reads_part(name, text, columns, options, part) \
    check_reads(name, text, sizeof(text) - 1, columns, options, part, false)

void check_reads(const char *name, const char *text, size_t length, const char *columns, const char *options,
                 const char *expected, bool is_whole);
