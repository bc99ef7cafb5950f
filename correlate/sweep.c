// Going through all pairs of panels. Judging is bound by memory, so an item is a band of rows, whose profiles stay in
// the second cache, against some columns; and the hits are listed by their column's series, which is fetched only once.
#include "search.h"

enum { BAND = 16, BAND_SERIES = BAND * PANEL, CHUNKS_WANTED = 8, WIDEST_CHUNK = 32, MOST_PREFETCHED = 512 };
enum { ITEM_SERIES = BAND_SERIES + WIDEST_CHUNK * PANEL, LISTED_AT_ONCE = 4 };

typedef struct {
    braid_search *search;
    braid_sweep sweep;
    size_t panels, chunk_width, chunks;
} job;

/// An item's series, and its hits that wait to be judged. The band's come first, and then the columns' that have hits.
typedef struct {
    const braid_search *search;
    braid_catch *caught;
    size_t series_count, pick_count;
    const void *profiles[ITEM_SERIES];
    uint32_t places[ITEM_SERIES];
    braid_suspect_pair picks[MOST_PICKS + LISTED_AT_ONCE];
} docket;

/// One series' hits in a band: a bit for each row.
typedef union {
    uint16_t panels[BAND];
    uint64_t words[BAND / 4];
} column_hits;

static size_t enter(docket *self, braid_swept_series entry)
{
    self->profiles[self->series_count] = entry.profile;
    self->places[self->series_count] = entry.place;
    return self->series_count++;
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
}

static void judge_picks(docket *self)
{
    const braid_search *search = self->search;
    double r[MOST_PICKS];
    braid_trial trial = {self->profiles, self->picks, self->pick_count, search->threshold};
    search->correlator->class->judge(search->correlator, &trial, r);
    size_t kept = 0;
    for (size_t i = 0; i < trial.count; i++) {
        const double found = r[kept] = r[i];
        self->picks[kept] = self->picks[i];
        kept += fabs(found) >= trial.threshold;
    }
    for (size_t i = 0; i < kept; i++)
        catch_pair(search, self->caught, self->places[self->picks[i].x], self->places[self->picks[i].y], r[i]);
    self->caught->candidates += self->pick_count;
    self->caught->pairs += kept;
    self->pick_count = 0;
}

// A few at a time, even if that runs past the last, since a branch for each could not be foreseen.
BRAID_VECTOR_CLONES
static void list_hits(docket *self, size_t x, const column_hits *hits)
{
    for (size_t word = 0; word < BRAID_COUNT(hits->words); word++) {
        uint64_t bits = hits->words[word];
        braid_suspect_pair *pick = self->picks + self->pick_count;
        self->pick_count += (size_t)__builtin_popcountll(bits);
        do {
#pragma GCC unroll 4
            for (size_t i = 0; i < LISTED_AT_ONCE; i++, bits &= bits - 1)
                *pick++ = (braid_suspect_pair){(uint16_t)x,
                                               (uint16_t)(word * 64 + (size_t)__builtin_ctzll(bits | 1ULL << 63))};
        } while (bits);
    }
}

static void sweep_column(const job *self, docket *waiting, size_t first_row, size_t column)
{
    const braid_method_sizes sizes = self->search->correlator->sizes;
    column_hits found[PANEL];
    const uint64_t lanes = find_hits(self, first_row, column, found);
    BRAID_EACH_BIT(lane, lanes) {
        const size_t x = enter(waiting, self->sweep.entries[column * PANEL + lane]);
        braid_prefetch_bytes(waiting->profiles[x], BRAID_MIN(sizes.state - sizes.profile_at, (size_t)MOST_PREFETCHED));
        if (waiting->pick_count + BAND_SERIES > MOST_PICKS)
            judge_picks(waiting);
        list_hits(waiting, x, &found[lane]);
    }
}

static void sweep_item(void *user, size_t item, size_t hand)
{
    const job *self = user;
    const size_t first_row = item / self->chunks * BAND, first = first_row + item % self->chunks * self->chunk_width;
    if (first >= self->panels)
        return;
    docket waiting;
    waiting.search = self->search;
    waiting.caught = &self->search->catches[hand];
    waiting.series_count = waiting.pick_count = 0;
    for (size_t i = first_row * PANEL; i < BRAID_MIN((first_row + BAND) * PANEL, self->sweep.count); i++)
        enter(&waiting, self->sweep.entries[i]);
    for (size_t column = first; column < BRAID_MIN(first + self->chunk_width, self->panels); column++)
        sweep_column(self, &waiting, first_row, column);
    judge_picks(&waiting);
}

void braid_search_sweep(braid_search *search, braid_sweep sweep)
{
    const size_t panels = braid_panels_for(sweep.count),
                 width = BRAID_MIN(panels / CHUNKS_WANTED + 1, (size_t)WIDEST_CHUNK);
    job self = {search, sweep, panels, width, (panels + width - 1) / width};
    braid_hands_run(search->hands, sweep_item, &self, (panels + BAND - 1) / BAND * self.chunks,
                    (double)sweep.count * (double)sweep.count / 2 * sweep.cost_ns);
}
