// The queue, and the token that decides who consumes it. Runs under ThreadSanitizer.
#include "machines.h"

#include <sched.h>
#include <unistd.h>

enum { CAPACITY = 16 * BRAID_CACHE_LINE, PRODUCERS = 5, RECORDS = 6000 };

static braid_memory memory;

static int make_queue(void **state)
{
    *state = must(braid_queue_new(&memory, CAPACITY));
    return 0;
}

static int free_queue(void **state)
{
    braid_free(*state);
    return 0;
}

static void put(braid_queue *queue, size_t size, uintptr_t tag)
{
    braid_queue_commit(memset(must(braid_queue_reserve(queue, size, tag)), 0xFF, size));
}

static void assert_takes(braid_queue *queue, size_t most, size_t count, uintptr_t tag)
{
    const braid_queue_run run = braid_queue_peek(queue, most);
    assert_int_equal(run.count, count);
    assert_int_equal(run.tag, tag);
    assert_int_equal((uintptr_t)run.first % 16, 0);
    braid_queue_consume(queue, &run);
}

static void test_a_full_queue_refuses_until_a_record_is_consumed(void **state)
{
    for (size_t i = 0; i < CAPACITY / BRAID_CACHE_LINE; i++)
        put(*state, 8, 1);
    assert_null(braid_queue_reserve(*state, 0, 1));
    assert_takes(*state, 1, 1, 1);
    put(*state, 8, 1);
    assert_takes(*state, 100, 15, 1); // A run does not wrap.
    assert_takes(*state, 100, 1, 1);
    assert_int_equal(braid_queue_reserved(*state), braid_queue_consumed(*state));
}

static void test_a_run_has_one_tag_and_one_size(void **state)
{
    put(*state, 8, 1);
    put(*state, 8, 1);
    put(*state, 8, 2);
    put(*state, 100, 2);
    assert_takes(*state, 100, 2, 1);
    assert_takes(*state, 100, 1, 2);
    assert_takes(*state, 100, 1, 2);
    assert_takes(*state, 100, 0, 0);
}

static void test_an_uncommitted_record_holds_up_those_behind_it(void **state)
{
    void *first = must(braid_queue_reserve(*state, 8, 1));
    put(*state, 8, 1);
    assert_takes(*state, 100, 0, 0);
    braid_queue_commit(first);
    assert_takes(*state, 100, 2, 1);
}

// Its bytes are all ones, which would pass for a header if they were left in the ring.
static void test_the_largest_record_fits_at_every_place(void **state)
{
    for (size_t i = 0; i < 40; i++) {
        put(*state, braid_queue_largest(*state), 1);
        put(*state, i * 7 % 100, 2);
        assert_takes(*state, 100, 1, 1);
        assert_takes(*state, 100, 1, 2);
        assert_takes(*state, 100, 0, 0);
    }
}

static void test_the_token_makes_its_holder_do_the_work_that_was_left(void **state BRAID_UNUSED)
{
    braid_token token = {0};
    assert_true(braid_token_try(&token));
    assert_false(braid_token_try(&token));
    assert_false(braid_token_leave_work(&token));
    assert_false(braid_token_release(&token));
    assert_false(braid_token_try(&token));
    assert_true(braid_token_release(&token));

    assert_true(braid_token_leave_work(&token));
    assert_false(braid_token_release(&token));
    assert_true(braid_token_release(&token));

    assert_true(braid_token_take(&token, INT64_MAX));
    assert_false(braid_token_try(&token));
    assert_true(braid_token_release(&token));
    assert_true(braid_token_try(&token));
}

// Only the token's holder touches what is not atomic here.
typedef struct {
    braid_queue *queue;
    braid_token token;
    uint32_t taken[PRODUCERS];
    size_t faults;
} strand;

typedef struct {
    strand *s;
    size_t number;
} producer;

static size_t words_in(uint32_t count)
{
    return 1 + count / 3 * 11 % 50;
}

static void take_record(strand *s, size_t from, const uint32_t *record)
{
    for (size_t i = 0; i < words_in(s->taken[from]); i++)
        s->faults += record[i] != ~s->taken[from];
    s->taken[from]++;
}

static void drain(strand *s)
{
    for (braid_queue_run run; (run = braid_queue_peek(s->queue, 3)).count; braid_queue_consume(s->queue, &run))
        for (size_t i = 0; i < run.count; i++)
            take_record(s, run.tag, (const void *)(run.first + i * run.stride));
}

static void release(strand *s)
{
    while (!braid_token_release(&s->token))
        drain(s);
}

// The first is the control thread too, and the second tries the token as a pusher does.
static void *produce(void *argument)
{
    const producer *self = argument;
    strand *s = self->s;
    for (uint32_t count = 0; count < RECORDS; count++) {
        uint32_t *record;
        while (!(record = braid_queue_reserve(s->queue, words_in(count) * sizeof *record, self->number)))
            sched_yield();
        for (size_t i = 0; i < words_in(count); i++)
            record[i] = ~count;
        braid_queue_commit(record);
        if (braid_token_leave_work(&s->token))
            release(s);
        const bool takes = self->number == 0 && count % 64 == 0;
        if (takes)
            (void)braid_token_take(&s->token, INT64_MAX);
        if (takes || (self->number == 1 && braid_token_try(&s->token))) {
            drain(s);
            release(s);
        }
    }
    return NULL;
}

static void test_many_producers_lose_nothing_and_leave_nothing_behind(void **state)
{
    strand s = {.queue = *state};
    producer producers[PRODUCERS];
    for (size_t i = 0; i < PRODUCERS; i++)
        producers[i] = (producer){&s, i};
    run_threads(produce, producers, sizeof *producers, PRODUCERS);
    assert_int_equal(s.faults, 0);
    for (size_t i = 0; i < PRODUCERS; i++)
        assert_int_equal(s.taken[i], RECORDS);
    assert_true(braid_token_try(&s.token));
}

int main(void)
{
    alarm(HANG_SECONDS);
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_queue, free_queue)
    const struct CMUnitTest tests[] = {
        TEST(test_a_full_queue_refuses_until_a_record_is_consumed),
        TEST(test_a_run_has_one_tag_and_one_size),
        TEST(test_an_uncommitted_record_holds_up_those_behind_it),
        TEST(test_the_largest_record_fits_at_every_place),
        TEST(test_the_token_makes_its_holder_do_the_work_that_was_left),
        TEST(test_many_producers_lose_nothing_and_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
