/// The inside of a search. An index holds places as pieces, whose distances are cheap to estimate within known bounds.
/// Only when the bounds leave the answer in doubt is an exact distance taken.
#pragma once

#include "grid.h"
#include "mapcache.h"

/// A short run of a place's positions, and their box. Straight lines between them in the plane of longitude and
/// latitude are within `slack_m` of what they stand for. An area is one piece: no positions, and slack to reach all of
/// it.
typedef struct {
    braid_point centre;
    float half_width, half_height, slack_m;
    uint32_t count;
    const char *positions;
    const braid_place *place;
} braid_piece;

/// Walks the pieces of a place. Start with `{braid_paths_of(place->geometry), .piece.place = place}`.
typedef struct {
    braid_paths paths;
    uint32_t at; ///< The position that the next piece starts with.
    braid_piece piece;
} braid_pieces;

bool braid_pieces_next(braid_pieces *walk);

#define BRAID_EACH_PIECE(walk, whole) \
    for (braid_pieces walk = {braid_paths_of((whole)->geometry), .piece.place = (whole)}; braid_pieces_next(&(walk));)

/// Holds all that the piece stands for.
braid_box braid_piece_box(const braid_piece *piece);

/// A box that holds all that is within some distance of a point. `cosine` is of the point's latitude.
braid_box braid_box_around(braid_point centre, double cosine, double metres);

/// Start a round that looks as far as `reach_m`, or the radius if that is less.
void braid_near_search_begin_round(braid_near_search *search, double reach_m);

void braid_near_search_scan(braid_near_search *search, const braid_piece *pieces, size_t count);

/// Where something could still be that is nearer than what has been scanned.
braid_box braid_near_search_box(const braid_near_search *search);

/// End a round in which every piece in that box has been scanned. False if another round has to look further.
bool braid_near_search_conclude(braid_near_search *search, const braid_place **out);

static inline braid_status braid_near_search_status(const braid_near_search *search)
{
    return search->failed ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}
