// Peers that are real processes, and are killed or overwrite the ring.
#include "rig.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RING_BYTES = 4 * BRAID_SMALLEST_RING_BYTES, SLOTS_OFFSET = 1024 };

static pid_t start_child(void (*work)(braid_ring_handles ring, uint64_t seed), braid_ring_handles ring, uint64_t seed)
{
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work(ring, seed);
    _exit(1);
}

static void kill_child(pid_t child)
{
    int status;
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
}

static void write_for_ever(braid_ring_handles ring, BRAID_UNUSED uint64_t seed)
{
    (void)put_numbered(open_writer(ring, (braid_ring_writer_options){0}), SIZE_MAX);
}

static void test_killed_writers_tear_nothing_and_successors_leave_no_gap(BRAID_UNUSED void **state)
{
    const braid_ring_handles ring = new_ring(RING_BYTES);
    braid_ring_reader *reader = open_reader(ring, (braid_ring_reader_options){0});
    braid_watch *watch;
    uint64_t seed = 5, rows = 0;
    assert_true(braid_watch_new(&memory, false, &watch, NULL) == BRAID_OK &&
                braid_watch_add(watch, reader, NULL) == BRAID_OK);
    for (size_t round = 0; round < rounds_of(60); round++) {
        const pid_t child = start_child(write_for_ever, ring, 0);
        for (const uint64_t enough = rows + random_below(&seed, 500); rows < enough;) {
            braid_watch_wait(watch, -1);
            const braid_record record = take(reader);
            if (record.kind == BRAID_RECORD_NONE)
                continue;
            assert_true(record.kind == BRAID_RECORD_ROWS && record.batch.stamps->sequence == rows &&
                        is_numbered(&record));
            rows += record.batch.count;
        }
        kill_child(child);
    }
    braid_watch_free(watch);
    braid_ring_reader_free(reader);
    braid_ring_handles_free(ring);
}

static void read_for_ever(braid_ring_handles ring, uint64_t keeps)
{
    braid_ring_reader *reader = open_reader(ring, (braid_ring_reader_options){.keep_until_done = keeps});
    braid_watch *watch;
    braid_record record;
    if (braid_watch_new(&memory, false, &watch, NULL) != BRAID_OK || braid_watch_add(watch, reader, NULL) != BRAID_OK)
        return;
    // Only a row that a predecessor had begun may be missing.
    while (braid_watch_wait(watch, -1) && braid_ring_take(reader, &record, NULL) == BRAID_OK)
        if (record.kind == BRAID_RECORD_ROWS ? !is_numbered(&record)
                                             : record.kind == BRAID_RECORD_GAP && record.missed != 1)
            return;
}

static void test_killed_readers_hold_up_no_writer(BRAID_UNUSED void **state)
{
    const braid_ring_handles ring = new_ring(RING_BYTES);
    braid_ring_writer *writer = open_writer(ring, (braid_ring_writer_options){0});
    uint64_t seed = 6;
    for (size_t round = 0; round < rounds_of(60); round++) {
        const pid_t child = start_child(read_for_ever, ring, round % 2);
        assert_int_equal(put_numbered(writer, random_below(&seed, 600)), BRAID_OK);
        kill_child(child);
    }
    braid_ring_writer_free(writer);
    braid_ring_handles_free(ring);
}

static void scribble(unsigned char *bytes, size_t size, uint64_t *seed)
{
    // The words that steer are at the start of a cache line, and those of the header are few.
    const size_t line = random_below(seed, (random_below(seed, 8) ? size : SLOTS_OFFSET) / BRAID_CACHE_LINE);
    volatile unsigned char *target =
        bytes + line * BRAID_CACHE_LINE + random_below(seed, random_below(seed, 2) ? 16 : 64);
    *target = (unsigned char)(random_below(seed, 2) ? random_next(seed) : *target ^ 1U << random_below(seed, 8));
}

// Whatever a reader hands out must be safe to use. False once it has refused the ring, or has nothing.
static bool take_checked(braid_ring_reader *reader, size_t *refusals)
{
    braid_record record;
    const braid_status status = braid_ring_take(reader, &record, NULL);
    assert_true(status == BRAID_OK || status == BRAID_ERR_DATA || status == BRAID_ERR_STATE);
    *refusals += status != BRAID_OK;
    if (status != BRAID_OK || record.kind != BRAID_RECORD_ROWS)
        return status == BRAID_OK && record.kind != BRAID_RECORD_NONE;
    assert_in_range(record.batch.count, 1, BRAID_BATCH_ROWS);
    for (size_t i = 0; i < record.batch.count * NUMBERED_WIDTH; i++)
        assert_null(braid_value_fault(numbered_schema.fields[i % NUMBERED_WIDTH].type, &record.rows[i]));
    return true;
}

