/// The series that an operator knows, by name, and the readings that wait for their steps to be complete.
#pragma once

#include "../agenda.h"
#include "../roster.h"
#include "series.h"

/// A mean that is exact for equal values. Zero is an empty one.
typedef struct {
    double first, deviations;
    uint64_t count;
} braid_mean;

typedef struct braid_reading braid_reading;

typedef struct {
    braid_member *member;  ///< Its one value is the name.
    braid_mean now;        ///< Of the step that is being taken.
    double previous;       ///< The last step's mean that there was. NaN before the first.
    uint64_t gap;          ///< Steps since then.
    braid_reading *newest; ///< The one for its latest step, if that is still waiting.
    size_t readings;       ///< That are waiting.
    uint32_t slot;
    bool has_slot;
} braid_track;

/// Values of one series in one step. Rows that come out of order may leave a step with several.
struct braid_reading {
    braid_track *track;
    int64_t step;
    braid_mean mean;
};

/// A series has a slot in the correlator from its first step until it has been silent for long, when its history is of
/// no more use. It is known for as long as it has that or a reading.
typedef struct {
    braid_memory *memory;
    braid_correlator *correlator;
    braid_roster roster;
    braid_agenda waiting;               ///< Readings, by step.
    BRAID_ARRAY(braid_track *) running; ///< Those that have slots.
    BRAID_ARRAY(uint32_t) order;        ///< Their slots.
    bool is_sorted;                     ///< Both are in order of name.
} braid_register;

braid_status braid_register_init(braid_register *self, braid_memory *memory, const braid_correlation *correlation);
void braid_register_fini(braid_register *self);

/// The series of this name, which is added if it is new. NULL if memory ran out.
braid_track *braid_register_find(braid_register *self, braid_value name);

static inline braid_value braid_track_name(const braid_track *track)
{
    return track->member->values[0];
}

/// Keep a value for a later step.
braid_status braid_register_hold(braid_register *self, braid_track *track, int64_t step, double value);

/// The first step that has a reading, or INT64_MAX.
static inline int64_t braid_register_next_step(const braid_register *self)
{
    return braid_agenda_next_us(&self->waiting);
}

/// Count values in the step that is being taken: those that were held for it, or one more.
braid_status braid_register_release(braid_register *self, int64_t step);
braid_status braid_register_count(braid_register *self, braid_track *track, braid_mean values);

/// Write that step into the correlator's row. Unless it `keeps` them, series that have been silent for long go.
void braid_register_fill_row(braid_register *self, uint64_t max_gap, bool keeps);

braid_status braid_register_sort(braid_register *self);

/// Between two steps.
void braid_register_save(const braid_register *self, braid_buffer *out);
braid_status braid_register_restore(braid_register *self, braid_snapshot *in, int64_t first_open_step);
