/// A random join with its input, and what a brute-force model that shares no code with the operator makes of them.
#pragma once

#include "rig.h"

/// Every input has these columns. NEAR is up to NEAR_US after the row's time.
enum { JOIN_ID, JOIN_TS, JOIN_NEAR, JOIN_K, JOIN_J, JOIN_NAME, JOIN_X, JOIN_V, JOIN_WIDTH };
enum { JOIN_NEAR_US = 3 };

/// Conjuncts over the rows a, b and c, and a number n.
typedef enum {
    JOIN_SAME_K,      ///< a.k = b.k
    JOIN_SAME_J,      ///< a.j = b.j
    JOIN_K_IS_J,      ///< a.k = b.j
    JOIN_SAME_SUM,    ///< a.k + n = b.j + n
    JOIN_SAME_NAME,   ///< a.name = b.name
    JOIN_SAME_SUFFIX, ///< a.name || 's' = b.name || 's'
    JOIN_SAME_X,      ///< a.x = b.x
    JOIN_OWN,         ///< a.v <> n
    JOIN_OWN_RATIO,   ///< 40 / a.v > n
    JOIN_BELOW,       ///< a.v <= b.v + n
    JOIN_X_BELOW,     ///< a.x <= b.x
    JOIN_NAME_BELOW,  ///< a.name <= b.name
    JOIN_RATIO,       ///< 12 / (a.v - b.v) < n
    JOIN_TRIANGLE,    ///< a.v + b.v >= c.v
    JOIN_UNTIL,       ///< b.ts <= a.ts + n
    JOIN_SINCE,       ///< b.ts > a.ts - n
    JOIN_NEAR_UNTIL,  ///< b.near - a.ts < n
    JOIN_IMPURE,      ///< impure(a.id + b.id), which is false for multiples of 4. It comes last.
} join_form;

typedef struct {
    join_form form;
    size_t a, b, c;
    int64_t n;
} join_conjunct;

/// A result, by the id of each input's row, or 0 for none. A row's id is its sequence number.
typedef struct {
    int64_t time_us;
    int64_t ids[BRAID_MAX_JOIN_INPUTS];
} join_result;

typedef struct {
    uint64_t seed;
    braid_arena *arena;
    size_t count;
    braid_join_input inputs[BRAID_MAX_JOIN_INPUTS];
    BRAID_ARRAY(join_conjunct) conjuncts;
    BRAID_ARRAY(rig_event) events;

    // What the model expects.
    BRAID_ARRAY(join_result) results;
    BRAID_ARRAY(rig_reject) rejects;
    size_t impure_calls;
} join_trial;

/// Begin a trial with inputs that keep every row, and add to it by hand.
void join_trial_init(join_trial *trial, braid_arena *arena, size_t count);
void join_trial_require(join_trial *trial, join_conjunct conjunct);
braid_value *join_trial_add_row(join_trial *trial, size_t input, int64_t time_us, int64_t key, int64_t watermark_us);

/// Or make all of it up. The same seed gives the same trial.
void join_trial_invent(join_trial *trial, braid_arena *arena, uint64_t seed);

/// The trial's join, which emits each input's id and name. It counts its impure calls in `*impure_calls`.
braid_join_spec join_trial_spec(const join_trial *trial, braid_arena *arena, size_t *impure_calls);

/// Fill in what is expected. Events are dropped from the end once there have been enough results.
void join_model_run(join_trial *trial);

/// Fail the test unless the rig has recorded just that, in any order that keeps each row's results together.
void join_model_check(const join_trial *trial, const rig *r);
