// Pruning by sketches. Two windows whose |r| reaches t are at most sqrt(2 - 2t) apart, if one is negated where need be.
//
// Series are sorted into the cells of a grid over the sizes of their first two features, so that a series and its
// negative share a cell. They are then cut into panels. Two panels whose boxes are too far apart are passed by, and the
// others are screened in vectors. Sorting also keeps the series that correlate together in the cache.
#include "search.h"

enum { FINE_CELLS = 32, MOST_COARSE_CELLS = 64, CELLS = FINE_CELLS * MOST_COARSE_CELLS };

enum { PAIR_COST_NS = 2, PANEL_COST_NS = 300 };

/// What 1 is in a panel, and the most by which rounding to whole numbers can part two sketches there.
enum { UNIT = 32000, ROUNDING = 5 };

/// The box is around the sizes of the first few features, and the length of the rest of the sketch.
typedef struct {
    float low[SIDES], high[SIDES];
} panel_box;

struct braid_dft_grid {
    size_t capacity; ///< In panels.
    float reach;     ///< The square of the greatest distance.
    int32_t leeway;  ///< A quarter of that in a panel.
    braid_sketch_panel *panels;
    panel_box *boxes;
    uint32_t *slots;
    braid_swept_series *entries;
    uint16_t *cells; ///< Of each entrant.
    uint32_t starts[CELLS + 1];
};

void braid_grid_free(braid_dft_grid *self)
{
    if (!self)
        return;
    braid_free(self->panels);
    braid_free(self->boxes);
    braid_free(self->slots);
    braid_free(self->entries);
    braid_free(self->cells);
    braid_free(self);
}

static bool make_room(braid_search *search, size_t panels)
{
    if (search->grid && search->grid->capacity >= panels)
        return true;
    braid_memory *memory = search->correlator->memory;
    braid_grid_free(search->grid);
    braid_dft_grid *self = search->grid = BRAID_NEW(memory, braid_dft_grid, 1);
    if (!self)
        return false;
    const size_t capacity = panels + panels / 4;
    self->panels = braid_allocate_lines(memory, capacity * sizeof *self->panels);
    self->boxes = BRAID_NEW(memory, panel_box, capacity);
    self->slots = BRAID_NEW(memory, uint32_t, capacity * PANEL);
    self->entries = BRAID_NEW(memory, braid_swept_series, capacity * PANEL);
    self->cells = BRAID_NEW(memory, uint16_t, capacity * PANEL);
    self->capacity = self->panels && self->boxes && self->slots && self->entries && self->cells ? capacity : 0;
    return self->capacity;
}

static size_t cell_along(float feature, size_t cells)
{
    const float size = fabsf(feature);
    return size < 1 ? BRAID_MIN((size_t)(int)(size * (float)cells), cells - 1) : cells - 1;
}

// The crowded cells come first, so that the last items of a sweep are short. The order snakes, to keep boxes small.
static uint16_t cell_of(const braid_sketch *sketch, size_t coarse_cells)
{
    const size_t coarse = coarse_cells - 1 - cell_along(sketch->features[0], coarse_cells);
    const size_t fine = cell_along(sketch->features[1], FINE_CELLS);
    return (uint16_t)(coarse * FINE_CELLS + (coarse % 2 ? fine : FINE_CELLS - 1 - fine));
}

static void sort_into_panels(braid_search *search, size_t panels)
{
    braid_dft_grid *self = search->grid;
    const size_t count = search->entrants.count;
    const size_t coarse_cells = BRAID_MIN((size_t)sqrt((double)panels) + 1, (size_t)MOST_COARSE_CELLS);
    memset(self->starts, 0, (coarse_cells * FINE_CELLS + 1) * sizeof *self->starts);
    for (size_t i = 0; i < count; i++) {
        self->cells[i] = cell_of(&search->correlator->series.items[search->entrants.items[i]].sketch, coarse_cells);
        self->starts[self->cells[i] + 1]++;
    }
    for (size_t cell = 1; cell < coarse_cells * FINE_CELLS; cell++)
        self->starts[cell] += self->starts[cell - 1];
    for (size_t i = 0; i < count; i++)
        self->slots[self->starts[self->cells[i]]++] = search->entrants.items[i];
}

static int16_t rounded(float value)
{
    return (int16_t)(int32_t)((value + 0x1.8p23F) - 0x1.8p23F);
}

