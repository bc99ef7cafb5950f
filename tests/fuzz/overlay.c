// A subscription map and a load report, as another node may send them: patched, with right checksums, and then used.
#include "overlay/overlay.h"
#include "fuzz.h"

enum { AXES = 2, NODES = 5, WORD = sizeof(uint64_t) };

static braid_memory memory = {.limit_bytes = FUZZ_MEMORY_BYTES};

static void encode_samples(braid_buffer *map_bytes, braid_buffer *load_bytes)
{
    static braid_load load;
    const braid_load *loads[NODES] = {&load, &load, &load, &load, &load};
    braid_regions *map;
    braid_load_init(&load, AXES);
    for (int i = 0; i < 8; i++)
        braid_load_add(&load, (braid_extent[]){{i, i + 1.5}, {i * 5 % 8, i == 3 ? INFINITY : i * 5 % 8 + 0.5}});
    assert_int_equal(braid_regions_new(&memory, AXES, &map, NULL), BRAID_OK);
    for (char name[] = "a"; *name < 'a' + NODES; name[0]++)
        assert_int_equal(braid_regions_add(map, name, loads, NULL), BRAID_OK);
    braid_regions_encode(map, map_bytes);
    braid_load_encode(&load, load_bytes);
    braid_regions_free(map);
}

// The last word is the FNV-1a of the others.
static void patch_and_seal(braid_buffer *sealed, braid_scan *input)
{
    uint64_t sum = 0xCBF29CE484222325ULL;
    sealed->length -= WORD;
    take_patch(input, sealed->bytes, sealed->length);
    for (size_t i = 0; i < sealed->length; i++)
        sum = (sum ^ (unsigned char)sealed->bytes[i]) * 0x100000001B3ULL;
    braid_save_word(sealed, sum);
}

// A point's owner is the one node that a box of that point goes to, and what is encoded can be decoded.
static void check_map(const braid_regions *map)
{
    const double point[BRAID_REGIONS_MAX_ATTRIBUTES] = {3, 4};
    const braid_extent box[BRAID_REGIONS_MAX_ATTRIBUTES] = {{3, 3}, {4, 4}};
    size_t nodes[BRAID_REGIONS_MAX_NODES];
    assert_int_equal(braid_regions_overlapping(map, box, nodes), 1);
    assert_int_equal(braid_regions_owner(map, point), nodes[0]);

    braid_buffer bytes = {.memory = &memory};
    braid_regions *again;
    braid_error error;
    braid_regions_encode(map, &bytes);
    assert_ok(braid_regions_decode(&memory, bytes.bytes, bytes.length, &again, &error), error);
    braid_regions_free(again);
    braid_buffer_fini(&bytes);
}

static void change_map(braid_regions *map, const braid_load *load, braid_balancer balancer)
{
    const braid_load *loads[NODES] = {load, load, load, load, load};
    braid_error error;
    bool moved;
    check_map(map);
    (void)check_outcome(braid_regions_balance(map, balancer, loads, &moved, &error), &error);
    check_map(map);
    braid_regions_remove(map, 1);
    (void)check_outcome(braid_regions_add(map, "new", loads, &error), &error);
    check_map(map);
}

void fuzz_overlay(braid_scan input)
{
    static braid_load load;
    braid_buffer sealed[] = {{.memory = &memory}, {.memory = &memory}};
    const braid_balancer balancer = (braid_balancer)take_choice(&input, BRAID_BALANCE_EQUAL + 1);
    braid_regions *map;
    braid_error error;
    encode_samples(&sealed[0], &sealed[1]);
    while (size_of(input)) {
        braid_buffer *chosen = &TAKE_ONE_OF(&input, sealed);
        patch_and_seal(chosen, &input);
    }
    if (check_outcome(braid_regions_decode(&memory, sealed[0].bytes, sealed[0].length, &map, &error), &error) &&
        check_outcome(braid_load_decode(sealed[1].bytes, sealed[1].length, &load, &error), &error) &&
        braid_regions_count(map) == NODES)
        change_map(map, &load, balancer);
    braid_regions_free(map);
    braid_buffer_fini(&sealed[0]);
    braid_buffer_fini(&sealed[1]);
    assert_int_equal(memory.used_bytes, 0);
}
