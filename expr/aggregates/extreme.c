// Aggregates that keep one of their values: min, max, bool_and, bool_or, first and last.
#include "aggregate.h"

// ---- Types without bytes --------------------------------------------------------------------------------------------

/// The greatest order key so far, or for a minimum the greatest of their complements. So zeros are a fit start.
typedef struct {
    uint64_t key, any;
} record;

BRAID_INLINE void offer_key(record *best, uint64_t key)
{
    best->key = BRAID_MAX(best->key, key);
    best->any = true;
}

static void combine_records(record *best, const record *other)
{
    if (other->any)
        offer_key(best, other->key);
}

DEFINE_MERGER(record, combine_records)

#define DEFINE_RECORD(name, type, flip)                         \
    BRAID_INLINE void name(record *best, braid_value value)     \
    {                                                           \
        offer_key(best, braid_order_key(type, value) ^ (flip)); \
    }                                                           \
    DEFINE_ADDERS(name)                                         \
    static const braid_aggregate name##_methods = {             \
        .state_size = sizeof(record), .add = name##_add, .add_batch = name##_add_batch, .merge = record_merge}

DEFINE_RECORD(greatest_integer, BIGINT, 0);
DEFINE_RECORD(greatest_real, DOUBLE, 0);
DEFINE_RECORD(least_integer, BIGINT, UINT64_MAX);
DEFINE_RECORD(least_real, DOUBLE, UINT64_MAX);

static braid_value read_greatest(const braid_aggregate *self, void *state, BRAID_UNUSED braid_eval *eval)
{
    const record *best = state;
    return best->any ? braid_order_value(self->type, best->key) : braid_null();
}

static braid_value read_least(const braid_aggregate *self, void *state, BRAID_UNUSED braid_eval *eval)
{
    const record *best = state;
    return best->any ? braid_order_value(self->type, ~best->key) : braid_null();
}

// ---- Values that are held with their bytes and their place in time --------------------------------------------------

typedef struct {
    braid_value value;
    int64_t time_us;
    uint64_t sequence;
    bool any;
} holder;

static braid_status hold(const braid_aggregate *self, holder *held, braid_value value, const braid_stamp *stamp,
                         braid_pool *pool)
{
    if (braid_type_has_bytes(self->type) && !value.length)
        value.bytes = "";
    if (!braid_pool_own(pool, &value))
        return BRAID_ERR_NO_MEMORY;
    braid_pool_disown(pool, held->value);
    *held = (holder){value, stamp->time_us, stamp->sequence, true};
    return BRAID_OK;
}

static bool is_earlier(const braid_stamp *stamp, const holder *held)
{
    return stamp->time_us != held->time_us ? stamp->time_us < held->time_us : stamp->sequence < held->sequence;
}

static braid_status merge_holders(const braid_aggregate *self, void *state, const void *other, braid_pool *pool)
{
    const holder *theirs = other;
    const braid_stamp stamp = {.sequence = theirs->sequence, .time_us = theirs->time_us};
    return theirs->any ? self->add(self, state, &theirs->value, &stamp, pool) : BRAID_OK;
}

static braid_value read_held(BRAID_UNUSED const braid_aggregate *self, void *state, BRAID_UNUSED braid_eval *eval)
{
    const holder *held = state;
    return held->any ? held->value : braid_null();
}

static void clear_holder(BRAID_UNUSED const braid_aggregate *self, void *state, braid_pool *pool)
{
    holder *held = state;
    braid_pool_disown(pool, held->value);
    memset(held, 0, sizeof *held);
}

static void save_holder(const braid_aggregate *self, const void *state, braid_buffer *out)
{
    const holder *held = state;
    braid_save_value(out, self->type, held->any ? held->value : braid_null());
    braid_save_word(out, (uint64_t)held->time_us);
    braid_save_word(out, held->sequence);
}

static braid_status restore_holder(const braid_aggregate *self, void *state, braid_snapshot *in, braid_pool *pool)
{
    const braid_value value = braid_load_value(in, self->type);
    braid_stamp stamp = {.time_us = (int64_t)braid_load_word(in)};
    stamp.sequence = braid_load_word(in);
    BRAID_TRY(braid_aggregate_restored(in));
    return self->add(self, state, &value, &stamp, pool);
}

/// Define the methods of an aggregate that takes `value`, with `stamp`, in place of `held` if it `wins`.
#define DEFINE_HOLDER(name, wins)                                                                          \
    static braid_status name##_add(const braid_aggregate *self, void *state, const braid_value *arguments, \
                                   const braid_stamp *stamp, braid_pool *pool)                             \
    {                                                                                                      \
        holder *held = state;                                                                              \
        const braid_value value = arguments[0];                                                            \
        return !value.is_null && (!held->any || (wins)) ? hold(self, held, value, stamp, pool) : BRAID_OK; \
    }                                                                                                      \
    static const braid_aggregate name##_methods = {.state_size = sizeof(holder),                           \
                                                   .add = name##_add,                                      \
                                                   .merge = merge_holders,                                 \
                                                   .clear = clear_holder,                                  \
                                                   .save = save_holder,                                    \
                                                   .restore = restore_holder}

DEFINE_HOLDER(greatest_bytes, braid_value_compare(BYTES, value, held->value) > 0);
DEFINE_HOLDER(least_bytes, braid_value_compare(BYTES, value, held->value) < 0);
DEFINE_HOLDER(first, is_earlier(stamp, held));
DEFINE_HOLDER(last, !is_earlier(stamp, held));

#define KEEPS(name, type, kind, reader)                                      \
    {                                                                        \
        name, type, {type}, &kind##_methods, reader, .ignores_repeats = true \
    }

const braid_aggregate_form braid_extreme_forms[] = {
    KEEPS("min", BIGINT, least_integer, read_least),
    KEEPS("min", DOUBLE, least_real, read_least),
    KEEPS("min", TIMESTAMP, least_integer, read_least),
    KEEPS("min", INTERVAL, least_integer, read_least),
    KEEPS("min", BOOLEAN, least_integer, read_least),
    KEEPS("min", TEXT, least_bytes, read_held),
    KEEPS("min", BYTES, least_bytes, read_held),
    KEEPS("max", BIGINT, greatest_integer, read_greatest),
    KEEPS("max", DOUBLE, greatest_real, read_greatest),
    KEEPS("max", TIMESTAMP, greatest_integer, read_greatest),
    KEEPS("max", INTERVAL, greatest_integer, read_greatest),
    KEEPS("max", BOOLEAN, greatest_integer, read_greatest),
    KEEPS("max", TEXT, greatest_bytes, read_held),
    KEEPS("max", BYTES, greatest_bytes, read_held),
    KEEPS("bool_and", BOOLEAN, least_integer, read_least),
    KEEPS("every", BOOLEAN, least_integer, read_least),
    KEEPS("bool_or", BOOLEAN, greatest_integer, read_greatest),
    KEEPS("first", ANY, first, read_held),
    KEEPS("last", ANY, last, read_held),
    {0},
};
