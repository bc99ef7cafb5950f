/// What the rest of the planner calls for CORRELATE and SUMMARIZE.
#pragma once

#include "lower.h"

/// Put the node for a call of one of them above `*top`, which is its first argument.
braid_status braid_lower_series(braid_binder *binder, const braid_sql_source *call, braid_plan_node **top);
