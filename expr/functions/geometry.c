// Making and measuring geometries.
#include "../builtin.h"

enum { WGS_84 = 4326, MEASURING_NS = 150 };

static braid_value result_point(const braid_call *call, braid_point point)
{
    char *room = braid_arena_take(call->eval->scratch, BRAID_POINT_BYTES);
    return room ? braid_geometry_of_point(point, room) : braid_eval_fail_memory(call->eval);
}

// The reference system, if it is given, is the last of `count` arguments.
static bool is_wgs_84(const braid_call *call, size_t count)
{
    return call->count < count || call->arguments[count - 1].integer == WGS_84;
}

static braid_value make_point(const braid_call *call)
{
    const braid_point point = {call->arguments[0].real, call->arguments[1].real};
    if (!is_wgs_84(call, 3))
        return braid_call_fail(call, "an SRID other than 4326");
    return isfinite(point.x) && isfinite(point.y) ? result_point(call, point)
                                                  : braid_call_fail(call, "a coordinate that is not a finite number");
}

static braid_value from_text(const braid_call *call)
{
    const braid_value text = call->arguments[0];
    if (!is_wgs_84(call, 2))
        return braid_call_fail(call, "an SRID other than 4326");
    const size_t size = braid_geometry_parse(text.bytes, text.length, NULL);
    if (!size)
        return braid_call_fail(call, "text that is not a POINT, LINESTRING, closed POLYGON or MULTI form");
    char *room;
    const braid_value geometry = braid_result_take(call->expr, call->eval, size, &room);
    if (!braid_failed(geometry))
        braid_geometry_parse(text.bytes, text.length, room);
    return geometry;
}

static braid_value as_text(const braid_call *call)
{
    const braid_value geometry = call->arguments[0];
    braid_draft draft;
    if (!braid_geometry_print(braid_draft_start(&draft, call->eval), geometry.bytes, geometry.length))
        return braid_call_fail(call, "a damaged geometry");
    return braid_draft_finish(&draft, call->expr);
}

static braid_value as_json(const braid_call *call)
{
    braid_draft draft;
    if (!braid_geometry_print_json(braid_draft_start(&draft, call->eval), call->arguments[0]))
        return braid_call_fail(call, "a damaged geometry");
    return braid_draft_finish(&draft, call->expr);
}

static braid_value real_or_null(double real)
{
    return isfinite(real) ? braid_real(real) : braid_null();
}

static braid_value fail_for_shape(const braid_call *call)
{
    return braid_call_fail(call, "a geometry that is not a POINT");
}

static braid_value x_of(const braid_call *call)
{
    braid_point point;
    return braid_geometry_as_point(call->arguments[0], &point) ? real_or_null(point.x) : fail_for_shape(call);
}

static braid_value y_of(const braid_call *call)
{
    braid_point point;
    return braid_geometry_as_point(call->arguments[0], &point) ? real_or_null(point.y) : fail_for_shape(call);
}

static braid_value contains(const braid_call *call)
{
    return braid_integer(braid_geometry_contains(call->arguments[0], call->arguments[1]));
}

static braid_value intersects(const braid_call *call)
{
    return braid_integer(braid_geometries_meet(call->arguments[0], call->arguments[1], &(braid_point){0}));
}

static bool are_on_earth(const braid_call *call)
{
    return braid_geometry_is_on_earth(call->arguments[0]) && braid_geometry_is_on_earth(call->arguments[1]);
}

static braid_value fail_off_earth(const braid_call *call)
{
    return braid_call_fail(call, "coordinates that are not degrees of longitude and latitude");
}

// NULL if either geometry is empty.
static braid_value measure(const braid_call *call, braid_point *on_first)
{
    if (!are_on_earth(call))
        return fail_off_earth(call);
    return real_or_null(braid_geometry_distance(call->arguments[0], call->arguments[1], on_first));
}

static braid_value distance(const braid_call *call)
{
    return measure(call, NULL);
}

static braid_value is_within(const braid_call *call)
{
    const braid_value metres = measure(call, NULL);
    return braid_failed(metres) ? metres : braid_integer(!metres.is_null && metres.real <= call->arguments[2].real);
}

static braid_value closest_point(const braid_call *call)
{
    braid_point point = {0};
    const braid_value metres = measure(call, &point);
    return metres.is_null ? metres : result_point(call, point);
}

static braid_value azimuth(const braid_call *call)
{
    braid_point from, to;
    if (!braid_geometry_as_point(call->arguments[0], &from) || !braid_geometry_as_point(call->arguments[1], &to))
        return fail_for_shape(call);
    return are_on_earth(call) ? real_or_null(braid_point_azimuth(from, to)) : fail_off_earth(call);
}

const braid_builtin braid_geometry_builtins[] = {
    {"st_point", GEOMETRY, {DOUBLE, DOUBLE, BIGINT}, .body = make_point, .optional = 1},
    {"st_makepoint", GEOMETRY, {DOUBLE, DOUBLE}, .body = make_point},
    {"st_geomfromtext", GEOMETRY, {TEXT, BIGINT}, .body = from_text, .optional = 1, .cost_ns = BRAID_COST_UNKNOWN_NS},
    {"st_astext", TEXT, {GEOMETRY}, .body = as_text, .cost_ns = BRAID_COST_UNKNOWN_NS},
    {"st_asgeojson", TEXT, {GEOMETRY}, .body = as_json, .cost_ns = BRAID_COST_UNKNOWN_NS},
    {"st_x", DOUBLE, {GEOMETRY}, .body = x_of},
    {"st_y", DOUBLE, {GEOMETRY}, .body = y_of},
    {"st_contains", BOOLEAN, {GEOMETRY, GEOMETRY}, .body = contains, .cost_ns = MEASURING_NS},
    {"st_intersects", BOOLEAN, {GEOMETRY, GEOMETRY}, .body = intersects, .cost_ns = MEASURING_NS},
    {"st_distance", DOUBLE, {GEOMETRY, GEOMETRY}, .body = distance, .cost_ns = MEASURING_NS},
    {"st_dwithin", BOOLEAN, {GEOMETRY, GEOMETRY, DOUBLE}, .body = is_within, .cost_ns = MEASURING_NS},
    {"st_closestpoint", GEOMETRY, {GEOMETRY, GEOMETRY}, .body = closest_point, .cost_ns = MEASURING_NS},
    {"st_azimuth", DOUBLE, {GEOMETRY, GEOMETRY}, .body = azimuth, .cost_ns = MEASURING_NS},
    {0},
};
