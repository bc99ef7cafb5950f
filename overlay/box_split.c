// Where to divide a set of boxes. Nothing is known of the points to come, so the boxes' own ends stand in for them.
// That needs no measure of distance, and so works alike for every type, for open ends and for crowded values.
#include "box_tree.h"

enum { SAMPLES = 24 };

typedef struct {
    size_t axis;
    bool by_high;
} ordering;

static uint64_t key_of(const braid_box_entry *entry, ordering by)
{
    return by.by_high ? entry->bounds.ranks[by.axis].high : entry->bounds.ranks[by.axis].low;
}

static void swap(braid_keyed_entry *a, braid_keyed_entry *b)
{
    const braid_keyed_entry kept = *a;
    *a = *b;
    *b = kept;
}

static void put_least_first(braid_keyed_entry *entries, size_t count, size_t first, ordering by)
{
    for (size_t i = 0; i < count; i++)
        entries[i].key = key_of(entries[i].entry, by);
    for (size_t start = 0, end = count; start < first && first < end;) {
        const uint64_t pivot = entries[start + braid_hash_word(start, end) % (end - start)].key;
        size_t less = start, more = end;
        for (size_t at = start; at < more;) {
            if (entries[at].key > pivot)
                swap(&entries[at], &entries[--more]);
            else if (entries[at++].key < pivot)
                swap(&entries[at - 1], &entries[less++]);
        }
        if (first <= less)
            end = less;
        else
            start = more;
    }
}

static braid_ranks span_of(const braid_keyed_entry *entries, size_t count, size_t axis)
{
    braid_ranks span = {UINT64_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        const braid_ranks ranks = entries[i].entry->bounds.ranks[axis];
        span = (braid_ranks){BRAID_MIN(span.low, ranks.low), BRAID_MAX(span.high, ranks.high)};
    }
    return span;
}

// How many of the two halves a point can expect to miss.
static double rate(braid_keyed_entry *sample, size_t count, ordering by)
{
    put_least_first(sample, count, count / 2, by);
    const braid_ranks a = span_of(sample, count / 2, by.axis);
    const braid_ranks b = span_of(sample + count / 2, count - count / 2, by.axis);
    int points = 0, misses = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const uint64_t end = key_of(sample[i / 2].entry, (ordering){by.axis, i % 2});
        if (end && end < UINT64_MAX) {
            points++;
            misses += (end < a.low || end > a.high) + (end < b.low || end > b.high);
        }
    }
    return points ? (double)misses / points : 0;
}

static ordering choose_ordering(const braid_keyed_entry *entries, size_t count, unsigned turn)
{
    braid_keyed_entry sample[SAMPLES];
    const size_t size = BRAID_MIN(count, SAMPLES);
    unsigned axes = 0;
    for (size_t i = 0; i < size; i++) {
        sample[i] = entries[i * count / size];
        axes |= sample[i].entry->axes;
    }
    const size_t span = axes ? 32 - (size_t)__builtin_clz(axes) : 0;
    ordering best = {0};
    double best_rate = -1;
    for (size_t i = 0; i < 2 * span; i++) {
        const ordering by = {(turn + i / 2) % span, i % 2};
        const double rated = axes >> by.axis & 1 ? rate(sample, size, by) : -1;
        best = rated > best_rate ? by : best;
        best_rate = BRAID_MAX(best_rate, rated);
    }
    return best;
}

void braid_entries_split(braid_keyed_entry *entries, size_t count, size_t first, unsigned turn)
{
    put_least_first(entries, count, first, choose_ordering(entries, count, turn));
}
