// The subscription map, against a search of all regions.
#include "crowd.h"
#include "tests/support/support.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#define SAMPLES BRAID_SOURCE_DIR "/tests/samples/"

static braid_memory memory;
static braid_error error;

// Few values, so that points and ends often lie exactly on a cut.
static double some_value(uint64_t *seed)
{
    static const double odd[] = {-INFINITY, INFINITY, NAN, DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, -0.0, 1e300};
    const double value = (double)random_below(seed, 41) / 2;
    switch (random_below(seed, 8)) {
    case 0:
        return odd[random_below(seed, BRAID_COUNT(odd))];
    case 1:
        return nextafter(value, INFINITY);
    default:
        return value;
    }
}

static braid_extent some_extent(uint64_t *seed)
{
    const double a = some_value(seed), b = random_below(seed, 4) ? some_value(seed) : a;
    return a > b && random_below(seed, 20) ? (braid_extent){b, a} : (braid_extent){a, b};
}

static double ordered(double value)
{
    return isnan(value) ? INFINITY : value;
}

static bool holds(const braid_regions *map, size_t node, const double *point)
{
    braid_extent region[BRAID_REGIONS_MAX_ATTRIBUTES];
    braid_regions_bounds(map, node, region);
    for (size_t i = 0; i < braid_regions_attribute_count(map); i++)
        if (ordered(point[i]) < region[i].low || ordered(point[i]) > region[i].high)
            return false;
    return true;
}

// They overlap if the region holds a certain point of the box: the lowest that is not below the region.
static bool overlaps(const braid_regions *map, size_t node, const braid_extent *box)
{
    braid_extent region[BRAID_REGIONS_MAX_ATTRIBUTES];
    double point[BRAID_REGIONS_MAX_ATTRIBUTES] = {0};
    braid_regions_bounds(map, node, region);
    for (size_t i = 0; i < braid_regions_attribute_count(map); i++)
        if ((point[i] = fmax(ordered(box[i].low), region[i].low)) > ordered(box[i].high))
            return false;
    return holds(map, node, point);
}

static void check_look_ups(const braid_regions *map, uint64_t *seed)
{
    double point[BRAID_REGIONS_MAX_ATTRIBUTES];
    braid_extent box[BRAID_REGIONS_MAX_ATTRIBUTES];
    for (size_t i = 0; i < BRAID_REGIONS_MAX_ATTRIBUTES; i++) {
        point[i] = some_value(seed);
        box[i] = some_extent(seed);
    }
    size_t nodes[BRAID_REGIONS_MAX_NODES], found = 0;
    const size_t owner = braid_regions_owner(map, point), count = braid_regions_overlapping(map, box, nodes);
    assert_in_range(owner, 0, braid_regions_count(map) - 1);
    for (size_t node = 0; node < braid_regions_count(map); node++) {
        assert_int_equal(holds(map, node, point), node == owner);
        if (overlaps(map, node, box))
            assert_true(found < count && nodes[found++] == node);
    }
    assert_int_equal(found, count);
}

static braid_regions *through_bytes(const braid_regions *map)
{
    braid_buffer bytes = {.memory = &memory}, again = {.memory = &memory};
    braid_regions *copy;
    braid_regions_encode(map, &bytes);
    assert_ok(braid_regions_decode(&memory, bytes.bytes, bytes.length, &copy, &error), error);
    braid_regions_encode(copy, &again);
    assert_int_equal(again.length, bytes.length);
    assert_memory_equal(again.bytes, bytes.bytes, bytes.length);
    braid_buffer_fini(&bytes);
    braid_buffer_fini(&again);
    return copy;
}

// A point may change hands only to or from the node that came or went.
static void check_owners(const braid_regions *before, const braid_regions *after, const char *name, uint64_t *seed)
{
    for (int round = 0; round < 20; round++) {
        double point[BRAID_REGIONS_MAX_ATTRIBUTES];
        for (size_t i = 0; i < BRAID_COUNT(point); i++)
            point[i] = some_value(seed);
        const char *was = braid_regions_name(before, braid_regions_owner(before, point));
        const char *is = braid_regions_name(after, braid_regions_owner(after, point));
        if (strcmp(was, name) != 0 && strcmp(is, name) != 0)
            assert_string_equal(was, is);
    }
}

