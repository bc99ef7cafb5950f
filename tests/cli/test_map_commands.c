// `braid map import`, `braid demo map`, and maps under `braid run`.
#include "shell.h"

#define SAMPLE BRAID_SOURCE_DIR "/tests/samples/map.osm"

static void test_an_import_makes_a_map_file(BRAID_UNUSED void **state)
{
    assert_string_equal(expect_run("braid map import '" SAMPLE ".pbf' town.map", 0, ""),
                        "braid: imported roads: 3; signals, signs and crossings: 2\n");
    expect_run("braid run -e \"CREATE MAP m WITH (path = 'town.map'); SELECT id, kind FROM m WHERE name IS NOT NULL\"",
               0, "{\"id\":1,\"kind\":\"primary\"}\n");
}

static void test_a_wrong_import_says_why(BRAID_UNUSED void **state)
{
    put_file("cut.osm", "<osm><node");
    assert_contains(expect_run("braid map", 2, ""), "braid map import town.osm.pbf town.map");
    assert_contains(expect_run("braid map import absent.osm new.map", 1, ""), "cannot open \"absent.osm\"");
    assert_contains(expect_run("braid map import cut.osm new.map", 1, ""),
                    "\"cut.osm\" is damaged: line 1: it is cut short");
    assert_contains(expect_run("braid map import '" SAMPLE "' cut.osm", 2, ""), "exists, and is not a map file");
    assert_contains(expect_run("braid map import '" SAMPLE "' nowhere/new.map", 1, ""),
                    "cannot write \"nowhere/new.map\"");
    assert_contains(expect_run("braid map import '" SAMPLE "' new.map --table t", 2, ""), "has no table");
    expect_run("ls | grep -c new.map", 1, "0\n");
}

static void test_a_damaged_map_fails_the_run(BRAID_UNUSED void **state)
{
    expect_run("head -c 9000 '" BRAID_SOURCE_DIR "/tests/samples/map-1.map' >cut.map", 0, "");
    assert_contains(expect_run("braid run -e \"CREATE MAP m WITH (path = 'cut.map')\"", 1, ""),
                    "\"cut.map\" is damaged");
}

static void test_the_demo_warns_and_draws(BRAID_UNUSED void **state)
{
    const shell_job *job = shell_run("braid demo map");
    assert_int_equal(job->status, 0);
    assert_contains(job->out.text, "m ahead on Dock Street");
    assert_null(strstr(job->out.text, "m ahead on Cedar Street"));
    assert_contains(job->out.text, "72 of 72 fixes were matched");
    expect_run("python3 -c \"import xml.dom.minidom as x; print(sorted({e.getAttribute('class') for e in "
               "x.parse('braid-map.svg').getElementsByTagName('*')} & {'road', 'mesh', 'match', 'incident'}))\"",
               0, "['incident', 'match', 'mesh', 'road']\n");
}

static void test_the_program_links_no_libpq(BRAID_UNUSED void **state)
{
    expect_run("ldd \"$(command -v braid)\" '" BRAID_BINARY_DIR "/libbraid.so' | grep -c libpq", 1, "0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_import_makes_a_map_file),  cmocka_unit_test(test_a_wrong_import_says_why),
        cmocka_unit_test(test_a_damaged_map_fails_the_run), cmocka_unit_test(test_the_demo_warns_and_draws),
        cmocka_unit_test(test_the_program_links_no_libpq),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
