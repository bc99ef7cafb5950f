#include "signals.h"

static double shock(uint64_t *seed)
{
    return (double)(random_next(seed) >> 11) / 0x1p52 - 1;
}

static double shape_value(signal_kind kind, size_t series, size_t step, double noise, double walk, uint64_t *seed)
{
    switch (kind) {
    case WALKS:
        return walk;
    case SEASONS:
        return 20 + 5 * sin((double)step / (double)(3 + series % 4 * 9) + (double)(series % 5)) + noise;
    case STICKY:
        return series % 7 == 0 || (step / 150 + series) % 3 == 0 ? 0.1 : noise;
    case OFFSET:
        return 1e9 + (series % 8 < 4 ? noise : walk) / 100;
    case SPIKES:
        return random_below(seed, 700) ? noise : 1e15 * noise;
    case EXTREMES:
        return walk * (series % 2 ? 1e250 : 1e-250);
    case GAPPY:
        return step < series % 5 * 23 || !random_below(seed, 900) ? NAN : noise;
    case SHIFTING:
        return step / 400 % 2 ? noise : walk;
    default:
        return noise;
    }
}

signals signals_new(signal_kind kind, size_t series, size_t steps, uint64_t seed)
{
    const signals data = {series, steps, test_malloc(series * steps * sizeof(double))};
    double *walks = test_calloc(series, sizeof *walks), noise = 0;
    for (size_t step = 0; step < steps; step++)
        for (size_t i = 0; i < series; i++) {
            noise = i % 4 ? (i % 3 ? noise : -noise) + shock(&seed) * (double)(i % 5) / 6 : shock(&seed);
            data.values[step * series + i] = shape_value(kind, i, step, noise, walks[i] += noise, &seed);
        }
    test_free(walks);
    return data;
}

void signals_free(signals data)
{
    test_free(data.values);
}

long double signals_window(signals data, size_t series, size_t end, size_t points, long double *out)
{
    const double *values = data.values + (end - points) * data.series + series;
    long double sum = 0;
    for (size_t i = 0; i < points; i++)
        sum += out[i] = (long double)values[i * data.series] - values[0];
    for (size_t i = 0; i < points; i++)
        out[i] -= sum / points;
    return values[0] + sum / points;
}

double *signals_correlate(signals data, size_t end, size_t points)
{
    long double *window = test_malloc(points * sizeof *window);
    double *units = test_malloc(data.series * points * sizeof *units),
           *r = test_malloc(data.series * data.series * sizeof *r);
    for (size_t b = 0; b < data.series; b++) {
        long double squares = 0;
        signals_window(data, b, end, points, window);
        for (size_t i = 0; i < points; i++)
            squares += window[i] * window[i];
        const long double length = sqrtl(squares);
        for (size_t i = 0; i < points; i++)
            units[b * points + i] = length > 0 ? (double)(window[i] / length) : NAN;
        for (size_t a = 0; a < b; a++) {
            double sum = 0;
            for (size_t i = 0; i < points; i++)
                sum += units[a * points + i] * units[b * points + i];
            r[a * data.series + b] = sum;
        }
    }
    test_free(window);
    test_free(units);
    return r;
}

braid_status feeder_init(feeder *self, braid_memory *memory, braid_correlation correlation, signals data)
{
    *self = (feeder){braid_correlator_new(memory, &correlation), correlation, memory, .data = data};
    assert_true(data.series <= BRAID_COUNT(self->slots));
    if (!self->correlator)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < data.series; i++)
        BRAID_TRY(braid_correlator_add(self->correlator, &self->slots[i]));
    return BRAID_OK;
}

void feeder_fini(feeder *self)
{
    braid_correlator_free(self->correlator);
}

bool feeder_step(feeder *self)
{
    double *row = braid_correlator_row(self->correlator);
    for (size_t i = 0; i < self->data.series; i++)
        row[self->slots[i]] = self->data.values[self->steps * self->data.series + i];
    const bool ends_window = braid_correlator_step(self->correlator, self->hands);
    const size_t points = self->correlation.points;
    self->steps++;
    assert_int_equal(ends_window, self->steps >= points && (self->steps - points) % self->correlation.every == 0);
    return ends_window;
}

bool feeder_next_window(feeder *self)
{
    while (self->steps < self->data.steps)
        if (feeder_step(self))
            return true;
    return false;
}

braid_pairs feeder_pairs(feeder *self, double threshold)
{
    braid_pairs pairs;
    assert_int_equal(braid_correlator_pairs(self->correlator, self->hands, self->slots, threshold, &pairs), BRAID_OK);
    return pairs;
}

void feeder_save(const feeder *self, braid_buffer *out)
{
    braid_correlator_save(self->correlator, out);
    for (size_t i = self->data.series; i--;)
        braid_correlator_save_series(self->correlator, self->slots[i], out);
}

braid_status feeder_restore(feeder *self, const char *bytes, size_t length)
{
    braid_snapshot in = {bytes, bytes + length, false};
    braid_correlator_free(self->correlator);
    self->correlator = braid_correlator_new(self->memory, &self->correlation);
    if (!self->correlator)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_correlator_restore(self->correlator, &in));
    for (size_t i = self->data.series; i--;)
        BRAID_TRY(braid_correlator_restore_series(self->correlator, &in, &self->slots[i]));
    assert_ptr_equal(in.next, in.end);
    return BRAID_OK;
}