static void change_at_random(crowd *all, uint64_t *seed)
{
    char name[BRAID_NUMBER_CHARS];
    braid_regions *before = through_bytes(all->map);
    (void)snprintf(name, sizeof name, "n%zu", random_below(seed, 24));
    const size_t node = braid_regions_find(all->map, name);
    if (node == BRAID_REGIONS_NOBODY)
        assert_ok(braid_regions_add(all->map, name, random_below(seed, 3) ? crowd_loads(all) : NULL, &error), error);
    else if (braid_regions_count(all->map) > 1)
        braid_regions_remove(all->map, node);
    check_owners(before, all->map, name, seed);
    braid_regions_free(before);
    crowd_place(all);
    if (random_below(seed, 3) == 0)
        crowd_balance(all, (braid_balancer)(random_below(seed, 5) % 3));
}

static void test_regions_share_out_the_space_through_any_changes(BRAID_UNUSED void **state)
{
    for (uint64_t round = 1; round <= rounds_of(24); round++) {
        uint64_t seed = round;
        crowd *all = crowd_new(1, 1 + round % BRAID_REGIONS_MAX_ATTRIBUTES, random_below(&seed, 150), 1, round);
        for (size_t i = 0; i < all->count * all->attribute_count; i++)
            all->boxes[i] = some_extent(&seed);
        crowd_place(all);
        for (int step = 0; step < 40; step++) {
            change_at_random(all, &seed);
            for (int look = 0; look < 10; look++)
                check_look_ups(all->map, &seed);
        }
        crowd_free(all);
    }
}

static void expect_region(const braid_regions *map, const char *name, const char *words)
{
    braid_buffer text = {.memory = &memory};
    braid_regions_describe(map, braid_regions_find(map, name), (const char *[]){"lon", "temp"}, &text);
    assert_string_equal(braid_buffer_string(&text), words);
    braid_buffer_fini(&text);
}

static braid_status build_three(braid_memory *account, braid_regions **map)
{
    static braid_load load;
    braid_load_init(&load, 2);
    braid_load_add(&load, (braid_extent[]){{1, 9}, {10, 20}});
    braid_load_add(&load, (braid_extent[]){{1, INFINITY}, {23, 30}});
    BRAID_TRY(braid_regions_new(account, 2, map, &error));
    BRAID_TRY(braid_regions_add(*map, "a", NULL, &error));
    BRAID_TRY(braid_regions_add(*map, "b", NULL, &error));
    return braid_regions_add(*map, "c", (const braid_load *[]){NULL, &load}, &error);
}

static void expect_three(const braid_regions *map)
{
    expect_region(map, "a", "lon < 0");
    expect_region(map, "b", "lon >= 0 and temp < 22");
    expect_region(map, "c", "lon >= 0 and temp >= 22");
    assert_int_equal(braid_regions_owner(map, (double[]){NAN, NAN}), braid_regions_find(map, "c"));
}

static void test_regions_are_described_down_to_the_last_node(BRAID_UNUSED void **state)
{
    braid_regions *map;
    assert_ok(build_three(&memory, &map), error);
    expect_three(map);
    braid_regions_remove(map, 0);
    expect_region(map, "b", "temp < 22");
    braid_regions_remove(map, 1);
    expect_region(map, "b", "everything");
    braid_regions_remove(map, 0);
    assert_true(braid_regions_owner(map, (double[]){0, 0}) == BRAID_REGIONS_NOBODY);
    assert_int_equal(braid_regions_overlapping(map, (braid_extent[]){{0, 1}, {0, 1}}, NULL), 0);
    braid_regions_free(through_bytes(map));
    braid_regions_free(map);
}

static void test_what_is_past_a_limit_is_refused(BRAID_UNUSED void **state)
{
    braid_regions *map;
    char name[BRAID_REGIONS_MAX_NAME_BYTES + 2] = {0};
    assert_int_equal(braid_regions_new(&memory, 0, &map, &error), BRAID_ERR_INVALID);
    assert_int_equal(braid_regions_new(&memory, 9, &map, &error), BRAID_ERR_INVALID);
    crowd *all = crowd_new(BRAID_REGIONS_MAX_NODES, 1, 0, 1, 1);
    assert_int_equal(braid_regions_add(all->map, "more", NULL, &error), BRAID_ERR_INVALID);
    assert_contains(error.message, "at most 1024 nodes");
    braid_regions_remove(all->map, braid_regions_find(all->map, "n5"));
    assert_int_equal(braid_regions_add(all->map, "n6", NULL, &error), BRAID_ERR_INVALID);
    assert_int_equal(braid_regions_add(all->map, memset(name, 'x', sizeof name - 1), NULL, &error), BRAID_ERR_INVALID);
    assert_ok(braid_regions_add(all->map, name + 1, NULL, &error), error);
    braid_regions_free(through_bytes(all->map));
    crowd_free(all);
}

