#include "search.h"

#include <math.h>

// Estimates are on a sphere, from which lengths on the ellipsoid differ by less than `ellipsoid_error`.
static const double earth_radius_m = 6371008.8, degree_m = 111195.08, ellipsoid_error = 0.006;
static const double shortest_degree_m = 110500, longest_degree_m = 111700, half_round_m = 20040000;
static const double rounding_m = 1e-6;

// Leaving out the latitude errs on the safe side.
static double most_metres(braid_point degrees)
{
    return sqrt(degrees.x * degrees.x + degrees.y * degrees.y) * longest_degree_m;
}

// A great circle strays from the straight line by less than a quarter of its length for each radian of longitude.
braid_piece braid_piece_of_segment(const braid_place *place, braid_point from, braid_point to)
{
    const double west = braid_longitude_wrap(from.x);
    const braid_point half = {braid_longitude_wrap(braid_longitude_wrap(to.x) - west) / 2, (to.y - from.y) / 2};
    return (braid_piece){{braid_longitude_wrap(west + half.x), from.y + half.y},
                         half,
                         most_metres(half) * fabs(half.x) * BRAID_RADIANS_PER_DEGREE + rounding_m,
                         place};
}

static braid_piece piece_of_whole(braid_value geometry)
{
    const braid_box box = braid_geometry_box(geometry);
    const braid_point half = {(box.east - box.west) / 2, (box.north - box.south) / 2}, centre = braid_box_centre(box);
    return (braid_piece){.centre = {braid_longitude_wrap(centre.x), centre.y},
                         .slack_m = most_metres(half) * (1 + half.x * BRAID_RADIANS_PER_DEGREE)};
}

braid_piece braid_piece_of_area(const braid_place *place)
{
    braid_piece piece = piece_of_whole(place->geometry);
    piece.place = place;
    return piece;
}

braid_box braid_box_around(braid_point centre, double cosine, double metres)
{
    const double up = metres * (1 / shortest_degree_m), least_cosine = cosine - up * BRAID_RADIANS_PER_DEGREE;
    const double across = up < 180 * least_cosine ? up / least_cosine : 360;
    return (braid_box){centre.x - across, centre.y - up, centre.x + across, centre.y + up};
}

void braid_near_search_fini(braid_near_search *search)
{
    braid_free(search->candidates.items);
}

// What is not a point is searched for from its centre, with more slack. With nothing to search for, the radius is -1.
void braid_near_search_aim(braid_near_search *search, braid_value geometry, double radius_m)
{
    braid_piece whole = {0};
    if (BRAID_UNLIKELY(!braid_geometry_as_point(geometry, &whole.centre)))
        whole = piece_of_whole(geometry);
    const bool is_void = isnan(whole.centre.x) || radius_m < 0;
    search->geometry = geometry;
    search->centre = is_void ? (braid_point){0} : (braid_point){braid_longitude_wrap(whole.centre.x), whole.centre.y};
    search->spread_m = is_void ? 0 : whole.slack_m;
    search->radius_m = is_void ? -1 : BRAID_MIN(radius_m, half_round_m);
    search->cosine = cos(search->centre.y * BRAID_RADIANS_PER_DEGREE);
}

// Meridians close in, so the plane's scale is off by more the further it reaches, though never by three quarters.
void braid_near_search_begin_round(braid_near_search *search, double reach_m)
{
    search->reach_m = search->bound_m = BRAID_MIN(reach_m, search->radius_m);
    const double skew = 2 * (fabs(search->reach_m) + search->spread_m) / (earth_radius_m * search->cosine);
    search->error = BRAID_MIN(ellipsoid_error + skew, 0.75);
    search->candidates.count = 0;
}

// Pieces of one place come together, and so share a candidate. `*refused` is the last place that was not accepted.
static void consider(braid_near_search *search, const braid_piece *piece, double metres, const braid_place **refused)
{
    const double slack_m = piece->slack_m + search->spread_m;
    const braid_candidate candidate = {piece->place, metres * (1 - search->error) - slack_m};
    braid_candidate *last = search->candidates.count ? &search->candidates.items[search->candidates.count - 1] : NULL;
    if (last && last->place == piece->place) {
        last->least_m = BRAID_MIN(last->least_m, candidate.least_m);
    } else if (*refused == piece->place || (search->accepts && !search->accepts(search->user, piece->place))) {
        *refused = piece->place;
        return;
    } else if (!braid_array_push(search->memory, &search->candidates, candidate)) {
        search->failed = true;
    }
    search->bound_m = BRAID_MIN(search->bound_m, metres * (1 + search->error) + 3 * slack_m);
}

static inline double squared_degrees(const braid_piece *piece, braid_point centre, double cosine)
{
    double x = piece->centre.x - centre.x;
    if (BRAID_UNLIKELY(fabs(x) > 180))
        x = braid_longitude_wrap(x);
    x *= cosine;
    const double y = piece->centre.y - centre.y, half_x = piece->half.x * cosine, half_y = piece->half.y;
    const double foot = (x * half_x + y * half_y) / (half_x * half_x + half_y * half_y + 1e-30);
    const double share = (fabs(foot + 1) - fabs(foot - 1)) / 2; // From -1 to 1, with no branch.
    return (x - share * half_x) * (x - share * half_x) + (y - share * half_y) * (y - share * half_y);
}

void braid_near_search_scan(braid_near_search *search, const braid_piece *pieces, size_t count)
{
    const braid_point centre = search->centre;
    const double cosine = search->cosine, scale = 1 / ((1 - search->error) * degree_m);
    const braid_place *refused = NULL;
    for (const braid_piece *piece = pieces; piece < pieces + count; piece++) {
        const double squared = squared_degrees(piece, centre, cosine);
        const double limit = (search->bound_m + search->spread_m + piece->slack_m) * scale;
        if (BRAID_UNLIKELY(squared <= limit * limit))
            consider(search, piece, sqrt(squared) * degree_m, &refused);
    }
}

braid_box braid_near_search_box(const braid_near_search *search)
{
    return braid_box_around(search->centre, search->cosine, BRAID_MAX(search->bound_m, 0) + search->spread_m + 0.5);
}

// Drop those that are now ruled out, and say whether all that are left are one place.
static bool sift(braid_near_search *search)
{
    braid_candidate *candidates = search->candidates.items;
    size_t kept = 0;
    for (size_t i = 0; i < search->candidates.count; i++)
        if (candidates[i].least_m <= search->bound_m && (!kept || candidates[kept - 1].place != candidates[i].place))
            candidates[kept++] = candidates[i];
    search->candidates.count = kept;
    return kept == 1;
}

static const braid_place *measure_candidates(const braid_near_search *search)
{
    const braid_place *best = NULL;
    double best_m = search->reach_m;
    for (size_t i = 0; i < search->candidates.count; i++) {
        const braid_place *place = search->candidates.items[i].place;
        const double metres = braid_geometry_distance(place->geometry, search->geometry, NULL);
        if (metres < best_m || (metres == best_m && (!best || search->precedes(search->user, place, best)))) {
            best = place;
            best_m = metres;
        }
    }
    return best;
}

bool braid_near_search_conclude(braid_near_search *search, const braid_place **out)
{
    const bool is_plain = sift(search) && search->bound_m < search->reach_m;
    *out = is_plain ? search->candidates.items->place : measure_candidates(search);
    return *out || search->reach_m >= search->radius_m || search->failed;
}
