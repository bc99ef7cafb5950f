// Which strategy answers a join's rows.
//
// The windows and MJoin's indexes are always kept, and trees are built from them. So the strategy can change between
// any two rows, and MJoin takes over at once from trees that outgrow their room.
//
// Trees can only win where MJoin finds the same partial results again and again: where a route has several waves, or
// tests across one. There, 'auto' times MJoin, tries the trees when it is slow, and keeps them while they are faster.
#include "inside.h"

enum {
    EPOCH_ROWS = 512,
    TRIAL_ROWS = 128,
    LONGEST_GAP_NS = 150 * 1000, // Between rows, for the rivals to stay awake.
    SLOW_HANDOFFS = 8,           // MJoin is slow if a row takes this many.
    MJOIN_ONE_IN = 16,           // The rows that MJoin answers while there are trees, to keep its figure fresh.
    MOST_PATIENCE = 1024,        // In epochs.
    MOST_TRIED_ROWS = 1 << 14,
    MOST_REFILLED_ROWS = 64, // Trees take this many in between two rows without a pause that shows.
};

static bool repeats_work(const braid_join_plan *plan)
{
    for (const braid_join_route *route = plan->routes; route < plan->routes + plan->count; route++)
        for (size_t i = 0; i + 1 < plan->count; i++)
            if (route->wave_count > 1 || route->probes[i].tests_across.count)
                return true;
    return false;
}

void braid_join_choice_init(braid_join *join)
{
    const braid_join_plan *plan = join->plan;
    if (plan->spec.strategy == BRAID_JOIN_TREES && plan->count == 2)
        join->no_trees = "two inputs make only one tree";
    join->wants_trees = plan->spec.strategy == BRAID_JOIN_TREES && !join->no_trees;
    join->choice = (braid_join_choice){.rows_left = EPOCH_ROWS, .patience = 2};
    join->choice.is_open = plan->spec.strategy == BRAID_JOIN_AUTO && join->fork.scheduler && repeats_work(plan);
    join->has_choice = join->wants_trees || join->choice.is_open;
}

// Whoever asks for trees waits for them once. Later changes of the plan must hold no row up.
void braid_join_choice_follow(braid_join *join, const braid_join *before)
{
    join->starts_empty = join->wants_trees && before->plan->spec.strategy == BRAID_JOIN_TREES &&
                         (!before->wants_trees || before->starts_empty) && join->store.row_count > MOST_REFILLED_ROWS;
}

static void drop_trees(braid_join *join)
{
    braid_join_choice *choice = &join->choice;
    join->store.shared = true; // Rows that the trees held may be in the outbox.
    braid_race_stop(join);
    choice->patience = BRAID_MIN(2 * choice->patience, MOST_PATIENCE);
    choice->epochs_to_wait = choice->patience;
    join->has_choice = choice->is_open;
    if (!choice->is_open)
        join->no_trees = "their intermediate results outgrew their room";
}

// A trial must hold no row up, so its trees are built by workers, and get less room than those that were asked for.
static braid_status build_trees(braid_join *join)
{
    braid_eval eval = braid_step_eval(join->step, NULL);
    const bool is_trial = join->choice.is_open;
    const braid_race_filling filling = is_trial             ? BRAID_FILL_IN_BACKGROUND
                                       : join->starts_empty ? BRAID_FILL_NEVER
                                                            : BRAID_FILL_NOW;
    if (filling != BRAID_FILL_NEVER)
        BRAID_TRY(braid_join_store_revise(&join->store, join->plan, &eval));
    join->wants_trees = false;
    if (!braid_race_start(join, is_trial ? 16 * join->store.row_count + 4096 : SIZE_MAX, filling))
        drop_trees(join);
    return BRAID_OK;
}

static void end_epoch(braid_join *join)
{
    braid_join_choice *choice = &join->choice;
    for (size_t by = BY_MJOIN; by <= BY_TREES; by++) {
        choice->mean_ns[by] = choice->count[by] > 0 ? choice->total_ns[by] / choice->count[by] : choice->mean_ns[by];
        choice->total_ns[by] /= 2; // Earlier epochs fade, so that a few sampled rows do not decide alone.
        choice->count[by] /= 2;
    }
    const double mjoin_ns = choice->mean_ns[BY_MJOIN];
    const bool is_brisk = choice->briskness > 0;
    const bool is_slow =
        mjoin_ns > SLOW_HANDOFFS * (double)join->fork.handoff_ns && is_brisk && !join->step->turn->backlog;
    choice->rows_left = EPOCH_ROWS;
    choice->briskness = 0;
    if (join->race) {
        choice->compared_ns = mjoin_ns;
        if (!is_slow || (choice->count[BY_TREES] > 0 && choice->mean_ns[BY_TREES] > 0.8 * mjoin_ns))
            drop_trees(join);
        return;
    }
    choice->epochs_to_wait -= choice->epochs_to_wait > 0;
    const bool has_drifted = mjoin_ns > 2 * choice->compared_ns;
    if (is_slow && (has_drifted || !choice->epochs_to_wait) && join->store.row_count <= MOST_TRIED_ROWS) {
        choice->compared_ns = mjoin_ns;
        choice->total_ns[BY_TREES] = choice->count[BY_TREES] = 0;
        choice->rows_left = TRIAL_ROWS;
        choice->trials++;
        join->wants_trees = true;
    }
}

static braid_status answer(braid_join *join, braid_stored *row, bool by_trees)
{
    braid_status status = BRAID_OK;
    bool answered = false;
    if (by_trees && !braid_race_add(join, row, true, &answered, &status))
        drop_trees(join);
    if (answered)
        return status;
    BRAID_TRY(braid_mjoin_answer(join, row));
    join->answered_ns = join->choice.is_open ? braid_steady_clock_ns() : 0;
    if (by_trees || !join->race)
        return BRAID_OK;
    BRAID_TRY(braid_outbox_flush(&join->outbox, join->step));
    if (!braid_race_add(join, row, false, &answered, &status))
        drop_trees(join);
    return status;
}

BRAID_NOINLINE braid_status braid_join_choice_answer(braid_join *join, braid_stored *row)
{
    braid_join_choice *choice = &join->choice;
    if (join->wants_trees)
        BRAID_TRY(build_trees(join));
    if (!choice->is_open)
        return answer(join, row, join->race && braid_race_is_warm(join));
    if (!--choice->rows_left)
        end_epoch(join);
    const bool is_sample = braid_hash_word(0, row->arrival) % MJOIN_ONE_IN == 0;
    if (!join->race && !is_sample)
        return braid_mjoin_answer(join, row);
    const size_t by = join->race && !is_sample && braid_race_is_warm(join) ? BY_TREES : BY_MJOIN;
    const int64_t began_ns = braid_steady_clock_ns();
    const int64_t rows_between = (int64_t)(row->arrival - choice->timed_arrival);
    const int64_t longest_ns = LONGEST_GAP_NS + 2 * (int64_t)choice->mean_ns[BY_MJOIN];
    choice->briskness += began_ns - join->answered_ns < rows_between * longest_ns ? 1 : -1;
    choice->timed_arrival = row->arrival;
    BRAID_TRY(answer(join, row, by == BY_TREES));
    choice->total_ns[by] += (double)(join->answered_ns - began_ns);
    choice->count[by]++;
    return BRAID_OK;
}
