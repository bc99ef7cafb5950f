// The exact method against the direct formula.
#include "signals.h"

#include <stdlib.h>

static braid_memory memory;

// Only a pair within the direct formula's own rounding of the threshold may go either way.
static size_t check_window(feeder *fed, double threshold, uint64_t seed)
{
    const braid_pairs pairs = feeder_pairs(fed, threshold);
    const size_t series = fed->data.series;
    double *wanted = signals_correlate(fed->data, fed->steps, fed->correlation.points);
    const braid_pair *next = pairs.items;
    size_t left = pairs.count;
    for (size_t a = 0; a < series; a++)
        for (size_t b = a + 1; b < series; b++) {
            const double r = wanted[a * series + b];
            const bool found = left && next->a == a && next->b == b;
            if (found ? !(fabs(next->r - r) <= 1e-6 && fabs(r) > threshold - 1e-12 && fabs(next->r) <= 1)
                      : fabs(r) > threshold + 1e-12)
                stop_test("seed %llu, step %zu: the r of %zu and %zu is %.12f, and %.12f was given",
                          (unsigned long long)seed, fed->steps, a, b, r, found ? next->r : NAN);
            if (found) {
                next++;
                left--;
            }
        }
    assert_int_equal(left, 0);
    test_free(wanted);
    return pairs.count;
}

static braid_correlator_figures check_all(signals data, braid_correlation correlation, double threshold, uint64_t seed)
{
    feeder fed;
    assert_int_equal(feeder_init(&fed, &memory, correlation, data), BRAID_OK);
    while (feeder_next_window(&fed))
        check_window(&fed, threshold, seed);
    const braid_correlator_figures figures = braid_correlator_figures_of(fed.correlator);
    feeder_fini(&fed);
    signals_free(data);
    return figures;
}

static void test_no_pair_is_missed_or_invented(void **state BRAID_UNUSED)
{
    static const double thresholds[] = {0, 0.3, 0.6, 0.8, 0.9, 0.99};
    uint64_t pairs = 0, windows = 0, dense_windows = 0;
    for (uint64_t round = 0; round < rounds_of(6) * SIGNALS; round++) {
        uint64_t seed = round;
        const size_t points = 2 + random_below(&seed, round % 5 ? 600 : 40), series = 2 + random_below(&seed, 70);
        const size_t every = 1 + random_below(&seed, round % 4 ? 1 + points / 8 : 2 * points);
        const braid_correlation correlation = {
            .points = points, .every = every, .vectors = (braid_vectors)random_below(&seed, 3)};
        const braid_correlator_figures figures =
            check_all(signals_new((signal_kind)(round % SIGNALS), series, points + 14 * every, seed), correlation,
                      thresholds[random_below(&seed, BRAID_COUNT(thresholds))], round);
        pairs += figures.pairs;
        windows += figures.windows;
        dense_windows += figures.dense_windows;
    }
    assert_true(pairs > 10000);
    assert_in_range(dense_windows, windows / 10, windows - windows / 10);
}

static void test_the_matrix_outlasts_spikes_gaps_and_offsets(void **state BRAID_UNUSED)
{
    static const signal_kind kinds[] = {NOISE, STICKY, OFFSET, SPIKES, GAPPY};
    for (size_t i = 0; i < BRAID_COUNT(kinds); i++) {
        const braid_correlator_figures figures =
            check_all(signals_new(kinds[i], 60, 1500, i), (braid_correlation){.points = 200, .every = 13}, 0.7, i);
        assert_true(figures.dense_windows > 80 && figures.rebuilds < figures.dense_windows && figures.pairs > 500);
    }
}

static void test_walks_are_pruned_and_noise_goes_dense(void **state BRAID_UNUSED)
{
    const braid_correlation usual = {.points = 1024, .every = 32};
    const braid_correlator_figures walks = check_all(signals_new(WALKS, 256, 1088, 1), usual, 0.95, 1);
    assert_int_equal(walks.dense_windows, 0);
    assert_in_range(walks.candidates, walks.pairs, walks.windows * 256 * 255 / 2 / 20);
    const braid_correlator_figures noise = check_all(signals_new(NOISE, 100, 1184, 1), usual, 0.9, 1);
    assert_int_equal(noise.dense_windows, noise.windows);
    assert_int_equal(noise.rebuilds, 1);
    assert_in_range(noise.candidates, noise.pairs, noise.pairs + noise.windows);
    const braid_correlator_figures both =
        check_all(signals_new(SHIFTING, 64, 1200, 1), (braid_correlation){.points = 256, .every = 32}, 0.98, 1);
    assert_in_range(both.dense_windows, 1, both.windows - 1);
}

static void check_long_run(signal_kind kind, size_t series, size_t steps, braid_correlation correlation)
{
    const signals data = signals_new(kind, series, steps, 3);
    feeder fed;
    size_t pairs = 0;
    assert_int_equal(feeder_init(&fed, &memory, correlation, data), BRAID_OK);
    for (size_t window = 0; feeder_next_window(&fed); window++)
        if (window % 100 == 0 || fed.steps + correlation.every > steps)
            pairs += check_window(&fed, 0.7, 3);
        else
            feeder_pairs(&fed, 0.7);
    assert_true(pairs > 0);
    feeder_fini(&fed);
    signals_free(data);
}

