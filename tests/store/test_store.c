// Runs under ThreadSanitizer.
#include "store/store.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HEADER_BYTES = 32, SEGMENT_BYTES = 100, WRITERS = 3, RECORDS_EACH = 40 };

static const braid_store_format format = {"TESTFILE", 1, "sample"};
static braid_memory memory;
static braid_arena arena = {.memory = &memory};
static braid_error error;

static void put(const char *path, const char *bytes, size_t length)
{
    FILE *file = must(fopen(path, "w"));
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = BRAID_MIN(bytes, limit.rlim_max);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

static const char *content_of(const char *path)
{
    braid_buffer out = {.memory = &memory};
    const braid_status status = braid_store_read(path, &format, &out, &error);
    const char *text = status == BRAID_OK ? braid_arena_string(&arena, out.bytes, out.length) : NULL;
    braid_buffer_fini(&out);
    return text;
}

static braid_log *open_log(const char *name)
{
    braid_log *log;
    assert_ok(braid_log_open(&memory, scratch_path(name), &format, SEGMENT_BYTES, &log, &error), error);
    return log;
}

static void add_records(braid_log *log, unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        const char *text = braid_arena_print(&arena, "record %u", i);
        assert_ok(braid_log_append(log, text, strlen(text), &error), error);
    }
}

static void assert_records(braid_log *log, unsigned first, unsigned end)
{
    braid_log_cursor cursor = {.next = first, .record.memory = &memory};
    for (unsigned i = first; i < end; i++) {
        assert_ok(braid_log_read(log, &cursor, &error), error);
        assert_string_equal(braid_buffer_string(&cursor.record), braid_arena_print(&arena, "record %u", i));
    }
    assert_int_equal(braid_log_read(log, &cursor, &error), BRAID_ERR_NOT_FOUND);
    braid_buffer_fini(&cursor.record);
}

static void test_checksum_is_crc32c_however_the_bytes_are_divided(BRAID_UNUSED void **state)
{
    for (size_t cut = 0; cut <= 9; cut++)
        assert_int_equal(braid_checksum(braid_checksum(0, "123456789", cut), &"123456789"[cut], 9 - cut), 0xE3069283);
}

// Call `is_refused` for each truncation of the file and each bit of it flipped. None may change the file.
static void damage_in_every_way(const char *path, bool (*is_refused)(const char *path))
{
    size_t length, after;
    char *bytes = read_whole_file(&arena, path, &length);
    for (size_t way = 0; way < 9 * length; way++) {
        const size_t at = way / 9, kept = way % 9 == 8 ? at : length;
        const char flip = (char)(way % 9 == 8 ? 0 : 1 << way % 9);
        bytes[at] = (char)(bytes[at] ^ flip);
        put(path, bytes, kept);
        assert_true(is_refused(path));
        assert_contains(error.message, path);
        assert_memory_equal(read_whole_file(&arena, path, &after), bytes, kept);
        assert_int_equal(after, kept);
        bytes[at] = (char)(bytes[at] ^ flip);
    }
    put(path, bytes, length);
}

static bool file_is_refused(const char *path)
{
    return !content_of(path);
}

static void test_a_damaged_file_is_named_and_left_alone(BRAID_UNUSED void **state)
{
    const char *path = scratch_path("whole");
    assert_null(content_of(path));
    assert_int_equal(error.status, BRAID_ERR_NOT_FOUND);
    assert_ok(braid_store_write(path, &format, "some bytes", 10, &error), error);
    damage_in_every_way(path, file_is_refused);
    assert_string_equal(content_of(path), "some bytes");
}

static void test_a_newer_version_is_refused(BRAID_UNUSED void **state)
{
    const char *path = scratch_path("newer");
    assert_ok(braid_store_write(path, &(braid_store_format){"TESTFILE", 2, "sample"}, "x", 1, &error), error);
    assert_null(content_of(path));
    assert_int_equal(error.status, BRAID_ERR_STATE);
    assert_contains(error.message, "has format version 2, and this Braid reads version 1");
}

static void test_a_full_disk_leaves_the_old_file_and_the_old_records(BRAID_UNUSED void **state)
{
    static const char large[200];
    const char *path = scratch_path("full");
    braid_log *log = open_log("full-log");
    assert_ok(braid_store_write(path, &format, "old", 3, &error), error);
    add_records(log, 0, 2);
    limit_files(150);
    const braid_status written = braid_store_write(path, &format, large, sizeof large, &error);
    const braid_status appended = braid_log_append(log, large, sizeof large, &error);
    limit_files(RLIM_INFINITY);
    assert_int_equal(written, BRAID_ERR_IO);
    assert_int_equal(appended, BRAID_ERR_IO);
    assert_string_equal(content_of(path), "old");
    assert_int_not_equal(access(scratch_path("full.new"), F_OK), 0);
    add_records(log, 2, 3);
    braid_log_close(log);
    log = open_log("full-log");
    assert_records(log, 0, 3);
    braid_log_close(log);
}

static void test_a_folder_has_one_owner(BRAID_UNUSED void **state)
{
    const char *path = scratch_path("a/b/home");
    int first, second;
    assert_ok(braid_folder_lock(path, &first, &error), error);
    assert_int_equal(braid_folder_lock(path, &second, &error), BRAID_ERR_STATE);
    assert_contains(error.message, "is in use by another engine");
    close(first);
    assert_ok(braid_folder_lock(path, &second, &error), error);
    close(second);
}

