/// Typed expressions, and the functions and aggregates that they call. This folder knows no SQL text and no names
/// of columns: the binder builds a tree from the leaves up, and each builder checks types and picks a kernel.
///
/// A tree is immutable and lives in the builder's arena, so any number of threads may evaluate it at once.
#pragma once

#include "base/base.h"

#include <braid/plugin.h>

typedef struct braid_expr braid_expr;
typedef struct braid_eval braid_eval;

// ---- Evaluating -----------------------------------------------------------------------------------------------------

/// In `is_null` of a result: the expression failed, and `eval->error` says why. Such a value is never stored.
enum { BRAID_FAILED = 2 };

static inline braid_value braid_failure(void)
{
    return (braid_value){.is_null = BRAID_FAILED};
}

static inline bool braid_failed(braid_value value)
{
    return value.is_null == BRAID_FAILED;
}

static inline bool braid_is_true(braid_value value)
{
    return !value.is_null && value.integer;
}

/// The row that an expression is evaluated on.
struct braid_eval {
    const braid_column *columns; ///< A COLUMN leaf reads `columns[index]` at position `at`.
    size_t at;
    const braid_value *const *rows; ///< A FIELD leaf reads `rows[input][index]`.
    braid_arena *scratch;           ///< Holds the bytes of results. The caller rewinds it.
    braid_error *error;             ///< May be NULL. Its status is BRAID_ERR_DATA or BRAID_ERR_NO_MEMORY.
    int64_t now_us;                 ///< What now() gives.
    void *user;                     ///< For kernels given to braid_expr_wrap().
};

typedef braid_value braid_kernel(const braid_expr *expr, braid_eval *eval);

typedef enum {
    BRAID_EXPR_CONSTANT,
    BRAID_EXPR_COLUMN,
    BRAID_EXPR_FIELD,
    BRAID_EXPR_AND, ///< Of any number of arguments, none of which is an AND.
    BRAID_EXPR_OR,
    BRAID_EXPR_EQUAL, ///< The two arguments of a comparison have one type.
    BRAID_EXPR_NOT_EQUAL,
    BRAID_EXPR_LESS,
    BRAID_EXPR_LESS_EQUAL,
    BRAID_EXPR_GREATER,
    BRAID_EXPR_GREATER_EQUAL,
    BRAID_EXPR_ADD,
    BRAID_EXPR_SUBTRACT,
    BRAID_EXPR_MULTIPLY,
    BRAID_EXPR_DIVIDE,
    BRAID_EXPR_CAST,
    BRAID_EXPR_CALL, ///< Any other operator, form or function.
    BRAID_EXPR_WRAP,
} braid_expr_kind;

/// What holds for a tree if it holds for any node in it.
enum {
    BRAID_EXPR_IMPURE = 1,      ///< It must be evaluated in its turn, once, by the thread that has the row.
    BRAID_EXPR_READS_CLOCK = 2, ///< It needs `now_us`, and is impure.
};

/// The cost of a function that may take any time: one registered from C, or one that searches text.
enum { BRAID_COST_UNKNOWN_NS = 1000 };

struct braid_expr {
    braid_kernel *kernel;
    const braid_expr *const *arguments;
    uint32_t argument_count;
    uint32_t input, index; ///< Of a COLUMN, FIELD or WRAP.
    braid_expr_kind kind;
    braid_type type;
    uint32_t traits;
    uint32_t cost_ns;     ///< A guess for the whole tree.
    uint32_t depth, size; ///< Its levels and its nodes, counting a shared one each time. Builders keep both bounded.
    bool is_literal;      ///< A TEXT constant from braid_build_literal(), whose use may still give it another type.
    braid_value constant;
    const char *name;                    ///< Of a CALL.
    const void *data;                    ///< The kernel's own.
    const struct braid_builtin *builtin; ///< What it applies to its arguments; NULL for a leaf or a WRAP.
    const braid_zone *zone;              ///< If its result depends on one.
};

static inline braid_value braid_expr_evaluate(const braid_expr *expr, braid_eval *eval)
{
    return expr->kernel(expr, eval);
}

/// Write to `kept` the positions of the batch's rows for which `condition` is true or fails, and return their number.
/// Sets `*any_failed` if it fails for some. `condition` is pure; `kept` may be the batch's own selection.
size_t braid_expr_select(const braid_expr *condition, const braid_batch *batch, braid_eval *eval, uint16_t *kept,
                         bool *any_failed);

