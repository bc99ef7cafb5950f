/// What the operators that group rows have in common: the way in, the groups and the way out.
#pragma once

#include "../outbox.h"
#include "groups.h"
#include "intake.h"

/// The first member of each such operator.
typedef struct {
    braid_operator op;
    braid_group_intake intake;
    braid_states states;
    braid_groups groups;
    braid_pool pool;
    braid_value *keys; ///< Room for one row's leading keys and keys.
    size_t window_width;
    braid_outbox outbox;
    braid_arena_mark outbox_mark; ///< Where the bytes of the outbox's rows start in the turn's scratch.
} braid_grouper;

typedef struct {
    const braid_operator_class *class;
    size_t operator_size, header_size; ///< Of the structs that start with a braid_grouper and with a braid_group.
    const braid_grouping *grouping;
    const braid_expr *const *leading_keys; ///< Evaluated with the others, but no part of a group.
    size_t leading_count;
    bool shows_window; ///< The window's columns stand between the keys and the aggregates.
} braid_grouper_spec;

/// A zeroed operator with its grouper ready, and a fingerprint that covers the spec. NULL if memory ran out.
void *braid_grouper_new(const braid_site *site, const braid_grouper_spec *spec);
void braid_grouper_fini(braid_grouper *grouper);

/// Exchange groups and pools with `old`. False if they are charged to different accounts.
bool braid_grouper_adopt(braid_grouper *grouper, braid_grouper *old);

typedef struct {
    int64_t start_us, end_us;
} braid_window;

static inline void braid_window_write(braid_window window, braid_value *columns)
{
    columns[BRAID_WINDOW_START] = braid_integer(window.start_us);
    columns[BRAID_WINDOW_END] = braid_integer(window.end_us);
    columns[BRAID_WINDOW_TIME] = braid_integer(window.end_us - 1);
}

/// Write the outbox's next row from these keys and states. False if a result failed.
bool braid_grouper_compose(braid_grouper *grouper, const braid_value *keys, char *block, braid_step *step);

/// Count that row, with a copy of its bytes: its group may change or go at once.
braid_status braid_grouper_commit(braid_grouper *grouper, braid_stamp stamp, braid_step *step);

/// Compose and commit a group's last row, or reject it. `window` is NULL if there is none.
braid_status braid_grouper_answer(braid_grouper *grouper, const braid_value *keys, char *block,
                                  const braid_window *window, braid_step *step);

/// Answer for a group that is not listed, and free it.
braid_status braid_grouper_close(braid_grouper *grouper, braid_group *group, const braid_window *window,
                                 braid_step *step);

/// Emit the rows that have been committed.
braid_status braid_grouper_flush(braid_grouper *grouper, braid_step *step);
