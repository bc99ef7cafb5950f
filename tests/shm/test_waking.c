// Sleepers are always woken: a lost wake-up hangs these tests. Runs under ThreadSanitizer.
#include "rig.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum { RINGS = 5 };

typedef struct {
    pthread_t thread;
    braid_ring_handles ring;
    braid_ring_writer *writer;
    braid_ring_reader *reader;
    braid_watch *watch;
    uint64_t rows, wanted;
    size_t faults;
} lane;

static braid_watch *new_watch(bool spin)
{
    braid_watch *watch;
    braid_error error;
    assert_ok(braid_watch_new(&memory, spin, &watch, &error), error);
    return watch;
}

static void open_lane(lane *self, braid_watch *watch, uint64_t wanted)
{
    *self = (lane){.ring = new_ring(BRAID_SMALLEST_RING_BYTES), .watch = watch, .wanted = wanted};
    self->writer = open_writer(self->ring, (braid_ring_writer_options){0});
    self->reader = open_reader(self->ring, (braid_ring_reader_options){0});
    assert_int_equal(braid_watch_add(watch, self->reader, NULL), BRAID_OK);
}

static void close_lane(lane *self)
{
    assert_int_equal(self->faults, 0);
    braid_watch_remove(self->watch, self->reader);
    braid_ring_writer_free(self->writer);
    braid_ring_reader_free(self->reader);
    braid_ring_handles_free(self->ring);
}

// About as long as a watch spins, so that rows come just as it falls asleep.
static void dawdle(uint64_t *seed)
{
    const int64_t until_ns = braid_steady_clock_ns() + (int64_t)random_below(seed, 100000);
    while (braid_steady_clock_ns() < until_ns)
        continue;
}

static void *write_in_bursts(void *user)
{
    lane *self = user;
    uint64_t seed = (uint64_t)self->ring.segment;
    for (uint64_t left = self->wanted, burst; left; left -= burst) {
        burst = 1 + random_below(&seed, BRAID_MIN(left, 60));
        self->faults += put_numbered(self->writer, burst) != BRAID_OK;
        dawdle(&seed);
    }
    braid_ring_put_end(self->writer);
    return NULL;
}

static void test_one_sleeper_gets_all_rows_of_many_writers(BRAID_UNUSED void **state)
{
    for (int spin = 0; spin < 2; spin++) {
        braid_watch *watch = new_watch(spin);
        lane lanes[RINGS];
        for (size_t i = 0; i < RINGS; i++) {
            open_lane(&lanes[i], watch, rounds_of(spin ? 500 : 3000));
            assert_int_equal(pthread_create(&lanes[i].thread, NULL, write_in_bursts, &lanes[i]), 0);
        }
        for (size_t ended = 0; ended < RINGS;) {
            assert_int_equal(braid_watch_wait(watch, -1), BRAID_WOKEN_BY_RING);
            for (size_t i = 0; i < RINGS; i++)
                ended += take_rows(lanes[i].reader, &lanes[i].rows).kind == BRAID_RECORD_END;
        }
        for (size_t i = 0; i < RINGS; i++) {
            assert_int_equal(pthread_join(lanes[i].thread, NULL), 0);
            assert_int_equal(lanes[i].rows, lanes[i].wanted);
            close_lane(&lanes[i]);
        }
        braid_watch_free(watch);
    }
}

// Each mark is answered by a nudge, so that a later signal cannot make up for a lost one.
static void *answer_marks(void *user)
{
    lane *lanes = user;
    uint64_t seed = 3;
    for (braid_record record; lanes[0].rows < lanes[0].wanted;
         braid_watch_wait(lanes[0].watch, lanes[0].rows < lanes[0].wanted ? -1 : 0)) {
        lanes[0].faults += braid_ring_take(lanes[0].reader, &record, NULL) != BRAID_OK;
        if (record.kind != BRAID_RECORD_MARK)
            continue;
        lanes[0].faults += record.mark != lanes[0].rows++;
        dawdle(&seed);
        braid_watch_nudge(lanes[1].watch);
    }
    return NULL;
}

static void test_no_mark_or_nudge_is_lost_on_the_edge_of_sleep(BRAID_UNUSED void **state)
{
    lane lanes[2] = {[1].watch = new_watch(false)};
    uint64_t seed = 4;
    open_lane(lanes, new_watch(false), rounds_of(1000));
    assert_int_equal(pthread_create(&lanes->thread, NULL, answer_marks, lanes), 0);
    for (uint64_t mark = 0; mark < lanes->wanted; mark++) {
        dawdle(&seed);
        assert_int_equal(braid_ring_put_mark(lanes->writer, mark, NULL), BRAID_OK);
        assert_int_equal(braid_watch_wait(lanes[1].watch, -1), BRAID_WOKEN_BY_NUDGE);
    }
    assert_int_equal(pthread_join(lanes->thread, NULL), 0);
    close_lane(lanes);
    braid_watch_free(lanes[0].watch);
    braid_watch_free(lanes[1].watch);
}

static void test_a_writer_makes_no_call_for_a_reader_that_is_awake(BRAID_UNUSED void **state)
{
    braid_watch *watch = new_watch(false);
    lane only;
    uint64_t rings;
    open_lane(&only, watch, 0);
    assert_int_equal(take(only.reader).kind, BRAID_RECORD_NONE);
    assert_int_equal(braid_watch_wait(watch, 1000), 0);
    assert_int_equal(read(only.ring.bell, &rings, sizeof rings), sizeof rings); // Opening has rung it.
    for (int i = 0; i < 1000; i++) {
        assert_int_equal(braid_ring_put_mark(only.writer, 0, NULL), BRAID_OK);
        assert_int_equal(braid_watch_wait(watch, -1), BRAID_WOKEN_BY_RING);
        assert_int_equal(take(only.reader).kind, BRAID_RECORD_MARK);
    }
    assert_int_equal(read(only.ring.bell, &rings, sizeof rings), -1);
    close_lane(&only);
    braid_watch_free(watch);
}

static void *write_until_shut(void *user)
{
    lane *self = user;
    self->faults += put_numbered(self->writer, SIZE_MAX) != BRAID_ERR_STATE;
    return NULL;
}

static void test_shutting_frees_a_waiting_writer_and_a_descriptor_shows_beside_a_busy_ring(BRAID_UNUSED void **state)
{
    braid_watch *watch = new_watch(false);
    lane only;
    int ends[2];
    open_lane(&only, watch, 0);
    assert_int_equal(pthread_create(&only.thread, NULL, write_until_shut, &only), 0);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(braid_watch_add_descriptor(watch, ends[0], NULL), BRAID_OK);
    while (!braid_ring_writer_look(only.writer).is_waiting)
        sched_yield();
    close(ends[1]);
    while (!(braid_watch_wait(watch, -1) & BRAID_WOKEN_BY_DESCRIPTOR))
        continue;
    braid_ring_shut(only.ring, "enough");
    assert_int_equal(pthread_join(only.thread, NULL), 0);
    close(ends[0]);
    close_lane(&only);
    braid_watch_free(watch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_sleeper_gets_all_rows_of_many_writers),
        cmocka_unit_test(test_no_mark_or_nudge_is_lost_on_the_edge_of_sleep),
        cmocka_unit_test(test_a_writer_makes_no_call_for_a_reader_that_is_awake),
        cmocka_unit_test(test_shutting_frees_a_waiting_writer_and_a_descriptor_shows_beside_a_busy_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
