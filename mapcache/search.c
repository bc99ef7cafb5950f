#include "search.h"

#include <math.h>

// Estimates are on a sphere, from which lengths on the ellipsoid differ by less than `ellipsoid_error`.
static const double earth_radius_m = 6371008.8, degree_m = 111195.08, ellipsoid_error = 0.006;
static const double shortest_degree_m = 110500, longest_degree_m = 111700, half_round_m = 20040000;
static const double rounding_m = 1e-6;

// Measuring a piece costs a search little more than ruling it out, and an index has few of them to keep.
enum { PIECE_POSITIONS = 9 };
static const double piece_degrees = 0.0006;

// Leaving out the latitude errs on the safe side.
static double most_metres(braid_point degrees)
{
    return sqrt(degrees.x * degrees.x + degrees.y * degrees.y) * longest_degree_m;
}

static braid_point half_of(braid_box box)
{
    return (braid_point){(box.east - box.west) / 2, (box.north - box.south) / 2};
}

static float rounded_up(double size)
{
    return (float)(size * (1 + 1e-6));
}

static braid_piece piece_of_whole(braid_value geometry, const braid_place *place)
{
    const braid_box box = braid_geometry_box(geometry);
    const braid_point half = half_of(box);
    return (braid_piece){.centre = braid_box_centre(box),
                         .slack_m = rounded_up(most_metres(half) * (1 + half.x * BRAID_RADIANS_PER_DEGREE)),
                         .place = place};
}

// A piece has at least one segment, unless its path is a point. The next starts where it ends.
static braid_box take_run(braid_pieces *walk)
{
    const uint32_t first = walk->at;
    const braid_point start = braid_paths_at(&walk->paths, first);
    braid_box box = braid_box_of_segment(start, start);
    uint32_t end = first + 1;
    for (; end < walk->paths.count && end - first < PIECE_POSITIONS; end++) {
        const braid_point next = braid_paths_at(&walk->paths, end);
        const braid_box wider = braid_box_join(box, (braid_box){next.x, next.y, next.x, next.y});
        if (end > first + 1 && BRAID_MAX(wider.east - wider.west, wider.north - wider.south) > piece_degrees)
            break;
        box = wider;
    }
    walk->piece.positions = walk->paths.positions + first * sizeof start;
    walk->piece.count = end - first;
    walk->at = end - 1;
    return box;
}

// A great circle strays from the straight line by less than a quarter of its length for each radian of longitude.
bool braid_pieces_next(braid_pieces *walk)
{
    braid_piece *piece = &walk->piece;
    if (walk->at + 1 >= walk->paths.count) {
        if (!braid_paths_next(&walk->paths))
            return false;
        walk->at = 0;
    }
    if (walk->paths.dimension == 2) {
        *piece = piece_of_whole(piece->place->geometry, piece->place);
        walk->paths = (braid_paths){0};
        return true;
    }
    const braid_box box = take_run(walk);
    const braid_point half = half_of(box);
    piece->centre = braid_box_centre(box);
    piece->half_width = rounded_up(half.x);
    piece->half_height = rounded_up(half.y);
    piece->slack_m = rounded_up(most_metres(half) * half.x * BRAID_RADIANS_PER_DEGREE + rounding_m);
    return true;
}

// The cosine of a latitude is at least the share of a right angle that it lacks.
braid_box braid_piece_box(const braid_piece *piece)
{
    const double cosine = 1 - (fabs(piece->centre.y) + piece->half_height) * (1.0 / 90);
    const braid_box core = braid_box_around(piece->centre, cosine, piece->slack_m);
    return (braid_box){core.west - piece->half_width, core.south - piece->half_height, core.east + piece->half_width,
                       core.north + piece->half_height};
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
        whole = piece_of_whole(geometry, NULL);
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
    const size_t count = search->candidates.count;
    if (count && search->candidates.items[count - 1].place == piece->place) {
        braid_candidate *last = &search->candidates.items[count - 1];
        last->least_m = BRAID_MIN(last->least_m, candidate.least_m);
    } else if (*refused == piece->place || (search->accepts && !search->accepts(search->user, piece->place))) {
        *refused = piece->place;
        return;
    } else if (!braid_array_push(search->memory, &search->candidates, candidate)) {
        search->failed = true;
    }
    search->bound_m = BRAID_MIN(search->bound_m, metres * (1 + search->error) + 3 * slack_m);
}

// These are in degrees of latitude, from `origin`.
static inline braid_point position_from(const braid_piece *piece, size_t i, braid_point origin, double cosine)
{
    const braid_point at = braid_paths_at(&(braid_paths){.positions = piece->positions}, i);
    return (braid_point){(at.x - origin.x) * cosine, at.y - origin.y};
}

static double squared_to_run(const braid_piece *piece, braid_point origin, double cosine)
{
    braid_point from = position_from(piece, 0, origin, cosine);
    double least = from.x * from.x + from.y * from.y;
    for (size_t i = 1; i < piece->count; i++) {
        const braid_point to = position_from(piece, i, origin, cosine), way = {to.x - from.x, to.y - from.y};
        const double foot = -(from.x * way.x + from.y * way.y) / (way.x * way.x + way.y * way.y + 1e-30);
        const double share = (fabs(foot) - fabs(foot - 1) + 1) / 2; // From 0 to 1, with no branch.
        const double x = from.x + share * way.x, y = from.y + share * way.y;
        least = BRAID_MIN(least, x * x + y * y);
        from = to;
    }
    return least;
}

// How far a coordinate is outside a box's side.
static inline double beyond(double offset, float half)
{
    const double excess = fabs(offset) - half;
    return (excess + fabs(excess)) / 2;
}

void braid_near_search_scan(braid_near_search *search, const braid_piece *pieces, size_t count)
{
    const double cosine = search->cosine, scale = 1 / ((1 - search->error) * degree_m);
    const braid_place *refused = NULL;
    for (const braid_piece *piece = pieces; piece < pieces + count; piece++) {
        braid_point origin = search->centre;
        if (BRAID_UNLIKELY(fabs(piece->centre.x - origin.x) > 180))
            origin.x += copysign(360, piece->centre.x - origin.x);
        const double x = beyond(piece->centre.x - origin.x, piece->half_width) * cosine;
        const double y = beyond(piece->centre.y - origin.y, piece->half_height);
        const double limit = (search->bound_m + search->spread_m + piece->slack_m) * scale;
        if (BRAID_LIKELY(x * x + y * y > limit * limit))
            continue;
        const double squared = piece->count ? squared_to_run(piece, origin, cosine) : x * x + y * y;
        if (squared <= limit * limit)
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
