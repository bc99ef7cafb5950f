/// Seeded series, the direct formulas, and a correlator that is fed with them.
#pragma once

#include "correlate/correlate.h"
#include "tests/support/support.h"

typedef enum {
    WALKS,
    NOISE,
    SEASONS,
    STICKY,   ///< Constant for long stretches, or for ever.
    OFFSET,   ///< 1e9 plus small noise.
    SPIKES,   ///< Noise, with a huge value now and then.
    EXTREMES, ///< Walks whose squares overflow or underflow.
    GAPPY,    ///< Noise with gaps, in which series also start late.
    SHIFTING, ///< Walks and noise in turn.
    SIGNALS,
} signal_kind;

/// Some series follow others, or their negatives, so that there are pairs to find. NaN is a gap.
typedef struct {
    size_t series, steps;
    double *values; ///< Step after step.
} signals;

signals signals_new(signal_kind kind, size_t series, size_t steps, uint64_t seed);
void signals_free(signals data);

/// Copy the `points` steps of a series before `end`, less their mean, which is returned. NaN if they have a gap.
long double signals_window(signals data, size_t series, size_t end, size_t points, long double *out);

/// Each pair's r at `a * series + b`, where `a` is the less; NaN if either sits out. Free it with test_free().
double *signals_correlate(signals data, size_t end, size_t points);

typedef struct {
    braid_correlator *correlator;
    braid_correlation correlation;
    braid_memory *memory;
    braid_hands hands;
    signals data;
    size_t steps;
    uint32_t slots[1024];
} feeder;

/// feeder_fini() is due even if this fails.
braid_status feeder_init(feeder *self, braid_memory *memory, braid_correlation correlation, signals data);
void feeder_fini(feeder *self);

/// Take steps until one ends a window. False if there are no more.
bool feeder_next_window(feeder *self);
bool feeder_step(feeder *self);

braid_pairs feeder_pairs(feeder *self, double threshold);

void feeder_save(const feeder *self, braid_buffer *out);

/// Go on with a new correlator, in which the series have other slots.
braid_status feeder_restore(feeder *self, const char *bytes, size_t length);