// ---- Looking into trees, and changing them --------------------------------------------------------------------------

/// Whether two trees compute the same thing from the same leaves, and a hash that agrees and is the same in every run.
bool braid_expr_same(const braid_expr *a, const braid_expr *b);
uint64_t braid_expr_hash(uint64_t seed, const braid_expr *expr);

/// The same without its arguments.
uint64_t braid_expr_hash_top(uint64_t seed, const braid_expr *expr);

bool braid_expr_never_fails(const braid_expr *expr);

/// Call `visit` for each COLUMN and FIELD leaf.
void braid_expr_each_leaf(const braid_expr *expr, void (*visit)(const braid_expr *leaf, void *user), void *user);

/// A bit for each input whose FIELD leaves it reads.
uint32_t braid_expr_inputs(const braid_expr *expr);

/// `expr` may be NULL.
static inline bool braid_expr_reads_clock(const braid_expr *expr)
{
    return expr && expr->traits & BRAID_EXPR_READS_CLOCK;
}

/// Point `*out` at the terms of an AND, or else at the condition itself, and give their number: 0 if it is NULL.
static inline size_t braid_expr_conjuncts(const braid_expr *const *condition, const braid_expr *const **out)
{
    const bool is_and = *condition && (*condition)->kind == BRAID_EXPR_AND;
    *out = is_and ? (*condition)->arguments : condition;
    return is_and ? (*condition)->argument_count : *condition != NULL;
}

/// Gives the tree to put in place of `expr`, of the same type; `expr` itself to look at its arguments; or NULL to fail.
typedef const braid_expr *braid_expr_replacer(const braid_expr *expr, void *user);

/// A copy in `arena` with nodes replaced, from the root down, sharing what is unchanged. NULL if memory ran out.
const braid_expr *braid_expr_replace(braid_arena *arena, const braid_expr *expr, braid_expr_replacer *replacer,
                                     void *user);

/// Leaves, and a node whose `kernel` stands in front of its one argument, `inner`. NULL if memory ran out.
const braid_expr *braid_expr_constant(braid_arena *arena, braid_type type, braid_value value);
const braid_expr *braid_expr_column(braid_arena *arena, braid_type type, size_t index);
const braid_expr *braid_expr_field(braid_arena *arena, braid_type type, size_t input, size_t index);
const braid_expr *braid_expr_wrap(braid_arena *arena, const braid_expr *inner, braid_kernel *kernel, size_t index);

// ---- Sieves: a condition over many candidates at once ---------------------------------------------------------------

/// The vector form of a condition over FIELD leaves, in which one input varies and the others are fixed. It reads that
/// input's columns from lanes: arrays of 8-byte cells, one for each candidate, with anything at all in a NULL's cell.
/// It only rules candidates out: for those that it clears the condition is not true, and the rest must be evaluated.
typedef struct braid_sieve braid_sieve;

/// Gives the lane that holds a column of the varying input, making one if need be. SIZE_MAX if it has no room.
typedef size_t braid_lane_finder(size_t index, void *user);

/// `*out` is NULL if the condition has no vector form, and then `find_lane` has not been called.
braid_status braid_sieve_new(braid_arena *arena, const braid_expr *condition, size_t varying_input,
                             braid_lane_finder *find_lane, void *user, const braid_sieve **out);

/// Candidate `i` has the cell `cells[lane * lane_stride + i]`, and bit `i % 64` of `alive[i / 64]`. No cell past
/// `count` is read. `eval` gives the fixed inputs.
void braid_sieve_run(const braid_sieve *sieve, braid_eval *eval, const int64_t *cells, size_t lane_stride, size_t count,
                     uint64_t *alive);

/// Clear the bit of each of `count` cells that is outside `low` to `high`.
void braid_sieve_between(const int64_t *cells, size_t count, int64_t low, int64_t high, uint64_t *alive);

// ---- Aggregates -----------------------------------------------------------------------------------------------------

