/// The logical plan: a tree of nodes, filled in from a syntax tree or from triples and then bound, inputs first.
///
/// Each class of node says in one file what its triples are, what it accepts and gives, and which operators run it.
#pragma once

#include "binder.h"

enum {
    BRAID_ABSENT = -1,          ///< A count or an interval that was not given. No other is negative.
    BRAID_MAX_PLAN_DEPTH = 500, ///< Nodes on a path from the root.
};

typedef struct braid_plan_node braid_plan_node;
typedef struct braid_wish braid_wish;
typedef struct braid_plan_flow braid_plan_flow;
typedef struct braid_compiler braid_compiler;

typedef enum { BRAID_NULLS_DEFAULT, BRAID_NULLS_FIRST, BRAID_NULLS_LAST } braid_nulls;

/// An entry of one of a node's lists of expressions.
typedef struct {
    const braid_sql_expr *expr;
    const char *name; ///< Of a column that it makes. Binding makes it distinct.
    bool descending;
    braid_nulls nulls;
    const char *type; ///< Of a column that a chosen Scan declares.
    bool hidden;
    const braid_expr *bound;
} braid_item;

typedef BRAID_ARRAY(braid_item) braid_items;

/// An input of a Join or a Union.
typedef struct {
    braid_plan_node *input;
    int64_t range_us, rows;
    braid_items partition;
    braid_position position;
    const braid_expr **converted; ///< In a Union: its columns, in the common types.
} braid_operand;

typedef BRAID_ARRAY(braid_operand) braid_operands;

typedef struct {
    braid_sql_object kind;
    const char *name;
} braid_reference;

/// What is known of a node's rows.
typedef struct {
    bool live, watermarked, deletes;
    bool streamed;        ///< Some come from a stream.
    const char *snapshot; ///< Some come from this table, or query of tables, which is read only once.
    uint64_t lineage;
    const char *unmarked; ///< A live source below that has no watermark, for hints.
} braid_traits;

// ---- How a struct is spelled in triples -----------------------------------------------------------------------------

typedef enum {
    BRAID_FORM_TEXT,
    BRAID_FORM_EXPRESSION,
    BRAID_FORM_COUNT,
    BRAID_FORM_INTERVAL,
    BRAID_FORM_FLAG,
    BRAID_FORM_CHOICE,
    BRAID_FORM_SOURCE,
    BRAID_FORM_NODE,
    BRAID_FORM_ITEMS,
    BRAID_FORM_OPERANDS,
} braid_form;

/// The words for the values of an enum, from 0. A value whose word is NULL is left out of the triples.
typedef struct {
    const char *words[4];
    const char *hint; ///< Completes "Use ...".
} braid_choices;

/// A list of these ends with one that has no IRI.
typedef struct braid_property {
    const char *iri;
    braid_form form;
    size_t offset;
    bool required;
    const braid_choices *choices;
    const struct braid_property *entry; ///< Of a list.
} braid_property;

#define BRAID_PROPERTY(type, name, form_, member, ...)                                                  \
    {                                                                                                   \
        .iri = BRAID_NS name, .form = BRAID_FORM_##form_, .offset = offsetof(type, member), __VA_ARGS__ \
    }
#define BRAID_OPTIONAL(name, form, member, ...) BRAID_PROPERTY(braid_plan_node, name, form, member, __VA_ARGS__)
#define BRAID_REQUIRED(name, form, member, ...) BRAID_OPTIONAL(name, form, member, .required = true, __VA_ARGS__)
#define BRAID_INPUT BRAID_REQUIRED("input", NODE, input, )

extern const braid_property braid_plain_entry[], braid_named_entry[], braid_input_entry[];
extern const braid_choices braid_parallel_choices, braid_strategy_choices;
extern const braid_choices braid_extension_kinds; ///< Of a Lookup or an Unnest.

/// The value that a word stands for. False if there is none.
bool braid_choices_find(const braid_choices *choices, const char *word, unsigned *out);

// ---- Nodes ----------------------------------------------------------------------------------------------------------

