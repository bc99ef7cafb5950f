// median and percentile_cont, exactly. The values lie in two heaps that meet at the wanted rank, so a result after
// every row costs no more than the row did.
#include "aggregate.h"

/// A binary heap with its greatest key first.
typedef struct {
    uint64_t *keys;
    size_t count, capacity;
} heap;

/// Invariant: `low` has the order keys up to the wanted rank, rounded down; `high` has the complements of the rest.
typedef struct {
    heap low, high;
} halves;

static bool make_room(heap *h, braid_pool *pool)
{
    if (h->count < h->capacity)
        return true;
    const size_t larger = BRAID_MAX(2 * h->capacity, 4);
    uint64_t *keys = braid_pool_enlarge(pool, h->keys, h->capacity * sizeof *keys, larger * sizeof *keys);
    if (keys)
        *h = (heap){keys, h->count, larger};
    return keys != NULL;
}

static void push(heap *h, uint64_t key)
{
    size_t at = h->count++;
    for (; at && h->keys[(at - 1) / 2] < key; at = (at - 1) / 2)
        h->keys[at] = h->keys[(at - 1) / 2];
    h->keys[at] = key;
}

// The greatest of the heap's keys and `key`, leaving the others in the heap.
static uint64_t exchange(heap *h, uint64_t key)
{
    if (!h->count || h->keys[0] <= key)
        return key;
    const uint64_t greatest = h->keys[0];
    size_t at = 0;
    for (size_t child = 1; child < h->count; at = child, child = 2 * at + 1) {
        child += child + 1 < h->count && h->keys[child + 1] > h->keys[child];
        if (h->keys[child] <= key)
            break;
        h->keys[at] = h->keys[child];
    }
    h->keys[at] = key;
    return greatest;
}

// From 0, among `count` values.
static double rank_of(const braid_aggregate *self, size_t count)
{
    return *(const double *)self->data * (double)(count - 1);
}

static braid_status add_key(const braid_aggregate *self, halves *all, uint64_t key, braid_pool *pool)
{
    const bool low_grows = (size_t)rank_of(self, all->low.count + all->high.count + 1) >= all->low.count;
    if (!make_room(low_grows ? &all->low : &all->high, pool))
        return BRAID_ERR_NO_MEMORY;
    if (low_grows)
        push(&all->low, ~exchange(&all->high, ~key));
    else
        push(&all->high, ~exchange(&all->low, key));
    return BRAID_OK;
}

static size_t count_of(const halves *all)
{
    return all->low.count + all->high.count;
}

// The keys of the two heaps in turn, so that a state that takes them has few to move from one to the other.
static uint64_t key_at(const halves *all, size_t i)
{
    const size_t paired = BRAID_MIN(all->low.count, all->high.count);
    if (i < 2 * paired)
        return i % 2 ? ~all->high.keys[i / 2] : all->low.keys[i / 2];
    return all->low.count > paired ? all->low.keys[i - paired] : ~all->high.keys[i - paired];
}

static braid_status add(const braid_aggregate *self, void *state, const braid_value *arguments,
                        BRAID_UNUSED const braid_stamp *stamp, braid_pool *pool)
{
    return arguments[0].is_null ? BRAID_OK : add_key(self, state, braid_order_key(self->type, arguments[0]), pool);
}

static braid_status merge(const braid_aggregate *self, void *state, const void *other, braid_pool *pool)
{
    for (size_t i = 0; i < count_of(other); i++)
        BRAID_TRY(add_key(self, state, key_at(other, i), pool));
    return BRAID_OK;
}

static double between_reals(double low, double high, double part)
{
    if (low == high)
        return low;
    return isfinite(high - low) ? low + part * (high - low) : (1 - part) * low + part * high;
}

static braid_value interpolate(const braid_aggregate *self, void *state, BRAID_UNUSED braid_eval *eval)
{
    const halves *all = state;
    if (!all->low.count)
        return braid_null();
    const braid_value low = braid_order_value(self->type, all->low.keys[0]);
    const double part = rank_of(self, count_of(all)) - (double)(all->low.count - 1);
    if (part == 0)
        return low;
    const braid_value high = braid_order_value(self->type, ~all->high.keys[0]);
    if (self->type == DOUBLE)
        return braid_real(between_reals(low.real, high.real, part));
    const uint64_t gap = (uint64_t)high.integer - (uint64_t)low.integer, step = (uint64_t)rint(part * (double)gap);
    return braid_integer((int64_t)((uint64_t)low.integer + BRAID_MIN(step, gap)));
}

static void clear_heap(heap *h, braid_pool *pool)
{
    if (h->capacity)
        braid_pool_give(pool, h->keys, h->capacity * sizeof *h->keys);
    *h = (heap){0};
}

static void clear(BRAID_UNUSED const braid_aggregate *self, void *state, braid_pool *pool)
{
    halves *all = state;
    clear_heap(&all->low, pool);
    clear_heap(&all->high, pool);
}

static void save(BRAID_UNUSED const braid_aggregate *self, const void *state, braid_buffer *out)
{
    braid_save_word(out, count_of(state));
    for (size_t i = 0; i < count_of(state); i++)
        braid_save_word(out, key_at(state, i));
}

static braid_status restore(const braid_aggregate *self, void *state, braid_snapshot *in, braid_pool *pool)
{
    for (uint64_t left = braid_load_word(in); left && !in->damaged; left--)
        BRAID_TRY(add_key(self, state, braid_load_word(in), pool));
    return braid_aggregate_restored(in);
}

static const braid_aggregate methods = {.state_size = sizeof(halves),
                                        .holistic = true,
                                        .add = add,
                                        .merge = merge,
                                        .clear = clear,
                                        .save = save,
                                        .restore = restore};

const braid_aggregate_form braid_percentile_forms[] = {
    {"median", DOUBLE, {DOUBLE}, &methods, .read = interpolate},
    {"median", INTERVAL, {INTERVAL}, &methods, .read = interpolate},
    {"percentile_cont", DOUBLE, {DOUBLE, DOUBLE}, &methods, interpolate, .takes_fraction = true},
    {"percentile_cont", INTERVAL, {INTERVAL, DOUBLE}, &methods, interpolate, .takes_fraction = true},
    {0},
};
