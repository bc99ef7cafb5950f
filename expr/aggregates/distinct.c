// DISTINCT: a set of the arguments seen, in front of the state of the aggregate itself, which is `data`.
#include "aggregate.h"

/// Entries stay in the order of their arrival, so merging or restoring them adds up just as they did.
typedef struct {
    braid_value *entries; ///< Each is one row's arguments, which own their bytes.
    uint32_t *slots;      ///< Twice `capacity`, probed linearly: an entry's number from 1, or 0.
    size_t count, capacity;
    alignas(16) char inner[];
} seen_set;

static const braid_value *entry_at(const braid_aggregate *self, const seen_set *set, size_t i)
{
    return set->entries + i * self->argument_count;
}

// The slot that has these arguments, or the empty one where they belong.
static uint32_t *find_slot(const braid_aggregate *self, const seen_set *set, const braid_value *arguments)
{
    braid_type types[MOST_PARAMETERS];
    for (size_t i = 0; i < self->argument_count; i++)
        types[i] = self->arguments[i]->type;
    const size_t mask = 2 * set->capacity - 1;
    size_t at = braid_row_hash(types, arguments, self->argument_count) & mask;
    while (set->slots[at] &&
           !braid_row_same(types, entry_at(self, set, set->slots[at] - 1), arguments, self->argument_count))
        at = (at + 1) & mask;
    return &set->slots[at];
}

// The entries and then the slots share one piece.
static size_t piece_size(const braid_aggregate *self, size_t capacity)
{
    return capacity * (self->argument_count * sizeof(braid_value) + 2 * sizeof(uint32_t));
}

static bool grow(const braid_aggregate *self, seen_set *set, braid_pool *pool)
{
    const size_t larger = BRAID_MAX(2 * set->capacity, 4);
    braid_value *entries = larger > UINT32_MAX ? NULL
                                               : braid_pool_enlarge(pool, set->entries, piece_size(self, set->capacity),
                                                                    piece_size(self, larger));
    if (!entries)
        return false;
    set->entries = entries;
    set->slots = memset(entries + larger * self->argument_count, 0, 2 * larger * sizeof *set->slots);
    set->capacity = larger;
    for (size_t i = 0; i < set->count; i++)
        *find_slot(self, set, entry_at(self, set, i)) = (uint32_t)i + 1;
    return true;
}

static void disown(braid_pool *pool, const braid_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        braid_pool_disown(pool, values[i]);
}

static braid_status add(const braid_aggregate *self, void *state, const braid_value *arguments,
                        const braid_stamp *stamp, braid_pool *pool)
{
    const braid_aggregate *inner = self->data;
    seen_set *set = state;
    if (arguments[0].is_null || arguments[self->argument_count - 1].is_null)
        return BRAID_OK;
    if (set->count == set->capacity && !grow(self, set, pool))
        return BRAID_ERR_NO_MEMORY;
    uint32_t *slot = find_slot(self, set, arguments);
    if (*slot)
        return BRAID_OK;
    braid_value *entry =
        memcpy(set->entries + set->count * self->argument_count, arguments, self->argument_count * sizeof *arguments);
    size_t owned = 0;
    while (owned < self->argument_count && braid_pool_own(pool, &entry[owned]))
        owned++;
    const braid_status status =
        owned < self->argument_count ? BRAID_ERR_NO_MEMORY : inner->add(inner, set->inner, arguments, stamp, pool);
    if (status == BRAID_OK)
        *slot = (uint32_t)++set->count;
    else
        disown(pool, entry, owned);
    return status;
}

static braid_status merge(const braid_aggregate *self, void *state, const void *other, braid_pool *pool)
{
    const seen_set *theirs = other;
    for (size_t i = 0; i < theirs->count; i++)
        BRAID_TRY(add(self, state, entry_at(self, theirs, i), &(braid_stamp){0}, pool));
    return BRAID_OK;
}

static braid_value result(const braid_aggregate *self, void *state, braid_eval *eval)
{
    const braid_aggregate *inner = self->data;
    return inner->result(inner, ((seen_set *)state)->inner, eval);
}

static void clear(const braid_aggregate *self, void *state, braid_pool *pool)
{
    const braid_aggregate *inner = self->data;
    seen_set *set = state;
    inner->clear(inner, set->inner, pool);
    disown(pool, set->entries, set->count * self->argument_count);
    if (set->capacity)
        braid_pool_give(pool, set->entries, piece_size(self, set->capacity));
    memset(set, 0, sizeof *set);
}

static void save(const braid_aggregate *self, const void *state, braid_buffer *out)
{
    const seen_set *set = state;
    braid_save_word(out, set->count);
    for (size_t i = 0; i < set->count * self->argument_count; i++)
        braid_save_value(out, self->arguments[i % self->argument_count]->type, set->entries[i]);
}

static braid_status restore(const braid_aggregate *self, void *state, braid_snapshot *in, braid_pool *pool)
{
    for (uint64_t left = braid_load_word(in); left && !in->damaged; left--) {
        braid_value arguments[MOST_PARAMETERS] = {0};
        for (size_t i = 0; i < self->argument_count; i++)
            arguments[i] = braid_load_value(in, self->arguments[i]->type);
        BRAID_TRY(add(self, state, arguments, &(braid_stamp){0}, pool));
    }
    return braid_aggregate_restored(in);
}

bool braid_aggregate_make_distinct(braid_arena *arena, braid_aggregate *aggregate)
{
    aggregate->data = braid_arena_copy(arena, aggregate, sizeof *aggregate);
    aggregate->state_size += sizeof(seen_set);
    aggregate->fingerprint = braid_hash_word(aggregate->fingerprint, true);
    aggregate->holistic = true;
    aggregate->add = add;
    aggregate->add_batch = NULL;
    aggregate->merge = merge;
    aggregate->result = result;
    aggregate->clear = clear;
    aggregate->save = save;
    aggregate->restore = restore;
    return aggregate->data != NULL;
}
