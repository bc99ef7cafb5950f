/// What a join works out once: its keys, its bounds in time, and the route that a row of each input takes.
/// It is immutable, so workers read it freely. A set of inputs or of keys is a mask.
#pragma once

#include "../cargo.h"
#include "join.h"

enum { BRAID_MAX_JOIN_KEYS = 64, BRAID_MAX_JOIN_LANES = 16 };

/// A conjunct of the condition that is neither a key nor a bound in time.
typedef struct {
    const braid_expr *expr;
    uint32_t inputs;
    const braid_sieve *sieve; ///< In a probe: its vector form over the probed input, or NULL.
} braid_join_test;

typedef BRAID_ARRAY(braid_join_test) braid_join_tests;
typedef BRAID_ARRAY(uint32_t) braid_join_numbers;

/// Expressions of different inputs that the condition makes equal, directly or through one another.
typedef struct {
    uint32_t inputs;
    const braid_expr *of[BRAID_MAX_JOIN_INPUTS];
} braid_join_key;

/// A hash table on some keys. The inputs that are probed on those keys share it, so that one look-up finds the
/// candidates of them all.
typedef struct {
    uint64_t keys;
    uint32_t inputs;
    size_t width;
    braid_type types[BRAID_MAX_JOIN_KEYS];
} braid_join_index;

/// Which bucket of a key's group is that input's.
static inline size_t braid_join_slot(const braid_join_index *index, size_t input)
{
    return (size_t)__builtin_popcount(index->inputs & ((1U << input) - 1));
}

/// One of the indexes that an input's rows go into.
typedef struct {
    uint32_t index, slot;
} braid_join_home;

/// An input. Its stored rows hold its columns, and then its keys that are not plain columns.
typedef struct {
    const braid_join_input *spec;
    size_t width;
    uint64_t keys;
    uint32_t key_at[BRAID_MAX_JOIN_KEYS]; ///< Where in a stored row each of its keys is.
    BRAID_ARRAY(const braid_expr *) computed_keys;
    braid_join_numbers required; ///< A row with NULL at one of these matches nothing.
    braid_join_tests tests;      ///< Those that read this input alone.
    uint32_t bounded_with;       ///< The inputs whose times bound its own, on either side.
    braid_join_numbers lanes;    ///< The columns that buckets hold beside the times, for sieves.
    BRAID_ARRAY(braid_join_home) homes;
    braid_type *types, *partition_types;
} braid_join_side;

/// The search for one input's partners of the rows bound so far.
typedef struct {
    uint32_t input, index, slot;
    int home; ///< The arriving row's home whose group holds the candidates, or -1 if they have to be looked up.
    braid_join_column *key;        ///< Where the bound rows have the index's keys.
    uint32_t bounded_by;           ///< Inputs of earlier waves that bound its time.
    braid_join_tests tests;        ///< Those that read it and earlier waves only.
    uint32_t reads;                ///< The other inputs that those read.
    uint32_t bounded_across;       ///< Earlier inputs of its own wave that bound its time.
    braid_join_tests tests_across; ///< Those that read such inputs too. They are checked in the product.
} braid_join_probe;

/// Probes that do not depend on one another.
typedef struct {
    uint32_t first, end;
    uint32_t inputs;
    int home; ///< The one that all its probes have, or -1.
    bool has_tests, has_tests_across, has_bounds;
} braid_join_wave;

/// Results come out ordered by the arrival of each probe's row, first probe first, however they are found.
typedef struct {
    braid_join_probe *probes;
    braid_join_wave *waves;
    size_t wave_count;
} braid_join_route;

typedef struct {
    braid_join_spec spec;
    size_t count;
    braid_join_side *sides;
    braid_join_route *routes;
    BRAID_ARRAY(braid_join_key) keys;
    BRAID_ARRAY(braid_join_index) indexes;
    braid_join_tests tests;  ///< The pure ones that read several inputs.
    braid_join_tests impure; ///< Evaluated last, once for each combination that passes the rest.
    braid_join_tests all;    ///< Every pure test, as written, to find out why a combination fails.
    const int64_t *after;    ///< As in braid_join_bounds, `count` to a row.
    bool has_range, is_outer;
} braid_join_plan;

static inline int64_t braid_join_after(const braid_join_plan *plan, size_t i, size_t j)
{
    return plan->after[i * plan->count + j];
}

static inline uint32_t braid_join_everyone(const braid_join_plan *plan)
{
    return (uint32_t)((UINT64_C(1) << plan->count) - 1);
}

/// Whether a test reads `input`, and otherwise only inputs that are `bound`.
static inline bool braid_join_test_is_completed_by(const braid_join_test *test, size_t input, uint32_t bound)
{
    return (test->inputs & ~bound) == 1U << input;
}

/// Whether no test rules out `eval`'s rows. Sets `*doubt` if one fails.
static inline bool braid_join_passes(const braid_join_tests *tests, braid_eval *eval, bool *doubt)
{
    const braid_arena_mark mark = braid_arena_here(eval->scratch);
    bool passes = true;
    for (size_t i = 0; i < tests->count && passes; i++) {
        const braid_value verdict = braid_expr_evaluate(tests->items[i].expr, eval);
        *doubt |= braid_failed(verdict);
        passes = braid_failed(verdict) || braid_is_true(verdict);
    }
    braid_arena_rewind(eval->scratch, mark);
    return passes;
}

/// NULL if memory ran out.
const braid_join_plan *braid_join_plan_new(braid_arena *arena, const braid_join_spec *spec);
bool braid_join_plan_routes(braid_join_plan *plan, braid_arena *arena);

/// The keys that any of these inputs has, and where a bound row of one of them has each of `keys`.
uint64_t braid_join_keys_of(const braid_join_plan *plan, uint32_t inputs);
braid_join_column *braid_join_locate_keys(const braid_join_plan *plan, braid_arena *arena, uint64_t keys,
                                          uint32_t inputs);

/// Whether some test or bound ties `input` to the inputs in `bound`, and needs no other.
bool braid_join_is_tied(const braid_join_plan *plan, size_t input, uint32_t bound);

/// If a conjunct says no more than the bounds do, once two columns are known not to be NULL: those columns.
bool braid_join_is_only_a_bound(const braid_join_spec *spec, const braid_expr *conjunct, braid_join_column columns[2]);

/// A hash of what a join's state means: its fingerprint, or with each input's `cargo` its kinship.
uint64_t braid_join_meaning(const braid_join_plan *plan, const braid_cargo *cargo, uint64_t lineage);

/// Hashes of how the state is laid out, and of the tests and lanes that its rows are sorted by.
uint64_t braid_join_layout(const braid_join_plan *plan);
uint64_t braid_join_sorting(const braid_join_plan *plan);
