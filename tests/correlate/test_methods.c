// The estimates and summaries, and what holds for every method.
#include "signals.h"

static braid_memory memory;

static feeder start(braid_correlation correlation, signals data)
{
    feeder fed;
    assert_int_equal(feeder_init(&fed, &memory, correlation, data), BRAID_OK);
    return fed;
}

// ---- Estimates ------------------------------------------------------------------------------------------------------

enum { MOST_POINTS = 1024, PARTS = 32 };

// The first 16 coefficients of the normalised window, by the definition.
static void transform(const feeder *fed, size_t series, double *parts)
{
    const size_t points = fed->correlation.points;
    long double window[MOST_POINTS], squares = 0;
    signals_window(fed->data, series, fed->steps, points, window);
    for (size_t i = 0; i < points; i++)
        squares += window[i] * window[i];
    for (size_t part = 0; part < PARTS; part++) {
        const size_t frequency = part / 2 + 1;
        parts[part] = 0;
        for (size_t i = 0; i < points; i++)
            parts[part] += (double)(window[i] / sqrtl(squares)) *
                           (part % 2 ? sin : cos)(2 * M_PI * (double)(frequency * i) / (double)points);
    }
}

static double estimate(const double *x, const double *y, size_t points)
{
    double near = 0, far = 0;
    for (size_t i = 0; i < PARTS; i++) {
        near += 2 * (x[i] - y[i]) * (x[i] - y[i]) / (double)points;
        far += 2 * (x[i] + y[i]) * (x[i] + y[i]) / (double)points;
    }
    return near <= far ? 1 - near / 2 : far / 2 - 1;
}

static void test_dft_gives_the_distance_over_the_first_coefficients(void **state BRAID_UNUSED)
{
    static const signal_kind kinds[] = {WALKS, SEASONS, OFFSET, GAPPY};
    enum { SERIES = 40 };
    for (size_t round = 0; round < BRAID_COUNT(kinds); round++) {
        const size_t every = 10 + 15 * round, points = 4 * every;
        const signals data = signals_new(kinds[round], SERIES, points + 3 * every, round);
        feeder fed = start((braid_correlation){BRAID_CORRELATE_DFT, .points = points, .every = every}, data);
        for (double parts[SERIES][PARTS]; feeder_next_window(&fed);) {
            const braid_pairs pairs = feeder_pairs(&fed, 0.8);
            double *exact = signals_correlate(data, fed.steps, points);
            size_t next = 0;
            for (size_t i = 0; i < SERIES; i++)
                transform(&fed, i, parts[i]);
            for (size_t a = 0; a < SERIES; a++)
                for (size_t b = a + 1; b < SERIES; b++) {
                    const double wanted = estimate(parts[a], parts[b], points);
                    assert_false(fabs(wanted) < fabs(exact[a * SERIES + b]) - 1e-9);
                    if (!(fabs(wanted) >= 0.8))
                        continue;
                    assert_true(next < pairs.count && pairs.items[next].a == a && pairs.items[next].b == b);
                    assert_true(fabs(pairs.items[next++].r - wanted) < 1e-9);
                }
            assert_int_equal(next, pairs.count);
            assert_true(next > 0);
            test_free(exact);
        }
        feeder_fini(&fed);
        signals_free(data);
    }
}

static double mean_error(braid_correlation_method method, signals data)
{
    feeder fed = start((braid_correlation){method, .points = 640, .every = 32}, data);
    double error = 0, count = 0;
    while (feeder_next_window(&fed)) {
        const braid_pairs pairs = feeder_pairs(&fed, 0);
        double *exact = signals_correlate(data, fed.steps, 640);
        assert_int_equal(pairs.count, data.series * (data.series - 1) / 2);
        for (const braid_pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++)
            error += fabs(fabs(pair->r) - fabs(exact[pair->a * data.series + pair->b]));
        count += (double)pairs.count;
        test_free(exact);
    }
    feeder_fini(&fed);
    return error / count;
}

static void test_the_trend_brings_the_hierarchy_nearer(void **state BRAID_UNUSED)
{
    const signals data = signals_new(WALKS, 40, 1200, 4);
    const double dft = mean_error(BRAID_CORRELATE_DFT, data), hierarchy = mean_error(BRAID_CORRELATE_HIERARCHY, data);
    assert_true(dft < 0.06 && hierarchy < 0.15);
    assert_true(dft < hierarchy && 1.4 * hierarchy < mean_error(BRAID_CORRELATE_MEANS, data));
    signals_free(data);
}

