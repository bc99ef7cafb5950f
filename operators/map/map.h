/// Reading maps, and joining each row to what is nearest.
#pragma once

#include "../operator.h"
#include "mapcache/mapcache.h"

/// For each row that it takes, it emits every row of the map, by `id`.
braid_status braid_map_scan_new(const braid_site *site, braid_atlas *atlas, braid_operator **out);

typedef struct {
    braid_atlas *atlas;
    const braid_expr *longitude, *latitude; ///< DOUBLEs.
    double mesh_m;
    size_t span;
} braid_map_around_spec;

/// When a position is in another mesh than the last, it emits deletes for the features that have left the range and
/// then inserts for those that have entered it, each by `id` and with the position's stamp. A position with a NULL
/// changes nothing. One that is late, or not on the earth, or whose meshes the store cannot give, is rejected.
///
/// Its state is the rows that it has inserted and not deleted, so it carries on through a change of mesh or span.
braid_status braid_map_around_new(const braid_site *site, const braid_map_around_spec *spec, braid_operator **out);

/// One side of a nearest join. If `geometry` fails, the row is rejected unless `guard` is false or NULL for it.
typedef struct {
    const braid_expr *geometry, *guard;
} braid_nearest_side;

/// Expressions read the left row through COLUMN leaves, and the right row through FIELD leaves of input 0.
typedef struct {
    size_t left_width; ///< The leading columns of input 0, which it passes on.
    braid_schema right;
    braid_nearest_side left_side, right_side;
    const braid_expr *radius;    ///< In metres, from the left row alone. NULL for no bound.
    const braid_expr *condition; ///< What else a match must meet. May be NULL.
    bool keep_unmatched;
    braid_atlas *atlas; ///< If the right side is a whole map, whose geometry is `geom`. Otherwise it is input 1.
    bool follows_table; ///< Input 1 is a table's changes, which are replayed, and so need no saving.
} braid_nearest_spec;

/// Emits each row of input 0 with the nearest right row that is in range and meets the condition. Of two as near, it
/// takes the one that sorts first by its columns.
braid_status braid_nearest_join_new(const braid_site *site, const braid_nearest_spec *spec, braid_operator **out);
