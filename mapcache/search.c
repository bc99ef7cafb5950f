#include "search.h"

#include <float.h>
#include <math.h>

// Estimates are on a sphere, from which lengths on the ellipsoid differ by less than `ellipsoid_error`.
static const double earth_radius_m = 6371008.8, degree_m = 111195.08, ellipsoid_error = 0.006;
static const double shortest_degree_m = 110500, longest_degree_m = 111700, half_round_m = 20040000;
static const double rounding_m = 1e-6, float_error = 2e-6, margin_m = 0.5, least_reach_m = 4;

// The segments of a piece are measured side by side, in single precision.
typedef float lanes __attribute__((vector_size(16)));
typedef int32_t lane_bits __attribute__((vector_size(16)));
typedef double two_doubles __attribute__((vector_size(16)));
typedef float two_floats __attribute__((vector_size(8)));
enum { PIECE_POSITIONS = 5, SORTED_AT_ONCE = 256 };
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

static inline lanes magnitudes(lanes values)
{
    return (lanes)((lane_bits)values & INT32_MAX);
}

static float rounded_up(double size)
{
    return (float)(size * (1 + 1e-6));
}

// How far from its centre anything in a box can be.
static double spread_of(braid_box box)
{
    const braid_point half = half_of(box);
    return most_metres(half) * (1 + half.x * BRAID_RADIANS_PER_DEGREE);
}

// A great circle strays from the straight line by less than a quarter of its length for each radian of longitude.
static double stray_of(braid_box box)
{
    const braid_point half = half_of(box);
    return most_metres(half) * (half.x * BRAID_RADIANS_PER_DEGREE + float_error) + rounding_m;
}

// The cosine of a latitude is at least the share of a right angle that it lacks.
braid_box braid_box_with_arcs(braid_box box)
{
    const double cosine = 1 - BRAID_MAX(-box.south, box.north) * (1.0 / 90);
    const braid_box more = braid_box_around((braid_point){0}, cosine, stray_of(box));
    return (braid_box){box.west + more.west, box.south + more.south, box.east + more.east, box.north + more.north};
}

