/// The kernels, written once. The file that includes this defines:
///
///     KERNEL        the name of its braid_correlation_kernel
///     TARGET        the attribute that allows its instructions
///     WIDTH         the floats in a register
///     ROWS          how many rows of a tile fit in the registers
///     MULTIPLY_ADD  a * b + c, fused or not
///     ADD_PAIR_PRODUCTS  a register of sums, plus the sums of neighbouring products of two of 16-bit integers
///     ABSOLUTE      the sizes of a register of 32-bit integers
///     EVEN_LANES, ODD_LANES  in each four lanes, those two of one register and then of another
#pragma once

#include "kernel.h"

enum { PARTS = PANEL / WIDTH, AT_ONCE = 64, AHEAD = 8, SLICE_LINES = 8 };

typedef float floats __attribute__((vector_size(WIDTH * sizeof(float)), may_alias));
typedef int32_t masks __attribute__((vector_size(WIDTH * sizeof(int32_t)), may_alias));
typedef uint16_t short_masks __attribute__((vector_size(WIDTH * sizeof(uint16_t))));
typedef float quartet __attribute__((vector_size(4 * sizeof(float))));
typedef double duo __attribute__((vector_size(2 * sizeof(double))));
typedef double wide_doubles __attribute__((vector_size(WIDTH * sizeof(double))));
typedef double doubles __attribute__((vector_size(WIDTH / 2 * sizeof(double))));

#define EACH(index, count) _Pragma("GCC unroll 16") for (size_t index = 0; (index) < (count); (index)++)
#define HELPER BRAID_INLINE TARGET

HELPER floats part_of(const braid_lanes *lanes, size_t part)
{
    return ((const floats *)lanes->lanes)[part];
}

HELPER masks twins_of(const braid_twins *twins, size_t part)
{
    return ((const masks *)twins->lanes)[part];
}

HELPER masks repeated_twin(const braid_twins *twins, size_t lane)
{
    int32_t both;
    memcpy(&both, twins->lanes[lane], sizeof both);
    return both + (masks){0};
}

HELPER floats repeated(float value)
{
    return value - (floats){0};
}

HELPER floats magnitude(floats values)
{
    return (floats)((masks)values & INT32_MAX);
}

HELPER quartet fold(floats values)
{
    const union {
        floats whole;
        quartet quartets[WIDTH / 4];
    } split = {values};
    quartet sum = split.quartets[0];
#pragma GCC unroll 4
    for (size_t i = 1; i < WIDTH / 4; i++)
        sum += split.quartets[i];
    return sum;
}

HELPER void multiply(floats sums[ROWS][PARTS], const braid_lanes *rows, size_t first_row, const braid_lanes *columns,
                     size_t depth)
{
    EACH(row, ROWS)
        EACH(part, PARTS)
            sums[row][part] = (floats){0};
    for (size_t k = 0; k < depth; k++)
        EACH(row, ROWS)
            EACH(part, PARTS)
                sums[row][part] =
                    MULTIPLY_ADD(repeated(rows[k].lanes[first_row + row]), part_of(&columns[k], part), sums[row][part]);
}

HELPER int32_t bit_of_row(size_t row)
{
    return (int32_t)(1U << row);
}

HELPER void store_hits(braid_hits *hits, size_t part, masks found)
{
    const short_masks narrow = __builtin_convertvector(found, short_masks);
    memcpy(&hits->rows[part * WIDTH], &narrow, sizeof narrow);
}

TARGET static void screen(const braid_sketch_panel *rows, const braid_sketch_panel *columns, braid_hits *hits)
{
    for (size_t part = 0; part < PARTS; part++) {
        masks found = {0};
        EACH(row, PANEL) {
            masks sum = {0};
            EACH(i, FEATURES / 2)
                sum = (masks)ADD_PAIR_PRODUCTS(sum, twins_of(&columns->features[i], part),
                                               repeated_twin(&rows->features[i], row));
            const masks most = (masks)ADD_PAIR_PRODUCTS(ABSOLUTE(sum), twins_of(&columns->rest, part),
                                                        repeated_twin(&rows->rest, row));
            found |= (most >= rows->limits[row] + ((const masks *)columns->limits)[part]) & bit_of_row(row);
        }
        store_hits(hits, part, found);
    }
}

TARGET static void update(braid_tile *tile, const braid_lanes *rows, const braid_lanes *columns, size_t depth)
{
    EACH(row, PANEL)
        __builtin_prefetch(&tile->rows[row], 1);
    for (size_t first = 0; first < PANEL; first += ROWS) {
        floats sums[ROWS][PARTS];
        multiply(sums, rows, first, columns, depth);
        EACH(row, ROWS)
            EACH(part, PARTS)
                ((floats *)tile->rows[first + row].lanes)[part] += sums[row][part];
    }
}

TARGET static void scan(const braid_tile *tile, const braid_scale_panel *rows, const braid_scale_panel *columns,
                        braid_hits *hits)
{
    EACH(part, PARTS) {
        masks found = {0};
        EACH(row, PANEL) {
            const floats r = part_of(&tile->rows[row], part) * (rows->gain.lanes[row] * part_of(&columns->gain, part)) -
                             rows->shift.lanes[row] * part_of(&columns->shift, part);
            found |= (magnitude(r) >= rows->limit.lanes[row] + part_of(&columns->limit, part)) & bit_of_row(row);
        }
        store_hits(hits, part, found);
    }
}

