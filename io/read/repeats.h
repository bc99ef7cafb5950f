/// Which of its two instants is meant by a local time in the hour that autumn repeats. It depends on the rows before.
#pragma once

#include "cell.h"

/// One column's history, in the earlier instants. Zero is that of no rows.
typedef struct {
    int64_t last_us, before_us;        ///< The last time, and the last that differed from it.
    uint64_t last_count, before_count; ///< How many rows in a row had each.
    int64_t repeated_us;               ///< The last time that occurs twice, if `is_in_repeat`.
    bool is_in_repeat, is_later;
} braid_repeats;

/// Replace each value marked BRAID_TIME_OCCURS_TWICE by the instant that it means.
void braid_repeats_resolve(braid_repeats *history, const braid_zone *zone, braid_value *times, size_t count);
