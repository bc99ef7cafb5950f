// An MJoin written for the benchmark's star and nothing else, as a careful C programmer would: no allocation, no NULLs,
// no locks, and each probe prefetched. A key's candidates lie side by side, and distances are scanned in vectors.
#include "bench.h"

typedef struct {
    int64_t key;
    uint32_t first, count; // Its rows are a ring of `candidates`, in its own stretch of the input's columns.
    uint32_t base;
    bool used;
} slot;

typedef struct {
    slot *slots;
    uint32_t *free_bases;
    size_t free_count;
    int64_t *arrivals; // The keys of the window's rows, as a ring.
    uint64_t count, window;
    int64_t *ids;
    double *xs, *ys;
} side;

typedef struct {
    bench_contender base;
    bench_star star;
    uint64_t steps;
    size_t mask;
    side *sides;
    void (*on_result)(bench_contender *self, const int64_t *ids);
} join;

static inline size_t home_of(const join *self, int64_t key)
{
    return (uint64_t)key * 0x9E3779B97F4A7C15ULL >> 32 & self->mask;
}

static inline slot *find(const join *self, const side *in, int64_t key)
{
    size_t at = home_of(self, key);
    while (in->slots[at].used && in->slots[at].key != key)
        at = (at + 1) & self->mask;
    return &in->slots[at];
}

static inline void evict(const join *self, side *in, int64_t key)
{
    slot *hole = find(self, in, key);
    hole->first = (hole->first + 1) & (uint32_t)(self->star.candidates - 1);
    if (--hole->count)
        return;
    in->free_bases[in->free_count++] = hole->base;
    for (size_t at = (size_t)(hole - in->slots + 1) & self->mask; in->slots[at].used; at = (at + 1) & self->mask) {
        if (((at - home_of(self, in->slots[at].key)) & self->mask) >=
            ((at - (size_t)(hole - in->slots)) & self->mask)) {
            *hole = in->slots[at];
            hole = &in->slots[at];
        }
    }
    hole->used = false;
}

static inline void insert(const join *self, side *in, const bench_star_row *row, int64_t id)
{
    int64_t *arrival = &in->arrivals[in->count & (in->window - 1)];
    if (in->count++ >= in->window)
        evict(self, in, *arrival);
    *arrival = row->key;
    slot *home = find(self, in, row->key);
    if (!home->used)
        *home = (slot){.key = row->key, .base = in->free_bases[--in->free_count], .used = true};
    const size_t at = home->base + ((home->first + home->count++) & (self->star.candidates - 1));
    in->ids[at] = id;
    if (in->xs) {
        in->xs[at] = row->x;
        in->ys[at] = row->y;
    }
}

// The one candidate that is near, or -1.
BRAID_VECTOR_CLONES static int64_t scan(const double *xs, const double *ys, int64_t count, double x, double y)
{
    int64_t found = -1;
    for (int64_t i = 0; i < count; i++)
        found = fabs(xs[i] - x) + fabs(ys[i] - y) < BENCH_NEAR ? i : found;
    return found;
}

// Every probe of these workloads has at most one match. The tests are between the hub and each of the others.
static inline bool probe(const join *self, size_t input, const bench_star_row *hub, int64_t *id)
{
    const side *in = &self->sides[input];
    const slot *home = find(self, in, hub->key);
    if (!home->used)
        return false;
    int64_t at = 0;
    if (self->star.cost_ns > 0)
        at = bench_work(in->ys[home->base], self->steps) < (self->star.pass > 0 ? self->star.pass : 1) ? 0 : -1;
    else if (self->star.candidates > 1)
        at = scan(in->xs + home->base, in->ys + home->base, home->count, hub->x, hub->y);
    *id = in->ids[home->base + BRAID_MAX(at, 0)];
    return at >= 0;
}