static void test_neither_end_is_hurt_by_a_damaged_ring(BRAID_UNUSED void **state)
{
    size_t refusals = 0, size;
    for (uint64_t round = 0; round < rounds_of(1000); round++) {
        const braid_ring_handles ring = new_ring(RING_BYTES);
        braid_ring_writer *writer = open_writer(ring, (braid_ring_writer_options){.stall_us = 1});
        braid_ring_reader *reader = open_reader(ring, (braid_ring_reader_options){0});
        unsigned char *bytes = map_raw(ring, &size);
        uint64_t seed = round;
        for (size_t turn = 0, before = refusals; turn < 4 && refusals == before; turn++) {
            (void)put_numbered(writer, 100);
            for (size_t i = 0; i < 8; i++)
                scribble(bytes, size, &seed);
            while (take_checked(reader, &refusals))
                continue;
        }
        braid_ring_writer_free(writer);
        if (braid_ring_writer_open(&memory, ring, &(braid_ring_writer_options){numbered_schema, .stall_us = 1}, &writer,
                                   NULL) == BRAID_OK)
            (void)put_numbered(writer, 100);
        munmap(bytes, size);
        braid_ring_writer_free(writer);
        braid_ring_reader_free(reader);
        braid_ring_handles_free(ring);
    }
    assert_true(refusals > 100);
}

static void write_and_scribble(braid_ring_handles ring, uint64_t seed)
{
    braid_ring_writer *writer = open_writer(ring, (braid_ring_writer_options){.stall_us = 1});
    size_t size;
    unsigned char *bytes = map_raw(ring, &size);
    for (int turn = 0; turn < 200 && put_numbered(writer, 20) == BRAID_OK; turn++)
        scribble(bytes, size, &seed);
    _exit(0);
}

static void test_bytes_that_change_while_they_are_read_do_no_harm_and_a_death_shows(BRAID_UNUSED void **state)
{
    for (uint64_t round = 0; round < rounds_of(40); round++) {
        const braid_ring_handles ring = new_ring(RING_BYTES);
        braid_ring_reader *reader = open_reader(ring, (braid_ring_reader_options){0});
        const pid_t child = start_child(write_and_scribble, ring, round);
        const int death = braid_peer_watch(child);
        int status;
        assert_true(death >= 0);
        for (size_t refusals = 0; !refusals && (take_checked(reader, &refusals) || !braid_peer_has_died(death));)
            continue;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(status == 0 && braid_peer_has_died(death));
        close(death);
        braid_ring_reader_free(reader);
        braid_ring_handles_free(ring);
    }
}

static void test_a_ring_that_is_overwritten_whole_is_refused_by_both_ends(BRAID_UNUSED void **state)
{
    for (int filling = 0; filling < 256; filling += 85) {
        const braid_ring_handles ring = new_ring(0);
        braid_ring_writer *writer = open_writer(ring, (braid_ring_writer_options){0});
        braid_ring_reader *reader = open_reader(ring, (braid_ring_reader_options){0});
        braid_error error;
        size_t size;
        unsigned char *bytes = map_raw(ring, &size);
        assert_int_equal(take(reader).kind, BRAID_RECORD_NONE);
        munmap(memset(bytes, filling, size), size);
        assert_int_equal(braid_ring_take(reader, &(braid_record){0}, &error), BRAID_ERR_DATA);
        assert_contains(error.message, "overwritten");
        assert_int_equal(put_numbered(writer, 1), BRAID_ERR_DATA);
        braid_ring_writer_free(writer);
        braid_ring_reader_free(reader);
        braid_ring_handles_free(ring);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_killed_writers_tear_nothing_and_successors_leave_no_gap),
        cmocka_unit_test(test_killed_readers_hold_up_no_writer),
        cmocka_unit_test(test_neither_end_is_hurt_by_a_damaged_ring),
        cmocka_unit_test(test_bytes_that_change_while_they_are_read_do_no_harm_and_a_death_shows),
        cmocka_unit_test(test_a_ring_that_is_overwritten_whole_is_refused_by_both_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
