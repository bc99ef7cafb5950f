/// A query's syntax tree to nodes.
///
/// Each node is bound as soon as it is made, so the next is written in terms of its columns. Expressions are first
/// resolved: every column gets its one spelling, so that two of them mean the same exactly when they look the same.
#pragma once

#include "node.h"

/// The first `count` queries of a WITH, and then those of the queries around it.
typedef struct braid_withs {
    const braid_sql_with *items;
    size_t count;
    const struct braid_withs *outer;
} braid_withs;

typedef struct {
    braid_binder *binder;
    const braid_settings *settings;
    const braid_withs *withs;
    const braid_sql_query *query; ///< The innermost that is being lowered.
    bool emit_changes;            ///< Asked for by a query around this one that has no groups of its own.
    size_t depth, subqueries;
} braid_lowering;

/// The columns that a FROM shows, in the order written.
typedef struct {
    braid_scope scope;
    bool joined; ///< They come from several sources, so they are spelled with their qualifiers.
} braid_from_view;

braid_status braid_lower_query(braid_lowering *lowering, const braid_sql_query *query, braid_plan_node **out);

/// A query of a WITH, or else what the catalog has of that name.
braid_status braid_lower_named(braid_lowering *lowering, braid_sql_name name, braid_plan_node **out);

/// `source` may be NULL.
braid_status braid_lower_from(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out,
                              braid_from_view *view);

/// An item of FROM that is neither a join nor an UNNEST, under its alias. Its bracket is left to the caller.
braid_status braid_lower_source(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out);

/// If `*top` does not select its time, put a RowTime above it: when a window's time is `named` so; or when the SELECT
/// that it is a source of names it in the ORDER BY of an OVER, or in a join's ON or WHERE.
braid_status braid_lower_window_time(braid_binder *binder, const braid_sql_expr *named, braid_plan_node **top);
braid_status braid_lower_source_time(braid_binder *binder, const braid_sql_query *select, braid_plan_node **top);

/// The Scan of BRAID_ONE_ROW_TABLE.
braid_status braid_lower_one_row(braid_binder *binder, braid_position position, braid_plan_node **out);

/// `FROM ?variable`.
braid_status braid_lower_chosen(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out);

/// Make a node that reads `*top`, for the caller to fill in and bind, and put it there.
braid_status braid_lower_push(braid_binder *binder, const braid_node_class *class, braid_position position,
                              braid_plan_node **top);

/// Put a bound Filter above `*top`, if there is a predicate.
braid_status braid_lower_filter(braid_binder *binder, const braid_sql_expr *predicate, braid_plan_node **top);

// ---- Rewriting expressions. What gives a tree gives NULL if it fails. -----------------------------------------------

/// Apply an operator or a function to two expressions, either of which may be a failed one.
const braid_sql_expr *braid_syntax_apply(braid_binder *binder, braid_sql_expr_kind kind, const char *name,
                                         const braid_sql_expr *left, const braid_sql_expr *right);

/// AND `more` to `*all`. Either may be NULL.
braid_status braid_syntax_conjoin(braid_binder *binder, const braid_sql_expr **all, const braid_sql_expr *more);

/// What a join shows: the columns of its USING, then the left side's and the right side's. `*condition` is its ON,
/// resolved, or the equalities of its USING; NULL for a product.
braid_status braid_from_view_join(braid_binder *binder, const braid_sql_source *join, braid_scope left,
                                  braid_scope right, braid_from_view *view, const braid_sql_expr **condition);

/// The one spelling of a column.
const braid_sql_expr *braid_from_view_spell(braid_binder *binder, braid_from_view view, size_t column,
                                            braid_position position);

/// Resolve `*expr` in place, unless it is NULL.
braid_status braid_from_view_resolve(braid_binder *binder, braid_from_view view, const braid_sql_expr **expr);

/// The name that PostgreSQL gives a column with no alias. `expr` is resolved.
const char *braid_syntax_default_name(const braid_sql_expr *expr);

/// Set `*found` if the expression holds an aggregate, or a column of the scope. Otherwise leave it as it is.
braid_status braid_syntax_find_aggregate(braid_binder *binder, const braid_sql_expr *expr, bool *found);
braid_status braid_syntax_find_column(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr, bool *found);

/// The same for a column of the scope in the ORDER BY of an OVER.
braid_status braid_syntax_find_over_key(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr,
                                        bool *found);

/// Whether some key of an Aggregate that is not yet bound is a column of a window.
bool braid_groups_by_window(const braid_plan_node *aggregate);

/// Fill in and bind an Aggregate that has its keys and its HAVING, and make `items` and the HAVING read its columns.
braid_status braid_lower_aggregates(braid_binder *binder, braid_plan_node *aggregate, braid_items items);

/// Put above `*top` an Over for each order among the calls with OVER in `items`, and make them read its columns.
braid_status braid_lower_overs(braid_binder *binder, braid_items items, braid_plan_node **top);
