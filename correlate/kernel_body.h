/// The kernels, written once. The file that includes this defines:
///
///     KERNEL        the name of its braid_correlation_kernel
///     TARGET        the attribute that allows its instructions
///     WIDTH         the floats in a register
///     ROWS          how many rows of a tile fit in the registers
///     MULTIPLY_ADD  a * b + c, fused or not
///     PAIR_PRODUCTS the sums of neighbouring products of two registers of 16-bit integers
#pragma once

#include "kernel.h"

enum { PARTS = PANEL / WIDTH };

typedef float floats __attribute__((vector_size(WIDTH * sizeof(float)), may_alias));
typedef int32_t masks __attribute__((vector_size(WIDTH * sizeof(int32_t)), may_alias));
typedef uint16_t short_masks __attribute__((vector_size(WIDTH * sizeof(uint16_t))));
typedef float quartet __attribute__((vector_size(4 * sizeof(float))));
typedef double wide_doubles __attribute__((vector_size(WIDTH * sizeof(double))));
typedef double doubles __attribute__((vector_size(WIDTH / 2 * sizeof(double))));

#define EACH(index, count) _Pragma("GCC unroll 16") for (size_t index = 0; (index) < (count); (index)++)
#define HELPER BRAID_INLINE TARGET

HELPER floats part_of(const braid_lanes *lanes, size_t part)
{
    return ((const floats *)lanes->lanes)[part];
}

HELPER floats repeated(float value)
{
    return value - (floats){0};
}

HELPER floats magnitude(floats values)
{
    return (floats)((masks)values & INT32_MAX);
}

HELPER float total(floats values)
{
    const union {
        floats whole;
        quartet quartets[WIDTH / 4];
    } split = {values};
    quartet sum = split.quartets[0];
    for (size_t i = 1; i < WIDTH / 4; i++)
        sum += split.quartets[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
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
    masks found[PARTS] = {0};
    for (size_t first = 0; first < PANEL; first += ROWS) {
        floats sums[ROWS][PARTS];
        multiply(sums, rows->features, first, columns->features, FEATURES);
        EACH(row, ROWS)
            EACH(part, PARTS) {
                const floats most = MULTIPLY_ADD(repeated(rows->rest.lanes[first + row]), part_of(&columns->rest, part),
                                                 magnitude(sums[row][part]));
                const floats limit = rows->limit.lanes[first + row] + part_of(&columns->limit, part);
                found[part] |= (most >= limit) & bit_of_row(first + row);
            }
    }
    EACH(part, PARTS)
        store_hits(hits, part, found[part]);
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

TARGET static size_t sift(const braid_outline *x, const void *const *others, uint16_t *picks, size_t count,
                          size_t blocks, float least)
{
    size_t kept = 0;
    for (size_t at = 0; at < count; at++) {
        const uint16_t pick = picks[kept] = picks[at];
        const braid_outline *y = others[pick];
        floats known = {0}, weights = {0};
        for (size_t i = 0; i * PANEL < blocks; i++)
            EACH(part, PARTS) {
                known = MULTIPLY_ADD(part_of(&x[i].levels, part), part_of(&y[i].levels, part), known);
                known = MULTIPLY_ADD(part_of(&x[i].ramps, part), part_of(&y[i].ramps, part), known);
                weights = MULTIPLY_ADD(part_of(&x[i].weights, part), part_of(&y[i].weights, part), weights);
            }
        kept += fabsf(total(known)) + total(weights) >= least;
    }
    return kept;
}

// One outline's share of r, in each lane.
HELPER floats correlate_outline(const braid_outline *x, const braid_outline *y, const braid_shape *x_shapes,
                                const braid_shape *y_shapes, size_t blocks, size_t part)
{
    braid_lanes units;
    EACH(i, PARTS)
        ((floats *)units.lanes)[i] = part_of(&x->units, i) * part_of(&y->units, i);
    floats sums[SHAPES_AT_ONCE] = {0};
    for (size_t first = 0; first < blocks; first += SHAPES_AT_ONCE)
        EACH(i, SHAPES_AT_ONCE) {
            const masks a = ((const masks *)x_shapes[first + i].points)[part],
                        b = ((const masks *)y_shapes[first + i].points)[part];
            sums[i] += __builtin_convertvector((masks)PAIR_PRODUCTS(a, b), floats) * units.lanes[first + i];
        }
    const floats known =
        part_of(&x->levels, part) * part_of(&y->levels, part) + part_of(&x->ramps, part) * part_of(&y->ramps, part);
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + known;
}

// Each of the PANEL lanes is summed by itself and they are folded in halves, so the width of a register cannot show.
TARGET static double correlate(const braid_outline *x, const braid_outline *y, size_t blocks)
{
    const size_t runs = (blocks + PANEL - 1) / PANEL;
    const braid_shape *x_shapes = (const void *)(x + runs), *y_shapes = (const void *)(y + runs);
    union {
        doubles vectors[2 * PARTS];
        double lanes[PANEL];
    } sums = {0};
    for (size_t first = 0; first < blocks; first += PANEL, x++, y++)
        EACH(part, PARTS) {
            const floats share = correlate_outline(x, y, x_shapes + first, y_shapes + first,
                                                   BRAID_MIN(blocks - first, (size_t)PANEL), part);
            const union {
                wide_doubles whole;
                doubles halves[2];
            } wide = {__builtin_convertvector(share, wide_doubles)};
            EACH(half, 2)
                sums.vectors[2 * part + half] += wide.halves[half];
        }
    EACH(part, PARTS)
        sums.vectors[part] += sums.vectors[PARTS + part];
    const double *s = sums.lanes;
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

const braid_correlation_kernel KERNEL = {screen, update, scan, sift, correlate};
