/// The POSIX TZ rule that ends a zone's file and governs the times after its last listed change.
#pragma once

#include "text.h"

/// The day of each year on which the clocks change, and the local time.
typedef struct {
    enum { BRAID_DAY_OF_MONTH_WEEK, BRAID_DAY_OF_COMMON_YEAR, BRAID_DAY_OF_YEAR } counting;
    int month, week, day;
    int time_s;
} braid_zone_change;

typedef struct {
    int standard_s, summer_s; ///< Offsets east of Greenwich. Equal if there is no summer time.
    braid_zone_change start, end;
} braid_zone_rule;

/// Read all of a text such as "CET-1CEST,M3.5.0,M10.5.0/3".
bool braid_zone_rule_parse(braid_scan text, braid_zone_rule *out);

/// The offset in seconds at an instant.
int braid_zone_rule_offset(const braid_zone_rule *rule, int64_t utc_us);
