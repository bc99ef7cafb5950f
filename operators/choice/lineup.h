/// The streams that a switch reads now: its latest choice and, until all of that has connected, the one before.
#pragma once

#include "switch.h"

/// Invariant: `chosen` lists the inputs whose `picks` are not NULL, and of the candidates just those are not `muted`.
typedef struct {
    const braid_switch_spec *spec;
    braid_pick **picks;  ///< A list for each candidate.
    _Atomic bool *muted; ///< For each input.
    braid_picks latest;  ///< As the chooser gave them.

    // If candidates have to connect: a copy of the last choice that was ready, and whether it is still being read.
    braid_arena former_arena;
    braid_picks former;
    bool lingers;
    bool *is_told_read; ///< For each candidate.

    // Other threads read these. `edition` is odd while they change.
    _Atomic uint64_t edition;
    _Atomic size_t *chosen, chosen_count;
} braid_lineup;

/// It starts empty, and borrows `spec`.
braid_status braid_lineup_init(braid_lineup *self, const braid_site *site, const braid_switch_spec *spec);
void braid_lineup_fini(braid_lineup *self);

/// Ask the chooser, with the latest row of each control. If that fails, the latest choice is empty.
braid_status braid_lineup_choose(braid_lineup *self, const braid_value *const *rows, braid_error *error);

/// While it `lingers`: stop reading the choice before, if the latest has connected.
void braid_lineup_catch_up(braid_lineup *self);

static inline size_t braid_lineup_count(const braid_lineup *self)
{
    return atomic_load_explicit(&self->chosen_count, memory_order_relaxed);
}

static inline size_t braid_lineup_input(const braid_lineup *self, size_t i)
{
    return atomic_load_explicit(&self->chosen[i], memory_order_relaxed);
}

/// As braid_switch_list_chosen().
size_t braid_lineup_read(const braid_lineup *self, const char **names);
