/// Names to columns, and expressions in syntax to typed ones.
#pragma once

#include "plan.h"

typedef enum { BRAID_NO_ROLE, BRAID_ROLE_START, BRAID_ROLE_END, BRAID_ROLE_TIME } braid_window_role;

struct braid_column_facts {
    braid_time_tie tie;
    braid_window_role role; ///< It is that column of the window whose `window_time` is the row's time.
    /// After a FULL join of equal windows: its role in the rows that have its side. Every row has one of the two.
    braid_window_role role_if_present;
    bool right_side;
    bool windowed_on; ///< It was the row's time before the row was given a window.
    uint64_t origin;  ///< A hash of how it is computed from its sources, whatever it is called.
};

/// A column, as expressions see it.
typedef struct {
    const char *name;      ///< Empty if a later column has taken its name.
    const char *qualifier; ///< May be NULL.
    uint64_t name_hash;
    braid_type type;
    bool hidden;         ///< `*` leaves it out.
    bool qualified_only; ///< USING has merged it into another.
    braid_column_facts facts;
    const braid_expr *literal;        ///< If it is NULL or quoted text, to which a UNION may yet give a type.
    const braid_sql_expr *stands_for; ///< If USING made it.
    const char *unselected_time;      ///< For hints, on the first column of a source of FROM that leaves its time out.
} braid_attribute;

typedef struct {
    braid_attribute *items;
    size_t count;
} braid_scope;

typedef struct {
    braid_builder builder;        ///< Typed expressions are in its arena.
    braid_arena *scratch;         ///< For all that is done with when the planner returns.
    const braid_catalog *catalog; ///< NULL outside a query.
    const char *query;            ///< The name of the one that is being bound.
    braid_name_list maps;         ///< Those that its nodes have named so far, in the builder's arena.
    size_t spent;
} braid_binder;

/// `status`, with the error filled in if it is for memory: operators and containers fail without saying so.
static inline braid_status braid_explained(braid_status status, braid_error *error)
{
    if (status == BRAID_ERR_NO_MEMORY)
        (void)braid_fail_memory(error);
    return status;
}

/// Return from the calling function unless something was made. If the error does not say why, it was for memory.
#define BRAID_NEED(binder, made)                        \
    do {                                                \
        if (!(made)) {                                  \
            braid_error *why = (binder)->builder.error; \
            if (why->status != BRAID_OK)                \
                return why->status;                     \
            return braid_fail_memory(why);              \
        }                                               \
    } while (0)

/// Fail at a position with a hint, which is a plain string.
#define braid_refuse(binder, position, hint, ...)                                        \
    (braid_error_set((binder)->builder.error, BRAID_ERR_INVALID, position, __VA_ARGS__), \
     braid_error_hint((binder)->builder.error, "%s", hint), BRAID_ERR_INVALID)

/// A binder outside any query, which works in the builder's arena. It clears the error's status.
braid_binder braid_binder_over(const braid_builder *builder);

/// A binder for a query. It clears the error's status.
braid_binder braid_binder_for(const braid_planner *planner, const char *query, braid_arena *lasting,
                              braid_arena *scratch, braid_error *error);

/// Set the binder's zone, unless `name` is NULL.
braid_status braid_binder_use_zone(braid_binder *binder, const char *name);

/// A copy of the text that lasts as long as the typed expressions. NULL if memory ran out.
const char *braid_binder_keep(braid_binder *binder, const char *text);

/// Count work, in units of about a node of an expression, and refuse a plan that takes too much. A query of a WITH, or
/// a node that is the input of several, is bound again for each use, so a short text can stand for a huge plan.
braid_status braid_binder_spend(braid_binder *binder, size_t work);

// ---- Scopes ---------------------------------------------------------------------------------------------------------

extern const braid_field braid_hidden_fields[BRAID_HIDDEN_COLUMNS];

braid_attribute braid_attribute_of(const char *name, braid_type type);

/// Whether it can be named with that qualifier, or with none if that is NULL.
bool braid_attribute_is_under(const braid_attribute *column, const char *qualifier);

