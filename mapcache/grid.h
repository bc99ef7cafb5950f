/// Cutting the earth into square meshes, counted from an origin.
///
/// Meshes have one height in degrees. Their width is settled anew for each 100 km north or south of the origin, so
/// they stay square at any latitude. Columns go round the earth: the two at the antimeridian are neighbours.
#pragma once

#include "base/base.h"

/// A search that finds nothing near goes on in coarser grids, each with meshes four times as wide as the last.
enum { BRAID_GRID_LEVELS = 14 };

typedef struct {
    int32_t row, column, level;
} braid_mesh_cell;

typedef struct {
    braid_point origin;
    double mesh_m, height;
    int32_t level, band_rows;

    // Of the band that was last used.
    int32_t low_row, high_row, first_column, last_column;
    double width;
} braid_grid;

void braid_grids_init(braid_grid grids[BRAID_GRID_LEVELS], braid_point origin, double mesh_m);

braid_mesh_cell braid_grid_cell(braid_grid *grid, braid_point point);
braid_box braid_grid_box(braid_grid *grid, braid_mesh_cell cell);

/// Walks the cells that a box meets. The box may reach past the antimeridian and the poles.
typedef struct {
    braid_grid *grid;
    braid_box box, hole;
    braid_mesh_cell cell;
    int32_t last_row, columns_left;
    int32_t low_hole_row, high_hole_row;
    double width; ///< Of the meshes that the rest were counted in.
    int32_t first_column, more_columns, first_hole_column, last_hole_column;
} braid_cover;

braid_cover braid_cover_of(braid_grid *grid, braid_box box);

/// The same without the cells that `hole` meets, unless either box lies over the antimeridian.
braid_cover braid_cover_with_hole(braid_grid *grid, braid_box box, braid_box hole);
bool braid_cover_next(braid_cover *cover);

#define BRAID_EACH_CELL(cover, grid, box) \
    for (braid_cover cover = braid_cover_of(grid, box); braid_cover_next(&(cover));)
#define BRAID_EACH_CELL_BUT(cover, grid, box, hole) \
    for (braid_cover cover = braid_cover_with_hole(grid, box, hole); braid_cover_next(&(cover));)

static inline bool braid_mesh_cell_same(braid_mesh_cell a, braid_mesh_cell b)
{
    return a.row == b.row && a.column == b.column && a.level == b.level;
}

/// Different for any two cells: rows and columns take 28 bits each, and every step here can be undone.
static inline uint64_t braid_mesh_cell_hash(braid_mesh_cell cell)
{
    const uint64_t packed =
        (uint64_t)cell.level << 56 | ((uint64_t)cell.row & 0xFFFFFFF) << 28 | ((uint64_t)cell.column & 0xFFFFFFF);
    const uint64_t mixed = (packed ^ packed >> 28) * 0x9E3779B97F4A7C15ULL;
    return mixed ^ mixed >> 32;
}

/// What a dict holds for a cell, or NULL.
static inline void *braid_mesh_cell_find(const braid_dict *dict, braid_mesh_cell cell)
{
    return braid_dict_find(dict, braid_mesh_cell_hash(cell));
}

/// From -180 to 180, for degrees that are less than a turn outside that.
static inline double braid_longitude_wrap(double degrees)
{
    return degrees - (degrees > 180 ? 360 : 0) + (degrees < -180 ? 360 : 0);
}
