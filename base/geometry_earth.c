// Distances and bearings. As in PostGIS, the nearest points are found on a sphere, and then measured on the ellipsoid.
#include "geometry.h"

#include <math.h>

static const double equator_radius_m = 6378137, flattening = 1 / 298.257223563;
static const double eccentricity_squared = 0.0066943799901413165;

// A place that others are seen from.
typedef struct {
    braid_point point;
    double sine, cosine; // Of its latitude.
} viewpoint;

// A point of the unit sphere, from a viewpoint. `drop` is how far it is below the horizon's plane: one less the cosine
// of the angle between them. Nearby places keep all their precision in this form, at the poles too.
typedef struct {
    double east, north, drop;
} sighting;

typedef struct {
    double sine, versine;
} angle;

static viewpoint view_from(braid_point point)
{
    viewpoint view = {.point = point};
    sincos(point.y * BRAID_RADIANS_PER_DEGREE, &view.sine, &view.cosine);
    return view;
}

static BRAID_NOINLINE angle wide_angle(double degrees)
{
    const double radians = remainder(degrees, 360) * BRAID_RADIANS_PER_DEGREE, half = sin(radians / 2);
    return (angle){sin(radians), 2 * half * half};
}

// Up to half a degree, the series are as exact as a double.
static inline angle angle_of(double degrees)
{
    if (BRAID_UNLIKELY(fabs(degrees) > 0.5))
        return wide_angle(degrees);
    const double x = degrees * BRAID_RADIANS_PER_DEGREE, square = x * x;
    return (angle){x * (1 - square * (1.0 / 6 - square * (1.0 / 120))),
                   square * (0.5 - square * (1.0 / 24 - square * (1.0 / 720)))};
}

static inline sighting sight(const viewpoint *view, braid_point point)
{
    const angle across = angle_of(point.x - view->point.x), up = angle_of(point.y - view->point.y);
    const double cosine = view->cosine * (1 - up.versine) - view->sine * up.sine, bend = cosine * across.versine;
    return (sighting){cosine * across.sine, up.sine + bend * view->sine, up.versine + bend * view->cosine};
}

// The sine of a sighting's latitude, less the viewpoint's.
static double rise_of(const viewpoint *view, sighting seen)
{
    return seen.north * view->cosine - seen.drop * view->sine;
}

static braid_point point_of(const viewpoint *view, sighting seen)
{
    const double outward = (1 - seen.drop) * view->cosine - seen.north * view->sine;
    const double latitude = atan2(view->sine + rise_of(view, seen), hypot(outward, seen.east));
    return (braid_point){remainder(view->point.x + atan2(seen.east, outward) / BRAID_RADIANS_PER_DEGREE, 360),
                         latitude / BRAID_RADIANS_PER_DEGREE};
}

// Andoyer's formula, which errs by the square of the flattening: one part in 100,000.
static double metres_to(const viewpoint *view, sighting seen)
{
    if (seen.drop <= 0)
        return 0;
    const double drop = fmin(seen.drop, 2), arc = 2 * asin(sqrt(drop / 2)), sine = sqrt(drop * (2 - drop));
    const double rise = rise_of(view, seen), sum = rise + 2 * view->sine;
    const double polar = (arc + 3 * sine) * rise * rise / drop;
    const double level = drop < 2 ? (arc - 3 * sine) * fmin(sum * sum / (2 - drop), 2) : 0;
    return equator_radius_m * (arc - flattening / 4 * (polar + level));
}

// The foot of the perpendicular on an arc, if it lies between the ends. Swapping the ends changes no bit of it.
static inline bool find_foot(sighting a, sighting b, sighting *foot)
{
    const double a_up = 1 - a.drop, b_up = 1 - b.drop;
    const double x = a.north * b_up - a_up * b.north, y = a_up * b.east - a.east * b_up;
    if (!(x * a.north - y * a.east > 0 && y * b.east - x * b.north > 0))
        return false;
    const double z = a.east * b.north - a.north * b.east, level = x * x + y * y, whole = level + z * z;
    const double cosine = sqrt(level / whole), scale = -z / (whole * cosine);
    *foot = (sighting){x * scale, y * scale, z * z / (whole * (1 + cosine))};
    return true;
}

typedef struct {
    sighting seen;
    const char *vertex; // NULL for a place between two.
} nearest;

