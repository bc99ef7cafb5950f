// Subscriptions with conditions, which share a ring.
#include "rig.h"

enum { MANY = 600 };

typedef struct {
    _Atomic uint64_t rows, sum, missed, gaps;
    braid_subscription *subscription;
} tally;

static void count_row(const braid_row *row, void *user)
{
    tally *self = user;
    self->rows++;
    self->sum += (uint64_t)braid_get_int(row, 0) * braid_column_count(row);
    self->missed += braid_missed(row);
    self->gaps += braid_follows_gap(row);
}

static void subscribe(braid_engine *engine, const char *name, const char *condition, tally *to)
{
    braid_error error;
    assert_ok(braid_subscribe_where(engine, name, condition, count_row, to, &to->subscription, &error), error);
}

static int count_descriptors(pid_t process)
{
    const char *listing = shell_run(text_of("ls /proc/%d/fd", (int)process))->out.text;
    int count = 0;
    for (; *listing; listing++)
        count += *listing == '\n';
    return count;
}

static void check_many(braid_engine *engine, pid_t worker)
{
    tally tallies[MANY] = {0};
    braid_writer *writer;
    braid_error error;
    assert_ok(braid_exec(engine, "CREATE STREAM s (n BIGINT)", &error), error);
    for (int i = 0; i < MANY; i++)
        subscribe(engine, "s", text_of("n >= %d AND n < %d AND n %% 2 = 0", i, i + 4), &tallies[i]);
    assert_true(!worker || count_descriptors(worker) < MANY / 4);
    for (int i = 0; i < MANY; i += 3)
        assert_int_equal(braid_unsubscribe(tallies[i].subscription), BRAID_OK);
    assert_ok(braid_writer_open(engine, "s", &writer, &error), error);
    push_numbers(writer, 0, MANY + 4);
    assert_ok(braid_flush(engine, &error), error);
    for (unsigned i = 0; i < MANY; i++) {
        assert_int_equal(tallies[i].rows, i % 3 ? 2 : 0);
        assert_int_equal(tallies[i].sum, i % 3 ? 2 * (i + i % 2) + 2 : 0);
        assert_int_equal(tallies[i].gaps, 0);
    }
}

static void test_each_of_many_gets_its_own_rows_from_a_server(void **state)
{
    const server *self = server_start(state, "");
    check_many(self->engine, server_pid(self, "main"));
}

static void test_each_of_many_gets_its_own_rows_from_an_embedded_engine(BRAID_UNUSED void **state)
{
    braid_engine *engine;
    assert_int_equal(braid_open(&(braid_options){.size = sizeof(braid_options), .cores = 1}, &engine, NULL), BRAID_OK);
    check_many(engine, 0);
    braid_close(engine);
}

static void test_a_bad_condition_harms_no_other(void **state)
{
    static tally good, failing;
    const server *self = server_start(state, "-e 'CREATE STREAM s (n BIGINT)'");
    braid_error error;
    for (int i = 0; i < 2; i++) { // Without a shared ring, and with one.
        assert_int_not_equal(braid_subscribe_where(self->engine, "s", "m > 1", count_row, NULL, NULL, &error),
                             BRAID_OK);
        assert_true(has_text(error.message, "\"m\""));
        subscribe(self->engine, "s", i ? "10 / (n - 3) < 0" : "n > 0", i ? &failing : &good);
    }
    push_numbers(open_writer(self, "s"), 3, 5);
    assert_int_not_equal(braid_flush(self->engine, &error), BRAID_OK);
    assert_true(has_text(error.message, "condition has failed"));
    push_numbers(open_writer(self, "s"), 1, 2);
    flush(self);
    assert_int_equal(good.rows, 5);
    assert_int_equal(failing.rows, 0);
}

static void test_they_go_on_after_a_crash_and_are_told_of_it(void **state)
{
    static tally low, high;
    server *self = server_start(state, "-e 'CREATE STREAM s (n BIGINT)'");
    subscribe(self->engine, "s", "n < 10", &low);
    subscribe(self->engine, "s", "n >= 10", &high);
    sql(self, "INSERT INTO s VALUES (1), (2), (10)");
    server_kill_worker(self, "main");
    sql(self, "CHECKPOINT");
    flush(self);
    const uint64_t low_before = low.sum, high_before = high.sum;
    sql(self, "INSERT INTO s VALUES (3), (20)");
    flush(self);
    assert_int_equal(low.sum - low_before, 3);
    assert_int_equal(high.sum - high_before, 20);
    assert_true(low.gaps == 1 && high.gaps == 1 && !low.missed && !high.missed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_each_of_many_gets_its_own_rows_from_a_server),
        cmocka_unit_test(test_each_of_many_gets_its_own_rows_from_an_embedded_engine),
        server_test(test_a_bad_condition_harms_no_other),
        server_test(test_they_go_on_after_a_crash_and_are_told_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
