// The model keeps every row for ever and tries every combination, so it knows nothing of keys, bounds or eviction.
#include "join_trial.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ENOUGH_RESULTS = 1500, ENOUGH_STEPS = 200 * 1000 };

typedef enum { NO, YES, FAILS } verdict;

typedef struct {
    join_trial *trial;
    BRAID_ARRAY(const rig_row *) windows[BRAID_MAX_JOIN_INPUTS];
    const rig_row *bound[BRAID_MAX_JOIN_INPUTS];
    const rig_event *arriving;
    bool *matched; // By id.
    size_t steps;
} model;

static verdict integers(braid_value a, braid_value b, bool holds)
{
    return !a.is_null && !b.is_null && holds ? YES : NO;
}

static verdict ordered(braid_type type, braid_value a, braid_value b, int least)
{
    const int order = braid_value_compare(type, a, b);
    return integers(a, b, order <= 0 && order >= least);
}

static verdict judge_arithmetic(const join_conjunct *test, braid_value a, braid_value b, braid_value c)
{
    int64_t sum;
    if (test->form == JOIN_BELOW)
        return !b.is_null && __builtin_add_overflow(b.integer, test->n, &sum)
                   ? FAILS
                   : integers(a, b, a.integer <= b.integer + test->n);
    if (a.is_null || b.is_null)
        return NO;
    if (test->form == JOIN_RATIO)
        return a.integer == b.integer ? FAILS : integers(a, b, 12 / (a.integer - b.integer) < test->n);
    return __builtin_add_overflow(a.integer, b.integer, &sum) ? FAILS : integers(a, c, sum >= c.integer);
}

static verdict judge(const join_conjunct *test, const rig_row *const *rows)
{
    const braid_value *a = rows[test->a]->values, *b = rows[test->b]->values, v = a[JOIN_V];
    switch (test->form) {
    case JOIN_SAME_K:
        return ordered(BRAID_TYPE_BIGINT, a[JOIN_K], b[JOIN_K], 0);
    case JOIN_SAME_J:
        return ordered(BRAID_TYPE_BIGINT, a[JOIN_J], b[JOIN_J], 0);
    case JOIN_K_IS_J:
    case JOIN_SAME_SUM:
        return ordered(BRAID_TYPE_BIGINT, a[JOIN_K], b[JOIN_J], 0);
    case JOIN_SAME_NAME:
    case JOIN_SAME_SUFFIX:
        return ordered(BRAID_TYPE_TEXT, a[JOIN_NAME], b[JOIN_NAME], 0);
    case JOIN_SAME_X:
        return ordered(BRAID_TYPE_DOUBLE, a[JOIN_X], b[JOIN_X], 0);
    case JOIN_OWN:
        return integers(v, v, v.integer != test->n);
    case JOIN_OWN_RATIO:
        return v.is_null ? NO : v.integer ? integers(v, v, 40 / v.integer > test->n) : FAILS;
    case JOIN_X_BELOW:
        return ordered(BRAID_TYPE_DOUBLE, a[JOIN_X], b[JOIN_X], INT32_MIN);
    case JOIN_NAME_BELOW:
        return ordered(BRAID_TYPE_TEXT, a[JOIN_NAME], b[JOIN_NAME], INT32_MIN);
    case JOIN_UNTIL:
        return integers(a[JOIN_TS], b[JOIN_TS], b[JOIN_TS].integer <= a[JOIN_TS].integer + test->n);
    case JOIN_SINCE:
        return integers(a[JOIN_TS], b[JOIN_TS], b[JOIN_TS].integer > a[JOIN_TS].integer - test->n);
    case JOIN_NEAR_UNTIL:
        return integers(a[JOIN_TS], b[JOIN_NEAR], b[JOIN_NEAR].integer - a[JOIN_TS].integer < test->n);
    case JOIN_IMPURE:
        return (a[JOIN_ID].integer + b[JOIN_ID].integer) % 4 ? YES : NO;
    default:
        return judge_arithmetic(test, v, b[JOIN_V], rows[test->c]->values[JOIN_V]);
    }
}

static void add_reject(model *m, braid_reject_reason reason)
{
    assert_true(
        braid_arena_push(m->trial->arena, &m->trial->rejects, (rig_reject){m->arriving->row.stamp, reason, ""}));
}

static void add_result(model *m)
{
    join_result result = {.time_us = BRAID_NO_TIME};
    for (size_t i = 0; i < m->trial->count; i++) {
        if (!m->bound[i])
            continue;
        result.ids[i] = m->bound[i]->values[JOIN_ID].integer;
        result.time_us = BRAID_MAX(result.time_us, m->bound[i]->stamp.time_us);
        m->matched[result.ids[i]] = true;
    }
    assert_true(braid_arena_push(m->trial->arena, &m->trial->results, result));
}

static void conclude(model *m, bool fails)
{
    const join_trial *trial = m->trial;
    const join_conjunct *last = trial->conjuncts.count ? &trial->conjuncts.items[trial->conjuncts.count - 1] : NULL;
    const bool is_impure = last && last->form == JOIN_IMPURE;
    if (fails) {
        add_reject(m, BRAID_REJECT_ERROR);
        return;
    }
    m->trial->impure_calls += is_impure;
    if (!is_impure || judge(last, m->bound) == YES)
        add_result(m);
}

static bool is_too_old(const model *m, size_t input, size_t other)
{
    const braid_join_input *spec = &m->trial->inputs[input];
    return spec->keep == BRAID_KEEP_RANGE &&
           m->bound[other]->stamp.time_us - m->bound[input]->stamp.time_us > spec->range_us;
}

