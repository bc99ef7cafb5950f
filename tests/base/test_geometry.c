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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_point_has_the_standard_bytes),
        cmocka_unit_test(test_shapes_read_back_and_no_part_of_one_does),
        cmocka_unit_test(test_malformed_shapes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
