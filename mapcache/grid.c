#include "grid.h"

#include <math.h>

enum { BAND_M = 100000 };

void braid_grids_init(braid_grid grids[BRAID_GRID_LEVELS], braid_point origin, double mesh_m)
{
    const double degree_m = braid_degree_metres(origin.y).y;
    for (int32_t level = 0; level < BRAID_GRID_LEVELS; level++) {
        const double size_m = ldexp(mesh_m, 2 * level);
        grids[level] = (braid_grid){.origin = origin,
                                    .mesh_m = size_m,
                                    .height = size_m / degree_m,
                                    .level = level,
                                    .band_rows = (int32_t)fmax(BAND_M / size_m, 1),
                                    .low_row = 1};
    }
}

static int32_t count_steps(double degrees, double step)
{
    const double steps = degrees / step;
    return (int32_t)steps - (steps < (int32_t)steps);
}

static int32_t column_at(const braid_grid *grid, double longitude)
{
    return count_steps(longitude - grid->origin.x, grid->width);
}

static int32_t row_at(const braid_grid *grid, double latitude)
{
    return count_steps(BRAID_MAX(BRAID_MIN(latitude, 90), -90) - grid->origin.y, grid->height);
}

// The origin's band reaches to both sides of it.
static BRAID_NOINLINE void change_band(braid_grid *grid, int32_t row)
{
    const int32_t inner_row = row - row % grid->band_rows;
    const double latitude = fmin(fabs(grid->origin.y + inner_row * grid->height), 89.9);
    grid->low_row = inner_row > 0 ? inner_row : inner_row - grid->band_rows + 1;
    grid->high_row = inner_row < 0 ? inner_row : inner_row + grid->band_rows - 1;
    grid->width = fmin(grid->mesh_m / braid_degree_metres(latitude).x, 360);
    grid->first_column = column_at(grid, -180);
    grid->last_column = column_at(grid, 180);
}

static void enter_row(braid_grid *grid, int32_t row)
{
    if (BRAID_UNLIKELY(row < grid->low_row || row > grid->high_row))
        change_band(grid, row);
}

braid_mesh_cell braid_grid_cell(braid_grid *grid, braid_point point)
{
    const int32_t row = row_at(grid, point.y);
    enter_row(grid, row);
    return (braid_mesh_cell){row, column_at(grid, braid_longitude_wrap(point.x)), grid->level};
}

braid_box braid_grid_box(braid_grid *grid, braid_mesh_cell cell)
{
    enter_row(grid, cell.row);
    const braid_point origin = grid->origin;
    return (braid_box){origin.x + cell.column * grid->width, origin.y + cell.row * grid->height,
                       origin.x + (cell.column + 1) * grid->width, origin.y + (cell.row + 1) * grid->height};
}

// Over the antimeridian, its west is then east of its east.
static braid_box wrap_box(braid_box box)
{
    if (BRAID_UNLIKELY(box.east - box.west >= 360))
        return (braid_box){-180, box.south, 180, box.north};
    return (braid_box){braid_longitude_wrap(box.west), box.south, braid_longitude_wrap(box.east), box.north};
}

braid_cover braid_cover_of(braid_grid *grid, braid_box box)
{
    return (braid_cover){.grid = grid,
                         .box = wrap_box(box),
                         .cell = {row_at(grid, box.south) - 1, 0, grid->level},
                         .last_row = row_at(grid, box.north),
                         .low_hole_row = 1};
}

braid_cover braid_cover_with_hole(braid_grid *grid, braid_box box, braid_box hole)
{
    braid_cover cover = braid_cover_of(grid, box);
    cover.hole = wrap_box(hole);
    if (!braid_box_is_empty(cover.box) && !braid_box_is_empty(cover.hole)) {
        cover.low_hole_row = row_at(grid, hole.south);
        cover.high_hole_row = row_at(grid, hole.north);
    }
    return cover;
}

static void count_columns(braid_cover *cover)
{
    const braid_grid *grid = cover->grid;
    const int32_t all = grid->last_column - grid->first_column + 1;
    cover->width = grid->width;
    cover->first_column = column_at(grid, cover->box.west);
    const int32_t more = column_at(grid, cover->box.east) - cover->first_column;
    cover->more_columns = BRAID_MIN(cover->box.west > cover->box.east ? more + all : more, all - 1);
    if (cover->low_hole_row > cover->high_hole_row)
        return;
    cover->first_hole_column = column_at(grid, cover->hole.west);
    cover->last_hole_column = column_at(grid, cover->hole.east);
}

static void start_row(braid_cover *cover)
{
    if (cover->width != cover->grid->width)
        count_columns(cover);
    cover->cell.column = cover->first_column;
    cover->columns_left = cover->more_columns;
}

static bool is_in_hole(const braid_cover *cover)
{
    const braid_mesh_cell cell = cover->cell;
    return cell.row >= cover->low_hole_row && cell.row <= cover->high_hole_row &&
           cell.column >= cover->first_hole_column && cell.column <= cover->last_hole_column;
}

static bool step(braid_cover *cover)
{
    braid_mesh_cell *cell = &cover->cell;
    if (!cover->columns_left && cell->row++ == cover->last_row)
        return false;
    enter_row(cover->grid, cell->row);
    if (!cover->columns_left) {
        start_row(cover);
        return true;
    }
    cover->columns_left--;
    cell->column = cell->column == cover->grid->last_column ? cover->grid->first_column : cell->column + 1;
    return true;
}

bool braid_cover_next(braid_cover *cover)
{
    while (step(cover)) {
        if (!is_in_hole(cover))
            return true;
        const int32_t passed = BRAID_MIN(cover->last_hole_column - cover->cell.column, cover->columns_left);
        cover->cell.column += passed;
        cover->columns_left -= passed;
    }
    return false;
}
