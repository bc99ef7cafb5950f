// The exact method's way with series that sketches say little about: a matrix of all cross-products, to which the new
// points are added and from which the old ones are taken.
//
// It is in single precision and only names candidates. Each series is centred and scaled as it was when the matrix was
// built, and carries a bound on the rounding that its row has gathered, by which its threshold is lowered. A series
// that is new or has leapt is a candidate with all others. The matrix is built again once such waste has cost as much.
#include "exact.h"
#include "search.h"

enum { DEPTH = 128, FEWEST_SERIES = 2 * PANEL, SAMPLES = MOST_PICKS / 2 };

/// Costs, in multiplications of the matrix: of scanning a pair, and of judging one, for each point.
enum { SCAN_COST = 24, JUDGING_COST = 3 };

#define MULTIPLICATION_NS 0.02
#define LARGEST_SCALED 1e4

typedef struct {
    bool trusted;
    double origin, mean, length; ///< Of its window when the matrix was built.
    double energy;               ///< The sum of the squares of its scaled points.
    double error;                ///< Two series' product is off by at most the geometric mean of these.
} member;

/// One pass over the matrix.
typedef struct {
    size_t first, count; ///< The points of the ring that it brings up to date.
    bool replaces;       ///< They had values in the matrix before.
    bool is_last;
} pass;

struct braid_dense {
    size_t panels;
    uint64_t steps; ///< At the last search.
    uint64_t waste; ///< Candidates that have failed since it was built.
    bool is_built;
    pass now;
    member *members;             ///< By slot.
    braid_swept_series *entries; ///< By slot.
    braid_lanes *points;         ///< For each panel: the scaled rings that the matrix stands for.
    braid_lanes *left, *right;   ///< For each panel: DEPTH rows, whose product this pass adds.
    braid_scale_panel *scales;
    braid_tile *tiles; ///< The upper triangle, column by column.
};

void braid_dense_free(braid_dense *self)
{
    braid_free(self);
}

void braid_dense_forget(braid_dense *self, uint32_t slot)
{
    if (self && slot < self->panels * PANEL)
        self->members[slot].trusted = false;
}

static size_t count_tiles(size_t panels)
{
    return panels * (panels + 1) / 2;
}

// ---- Whether to have one --------------------------------------------------------------------------------------------

// Only half of what is left, for the pairs and the other queries need some too.
static bool can_spare(const braid_memory *memory, size_t size)
{
    size_t limit = SIZE_MAX, used = 0;
    for (; memory; memory = memory->parent) {
        limit = memory->limit_bytes ? BRAID_MIN(limit, memory->limit_bytes) : limit;
        used = atomic_load_explicit(&memory->used_bytes, memory_order_relaxed);
    }
    return used < limit && size < (limit - used) / 2;
}

static braid_dense *new_dense(const braid_correlator *correlator, size_t panels)
{
    const size_t head = braid_round_up(sizeof(braid_dense), BRAID_CACHE_LINE), points = correlator->spec.points;
    const size_t per_panel = (points + (size_t)2 * DEPTH) * sizeof(braid_lanes) + sizeof(braid_scale_panel) +
                             PANEL * (sizeof(member) + sizeof(braid_swept_series));
    const size_t size = head + panels * per_panel + count_tiles(panels) * sizeof(braid_tile);
    braid_dense *self = can_spare(correlator->memory, size) ? braid_allocate_lines(correlator->memory, size) : NULL;
    if (!self)
        return NULL;
    self->panels = panels;
    self->tiles = (void *)((char *)self + head);
    self->points = (void *)(self->tiles + count_tiles(panels));
    self->left = self->points + panels * points;
    self->right = self->left + panels * DEPTH;
    self->scales = (void *)(self->right + panels * DEPTH);
    self->members = (void *)(self->scales + panels);
    self->entries = (void *)(self->members + panels * PANEL);
    return self;
}

