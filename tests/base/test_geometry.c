#include "tests/support/support.h"

static braid_memory memory;

static void test_a_point_has_the_standard_bytes(BRAID_UNUSED void **state)
{
    char bytes[21];
    assert_int_equal(braid_geometry_parse("POINT(1 2)", 10, NULL), sizeof bytes);
    assert_int_equal(braid_geometry_parse("POINT(1 2)", 10, bytes), sizeof bytes);
    assert_memory_equal(bytes, "\1\1\0\0\0\0\0\0\0\0\0\xF0\x3F\0\0\0\0\0\0\0\x40", sizeof bytes);
}

static void test_shapes_read_back_and_no_part_of_one_does(BRAID_UNUSED void **state)
{
    const struct {
        const char *text, *spelt;
        size_t size;
    } cases[] = {
        {" point ( 7.42  -43.73 ) ", "POINT(7.42 -43.73)", 21},
        {"SRID=4326;POINT EMPTY", "POINT EMPTY", 21},
        {"LINESTRING (0 0, 1e1 1)", "LINESTRING(0 0,10 1)", 41},
        {"POLYGON EMPTY", NULL, 9},
        {"POLYGON((0 0,9 0,9 9,0 0),(5 1,6 1,6 2,5 1))", NULL, 145},
        {"MULTIPOINT(1 2,(3 4),EMPTY)", "MULTIPOINT((1 2),(3 4),EMPTY)", 72},
        {"MULTILINESTRING((0 0,1 1),(2 2,3 3))", NULL, 91},
        {"MULTIPOLYGON(((0 0,1 0,1 1,0 0)))", NULL, 86},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        char bytes[256];
        braid_buffer out = {.memory = &memory};
        assert_int_equal(braid_geometry_parse(cases[i].text, strlen(cases[i].text), bytes), cases[i].size);
        for (size_t cut = 0; cut < cases[i].size; cut++)
            assert_false(braid_geometry_print(&out, bytes, cut));
        assert_true(braid_geometry_print(&out, bytes, cases[i].size));
        assert_string_equal(braid_buffer_string(&out), cases[i].spelt ? cases[i].spelt : cases[i].text);
        braid_buffer_fini(&out);
    }
}

static void test_malformed_shapes_are_refused(BRAID_UNUSED void **state)
{
    const char *const texts[] = {"",
                                 "POINT",
                                 "POINT 1 2",
                                 "POINT(1)",
                                 "POINT(1 2 3)",
                                 "POINT(1,2)",
                                 "POINT(1 2",
                                 "POINT(1 2)x",
                                 "POINT(nan 2)",
                                 "LINESTRING(0 0)",
                                 "POLYGON((0 0,1 0,1 1,0 1))",
                                 "POLYGON((0 0,1 1,0 0))",
                                 "POLYGON(EMPTY)",
                                 "MULTIPOINT()",
                                 "CIRCLE(1 2)",
                                 "SRID=3857;POINT(1 2)"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++)
        assert_int_equal(braid_geometry_parse(texts[i], strlen(texts[i]), NULL), 0);
}

static braid_value shape(const char *text)
{
    static char room[8][512];
    static size_t next;
    char *bytes = room[next++ % BRAID_COUNT(room)];
    return braid_bytes(bytes, braid_geometry_parse(text, strlen(text), bytes));
}

// A degree along the equator, and a quarter of a meridian, are known from the definition of WGS 84.
static void test_distances_are_on_the_ellipsoid(BRAID_UNUSED void **state)
{
    const struct {
        const char *a, *b;
        double metres;
    } cases[] = {
        {"POINT(0 0)", "POINT(1 0)", 111319.49},
        {"POINT(179.5 0)", "POINT(-179.5 0)", 111319.49},
        {"POINT(0 0)", "POINT(77 90)", 10001965.7},
        {"POINT(1 0)", "LINESTRING(0 -1,0 1)", 111319.49},
        {"LINESTRING(1 0,2 0)", "POLYGON((0 -1,0 1,-1 0,0 -1))", 111319.49},
        {"POINT(-0.5 0)", "POLYGON((0 -1,0 1,-1 0,0 -1))", 0},
        {"LINESTRING(0 0,1 1)", "LINESTRING(0 1,1 0)", 0},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const double metres = braid_geometry_distance(shape(cases[i].a), shape(cases[i].b), NULL);
        assert_true(fabs(metres - cases[i].metres) <= 1e-5 * metres);
        assert_true(metres == braid_geometry_distance(shape(cases[i].b), shape(cases[i].a), NULL));
    }
    assert_true(isinf(braid_geometry_distance(shape("POINT EMPTY"), shape("POINT(0 0)"), NULL)));
}

// Ties between roads that share a stretch are broken by their ids, so they must be ties to the last bit.
static void test_a_line_is_as_near_in_either_direction(BRAID_UNUSED void **state)
{
    const braid_value point = shape("POINT(7.42013 43.73021)");
    assert_true(braid_geometry_distance(point, shape("LINESTRING(7.42 43.73,7.4207 43.7304)"), NULL) ==
                braid_geometry_distance(point, shape("LINESTRING(7.43 43.74,7.4207 43.7304,7.42 43.73)"), NULL));
}

static void test_no_part_of_a_shape_is_on_the_earth(BRAID_UNUSED void **state)
{
    const char *const texts[] = {"POINT(1 2)", "MULTIPOINT(1 2,EMPTY)", "POLYGON EMPTY",
                                 "MULTILINESTRING((0 0,1 1),(2 2,3 3))",
                                 "MULTIPOLYGON(((0 0,9 0,9 9,0 0),(5 1,6 1,6 2,5 1)),EMPTY)"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++) {
        const braid_value whole = shape(texts[i]);
        assert_true(braid_geometry_is_on_earth(whole));
        for (size_t cut = 0; cut < whole.length; cut++)
            assert_false(braid_geometry_is_on_earth(braid_bytes(whole.bytes, cut)));
    }
    assert_false(braid_geometry_is_on_earth(shape("LINESTRING(0 0,385000 6672000)")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_point_has_the_standard_bytes),
        cmocka_unit_test(test_shapes_read_back_and_no_part_of_one_does),
        cmocka_unit_test(test_malformed_shapes_are_refused),
        cmocka_unit_test(test_distances_are_on_the_ellipsoid),
        cmocka_unit_test(test_a_line_is_as_near_in_either_direction),
        cmocka_unit_test(test_no_part_of_a_shape_is_on_the_earth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
