// Going through all pairs of panels. Judging is bound by memory, so an item is a band of rows, whose profiles stay in
// the second cache, against some columns; and each column's series is judged against all its hits in the band at once.
#include "search.h"

enum { BAND = 16, BAND_SERIES = BAND * PANEL, CHUNKS_WANTED = 8, WIDEST_CHUNK = 32, MOST_PREFETCHED = 4096 };

typedef struct {
    braid_search *search;
    braid_sweep sweep;
    size_t panels, chunk_width, chunks;
} job;

typedef struct {
    size_t first; ///< Its first panel.
    const void *profiles[BAND_SERIES];
    uint32_t places[BAND_SERIES];
} band;

/// One series' hits in a band: a bit for each row.
typedef union {
    uint16_t panels[BAND];
    uint64_t words[BAND / 4];
} column_hits;

static void fill_band(const job *self, band *rows)
{
    const braid_correlator *correlator = self->search->correlator;
    const uint32_t *slots = self->sweep.slots + rows->first * PANEL;
    for (size_t i = 0; i < BRAID_MIN(self->sweep.count - rows->first * PANEL, (size_t)BAND_SERIES); i++) {
        rows->profiles[i] = correlator->series.items[slots[i]].state ? braid_profile_of(correlator, slots[i]) : NULL;
        rows->places[i] = correlator->series.items[slots[i]].place;
    }
}

// Gives a bit for each series of the column that has a hit. In a panel against itself, each pair counts once.
static uint64_t find_hits(const job *self, size_t first_row, size_t column, column_hits *found)
{
    braid_hits any = {0};
    memset(found, 0, PANEL * sizeof *found);
    for (size_t row = first_row; row < BRAID_MIN(first_row + BAND, column + 1); row++) {
        braid_hits hits;
        if (!self->sweep.visit(self->search, row, column, &hits) || !memcmp(&hits, &(braid_hits){0}, sizeof hits))
            continue;
        for (size_t lane = 0; row == column && lane < PANEL; lane++)
            hits.rows[lane] &= (uint16_t)((1U << lane) - 1);
        for (size_t lane = 0; lane < PANEL; lane++)
            any.rows[lane] |= hits.rows[lane];
#pragma GCC unroll 16
        for (size_t lane = 0; lane < PANEL; lane++)
            found[lane].panels[row - first_row] = hits.rows[lane];
    }
    uint64_t lanes = 0;
    for (size_t lane = 0; lane < PANEL; lane++)
        lanes |= (uint64_t)(any.rows[lane] != 0) << lane;
    return lanes;
}

static void catch_pair(const braid_search *search, braid_catch *caught, uint32_t x, uint32_t y, double r)
{
    const braid_pair pair = {BRAID_MIN(x, y), BRAID_MAX(x, y), r};
    caught->failed = caught->failed ||
                     !braid_array_push(search->correlator->memory, &caught->bins[pair.a >> search->bin_shift], pair);
    caught->pairs++;
}

static void judge_series(const braid_search *search, braid_catch *caught, const band *rows, uint32_t slot,
                         const column_hits *hits)
{
    const braid_correlator *correlator = search->correlator;
    uint16_t picks[BAND_SERIES];
    double r[BAND_SERIES];
    braid_trial trial = {braid_profile_of(correlator, slot), rows->profiles, picks, 0, search->threshold};
    for (size_t word = 0; word < BRAID_COUNT(hits->words); word++)
        BRAID_EACH_BIT(bit, hits->words[word])
            picks[trial.count++] = (uint16_t)(word * 64 + bit);
    caught->candidates += trial.count;
    correlator->class->judge(correlator, &trial, r);
    for (size_t i = 0; i < trial.count; i++)
        if (fabs(r[i]) >= search->threshold)
            catch_pair(search, caught, rows->places[picks[i]], correlator->series.items[slot].place, r[i]);
}

static void sweep_column(const job *self, braid_catch *caught, const band *rows, size_t column)
{
    const braid_correlator *correlator = self->search->correlator;
    const size_t profile_bytes =
        BRAID_MIN(correlator->sizes.state - correlator->sizes.profile_at, (size_t)MOST_PREFETCHED);
    const uint32_t *slots = self->sweep.slots + column * PANEL;
    column_hits found[PANEL];
    for (uint64_t lanes = find_hits(self, rows->first, column, found); lanes;) {
        const int lane = __builtin_ctzll(lanes);
        lanes &= lanes - 1;
        if (lanes)
            braid_prefetch_bytes(braid_profile_of(correlator, slots[__builtin_ctzll(lanes)]), profile_bytes);
        judge_series(self->search, caught, rows, slots[lane], &found[lane]);
    }
}

static void sweep_item(void *user, size_t item, size_t hand)
{
    const job *self = user;
    band rows;
    rows.first = item / self->chunks * BAND;
    const size_t first = rows.first + item % self->chunks * self->chunk_width;
    if (first < self->panels)
        fill_band(self, &rows);
    for (size_t column = first; column < BRAID_MIN(first + self->chunk_width, self->panels); column++)
        sweep_column(self, &self->search->catches[hand], &rows, column);
}

void braid_search_sweep(braid_search *search, braid_sweep sweep)
{
    const size_t panels = braid_panels_for(sweep.count),
                 width = BRAID_MIN(panels / CHUNKS_WANTED + 1, (size_t)WIDEST_CHUNK);
    job self = {search, sweep, panels, width, (panels + width - 1) / width};
    braid_hands_run(search->hands, sweep_item, &self, (panels + BAND - 1) / BAND * self.chunks,
                    (double)sweep.count * (double)sweep.count / 2 * sweep.cost_ns);
}
