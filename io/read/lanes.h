/// The quick readers again, for several cells at once. Each turns the cells of a rush into values, up to the first
/// group that has one it cannot read, and returns how many it has done.
#pragma once

#include "base/base.h"

enum { BRAID_LANES = 4 };

/// As braid_quick_real(), for up to eight characters after the sign.
size_t braid_lanes_reals(braid_value *cells, size_t count, char decimal);

/// As braid_quick_time(), for times on the date of the first, in UTC.
size_t braid_lanes_times(braid_value *cells, size_t count, bool local_is_utc);
