/// Instants and intervals in microseconds: the calendar, their ISO text, and the clock.
#pragma once

#include "text.h"
#include "zone.h"

#define BRAID_SECOND_US INT64_C(1000000)
#define BRAID_MINUTE_US (60 * BRAID_SECOND_US)
#define BRAID_HOUR_US (60 * BRAID_MINUTE_US)
#define BRAID_DAY_US (24 * BRAID_HOUR_US)

/// A TIMESTAMP lies in the years 1 to 9999.
#define BRAID_FIRST_TIME_US (-62135596800 * BRAID_SECOND_US)
#define BRAID_LAST_TIME_US (253402300800 * BRAID_SECOND_US - 1)

static inline bool braid_time_is_in_range(int64_t us)
{
    return us >= BRAID_FIRST_TIME_US && us <= BRAID_LAST_TIME_US;
}

enum { BRAID_TIME_CHARS = 48 };

typedef struct {
    int year, month, day, hour, minute, second, microsecond;
} braid_civil;

braid_civil braid_civil_from_us(int64_t us);

/// Days since 1970. Any year will do, and `day` may run past the month's end.
int64_t braid_days_from_date(int year, int month, int day);

int braid_days_in_month(int year, int month);

/// False if a field is out of range, as for 30 February.
bool braid_civil_to_us(braid_civil civil, int64_t *out_us);

/// Read all of the text as ISO 8601: a date, then optionally `T` or a space and a time, a fraction (rounded to
/// microseconds) and an offset. With an offset `*out_us` is UTC; without one it is the local time as written.
bool braid_timestamp_parse(const char *text, size_t length, int64_t *out_us, bool *has_offset);

/// As 2024-01-01T00:00:10Z, with 3 or 6 decimals when needed. Writes no terminator, and returns the length.
size_t braid_timestamp_print(int64_t us, char out[BRAID_TIME_CHARS]);

/// Read all of the text as PostgreSQL reads an interval ("5s", "1 day 2 hours", "17:24:00", "1.5", "PT5S"). Months and
/// years have no fixed length, and are not read.
bool braid_interval_parse(const char *text, size_t length, int64_t *out_us);

/// As people write one, and as braid_interval_parse() reads it: "90 seconds", "250 milliseconds", "1 day".
size_t braid_interval_print(int64_t us, char out[BRAID_TIME_CHARS]);

/// Read the digits after a decimal point as that fraction of `unit_us`, rounded with halves up.
int64_t braid_scan_fraction(braid_scan *scan, int64_t unit_us);

/// The system's clocks. The steady one never steps, and has no fixed start.
int64_t braid_wall_clock_us(void);
int64_t braid_steady_clock_ns(void);
