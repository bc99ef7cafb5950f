// What the two estimates share: r is 1 - d * d / 2, where d is the distance between two windows' first coefficients.
#include "inside.h"

braid_spectrum braid_spectrum_of_step(size_t points, double first, double length)
{
    braid_spectrum spectrum = {0};
    for (size_t frequency = 1; frequency <= BRAID_MIN((size_t)FREQUENCIES, points / 2); frequency++) {
        const double turn = 2 * M_PI * (double)frequency / (double)points, phase = turn * (first + (length - 1) / 2);
        const double conjugates = 2 * frequency == points ? 1 : 2;
        const double size =
            sqrt(conjugates / (double)points) * (length == 1 ? 1 : sin(turn * length / 2) / sin(turn / 2));
        spectrum.parts[2 * frequency - 2] = size * cos(phase);
        spectrum.parts[2 * frequency - 1] = size * sin(phase);
    }
    return spectrum;
}

bool braid_spectrum_sketch(braid_spectrum *spectrum, double ssd, braid_sketch *out)
{
    if (!(ssd > 0 && isfinite(ssd)))
        return false;
    const double scale = 1 / sqrt(ssd);
    double rest = 0;
    for (size_t i = 0; i < BRAID_COUNT(spectrum->parts); i++) {
        const double part = spectrum->parts[i] *= scale;
        if (i < FEATURES)
            out->features[i] = (float)part;
        else
            rest += part * part;
    }
    out->rest = (float)sqrt(rest);
    return true;
}

// The estimate is against `y` or its negative, whichever is nearer.
BRAID_VECTOR_CLONES
static double estimate(const braid_spectrum *x, const braid_spectrum *y)
{
    double products[4] = {0}, squares[4] = {0};
    for (size_t first = 0; first < BRAID_COUNT(x->parts); first += 4)
        for (size_t i = 0; i < 4; i++) {
            const double a = x->parts[first + i], b = y->parts[first + i];
            products[i] += a * b;
            squares[i] += a * a + b * b;
        }
    const double product = (products[0] + products[2]) + (products[1] + products[3]);
    const double size = 1 - ((squares[0] + squares[2]) + (squares[1] + squares[3])) / 2 + fabs(product);
    return copysign(BRAID_MAX(BRAID_MIN(size, 1), 0), product);
}

void braid_spectrum_judge(BRAID_UNUSED const braid_correlator *self, braid_trial *trial, double *r)
{
    for (size_t i = 0; i < trial->count; i++)
        r[i] = estimate(trial->profiles[trial->picks[i].x], trial->profiles[trial->picks[i].y]);
}