typedef struct {
    const char *name; ///< As in braid:Filter.
    const braid_property *properties;
    bool takes_deletes;
    /// Check the node, and set its scope and traits. They start as those of `input`, whose columns are not to be
    /// changed.
    braid_status (*bind)(braid_binder *binder, braid_plan_node *node);
    /// Add the parts that give the wished-for columns, and those of its inputs.
    braid_status (*emit)(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                         braid_plan_flow *flow);
} braid_node_class;

extern const braid_node_class braid_scan_node, braid_filter_node, braid_project_node, braid_unnest_node,
    braid_union_node, braid_join_node, braid_lookup_node, braid_tumble_node, braid_hop_node, braid_session_node,
    braid_aggregate_node, braid_over_node, braid_distinct_node, braid_sort_node, braid_limit_node,
    braid_map_around_node, braid_nearest_join_node, braid_correlate_node, braid_summarize_node, braid_row_time_node;

/// The Scan that has a braid:metadata.
extern const braid_node_class braid_chosen_scan_node;

enum { BRAID_NODE_CLASSES = 20 };
extern const braid_node_class *const braid_node_classes[BRAID_NODE_CLASSES];

struct braid_plan_node {
    const braid_node_class *class;
    braid_position position; ///< If it came from SQL.
    const char *subject;     ///< If it came from triples: how messages spell it.
    const char *iri;         ///< If it came from triples, and has one.

    // What the triples hold. Each class uses some.
    const char *alias; ///< The qualifier of all its columns.
    braid_plan_node *input, *table;
    braid_operands operands;
    braid_reference source;
    const braid_sql_expr *predicate, *argument;
    const braid_sql_expr *longitude, *latitude, *mesh, *span;
    const braid_sql_expr *series, *value, *step, *points, *every, *max_gap, *threshold;
    braid_correlation_method method;
    braid_items columns, keys;
    braid_sql_join join;
    braid_join_strategy strategy;
    int64_t size_us, slide_us, limit, offset;
    const char *element, *element_qualifier;
    const char *metadata, *variable, *time_column;
    bool emit_changes, watermarked;

    // What binding finds.
    braid_scope scope;
    braid_traits traits;
    size_t depth;
    const braid_expr *condition, *bound_argument;
    const braid_sql_expr *filter; ///< The predicate of a filter that it has taken in.
    const braid_relation *relation;
    braid_plan_node *window; ///< The window below, if nothing on the way up has looked at its columns.
    bool open;               ///< A join that can still take in the filter above it.
    bool keeps_time;         ///< A window that copies rows for an aggregate which has windows of its own.
    bool drops_time;         ///< Its rows have none, though its input's may.
    bool folded;             ///< Its parent or its input does its work.
    void *own;               ///< Whatever else its class finds.
};

/// NULL if memory ran out.
braid_plan_node *braid_node_make(braid_binder *binder, const braid_node_class *class, braid_plan_node *input,
                                 braid_position position);

/// Fail because the plan is deeper than BRAID_MAX_PLAN_DEPTH.
static inline braid_status braid_refuse_depth(braid_binder *binder)
{
    braid_error *error = binder->builder.error;
    braid_error_set(error, BRAID_ERR_LIMIT, (braid_position){0}, "the plan is past the limit of %d steps in depth",
                    BRAID_MAX_PLAN_DEPTH);
    braid_error_hint(error, "Give a part of it a CREATE QUERY of its own.");
    return BRAID_ERR_LIMIT;
}

/// Bind a node whose inputs are bound.
braid_status braid_node_bind(braid_binder *binder, braid_plan_node *node);

/// Finish binding a node that is not the input of a filter. Binding its parent does this too.
braid_status braid_node_close(braid_binder *binder, braid_plan_node *node);

/// Bind the node's predicate, if it has one, over its own columns as its condition. `place` is for messages.
braid_status braid_node_bind_predicate(braid_binder *binder, braid_plan_node *node, const char *place);

/// Give a bound node's columns another qualifier.
braid_status braid_node_alias(braid_binder *binder, braid_plan_node *node, const char *alias);

braid_operand braid_operand_of(braid_plan_node *input, braid_position position);

static inline bool braid_operand_has_bracket(const braid_operand *operand)
{
    return operand->range_us != BRAID_ABSENT || operand->rows != BRAID_ABSENT;
}

