#include "tests/support/support.h"

static void test_blocks_are_charged_to_every_account_above(BRAID_UNUSED void **state)
{
    braid_memory parent = {.limit_bytes = 4096}, child;
    braid_memory_init(&child, &parent);
    char *block = must(braid_allocate(&child, 3000));
    assert_true(block[0] == 0 && block[2999] == 0 && (uintptr_t)block % 16 == 0);
    const size_t used = child.used_bytes;
    assert_in_range(used, 3000, 3100);

    assert_null(braid_allocate(&child, 3000));
    assert_null(braid_allocate(&child, SIZE_MAX));
    assert_true(child.used_bytes == used && parent.used_bytes == used);
    braid_free(block);
    braid_free(NULL);
    assert_true(child.used_bytes == 0 && parent.used_bytes == 0);
}

static void test_blocks_on_lines_are_aligned(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    for (size_t size = 1; size < 300; size += 13) {
        void *block = must(braid_allocate_lines(&memory, size));
        assert_int_equal((uintptr_t)block % BRAID_CACHE_LINE, 0);
        braid_free(block);
    }
    assert_int_equal(memory.used_bytes, 0);
}

static braid_status grow_arrays(braid_memory *memory, BRAID_UNUSED void *user)
{
    braid_arena arena = {.memory = memory};
    BRAID_ARRAY(size_t) on_heap = {0}, in_arena = {0};
    size_t count = 0;
    while (count < 1000 && braid_array_push(memory, &on_heap, count) && braid_arena_push(&arena, &in_arena, count))
        count++;
    for (size_t i = 0; i < count; i++)
        assert_true(on_heap.items[i] == i && in_arena.items[i] == i);
    braid_free(on_heap.items);
    braid_arena_fini(&arena);
    return count == 1000 ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static void test_arrays_keep_their_items_when_growth_fails(BRAID_UNUSED void **state)
{
    fail_each_allocation(grow_arrays, NULL);
}

static void test_a_rewound_arena_reuses_its_blocks(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    const char *kept = must(braid_arena_print(&arena, "%s %d", "kept", 7));
    const braid_arena_mark mark = braid_arena_here(&arena);
    size_t settled = 0;
    for (int round = 0; round < 5; round++) {
        for (size_t size = 0; size < 5000; size += 37)
            assert_int_equal((uintptr_t)must(braid_arena_zeroed(&arena, size)) % 16, 0);
        braid_arena_rewind(&arena, mark);
        assert_true(!round || memory.used_bytes == settled);
        settled = memory.used_bytes;
    }
    assert_string_equal(kept, "kept 7");
    assert_string_equal(braid_arena_string(&arena, "abc", 2), "ab");
    assert_null(braid_arena_take(&arena, SIZE_MAX));
    braid_arena_fini(&arena);
    assert_int_equal(memory.used_bytes, 0);
}

static void test_a_pool_recycles_pieces_of_every_size(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_pool pool = {.arena.memory = &memory};
    for (size_t size = 1; size <= BRAID_POOL_LARGEST_BYTES; size += 1 + size / 50) {
        void *piece = memset(must(braid_pool_take(&pool, size)), 1, size);
        braid_pool_give(&pool, piece, size);
        assert_ptr_equal(braid_pool_take(&pool, size), piece);
        braid_pool_give(&pool, piece, size);
    }
    assert_int_equal(braid_pool_class(BRAID_POOL_LARGEST_BYTES), BRAID_POOL_CLASSES - 1);
    braid_pool_fini(&pool);
    assert_int_equal(memory.used_bytes, 0);
}

static braid_status churn_pool(braid_memory *memory, BRAID_UNUSED void *user)
{
    braid_pool pool = {.arena.memory = memory};
    struct {
        char *bytes;
        size_t size;
    } held[16] = {0};
    uint64_t seed = 6;
    int round = 0;
    for (; round < 200; round++) {
        const size_t i = random_below(&seed, BRAID_COUNT(held));
        if (held[i].bytes) {
            assert_true(held[i].bytes[0] == (char)i && held[i].bytes[held[i].size - 1] == (char)i);
            braid_pool_give(&pool, held[i].bytes, held[i].size);
        }
        held[i].size = 1 + random_below(&seed, (size_t)1 << round % 19);
        held[i].bytes = braid_pool_take(&pool, held[i].size);
        if (!held[i].bytes)
            break;
        memset(held[i].bytes, (int)i, held[i].size);
    }
    braid_pool_fini(&pool);
    return round == 200 ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static void test_pool_pieces_never_overlap_or_leak(BRAID_UNUSED void **state)
{
    fail_each_allocation(churn_pool, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_blocks_are_charged_to_every_account_above),
        cmocka_unit_test(test_blocks_on_lines_are_aligned),
        cmocka_unit_test(test_arrays_keep_their_items_when_growth_fails),
        cmocka_unit_test(test_a_rewound_arena_reuses_its_blocks),
        cmocka_unit_test(test_a_pool_recycles_pieces_of_every_size),
        cmocka_unit_test(test_pool_pieces_never_overlap_or_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