// The sums of the neighbouring lanes of `a`, and then those of `b`, in each quartet.
HELPER floats add_neighbours(floats a, floats b)
{
    return EVEN_LANES(a, b) + ODD_LANES(a, b);
}

// Gives the product of the levels and ramps in the first half of each quartet, and that of the weights in the second.
HELPER floats multiply_outlines(const braid_trial *trial, size_t at, size_t runs)
{
    const braid_suspect_pair pick = trial->picks[BRAID_MIN(at, trial->count - 1)];
    const braid_block_outline *x = trial->profiles[pick.x], *y = trial->profiles[pick.y];
    floats known = {0}, weights = {0};
    for (size_t i = 0; i < runs; i++)
        EACH(part, PARTS) {
            known += MULTIPLY_ADD(part_of(&x[i].levels, part), part_of(&y[i].levels, part),
                                  part_of(&x[i].ramps, part) * part_of(&y[i].ramps, part));
            weights = MULTIPLY_ADD(part_of(&x[i].weights, part), part_of(&y[i].weights, part), weights);
        }
    return add_neighbours(known, weights);
}

TARGET static void bound(const braid_trial *trial, size_t runs, float *restrict most)
{
    quartet sums[MOST_PICKS / 2];
    for (size_t at = 0; at < trial->count; at += 2)
        sums[at / 2] = fold(add_neighbours(multiply_outlines(trial, at, runs), multiply_outlines(trial, at + 1, runs)));
    for (size_t at = 0; at < trial->count; at++)
        most[at] = fabsf(sums[at / 2][at % 2 * 2]) + sums[at / 2][at % 2 * 2 + 1];
}

HELPER floats multiply_shapes(const braid_shapes *x, const braid_shapes *y, size_t part)
{
    masks strands[STRANDS] = {0};
    floats sums[STRANDS];
    EACH(row, BLOCK / 2)
        strands[row % STRANDS] = (masks)ADD_PAIR_PRODUCTS(strands[row % STRANDS], twins_of(&x->rows[row], part),
                                                          twins_of(&y->rows[row], part));
    EACH(i, STRANDS)
        sums[i] = __builtin_convertvector(strands[i], floats);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

typedef union {
    doubles vectors[PARTS];
    duo duos[PANEL / 4];
} half_folded;

// Each of the PANEL lanes is summed by itself and they are folded in halves, so the width of a register cannot show.
HELPER void correlate_pair(const braid_block_outline *x, const braid_block_outline *y, size_t runs, half_folded *out)
{
    const braid_shapes *x_shapes = (const void *)(x + runs), *y_shapes = (const void *)(y + runs);
    doubles sums[2 * PARTS] = {0};
    for (size_t i = 0; i < runs; i++)
        EACH(part, PARTS) {
            const floats known = part_of(&x[i].levels, part) * part_of(&y[i].levels, part) +
                                 part_of(&x[i].ramps, part) * part_of(&y[i].ramps, part);
            const floats units = part_of(&x[i].units, part) * part_of(&y[i].units, part);
            const floats share = multiply_shapes(&x_shapes[i], &y_shapes[i], part) * units + known;
            const union {
                wide_doubles whole;
                doubles halves[2];
            } wide = {__builtin_convertvector(share, wide_doubles)};
            EACH(half, 2)
                sums[2 * part + half] += wide.halves[half];
        }
    EACH(part, PARTS)
        out->vectors[part] = sums[part] + sums[PARTS + part];
}

// The next few picks mostly share an `x`, which is far from the cache, so each asks for a slice of its shapes.
HELPER void look_ahead(const braid_trial *trial, size_t at, size_t runs)
{
    const braid_block_outline *x = trial->profiles[trial->picks[BRAID_MIN(at + AHEAD, trial->count - 1)].x];
    const char *slice = (const char *)(x + runs) + at % (runs > 1 ? 4 : 2) * SLICE_LINES * BRAID_CACHE_LINE;
    EACH(line, SLICE_LINES)
        __builtin_prefetch(slice + line * BRAID_CACHE_LINE, 0, 2);
}

TARGET static void correlate(const braid_trial *trial, size_t runs, double *restrict r)
{
    half_folded sums[AT_ONCE];
    for (size_t first = 0; first < trial->count; first += AT_ONCE) {
        const size_t count = BRAID_MIN(trial->count - first, (size_t)AT_ONCE);
        for (size_t i = 0; i < count; i++) {
            const braid_suspect_pair pick = trial->picks[first + i];
            look_ahead(trial, first + i, runs);
            correlate_pair(trial->profiles[pick.x], trial->profiles[pick.y], runs, &sums[i]);
        }
        for (size_t i = 0; i < count; i++) {
            const duo last = (sums[i].duos[0] + sums[i].duos[2]) + (sums[i].duos[1] + sums[i].duos[3]);
            r[first + i] = last[0] + last[1];
        }
    }
}

const braid_correlation_kernel KERNEL = {screen, update, scan, bound, correlate};
