#include "partitions.h"

#define FARTHEST_PLACE (2 * BRAID_NULL_PLACE)

/// The start of a member's extra. The state of each call follows.
typedef struct {
    int64_t entered, answered; ///< Counts of rows, which are equal between runs.
    int64_t rank, dense_rank;
    braid_over_place last_place; ///< Of the last row that was answered.
} tally;

/// The state of held().
typedef struct {
    alignas(16) int64_t since_us;
    bool holds;
} streak;

static tally *tally_of(braid_member *partition)
{
    return (tally *)(void *)partition->extra;
}

static void *state_of(braid_member *partition, const braid_over_call *call)
{
    return partition->extra + call->offset;
}

static bool has_frame(const braid_over_call *call)
{
    const braid_over_kind kind = call->spec.kind;
    return kind == BRAID_OVER_AGGREGATE || kind == BRAID_OVER_LAG || kind == BRAID_OVER_LEAD;
}

// ---- Planning -------------------------------------------------------------------------------------------------------

size_t braid_partitions_most_computed(const braid_over_spec *spec)
{
    return spec->partition_count + 3 * spec->function_count;
}

static uint64_t hash_function(uint64_t hash, const braid_over_function *function)
{
    const uint64_t words[] = {function->kind,
                              function->aggregate ? function->aggregate->fingerprint : 0,
                              function->frame.range,
                              (uint64_t)function->frame.start,
                              (uint64_t)function->frame.end,
                              (uint64_t)function->distance};
    for (size_t i = 0; i < BRAID_COUNT(words); i++)
        hash = braid_hash_word(hash, words[i]);
    return hash;
}

static braid_over_call plan_call(const braid_over_function *function, braid_row_shape *shape, size_t offset)
{
    const braid_aggregate *aggregate = function->aggregate;
    const braid_expr *const *arguments = aggregate ? aggregate->arguments : &function->argument;
    const size_t argument_count = aggregate ? aggregate->argument_count : 1;
    shape->hash = hash_function(shape->hash, function);

    braid_over_call call = {.spec = *function, .offset = offset};
    call.filter = braid_row_shape_add(shape, function->filter, BRAID_NO_VALUE);
    call.arguments = shape->width;
    for (size_t i = 0; i < argument_count; i++)
        braid_row_shape_add(shape, arguments[i], call.filter);
    call.fallback = braid_row_shape_add(shape, function->fallback, BRAID_NO_VALUE);
    call.frame = (braid_frame_plan){.aggregate = aggregate,
                                    .types = shape->types + call.arguments,
                                    .width = argument_count,
                                    .slides = function->frame.start != BRAID_UNBOUNDED_PRECEDING};
    return call;
}

static size_t state_bytes(const braid_over_call *call)
{
    if (has_frame(call))
        return braid_frame_bytes(&call->frame);
    return call->spec.kind == BRAID_OVER_HELD ? sizeof(streak) : 0;
}

braid_status braid_partitions_init(braid_partitions *partitions, const braid_site *site, const braid_over_spec *spec,
                                   braid_row_shape *shape)
{
    braid_over_call *calls = BRAID_ARENA_NEW(site->arena, braid_over_call, spec->function_count);
    if (!calls)
        return BRAID_ERR_NO_MEMORY;
    *partitions = (braid_partitions){.first_key = shape->width, .calls = calls, .call_count = spec->function_count};
    braid_roster_layout layout = {shape->types + shape->width, spec->partition_count, spec->partition_count,
                                  sizeof(tally)};
    for (size_t i = 0; i < spec->partition_count; i++)
        braid_row_shape_add(shape, spec->partition[i], BRAID_NO_VALUE);
    for (size_t i = 0; i < spec->function_count; i++) {
        calls[i] = plan_call(&spec->functions[i], shape, layout.extra_bytes);
        layout.extra_bytes += state_bytes(&calls[i]);
    }
    braid_roster_init(&partitions->roster, site->memory, layout);
    return BRAID_OK;
}

// ---- Rows -----------------------------------------------------------------------------------------------------------

