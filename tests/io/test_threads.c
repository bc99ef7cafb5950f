/// Chunks parsed on other threads while earlier ones are handed out. Runs under ThreadSanitizer.
#include "reading.h"

#include <pthread.h>
#include <stdlib.h>

enum { ROWS = 40000, FIRST_FRACTION = 30000 };

static atomic_size_t allocations;

static void *counted_allocate(BRAID_UNUSED void *user, size_t size)
{
    allocations++;
    return malloc(size);
}

static void counted_release(BRAID_UNUSED void *user, void *block, BRAID_UNUSED size_t size)
{
    free(block);
}

/// The decimal mark shows only late, so it is settled while other chunks are being parsed.
static const char *write_file(void)
{
    braid_memory memory = {0};
    braid_buffer text = {.memory = &memory};
    braid_buffer_add_string(&text, "v;note\n");
    for (int row = 0; row < ROWS; row++)
        braid_buffer_print(&text, "%d%s;%s\n", row, row >= FIRST_FRACTION ? ",5" : "", row % 7 ? "a" : "\"b\nc\"");
    const char *path = scratch_file("threads.csv", text.bytes, text.length);
    braid_buffer_fini(&text);
    return path;
}

static void *parse(void *chunk)
{
    braid_chunk_parse(chunk);
    return NULL;
}

static bool start_chunk(reading *r, size_t i, pthread_t *thread)
{
    braid_cut cut;
    assert_ok(braid_reader_cut(r->reader, r->chunks[i], &cut, &r->error), r->error);
    if (cut.kind == BRAID_CUT_CHUNK)
        assert_int_equal(pthread_create(thread, NULL, parse, r->chunks[i]), 0);
    return cut.kind == BRAID_CUT_CHUNK;
}

static void check_chunk(reading *r, braid_chunk *chunk)
{
    for (braid_piece piece = {0}; piece.kind != BRAID_PIECE_END;) {
        assert_ok(braid_reader_next(r->reader, chunk, &piece, &r->error), r->error);
        assert_int_not_equal(piece.kind, BRAID_PIECE_MALFORMED);
        for (size_t i = 0; i < piece.count; i++, r->rows++) {
            assert_true(piece.columns[0].values[i].real == (double)r->rows + (r->rows >= FIRST_FRACTION ? 0.5 : 0));
            assert_int_equal(braid_piece_line(&piece, i), 2 + r->rows + (r->rows + 6) / 7);
        }
    }
}

static void test_rows_come_in_order_and_chunks_are_reused(BRAID_UNUSED void **state)
{
    braid_memory memory = {.allocator = &(braid_allocator){counted_allocate, counted_release, NULL}};
    reading r = {"v DOUBLE, note TEXT", .memory = &memory, .request.chunk_bytes = 2000};
    reading_open(&r, write_file());
    pthread_t threads[READING_CHUNKS];
    bool is_out[READING_CHUNKS];
    for (size_t i = 0; i < READING_CHUNKS; i++)
        is_out[i] = start_chunk(&r, i, &threads[i]);
    size_t warmed_up = 0;
    for (size_t i = 0; is_out[i]; i = (i + 1) % READING_CHUNKS) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        check_chunk(&r, r.chunks[i]);
        if (r.rows < FIRST_FRACTION / 2)
            warmed_up = allocations;
        else if (r.rows < FIRST_FRACTION - 2000)
            assert_int_equal(allocations, warmed_up);
        is_out[i] = start_chunk(&r, i, &threads[i]);
    }
    assert_int_equal(r.rows, ROWS);
    reading_close(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_rows_come_in_order_and_chunks_are_reused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
