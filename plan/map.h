/// What the rest of the planner calls for maps.
#pragma once

#include "flow.h"
#include "lower.h"

/// A source that is a call of MAP_AROUND.
braid_status braid_lower_map_around(braid_lowering *lowering, const braid_sql_source *call, braid_plan_node **out);

/// The Scan of a map, which reads all of it as if it were a table that never changes.
braid_status braid_map_scan_emit(braid_compiler *compiler, const braid_plan_node *scan, braid_plan_flow *flow);

/// Add a map to the binder's `maps`.
braid_status braid_map_note_read(braid_binder *binder, const braid_relation *map);
