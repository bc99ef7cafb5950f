/// What the parts of the `correlate` benchmark share.
#pragma once

#include "bench.h"
#include "correlate/correlate.h"

enum { BENCH_POINTS = 1024, BENCH_EVERY = 32 };
#define BENCH_THRESHOLD 0.9

/// In noise, one series in a hundred also follows the one before it, so that there is something to find.
typedef enum { BENCH_WALKS, BENCH_NOISE } bench_signal;

typedef struct {
    bench_signal signal;
    size_t series;
    uint64_t draws;
    double *levels;
} bench_series;

bench_series bench_series_new(bench_signal signal, size_t series);

/// The next steps, a row for each.
void bench_series_draw(bench_series *self, double *rows, size_t steps);

/// Something that takes rows, and finds the pairs of each window that they end.
typedef struct bench_finder {
    void (*take)(struct bench_finder *self, const double *rows, size_t steps);
    void (*release)(struct bench_finder *self);
    braid_memory memory;
    uint64_t found, digest; ///< Of all windows so far. The digest does not depend on the order of the pairs.
} bench_finder;

static inline uint64_t bench_pair_digest(size_t a, size_t b)
{
    return braid_hash_word(a, b << 32);
}

/// The correlate/ library.
typedef struct {
    bench_finder finder;
    braid_correlator *correlator;
    braid_hands hands;
    double threshold;
    size_t series;
    uint32_t *order;
    braid_pairs last;
} bench_correlator;

bench_correlator *bench_correlator_new(braid_correlation correlation, size_t series, double threshold,
                                       braid_hands hands);

/// The time that this thread has run.
double bench_thread_ms(void);

// ---- correlate_blas.c

/// Load OpenBLAS, and give the name of its kernels.
const char *bench_blas_load(void);

/// It takes BENCH_EVERY steps at a time, and has as many threads as there are hands.
bench_finder *bench_blas_new(size_t series, braid_hands hands);

// ---- correlate_methods.c

void bench_correlate_accuracy(void);
void bench_correlate_state(void);
