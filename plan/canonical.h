/// An order for a node's keys or functions that follows from what they compute, and not from how they were listed. An
/// operator is given them in this order, so that its state serves a query that lists them in another.
#pragma once

#include "node.h"

typedef struct {
    uint64_t origin;
    size_t listed; ///< Its place in the node's list.
} braid_canonical;

typedef uint64_t braid_origin_finder(const braid_plan_node *node, size_t listed);

/// In the binder's scratch arena.
braid_status braid_canonical_order(braid_binder *binder, const braid_plan_node *node, size_t count,
                                   braid_origin_finder *origin_of, const braid_canonical **out);
