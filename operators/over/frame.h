/// The rows that one function can still see in one partition, and their aggregate.
///
/// A sliding aggregate never subtracts. Its rows form two stacks: each row of the front holds the aggregate of itself
/// and the later rows of the front, and `total` is that of the back. When a row of the back has to go, the rest of the
/// back becomes the front. So a row is added twice at most, however long the frame is.
#pragma once

#include "../operator.h"

/// Where a row stands in its partition: its number, or its value in the order. It is wide enough for any value, any
/// distance from one, and NULL beyond them all.
typedef __int128_t braid_over_place;

typedef struct braid_frame_row braid_frame_row;

typedef struct {
    const braid_aggregate *aggregate; ///< NULL if the rows are only kept.
    const braid_type *types;          ///< Of a row's values.
    size_t width;
    bool slides; ///< Otherwise a row is dropped once it is in `total`.
} braid_frame_plan;

/// Zero is an empty frame. From `oldest` come the front, the back, and from `ahead` on the rows not yet counted. Places
/// never decrease along them.
typedef struct {
    braid_frame_row *oldest, *ahead, *newest;
    size_t front_count;
    alignas(16) char total[];
} braid_frame;

/// The size of a frame, a multiple of 16.
size_t braid_frame_bytes(const braid_frame_plan *plan);

void braid_frame_clear(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool);

/// Add a copy of a row, after all the others.
braid_status braid_frame_add(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_over_place place,
                             const braid_stamp *stamp, const braid_value *values);

/// The values of the row at `place`, or NULL. The rows before it are dropped.
const braid_value *braid_frame_seek(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool,
                                    braid_over_place place);

/// Count exactly the rows from `low` to `high`. Neither may be less than in the call before.
braid_status braid_frame_slide(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_over_place low,
                               braid_over_place high);

/// The aggregate of the rows that are counted. It may be failed, and its bytes are in scratch memory.
braid_status braid_frame_result(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_eval *eval,
                                braid_value *out);

/// As braid_scout_lists(), from the oldest rows of frames that are about to be saved.
void braid_frame_scout(const void **oldest, size_t count);

/// Only for places that fit in 64 bits. A restored frame rounds exactly as the saved one would have.
void braid_frame_save(const braid_frame *frame, const braid_frame_plan *plan, braid_buffer *out);
braid_status braid_frame_restore(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool,
                                 braid_snapshot *in);
