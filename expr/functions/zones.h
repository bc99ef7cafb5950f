/// The zones that expressions have named, so that a zone that comes from a column is read once and not for each row.
#pragma once

#include "base/base.h"

/// As braid_zone_load(), but the zone lasts as long as the process, and belongs to no query. Only if the store is full
/// does it go into `scratch`. Threads: any.
braid_status braid_zones_find(braid_arena *scratch, const char *name, const braid_zone **out, braid_error *error);
