/// An instant as a zone's calendar shows it.
#pragma once

#include "slice.h"

typedef struct {
    int64_t utc_us, local_us;
    braid_civil civil;
} braid_moment;

/// The fields of a time. The first few, up to MILLENNIUM, are also the units that it can be truncated to.
typedef enum {
    FIELD_MICROSECONDS,
    FIELD_MILLISECONDS,
    FIELD_SECOND,
    FIELD_MINUTE,
    FIELD_HOUR,
    FIELD_DAY,
    FIELD_WEEK,
    FIELD_MONTH,
    FIELD_QUARTER,
    FIELD_YEAR,
    FIELD_DECADE,
    FIELD_CENTURY,
    FIELD_MILLENNIUM,
    FIELD_EPOCH,
    FIELD_DOW,
    FIELD_ISODOW,
    FIELD_DOY,
    FIELD_ISOYEAR,
    FIELD_TIMEZONE,
    FIELD_TIMEZONE_HOUR,
    FIELD_TIMEZONE_MINUTE,
} braid_time_field;

braid_moment braid_moment_at(const braid_zone *zone, int64_t utc_us);
double braid_moment_field(const braid_moment *moment, braid_time_field field);

/// A local time in the call's zone as its result, or a failure if that is out of range. As in PostgreSQL, of two
/// readings the later is taken.
braid_value braid_call_local_time(const braid_call *call, int64_t local_us);