static void test_nothing_drifts_in_a_million_steps(void **state BRAID_UNUSED)
{
    check_long_run(OFFSET, 6, 1000 * 1000, (braid_correlation){.points = 500, .every = 100});
    check_long_run(NOISE, 32, rounds_of(30 * 1000), (braid_correlation){.points = 256, .every = 32});
}

static void test_a_threshold_at_a_pairs_own_r_is_decided_precisely(void **state BRAID_UNUSED)
{
    const signals data = signals_new(WALKS, 12, 1024, 5);
    feeder fed;
    assert_int_equal(feeder_init(&fed, &memory, (braid_correlation){.points = 1024, .every = 1}, data), BRAID_OK);
    assert_true(feeder_next_window(&fed));
    double *r = signals_correlate(data, 1024, 1024);
    for (size_t b = 1; b < data.series; b++)
        assert_true(check_window(&fed, fabs(r[b]) - 1e-11, 5) > check_window(&fed, fabs(r[b]) + 1e-11, 5));
    test_free(r);
    feeder_fini(&fed);
    signals_free(data);
}

static void test_series_that_differ_only_in_scale_reach_a_threshold_of_one(void **state BRAID_UNUSED)
{
    const signals data = signals_new(WALKS, 3, 100, 9);
    for (size_t step = 0; step < data.steps; step++)
        data.values[3 * step + 2] = 32 - 1.8 * data.values[3 * step];
    feeder fed;
    assert_int_equal(feeder_init(&fed, &memory, (braid_correlation){.points = 77, .every = 1}, data), BRAID_OK);
    while (feeder_next_window(&fed)) {
        const braid_pairs pairs = feeder_pairs(&fed, 1);
        assert_int_equal(pairs.count, 1);
        assert_true(pairs.items->a == 0 && pairs.items->b == 2 && pairs.items->r == -1);
    }
    feeder_fini(&fed);
    signals_free(data);
}

// Every point of such a shape is near its peak, which makes the largest products that there can be.
static void test_square_waves_do_not_overflow_their_shapes(void **state BRAID_UNUSED)
{
    for (size_t vectors = 0; vectors <= BRAID_VECTORS_128; vectors++) {
        const signals data = signals_new(WALKS, 12, 700, vectors);
        for (size_t i = 0; i < data.steps * data.series; i++)
            data.values[i] += (double)(i / data.series % 2 * (i % data.series + 1)) / 4;
        const braid_correlation correlation = {.points = 600, .every = 25, .vectors = (braid_vectors)vectors};
        assert_int_equal(check_all(data, correlation, 0, vectors).pairs, 5 * 66);
    }
}

static void test_pairs_are_found_across_bands_and_trials(void **state BRAID_UNUSED)
{
    const braid_correlation correlation = {.points = 40, .every = 8};
    assert_int_equal(check_all(signals_new(WALKS, 530, 40, 1), correlation, 0, 1).pairs, 530 * 529 / 2);
    assert_true(check_all(signals_new(WALKS, 530, 48, 2), correlation, 0.9, 2).pairs > 1000);
}

// A series is replaced by a new one in the same slot, whose history is a gap.
static void test_slots_are_reused_under_the_matrix(void **state BRAID_UNUSED)
{
    const signals data = signals_new(NOISE, 50, 1200, 2);
    uint64_t seed = 2;
    feeder fed;
    assert_int_equal(feeder_init(&fed, &memory, (braid_correlation){.points = 160, .every = 8}, data), BRAID_OK);
    while (fed.steps < data.steps) {
        if (feeder_step(&fed))
            check_window(&fed, 0.7, 2);
        if (random_below(&seed, 40))
            continue;
        const size_t gone = random_below(&seed, data.series);
        braid_correlator_remove(fed.correlator, fed.slots[gone]);
        assert_int_equal(braid_correlator_add(fed.correlator, &fed.slots[gone]), BRAID_OK);
        data.values[(fed.steps - 1) * data.series + gone] = NAN;
    }
    assert_true(braid_correlator_figures_of(fed.correlator).dense_windows > 100);
    feeder_fini(&fed);
    signals_free(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_pair_is_missed_or_invented),
        cmocka_unit_test(test_the_matrix_outlasts_spikes_gaps_and_offsets),
        cmocka_unit_test(test_walks_are_pruned_and_noise_goes_dense),
        cmocka_unit_test(test_nothing_drifts_in_a_million_steps),
        cmocka_unit_test(test_a_threshold_at_a_pairs_own_r_is_decided_precisely),
        cmocka_unit_test(test_series_that_differ_only_in_scale_reach_a_threshold_of_one),
        cmocka_unit_test(test_square_waves_do_not_overflow_their_shapes),
        cmocka_unit_test(test_pairs_are_found_across_bands_and_trials),
        cmocka_unit_test(test_slots_are_reused_under_the_matrix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
