/// Sums over lanes and blocks, in an order that no vector width changes.
#pragma once

#include "kernel.h"

enum { LANES = 8 };

typedef struct {
    double lanes[LANES];
} lane_sums;

#define EACH_LANE(i) for (size_t i = 0; (i) < LANES; (i)++)

BRAID_INLINE double total(const lane_sums *sum)
{
    const double *s = sum->lanes;
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

BRAID_INLINE float total_of_floats(const float *panel)
{
    float s[4];
    for (size_t i = 0; i < 4; i++)
        s[i] = (panel[i] + panel[i + 8]) + (panel[i + 4] + panel[i + 12]);
    return (s[0] + s[2]) + (s[1] + s[3]);
}

// Squares have overflowed, or underflow may have taken something from them.
BRAID_INLINE bool needs_scaling(double squares)
{
    return !(squares > 0x1p-800 && squares < 0x1p800);
}

BRAID_INLINE double scale_for(double squares)
{
    return squares > 1 ? 0x1p-600 : 0x1p600;
}

BRAID_INLINE void multiply_blocks(const double *x, const double *y, lane_sums *sum)
{
    EACH_LANE(i)
        sum->lanes[i] = (x[i] * y[i] + x[i + 8] * y[i + 8]) + (x[i + 16] * y[i + 16] + x[i + 24] * y[i + 24]);
}

BRAID_INLINE double block_product(const double *x, const double *y)
{
    lane_sums sum;
    multiply_blocks(x, y, &sum);
    return total(&sum);
}

BRAID_INLINE double larger(double a, double b)
{
    return a > b ? a : b;
}

BRAID_INLINE double block_peak(const double *x)
{
    double s[LANES];
    EACH_LANE(i)
        s[i] = larger(larger(fabs(x[i]), fabs(x[i + 8])), larger(fabs(x[i + 16]), fabs(x[i + 24])));
    return larger(larger(larger(s[0], s[4]), larger(s[2], s[6])), larger(larger(s[1], s[5]), larger(s[3], s[7])));
}
