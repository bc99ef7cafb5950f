#include "search.h"

enum { LEAST_BIN_SHIFT = 6, SORTING_NS = 10 };

static void free_catches(braid_search *self)
{
    for (size_t hand = 0; hand < self->catch_count; hand++) {
        braid_catch *caught = &self->catches[hand];
        for (size_t bin = 0; bin < MOST_BINS; bin++)
            braid_free(caught->bins[bin].items);
        braid_free(caught->half_sorted.items);
        braid_free(caught->starts.items);
    }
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
    braid_free(self);
}

braid_correlator_figures braid_correlator_figures_of(const braid_correlator *self)
{
    return self->search->figures;
}

// ---- Before the sweep -----------------------------------------------------------------------------------------------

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
        for (size_t bin = 0; bin < MOST_BINS; bin++)
            caught->bins[bin].count = 0;
        caught->pairs = caught->candidates = 0;
        caught->failed = false;
    }
    return self->catches;
}

static bool enter_series(braid_search *self, const uint32_t *order)
{
    const braid_correlator *correlator = self->correlator;
    self->places = correlator->series.count - correlator->free_slots.count;
    for (self->bin_shift = LEAST_BIN_SHIFT; self->places >> self->bin_shift >= MOST_BINS;)
        self->bin_shift++;
    if (!braid_array_reserve(correlator->memory, &self->entrants, self->places))
        return false;
    self->entrants.count = 0;
    for (uint32_t place = 0; place < self->places; place++) {
        braid_series *series = &correlator->series.items[order[place]];
        series->place = place;
        if (series->takes_part)
            self->entrants.items[self->entrants.count++] = order[place];
    }
    return true;
}

// ---- After it -------------------------------------------------------------------------------------------------------

// Turn counts into the sums of those before them.
static void accumulate(uint32_t *counts, size_t places)
{
    for (uint32_t place = 0, sum = 0; place < places; place++) {
        sum += counts[place];
        counts[place] = sum - counts[place];
    }
}

#define EACH_CAUGHT(pair, search, bin)                                                                                \
    for (const braid_catch *caught = (search)->catches; caught < (search)->catches + (search)->catch_count; caught++) \
        for (size_t at = 0; at < caught->bins[bin].count && ((pair) = caught->bins[bin].items[at], true); at++)

// By counting: by `b`, and then by `a` without disturbing that. Neither is before the bin's first place.
static void sort_bin(void *job, size_t bin, size_t hand)
{
    braid_search *self = job;
    braid_memory *memory = self->correlator->memory;
    braid_catch *own = &self->catches[hand];
    const size_t count = self->bin_starts[bin + 1] - self->bin_starts[bin];
    const size_t first = bin << self->bin_shift, a_places = (size_t)1 << self->bin_shift,
                 b_places = self->places - first;
    own->failed = own->failed || count > UINT32_MAX || !braid_array_reserve(memory, &own->half_sorted, count) ||
                  !braid_array_reserve(memory, &own->starts, a_places + b_places);
    if (own->failed || !count)
        return;
    uint32_t *by_a = memset(own->starts.items, 0, (a_places + b_places) * sizeof *by_a), *by_b = by_a + a_places;
    braid_pair pair, *half_sorted = own->half_sorted.items, *sorted = self->sorted.items + self->bin_starts[bin];
    EACH_CAUGHT(pair, self, bin) {
        by_a[pair.a - first]++;
        by_b[pair.b - first]++;
    }
    accumulate(by_a, a_places);
    accumulate(by_b, b_places);
    EACH_CAUGHT(pair, self, bin)
        half_sorted[by_b[pair.b - first]++] = pair;
    for (size_t i = 0; i < count; i++)
        sorted[by_a[half_sorted[i].a - first]++] = half_sorted[i];
}

static braid_status gather(braid_search *self, braid_pairs *out)
{
    const size_t bins = (self->places >> self->bin_shift) + 1;
    size_t count = 0;
    for (size_t bin = 0; bin < bins; self->bin_starts[++bin] = count)
        for (size_t hand = 0; hand < self->catch_count; hand++)
            count += self->catches[hand].bins[bin].count;
    if (!braid_array_reserve(self->correlator->memory, &self->sorted, count))
        return BRAID_ERR_NO_MEMORY;
    braid_hands_run(self->hands, sort_bin, self, count ? bins : 0, (double)count * SORTING_NS);
    for (size_t hand = 0; hand < self->catch_count; hand++) {
        if (self->catches[hand].failed)
            return BRAID_ERR_NO_MEMORY;
        self->figures.candidates += self->catches[hand].candidates;
    }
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
