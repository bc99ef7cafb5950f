/// The join operator, as its files share it.
///
/// A test that fails does not rule a combination out: it casts doubt on it. A combination that nothing else rules out
/// is then evaluated again, and rejected. So which rows are rejected does not depend on the order of probes, and no
/// error is raised that evaluating the condition from left to right would not raise.
#pragma once

#include "../outbox.h"
#include "store.h"

/// A probe's candidates. Those that are left have their bit set in `alive`, or all are if that is NULL.
typedef struct {
    braid_stored *const *rows;
    const int64_t *cells;
    uint32_t lane_stride, count;
    int64_t low_us, high_us; ///< The times that can match.
    uint64_t *alive;
    bool in_bounds; ///< Every one of them has such a time.
} braid_candidates;

/// What has been seen of a probe's scans.
typedef struct {
    float candidate_ns;
    float candidates;
    float pass; ///< How often it leaves any.
} braid_probe_record;

/// The changing part of a route.
typedef struct {
    braid_probe_record *records; ///< By probe.
    uint8_t *order;              ///< Within each wave, its probes in the order in which they are scanned.
} braid_route_record;

typedef struct braid_race braid_race;

enum { BY_MJOIN, BY_TREES };

/// What `join_strategy = 'auto'` has measured, as mean times to answer a row.
typedef struct {
    bool is_open; ///< The choice is the join's own.
    uint32_t rows_left, epochs_to_wait, patience;
    int32_t briskness;      ///< In this epoch: the timed rows that came soon after the last, less those that did not.
    uint64_t timed_arrival; ///< Of that last one.
    double total_ns[2], count[2]; ///< In this epoch: by MJoin, and by trees.
    double mean_ns[2];            ///< In the last that had any.
    double compared_ns;           ///< MJoin's mean when trees were last tried.
    uint32_t trials;
} braid_join_choice;

typedef struct {
    braid_operator op;
    const braid_join_plan *plan;
    braid_join_store store;
    braid_outbox outbox;
    braid_fork fork;
    braid_route_record *routes;
    size_t rows_since_eviction;
    int64_t watermarks[2]; ///< Of the first two inputs, which are all that an outer join has.
    bool emits_bytes, always_forks;

    bool has_choice;      ///< Otherwise MJoin answers every row.
    braid_race *race;     ///< The trees, while there are any.
    bool wants_trees;     ///< They are to be built before the next row.
    bool starts_empty;    ///< Then without the rows that it has, which are too many to take in between two rows.
    const char *no_trees; ///< Why the trees that were asked for are not used.
    braid_join_choice choice;
    int64_t answered_ns; ///< When the trees delivered this row's results, if the choice is timing them.

    // The row that is being answered.
    braid_step *step;
    braid_stamp stamp;
    braid_eval eval;
    const braid_join_route *route;
    braid_route_record *record;
    braid_join_group **groups;
    bool doubt;
    bool starved; ///< Memory ran out in a look-up.
    const braid_value *rows[BRAID_MAX_JOIN_INPUTS];
    braid_candidates found[BRAID_MAX_JOIN_INPUTS]; ///< By probe.
    braid_value *arriving;
} braid_join;

/// Whether the row of `input` is near enough in time to the rows of `others`.
static inline bool braid_join_in_time(const braid_join_plan *plan, const braid_value *const *rows, size_t input,
                                      uint32_t others)
{
    const int64_t time_us = braid_stored_of(rows[input])->time_us;
    BRAID_EACH_BIT(other, others) {
        const int64_t later_us = time_us - braid_stored_of(rows[other])->time_us;
        if (later_us > braid_join_after(plan, other, input) || -later_us > braid_join_after(plan, input, other))
            return false;
    }
    return true;
}

// mjoin.c

/// Emit the results of a row that has been prepared.
braid_status braid_mjoin_answer(braid_join *join, braid_stored *row);

/// Emit the one combination that is in `rows`, unless a doubtful or impure test rules it out.
braid_status braid_join_deliver(braid_join *join);

// scan.c

/// Narrow the candidates of each probe of a wave, on one core or several. `*any` is whether all have some left.
braid_status braid_mjoin_scan(braid_join *join, const braid_join_wave *wave, bool *any);

// race.c. Where one of these says false, the trees have outgrown their room and must be stopped.

/// How trees come by the rows that the store has when they start.
typedef enum { BRAID_FILL_NOW, BRAID_FILL_IN_BACKGROUND, BRAID_FILL_NEVER } braid_race_filling;

/// Start the trees, with room for that many entries each.
bool braid_race_start(braid_join *join, size_t most_entries, braid_race_filling filling);

/// Whether the trees can answer: they have caught up, or every row that they never got has left the windows.
bool braid_race_is_warm(braid_join *join);

/// Have the trees let go of the store, which takes no longer for large ones; and do that and free them.
void braid_race_halt(braid_join *join);
void braid_race_stop(braid_join *join);

/// Give the trees a row, and if `answer` is set emit its results. `*answered` says whether that was done.
bool braid_race_add(braid_join *join, braid_stored *row, bool answer, bool *answered, braid_status *status);

/// Take an unindexed row out of the trees. It is released when they have all let go of it.
braid_status braid_race_remove(braid_join *join, braid_stored *row);
void braid_race_describe(const braid_join *join, bool analyze, braid_buffer *out);

// choice.c

void braid_join_choice_init(braid_join *join);

/// For a join that has adopted the store of `before`: decide whether its trees start empty.
void braid_join_choice_follow(braid_join *join, const braid_join *before);

/// Answer a row by the strategy that suits, and keep the trees up to date if there are any.
braid_status braid_join_choice_answer(braid_join *join, braid_stored *row);

// explain.c

void braid_join_describe(const braid_operator *self, bool analyze, braid_buffer *out);
