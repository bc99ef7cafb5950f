/// The correlator, and what each method has to give it.
#pragma once

#include "kernel.h"

/// A window of mean 0 and length 1 in a few orthonormal coordinates, and the length of what the method has besides.
/// Two sketches are never further apart than the method takes their windows to be.
typedef struct {
    float features[FEATURES];
    float rest;
} braid_sketch;

typedef struct {
    void *state;    ///< The method's. NULL in a free slot.
    double last;    ///< The last value, which the method is given again through a gap. NaN before the first.
    uint64_t known; ///< Steps since the last gap.
    uint64_t same;  ///< Steps since the value last changed, that one included.
    uint32_t place; ///< In the order of this search.
    bool takes_part;
    union {
        braid_sketch sketch;
        braid_summary summary;
    };
} braid_series;

/// In bytes. A series' state starts with its `saved` bytes, which are doubles, and ends with its profile: what a pair
/// is judged by.
typedef struct {
    size_t shared, state, saved;
    size_t profile_at;
} braid_method_sizes;

/// A series' state and what the series share start as zeros. Those that take a state run on any hand. `start`,
/// `prefetch` and `mend` may be NULL.
typedef struct {
    braid_method_sizes (*measure)(const braid_correlation *correlation);
    void (*init)(braid_correlator *self);
    /// Work out what the series will share while they absorb the staged steps, and if `ends_window` are described.
    void (*prepare)(braid_correlator *self, bool ends_window);
    /// Make the state that of a series which has always had this value.
    void (*start)(const braid_correlator *self, void *state, double value);
    /// Ask for the memory that absorbing and sketching will touch.
    void (*prefetch)(const braid_correlator *self, const void *state);
    /// Take the values of the staged steps, which follow the `absorbed` ones.
    void (*absorb)(const braid_correlator *self, void *state, const double *values);
    /// Work the rest of a state out from what was saved.
    void (*mend)(const braid_correlator *self, void *state);
    braid_summary (*summarize)(const braid_correlator *self, const void *state);
    /// False if it finds no variance.
    bool (*sketch)(const braid_correlator *self, void *state, braid_sketch *out);
    /// Give an `r` for each pick, after dropping any that plainly miss the threshold.
    void (*judge)(const braid_correlator *self, braid_trial *trial, double *r);
} braid_correlation_class;

extern const braid_correlation_class braid_exact_class, braid_dft_class, braid_hierarchy_class;

typedef struct braid_search braid_search;

/// Steps are staged as rows, and each series takes up to BLOCK of them at once. Where they are cut depends on their
/// numbers alone, and for the estimates never goes across the end of a basic window.
struct braid_correlator {
    braid_correlation spec;
    braid_memory *memory;
    const braid_correlation_class *class;
    const braid_correlation_kernel *kernel;
    braid_method_sizes sizes;
    void *shared;
    double doubt; ///< The most by which rounding can move a product of two sketches.

    BRAID_ARRAY(braid_series) series; ///< By slot.
    BRAID_ARRAY(uint32_t) free_slots;
    uint64_t absorbed;
    size_t staged, stage_width;
    double *stage;
    braid_search *search;
};

static inline const void *braid_profile_of(const braid_correlator *self, size_t slot)
{
    return (const char *)self->series.items[slot].state + self->sizes.profile_at;
}

BRAID_INLINE void braid_prefetch_bytes(const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += BRAID_CACHE_LINE)
        __builtin_prefetch((const char *)bytes + at, 0, 2);
}

/// Run a job that takes about `cost_ns` on one core: on all hands, if that is worth waking them for.
void braid_hands_run(braid_hands hands, braid_item_runner *run, void *job, size_t count, double cost_ns);

// ---- moments.c

/// Of a stretch of points. `ssd` is the sum of squared deviations, and `tilt` that of deviations times those of time.
typedef struct {
    double count, mean, ssd, tilt;
} braid_moments;

/// With the mean taken from `origin`.
braid_moments braid_moments_of(const double *values, size_t count, double origin);

/// Of a stretch and the one after it. Either may be empty.
braid_moments braid_moments_join(braid_moments older, braid_moments newer);

braid_summary braid_moments_summary(braid_moments moments, double origin);

/// The sum of the squared deviations of the stretch's times.
static inline double braid_moments_time_ssd(braid_moments moments)
{
    return moments.count * (moments.count * moments.count - 1) / 12;
}

// ---- spectrum.c

enum { FREQUENCIES = 16 };

/// The first DFT coefficients after the mean, real and imaginary parts in turn, scaled to stand for their conjugates
/// too.
typedef struct {
    double parts[2 * FREQUENCIES];
} braid_spectrum;

/// That of a window which is 1 for `length` points from `first`, and otherwise 0.
braid_spectrum braid_spectrum_of_step(size_t points, double first, double length);

BRAID_INLINE void braid_spectrum_add(braid_spectrum *restrict sum, const braid_spectrum *restrict term, double times)
{
    for (size_t i = 0; i < BRAID_COUNT(sum->parts); i++)
        sum->parts[i] += term->parts[i] * times;
}

/// Scale a window's spectrum as if the window had length 1, and sketch it. False if it has no variance.
bool braid_spectrum_sketch(braid_spectrum *spectrum, double ssd, braid_sketch *out);

/// A class's `judge`, where the profile is such a spectrum.
void braid_spectrum_judge(const braid_correlator *self, braid_trial *trial, double *r);