// An old quarter of the window is a tent, which has no trend as a whole.
static void test_the_hierarchy_sees_up_down_and_down_up(void **state BRAID_UNUSED)
{
    const signals data = signals_new(NOISE, 2, 1024, 0);
    for (size_t step = 0; step < data.steps; step++) {
        data.values[2 * step] = step < 256 ? fabs((double)step - 127.5) - 64 : 0;
        data.values[2 * step + 1] = -data.values[2 * step];
    }
    feeder fed = start((braid_correlation){BRAID_CORRELATE_HIERARCHY, .points = 1024, .every = 32}, data);
    assert_true(feeder_next_window(&fed));
    const braid_pairs pairs = feeder_pairs(&fed, 0.9);
    assert_true(pairs.count == 1 && pairs.items->r < -0.999);
    feeder_fini(&fed);
    for (size_t step = 0; step < data.steps; step++)
        data.values[2 * step + 1] = step >= 256 && step < 512 ? data.values[2 * (step - 256)] : 0;
    fed = start((braid_correlation){BRAID_CORRELATE_HIERARCHY, .points = 1024, .every = 32}, data);
    assert_true(feeder_next_window(&fed));
    assert_int_equal(feeder_pairs(&fed, 0.6).count, 0); // Drawn flat, two different tents would look alike.
    feeder_fini(&fed);
    signals_free(data);
}

static void test_the_hierarchy_grows_with_the_logarithm_of_the_window(void **state BRAID_UNUSED)
{
    size_t bytes[3];
    for (size_t i = 0; i < BRAID_COUNT(bytes); i++) {
        const braid_correlation correlation = {BRAID_CORRELATE_HIERARCHY, .points = (size_t)1024 << 5 * i, .every = 32};
        bytes[i] = braid_correlation_bytes(&correlation, 1) - braid_correlation_bytes(&correlation, 0);
    }
    assert_int_equal(bytes[2] - bytes[1], bytes[1] - bytes[0]);
    assert_true(bytes[2] < 8192);
}

// ---- Summaries ------------------------------------------------------------------------------------------------------

static void check_summary(const feeder *fed, size_t series, bool has_exact_trend)
{
    const size_t points = fed->correlation.points;
    const braid_summary *got = braid_correlator_summary(fed->correlator, fed->slots[series]);
    long double window[MOST_POINTS], squares = 0, tilt = 0, times = 0;
    const long double mean = signals_window(fed->data, series, fed->steps, points, window);
    assert_int_equal(got == NULL, isnan(mean) != 0);
    if (!got)
        return;
    for (size_t i = 0; i < points; i++) {
        const long double time = i - (points - 1) / 2.0L;
        squares += window[i] * window[i];
        tilt += window[i] * time;
        times += time * time;
    }
    const long double near = 1e-9 * sqrtl(squares / points);
    assert_true(fabsl(got->mean - mean) <= near + 1e-15 * fabsl(mean));
    assert_true(fabsl(got->variance - squares / points) <= 1e-9 * squares / points);
    assert_true(!has_exact_trend || fabsl(got->trend - tilt / times) <= near);
}

static void check_summaries(braid_correlation correlation, signal_kind kind, size_t period)
{
    const signals data = signals_new(kind, 9, 1100, kind);
    correlation.summarizes = true;
    feeder fed = start(correlation, data);
    while (feeder_next_window(&fed))
        for (size_t series = 0; fed.steps % period == 0 && series < data.series; series++)
            check_summary(&fed, series, period == 1);
    feeder_fini(&fed);
    signals_free(data);
}

// The hierarchy's nodes tile the window at each turn of its top level, and then its mean and variance are exact.
static void test_summaries_match_the_direct_formulas(void **state BRAID_UNUSED)
{
    for (signal_kind kind = WALKS; kind < SIGNALS; kind++) {
        if (kind == EXTREMES)
            continue; // Their variances are not doubles.
        check_summaries((braid_correlation){BRAID_CORRELATE_EXACT, .points = 100, .every = 37}, kind, 1);
        check_summaries((braid_correlation){BRAID_CORRELATE_EXACT, .points = 5, .every = 70}, kind, 1);
        check_summaries((braid_correlation){BRAID_CORRELATE_DFT, .points = 135, .every = 45}, kind, 1);
    }
    check_summaries((braid_correlation){BRAID_CORRELATE_HIERARCHY, .points = 4, .every = 1}, WALKS, 2);
}

// ---- Every method ---------------------------------------------------------------------------------------------------

static void share_backwards(BRAID_UNUSED void *user, braid_item_runner *run, void *job, size_t count)
{
    while (count--)
        run(job, count, count % 3);
}

static void restore(feeder *fed)
{
    braid_buffer saved = {.memory = &memory};
    feeder_save(fed, &saved);
    assert_int_equal(feeder_restore(fed, saved.bytes, saved.length), BRAID_OK);
    braid_buffer_fini(&saved);
}

