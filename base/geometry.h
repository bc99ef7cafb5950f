/// Points, lines, polygons and their MULTI forms, in two dimensions: well-known text to little-endian well-known
/// binary and back, and what can be measured of them.
#pragma once

#include "buffer.h"

#include <braid/map.h>

/// Longitude and latitude, in degrees.
typedef struct {
    double x, y;
} braid_point;

// ---- Text and bytes -------------------------------------------------------------------------------------------------

/// Read all of the text, and return the size of its binary form; 0 if it is not such a geometry. `out` has room for
/// that size, or is NULL to learn it.
size_t braid_geometry_parse(const char *text, size_t length, char *out);

/// Append the text as PostGIS spells it: LINESTRING(0 0,1 1). False, appending nothing, if the bytes are damaged.
bool braid_geometry_print(braid_buffer *out, const char *bytes, size_t length);

/// Append GeoJSON with up to nine decimals. False if the bytes are damaged.
bool braid_geometry_print_json(braid_buffer *out, braid_value geometry);

enum { BRAID_POINT_BYTES = 21 };

braid_value braid_geometry_of_point(braid_point point, char out[BRAID_POINT_BYTES]);

/// False if it is not a POINT. An empty one gives NaNs.
bool braid_geometry_as_point(braid_value geometry, braid_point *out);

/// Append a LINESTRING; or the start of a MULTILINESTRING, which `count` of them must follow.
void braid_geometry_add_line(braid_buffer *out, const braid_point *points, size_t count);
void braid_geometry_begin_lines(braid_buffer *out, size_t count);

// ---- Paths ----------------------------------------------------------------------------------------------------------

/// Walks a geometry's points, lines or rings where they lie, passing over empty ones.
typedef struct {
    const char *positions; ///< Of the present path.
    uint32_t count;
    uint32_t dimension; ///< 0 for points, 1 for lines and 2 for rings.
    const char *next, *end;
    uint32_t parts_left, rings_left;
    bool is_damaged; ///< The walk ended early.
} braid_paths;

braid_paths braid_paths_of(braid_value geometry);
bool braid_paths_next(braid_paths *paths);

static inline braid_point braid_paths_at(const braid_paths *paths, size_t i)
{
    braid_point point;
    memcpy(&point, paths->positions + i * sizeof point, sizeof point);
    return point;
}

/// Walks the same as segments. A point is a segment with no length. Start with `{braid_paths_of(geometry)}`.
typedef struct {
    braid_paths paths;
    uint32_t at; ///< Of `to` in its path.
    braid_point from, to;
} braid_segments;

static inline bool braid_segments_next(braid_segments *walk)
{
    if (++walk->at >= walk->paths.count) {
        if (!braid_paths_next(&walk->paths))
            return false;
        walk->at = walk->paths.count > 1;
        walk->to = braid_paths_at(&walk->paths, 0);
    }
    walk->from = walk->to;
    walk->to = braid_paths_at(&walk->paths, walk->at);
    return true;
}

/// Run the next statement with `walk.from` and `walk.to` at each segment.
#define BRAID_EACH_SEGMENT(walk, geometry) \
    for (braid_segments walk = {.paths = braid_paths_of(geometry)}; braid_segments_next(&(walk));)

// ---- In the plane of longitude and latitude -------------------------------------------------------------------------

/// The box of nothing, which any other takes in.
#define BRAID_EMPTY_BOX ((braid_box){__builtin_inf(), __builtin_inf(), -__builtin_inf(), -__builtin_inf()})

static inline bool braid_box_is_empty(braid_box box)
{
    return !(box.west <= box.east);
}

static inline braid_box braid_box_join(braid_box a, braid_box b)
{
    return (braid_box){BRAID_MIN(a.west, b.west), BRAID_MIN(a.south, b.south), BRAID_MAX(a.east, b.east),
                       BRAID_MAX(a.north, b.north)};
}

static inline bool braid_boxes_meet(braid_box a, braid_box b)
{
    return a.west <= b.east && b.west <= a.east && a.south <= b.north && b.south <= a.north;
}

static inline braid_box braid_box_of_segment(braid_point a, braid_point b)
{
    return braid_box_join((braid_box){a.x, a.y, a.x, a.y}, (braid_box){b.x, b.y, b.x, b.y});
}

static inline braid_point braid_box_centre(braid_box box)
{
    return (braid_point){(box.west + box.east) / 2, (box.south + box.north) / 2};
}

braid_box braid_geometry_box(braid_value geometry);

/// These count a shared edge or corner.
bool braid_segment_touches_box(braid_point from, braid_point to, braid_box box);
bool braid_geometry_touches_box(braid_value geometry, braid_box box);

/// Whether the two have a point in common, and if so one such.
bool braid_geometries_meet(braid_value a, braid_value b, braid_point *where);

/// Whether no point of `inner` is outside `outer`, and some point is inside it and not on its boundary.
bool braid_geometry_contains(braid_value outer, braid_value inner);

// ---- On the earth ---------------------------------------------------------------------------------------------------
// Segments are arcs of great circles and lengths are on the WGS 84 ellipsoid, as with PostGIS's `geography`.

#define BRAID_RADIANS_PER_DEGREE 0.017453292519943295

/// Longitudes may also be counted from 0 to 360.
static inline bool braid_point_is_on_earth(braid_point point)
{
    return __builtin_fabs(point.x) <= 360 && __builtin_fabs(point.y) <= 90;
}

/// Whether its bytes are whole and each of its positions is on the earth. The calls below take only such geometries.
bool braid_geometry_is_on_earth(braid_value geometry);

/// The metres in a degree of longitude, and in one of latitude.
braid_point braid_degree_metres(double latitude);

/// In metres, the same both ways round; infinite if either is empty. `on_a` may be NULL, or gets `a`'s nearest point.
double braid_geometry_distance(braid_value a, braid_value b, braid_point *on_a);

/// In radians clockwise from north, from 0 to 2 pi. NaN if the two are one place.
double braid_point_azimuth(braid_point from, braid_point to);