/// An aggregate function bound to its argument types. Its state is `state_size` bytes aligned to 16, which start as
/// zeros, may be moved, and may hold pieces of `pool`. DISTINCT is part of it; FILTER is the operator's.
typedef struct braid_aggregate braid_aggregate;
struct braid_aggregate {
    const char *name;
    braid_type type;
    size_t state_size;
    const braid_expr *const *arguments; ///< Cast to the types that it takes. At most two.
    size_t argument_count;
    uint64_t fingerprint; ///< Of the function, its parameters, DISTINCT and the arguments.
    /// Its state keeps every value. So a sliding window works it out afresh: partial states that each include the
    /// earlier ones would take memory by the square of the window.
    bool holistic;

    /// Take one row's arguments, skipping NULL as SQL does. Fails only for memory.
    braid_status (*add)(const braid_aggregate *self, void *state, const braid_value *arguments,
                        const braid_stamp *stamp, braid_pool *pool);
    /// The same for each row `i` of a batch whose columns are the arguments, into the state at `groups[i] + offset`.
    braid_status (*add_batch)(const braid_aggregate *self, char *const *groups, size_t offset, const braid_batch *batch,
                              braid_pool *pool);
    /// Add all that `other` has taken, leaving it as it is.
    braid_status (*merge)(const braid_aggregate *self, void *state, const void *other, braid_pool *pool);
    /// The result so far, which may be failed. Its bytes last until the state changes. More rows may follow.
    braid_value (*result)(const braid_aggregate *self, void *state, braid_eval *eval);
    /// Give its pieces back and zero it.
    void (*clear)(const braid_aggregate *self, void *state, braid_pool *pool);
    void (*save)(const braid_aggregate *self, const void *state, braid_buffer *out);
    braid_status (*restore)(const braid_aggregate *self, void *state, braid_snapshot *in, braid_pool *pool);
    const void *data;
};

// ---- Building -------------------------------------------------------------------------------------------------------

/// Functions registered from C. `(braid_registry){.arena.memory = account}` is an empty one. A tree that calls one
/// keeps its own copy of what it needs. Threads: one at a time.
typedef struct {
    braid_arena arena;
    BRAID_ARRAY(braid_function) functions;
    BRAID_ARRAY(braid_aggregate_function) aggregates;
} braid_registry;

void braid_registry_fini(braid_registry *registry);

/// Check and copy a function. Several may share a name if their argument types differ; none may have a built-in's.
braid_status braid_registry_add(braid_registry *registry, const braid_function *function, braid_error *error);
braid_status braid_registry_add_aggregate(braid_registry *registry, const braid_aggregate_function *aggregate,
                                          braid_error *error);

/// What trees are built with.
///
/// Every braid_build_ call returns NULL if it fails, and then `error`, with its status, says why; the caller adds the
/// position. Given a NULL tree, a call returns NULL and leaves `error` alone, so calls nest and are checked once.
/// Names, bytes and arrays of arguments are copied. A pure built-in over constants is folded to a CONSTANT, unless it
/// fails: then it stays as it is, and fails when it is evaluated.
typedef struct {
    braid_arena *arena;
    const braid_zone *zone;         ///< Governs casts and the calendar. It must last as long as the trees.
    const braid_registry *registry; ///< May be NULL.
    braid_error *error;             ///< Not NULL.
} braid_builder;

/// A constant of a settled type.
const braid_expr *braid_build_constant(const braid_builder *builder, braid_type type, braid_value value);

/// NULL of that type. With BRAID_TYPE_NULL it is the bare NULL, which takes its type from its use.
const braid_expr *braid_build_null(const braid_builder *builder, braid_type type);

/// Quoted text, which is read as the type that its use asks for, or refused if it cannot be. Otherwise it is TEXT.
const braid_expr *braid_build_literal(const braid_builder *builder, const char *text, size_t length);

/// braid_expr_column() and braid_expr_field(), with the error filled.
const braid_expr *braid_build_column(const braid_builder *builder, braid_type type, size_t index);
const braid_expr *braid_build_field(const braid_builder *builder, braid_type type, size_t input, size_t index);

/// Apply an operator or a function, built in or registered, named in any letter case. The operators are
///     = <> < <= > >=    + - * / % ^    ||    & | # << >>    -> ->>    ~ ~*
///     like, ilike (text, pattern [, escape]); and with one argument, - + ~
/// Keyword forms are plain calls: extract(field, x), position(part, text), substring(text, from [, count]),
/// btrim, ltrim, rtrim(text [, characters]), timezone(zone, x), coalesce, nullif, greatest, least, now().
/// An unknown name is BRAID_ERR_NOT_FOUND; wrong types, or an aggregate's name, are BRAID_ERR_INVALID.
const braid_expr *braid_build_call(const braid_builder *builder, const char *name, const braid_expr *const *arguments,
                                   size_t count);

