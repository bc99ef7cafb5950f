/// Answers overlapping windows from panes, each of which holds one key's rows of one slice.
///
/// A key's panes form a run, which is a queue made of two stacks. New panes go on the back stack, whose total is kept.
/// When the front stack is empty the back one is turned over onto it, and each pane then takes in all that lie under
/// it. So a window's answer is the top of the front merged with the total of the back, however many panes it spans,
/// and nothing is ever subtracted.
#pragma once

#include "placer.h"

typedef struct {
    braid_grouper *grouper; ///< Panes are its groups, unlisted, each tagged with the last window that it is in.
    braid_states stacked;
    braid_states gathered; ///< States that keep every value. They are merged afresh for each window instead.
    char *answer;          ///< A block of states, empty between uses.
    braid_groups runs;     ///< A run's states are the total of its back stack.
    braid_group_list active;
    size_t pane_count;
} braid_overlap;

braid_status braid_overlap_init(braid_overlap *overlap, const braid_site *site, braid_grouper *grouper,
                                const braid_grouping *grouping);
void braid_overlap_fini(braid_overlap *overlap);

/// Take a pane that is in the next window to be answered.
braid_status braid_overlap_add(braid_overlap *overlap, braid_group *pane);

/// Answer window `number` for each run, and drop the panes that are in no later one.
braid_status braid_overlap_answer(braid_overlap *overlap, int64_t number, braid_window window, braid_step *step);

void braid_overlap_save(const braid_overlap *overlap, braid_buffer *out);
braid_status braid_overlap_restore(braid_overlap *overlap, const braid_placer *placer, braid_snapshot *in);
void braid_overlap_adopt(braid_overlap *overlap, braid_overlap *old);

/// The last window that some pane is in, or INT64_MIN.
int64_t braid_overlap_reach(const braid_overlap *overlap);
