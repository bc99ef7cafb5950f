/// A made-up town of gently bending streets, for the demo and the benchmark.
#pragma once

#include "base/base.h"

/// Where a place is that lies `east` and `north` blocks from the south-west corner. Streets are at whole numbers.
braid_point braid_town_place(double east, double north);

/// Append a town of `blocks` by `blocks` as OpenStreetMap XML, with signals where its main streets cross.
void braid_town_write(braid_buffer *out, int blocks);
