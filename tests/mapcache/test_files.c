// OpenStreetMap files and map files: what is read from them, and that damage is an error.
#include "mapcache/mapcache.h"
#include "tests/support/support.h"

#include <unistd.h>
#include <zlib.h>

#define SAMPLE(name) BRAID_SOURCE_DIR "/tests/samples/" name

enum { BOTH_LAYERS = (1 << BRAID_LAYERS) - 1 };

static braid_memory memory;
static braid_arena arena = {.memory = &memory};
static braid_buffer listing = {.memory = &memory};
static braid_error error;

static const char sample_rows[] =
    "1|road|primary|Straße \"A\"|{\"highway\":\"primary\",\"name\":\"Straße \\\"A\\\"\"}|LINESTRING(-0.001 51.5,0 "
    "51.5,0.001 51.5)\n"
    "2|furniture|traffic_signals||{\"highway\":\"traffic_signals\"}|POINT(0 51.5)\n"
    "2|road|track||{\"highway\":\"track\"}|MULTILINESTRING((-0.001 51.5,0 51.5),(0.001 51.501,0 51.501))\n"
    "3|road|pedestrian||{\"highway\":\"pedestrian\",\"area\":\"yes\"}|LINESTRING(0 51.5,0.001 51.501,0 51.501,0 51.5)\n"
    "4|furniture|traffic_sign||{\"traffic_sign\":\"GB:670\"}|POINT(0.001 51.501)\n";

static braid_status list_row(BRAID_UNUSED void *user, const braid_value *row)
{
    for (size_t i = 0; i < BRAID_MAP_WIDTH; i++) {
        if (!row[i].is_null)
            braid_value_print(&listing, braid_map_fields[i].type, row[i]);
        braid_buffer_add_char(&listing, i + 1 < BRAID_MAP_WIDTH ? '|' : '\n');
    }
    return BRAID_OK;
}

// Put all of a file's rows in `listing`.
static braid_status list(braid_memory *account, const char *path, uint64_t layers)
{
    const braid_map_store *store;
    listing.length = 0;
    BRAID_TRY(braid_map_store_of_file(path, &store, &error));
    braid_atlas *atlas = braid_atlas_new(
        account, &(braid_atlas_spec){.name = "m", .store = *store, .request = {.location = path, .layers = layers}});
    const braid_status status =
        atlas ? braid_atlas_each_row(atlas, account, list_row, NULL, &error) : BRAID_ERR_NO_MEMORY;
    braid_atlas_release(atlas);
    return status;
}

static const char *rows_of(const char *path, uint64_t layers)
{
    assert_ok(list(&memory, path, layers), error);
    return braid_buffer_string(&listing);
}

static braid_status import(braid_memory *account, const char *from, const char *to)
{
    return braid_map_import(&(braid_osm_request){.path = from, .layers = BOTH_LAYERS, .memory = account},
                            &braid_map_file_store, &(braid_map_request){.location = to}, (size_t[BRAID_LAYERS]){0},
                            &error);
}

static const char *gzipped(const char *path)
{
    size_t length;
    const char *bytes = read_whole_file(&arena, path, &length), *packed = scratch_path("packed");
    gzFile file = must(gzopen(packed, "wb"));
    assert_int_equal(gzfwrite(bytes, 1, length, file), length);
    assert_int_equal(gzclose(file), Z_OK);
    return packed;
}

// The PBF sample has raw and compressed blocks, plain and dense nodes, and offsets.
static void test_every_form_gives_the_same_rows(BRAID_UNUSED void **state)
{
    assert_string_equal(rows_of(SAMPLE("map.osm"), BOTH_LAYERS), sample_rows);
    assert_string_equal(rows_of(gzipped(SAMPLE("map.osm")), BOTH_LAYERS), sample_rows);
    assert_string_equal(rows_of(SAMPLE("map.osm.pbf"), BOTH_LAYERS), sample_rows);
    assert_string_equal(rows_of(SAMPLE("map-1.map"), BOTH_LAYERS), sample_rows);
    assert_ok(import(&memory, SAMPLE("map.osm"), scratch_path("file:new?.map")), error);
    assert_string_equal(rows_of(scratch_path("file:new?.map"), BOTH_LAYERS), sample_rows);
}

