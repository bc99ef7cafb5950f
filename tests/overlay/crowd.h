/// A simulated overlay: a crowd of boxes, placed by a real map on nodes that report to a real balancer. The tests and
/// the benchmarks both use it. It aborts if a call fails.
#pragma once

#include "overlay/overlay.h"

/// Readings lie from 0 to this in every attribute.
#define CROWD_RANGE 40.0

typedef struct {
    braid_memory memory;
    size_t attribute_count, count;
    braid_extent *boxes;
    braid_regions *map;
    braid_load *loads[BRAID_REGIONS_MAX_NODES];
    BRAID_ARRAY(uint16_t) holders, old_holders; ///< The nodes of each box in turn, each list with an end mark.

    // As of the last placing.
    size_t heaviest, copies; ///< The copies are those beyond the first of each box.
    double unevenness;       ///< The heaviest load over the mean.
    size_t moved;            ///< In all rounds, how often a box went to a node that did not have it.
} crowd;

/// Boxes whose centres are normally distributed in each attribute, with a mean of 21 and a deviation of 1.5, and that
/// are `width` wide on average. They are placed on equal regions.
crowd *crowd_new(size_t nodes, size_t attribute_count, size_t count, double width, uint64_t seed);
void crowd_free(crowd *self);

/// Have each node count and sample its boxes. Call it after changing the boxes or the map.
void crowd_place(crowd *self);

static inline const braid_load *const *crowd_loads(const crowd *self)
{
    return (const braid_load *const *)self->loads;
}

/// One round of a balancer. False if the map stayed still.
bool crowd_balance(crowd *self, braid_balancer balancer);