braid_quick_box braid_quick_box_of(braid_box box)
{
    if (BRAID_UNLIKELY(box.west < -180 || box.east > 180))
        box = (braid_box){-180, box.south, 180, box.north};
    const braid_quick_box rough = {(float)box.west, (float)box.south, (float)-box.east, (float)-box.north};
    return rough - magnitudes(rough) * FLT_EPSILON;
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

static braid_box take_area(braid_pieces *walk)
{
    walk->piece.positions = walk->paths.positions;
    walk->piece.count = 1;
    walk->paths = (braid_paths){0};
    return braid_geometry_box(walk->piece.place->geometry);
}

bool braid_pieces_next(braid_pieces *walk)
{
    if (walk->at + 1 >= walk->paths.count) {
        if (!braid_paths_next(&walk->paths))
            return false;
        walk->at = 0;
    }
    const bool is_area = walk->paths.dimension == 2;
    const braid_box box = is_area ? take_area(walk) : take_run(walk);
    walk->box = braid_box_with_arcs(box);
    walk->piece.quick_box = braid_quick_box_of(walk->box);
    walk->piece.slack_m = rounded_up(is_area ? 2 * spread_of(box) + rounding_m : stray_of(box));
    return true;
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

// To four parts in a million, which `ellipsoid_error` has room for, and never zero.
static double cosine_of(double latitude)
{
    const double x = (90 - fabs(latitude)) * BRAID_RADIANS_PER_DEGREE + 1e-16, square = x * x;
    return x *
           (1 - square * (1.0 / 6) + square * square * (1.0 / 120 - square * (1.0 / 5040 - square * (1.0 / 362880))));
}

// What is not a point is searched for from its centre, with more slack. With nothing to search for, the radius is -1.
void braid_near_search_aim(braid_near_search *search, braid_value geometry, double radius_m)
{
    braid_point centre;
    double spread_m = 0;
    if (BRAID_UNLIKELY(!braid_geometry_as_point(geometry, &centre))) {
        const braid_box box = braid_geometry_box(geometry);
        centre = braid_box_centre(box);
        spread_m = spread_of(box);
    }
    const bool is_void = isnan(centre.x) || radius_m < 0;
    search->geometry = geometry;
    search->centre = is_void ? (braid_point){0} : (braid_point){braid_longitude_wrap(centre.x), centre.y};
    search->spread_m = is_void ? 0 : spread_m;
    search->radius_m = is_void ? -1 : BRAID_MIN(radius_m, half_round_m);
    search->cosine = cosine_of(search->centre.y);
    search->usual_reach_m = BRAID_MAX(search->usual_reach_m, least_reach_m);
}

// Meridians close in, so the plane's scale is off by more the further it reaches, though never by three quarters.
void braid_near_search_begin_round(braid_near_search *search, double reach_m)
{
    search->reach_m = search->bound_m = BRAID_MIN(reach_m, search->radius_m);
    const double skew = 2 * (fabs(search->reach_m) + search->spread_m) / (earth_radius_m * search->cosine);
    search->error = BRAID_MIN(ellipsoid_error + skew, 0.75);
    search->candidates.count = 0;
    const double most_m = BRAID_MAX(search->reach_m, 0) + search->spread_m + margin_m;
    const braid_box most = braid_box_around((braid_point){0}, search->cosine, most_m);
    search->degrees_a_metre =
        (braid_point){most.east < 360 ? most.east / most_m : 360 / margin_m, 1 / shortest_degree_m};
}

braid_box braid_near_search_box(const braid_near_search *search)
{
    const double metres = BRAID_MAX(search->bound_m, 0) + search->spread_m + margin_m;
    const double across = metres * search->degrees_a_metre.x, up = metres * search->degrees_a_metre.y;
    const braid_point centre = search->centre;
    return (braid_box){centre.x - across, centre.y - up, centre.x + across, centre.y + up};
}

// Pieces of one place come together, and so share a candidate. `*refused` is the last place that was not accepted.
static void consider(braid_near_search *search, const braid_place_piece *piece, double metres,
                     const braid_place **refused)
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

// Past the end of a piece, its last position comes again.
static inline two_floats offset_of(const braid_place_piece *piece, uint32_t i, braid_point origin)
{
    two_doubles at;
    memcpy(&at, piece->positions + BRAID_MIN(i, piece->count - 1) * sizeof at, sizeof at);
    return __builtin_convertvector(at - (two_doubles){origin.x, origin.y}, two_floats);
}

// In degrees of latitude.
static inline float distance_to_run(const braid_place_piece *piece, braid_point origin, float cosine)
{
    const two_floats a = offset_of(piece, 0, origin), b = offset_of(piece, 1, origin), c = offset_of(piece, 2, origin),
                     d = offset_of(piece, 3, origin), e = offset_of(piece, 4, origin);
    const lanes from_x = (lanes){a[0], b[0], c[0], d[0]} * cosine, from_y = {a[1], b[1], c[1], d[1]};
    const lanes way_x = (lanes){b[0], c[0], d[0], e[0]} * cosine - from_x;
    const lanes way_y = (lanes){b[1], c[1], d[1], e[1]} - from_y;
    const lanes foot = -(from_x * way_x + from_y * way_y) / (way_x * way_x + way_y * way_y + 1e-30F);
    const lane_bits is_past = foot > 1, is_between = (foot > 0) & ~is_past;
    const lanes share = (lanes)(((lane_bits)foot & is_between) | ((lane_bits)(lanes){1, 1, 1, 1} & is_past));
    const lanes x = from_x + share * way_x, y = from_y + share * way_y, squared = x * x + y * y;
    return sqrtf(BRAID_MIN(BRAID_MIN(squared[0], squared[1]), BRAID_MIN(squared[2], squared[3])));
}

static inline void measure(braid_near_search *search, const braid_place_piece *piece, const braid_place **refused)
{
    braid_point origin = search->centre;
    const double east = braid_paths_at(&(braid_paths){.positions = piece->positions}, 0).x - origin.x;
    if (BRAID_UNLIKELY(fabs(east) > 180))
        origin.x += copysign(360, east);
    const double metres = distance_to_run(piece, origin, (float)search->cosine) * degree_m;
    if (metres * (1 - search->error) <= search->bound_m + search->spread_m + piece->slack_m)
        consider(search, piece, metres, refused);
}

// A place's row follows it, and is read next if it is the answer.
static inline void prefetch(const braid_place_piece *piece)
{
    __builtin_prefetch(piece->positions);
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch((const char *)piece->place + line * BRAID_CACHE_LINE);
}

// Pieces are sorted out without a branch, which could not be foreseen.
void braid_near_search_scan(braid_near_search *search, const braid_place_piece *pieces, size_t count)
{
    const braid_quick_box wanted = braid_quick_box_turn(braid_quick_box_of(braid_near_search_box(search)));
    const braid_place *refused = NULL;
    for (const braid_place_piece *piece = pieces, *end = pieces + count; piece < end;) {
        const braid_place_piece *near[SORTED_AT_ONCE], *stop = piece + BRAID_MIN(end - piece, SORTED_AT_ONCE);
        size_t near_count = 0;
        for (; piece < stop; piece++) {
            near[near_count] = piece;
            near_count += braid_quick_boxes_meet(piece->quick_box, wanted) ? 1 : 0;
        }
        for (size_t i = 0; i < near_count; i++)
            prefetch(near[i]);
        for (size_t i = 0; i < near_count; i++)
            measure(search, near[i], &refused);
    }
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

// The usual reach follows three times the distance of the answers.
bool braid_near_search_conclude(braid_near_search *search, const braid_place **out)
{
    const bool is_plain = sift(search) && search->bound_m < search->reach_m;
    *out = is_plain ? search->candidates.items->place : measure_candidates(search);
    if (*out)
        search->usual_reach_m += (3 * search->bound_m - search->usual_reach_m) / 16;
    return *out || search->reach_m >= search->radius_m || search->failed;
}