static void test_layers_pick_rows(BRAID_UNUSED void **state)
{
    uint64_t layers;
    assert_false(braid_layers_parse("road,", &layers) || braid_layers_parse("roads", &layers) ||
                 braid_layers_parse("", &layers));
    assert_true(braid_layers_parse(" Furniture ", &layers));
    assert_null(strstr(rows_of(SAMPLE("map.osm"), layers), "|road|"));
    assert_contains(rows_of(SAMPLE("map-1.map"), layers), "4|furniture|");
    assert_null(strstr(rows_of(SAMPLE("map-1.map"), 1 << BRAID_LAYER_ROAD), "|furniture|"));
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

// Of its 2,927 ways with a `highway` tag, three have only one node.
static void test_a_real_extract_has_all_its_roads(BRAID_UNUSED void **state)
{
    assert_int_equal(count_lines(rows_of(shared_path("data/maps/monaco.osm.pbf"), 1 << BRAID_LAYER_ROAD)), 2924);
}

static void expect_refusal(const char *text, const char *message)
{
    assert_int_equal(list(&memory, scratch_file("bad.osm", text, strlen(text)), BOTH_LAYERS), BRAID_ERR_DATA);
    assert_contains(error.message, message);
    assert_true(error.hint[0]);
}

static void test_what_is_wrong_is_named(BRAID_UNUSED void **state)
{
    expect_refusal("", "is not a map");
    expect_refusal("id,lon,lat\n", "is not a map");
    expect_refusal("<html><body>Not found</body></html>", "is not a map");
    expect_refusal("<osm>\n<node id='1' lat='1' lon='2'/>\n", "line 3: it is cut short");
    expect_refusal("<osm>\n<node id='1' lat='1,5' lon='2'/></osm>", "line 2: the node has no lat and lon");
    expect_refusal("<osm><node id='1' lat='91' lon='2'/></osm>", "node 1 is not on the earth");
    expect_refusal("<osm><way id='1'><nd ref='1'/><nd ref='2'/><tag k='highway' v='x'/></way></osm>",
                   "has roads, but none of their nodes");
    assert_int_equal(list(&memory, scratch_path("absent"), BOTH_LAYERS), BRAID_ERR_IO);
    assert_string_equal(rows_of(scratch_file("empty.osm", "<osm/>", 6), BOTH_LAYERS), "");
}

static void test_a_later_version_is_refused(BRAID_UNUSED void **state)
{
    size_t length;
    char *bytes = read_whole_file(&arena, SAMPLE("map-1.map"), &length);
    bytes[63] = 2;
    assert_int_equal(list(&memory, scratch_file("later.map", bytes, length), BOTH_LAYERS), BRAID_ERR_DATA);
    assert_contains(error.message, "is a map file of version 2, and this Braid reads 1");
}

// Some damage changes nothing that is read; and without checksums, some makes another file that is as good.
static void damage(const char *path, size_t rounds, bool has_checksums)
{
    size_t length, refused = 0;
    uint64_t seed = 7;
    char *bytes = read_whole_file(&arena, path, &length);
    for (size_t round = 0; round < rounds; round++) {
        size_t at = random_below(&seed, length);
        while (!bytes[at])
            at = random_below(&seed, length);
        const char flipped = (char)(1 << random_below(&seed, 8));
        bytes[at] = (char)(bytes[at] ^ flipped);
        const braid_status status = list(&memory, scratch_file("damaged", bytes, round % 4 ? length : at), BOTH_LAYERS);
        bytes[at] = (char)(bytes[at] ^ flipped);
        refused += status != BRAID_OK;
        if (status != BRAID_OK)
            assert_int_equal(status, BRAID_ERR_DATA);
        else if (has_checksums)
            assert_string_equal(braid_buffer_string(&listing), sample_rows);
    }
    assert_true(refused > rounds / 3);
}

static void test_damage_is_an_error_and_never_a_crash(BRAID_UNUSED void **state)
{
    damage(SAMPLE("map.osm.pbf"), 400, false);
    damage(SAMPLE("map.osm"), 100, false);
    damage(gzipped(SAMPLE("map.osm")), 100, true);
    damage(SAMPLE("map-1.map"), 400, true);
}

static void test_a_packed_map_is_called_damaged_wherever_its_checksum_shows_it(BRAID_UNUSED void **state)
{
    enum { HEADER_BYTES = 10 };
    size_t length;
    char *bytes = read_whole_file(&arena, gzipped(scratch_file("small.osm", "<osm>  </osm>", 13)), &length);
    for (size_t at = HEADER_BYTES; at < length; at++) {
        bytes[at] = (char)~bytes[at];
        assert_int_equal(list(&memory, scratch_file("damaged", bytes, length), BOTH_LAYERS), BRAID_ERR_DATA);
        assert_contains(error.message, "is damaged");
        bytes[at] = (char)~bytes[at];
    }
}

static void test_a_failed_import_leaves_what_was_there(BRAID_UNUSED void **state)
{
    const char *map = scratch_path("kept.map"), *other = scratch_file("notes.txt", "notes", 5);
    assert_ok(import(&memory, SAMPLE("map.osm"), map), error);
    assert_int_equal(import(&memory, scratch_file("cut.osm", "<osm><node", 10), map), BRAID_ERR_DATA);
    assert_string_equal(rows_of(map, BOTH_LAYERS), sample_rows);
    assert_int_equal(access(braid_arena_print(&arena, "%s.%d.partial", map, gettid()), F_OK), -1);
    assert_int_equal(import(&memory, SAMPLE("map.osm"), other), BRAID_ERR_INVALID);
    assert_string_equal(read_whole_file(&arena, other, NULL), "notes");
}

static void test_the_draft_of_a_killed_import_does_not_stop_the_next(BRAID_UNUSED void **state)
{
    const char *left = scratch_file(braid_arena_print(&arena, "again.map.%d.partial", gettid()), "half", 4);
    assert_ok(import(&memory, SAMPLE("map.osm"), scratch_path("again.map")), error);
    assert_string_equal(rows_of(scratch_path("again.map"), BOTH_LAYERS), sample_rows);
    assert_string_equal(read_whole_file(&arena, left, NULL), "half");
}

static braid_status attempt_all(braid_memory *account, BRAID_UNUSED void *user)
{
    BRAID_TRY(list(account, SAMPLE("map.osm.pbf"), BOTH_LAYERS));
    assert_string_equal(braid_buffer_string(&listing), sample_rows);
    BRAID_TRY(list(account, SAMPLE("map.osm"), BOTH_LAYERS));
    assert_string_equal(braid_buffer_string(&listing), sample_rows);
    return BRAID_OK;
}

static void test_running_out_of_memory(BRAID_UNUSED void **state)
{
    fail_each_allocation(attempt_all, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_form_gives_the_same_rows),
        cmocka_unit_test(test_layers_pick_rows),
        cmocka_unit_test(test_a_real_extract_has_all_its_roads),
        cmocka_unit_test(test_what_is_wrong_is_named),
        cmocka_unit_test(test_a_later_version_is_refused),
        cmocka_unit_test(test_damage_is_an_error_and_never_a_crash),
        cmocka_unit_test(test_a_packed_map_is_called_damaged_wherever_its_checksum_shows_it),
        cmocka_unit_test(test_a_failed_import_leaves_what_was_there),
        cmocka_unit_test(test_the_draft_of_a_killed_import_does_not_stop_the_next),
        cmocka_unit_test(test_running_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