static nearest nearest_to(const viewpoint *view, braid_value geometry)
{
    nearest best = {.seen.drop = INFINITY};
    for (braid_paths paths = braid_paths_of(geometry); braid_paths_next(&paths);) {
        sighting before = {0}, foot;
        for (size_t i = 0; i < paths.count; i++) {
            const sighting seen = sight(view, braid_paths_at(&paths, i));
            if (seen.drop < best.seen.drop)
                best = (nearest){seen, paths.positions + i * sizeof(braid_point)};
            if (i && find_foot(before, seen, &foot) && foot.drop < best.seen.drop)
                best = (nearest){foot, NULL};
            before = seen;
        }
    }
    return best;
}

// The nearest approach of some position of one geometry to another geometry.
typedef struct {
    viewpoint view;
    nearest found;
} approach;

static approach approach_from(braid_value positions, braid_value geometry)
{
    approach best = {.found.seen.drop = INFINITY};
    for (braid_paths paths = braid_paths_of(positions); braid_paths_next(&paths);)
        for (size_t i = 0; i < paths.count; i++) {
            const viewpoint view = view_from(braid_paths_at(&paths, i));
            const nearest found = nearest_to(&view, geometry);
            if (found.seen.drop < best.found.seen.drop)
                best = (approach){view, found};
        }
    return best;
}

static braid_point end_of(const approach *way)
{
    if (!way->found.vertex)
        return point_of(&way->view, way->found.seen);
    return braid_paths_at(&(braid_paths){.positions = way->found.vertex}, 0);
}

// Two that do not meet are nearest at a position of one of them, and if one is all points, at one of those.
double braid_geometry_distance(braid_value a, braid_value b, braid_point *on_a)
{
    const uint32_t a_dimension = braid_paths_of(a).dimension, b_dimension = braid_paths_of(b).dimension;
    if (a_dimension + b_dimension > 1 && braid_geometries_meet(a, b, on_a ? on_a : &(braid_point){0}))
        return 0;
    const bool tries_both = a_dimension && b_dimension;
    bool starts_on_a = a_dimension != b_dimension ? a_dimension < b_dimension
                       : a.length != b.length     ? a.length < b.length
                                                  : memcmp(a.bytes, b.bytes, a.length) < 0;
    approach way = starts_on_a ? approach_from(a, b) : approach_from(b, a);
    if (tries_both) {
        const approach back = starts_on_a ? approach_from(b, a) : approach_from(a, b);
        starts_on_a ^= back.found.seen.drop < way.found.seen.drop;
        way = back.found.seen.drop < way.found.seen.drop ? back : way;
    }
    if (isinf(way.found.seen.drop))
        return INFINITY;
    if (on_a)
        *on_a = starts_on_a ? way.view.point : end_of(&way);
    return metres_to(&way.view, way.found.seen);
}

bool braid_geometry_is_on_earth(braid_value geometry)
{
    braid_point point;
    if (geometry.length == BRAID_POINT_BYTES && braid_geometry_as_point(geometry, &point) &&
        braid_point_is_on_earth(point))
        return true;
    braid_paths paths = braid_paths_of(geometry);
    bool is_on = true;
    while (braid_paths_next(&paths))
        for (size_t i = 0; i < paths.count; i++)
            is_on &= braid_point_is_on_earth(braid_paths_at(&paths, i));
    return is_on && !paths.is_damaged && paths.next == paths.end;
}

// The radius of curvature from east to west, in equator radii.
static double transverse_radius(double sine)
{
    return 1 / sqrt(1 - eccentricity_squared * sine * sine);
}

braid_point braid_degree_metres(double latitude)
{
    const viewpoint view = view_from((braid_point){0, latitude});
    const double radius = transverse_radius(view.sine), degree_m = equator_radius_m * BRAID_RADIANS_PER_DEGREE;
    return (braid_point){degree_m * radius * view.cosine,
                         degree_m * (1 - eccentricity_squared) * radius * radius * radius};
}

// The bearing of the straight line through the ellipsoid, which is the geodesic's to a few millionths over 1,000 km.
double braid_point_azimuth(braid_point from, braid_point to)
{
    const viewpoint view = view_from(from);
    const sighting seen = sight(&view, to);
    if (seen.drop <= 0)
        return NAN;
    const double sine = view.sine + rise_of(&view, seen);
    const double shift = view.sine * transverse_radius(view.sine) / transverse_radius(sine) - sine;
    const double azimuth = atan2(seen.east, seen.north + eccentricity_squared * view.cosine * shift);
    return azimuth < 0 ? azimuth + 2 * M_PI : azimuth + 0.0;
}