static braid_status open_map(const char *bytes, size_t length)
{
    braid_regions *map;
    const braid_status status = braid_regions_decode(&memory, bytes, length, &map, &error);
    for (uint64_t seed = 1, look = 0; map && braid_regions_count(map) && look < 5; look++)
        check_look_ups(map, &seed);
    braid_regions_free(map);
    return status;
}

static braid_status open_load(const char *bytes, size_t length)
{
    static braid_load load;
    return braid_load_decode(bytes, length, &load, &error);
}

static void seal_again(char *bytes, size_t length)
{
    uint64_t sum = 0xCBF29CE484222325ULL;
    for (size_t i = 0; i < length - 8; i++)
        sum = (sum ^ (unsigned char)bytes[i]) * 0x100000001B3ULL;
    for (size_t i = 0; i < 8; i++)
        bytes[length - 8 + i] = (char)(sum >> 8 * i);
}

// With a checksum that fits, a change may give another good value.
static void check_damage(char *bytes, size_t length, braid_status (*open)(const char *bytes, size_t length))
{
    for (size_t bit = 0; bit < 8 * length; bit++) {
        unsigned char *changed = (unsigned char *)bytes + bit / 8;
        assert_int_equal(open(bytes, bit / 8), BRAID_ERR_DATA);
        *changed ^= (unsigned char)(1U << bit % 8);
        assert_int_equal(open(bytes, length), BRAID_ERR_DATA);
        seal_again(bytes, length);
        const braid_status status = open(bytes, length);
        assert_true(status == BRAID_OK || status == BRAID_ERR_DATA);
        *changed ^= (unsigned char)(1U << bit % 8);
        seal_again(bytes, length);
    }
    bytes[8] = 2;
    seal_again(bytes, length);
    assert_int_equal(open(bytes, length), BRAID_ERR_DATA);
    assert_contains(error.message, "has version 2");
}

static void test_the_samples_open_and_damage_is_refused(BRAID_UNUSED void **state)
{
    static braid_load load;
    braid_arena arena = {.memory = &memory};
    braid_buffer again = {.memory = &memory};
    braid_regions *map;
    size_t length;
    char *bytes = read_whole_file(&arena, SAMPLES "regions-1", &length);
    assert_ok(braid_regions_decode(&memory, bytes, length, &map, &error), error);
    expect_three(map);
    braid_regions_free(map);
    assert_int_equal(open_load(bytes, length), BRAID_ERR_DATA);
    check_damage(bytes, length, open_map);

    bytes = read_whole_file(&arena, SAMPLES "load-1", &length);
    assert_ok(braid_load_decode(bytes, length, &load, &error), error);
    assert_true(load.count == 2 && load.ends.high == 9 && load.samples[2].high == INFINITY);
    braid_load_encode(&load, &again);
    assert_int_equal(again.length, length);
    assert_memory_equal(again.bytes, bytes, length);
    check_damage(bytes, length, open_load);
    braid_buffer_fini(&again);
    braid_arena_fini(&arena);
}

static braid_status build_copy_and_decode(braid_memory *account, BRAID_UNUSED void *user)
{
    braid_regions *map = NULL, *copy = NULL, *decoded = NULL;
    braid_buffer bytes = {.memory = account};
    braid_status status = build_three(account, &map);
    if (status == BRAID_OK && (status = braid_regions_copy(map, &copy, &error)) == BRAID_OK) {
        braid_regions_encode(copy, &bytes);
        status = bytes.failed ? BRAID_ERR_NO_MEMORY
                              : braid_regions_decode(account, bytes.bytes, bytes.length, &decoded, &error);
    }
    if (status == BRAID_OK)
        expect_three(decoded);
    braid_buffer_fini(&bytes);
    braid_regions_free(map);
    braid_regions_free(copy);
    braid_regions_free(decoded);
    return status;
}

static void test_every_allocation_may_fail(BRAID_UNUSED void **state)
{
    fail_each_allocation(build_copy_and_decode, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_regions_share_out_the_space_through_any_changes),
        cmocka_unit_test(test_regions_are_described_down_to_the_last_node),
        cmocka_unit_test(test_what_is_past_a_limit_is_refused),
        cmocka_unit_test(test_the_samples_open_and_damage_is_refused),
        cmocka_unit_test(test_every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