// What the conjuncts and ranges whose last input this is say of the bound rows.
static verdict judge_input(const model *m, size_t input)
{
    verdict all = YES;
    for (size_t other = 0; other < input; other++)
        if (is_too_old(m, input, other) || is_too_old(m, other, input))
            return NO;
    for (size_t i = 0; i < m->trial->conjuncts.count && all != NO; i++) {
        const join_conjunct *test = &m->trial->conjuncts.items[i];
        const bool is_due = test->form != JOIN_IMPURE && BRAID_MAX(BRAID_MAX(test->a, test->b), test->c) == input;
        const verdict one = is_due ? judge(test, m->bound) : YES;
        all = one == YES ? all : one;
    }
    return all;
}

static void combine(model *m, size_t input, bool fails)
{
    if (input == m->trial->count) {
        conclude(m, fails);
        return;
    }
    const bool is_arriving = input == m->arriving->input;
    for (size_t i = 0; i < (is_arriving ? 1 : m->windows[input].count); i++, m->steps++) {
        m->bound[input] = is_arriving ? &m->arriving->row : m->windows[input].items[i];
        const verdict found = judge_input(m, input);
        if (found != NO)
            combine(m, input + 1, fails || found == FAILS);
    }
}

static void keep(model *m, const rig_event *event)
{
    const braid_join_input *spec = &m->trial->inputs[event->input];
    assert_true(braid_arena_push(m->trial->arena, &m->windows[event->input], &event->row));
    const rig_row **rows = m->windows[event->input].items;
    size_t *count = &m->windows[event->input].count, newer = 0;
    for (size_t i = *count; spec->keep == BRAID_KEEP_ROWS && i-- > 0;) {
        bool is_alike = true;
        for (size_t k = 0; k < spec->partition_count; k++) {
            const braid_expr *column = spec->partition[k];
            is_alike &=
                !braid_value_compare(column->type, rows[i]->values[column->index], event->row.values[column->index]);
        }
        if (is_alike && newer++ == spec->rows)
            memmove(rows + i, rows + i + 1, (--*count - i) * sizeof *rows);
    }
}

static void add_unmatched(model *m, size_t input)
{
    memset(m->bound, 0, sizeof m->bound);
    for (size_t i = 0; m->trial->inputs[input].preserved && i < m->windows[input].count; i++) {
        m->bound[input] = m->windows[input].items[i];
        if (!m->matched[m->bound[input]->stamp.sequence])
            add_result(m);
    }
}

static int by_ids(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(join_result));
}

void join_model_run(join_trial *trial)
{
    model m = {.trial = trial, .matched = must(BRAID_ARENA_NEW(trial->arena, bool, trial->events.count + 1))};
    for (size_t i = 0; i < trial->events.count; i++) {
        m.arriving = &trial->events.items[i];
        if (m.arriving->row.stamp.flags & BRAID_ROW_LATE) {
            add_reject(&m, BRAID_REJECT_LATE);
            continue;
        }
        combine(&m, 0, false);
        keep(&m, m.arriving);
        if (trial->results.count + trial->rejects.count > ENOUGH_RESULTS || m.steps > ENOUGH_STEPS)
            trial->events.count = i + 1;
    }
    for (size_t input = 0; input < trial->count; input++)
        add_unmatched(&m, input);
    if (trial->results.count)
        qsort(trial->results.items, trial->results.count, sizeof(join_result), by_ids);
}

// A match comes out at once, so it carries the sequence number of its last row.
static join_result read_result(const join_trial *trial, const rig_row *row)
{
    join_result result = {.time_us = row->stamp.time_us};
    int64_t last = 0;
    bool is_match = true;
    for (size_t i = 0; i < trial->count; i++) {
        const int64_t id = result.ids[i] = row->values[2 * i].is_null ? 0 : row->values[2 * i].integer;
        assert_in_range(id, 0, trial->events.count);
        const braid_value name = id ? trial->events.items[id - 1].row.values[JOIN_NAME] : braid_null();
        assert_true(braid_value_same(BRAID_TYPE_TEXT, row->values[2 * i + 1], name));
        last = BRAID_MAX(last, id);
        is_match &= id != 0;
    }
    assert_in_range(row->stamp.sequence, last, is_match ? (size_t)last : trial->events.count);
    return result;
}

void join_model_check(const join_trial *trial, const rig *r)
{
    if (r->rows.count != trial->results.count || r->rejects.count != trial->rejects.count)
        stop_test("seed %" PRIu64 ": %zu rows and %zu rejects, not %zu and %zu", trial->seed, r->rows.count,
                  r->rejects.count, trial->results.count, trial->rejects.count);
    join_result *results = must(BRAID_ARENA_NEW(r->arena, join_result, r->rows.count));
    for (size_t i = 0; i < r->rows.count; i++)
        results[i] = read_result(trial, &r->rows.items[i]);
    qsort(results, r->rows.count, sizeof *results, by_ids);
    if (r->rows.count && memcmp(results, trial->results.items, r->rows.count * sizeof *results) != 0)
        stop_test("seed %" PRIu64 ": the rows are not the model's", trial->seed);
    for (size_t i = 0; i < r->rejects.count; i++) {
        assert_same_stamp(r->rejects.items[i].stamp, trial->rejects.items[i].stamp);
        assert_int_equal(r->rejects.items[i].reason, trial->rejects.items[i].reason);
    }
}
