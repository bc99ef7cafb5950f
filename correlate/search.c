#include "search.h"

enum { ITEMS_WANTED = 32, MOST_ROWS_PER_ITEM = 4 };

static void free_catches(braid_search *self)
{
    for (size_t hand = 0; hand < self->catch_count; hand++)
        braid_free(self->catches[hand].pairs.items);
    braid_free(self->catches);
}

void braid_search_free(braid_search *self)
{
    if (!self)
        return;
    free_catches(self);
    braid_grid_free(self->grid);
    braid_dense_free(self->dense);
    braid_free(self->entrants.items);
    braid_free(self->sorted.items);
    braid_free(self->half_sorted.items);
    braid_free(self->starts.items);
    braid_free(self);
}

braid_correlator_figures braid_correlator_figures_of(const braid_correlator *self)
{
    return self->search->figures;
}

// ---- Sweeping -------------------------------------------------------------------------------------------------------

static void judge_pair(braid_search *self, braid_catch *caught, uint32_t row, uint32_t column)
{
    const braid_correlator *correlator = self->correlator;
    const braid_series *x = &correlator->series.items[row], *y = &correlator->series.items[column];
    const double r = correlator->class->judge(correlator, x->state, y->state, self->threshold);
    caught->candidates++;
    if (fabs(r) >= self->threshold && !caught->failed)
        caught->failed =
            !braid_array_push(correlator->memory, &caught->pairs,
                              (braid_pair){BRAID_MIN(x->place, y->place), BRAID_MAX(x->place, y->place), r});
}

void braid_search_judge(braid_search *self, size_t hand, const uint32_t *rows, const uint32_t *columns,
                        const braid_hits *hits)
{
    for (size_t word = 0; word < BRAID_COUNT(hits->words); word++)
        BRAID_EACH_BIT(bit, hits->words[word]) {
            const size_t row = bit % PANEL, column = word * 4 + bit / PANEL;
            if (rows != columns || row < column)
                judge_pair(self, &self->catches[hand], rows[row], columns[column]);
        }
}

typedef struct {
    braid_search *search;
    braid_panel_visitor *visit;
    size_t panels, rows_per_item;
} sweep;

static void sweep_rows(void *job, size_t item, size_t hand)
{
    const sweep *self = job;
    const size_t first = item * self->rows_per_item;
    for (size_t column = first; column < self->panels; column++)
        for (size_t row = first; row < BRAID_MIN(first + self->rows_per_item, column + 1); row++)
            self->visit(self->search, row, column, hand);
}

void braid_search_sweep(braid_search *self, size_t panels, braid_panel_visitor *visit, double cost_ns)
{
    const size_t rows = BRAID_MIN(panels / ITEMS_WANTED + 1, (size_t)MOST_ROWS_PER_ITEM);
    braid_hands_run(self->hands, sweep_rows, &(sweep){self, visit, panels, rows}, (panels + rows - 1) / rows, cost_ns);
}

// ---- Before and after -----------------------------------------------------------------------------------------------

static size_t count_series(const braid_correlator *correlator)
{
    return correlator->series.count - correlator->free_slots.count;
}

static bool empty_catches(braid_search *self)
{
    const size_t count = BRAID_MAX(self->hands.count, 1);
    if (self->catch_count < count) {
        free_catches(self);
        self->catches = braid_allocate_lines(self->correlator->memory, count * sizeof *self->catches);
        self->catch_count = self->catches ? count : 0;
    }
    for (size_t hand = 0; hand < self->catch_count; hand++) {
        braid_catch *caught = &self->catches[hand];
        caught->pairs.count = caught->candidates = 0;
        caught->failed = false;
    }
    return self->catches;
}

static bool enter_series(braid_search *self, const uint32_t *order)
{
    const braid_correlator *correlator = self->correlator;
    if (!braid_array_reserve(correlator->memory, &self->entrants, count_series(correlator)))
        return false;
    self->entrants.count = 0;
    for (uint32_t place = 0; place < count_series(correlator); place++) {
        braid_series *series = &correlator->series.items[order[place]];
        series->place = place;
        if (series->takes_part)
            self->entrants.items[self->entrants.count++] = order[place];
    }
    return true;
}

// Turn counts into the sums of those before them.
static void accumulate(size_t *counts, size_t places)
{
    for (size_t place = 0, sum = 0; place < places; place++) {
        sum += counts[place];
        counts[place] = sum - counts[place];
    }
}

#define EACH_CAUGHT(pair, search)                                                                                     \
    for (const braid_catch *caught = (search)->catches; caught < (search)->catches + (search)->catch_count; caught++) \
        for (size_t at = 0; at < caught->pairs.count && ((pair) = caught->pairs.items[at], true); at++)

// By counting: by `b`, and then by `a` without disturbing that.
static braid_status sort_pairs(braid_search *self, size_t count)
{
    braid_memory *memory = self->correlator->memory;
    const size_t places = count_series(self->correlator);
    if (!braid_array_reserve(memory, &self->sorted, count) || !braid_array_reserve(memory, &self->half_sorted, count) ||
        !braid_array_reserve(memory, &self->starts, 2 * places))
        return BRAID_ERR_NO_MEMORY;
    size_t *by_a = memset(self->starts.items, 0, 2 * places * sizeof *by_a), *by_b = by_a + places;
    braid_pair pair;
    EACH_CAUGHT(pair, self) {
        by_a[pair.a]++;
        by_b[pair.b]++;
    }
    accumulate(by_a, places);
    accumulate(by_b, places);
    EACH_CAUGHT(pair, self)
        self->half_sorted.items[by_b[pair.b]++] = pair;
    for (size_t i = 0; i < count; i++)
        self->sorted.items[by_a[self->half_sorted.items[i].a]++] = self->half_sorted.items[i];
    return BRAID_OK;
}

static braid_status gather(braid_search *self, braid_pairs *out)
{
    size_t count = 0;
    for (size_t hand = 0; hand < self->catch_count; hand++) {
        if (self->catches[hand].failed)
            return BRAID_ERR_NO_MEMORY;
        count += self->catches[hand].pairs.count;
        self->figures.candidates += self->catches[hand].candidates;
    }
    if (count)
        BRAID_TRY(sort_pairs(self, count));
    self->figures.pairs += count;
    *out = (braid_pairs){self->sorted.items, count};
    return BRAID_OK;
}

braid_status braid_correlator_pairs(braid_correlator *self, braid_hands hands, const uint32_t *order, double threshold,
                                    braid_pairs *out)
{
    braid_search *search = self->search;
    search->hands = hands;
    search->threshold = threshold;
    if (!empty_catches(search) || !enter_series(search, order))
        return BRAID_ERR_NO_MEMORY;
    if (self->spec.method == BRAID_CORRELATE_EXACT)
        braid_dense_decide(search);
    search->figures.windows++;
    search->figures.dense_windows += search->dense != NULL;
    if (search->dense)
        braid_dense_search(search);
    else if (search->entrants.count > 1)
        BRAID_TRY(braid_grid_search(search));
    return gather(search, out);
}