// The share of pairs that pruning would leave to be judged point by point.
static double sample_survivors(const braid_search *search)
{
    const braid_correlator *correlator = search->correlator;
    const uint32_t *slots = search->entrants.items;
    const size_t count = search->entrants.count;
    const void *profiles[2 * SAMPLES];
    braid_suspect_pair picks[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) {
        const uint64_t bits = braid_hash_word(correlator->absorbed, i);
        const size_t x = (bits >> 32) * count >> 32, y = (bits & UINT32_MAX) * (count - 1) >> 32;
        profiles[2 * i] = braid_profile_of(correlator, slots[x]);
        profiles[2 * i + 1] = braid_profile_of(correlator, slots[y + (y >= x)]);
        picks[i] = (braid_suspect_pair){(uint16_t)(2 * i), (uint16_t)(2 * i + 1)};
    }
    braid_trial trial = {profiles, picks, SAMPLES, search->threshold};
    braid_exact_sift(correlator, &trial);
    return (double)trial.count / SAMPLES;
}

// A matrix costs much to build, so it has to promise twice as much before it is made as to be kept.
static bool matrix_pays(const braid_search *search)
{
    const braid_correlation *spec = &search->correlator->spec;
    if (search->entrants.count < FEWEST_SERIES)
        return false;
    const double idle = (double)search->correlator->series.count / (double)search->entrants.count;
    const double update = (double)(BRAID_MIN(2 * spec->every, spec->points) + SCAN_COST) * idle * idle;
    return sample_survivors(search) * JUDGING_COST * (double)spec->points > (search->dense ? update : 2 * update);
}

void braid_dense_decide(braid_search *search)
{
    const size_t panels = braid_panels_for(search->correlator->series.count);
    const bool pays = matrix_pays(search), is_outgrown = search->dense && search->dense->panels < panels;
    if (is_outgrown || !pays) {
        braid_dense_free(search->dense);
        search->dense = NULL;
    }
    if (pays && !search->dense)
        search->dense = new_dense(search->correlator, is_outgrown ? panels + panels / 16 : panels);
}

// ---- Bringing it up to date -----------------------------------------------------------------------------------------

// Its ring is NULL unless the slot has a series that takes part.
static braid_exact_window window_at(const braid_correlator *correlator, size_t slot)
{
    if (slot >= correlator->series.count || !correlator->series.items[slot].takes_part)
        return (braid_exact_window){0};
    return braid_exact_window_of(correlator, braid_profile_of(correlator, slot));
}

static void start_afresh(braid_search *search)
{
    braid_dense *self = search->dense;
    for (size_t slot = 0; slot < self->panels * PANEL; slot++) {
        const braid_exact_window window = window_at(search->correlator, slot);
        self->members[slot] = (member){window.ring != NULL, window.origin, window.mean, window.length, 0, 0};
    }
    memset(self->tiles, 0, count_tiles(self->panels) * sizeof *self->tiles);
    self->is_built = true;
    self->waste = 0;
    search->figures.rebuilds++;
}

static size_t depth_of(pass now)
{
    return now.replaces ? 2 * now.count : now.count;
}

// Scale a series' new points into its lane of `fresh`. The kernel sums a pass from zero and then adds it to the matrix,
// so it rounds `depth` + 1 times within the pass's own energy, and once within the whole.
static void scale_points(const braid_correlator *correlator, pass now, size_t slot, member *own,
                         const braid_lanes *ring, braid_lanes *fresh)
{
    const double *values = own->trusted ? braid_exact_ring(correlator->series.items[slot].state) : NULL;
    const double inverse = 1 / own->length;
    double gained = 0, lost = 0;
    for (size_t i = 0, at = now.first; i < now.count; i++, at++) {
        const double scaled = values ? (values[at] - own->origin - own->mean) * inverse : 0;
        const bool fits = fabs(scaled) < LARGEST_SCALED;
        const float point = fits ? (float)scaled : 0, old = now.replaces ? ring[at].lanes[slot % PANEL] : 0;
        own->trusted &= fits;
        fresh[i].lanes[slot % PANEL] = point;
        gained += (double)point * point;
        lost += (double)old * old;
    }
    own->error += 2 * FLOAT_ROUNDING * ((double)(depth_of(now) + 1) * (gained + lost) + own->energy + gained);
    own->energy += gained - lost;
}

