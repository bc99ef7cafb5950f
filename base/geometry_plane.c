// How geometries lie to one another in the plane of longitude and latitude.
#include "geometry.h"

#include <math.h>

typedef enum { OUTSIDE, ON_BOUNDARY, INSIDE } location;

// Positive if `c` is left of the line from `a` to `b`, and zero if it is on it.
static double side(braid_point a, braid_point b, braid_point c)
{
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

static bool same_point(braid_point a, braid_point b)
{
    return a.x == b.x && a.y == b.y;
}

static bool is_beside(braid_point a, braid_point b, braid_point point)
{
    return braid_boxes_meet(braid_box_of_segment(a, b), braid_box_of_segment(point, point));
}

static bool is_on_segment(braid_point a, braid_point b, braid_point point)
{
    return is_beside(a, b, point) && side(a, b, point) == 0;
}

static braid_point along(braid_point a, braid_point b, double share)
{
    return (braid_point){a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share};
}

braid_box braid_geometry_box(braid_value geometry)
{
    braid_box box = BRAID_EMPTY_BOX;
    BRAID_EACH_SEGMENT(walk, geometry)
        box = braid_box_join(box, braid_box_of_segment(walk.from, walk.to));
    return box;
}

// A point is in an area if a ray from it crosses an odd number of edges, so holes need no case of their own.
static location locate_in_area(braid_value area, braid_point point)
{
    bool is_inside = false;
    BRAID_EACH_SEGMENT(edge, area) {
        if (is_on_segment(edge.from, edge.to, point))
            return ON_BOUNDARY;
        if ((edge.from.y > point.y) != (edge.to.y > point.y))
            is_inside ^= (side(edge.from, edge.to, point) > 0) == (edge.to.y > edge.from.y);
    }
    return is_inside ? INSIDE : OUTSIDE;
}

// The boundary of lines is where an odd number of them end. A point counts as ending twice.
static location locate(braid_value geometry, braid_point point)
{
    if (braid_paths_of(geometry).dimension == 2)
        return locate_in_area(geometry, point);
    bool is_on = false, is_end = false;
    BRAID_EACH_SEGMENT(walk, geometry) {
        is_on |= is_on_segment(walk.from, walk.to, point);
        is_end ^= walk.at <= 1 && same_point(walk.from, point);
        is_end ^= walk.at + 1 == walk.paths.count && same_point(walk.to, point);
    }
    return !is_on ? OUTSIDE : is_end ? ON_BOUNDARY : INSIDE;
}

bool braid_segment_touches_box(braid_point from, braid_point to, braid_box box)
{
    if (!braid_boxes_meet(braid_box_of_segment(from, to), box))
        return false;
    const bool rises = (to.x > from.x) == (to.y > from.y);
    const double a = side(from, to, (braid_point){box.west, rises ? box.north : box.south});
    const double b = side(from, to, (braid_point){box.east, rises ? box.south : box.north});
    return !(a > 0 && b > 0) && !(a < 0 && b < 0);
}

bool braid_geometry_touches_box(braid_value geometry, braid_box box)
{
    BRAID_EACH_SEGMENT(walk, geometry)
        if (braid_segment_touches_box(walk.from, walk.to, box))
            return true;
    return braid_paths_of(geometry).dimension == 2 && locate_in_area(geometry, braid_box_centre(box)) != OUTSIDE;
}

// How far along `walk`'s segment it meets `edge`, with which it is not in line. NaN if it does not.
static double crossing(const braid_segments *walk, const braid_segments *edge)
{
    const double from = side(edge->from, edge->to, walk->from), to = side(edge->from, edge->to, walk->to);
    const bool straddles = side(walk->from, walk->to, edge->from) * side(walk->from, walk->to, edge->to) <= 0;
    return straddles && from * to <= 0 && from != to ? from / (from - to) : NAN;
}

static bool has_position_in(braid_value geometry, braid_value other, braid_point *where)
{
    for (braid_paths paths = braid_paths_of(geometry); braid_paths_next(&paths);)
        for (size_t i = 0; i < paths.count; i++)
            if (locate(other, *where = braid_paths_at(&paths, i)) != OUTSIDE)
                return true;
    return false;
}

bool braid_geometries_meet(braid_value a, braid_value b, braid_point *where)
{
    if (!braid_boxes_meet(braid_geometry_box(a), braid_geometry_box(b)))
        return false;
    if (has_position_in(b, a, where) || has_position_in(a, b, where))
        return true;
    BRAID_EACH_SEGMENT(walk, a)
        BRAID_EACH_SEGMENT(edge, b) {
            *where = along(walk.from, walk.to, crossing(&walk, &edge));
            if (!isnan(where->x))
                return true;
        }
    return false;
}

// ---- Containment ----------------------------------------------------------------------------------------------------
// A segment is cut wherever it meets the other geometry, so that each stretch lies as its middle does.

static bool is_in_line(const braid_segments *walk, const braid_segments *edge)
{
    return side(walk->from, walk->to, edge->from) == 0 && side(walk->from, walk->to, edge->to) == 0;
}

static double share_at(const braid_segments *walk, braid_point point)
{
    const double x = walk->to.x - walk->from.x, y = walk->to.y - walk->from.y;
    return fabs(x) > fabs(y) ? (point.x - walk->from.x) / x : (point.y - walk->from.y) / y;
}

static double earlier_cut(double best, double cut, double after)
{
    return cut > after + 1e-12 && cut < best - 1e-12 ? cut : best;
}

static double next_cut(const braid_segments *walk, braid_value geometry, double after)
{
    double cut = 1;
    BRAID_EACH_SEGMENT(edge, geometry)
        cut = is_in_line(walk, &edge)
                  ? earlier_cut(earlier_cut(cut, share_at(walk, edge.from), after), share_at(walk, edge.to), after)
                  : earlier_cut(cut, crossing(walk, &edge), after);
    return cut;
}

// The middle of a stretch that runs along an edge may be rounded off it, so that is decided from the ends.
static location locate_stretch(const braid_segments *walk, braid_value geometry, double share)
{
    const braid_point middle = along(walk->from, walk->to, share);
    BRAID_EACH_SEGMENT(edge, geometry)
        if (is_in_line(walk, &edge) && is_beside(edge.from, edge.to, middle))
            return edge.paths.dimension == 2 ? ON_BOUNDARY : INSIDE;
    return locate(geometry, middle);
}

// A bit for each location that the points, lines or rings of `inner` pass through.
static unsigned locate_paths(braid_value outer, braid_value inner)
{
    unsigned found = 0;
    BRAID_EACH_SEGMENT(walk, inner) {
        if (same_point(walk.from, walk.to)) {
            found |= 1U << locate(outer, walk.from);
            continue;
        }
        for (double from = 0; from < 1;) {
            const double to = next_cut(&walk, outer, from);
            found |= 1U << locate_stretch(&walk, outer, (from + to) / 2);
            from = to;
        }
    }
    return found;
}

// Some point inside an area: between its first two edges, from the west, at a latitude where it has no vertex.
static braid_point inner_point(braid_value area)
{
    const braid_box box = braid_geometry_box(area);
    double above = box.north, first = INFINITY, second = INFINITY;
    BRAID_EACH_SEGMENT(edge, area)
        above = edge.to.y > box.south ? fmin(above, edge.to.y) : above;
    const double y = (box.south + above) / 2;
    BRAID_EACH_SEGMENT(edge, area)
        if ((edge.from.y > y) != (edge.to.y > y)) {
            const double x = along(edge.from, edge.to, (y - edge.from.y) / (edge.to.y - edge.from.y)).x;
            second = fmin(second, fmax(first, x));
            first = fmin(first, x);
        }
    return (braid_point){(first + second) / 2, y};
}

bool braid_geometry_contains(braid_value outer, braid_value inner)
{
    const uint32_t dimension = braid_paths_of(inner).dimension;
    if (dimension > braid_paths_of(outer).dimension)
        return false;
    const unsigned found = locate_paths(outer, inner);
    if (!found || found & 1U << OUTSIDE)
        return false;
    if (dimension < 2)
        return found & 1U << INSIDE;
    return !(locate_paths(inner, outer) & 1U << INSIDE) && locate_in_area(outer, inner_point(inner)) == INSIDE;
}
