/// IANA time zones, read from the system's TZif files. A NULL zone is UTC. A zone is immutable.
#pragma once

#include "arena.h"
#include "error.h"

typedef struct braid_zone braid_zone;

/// Load the zone of that name, in any letter case, into `arena`; "UTC" gives NULL. The files are in $TZDIR, else in
/// /usr/share/zoneinfo. An unknown name is BRAID_ERR_NOT_FOUND, with the nearest one as a hint.
braid_status braid_zone_load(braid_arena *arena, const char *name, const braid_zone **out, braid_error *error);

const char *braid_zone_name(const braid_zone *zone);

/// What the zone's clocks show at an instant, as microseconds since their own 1970.
int64_t braid_zone_to_local(const braid_zone *zone, int64_t utc_us);

/// The instants at which the zone's clocks show a time.
typedef struct {
    int count; ///< 1 as a rule, 2 if the time occurs twice, 0 if the clocks skip it.
    /// With `count` 1 they are equal. With 0, they read the time by the offsets after and before the change.
    int64_t earlier_us, later_us;
} braid_instants;

braid_instants braid_zone_to_utc(const braid_zone *zone, int64_t local_us);