braid_status braid_partitions_enter(braid_partitions *partitions, braid_over_seat *seat)
{
    braid_roster *roster = &partitions->roster;
    const braid_value *key = seat->values + partitions->first_key;
    seat->partition = braid_roster_find(roster, key);
    if (seat->partition)
        braid_roster_move_last(roster, seat->partition);
    else
        seat->partition = braid_roster_add(roster, key);
    if (!seat->partition)
        return BRAID_ERR_NO_MEMORY;

    const int64_t number = ++tally_of(seat->partition)->entered;
    for (size_t i = 0; i < partitions->call_count; i++) {
        const braid_over_call *call = &partitions->calls[i];
        if (has_frame(call) && (call->filter == BRAID_NO_VALUE || braid_is_true(seat->values[call->filter])))
            BRAID_TRY(braid_frame_add(state_of(seat->partition, call), &call->frame, &roster->pool,
                                      call->spec.frame.range ? seat->place : number, &seat->stamp,
                                      seat->values + call->arguments));
    }
    return BRAID_OK;
}

/// Nothing but another NULL is within any distance of a NULL.
static braid_over_place bound_of(braid_over_place place, int64_t distance)
{
    if (distance == BRAID_UNBOUNDED_PRECEDING)
        return -FARTHEST_PLACE;
    if (distance == BRAID_UNBOUNDED_FOLLOWING)
        return FARTHEST_PLACE;
    return place == BRAID_NULL_PLACE || place == -BRAID_NULL_PLACE ? place : place + distance;
}

static braid_status answer_aggregate(const braid_over_call *call, const braid_over_seat *seat, braid_pool *pool,
                                     braid_eval *eval, braid_value *out)
{
    const braid_over_frame *bounds = &call->spec.frame;
    const braid_over_place place = bounds->range ? seat->place : tally_of(seat->partition)->answered;
    braid_frame *frame = state_of(seat->partition, call);
    BRAID_TRY(
        braid_frame_slide(frame, &call->frame, pool, bound_of(place, bounds->start), bound_of(place, bounds->end)));
    return braid_frame_result(frame, &call->frame, pool, eval, out);
}

static braid_value neighbour(const braid_over_call *call, const braid_over_seat *seat, braid_pool *pool)
{
    const braid_over_place distance = call->spec.kind == BRAID_OVER_LAG ? -call->spec.distance : call->spec.distance;
    const braid_value *found = braid_frame_seek(state_of(seat->partition, call), &call->frame, pool,
                                                tally_of(seat->partition)->answered + distance);
    if (found)
        return *found;
    return call->fallback == BRAID_NO_VALUE ? braid_null() : seat->values[call->fallback];
}

static braid_value held_for(const braid_over_call *call, const braid_over_seat *seat)
{
    streak *state = state_of(seat->partition, call);
    const int64_t time_us = seat->stamp.time_us;
    if (!state->holds)
        state->since_us = time_us;
    state->holds = braid_is_true(seat->values[call->arguments]) && time_us != BRAID_NO_TIME;
    return state->holds ? braid_integer(time_us - state->since_us) : braid_null();
}

static braid_value plain_answer(const braid_over_call *call, const braid_over_seat *seat, braid_pool *pool)
{
    const tally *counts = tally_of(seat->partition);
    switch (call->spec.kind) {
    case BRAID_OVER_ROW_NUMBER:
        return braid_integer(counts->answered);
    case BRAID_OVER_RANK:
        return braid_integer(counts->rank);
    case BRAID_OVER_DENSE_RANK:
        return braid_integer(counts->dense_rank);
    case BRAID_OVER_HELD:
        return held_for(call, seat);
    default:
        return neighbour(call, seat, pool);
    }
}

static void count_answer(tally *counts, braid_over_place place)
{
    if (++counts->answered == 1 || place != counts->last_place) {
        counts->rank = counts->answered;
        counts->dense_rank++;
    }
    counts->last_place = place;
}

braid_status braid_partitions_answer(braid_partitions *partitions, const braid_over_seat *seat, braid_eval *eval,
                                     braid_value *out)
{
    braid_pool *pool = &partitions->roster.pool;
    count_answer(tally_of(seat->partition), seat->place);
    // Every function moves on, even after one has failed.
    bool failed = false;
    for (size_t i = 0; i < partitions->call_count; i++) {
        const braid_over_call *call = &partitions->calls[i];
        if (call->spec.aggregate) {
            BRAID_TRY(answer_aggregate(call, seat, pool, eval, &out[i]));
        } else {
            out[i] = plain_answer(call, seat, pool);
            BRAID_TRY(braid_value_detach(&out[i], eval->scratch));
        }
        failed |= braid_failed(out[i]);
    }
    return failed ? BRAID_ERR_DATA : BRAID_OK;
}

