/// Making the parts of a circuit.
///
/// Wishes go down the plan: each node tells its input which columns it will read. Flows come back up: a wire, with a
/// filter and a projection that are still owed on it. Those are paid in one select, and only when an operator needs it.
#pragma once

#include "node.h"

/// Some of a node's columns, in the order in which its reader would like them.
struct braid_wish {
    const braid_plan_node *node;
    size_t *order;
    size_t count;
    bool *has;
};

struct braid_plan_flow {
    braid_wire wire;
    size_t width;                    ///< Of the wire's rows.
    const braid_expr *condition;     ///< Owed, over the wire's columns.
    const braid_expr **columns;      ///< For each wished-for column of the node: its value, over the wire's columns.
    int64_t grain_us;                ///< Of the operator that gave the rows their windows, if that is known.
    const braid_sql_expr *predicate; ///< For the label: what `condition` came from.
    const braid_plan_node *project;  ///< For the label: the node that computes `columns`.
};

struct braid_compiler {
    braid_binder *binder;
    braid_circuit *circuit;
    braid_site site;
    braid_buffer label; ///< Of the next part.
    bool follows_table; ///< A table that is being emitted gives its changes too, as for a lookup.
};

// ---- Wishes ---------------------------------------------------------------------------------------------------------

braid_status braid_wish_init(braid_binder *binder, const braid_plan_node *node, braid_wish *wish);

/// A wish on `node->input`, whose columns lead the node's, for those of them that `above` has.
braid_status braid_wish_pass_down(braid_binder *binder, const braid_wish *above, braid_wish *wish);

/// A wish for the columns that an operator keeps as state: every visible one, so that the state serves a changed query.
braid_status braid_wish_to_hold(braid_binder *binder, const braid_plan_node *node, braid_wish *wish);

void braid_wish_add(braid_wish *wish, size_t column);

/// Add those of `other`'s columns from `first` on that are the wish's own, counting from there.
void braid_wish_add_from(braid_wish *wish, const braid_wish *other, size_t first);

/// Add what an expression, which may be NULL, reads of the wish's columns.
void braid_wish_add_reads(braid_wish *wish, const braid_expr *expr);
void braid_wish_add_items(braid_wish *wish, braid_items items);
void braid_wish_add_call(braid_wish *wish, const braid_bound_call *call);

/// The wished-for columns as an operator's schema, in the circuit's arena.
braid_status braid_wish_schema(braid_binder *binder, const braid_wish *wish, braid_schema *out);

/// The compiler's site, for an operator whose state is made of the wished-for columns.
braid_site braid_wish_site(const braid_compiler *compiler, const braid_wish *wish);

/// Let an operator inherit from one that holds other columns. `held` is its wish on each of its inputs.
braid_status braid_wish_cargo(braid_binder *binder, const braid_wish *held, size_t count, braid_operator *op);

/// Extend a hash by what the items are made of, and by their directions.
uint64_t braid_items_hash(uint64_t hash, braid_scope scope, braid_items items);

// ---- Flows ----------------------------------------------------------------------------------------------------------

/// How little may still be owed on a flow. Each includes those before it.
typedef enum {
    BRAID_FLOW_ANY,
    BRAID_FLOW_PLAIN,    ///< Each wished-for column is one of the wire's.
    BRAID_FLOW_SETTLED,  ///< No condition is owed.
    BRAID_FLOW_ARRANGED, ///< They are the wire's leading columns, in the order wished.
    BRAID_FLOW_EXACT,    ///< The wire has no others, and comes from a part.
} braid_flow_state;

/// Emit the wish's node, and pay what `state` asks for.
braid_status braid_flow_emit(braid_compiler *compiler, const braid_wish *wish, braid_flow_state state,
                             braid_plan_flow *flow);
braid_status braid_flow_pay(braid_compiler *compiler, const braid_wish *wish, braid_flow_state state,
                            braid_plan_flow *flow);

/// Emit, arranged, an input that an operator consults. With `follows_table`, a table in it gives its changes too.
braid_status braid_flow_emit_side(braid_compiler *compiler, const braid_wish *wish, bool follows_table,
                                  braid_wire *out);

/// Emit `input`, and owe the wished-for columns of `values`, which are over it.
braid_status braid_flow_emit_values(braid_compiler *compiler, const braid_plan_node *input,
                                    const braid_expr *const *values, const braid_wish *wish, braid_plan_flow *flow);

/// Add a part, with the label that has been written, and move the flow to its wire. The circuit owns `op` either way.
braid_status braid_flow_through(braid_compiler *compiler, braid_operator *op, braid_plan_flow *flow);
braid_status braid_flow_merge(braid_compiler *compiler, braid_operator *op, const braid_wire *inputs, size_t count,
                              braid_plan_flow *flow);

/// braid_flow_through() for an operator that holds the wished-for columns. `kinship` is a hash of all else that its
/// state depends on.
braid_status braid_flow_through_holder(braid_compiler *compiler, braid_operator *op, const braid_wish *held,
                                       uint64_t kinship, braid_plan_flow *flow);

/// Make the flow's columns those of `node`, keeping the first `kept`.
braid_status braid_flow_widen(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node, size_t kept);

/// Say that `count` of the node's columns from `first` on are the wire's from `place` on.
braid_status braid_flow_place(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node, size_t first,
                              size_t count, size_t place);

/// Say that the wire's columns are all of the node's; or those of the wish, in its order.
braid_status braid_flow_place_all(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node);
braid_status braid_flow_place_wished(braid_binder *binder, braid_plan_flow *flow, const braid_wish *wish);

/// Make the flow's columns those of a node that adds some to its input's, which are the wire's from `place` on.
braid_status braid_flow_append(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node, size_t place);

/// One past the last of the wire's columns that the wish reads. The flow is plain.
size_t braid_flow_extent(const braid_plan_flow *flow, const braid_wish *wish);

/// The items' expressions, or a call, over the flow's wire and in the circuit's arena.
braid_status braid_flow_items(braid_binder *binder, const braid_plan_flow *flow, braid_items items,
                              const braid_expr *const **out);
braid_status braid_flow_call(braid_binder *binder, const braid_plan_flow *flow, const braid_bound_call *call,
                             braid_aggregate_call *out);
braid_status braid_flow_sort_keys(braid_binder *binder, const braid_plan_flow *flow, braid_items items,
                                  const braid_sort_key **out);

/// Make a tied column the time of the rows, and let the watermark speak of it. The flow is settled.
braid_status braid_flow_retime(braid_compiler *compiler, const braid_plan_node *node, size_t column,
                               braid_plan_flow *flow);

/// Have each switch of a whole circuit make its first choice, and list their searches.
braid_status braid_searches_start(braid_compiler *compiler, braid_searches *out);

// ---- Labels ---------------------------------------------------------------------------------------------------------

void braid_label_text(braid_compiler *compiler, const char *text);

/// Each of these writes `lead` first, and nothing at all for what is NULL, empty or absent.
void braid_label_expr(braid_compiler *compiler, const char *lead, const braid_sql_expr *expr);
void braid_label_items(braid_compiler *compiler, const char *lead, braid_items items);
void braid_label_interval(braid_compiler *compiler, const char *lead, int64_t us);
void braid_label_count(braid_compiler *compiler, const char *lead, int64_t count);

/// The label as one line of modest length in the circuit's arena, leaving the compiler's empty. NULL if memory ran out.
const char *braid_label_take(braid_compiler *compiler);
