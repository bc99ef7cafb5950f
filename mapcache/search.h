/// The inside of a search. An index holds places as pieces, whose distances are cheap to estimate within known bounds.
/// Only when the bounds leave the answer in doubt is an exact distance taken.
#pragma once

#include "grid.h"
#include "mapcache.h"

/// A straight stretch in the plane of longitude and latitude, which is within `slack_m` of what it stands for.
typedef struct {
    braid_point centre, half;
    double slack_m;
    const braid_place *place;
} braid_piece;

braid_piece braid_piece_of_segment(const braid_place *place, braid_point from, braid_point to);

/// An area is one piece: a point, with enough slack to reach all of it.
braid_piece braid_piece_of_area(const braid_place *place);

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