// The last has no memory to spare for a dense matrix.
static void check_sameness(braid_correlation correlation, signal_kind kind)
{
    enum { PLAIN, ON_256, ON_128, SHARED, RESTORED, SHORT, WAYS };
    const signals data = signals_new(kind, 200, correlation.points + 8 * correlation.every, kind);
    braid_memory scarce = {.limit_bytes = braid_correlation_bytes(&correlation, data.series) + 700000};
    feeder ways[WAYS];
    uint64_t seed = kind;
    for (size_t i = 0; i < WAYS; i++) {
        const bool is_short = i == SHORT && correlation.method == BRAID_CORRELATE_EXACT;
        correlation.vectors = i == ON_256 ? BRAID_VECTORS_256 : i == ON_128 ? BRAID_VECTORS_128 : BRAID_VECTORS_512;
        assert_int_equal(feeder_init(&ways[i], is_short ? &scarce : &memory, correlation, data), BRAID_OK);
    }
    ways[SHARED].hands = (braid_hands){share_backwards, NULL, 3};
    while (ways->steps < data.steps) {
        if (!random_below(&seed, 50))
            restore(&ways[RESTORED]);
        braid_pairs pairs[WAYS] = {0};
        for (size_t i = 0; i < WAYS; i++) {
            if (feeder_step(&ways[i]))
                pairs[i] = feeder_pairs(&ways[i], 0.92);
            assert_int_equal(pairs[i].count, pairs->count);
            assert_true(!pairs->count || memcmp(pairs[i].items, pairs->items, pairs->count * sizeof(braid_pair)) == 0);
        }
    }
    assert_true(braid_correlator_figures_of(ways->correlator).pairs > 0);
    assert_int_equal(braid_correlator_figures_of(ways[SHORT].correlator).dense_windows, 0);
    for (size_t i = 0; i < WAYS; i++)
        feeder_fini(&ways[i]);
    signals_free(data);
}

static void test_kernels_hands_paths_and_restoring_do_not_show(void **state BRAID_UNUSED)
{
    check_sameness((braid_correlation){BRAID_CORRELATE_EXACT, .points = 600, .every = 37}, WALKS);
    check_sameness((braid_correlation){BRAID_CORRELATE_EXACT, .points = 500, .every = 20}, GAPPY);
    check_sameness((braid_correlation){BRAID_CORRELATE_DFT, .points = 160, .every = 40}, WALKS);
    check_sameness((braid_correlation){BRAID_CORRELATE_HIERARCHY, .points = 90, .every = 9}, GAPPY);
}

typedef struct {
    braid_correlation correlation;
    signals data;
} attempt;

static braid_status run_and_restore(feeder *fed)
{
    braid_pairs pairs;
    while (feeder_next_window(fed))
        BRAID_TRY(braid_correlator_pairs(fed->correlator, fed->hands, fed->slots, 0.9, &pairs));
    braid_buffer saved = {.memory = &memory};
    feeder_save(fed, &saved);
    braid_status status = feeder_restore(fed, saved.bytes, saved.length - 1);
    assert_int_not_equal(status, BRAID_OK);
    if (status == BRAID_ERR_DATA)
        status = feeder_restore(fed, saved.bytes, saved.length);
    braid_buffer_fini(&saved);
    return status;
}

static braid_status try_all(braid_memory *account, void *user)
{
    const attempt *what = user;
    feeder fed;
    braid_status status = feeder_init(&fed, account, what->correlation, what->data);
    if (status == BRAID_OK)
        status = run_and_restore(&fed);
    feeder_fini(&fed);
    return status;
}

static void test_memory_may_run_out_and_saved_bytes_be_cut(void **state BRAID_UNUSED)
{
    for (braid_correlation_method method = BRAID_CORRELATE_EXACT; method <= BRAID_CORRELATE_HIERARCHY; method++) {
        attempt what = {{method, .points = 64, .every = 8}, signals_new(NOISE, method ? 4 : 33, 75, 1)};
        fail_each_allocation(try_all, &what);
        signals_free(what.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dft_gives_the_distance_over_the_first_coefficients),
        cmocka_unit_test(test_the_trend_brings_the_hierarchy_nearer),
        cmocka_unit_test(test_the_hierarchy_sees_up_down_and_down_up),
        cmocka_unit_test(test_the_hierarchy_grows_with_the_logarithm_of_the_window),
        cmocka_unit_test(test_summaries_match_the_direct_formulas),
        cmocka_unit_test(test_kernels_hands_paths_and_restoring_do_not_show),
        cmocka_unit_test(test_memory_may_run_out_and_saved_bytes_be_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