/// braid_build_call() with two arguments.
const braid_expr *braid_build_binary(const braid_builder *builder, const char *name, const braid_expr *left,
                                     const braid_expr *right);

/// Of any number of conditions, flattened. AND of none is TRUE, OR of none is FALSE, and either of one is that one.
const braid_expr *braid_build_and(const braid_builder *builder, const braid_expr *const *conditions, size_t count);
const braid_expr *braid_build_or(const braid_builder *builder, const braid_expr *const *conditions, size_t count);

/// Also makes NOT LIKE, NOT IN, NOT BETWEEN, IS NOT NULL, IS NOT TRUE, IS NOT DISTINCT FROM and the like.
const braid_expr *braid_build_not(const braid_builder *builder, const braid_expr *condition);

/// IS NULL (and IS UNKNOWN), IS TRUE or IS FALSE, and IS DISTINCT FROM.
const braid_expr *braid_build_is_null(const braid_builder *builder, const braid_expr *operand);
const braid_expr *braid_build_is(const braid_builder *builder, const braid_expr *condition, bool truth);
const braid_expr *braid_build_is_distinct(const braid_builder *builder, const braid_expr *left,
                                          const braid_expr *right);

/// `operand >= low AND operand <= high`. An impure or very large operand gives a CALL, which evaluates it once.
const braid_expr *braid_build_between(const braid_builder *builder, const braid_expr *operand, const braid_expr *low,
                                      const braid_expr *high);

/// `operand IN (items)`, with at least one item.
const braid_expr *braid_build_in(const braid_builder *builder, const braid_expr *operand,
                                 const braid_expr *const *items, size_t count);

/// `CASE [operand] WHEN arms[0] THEN arms[1] WHEN arms[2] THEN arms[3] ... [ELSE arms[count - 1]] END`: an odd `count`
/// has an ELSE. In braid_build_case() each WHEN is a condition; in braid_build_case_of(), a value for `operand`.
const braid_expr *braid_build_case(const braid_builder *builder, const braid_expr *const *arms, size_t count);
const braid_expr *braid_build_case_of(const braid_builder *builder, const braid_expr *operand,
                                      const braid_expr *const *arms, size_t count);

/// CAST, and TRY_CAST, which gives NULL for a value that does not convert. A failure inside `operand` still fails.
const braid_expr *braid_build_cast(const braid_builder *builder, const braid_expr *operand, braid_type type);
const braid_expr *braid_build_try_cast(const braid_builder *builder, const braid_expr *operand, braid_type type);

/// `operand` as `type`, where no cast need be written: a literal, a bare NULL, or BIGINT as DOUBLE. `place` begins the
/// message, as in `WHERE must be BOOLEAN, not BIGINT`.
const braid_expr *braid_build_coerce(const braid_builder *builder, const braid_expr *operand, braid_type type,
                                     const char *place);

/// `operand` as it is stored in the column of that name and type. Beyond braid_build_coerce(), DOUBLE is rounded to
/// BIGINT, and anything is spelled as TEXT.
const braid_expr *braid_build_assign(const braid_builder *builder, const braid_expr *operand, braid_type type,
                                     const char *column);

/// `operand` as a result column, which has no use to take a type from: a literal or a bare NULL becomes TEXT.
const braid_expr *braid_build_settled(const braid_builder *builder, const braid_expr *operand);

/// The type that braid_build_coerce() can give all of `operands`: TEXT if none has a type of its own. `place`, such as
/// "UNION", begins the message. BRAID_TYPE_NULL if it fails.
braid_type braid_build_common_type(const braid_builder *builder, const braid_expr *const *operands, size_t count,
                                   const char *place);

/// Whether the name, in any letter case, is an aggregate's. `registry` may be NULL.
bool braid_aggregate_exists(const braid_registry *registry, const char *name);

/// count(*) has no arguments. percentile_cont has two, the value and then a constant fraction, and keeps the first.
const braid_aggregate *braid_build_aggregate(const braid_builder *builder, const char *name,
                                             const braid_expr *const *arguments, size_t count, bool distinct);