// Scaling the points and scanning round a few times more, within the energy that the window has about its old centre.
static void set_scale(const braid_search *search, size_t slot, braid_scale_panel *scale)
{
    const braid_correlator *correlator = search->correlator;
    const braid_exact_window window = window_at(correlator, slot);
    const member *own = &search->dense->members[slot];
    const size_t lane = slot % PANEL;
    scale->gain.lanes[lane] = scale->shift.lanes[lane] = 0;
    scale->limit.lanes[lane] = window.ring ? -2 : NAN; // Everything reaches the one, and nothing the other.
    if (!window.ring || !own->trusted)
        return;
    const double gain = own->length / window.length, moved = (window.origin - own->origin) + (window.mean - own->mean);
    const double shift = sqrt((double)correlator->spec.points) * moved / window.length;
    const double error = own->error * gain * gain + 32 * FLOAT_ROUNDING * (1 + shift * shift);
    if (!(error < 1))
        return;
    scale->gain.lanes[lane] = (float)gain;
    scale->shift.lanes[lane] = (float)shift;
    scale->limit.lanes[lane] = (float)((search->threshold - error) / 2);
}

static void pack_panel(void *job, size_t panel, BRAID_UNUSED size_t hand)
{
    const braid_search *search = job;
    const braid_dense *self = search->dense;
    const pass now = self->now;
    braid_lanes *ring = self->points + panel * search->correlator->spec.points;
    braid_lanes *left = self->left + panel * depth_of(now), *right = self->right + panel * depth_of(now);
    for (size_t slot = panel * PANEL; slot < (panel + 1) * PANEL; slot++) {
        scale_points(search->correlator, now, slot, &self->members[slot], ring, right);
        if (now.is_last)
            set_scale(search, slot, &self->scales[panel]);
    }
    for (size_t i = 0; now.replaces && i < now.count; i++) {
        right[now.count + i] = ring[now.first + i];
        for (size_t lane = 0; lane < PANEL; lane++)
            left[now.count + i].lanes[lane] = -right[now.count + i].lanes[lane];
    }
    memcpy(left, right, now.count * sizeof *left);
    memcpy(ring + now.first, right, now.count * sizeof *ring);
}

static bool visit(const braid_search *search, size_t row, size_t column, braid_hits *hits)
{
    const braid_dense *self = search->dense;
    const braid_correlation_kernel *kernel = search->correlator->kernel;
    const size_t depth = depth_of(self->now);
    braid_tile *tile = &self->tiles[count_tiles(column) + row];
    kernel->update(tile, self->left + row * depth, self->right + column * depth, depth);
    if (self->now.is_last)
        kernel->scan(tile, &self->scales[row], &self->scales[column], hits);
    return self->now.is_last;
}

static void take_points(braid_search *search, size_t first, size_t count, bool replaces)
{
    braid_dense *self = search->dense;
    const size_t points = search->correlator->spec.points, series = search->correlator->series.count;
    while (count) {
        const size_t some = BRAID_MIN(BRAID_MIN(count, points - first), (size_t)(replaces ? DEPTH / 2 : DEPTH));
        self->now = (pass){first, some, replaces, some == count};
        braid_hands_run(search->hands, pack_panel, search, self->panels, (double)(series * some * 3));
        braid_search_sweep(
            search, (braid_sweep){self->entries, series, visit, (double)depth_of(self->now) * MULTIPLICATION_NS});
        first = (first + some) % points;
        count -= some;
    }
}

void braid_dense_search(braid_search *search)
{
    braid_dense *self = search->dense;
    const size_t points = search->correlator->spec.points;
    const uint64_t steps = search->correlator->absorbed, passed = steps - self->steps;
    const bool keeps = self->is_built && passed && 2 * passed < points &&
                       self->waste * JUDGING_COST < count_tiles(self->panels) * PANEL * PANEL;
    if (!keeps)
        start_afresh(search);
    for (size_t slot = 0; slot < search->correlator->series.count; slot++)
        self->entries[slot] = braid_entry_of(search->correlator, slot);
    take_points(search, keeps ? self->steps % points : 0, keeps ? passed : points, keeps);
    self->steps = steps;
    for (size_t hand = 0; hand < search->catch_count; hand++)
        self->waste += search->catches[hand].candidates - search->catches[hand].pairs;
}