/// The place of an item with the same expression, or the count if there is none.
size_t braid_items_find(braid_items list, const braid_sql_expr *expr);

braid_status braid_items_of(braid_binder *binder, braid_sql_exprs exprs, braid_items *out);
braid_item braid_item_ordered(braid_sql_order order);

/// Bind each item over a scope, to a type of its own.
braid_status braid_items_bind(braid_binder *binder, braid_scope scope, braid_items items, const char *place);

/// Make the names of the node's columns distinct from `first` on, where `items` made them, and tell the items.
braid_status braid_items_name(braid_binder *binder, braid_plan_node *node, size_t first, braid_items items);

/// The traits of rows that come from two inputs.
braid_traits braid_traits_merge(braid_traits a, braid_traits b);

/// Fail because `what` would wait for ever for a watermark on `time`, or if that is NULL on the input's own time.
braid_status braid_refuse_unwatermarked(braid_binder *binder, const braid_plan_node *input, const braid_sql_expr *time,
                                        const char *what);

/// The time that a bound node's rows carry. That of several inputs goes by the name that the first gives its own.
braid_carried_time braid_node_time(const braid_plan_node *node);

/// The name of that time if the node has no column of that name; otherwise NULL.
const char *braid_node_unselected_time(const braid_plan_node *node);

/// A join's part in braid_node_bind() and braid_node_close().
braid_status braid_join_take_filter(braid_binder *binder, braid_plan_node *join, braid_plan_node *filter);
braid_status braid_join_close(braid_binder *binder, braid_plan_node *join);

/// Whether a lookup can follow the node's changes: it is a table, or filters and projections of one that always give
/// the same for the same row.
bool braid_node_is_table(const braid_plan_node *node);

/// Give the keys in a filter to the lookups below it and the join below them, and all of it to a lookup with no ON.
braid_status braid_lookup_share_filter(braid_binder *binder, braid_plan_node *filter);

/// Bind an aggregate's HAVING, which may have been set since the node was bound and its columns got their names.
braid_status braid_aggregate_bind_having(braid_binder *binder, braid_plan_node *node);

/// Whether two calls can share an Over.
bool braid_over_same_order(const braid_sql_over *a, const braid_sql_over *b);

/// What a Tumble, Hop or Session tells the aggregate that does its work, for rows whose time is in `column`.
braid_windows braid_window_spec(const braid_binder *binder, const braid_plan_node *window, size_t column);

/// The Tumble or Hop below a node, if only nodes that treat each row alone lie between; or NULL.
braid_plan_node *braid_window_below(const braid_plan_node *node);

/// Give a node its input's `window`, unless its condition reads columns of it that it cannot compute.
void braid_window_follow(const braid_binder *binder, braid_plan_node *node);

/// Below an aggregate that does its window's work, the window's `columns` hold the row's time. Make them what the
/// node's condition expects.
braid_status braid_window_compute(braid_binder *binder, const braid_plan_node *node, const braid_expr **columns);

/// Make a node's window columns those of a wire that has all three from `place` on.
braid_status braid_window_place_columns(braid_binder *binder, const braid_plan_node *node, size_t place,
                                        braid_plan_flow *flow);
braid_status braid_session_spec(braid_compiler *compiler, const braid_plan_node *window, const braid_plan_flow *flow,
                                size_t column, braid_sessions *out);
void braid_window_label(braid_compiler *compiler, const braid_plan_node *window);

// ---- Triples --------------------------------------------------------------------------------------------------------

typedef struct {
    const char *name;
    braid_plan_node *root;
    braid_settings settings;
} braid_query_plan;

braid_status braid_triples_write(braid_binder *binder, const braid_query_plan *plan, braid_graph *edit);

/// Read and bind the query that the binder names, setting the binder's zone on the way.
braid_status braid_triples_read(braid_binder *binder, const braid_graph *graph, braid_query_plan *out);

/// The stream, table, query or map that a term names, with its name in `arena`.
braid_status braid_reference_of_term(const braid_term *iri, braid_arena *arena, braid_reference *out,
                                     braid_error *error);
