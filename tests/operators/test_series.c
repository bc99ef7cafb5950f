// The grid of steps against a model, through SUMMARIZE; and the operator's state.
#include "rig.h"

enum {
    SERIES = 5,
    STEPS = 400,
    STEP_US = 10,
    POINTS = 6,
    EVERY = 4,
    MOST_ROWS = 4000,
    DELAY_US = 25,
    FIRST_STEP = -50
};

static const char *const names[SERIES] = {"", "B", "a", "a long name", "b"};

typedef struct {
    uint64_t seed;
    size_t max_gap, steps;
    bool watermarked;
    rig_event events[MOST_ROWS];
    size_t count, late;
    double sums[STEPS][SERIES], counts[STEPS][SERIES];
    int64_t first, last;
} trial;

static void add_row(trial *t, rig *r, size_t series, int64_t step, int64_t *newest_us)
{
    const int64_t time_us = (FIRST_STEP + step) * STEP_US + (int64_t)random_below(&t->seed, STEP_US);
    const bool is_late = t->watermarked && *newest_us != BRAID_NO_TIME && time_us < *newest_us - DELAY_US;
    const braid_value value =
        random_below(&t->seed, 20) ? braid_real((double)random_below(&t->seed, 100)) : braid_null();
    *newest_us = BRAID_MAX(*newest_us, time_us);
    const braid_stamp stamp = {t->count + 1, time_us, is_late ? BRAID_ROW_LATE : 0};
    t->events[t->count++] =
        (rig_event){0, 2, rig_make_row(r, stamp, (braid_value[]){braid_string(names[series]), value}, 2),
                    t->watermarked ? *newest_us - DELAY_US : BRAID_NO_TIME};
    t->late += is_late;
    if (is_late)
        return;
    t->first = BRAID_MIN(t->first, step);
    t->last = BRAID_MAX(t->last, step);
    t->sums[step][series] += value.real;
    t->counts[step][series] += !value.is_null;
}

// Each series is silent for a long while, and so are all of them together.
static void make_rows(trial *t, rig *r)
{
    int64_t newest_us = BRAID_NO_TIME;
    t->first = INT64_MAX;
    for (size_t i = 0; i < t->steps * 10; i++) {
        const size_t series = random_below(&t->seed, SERIES),
                     now = t->watermarked ? i / 10 : random_below(&t->seed, t->steps);
        const size_t back = random_below(&t->seed, 4) ? 0 : random_below(&t->seed, 4),
                     step = now - BRAID_MIN(now, back);
        if ((step < 200 || step > 290) && (step + series * 10) / 80 != 1)
            add_row(t, r, series, (int64_t)step, &newest_us);
    }
}

static braid_status new_operator(const trial *t, rig *r, braid_operator **out)
{
    braid_error error;
    const braid_builder builder = {.arena = r->arena, .error = &error};
    const braid_series_spec spec = {.correlation = {.points = POINTS, .every = EVERY, .summarizes = true},
                                    .max_gap = t->max_gap,
                                    .step_us = STEP_US,
                                    .watermarked = t->watermarked,
                                    .series = braid_build_column(&builder, BRAID_TYPE_TEXT, 0),
                                    .value = braid_build_column(&builder, BRAID_TYPE_DOUBLE, 1)};
    return braid_series_new(&r->site, &spec, out);
}

static double model_point(const trial *t, size_t series, int64_t step)
{
    for (int64_t at = step; at >= 0 && at >= step - (int64_t)t->max_gap; at--)
        if (t->counts[at][series] > 0)
            return t->sums[at][series] / t->counts[at][series];
    return NAN;
}

static void check_rows(const trial *t, const rig *r)
{
    size_t next = 0;
    for (int64_t end = t->first + POINTS; end <= t->last + 1; end += EVERY)
        for (size_t series = 0; series < SERIES; series++) {
            double mean = 0;
            for (int64_t step = end - POINTS; step < end; step++)
                mean += model_point(t, series, step) / POINTS;
            if (isnan(mean))
                continue;
            assert_true(next < r->rows.count);
            const rig_row *row = &r->rows.items[next++];
            assert_int_equal(row->values[BRAID_PAIR_END].integer, (FIRST_STEP + end) * STEP_US);
            assert_int_equal(row->stamp.time_us, (FIRST_STEP + end) * STEP_US - 1);
            assert_true(
                braid_value_same(BRAID_TYPE_TEXT, row->values[BRAID_SUMMARY_SERIES], braid_string(names[series])));
            assert_true(fabs(row->values[BRAID_SUMMARY_MEAN].real - mean) < 1e-9);
        }
    assert_int_equal(next, r->rows.count);
    assert_true(next > 0);
    assert_int_equal(r->rejects.count, t->late);
}

static braid_status play(trial *t, rig *r)
{
    enum { HAND_OVERS = 6 };
    BRAID_TRY(new_operator(t, r, &r->op));
    for (size_t part = 0; part < HAND_OVERS; part++) {
        const size_t first = t->count * part / HAND_OVERS;
        braid_operator *successor;
        BRAID_TRY(rig_play(r, t->events + first, t->count * (part + 1) / HAND_OVERS - first));
        BRAID_TRY(new_operator(t, r, &successor));
        BRAID_TRY(rig_hand_over(r, successor, part % 3 == 0));
    }
    return rig_end(r);
}

static braid_status run_trial(braid_memory *memory, void *user)
{
    trial *t = memcpy(test_malloc(sizeof *t), user, sizeof *t);
    rig r;
    rig_init(&r, memory, 1, t->seed);
    make_rows(t, &r);
    const braid_status status = play(t, &r);
    if (status == BRAID_OK)
        check_rows(t, &r);
    rig_fini(&r);
    test_free(t);
    return status;
}

static void test_steps_hold_means_and_fill_short_gaps(void **state BRAID_UNUSED)
{
    static const size_t gaps[] = {0, 1, 3, 70, 1000};
    static trial t = {.steps = STEPS};
    for (t.seed = 0; t.seed < 30; t.seed++) {
        t.max_gap = gaps[t.seed % BRAID_COUNT(gaps)];
        t.watermarked = t.seed % 3;
        assert_int_equal(run_trial(NULL, &t), BRAID_OK);
    }
}

static void test_memory_may_run_out(void **state BRAID_UNUSED)
{
    static trial t = {.max_gap = 2, .steps = 16, .watermarked = true};
    fail_each_allocation(run_trial, &t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_steps_hold_means_and_fill_short_gaps),
        cmocka_unit_test(test_memory_may_run_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