// A row that is not the hub's first meets the hub's one row, which then stands for it.
static inline bool meet_hub(const join *self, bench_star_row *row, int64_t *id)
{
    const side *in = self->sides;
    const slot *home = find(self, in, row->key);
    if (!home->used)
        return false;
    const size_t at = home->base + home->first;
    const bool holds = self->star.cost_ns > 0
                           ? bench_work(row->y, self->steps) < (self->star.pass > 0 ? self->star.pass : 1)
                           : fabs(in->xs[at] - row->x) + fabs(in->ys[at] - row->y) < BENCH_NEAR;
    *id = in->ids[at];
    row->x = in->xs[at];
    row->y = in->ys[at];
    return holds;
}

static inline void push_row(join *self, uint64_t n)
{
    const bench_star_row row = bench_star_row_at(&self->star, n);
    const bool via_hub = row.input && bench_star_has_hub(&self->star);
    bench_star_row known = row;
    int64_t ids[BRAID_MAX_JOIN_INPUTS];
    for (size_t i = 0; i < self->star.inputs; i++)
        __builtin_prefetch(&self->sides[i].slots[home_of(self, row.key)]);
    bool all = !via_hub || meet_hub(self, &known, ids);
    for (size_t i = via_hub; all && i < self->star.inputs; i++)
        all = i == row.input || probe(self, i, &known, &ids[i]);
    ids[row.input] = (int64_t)n;
    if (all)
        self->on_result(&self->base, ids);
    insert(self, &self->sides[row.input], &row, (int64_t)n);
}

static void push(bench_contender *contender, uint64_t row)
{
    join *self = (join *)contender;
    push_row(self, bench_star_filling(&self->star) + (contender->prepare ? 2 * row + 1 : row));
}

static void push_between(bench_contender *contender, uint64_t row)
{
    join *self = (join *)contender;
    push_row(self, bench_star_filling(&self->star) + 2 * row);
}

static void on_result(bench_contender *self, const int64_t *ids)
{
    bench_answer(self, (uint64_t)ids[0]);
}

static void release(bench_contender *contender)
{
    join *self = (join *)contender;
    for (side *in = self->sides; in < self->sides + self->star.inputs; in++) {
        void *const blocks[] = {in->slots, in->free_bases, in->arrivals, in->ids, in->xs, in->ys};
        for (size_t i = 0; i < BRAID_COUNT(blocks); i++)
            braid_free(blocks[i]);
    }
    braid_free(self->sides);
    braid_free(self);
}

static void make_side(side *in, const bench_star *star, size_t window)
{
    const size_t keys = star->window / star->candidates;
    const bool has_hub = bench_star_has_hub(star);
    *in = (side){.slots = bench_allocate(4 * keys * sizeof(slot)),
                 .free_bases = bench_allocate(keys * sizeof(uint32_t)),
                 .arrivals = bench_allocate(star->window * sizeof(int64_t)),
                 .window = window,
                 .ids = bench_allocate(star->window * sizeof(int64_t)),
                 .xs = has_hub ? bench_allocate(star->window * sizeof(double)) : NULL,
                 .ys = has_hub ? bench_allocate(star->window * sizeof(double)) : NULL};
    for (; in->free_count < keys; in->free_count++)
        in->free_bases[in->free_count] = (uint32_t)(in->free_count * star->candidates);
}

bench_contender *bench_star_by_hand(bench_star star)
{
    const bool has_hub = bench_star_has_hub(&star);
    const size_t keys = star.window / star.candidates;
    join *self = bench_allocate(sizeof *self);
    *self = (join){.base = {.prepare = has_hub ? push_between : NULL, .push = push, .release = release},
                   .star = star,
                   .steps = bench_steps_for(star.cost_ns),
                   .mask = 4 * keys - 1,
                   .sides = bench_allocate(star.inputs * sizeof(side)),
                   .on_result = on_result};
    for (size_t i = 0; i < star.inputs; i++)
        make_side(&self->sides[i], &star, has_hub && i == 0 ? 1 : star.window);
    for (uint64_t n = 0; n < bench_star_filling(&star); n++)
        push_row(self, n);
    return &self->base;
}
