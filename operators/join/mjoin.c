// MJoin: a new row probes the other inputs wave by wave, and its results are the product of what the probes find.
#include "inside.h"

static braid_status run_wave(braid_join *join, const braid_join_wave *wave);

// Evaluate tests for real, now that a failure would count.
static braid_status confirm(braid_join *join, const braid_join_tests *tests, bool *holds)
{
    braid_eval eval = braid_step_eval(join->step, NULL);
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    braid_value verdict = braid_integer(*holds);
    eval.rows = join->rows;
    for (size_t i = 0; i < tests->count && braid_is_true(verdict); i++)
        verdict = braid_expr_evaluate(tests->items[i].expr, &eval);
    braid_arena_rewind(eval.scratch, mark);
    *holds = braid_is_true(verdict);
    return braid_failed(verdict) ? braid_step_reject_failed(join->step, &join->stamp) : BRAID_OK;
}

static BRAID_NOINLINE braid_status settle_doubts(braid_join *join, bool *holds)
{
    bool doubt = join->doubt;
    for (size_t i = 0; i < join->plan->count; i++)
        doubt |= braid_stored_of(join->rows[i])->doubtful;
    if (doubt)
        BRAID_TRY(confirm(join, &join->plan->all, holds));
    return confirm(join, &join->plan->impure, holds);
}

braid_status braid_join_deliver(braid_join *join)
{
    const braid_join_plan *plan = join->plan;
    bool holds = true;
    if (BRAID_UNLIKELY(join->doubt || join->store.doubtful_count || plan->impure.count))
        BRAID_TRY(settle_doubts(join, &holds));
    if (!holds)
        return BRAID_OK;
    if (plan->count == 2) // It is an outer join, or may become one.
        braid_stored_of(join->rows[0])->matched = braid_stored_of(join->rows[1])->matched = true;
    braid_stamp stamp = {.sequence = join->stamp.sequence, .time_us = BRAID_NO_TIME};
    for (size_t i = 0; i < plan->count; i++)
        stamp.time_us = BRAID_MAX(stamp.time_us, braid_stored_of(join->rows[i])->time_us);
    braid_value *out = braid_outbox_row(&join->outbox);
    const braid_join_column *column = plan->spec.columns;
    for (const braid_value *end = out + plan->spec.column_count; out < end; column++)
        *out++ = join->rows[column->input][column->index];
    return braid_outbox_commit(&join->outbox, stamp, join->step);
}

// Every input of the wave has been bound.
static inline braid_status go_on(braid_join *join, const braid_join_wave *wave)
{
    return wave->end + 1 == join->plan->count ? braid_join_deliver(join) : run_wave(join, wave + 1);
}

// The first candidate from `i` on that is left, or the count.
static inline size_t next_alive(const braid_candidates *found, size_t i)
{
    for (; found->alive && i < found->count; i = (i | 63) + 1) {
        const uint64_t rest = found->alive[i / 64] >> i % 64;
        if (rest)
            return i + (size_t)__builtin_ctzll(rest);
    }
    return i;
}

static braid_status multiply(braid_join *join, const braid_join_wave *wave, size_t at)
{
    const braid_join_probe *probe = &join->route->probes[at];
    const braid_candidates *found = &join->found[at];
    for (size_t i = next_alive(found, 0); i < found->count; i = next_alive(found, i + 1)) {
        join->rows[probe->input] = found->rows[i]->values;
        if (!braid_join_in_time(join->plan, join->rows, probe->input, probe->bounded_across) ||
            (probe->tests_across.count && !braid_join_passes(&probe->tests_across, &join->eval, &join->doubt)))
            continue;
        BRAID_TRY(at + 1 < wave->end ? multiply(join, wave, at + 1) : go_on(join, wave));
    }
    return BRAID_OK;
}

static size_t gather_key(const braid_join *join, const braid_join_probe *probe, braid_value *key)
{
    const size_t width = join->plan->indexes.items[probe->index].width;
    for (size_t i = 0; i < width; i++)
        key[i] = join->rows[probe->key[i].input][probe->key[i].index];
    return width;
}

static BRAID_NOINLINE bool revise(braid_join *join, size_t index, braid_join_group *group)
{
    const braid_eval eval = braid_step_eval(join->step, NULL);
    join->starved |= braid_join_store_revise_group(&join->store, join->plan, index, group, &eval) != BRAID_OK;
    return !join->starved;
}

// Each pass asks for the memory that the next one reads, so that the misses of all the probes overlap.
static BRAID_NOINLINE bool look_up_buckets(braid_join *join, const braid_join_wave *wave, braid_bucket **buckets)
{
    const braid_join_probe *probes = join->route->probes;
    braid_value key[BRAID_MAX_JOIN_KEYS];
    uint64_t hashes[BRAID_MAX_JOIN_INPUTS];
    for (size_t at = wave->first; at < wave->end; at++) {
        const size_t width = gather_key(join, &probes[at], key);
        hashes[at] = braid_row_hash(join->plan->indexes.items[probes[at].index].types, key, width);
        braid_dict_prefetch(&join->store.indexes[probes[at].index], hashes[at]);
    }
    for (size_t at = wave->first; at < wave->end; at++) {
        const braid_join_probe *probe = &probes[at];
        gather_key(join, probe, key);
        braid_join_group *group = braid_join_store_find(&join->store, join->plan, probe->index, hashes[at], key);
        if (group && BRAID_UNLIKELY(group->edition != join->store.edition) && !revise(join, probe->index, group))
            return false;
        if (!group || !(group->present & 1U << probe->input))
            return false;
        buckets[at] = *braid_join_group_bucket(group, probe->slot);
        __builtin_prefetch(buckets[at]);
    }
    return true;
}

