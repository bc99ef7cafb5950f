/// Times as files spell them.
#pragma once

#include "../reader.h"

typedef struct {
    int64_t us; ///< UTC if `has_offset`, else the local time as written.
    bool has_offset;
} braid_written_time;

/// Read all of the text as a date with an optional time of day: by `time_format` if there is one, else in any known
/// spelling. `order` is for dates such as 03/04/2024, and is not BRAID_ORDER_AUTO.
bool braid_time_read(braid_value text, const braid_read_options *options, braid_date_order order,
                     braid_written_time *out);

/// A count of units since 1970, which is not negative. With `unit_ns` 0, its size tells the unit.
bool braid_epoch_convert(int64_t units, int64_t unit_ns, int64_t *out_us);

/// Read all of the text as a number in `time_unit`: such a count with any sign or fraction, or a spreadsheet's days,
/// which are a local time.
bool braid_time_read_number(braid_value text, int64_t unit_ns, braid_written_time *out);

/// The `time_format` that reads bare digits, such as 20240101, as a time from 1900 to 2099. NULL if there is none.
const char *braid_time_compact_format(braid_value text);
