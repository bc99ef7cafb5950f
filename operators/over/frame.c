#include "frame.h"

#include "../saving.h"

enum { MOST_VALUES = 2 };

struct braid_frame_row {
    braid_frame_row *next, *previous;
    braid_over_place place;
    braid_stamp stamp;
    braid_value *values;
    alignas(16) char state[]; ///< If the frame can have a front. Zero unless the row is in it.
};

static size_t state_bytes(const braid_frame_plan *plan)
{
    return plan->aggregate ? braid_round_up(plan->aggregate->state_size, 16) : 0;
}

static bool has_front(const braid_frame_plan *plan)
{
    return plan->aggregate && plan->slides && !plan->aggregate->holistic;
}

static size_t head_bytes(const braid_frame_plan *plan)
{
    return sizeof(braid_frame_row) + (has_front(plan) ? state_bytes(plan) : 0);
}

size_t braid_frame_bytes(const braid_frame_plan *plan)
{
    return sizeof(braid_frame) + state_bytes(plan);
}

braid_status braid_frame_add(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_over_place place,
                             const braid_stamp *stamp, const braid_value *values)
{
    const size_t head = head_bytes(plan);
    braid_frame_row *row = braid_pool_take(pool, head + braid_row_size(values, plan->width));
    if (!row)
        return BRAID_ERR_NO_MEMORY;
    *row = (braid_frame_row){NULL, frame->newest, place, *stamp, (braid_value *)(void *)((char *)row + head)};
    memset(row->state, 0, head - sizeof *row);
    braid_row_copy(row->values, values, plan->width);
    *(frame->newest ? &frame->newest->next : &frame->oldest) = row;
    frame->newest = row;
    if (!frame->ahead)
        frame->ahead = row;
    return BRAID_OK;
}

/// Returns whether the row was in the back, which leaves `total` wrong.
static bool drop_oldest(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool)
{
    braid_frame_row *row = frame->oldest;
    const bool in_back = !frame->front_count && row != frame->ahead;
    if (frame->front_count) {
        plan->aggregate->clear(plan->aggregate, row->state, pool);
        frame->front_count--;
    }
    if (row == frame->ahead)
        frame->ahead = row->next;
    frame->oldest = row->next;
    *(row->next ? &row->next->previous : &frame->newest) = NULL;
    braid_pool_give(pool, row, head_bytes(plan) + braid_row_size(row->values, plan->width));
    return in_back;
}

void braid_frame_clear(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool)
{
    while (frame->oldest)
        drop_oldest(frame, plan, pool);
    if (plan->aggregate)
        plan->aggregate->clear(plan->aggregate, frame->total, pool);
}

const braid_value *braid_frame_seek(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool,
                                    braid_over_place place)
{
    while (frame->oldest && frame->oldest->place < place)
        drop_oldest(frame, plan, pool);
    return frame->oldest && frame->oldest->place == place ? frame->oldest->values : NULL;
}

/// Make a front, where there is none, of the rows up to `last`.
static braid_status stack_front(braid_frame *frame, const braid_aggregate *aggregate, braid_pool *pool,
                                braid_frame_row *last)
{
    for (braid_frame_row *row = last; row; row = row->previous) {
        frame->front_count++;
        BRAID_TRY(aggregate->add(aggregate, row->state, row->values, &row->stamp, pool));
        if (row != last)
            BRAID_TRY(aggregate->merge(aggregate, row->state, row->next->state, pool));
    }
    return BRAID_OK;
}

/// Empty the back: into the front, or else to be counted again.
static braid_status empty_back(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool)
{
    plan->aggregate->clear(plan->aggregate, frame->total, pool);
    if (has_front(plan))
        return stack_front(frame, plan->aggregate, pool, frame->ahead ? frame->ahead->previous : frame->newest);
    frame->ahead = frame->oldest;
    return BRAID_OK;
}

