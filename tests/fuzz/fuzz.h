/// The fuzz targets. Each takes any bytes, and fails with a cmocka assertion if Braid breaks a promise on them.
#pragma once

#include "tests/support/support.h"

typedef void fuzz_target(braid_scan input);

fuzz_target fuzz_checkpoint, fuzz_cluster, fuzz_csv, fuzz_json, fuzz_nmea, fuzz_overlay, fuzz_ring, fuzz_sparql,
    fuzz_sql, fuzz_times, fuzz_wire, fuzz_wkt;

/// What one input may take. Past it, Braid must refuse the input.
enum { FUZZ_MEMORY_BYTES = 256 << 20 };

static inline size_t size_of(braid_scan input)
{
    return (size_t)(input.end - input.next);
}

/// Take a byte as a choice among `count`. The digit 0 is the first choice, so that seeds can be text.
static inline size_t take_choice(braid_scan *input, size_t count)
{
    return size_of(*input) ? (uint8_t)(*input->next++ - '0') % count : 0;
}

#define TAKE_ONE_OF(input, choices) ((choices)[take_choice(input, BRAID_COUNT(choices))])

/// Fail unless the text, if it is a value of the type, is printed in a way that reads back as the same value.
void check_round_trip(braid_type type, braid_scan text);

/// Fail unless the value is one of its type.
void check_value(braid_type type, braid_value value);

/// Fail unless the call succeeded, or `error` says why not. Returns whether it succeeded.
bool check_outcome(braid_status status, const braid_error *error);

/// Apply the input's next patch, if it has one. A patch is two bytes for a distance from the end, and two for a change.
void take_patch(braid_scan *input, char *bytes, size_t length);

/// While it is confined, Braid can read only the scratch folder and the time zones, and write only in `writable`, which
/// may be NULL. It can load no module and open no socket, and its standard input is empty.
void confine(const char *writable);
void release_from_confinement(void);

/// Read the rest of the input as a file, in chunks of two sizes, and as a message. Its first two bytes choose options.
/// `columns` is as in tests/io/reading.h.
void check_rows(const char *format, const char *columns, braid_scan input);