// An estimate can be longer than 1. Cutting it to that length takes it no further from any other.
static void fill_twins(braid_dft_grid *self, braid_sketch_panel *panel, size_t lane, const braid_sketch *sketch,
                       float squares)
{
    const float scale = UNIT / sqrtf(BRAID_MAX(squares, 1));
    const int16_t rest = rounded(sketch->rest * scale);
    int16_t features[FEATURES];
    int32_t sum = rest * rest;
    for (size_t i = 0; i < FEATURES; i++) {
        features[i] = rounded(sketch->features[i] * scale);
        sum += features[i] * features[i];
    }
    for (size_t i = 0; i < FEATURES / 2; i++)
        memcpy(panel->features[i].lanes[lane], &features[2 * i], sizeof panel->features[i].lanes[lane]);
    panel->rest.lanes[lane][0] = rest;
    panel->limits[lane] = sum / 2 - self->leeway;
}

static void fill_lane(braid_dft_grid *self, size_t at, size_t lane, const braid_sketch *sketch)
{
    panel_box *box = &self->boxes[at];
    float corner[SIDES], squares = sketch->rest * sketch->rest;
    for (size_t i = SIDES - 1; i < FEATURES; i++)
        squares += sketch->features[i] * sketch->features[i];
    corner[SIDES - 1] = sqrtf(squares);
    for (size_t i = 0; i < SIDES - 1; i++) {
        corner[i] = fabsf(sketch->features[i]);
        squares += corner[i] * corner[i];
    }
    fill_twins(self, &self->panels[at], lane, sketch, squares);
    for (size_t i = 0; i < SIDES; i++) {
        box->low[i] = BRAID_MIN(box->low[i], corner[i]);
        box->high[i] = BRAID_MAX(box->high[i], corner[i]);
    }
}

static void fill_panel(void *job, size_t at, BRAID_UNUSED size_t hand)
{
    const braid_search *search = job;
    braid_dft_grid *self = search->grid;
    panel_box *box = &self->boxes[at];
    const size_t lanes = BRAID_MIN(search->entrants.count - at * PANEL, (size_t)PANEL);
    for (size_t i = 0; i < SIDES; i++) {
        box->low[i] = INFINITY;
        box->high[i] = 0;
    }
    if (lanes < PANEL)
        memset(&self->panels[at], 0, sizeof self->panels[at]);
    for (size_t lane = 0; lane < lanes; lane++) {
        const uint32_t slot = self->slots[at * PANEL + lane];
        fill_lane(self, at, lane, &search->correlator->series.items[slot].sketch);
        self->entries[at * PANEL + lane] = braid_entry_of(search->correlator, slot);
    }
    for (size_t lane = lanes; lane < PANEL; lane++)
        self->panels[at].limits[lane] = INT32_MAX / 2; // More than any leeway, so that nothing reaches it.
}

static float squared_gap(const panel_box *a, const panel_box *b)
{
    float squares[SIDES];
    for (size_t i = 0; i < SIDES; i++) {
        const float above = a->low[i] - b->high[i], below = b->low[i] - a->high[i], gap = BRAID_MAX(above, below);
        squares[i] = gap * (gap + fabsf(gap));
    }
    return ((squares[0] + squares[2]) + (squares[1] + squares[3])) / 2;
}

static bool visit(const braid_search *search, size_t row, size_t column, braid_hits *hits)
{
    const braid_dft_grid *self = search->grid;
    if (squared_gap(&self->boxes[row], &self->boxes[column]) > self->reach)
        return false;
    search->correlator->kernel->screen(&self->panels[row], &self->panels[column], hits);
    return true;
}

braid_status braid_grid_search(braid_search *search)
{
    const size_t panels = braid_panels_for(search->entrants.count);
    if (!make_room(search, panels))
        return BRAID_ERR_NO_MEMORY;
    search->grid->reach = (float)(2 - 2 * search->threshold + 6 * search->correlator->doubt);
    const double distance = BRAID_MIN(sqrt((double)search->grid->reach), 2) * UNIT + ROUNDING;
    search->grid->leeway = (int32_t)(distance * distance / 4) + 1;
    sort_into_panels(search, panels);
    braid_hands_run(search->hands, fill_panel, search, panels, (double)panels * PANEL_COST_NS);
    braid_search_sweep(search, (braid_sweep){search->grid->entries, search->entrants.count, visit, PAIR_COST_NS});
    return BRAID_OK;
}
