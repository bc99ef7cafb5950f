#include "tests/support/support.h"

enum { ITEMS = 200 };

// Few hashes, near the table's end, so that runs are long and wrap round.
static uint64_t hash_of(size_t item)
{
    return item % 23 - 11;
}

static size_t count_of(const braid_dict *dict, const bool *item, uint64_t hash)
{
    size_t count = 0;
    BRAID_DICT_EACH_MATCH(slot, dict, hash)
        count += slot->item == item;
    return count;
}

static braid_status add_and_remove(braid_memory *memory, BRAID_UNUSED void *user)
{
    braid_dict dict = {.memory = memory};
    bool present[ITEMS] = {0};
    uint64_t seed = 7;
    for (int round = 0; round < 3000; round++) {
        const size_t i = random_below(&seed, ITEMS);
        assert_int_equal(count_of(&dict, &present[i], hash_of(i)), present[i]);
        if (present[i])
            braid_dict_remove(&dict, hash_of(i), &present[i]);
        present[i] = !present[i] && braid_dict_add(&dict, hash_of(i), &present[i]);
    }
    size_t expected = 0, visited = 0;
    for (size_t i = 0; i < ITEMS; i++)
        expected += present[i];
    BRAID_DICT_EACH(slot, &dict)
        visited += *(bool *)slot->item;
    assert_true(dict.count == expected && visited == expected);
    braid_dict_clear(&dict);
    for (size_t i = 0; i < ITEMS; i++)
        assert_int_equal(count_of(&dict, &present[i], hash_of(i)), 0);
    braid_dict_fini(&dict);
    return BRAID_OK;
}

static void test_a_dict_agrees_with_a_plain_array(BRAID_UNUSED void **state)
{
    fail_each_allocation(add_and_remove, NULL);
}

static void test_every_byte_and_the_length_change_a_hash(BRAID_UNUSED void **state)
{
    char bytes[40] = {0};
    for (size_t length = 1; length <= sizeof bytes; length++) {
        const uint64_t hash = braid_hash_bytes(0, bytes, length);
        assert_int_not_equal(hash, braid_hash_bytes(0, bytes, length - 1));
        for (size_t at = 0; at < length; at++) {
            bytes[at] = 1;
            assert_int_not_equal(hash, braid_hash_bytes(0, bytes, length));
            bytes[at] = 0;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_dict_agrees_with_a_plain_array),
        cmocka_unit_test(test_every_byte_and_the_length_change_a_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
