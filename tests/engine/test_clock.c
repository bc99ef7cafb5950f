// Watermarks that follow a clock, with one that the tests move. Runs under ThreadSanitizer.
#include "rig.h"

#define SECOND BRAID_SECOND_US
#define COLUMNS "(ts TIMESTAMP, id BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1s')"

static void count_in_windows(rig *r, const char *time)
{
    run(r,
        "CREATE QUERY w AS SELECT window_end, count(*) AS n FROM TUMBLE(s, %s, INTERVAL '10s') GROUP BY window_end;"
        "CREATE QUERY bad AS SELECT line, reason FROM braid_rejects",
        time);
    listen_to(r, "w");
    listen_to(r, "bad");
}

static void insert_at(rig *r, const char *stream, int second)
{
    run(r, "INSERT INTO %s VALUES (to_timestamp(1704067200 + %d), 1)", stream, second);
}

static void test_a_window_closes_after_the_idle_timeout_with_no_further_row(void **state)
{
    rig *r = *state;
    r->wall_offset_us += BRAID_HOUR_US;
    run(r, "CREATE STREAM s " COLUMNS " WITH (idle_timeout = '5s')");
    count_in_windows(r, "ts");
    insert_at(r, "s", 9);
    pass_time(r, 5 * SECOND - 1);
    assert_string_equal(heard(r), "");
    pass_time(r, 1);
    assert_string_equal(heard(r), "w: 10,1\n");
    insert_at(r, "s", 14);
    pass_time(r, 6 * SECOND);
    assert_string_equal(heard(r), "");
    pass_time(r, SECOND);
    assert_string_equal(heard(r), "w: 20,1\n");
}

static void test_an_idle_stream_takes_first_rows_that_are_older_than_the_clock(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM s " COLUMNS " WITH (idle_timeout = '5s')");
    count_in_windows(r, "ts");
    pass_time(r, BRAID_HOUR_US);
    insert_at(r, "s", 9);
    pass_time(r, 5 * SECOND);
    assert_string_equal(heard(r), "w: 10,1\n");
}

static void test_a_stream_with_no_row_yet_keeps_up_with_those_that_wait_for_it(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM a " COLUMNS "; CREATE STREAM b " COLUMNS " WITH (idle_timeout = '1s');"
           "CREATE STREAM c " COLUMNS " WITH (idle_timeout = '1s');"
           "CREATE QUERY quiet AS SELECT * FROM b UNION ALL SELECT * FROM c;"
           "CREATE QUERY s AS SELECT * FROM a UNION ALL SELECT * FROM quiet");
    count_in_windows(r, "ts");
    pass_time(r, BRAID_HOUR_US);
    insert_at(r, "a", 9);
    insert_at(r, "a", 12);
    pass_time(r, SECOND);
    pass_time(r, SECOND);
    assert_string_equal(heard(r), "w: 10,1\n");
    insert_at(r, "c", 13);
    insert_at(r, "a", 21);
    for (int i = 0; i < 2; i++)
        pass_time(r, 10 * SECOND);
    assert_string_equal(heard(r), "w: 20,2\n");
}

static void test_without_a_timeout_a_window_waits(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM s " COLUMNS);
    count_in_windows(r, "ts");
    insert_at(r, "s", 0);
    pass_time(r, BRAID_DAY_US);
    assert_string_equal(heard(r), "");
}

static void test_a_file_that_has_not_started_is_not_idle(void **state)
{
    rig *r = *state;
    run(r,
        "CREATE STREAM s " COLUMNS " WITH (path = '%s', follow = true, idle_timeout = '5s');"
        "CREATE QUERY w AS SELECT count(*) AS n FROM TUMBLE(s, ts, INTERVAL '10s') GROUP BY window_end",
        file_of("idle.csv", "ts,id\n1704067201,1\n1704067202,2\n1704067230,3\n"));
    pass_time(r, BRAID_HOUR_US);
    listen_to(r, "w");
    for (unsigned turn = 0; !strstr(run(r, "SHOW STREAMS"), "s,running,3"); turn++)
        braid_back_off(turn);
    assert_string_equal(heard(r), "w: 2\n");
}

static void test_an_idle_input_lets_a_join_forget(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM s " COLUMNS "; CREATE STREAM quiet " COLUMNS " WITH (idle_timeout = '1s');"
           "CREATE QUERY j AS SELECT s.id FROM s [RANGE 2 SECONDS] JOIN quiet [RANGE 2 SECONDS] ON s.id = quiet.id");
    size_t before = 0;
    for (int second = 0; second < 1200; second++) {
        insert_at(r, "s", second);
        pass_time(r, SECOND);
        before = second == 100 ? braid_runtime_memory(r->runtime)->used_bytes : before;
    }
    assert_int_equal(braid_runtime_memory(r->runtime)->used_bytes, before);
}

