// Quantile splits. From the root down, each cut goes where both sides get boxes in proportion to their nodes.
//
// The cuts further down copy boxes, and more on one side than on the other. So the tree is cut several times over on
// the model, each pass allowing for the copies of the last. The best pass is taken if it gains enough to be worth the
// moves: that is what keeps a settled map still.
#include "map_inside.h"

enum { PASSES = 3 };

static const double even_enough = 1.08; ///< The heaviest load over the mean.
static const double least_boxes = 1.5;  ///< That a move must take off the heaviest node.
static const double least_gain = 0.03;  ///< And as a part of its load;
static const double gain_to_turn = 0.1; ///< or this, for cuts in other attributes, which move most boxes;
static const double gain_when_even = 0.2;

typedef enum { MEASURE, SHIFT, TURN } pass_kind;

typedef struct {
    braid_regions *map; ///< With the cuts of the latest pass.
    braid_model *model;
    braid_sides *shares; ///< For each cut: the nodes on each side, over the copies that they make of a box.
    pass_kind kind;
    double heaviest; ///< In the latest pass.
    braid_region_cut *best;
    double to_beat;
} planner;

static void place_cut(planner *self, const braid_subtree *cell, braid_samples samples)
{
    braid_region_cut *cut = &self->map->cuts.items[cell->cut];
    const braid_sides nodes = {(double)(cell->cut + 1 - cell->first), (double)(cell->last - cell->cut)};
    const braid_cut_trial trial = self->kind == TURN ? braid_model_best_cut(self->model, samples, cell->bounds, nodes)
                                                     : braid_model_cut(self->model, samples, cell->bounds,
                                                                       cut->attribute, self->shares[cell->cut]);
    cut->attribute = trial.cut.attribute;
    cut->at = trial.cut.at;
}

/// A cell's boxes, and the loads of its nodes together.
typedef struct {
    double boxes, held;
} tally;

static double share_of(const braid_subtree *cell, tally found)
{
    return (double)(cell->last + 1 - cell->first) * (found.boxes + 1) / (found.held + 1);
}

// This recurses no deeper than there are nodes.
static bool cut_cell(planner *self, const braid_subtree *cell, braid_samples near, tally *out)
{
    braid_samples samples;
    if (!braid_model_pick(self->model, near, cell->bounds, &samples))
        return false;
    out->held = out->boxes = samples.boxes;
    if (cell->first == cell->last) {
        self->heaviest = fmax(self->heaviest, out->held);
    } else {
        if (self->kind != MEASURE)
            place_cut(self, cell, samples);
        const braid_subtree left = braid_cell_side(self->map, cell, false),
                            right = braid_cell_side(self->map, cell, true);
        tally on_left, on_right;
        if (!cut_cell(self, &left, samples, &on_left) || !cut_cell(self, &right, samples, &on_right))
            return false;
        self->shares[cell->cut] = (braid_sides){share_of(&left, on_left), share_of(&right, on_right)};
        out->held = on_left.held + on_right.held;
    }
    self->model->samples.count = samples.start;
    return true;
}

static bool run_passes(planner *self, pass_kind first)
{
    const braid_subtree whole = braid_cell_whole(self->map);
    for (int pass = 0; pass <= PASSES; pass++) {
        self->kind = pass ? SHIFT : first;
        self->heaviest = 0;
        tally all;
        if (!cut_cell(self, &whole, (braid_samples){.end = self->model->samples.count}, &all))
            return false;
        if (self->kind != MEASURE && self->heaviest < self->to_beat) {
            self->to_beat = self->heaviest;
            memcpy(self->best, self->map->cuts.items, self->map->cuts.count * sizeof *self->best);
        }
        if (self->heaviest * (1 - least_gain) * (double)self->map->nodes.count <= all.held)
            break;
    }
    return true;
}

static bool plan(planner *self, const braid_load *const *loads)
{
    double heaviest = 0, mean = 0;
    for (size_t i = 0; i < self->map->nodes.count; i++) {
        heaviest = fmax(heaviest, (double)loads[i]->count);
        mean += (double)loads[i]->count / (double)self->map->nodes.count;
    }
    // Even loads may all be too high, as when every box spans the attribute that is cut.
    const bool is_even = heaviest <= even_enough * mean;
    self->to_beat = heaviest - fmax(least_boxes, heaviest * (is_even ? gain_when_even : least_gain));
    if (!run_passes(self, MEASURE))
        return false;
    self->to_beat = fmin(self->to_beat, fmin(heaviest, self->to_beat / (1 - least_gain)) * (1 - gain_to_turn));
    return run_passes(self, TURN);
}

bool braid_balance_quantiles(braid_regions *map, braid_model *model, const braid_load *const *loads)
{
    const size_t count = map->cuts.count;
    planner self = {.map = map,
                    .model = model,
                    .shares = BRAID_NEW(map->memory, braid_sides, count),
                    .best = BRAID_NEW(map->memory, braid_region_cut, count)};
    bool has_room = self.shares && self.best;
    if (has_room) {
        memcpy(self.best, map->cuts.items, count * sizeof *self.best);
        has_room = plan(&self, loads);
        memcpy(map->cuts.items, self.best, count * sizeof *self.best);
    }
    braid_free(self.shares);
    braid_free(self.best);
    return has_room;
}