/// The columns of `first`, and then `more` to be filled in.
braid_status braid_scope_extend(braid_binder *binder, braid_scope first, size_t more, braid_scope *out);
braid_status braid_scope_concatenate(braid_binder *binder, braid_scope first, braid_scope second, braid_scope *out);
braid_status braid_scope_visible(braid_binder *binder, braid_scope scope, braid_scope *out);

/// A relation's columns, and a stream's hidden ones, with its name as their qualifier.
braid_status braid_scope_of(braid_binder *binder, const braid_relation *relation, braid_scope *out);

/// Rename each column from `first` on that has the name of an earlier one: k, k_1, k_2.
braid_status braid_scope_name_apart(braid_binder *binder, braid_scope scope, size_t first);

/// The column that a COLUMN expression names. `error` may be NULL.
braid_status braid_scope_find(braid_scope scope, const braid_sql_expr *column, size_t *out, braid_error *error);

/// Refuse a qualifier that no column has.
braid_status braid_scope_check_qualifier(braid_scope scope, const braid_sql_expr *named, braid_error *error);

/// The name of a column that follows the rows' time, or NULL.
const char *braid_scope_time_name(braid_scope scope);

/// What is known of an expression over the scope's COLUMN leaves.
braid_column_facts braid_facts_of(braid_scope scope, const braid_expr *expr);

/// Whether an expression, which may be NULL, reads a column of a window.
bool braid_reads_window(braid_scope scope, const braid_expr *expr);

/// Rows that agree in such a column have one window, and so one time.
static inline bool braid_facts_settle_window(braid_column_facts facts)
{
    return facts.role != BRAID_NO_ROLE && facts.tie.tied;
}

/// Add to the ends of a tie. One that would reach past any TIMESTAMP is undone.
braid_time_tie braid_tie_widen(braid_time_tie tie, int64_t low_us, int64_t high_us);

/// The tie of a value that has one or the other.
static inline braid_time_tie braid_tie_either(braid_time_tie a, braid_time_tie b)
{
    const braid_time_tie hull = {true, BRAID_MIN(a.low_us, b.low_us), BRAID_MAX(a.high_us, b.high_us)};
    return a.tied && b.tied ? hull : (braid_time_tie){0};
}

static inline bool braid_tie_is_exact(braid_time_tie tie)
{
    return tie.tied && tie.low_us == tie.high_us;
}

// ---- Expressions ----------------------------------------------------------------------------------------------------

/// Bind over the scope's COLUMN leaves. `place`, such as "WHERE", is for messages. NULL on failure.
const braid_expr *braid_bind(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr, const char *place);

/// The same as `type`; or with BRAID_TYPE_NULL as its own type, which for a literal is TEXT.
const braid_expr *braid_bind_as(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr, braid_type type,
                                const char *place);

/// A call of an aggregate, kept in pieces so that it can be built again over other leaves.
typedef struct {
    const braid_sql_expr *syntax;
    const braid_expr *arguments[2];
    size_t argument_count;
    const braid_expr *filter;
    braid_type type;
    uint64_t origin;
} braid_bound_call;

braid_status braid_bind_aggregate(braid_binder *binder, braid_scope scope, const braid_sql_expr *call,
                                  braid_bound_call *out);

/// The syntax of a COLUMN. NULL if memory ran out.
braid_sql_expr *braid_syntax_column(braid_binder *binder, const char *qualifier, const char *name,
                                    braid_position position);

/// Whether it is the call of an aggregate with no OVER.
bool braid_is_aggregate(const braid_binder *binder, const braid_sql_expr *expr);

/// The window function of that name; BRAID_OVER_AGGREGATE if there is none.
braid_over_kind braid_over_kind_named(const char *name);

/// Put `columns[index]` in place of each COLUMN leaf. `expr` may be NULL, and then so is `*out`.
braid_status braid_substitute(braid_binder *binder, const braid_expr *expr, const braid_expr *const *columns,
                              const braid_expr **out);
