// A reader that goes on from a saved place gives the rest of what one reader would have given.
#include "reading.h"

#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

static braid_memory memory;
static braid_arena arena = {.memory = &memory};

// Take up to `count` rows, as the pump does, and save the place after them.
static braid_snapshot place_after(const char *path, reading r, size_t count)
{
    braid_buffer out = {.memory = &memory};
    braid_cut cut = {.kind = BRAID_CUT_CHUNK};
    reading_open(&r, path);
    assert_ok(r.status, r.error);
    for (braid_piece piece = {.kind = BRAID_PIECE_END}; count;) {
        if (piece.kind == BRAID_PIECE_END)
            assert_ok(braid_reader_cut(r.reader, r.chunks[0], &cut, &r.error), r.error);
        if (cut.kind != BRAID_CUT_CHUNK)
            break;
        assert_ok(braid_reader_next(r.reader, r.chunks[0], &piece, &r.error), r.error);
        const size_t taken = BRAID_MIN(piece.kind == BRAID_PIECE_MALFORMED ? 1 : piece.count, count);
        braid_reader_take(r.reader, taken);
        count -= taken;
    }
    braid_reader_save(r.reader, &out);
    reading_close(&r);
    const char *bytes = must(braid_arena_copy(&arena, out.bytes, out.length));
    const braid_snapshot place = {bytes, bytes + out.length, false};
    braid_buffer_fini(&out);
    return place;
}

// The second reader stops again after one row, and a third reads the rest, each with chunks of another size.
static void check_places(const char *path, const char *columns, const char *options, size_t step)
{
    reading r = {.columns = columns, .options = options, .shows_lines = true};
    const char *rest = braid_arena_print(&arena, "%s", transcript_of(path, r));
    uint64_t seed = 1;
    assert_null(strstr(rest, "error: "));
    for (size_t count = 0; *rest; count++) {
        rest = (char *)must(strchr(rest, '\n')) + 1;
        if (count % step)
            continue;
        r.request = (braid_read_request){.chunk_bytes = 16 + random_below(&seed, 60 * step)};
        r.request.place = place_after(path, r, count);
        r.request.chunk_bytes = 16 + random_below(&seed, 60 * step);
        r.request.place = place_after(path, r, 1);
        r.request.chunk_bytes = 0;
        assert_string_equal(transcript_of(path, r), rest);
    }
}

static const char *text_file(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

static void test_every_place_in_small_files(BRAID_UNUSED void **state)
{
    check_places(text_file("a.csv", "\xEF\xBB\xBFTitle\r\n\r\nn;v\r\n1;1,5\r\n2;x\r\n\r\n3;\"2,5\"\r\n4\r\n5;7\r\n6;8"),
                 "n BIGINT, v DOUBLE", NULL, 1);
    check_places(text_file("a.json", "[{\"n\":1},\n{\"n\":\n2}, {\"n\":\"x\"},\n\n{\"n\":4},{\"n\":5}]\n"), "n BIGINT",
                 NULL, 1);
    check_places(text_file("a.txt", "one\r\n\r\ntwo\rthree\n\nfour and a line that is longer than a chunk\r\nfive"),
                 "line TEXT", "format=raw", 1);
    static const char wide[] = "\xFF\xFEn\0\n\0001\0\n\0002\0\n\0x\0\n\0004\0\n\0";
    check_places(scratch_file("wide.csv", wide, sizeof wide - 1), "n BIGINT", NULL, 1);
}

static void test_the_repeated_hour_is_remembered(BRAID_UNUSED void **state)
{
    check_places(text_file("hour.csv", "ts\n2024-10-27 01:50\n2024-10-27 02:10\n2024-10-27 02:50\n2024-10-27 02:05\n"
                                       "2024-10-27 02:20\n2024-10-27 02:55\n2024-10-27 03:00\n"),
                 "ts TIMESTAMP", "timezone=Europe/Berlin", 1);
}

static void test_places_in_large_files_plain_packed_and_followed(BRAID_UNUSED void **state)
{
    braid_buffer text = {.memory = &memory};
    braid_buffer_add_string(&text, "n,note\n");
    for (unsigned i = 0; i < 3000; i++)
        braid_buffer_print(&text, "%u%s,%060u\n", i, i % 97 == 96 ? "x" : "", i);
    gzFile packed = must(gzopen(scratch_path("large.csv.gz"), "wb"));
    assert_int_equal(gzwrite(packed, text.bytes, (unsigned)text.length), text.length);
    assert_int_equal(gzclose(packed), Z_OK);
    const char *plain = scratch_file("large.csv", text.bytes, text.length);
    braid_buffer_fini(&text);
    check_places(plain, "n BIGINT", NULL, 499);
    check_places(plain, "n BIGINT", "follow=true", 499);
    check_places(scratch_path("large.csv.gz"), "n BIGINT", NULL, 499);
}

static void test_a_finite_file_may_grow_but_not_change(BRAID_UNUSED void **state)
{
    reading r = {.columns = "n BIGINT"};
    r.request.place = place_after(text_file("f.csv", "n\n1\n2\n"), r, 1);
    assert_string_equal(transcript_of(text_file("f.csv", "n\n1\n2\n3\n"), r), "2\n3\n");
    assert_contains(transcript_of(text_file("f.csv", "n\n7\n8\n9\n"), r), "has been replaced or cut");
    assert_contains(transcript_of(text_file("f.csv", "n\n1\n"), r), "has been replaced or cut");
}

static void test_a_followed_file_is_found_after_a_rotation_or_reported(BRAID_UNUSED void **state)
{
    const char *path = text_file("log.csv", "b,a\n1,2\n3,4\n"), *old = scratch_path("log.csv.1");
    reading r = {.columns = "a BIGINT, b BIGINT", .options = "follow=true"};
    r.request.place = place_after(path, r, 1);
    assert_int_equal(rename(path, old), 0);
    (void)text_file("log.csv", "5,6\n");
    reading found = r, lost = r;
    reading_open(&found, path);
    assert_null(braid_reader_notice(found.reader, 0));
    assert_string_equal(reading_drain(&found), "4|3\n6|5\n");
    reading_close(&found);

    assert_int_equal(unlink(old), 0);
    reading_open(&lost, path);
    assert_contains((char *)must(braid_reader_notice(lost.reader, 0)), "was replaced or cut while nothing followed it");
    assert_string_equal(reading_drain(&lost), "6|5\n");
    reading_close(&lost);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_place_in_small_files),
        cmocka_unit_test(test_the_repeated_hour_is_remembered),
        cmocka_unit_test(test_places_in_large_files_plain_packed_and_followed),
        cmocka_unit_test(test_a_finite_file_may_grow_but_not_change),
        cmocka_unit_test(test_a_followed_file_is_found_after_a_rotation_or_reported),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    braid_arena_fini(&arena);
    return failures;
}
