/// Takes a batch in stages: rows are accepted one by one, their groups are found a stretch at a time, and each
/// aggregate then gets them all. Each stage is a tight loop whose turns do not wait for one another.
#pragma once

#include "grouper.h"

typedef struct {
    braid_eval eval;
    braid_arena_mark mark;
    size_t count, found; ///< The rows that have been accepted, and how many of those have their `blocks`.
    uint16_t positions[BRAID_BATCH_ROWS];
    char *blocks[BRAID_BATCH_ROWS];
} braid_tally;

static inline braid_status braid_tally_begin(braid_tally *tally, braid_grouper *grouper, const braid_batch *batch,
                                             braid_step *step)
{
    tally->eval = braid_step_eval(step, batch->columns);
    tally->mark = braid_arena_here(&step->turn->scratch);
    tally->count = tally->found = 0;
    return braid_intake_begin(&grouper->intake, batch, &step->turn->scratch);
}

/// Accept the batch's rows from `first` up to `end`, but reject those for which an expression fails.
static inline braid_status braid_tally_offer(braid_tally *tally, const braid_grouper *grouper, const braid_batch *batch,
                                             size_t first, size_t end, braid_step *step)
{
    const bool may_fail = grouper->intake.computed_count;
    size_t count = tally->count;
    for (size_t i = first; i < end; i++) {
        const size_t at = braid_batch_at(batch, i);
        if (may_fail && !braid_intake_prepare(&grouper->intake, &tally->eval, at))
            BRAID_TRY(braid_step_reject_failed(step, &batch->stamps[at]));
        else
            tally->positions[count++] = (uint16_t)at;
    }
    tally->count = count;
    return BRAID_OK;
}

/// Find the groups with this tag for the rows accepted since the last call. New groups are appended to `added`.
braid_status braid_tally_find(braid_tally *tally, braid_grouper *grouper, int64_t tag, braid_group_list *added);

/// Add the rows, whose groups have all been found, to their aggregates.
static inline braid_status braid_tally_finish(braid_tally *tally, braid_grouper *grouper, const braid_batch *batch)
{
    const uint16_t *selection = tally->count == batch->count ? batch->selection : tally->positions;
    const braid_batch rows = {.count = tally->count, .selection = selection, .stamps = batch->stamps};
    const braid_status status = braid_intake_add_rows(&grouper->intake, tally->blocks, &rows, tally->eval.scratch);
    braid_arena_rewind(tally->eval.scratch, tally->mark);
    return status;
}
