/// SESSION, as its files share it. Assignment is grouping too: by every column, with each row a group of its own that
/// is never listed.
///
/// Each session has one appointment in `endings`, no later than its end, which is put off when it comes too early.
/// So a row that lengthens a session does not touch the agenda.
#pragma once

#include "../agenda.h"
#include "../cargo.h"
#include "placer.h"
#include "timeline.h"

typedef struct {
    braid_group group;
    braid_stretch *timeline; ///< Its sessions, of which there is at least one.
} braid_session_partition;

typedef struct {
    braid_stretch stretch;          ///< From its first row to its last.
    braid_session_partition *owner; ///< NULL once it has merged into another, and only waits for its appointment.
    int64_t serial;                 ///< The tag of its groups, and its place among sessions that end together.
    braid_group_list groups;
} braid_session_window;

typedef struct {
    braid_agenda endings;
    int64_t watermark, next_serial;
    size_t session_count, group_count;
} braid_session_state;

typedef struct {
    braid_grouper grouper;
    braid_sessions sessions;
    const braid_expr *const *conditions;
    size_t condition_count;
    const braid_expr *const *closing_conditions;
    size_t closing_count;
    bool holds_rows;
    braid_states no_states;
    braid_groups partitions;
    braid_agenda closing; ///< Sorts the sessions that end together. Empty between calls.
    braid_session_state state;
} braid_session_operator;

static inline int64_t braid_session_end_us(const braid_session_operator *self, const braid_session_window *one)
{
    return one->stretch.last_us + self->sessions.gap_us;
}

static inline bool braid_session_fits_calendar(const braid_session_operator *self, int64_t time_us)
{
    return time_us >= BRAID_FIRST_TIME_US && time_us <= BRAID_LAST_TIME_US - self->sessions.gap_us;
}

// session.c. These give NULL if memory ran out.

/// A new session with its appointment. The caller makes it the root of its partition's timeline.
braid_session_window *braid_session_start(braid_session_operator *self, braid_session_partition *owner,
                                          braid_stretch stretch, int64_t serial);

/// The session's group with these keys, which is added if it is new or if rows are held.
braid_group *braid_session_find_group(braid_session_operator *self, braid_session_window *home,
                                      const braid_value *keys);

// session_saving.c: these members of the class.

braid_status braid_session_save(braid_operator *op, braid_buffer *out);
braid_status braid_session_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn);
bool braid_session_adopt(braid_operator *op, braid_operator *old_op);
braid_status braid_session_inherit(braid_operator *op, braid_operator *old, const braid_transfer *transfer,
                                   braid_turn *turn);
