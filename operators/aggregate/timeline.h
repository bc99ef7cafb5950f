/// Stretches of time that do not overlap, in a splay tree: work near the last place costs a constant, as it does for
/// rows in order, and work anywhere else the logarithm of their number.
#pragma once

#include "base/base.h"

typedef struct braid_stretch {
    int64_t first_us, last_us;
    struct braid_stretch *earlier, *later;
} braid_stretch;

/// A timeline cut in two. Each root, if there is one, is the stretch nearest the cut, with no child on that side.
typedef struct {
    braid_stretch *before, *after;
} braid_timeline_cut;

/// Part the stretches that start no later than a time from the others. The caller hangs them under a new root.
braid_timeline_cut braid_timeline_split(braid_stretch *root, int64_t time_us);
