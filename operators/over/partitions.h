/// What OVER remembers of each partition, and the value of each function for a row.
///
/// Rows come in runs. Every row of a run enters its partition, in order, and then each is answered, in the same order.
/// So a function sees as far ahead as the run goes.
#pragma once

#include "../order/held.h"
#include "../roster.h"
#include "frame.h"
#include "over.h"

/// A function, and where its parts are.
typedef struct {
    braid_over_function spec;
    size_t filter, arguments, fallback; ///< Positions in the row, or BRAID_NO_VALUE.
    braid_frame_plan frame;
    size_t offset; ///< Of its state in a partition.
} braid_over_call;

typedef struct {
    size_t first_key; ///< Position in the row.
    const braid_over_call *calls;
    size_t call_count;
    braid_roster roster; ///< In the order in which rows last entered them. Its pool holds all of their state.
} braid_partitions;

/// A row of a run.
typedef struct {
    const braid_value *values;
    braid_stamp stamp;      ///< With the time that held(), first() and last() go by.
    braid_over_place place; ///< In the order: equal for ties.
    braid_member *partition;
} braid_over_seat;

/// The place of a NULL, or with a minus sign that of one which comes first.
#define BRAID_NULL_PLACE ((braid_over_place)1 << 80)

/// The most values that braid_partitions_init() adds to a shape.
size_t braid_partitions_most_computed(const braid_over_spec *spec);

/// Add the keys and the functions' arguments to the shape, whose hash then covers the functions too.
braid_status braid_partitions_init(braid_partitions *partitions, const braid_site *site, const braid_over_spec *spec,
                                   braid_row_shape *shape);

/// Sets the seat's partition.
braid_status braid_partitions_enter(braid_partitions *partitions, braid_over_seat *seat);

/// Write each function's value, with its bytes in scratch memory. BRAID_ERR_DATA if one failed, and `eval` says why.
braid_status braid_partitions_answer(braid_partitions *partitions, const braid_over_seat *seat, braid_eval *eval,
                                     braid_value *out);

/// Between runs, forget partitions from the stalest on, for as long as their last row's place is before `place`.
void braid_partitions_forget(braid_partitions *partitions, braid_over_place place);

/// Between runs whose places fit in 64 bits. `key` is room for one.
void braid_partitions_save(const braid_partitions *partitions, braid_buffer *out);
braid_status braid_partitions_restore(braid_partitions *partitions, braid_snapshot *in, braid_value *key);
