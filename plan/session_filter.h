/// The filters between a Session and an aggregate that forms the sessions itself, and so holds no row.
#pragma once

#include "flow.h"

/// Whether the aggregate can do their work. A conjunct may read the window's columns if it reads no others, and is then
/// judged when the session closes. So nothing that it guards may be able to fail, for that is evaluated before it.
bool braid_session_can_filter(const braid_plan_node *aggregate, const braid_bound_call *calls);

/// Fill in both lists of conditions, for the flow that the aggregate reads.
braid_status braid_session_specify_filters(braid_binder *binder, const braid_plan_node *aggregate,
                                           const braid_plan_flow *flow, braid_session_group_spec *spec);