static void test_arrival_windows_go_on_after_the_clock_steps(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM s (id BIGINT)");
    count_in_windows(r, "_time");
    run(r, "INSERT INTO s VALUES (1), (2)");
    pass_time(r, 10 * SECOND);
    assert_string_equal(heard(r), "w: 10,2\n");

    r->wall_offset_us -= BRAID_HOUR_US;
    pass_time(r, SECOND);
    run(r, "INSERT INTO s VALUES (3)");
    pass_time(r, 9 * SECOND);
    assert_string_equal(heard(r), "w: 20,1\n");

    run(r, "INSERT INTO s VALUES (4)");
    r->wall_offset_us += 2 * BRAID_HOUR_US;
    pass_time(r, SECOND);
    const char *closed = heard(r);
    for (; !*closed; closed = heard(r)) // The background thread may be the one that is taking note of the step.
        pass_time(r, 0);
    assert_string_equal(closed, "w: 30,1\n");
    run(r, "INSERT INTO s VALUES (5)");
    pass_time(r, 9 * SECOND);
    assert_string_equal(heard(r), "w: 3630,1\n");
}

static void test_one_device_an_hour_fast_makes_no_other_late(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM s " COLUMNS);
    count_in_windows(r, "ts");
    for (int second = 0; second <= 21; second++) {
        insert_at(r, "s", second + 3600);
        insert_at(r, "s", second);
        pass_time(r, SECOND);
    }
    assert_string_equal(heard(r), "w: 10,10\nw: 20,10\n");
}

static void test_future_rows_and_those_with_no_time_are_rejected_and_move_nothing(void **state)
{
    rig *r = *state;
    r->wall_offset_us += 100 * SECOND;
    run(r, "CREATE STREAM s " COLUMNS " WITH (max_future = '1 minute')");
    count_in_windows(r, "ts");
    insert_at(r, "s", 161);
    run(r, "INSERT INTO s VALUES (NULL, 1)");
    insert_at(r, "s", 5);
    assert_string_equal(heard(r), "bad: 1,future\nbad: 2,malformed\n");
    insert_at(r, "s", 160);
    assert_string_equal(heard(r), "w: 10,1\n");
}

static void test_an_unset_clock_neither_caps_nor_rejects(void **state)
{
    rig *r = *state;
    r->wall_offset_us = 0;
    run(r, "CREATE STREAM s " COLUMNS);
    count_in_windows(r, "ts");
    insert_at(r, "s", 5);
    insert_at(r, "s", 11);
    assert_string_equal(heard(r), "w: 10,1\n");
}

// Each turn of the pump that leaves it waiting is followed by a step of the clock.
static void note_and_step(void *user, BRAID_UNUSED braid_read_progress progress)
{
    rig *r = user;
    braid_buffer_add_string(&r->heard, "|");
    r->steady_us += 1000;
}

static void test_speed_admits_each_row_when_it_is_due(BRAID_UNUSED void **state)
{
    rig *r = rig_open((braid_runtime_options){.mode = BRAID_SCRIPTED});
    run(r, "CREATE STREAM s (ts TIMESTAMP) WITH (path = '%s', speed = 1000)",
        file_of("paced.csv", "ts\n1704067200\n1704067201\n1704067201\n1704067204\n"));
    listen_to(r, "s");
    assert_ok(braid_runtime_run(r->runtime, note_and_step, r, &r->error), r->error);
    assert_string_equal(heard(r), "s: 0\n|s: 1\ns: 1\n|||s: 4\n|");
    rig_close(r);
}

static void test_a_later_file_is_paced_from_its_own_first_row(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM a (ts TIMESTAMP) WITH (path = '%s', speed = 1)", file_of("a.csv", "ts\n1704067200\n"));
    run(r, "CREATE STREAM b (ts TIMESTAMP) WITH (path = '%s', speed = 1)", file_of("b.csv", "ts\n1704070800\n"));
    listen_to(r, "a");
    assert_string_equal(heard(r), "a: 0\n");
    listen_to(r, "b");
    assert_string_equal(heard(r), "b: 3600\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_a_window_closes_after_the_idle_timeout_with_no_further_row),
        rig_test(test_an_idle_stream_takes_first_rows_that_are_older_than_the_clock),
        rig_test(test_a_stream_with_no_row_yet_keeps_up_with_those_that_wait_for_it),
        rig_test(test_without_a_timeout_a_window_waits),
        rig_test(test_a_file_that_has_not_started_is_not_idle),
        rig_test(test_an_idle_input_lets_a_join_forget),
        rig_test(test_arrival_windows_go_on_after_the_clock_steps),
        rig_test(test_one_device_an_hour_fast_makes_no_other_late),
        rig_test(test_future_rows_and_those_with_no_time_are_rejected_and_move_nothing),
        rig_test(test_an_unset_clock_neither_caps_nor_rejects),
        cmocka_unit_test(test_speed_admits_each_row_when_it_is_due),
        rig_test(test_a_later_file_is_paced_from_its_own_first_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
