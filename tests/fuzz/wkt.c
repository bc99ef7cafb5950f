// Well-known text, and well-known binary as a client or a map may send it.
#include "fuzz.h"

#include <stdlib.h>

static void check_measures(braid_value geometry)
{
    char bytes[BRAID_POINT_BYTES];
    const braid_value point = braid_geometry_of_point((braid_point){1, 1}, bytes);
    braid_point where;
    (void)braid_geometry_touches_box(geometry, braid_geometry_box(geometry));
    (void)braid_geometries_meet(geometry, point, &where);
    (void)braid_geometry_contains(geometry, point);
    if (braid_geometry_is_on_earth(geometry))
        assert_true(braid_geometry_distance(geometry, point, &where) >= 0);
}

/// Whether the bytes are a geometry.
static bool check_binary(braid_value geometry)
{
    braid_memory memory = {0};
    braid_buffer text = {.memory = &memory};
    if (braid_geometry_print_json(&text, geometry))
        assert_true(braid_json_valid(text.bytes, text.length, NULL));
    const bool is_whole = braid_geometry_print(&text, geometry.bytes, geometry.length);
    braid_buffer_fini(&text);
    check_measures(geometry);
    return is_whole;
}

void fuzz_wkt(braid_scan input)
{
    (void)check_binary(braid_bytes(input.next, size_of(input)));
    check_round_trip(BRAID_TYPE_GEOMETRY, input);
    const size_t size = braid_geometry_parse(input.next, size_of(input), NULL);
    if (!size)
        return;
    char *bytes = malloc(size);
    assert_non_null(bytes);
    assert_int_equal(braid_geometry_parse(input.next, size_of(input), bytes), size);
    assert_true(check_binary(braid_bytes(bytes, size)));
    free(bytes);
}