// In a star the arriving row's own group has every bucket.
static inline bool find_buckets(braid_join *join, const braid_join_wave *wave, braid_bucket **buckets)
{
    if (wave->home < 0)
        return look_up_buckets(join, wave, buckets);
    braid_join_group *group = join->groups[wave->home];
    if (wave->inputs & ~group->present)
        return false;
    const braid_join_probe *probes = join->route->probes;
    for (size_t at = wave->first, end = wave->end; at < end; at++) {
        buckets[at] = *braid_join_group_bucket(group, probes[at].slot);
        __builtin_prefetch(buckets[at]);
    }
    return true;
}

// The number of sorted times that are below a limit.
static size_t count_below(const int64_t *times, size_t count, int64_t limit_us)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (times[middle] < limit_us)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static inline void list_candidates(const braid_join *join, const braid_join_probe *probe, braid_bucket *bucket,
                                   braid_candidates *found)
{
    int64_t low_us = INT64_MIN, high_us = INT64_MAX;
    BRAID_EACH_BIT(other, probe->bounded_by) {
        const int64_t time_us = braid_stored_of(join->rows[other])->time_us;
        const int64_t before_us = braid_join_after(join->plan, probe->input, other);
        const int64_t after_us = braid_join_after(join->plan, other, probe->input);
        low_us = before_us == BRAID_UNBOUNDED ? low_us : BRAID_MAX(low_us, time_us - before_us);
        high_us = after_us == BRAID_UNBOUNDED ? high_us : BRAID_MIN(high_us, time_us + after_us);
    }
    const int64_t *times = braid_bucket_cells(bucket);
    size_t begin = bucket->begin, end = bucket->end;
    if (probe->bounded_by && bucket->in_time_order) {
        if (times[end - 1] > high_us)
            end = begin + count_below(times + begin, end - begin, high_us + 1);
        if (times[begin] < low_us)
            begin += count_below(times + begin, end - begin, low_us);
    }
    *found = (braid_candidates){.rows = bucket->rows + begin,
                                .cells = times + begin,
                                .lane_stride = bucket->capacity,
                                .count = (uint32_t)(end - begin),
                                .low_us = low_us,
                                .high_us = high_us,
                                .in_bounds = !probe->bounded_by || bucket->in_time_order};
    if (begin < end)
        __builtin_prefetch(bucket->rows[begin]);
}

static braid_status scan_and_multiply(braid_join *join, const braid_join_wave *wave)
{
    const braid_arena_mark mark = braid_arena_here(join->eval.scratch);
    bool any = false;
    braid_status status = braid_mjoin_scan(join, wave, &any);
    if (status == BRAID_OK && any)
        status = multiply(join, wave, wave->first);
    braid_arena_rewind(join->eval.scratch, mark);
    return status;
}

static BRAID_NOINLINE braid_status run_candidates(braid_join *join, const braid_join_wave *wave,
                                                  braid_bucket *const *buckets)
{
    bool needs_scan = wave->has_tests || join->always_forks;
    for (size_t at = wave->first; at < wave->end; at++) {
        list_candidates(join, &join->route->probes[at], buckets[at], &join->found[at]);
        if (!join->found[at].count)
            return BRAID_OK;
        needs_scan |= !join->found[at].in_bounds;
    }
    return needs_scan ? scan_and_multiply(join, wave) : multiply(join, wave, wave->first);
}

// Bind each probe's candidate, if each has just one.
static inline bool bind_only_candidates(braid_join *join, const braid_join_wave *wave, braid_bucket *const *buckets)
{
    const braid_join_probe *probes = join->route->probes;
    for (size_t at = wave->first, end = wave->end; at < end; at++) {
        const braid_bucket *bucket = buckets[at];
        if (bucket->end - bucket->begin != 1)
            return false;
        join->rows[probes[at].input] = bucket->rows[bucket->begin]->values;
    }
    return true;
}

// Most equi-joins find one row for each probe, and then there is nothing to scan or multiply.
static braid_status run_wave(braid_join *join, const braid_join_wave *wave)
{
    braid_bucket *buckets[BRAID_MAX_JOIN_INPUTS];
    if (!find_buckets(join, wave, buckets))
        return join->starved ? BRAID_ERR_NO_MEMORY : BRAID_OK;
    if (wave->has_tests || wave->has_tests_across || join->always_forks || !bind_only_candidates(join, wave, buckets))
        return run_candidates(join, wave, buckets);
    for (size_t at = wave->first; wave->has_bounds && at < wave->end; at++) {
        const braid_join_probe *probe = &join->route->probes[at];
        if (!braid_join_in_time(join->plan, join->rows, probe->input, probe->bounded_by | probe->bounded_across))
            return BRAID_OK;
    }
    return go_on(join, wave);
}

braid_status braid_mjoin_answer(braid_join *join, braid_stored *row)
{
    join->route = &join->plan->routes[row->input];
    join->record = &join->routes[row->input];
    join->groups = braid_stored_groups(row, &join->plan->sides[row->input]);
    join->rows[row->input] = row->values;
    join->doubt = row->doubtful;
    return run_wave(join, join->route->waves);
}