void braid_partitions_forget(braid_partitions *partitions, braid_over_place place)
{
    braid_roster *roster = &partitions->roster;
    while (roster->first && tally_of(roster->first)->last_place < place) {
        for (size_t i = 0; i < partitions->call_count; i++) {
            const braid_over_call *call = &partitions->calls[i];
            if (has_frame(call))
                braid_frame_clear(state_of(roster->first, call), &call->frame, &roster->pool);
        }
        braid_roster_remove(roster, roster->first);
    }
}

// ---- Saving ---------------------------------------------------------------------------------------------------------

static void save_call(const braid_over_call *call, const void *state, braid_buffer *out)
{
    if (has_frame(call)) {
        braid_frame_save(state, &call->frame, out);
    } else if (call->spec.kind == BRAID_OVER_HELD) {
        const streak *held = state;
        braid_save_word(out, (uint64_t)(held->holds ? held->since_us : BRAID_NO_TIME));
    }
}

static braid_status restore_call(const braid_over_call *call, void *state, braid_pool *pool, braid_snapshot *in)
{
    if (has_frame(call))
        return braid_frame_restore(state, &call->frame, pool, in);
    if (call->spec.kind == BRAID_OVER_HELD) {
        const int64_t since_us = braid_load_time(in);
        *(streak *)state = (streak){since_us, since_us != BRAID_NO_TIME};
    }
    return BRAID_OK;
}

static void save_partition(const braid_partitions *partitions, braid_member *partition, braid_buffer *out)
{
    const braid_roster_layout *layout = &partitions->roster.layout;
    const tally *counts = tally_of(partition);
    const uint64_t words[] = {(uint64_t)counts->answered, (uint64_t)counts->rank, (uint64_t)counts->dense_rank,
                              (uint64_t)counts->last_place};
    braid_save_word(out, partition->turn);
    const size_t section = braid_section_begin(out);
    braid_save_record(out, words, BRAID_COUNT(words), layout->types, partition->values, layout->width);
    for (size_t i = 0; i < partitions->call_count; i++)
        save_call(&partitions->calls[i], state_of(partition, &partitions->calls[i]), out);
    braid_section_end(out, section);
}

static void scout_frames(const braid_over_call *call, const braid_dict_walk *walk)
{
    const void *oldest[BRAID_LOOK_AHEAD];
    for (size_t i = 0; i < walk->count; i++)
        oldest[i] = ((const braid_frame *)state_of(walk->items[i], call))->oldest;
    braid_frame_scout(oldest, walk->count);
}

void braid_partitions_save(const braid_partitions *partitions, braid_buffer *out)
{
    braid_save_word(out, partitions->roster.count);
    for (braid_dict_walk walk = {.of = &partitions->roster.oldest_twins}; braid_dict_walk_on(&walk);) {
        for (size_t i = 0; i < partitions->call_count; i++)
            if (has_frame(&partitions->calls[i]))
                scout_frames(&partitions->calls[i], &walk);
        for (size_t i = 0; i < walk.count; i++)
            save_partition(partitions, walk.items[i], out);
    }
}

typedef struct {
    braid_partitions *partitions;
    braid_value *key;
} restoration;

static braid_status restore_partition(braid_partitions *partitions, braid_snapshot *in, braid_value *key)
{
    braid_roster *roster = &partitions->roster;
    tally counts;
    counts.entered = counts.answered = braid_load_count(in);
    counts.rank = braid_load_count(in);
    counts.dense_rank = braid_load_count(in);
    counts.last_place = (int64_t)braid_load_word(in);
    braid_load_row(in, roster->layout.types, key, roster->layout.width);
    if (braid_roster_find(roster, key))
        return BRAID_ERR_DATA;
    braid_member *partition = braid_roster_add(roster, key);
    if (!partition)
        return BRAID_ERR_NO_MEMORY;
    *tally_of(partition) = counts;
    for (size_t i = 0; i < partitions->call_count; i++)
        BRAID_TRY(restore_call(&partitions->calls[i], state_of(partition, &partitions->calls[i]), &roster->pool, in));
    return braid_load_status(in);
}

static braid_status load_partition(void *user, braid_snapshot *in, bool keeps)
{
    const restoration *work = user;
    braid_snapshot section = braid_section_load(in);
    return keeps ? restore_partition(work->partitions, &section, work->key) : BRAID_OK;
}

braid_status braid_partitions_restore(braid_partitions *partitions, braid_snapshot *in, braid_value *key)
{
    return braid_load_in_order(in, partitions->roster.pool.arena.memory, load_partition,
                               &(restoration){partitions, key});
}
