/// How an aggregate is described, and what its kinds share.
#pragma once

#include "../builtin.h"

/// One overload.
typedef struct {
    const char *name;
    braid_type result;
    braid_type parameters[MOST_PARAMETERS];
    /// Its `state_size` and functions. Without `add_batch`, rows are added one by one. Without `clear`, `save` and
    /// `restore`, the state is plain 8-byte words.
    const braid_aggregate *methods;
    braid_value (*read)(const braid_aggregate *self, void *state, braid_eval *eval); ///< Its `result`.
    bool ignores_repeats; ///< DISTINCT makes no difference to it.
    bool takes_fraction;  ///< Its last argument is a constant. `data` points to that as a double, or else to 0.5.
} braid_aggregate_form;

/// Each table ends with an entry that has no name.
extern const braid_aggregate_form braid_sum_forms[], braid_extreme_forms[], braid_moment_forms[],
    braid_percentile_forms[];

/// The methods of a plug-in's aggregate, which must outlast them, with its part of the fingerprint.
braid_aggregate braid_aggregate_methods_of(const braid_aggregate_function *function);

/// Make `aggregate` take each combination of arguments once. False if memory ran out.
bool braid_aggregate_make_distinct(braid_arena *arena, braid_aggregate *aggregate);

/// Define `name`_add and `name`_add_batch from `void name(state *, braid_value)`, which is never given NULL.
#define DEFINE_ADDERS(name)                                                                                            \
    static braid_status name##_add(BRAID_UNUSED const braid_aggregate *self, void *state,                              \
                                   const braid_value *arguments, BRAID_UNUSED const braid_stamp *stamp,                \
                                   BRAID_UNUSED braid_pool *pool)                                                      \
    {                                                                                                                  \
        if (!arguments[0].is_null)                                                                                     \
            name(state, arguments[0]);                                                                                 \
        return BRAID_OK;                                                                                               \
    }                                                                                                                  \
    static braid_status name##_add_batch(BRAID_UNUSED const braid_aggregate *self, char *const *groups, size_t offset, \
                                         const braid_batch *batch, BRAID_UNUSED braid_pool *pool)                      \
    {                                                                                                                  \
        const braid_batch rows = *batch;                                                                               \
        const braid_column column = rows.columns[0];                                                                   \
        for (size_t i = 0; i < rows.count; i++) {                                                                      \
            const braid_value value = braid_column_get(&column, braid_batch_at(&rows, i));                             \
            if (BRAID_LIKELY(!value.is_null))                                                                          \
                name((void *)(groups[i] + offset), value);                                                             \
        }                                                                                                              \
        return BRAID_OK;                                                                                               \
    }

/// Define `name`_merge from `void combine(state *, const state *)`.
#define DEFINE_MERGER(name, combine)                                                                           \
    static braid_status name##_merge(BRAID_UNUSED const braid_aggregate *self, void *state, const void *other, \
                                     BRAID_UNUSED braid_pool *pool)                                            \
    {                                                                                                          \
        combine(state, other);                                                                                 \
        return BRAID_OK;                                                                                       \
    }

#define SIGN_BIT (UINT64_C(1) << 63)

/// A word that sorts as the value does, for a type without bytes. All NaNs get one key, and -0 comes before 0.
static inline uint64_t braid_order_key(braid_type type, braid_value value)
{
    if (type != DOUBLE)
        return (uint64_t)value.integer ^ SIGN_BIT;
    const int64_t bits = BRAID_UNLIKELY(isnan(value.real)) ? INT64_C(0x7FF8) << 48 : value.integer;
    return (uint64_t)bits ^ ((uint64_t)(bits >> 63) | SIGN_BIT);
}

static inline braid_value braid_order_value(braid_type type, uint64_t key)
{
    return braid_integer((int64_t)(type == DOUBLE && !(key & SIGN_BIT) ? ~key : key ^ SIGN_BIT));
}

/// Give `*value` bytes of its own in the pool, and give them back. False if memory ran out.
bool braid_pool_own(braid_pool *pool, braid_value *value);
void braid_pool_disown(braid_pool *pool, braid_value value);

/// Move a piece of `size` bytes, which may be 0, to a piece of `larger` bytes. NULL if memory ran out, and then the old
/// piece stays.
void *braid_pool_enlarge(braid_pool *pool, void *piece, size_t size, size_t larger);

/// The status of a restore that has read all that it wanted.
static inline braid_status braid_aggregate_restored(const braid_snapshot *in)
{
    return in->damaged ? BRAID_ERR_DATA : BRAID_OK;
}
