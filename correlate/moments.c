#include "inside.h"

// Deviations are taken from the first value, so that a constant stretch has none and a large offset does not cancel.
braid_moments braid_moments_of(const double *values, size_t count, double origin)
{
    if (!count)
        return (braid_moments){0};
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] - values[0];
    const double mean = sum / (double)count;
    braid_moments moments = {(double)count, (values[0] - origin) + mean, 0, 0};
    for (size_t i = 0; i < count; i++) {
        const double deviation = (values[i] - values[0]) - mean;
        moments.ssd += deviation * deviation;
        moments.tilt += deviation * ((double)(int64_t)i - (moments.count - 1) / 2);
    }
    return moments;
}

braid_moments braid_moments_join(braid_moments older, braid_moments newer)
{
    if (older.count == 0 || newer.count == 0)
        return older.count == 0 ? newer : older;
    const double count = older.count + newer.count, share = newer.count / count, rise = newer.mean - older.mean;
    return (braid_moments){count, older.mean + share * rise, older.ssd + newer.ssd + older.count * share * rise * rise,
                           older.tilt + newer.tilt + older.count * newer.count / 2 * rise};
}

braid_summary braid_moments_summary(braid_moments moments, double origin)
{
    return (braid_summary){origin + moments.mean, moments.ssd / moments.count,
                           moments.tilt / braid_moments_time_ssd(moments)};
}
