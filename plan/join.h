/// What a join of streams and a lookup in a table share.
#pragma once

#include "flow.h"

/// AND another to the node's condition. `more` is NULL if it has failed.
braid_status braid_join_add_condition(braid_binder *binder, braid_plan_node *node, const braid_expr *more);

void braid_join_label_conditions(braid_compiler *compiler, const braid_plan_node *node);

/// Give the held columns of one input their FIELD leaves, in `fields`, which starts at that input's first column.
braid_status braid_join_find_fields(braid_binder *binder, const braid_wish *held, size_t input,
                                    const braid_expr **fields);