static void test_a_log_keeps_its_numbers_through_trims_and_restarts(BRAID_UNUSED void **state)
{
    braid_log *log = open_log("numbers");
    add_records(log, 0, 20);
    assert_ok(braid_log_sync(log, &error), error);
    assert_int_equal(braid_log_cut(log), 20);
    add_records(log, 20, 30);
    assert_records(log, 3, 30);
    braid_log_trim(log, 20);
    braid_log_close(log);

    log = open_log("numbers");
    assert_int_equal(braid_log_measure(log).first, 20);
    add_records(log, 30, 33);
    assert_records(log, 20, 33);
    braid_log_trim(log, 50);
    assert_int_equal(braid_log_measure(log).bytes, 0);
    add_records(log, 50, 52);
    assert_records(log, 50, 52);
    braid_log_close(log);
}

static bool log_is_refused(BRAID_UNUSED const char *path)
{
    braid_log *log;
    const braid_status status = braid_log_open(&memory, scratch_path("damaged"), &format, SEGMENT_BYTES, &log, &error);
    braid_log_close(log);
    return status != BRAID_OK;
}

static void test_damage_to_what_was_synced_is_refused(BRAID_UNUSED void **state)
{
    braid_log *log = open_log("damaged");
    add_records(log, 0, 16);
    assert_ok(braid_log_sync(log, &error), error);
    braid_log_close(log);
    damage_in_every_way(scratch_path("damaged/000000000000000e"), log_is_refused);
    assert_int_equal(unlink(scratch_path("damaged/0000000000000007")), 0);
    assert_true(log_is_refused(NULL));
    assert_contains(error.message, "records before it are missing");
}

static void test_a_log_ends_at_its_last_whole_record_after_any_tear(BRAID_UNUSED void **state)
{
    enum { RECORD_BYTES = 16 };
    for (unsigned synced = 0; synced <= 1; synced++) {
        for (size_t kept = synced * (HEADER_BYTES + RECORD_BYTES); kept <= HEADER_BYTES + 3 * RECORD_BYTES; kept += 3) {
            const char *name = braid_arena_print(&arena, "torn-%u-%zu", synced, kept);
            const unsigned whole = (unsigned)(kept < HEADER_BYTES ? 0 : (kept - HEADER_BYTES) / RECORD_BYTES);
            braid_log *log = open_log(name);
            add_records(log, 0, synced);
            assert_ok(braid_log_sync(log, &error), error);
            add_records(log, synced, 3);
            braid_log_close(log);
            const char *path = scratch_path(braid_arena_print(&arena, "%s/%016d%s", name, 0, synced ? "" : ".new"));
            assert_int_equal(truncate(path, (off_t)kept), 0);
            log = open_log(name);
            add_records(log, whole, 5);
            braid_log_close(log);
            log = open_log(name);
            assert_records(log, 0, 5);
            braid_log_close(log);
        }
    }
}

static void *append_and_sync(void *log)
{
    for (unsigned i = 0; i < RECORDS_EACH; i++)
        if (braid_log_append(log, "some row", 8, NULL) != BRAID_OK ||
            (i % 8 == 0 && braid_log_sync(log, NULL) != BRAID_OK))
            return log;
    return NULL;
}

static void test_threads_append_and_sync_together(BRAID_UNUSED void **state)
{
    braid_log *log = open_log("shared");
    pthread_t threads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, append_and_sync, log), 0);
    for (size_t i = 0; i < WRITERS; i++) {
        void *failed;
        assert_int_equal(pthread_join(threads[i], &failed), 0);
        assert_null(failed);
    }
    braid_log_close(log);
    log = open_log("shared");
    assert_int_equal(braid_log_measure(log).end, WRITERS * RECORDS_EACH);
    braid_log_close(log);
}

static braid_status open_and_append(braid_memory *account, BRAID_UNUSED void *user)
{
    braid_log *log;
    braid_status status = braid_log_open(account, scratch_path("memory"), &format, SEGMENT_BYTES, &log, &error);
    if (status == BRAID_OK)
        status = braid_log_append(log, "x", 1, &error);
    braid_log_close(log);
    return status;
}

static void test_a_log_survives_each_failed_allocation(BRAID_UNUSED void **state)
{
    braid_log *log = open_log("memory");
    add_records(log, 0, 20);
    braid_log_close(log);
    fail_each_allocation(open_and_append, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_checksum_is_crc32c_however_the_bytes_are_divided),
        cmocka_unit_test(test_a_damaged_file_is_named_and_left_alone),
        cmocka_unit_test(test_a_newer_version_is_refused),
        cmocka_unit_test(test_a_full_disk_leaves_the_old_file_and_the_old_records),
        cmocka_unit_test(test_a_folder_has_one_owner),
        cmocka_unit_test(test_a_log_keeps_its_numbers_through_trims_and_restarts),
        cmocka_unit_test(test_damage_to_what_was_synced_is_refused),
        cmocka_unit_test(test_a_log_ends_at_its_last_whole_record_after_any_tear),
        cmocka_unit_test(test_threads_append_and_sync_together),
        cmocka_unit_test(test_a_log_survives_each_failed_allocation),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    braid_arena_fini(&arena);
    return failures;
}
