/// Conditions as boxes.
#pragma once

#include "expr/expr.h"
#include "overlay/overlay.h"

/// Boxes that between them hold every row for which a condition is true or fails. They may overlap. There are none if
/// it is never true, and there is one without ranges if nothing could be ruled out.
typedef struct {
    const braid_range_box *boxes;
    size_t count;
    bool is_exact; ///< The condition is true for every row that they hold, so there is no rest to check.
} braid_box_cover;

/// The cover of a condition over COLUMN leaves, which is NULL for all rows, in at most `most_boxes` boxes, at least 1.
/// It understands comparisons of a column with a constant, BETWEEN, IN, AND and OR. The cover lives in `arena`, and
/// borrows bytes from the condition. False if memory ran out.
bool braid_condition_cover(braid_arena *arena, const braid_expr *condition, size_t most_boxes, braid_box_cover *out);
