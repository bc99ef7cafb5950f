/// The inside of a search. An index holds places as pieces, whose distances are cheap to estimate within known bounds.
/// Only when the bounds leave the answer in doubt is an exact distance taken.
#pragma once

#include "grid.h"
#include "mapcache.h"

/// A box that is quick to test: its west and south, and its east and north negated, each rounded outward. One that
/// reaches past the antimeridian goes all the way round.
typedef float braid_quick_box __attribute__((vector_size(16), aligned(8)));

braid_quick_box braid_quick_box_of(braid_box box);

/// What braid_quick_boxes_meet() takes for the second of two.
static inline braid_quick_box braid_quick_box_turn(braid_quick_box box)
{
    return -(braid_quick_box){box[2], box[3], box[0], box[1]};
}

static inline bool braid_quick_boxes_meet(braid_quick_box box, braid_quick_box turned)
{
    typedef uint64_t halves __attribute__((vector_size(16)));
    const halves apart = (halves)(box > turned);
    return !(apart[0] | apart[1]);
}

/// A short run of a place's positions. Straight lines between them in the plane of longitude and latitude are within
/// `slack_m` of what they stand for. An area is one piece: its first position, and slack to reach all of it.
typedef struct {
    braid_quick_box quick_box;
    float slack_m;
    uint32_t count;
    const char *positions;
    const braid_place *place;
} braid_place_piece;

/// Walks the pieces of a place. Start with `{braid_paths_of(place->geometry), .piece.place = place}`.
typedef struct {
    braid_paths paths;
    uint32_t at; ///< The position that the next piece starts with.
    braid_place_piece piece;
    braid_box box; ///< Holds all that the piece stands for.
} braid_pieces;

bool braid_pieces_next(braid_pieces *walk);

#define BRAID_EACH_PIECE(walk, whole) \
    for (braid_pieces walk = {braid_paths_of((whole)->geometry), .piece.place = (whole)}; braid_pieces_next(&(walk));)

/// Holds the great circles between any positions that `box` does.
braid_box braid_box_with_arcs(braid_box box);

/// A box that holds all that is within some distance of a point. `cosine` is of the point's latitude.
braid_box braid_box_around(braid_point centre, double cosine, double metres);

/// Start a round that looks as far as `reach_m`, or the radius if that is less.
void braid_near_search_begin_round(braid_near_search *search, double reach_m);

void braid_near_search_scan(braid_near_search *search, const braid_place_piece *pieces, size_t count);

/// Where something could still be that is nearer than what has been scanned.
braid_box braid_near_search_box(const braid_near_search *search);

/// End a round in which every piece in that box has been scanned. False if another round has to look further.
bool braid_near_search_conclude(braid_near_search *search, const braid_place **out);

/// With room to spare on every side.
static inline bool braid_box_holds(braid_box outer, braid_box inner)
{
    return (outer.west < inner.west) & (outer.south < inner.south) & (inner.east < outer.east) &
           (inner.north < outer.north);
}

/// A cell at the antimeridian reaches past it, but what lies there is in another.
static inline bool braid_cell_box_holds(braid_box cell, braid_box inner)
{
    return braid_box_holds(cell, inner) && inner.west > -180 && inner.east < 180;
}