braid_status braid_frame_slide(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_over_place low,
                               braid_over_place high)
{
    bool total_is_wrong = false;
    while (frame->oldest && frame->oldest->place < low)
        total_is_wrong |= drop_oldest(frame, plan, pool);
    if (total_is_wrong)
        BRAID_TRY(empty_back(frame, plan, pool));

    while (frame->ahead && frame->ahead->place <= high) {
        const braid_frame_row *row = frame->ahead;
        BRAID_TRY(plan->aggregate->add(plan->aggregate, frame->total, row->values, &row->stamp, pool));
        frame->ahead = row->next;
        if (!plan->slides)
            drop_oldest(frame, plan, pool);
    }
    return BRAID_OK;
}

static braid_status result_of(const braid_aggregate *aggregate, void *state, braid_eval *eval, braid_value *out)
{
    *out = aggregate->result(aggregate, state, eval);
    return braid_value_detach(out, eval->scratch);
}

braid_status braid_frame_result(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_eval *eval,
                                braid_value *out)
{
    const braid_aggregate *aggregate = plan->aggregate;
    if (!frame->front_count)
        return result_of(aggregate, frame->total, eval, out);
    void *both = braid_arena_zeroed(eval->scratch, aggregate->state_size);
    if (!both)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(aggregate->merge(aggregate, both, frame->oldest->state, pool));
    BRAID_TRY(aggregate->merge(aggregate, both, frame->total, pool));
    BRAID_TRY(result_of(aggregate, both, eval, out));
    aggregate->clear(aggregate, both, pool);
    return BRAID_OK;
}

/// In saved bytes, what comes next.
enum { SAVED_END, SAVED_FRONT, SAVED_BACK, SAVED_AHEAD };

void braid_frame_scout(const void **oldest, size_t count)
{
    braid_scout_lists(oldest, count, offsetof(braid_frame_row, next));
}

void braid_frame_save(const braid_frame *frame, const braid_frame_plan *plan, braid_buffer *out)
{
    size_t index = 0;
    bool ahead = false;
    for (const braid_frame_row *row = frame->oldest; row; row = row->next, index++) {
        ahead |= row == frame->ahead;
        const uint64_t part = ahead ? SAVED_AHEAD : index < frame->front_count ? SAVED_FRONT : SAVED_BACK;
        const uint64_t words[] = {part, (uint64_t)row->place, BRAID_STAMP_WORDS(row->stamp)};
        braid_save_record(out, words, BRAID_COUNT(words), plan->types, row->values, plan->width);
    }
    braid_save_word(out, SAVED_END);
    if (plan->aggregate)
        plan->aggregate->save(plan->aggregate, frame->total, out);
}

static braid_status restore_row(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_snapshot *in)
{
    const int64_t place = (int64_t)braid_load_word(in);
    const braid_stamp stamp = braid_load_stamp(in);
    braid_value values[MOST_VALUES];
    braid_load_row(in, plan->types, values, plan->width);
    return braid_frame_add(frame, plan, pool, place, &stamp, values);
}

braid_status braid_frame_restore(braid_frame *frame, const braid_frame_plan *plan, braid_pool *pool, braid_snapshot *in)
{
    const bool keeps_counted_rows = plan->aggregate && plan->slides;
    uint64_t least = has_front(plan) ? SAVED_FRONT : keeps_counted_rows ? SAVED_BACK : SAVED_AHEAD;
    braid_frame_row *last_in_front = NULL;
    for (uint64_t part; (part = braid_load_word(in)) != SAVED_END; least = part) {
        if (part < least || part > SAVED_AHEAD)
            return BRAID_ERR_DATA;
        BRAID_TRY(restore_row(frame, plan, pool, in));
        if (part != SAVED_AHEAD)
            frame->ahead = NULL;
        if (part == SAVED_FRONT)
            last_in_front = frame->newest;
    }
    if (in->damaged || !plan->aggregate)
        return braid_load_status(in);
    BRAID_TRY(stack_front(frame, plan->aggregate, pool, last_in_front));
    return plan->aggregate->restore(plan->aggregate, frame->total, in, pool);
}
