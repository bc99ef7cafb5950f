// What the readers of an overlay stream get, and what is sent for them.
#include "fleet.h"

static void test_every_kind_of_reader_gets_the_rows_of_all_nodes(BRAID_UNUSED void **state)
{
    fleet_start(2, LONG_LEASE);
    sql(nodes[0], SMALL_STREAM);
    sql(nodes[1], "CREATE QUERY far WITH (process = 'apart') AS SELECT n FROM s WHERE x > 100");
    collector *far = collect(nodes[1], "far");
    shell_job *near = node_subscribe(1, "s --where \"x < 2 AND note LIKE 'k%'\" --limit 2 --format csv");
    sql(nodes[0], "INSERT INTO s VALUES (1, 1, 'keep'), (2, 1, 'lose'), (3, 2, 'keep'), (4, 101, ''), (5, 50, '')");
    put_file("more.csv", "n,x,note\n6,-1e300,kept\n7,NaN,\n8,,k\n");
    assert_int_equal(node_run(0, "publish s more.csv")->status, 0);
    assert_string_equal(shell_wait(near)->out.text, "n,x,note,twice\n1,1.0,keep,2\n6,-1e+300,kept,12\n");
    assert_int_equal(near->status, 0);
    flush(nodes[1]);
    assert_string_equal(collected(far), "4\n7\n");
    assert_int_equal(node_figure(1, "delivered"), 7); // The fifth lies in no box of that node.

    sql(nodes[0], text_of("CREATE SINK everything FROM s WITH (path = '%s')", scratch_path("all.csv")));
    sql(nodes[1], "INSERT INTO s VALUES (9, NULL, 'last')");
    flush(nodes[0]);
    assert_string_equal(get_file(scratch_path("all.csv")), "n,x,note,twice\n9,,last,18\n");

    shell_job *select = start_tied(text_of(
        "braid sql --dir %s -e 'SELECT twice FROM s WHERE n = 10 LIMIT 1; SELECT 0 AS ready'", nodes[1]->folder));
    shell_await(select, &select->out, "ready");
    sql(nodes[0], "INSERT INTO s (n) VALUES (10)");
    assert_contains(shell_wait(select)->out.text, "{\"twice\":20}");
}

static void test_a_bare_select_is_sent_only_its_box(BRAID_UNUSED void **state)
{
    fleet_start(2, LONG_LEASE " -e \"" SMALL_STREAM "\"");
    shell_job *select = start_tied(text_of("braid sql --dir %s -e 'SELECT twice FROM s WHERE n = 2 UNION ALL"
                                           " SELECT twice FROM s WHERE n = 4; SELECT 0 AS ready'",
                                           nodes[1]->folder));
    shell_await(select, &select->out, "ready");
    sql(nodes[0], "INSERT INTO s (n) VALUES (1), (2), (3), (5), (NULL), (4)");
    shell_await(select, &select->out, "{\"twice\":4}\n");
    shell_await(select, &select->out, "{\"twice\":8}\n");
    assert_int_equal(node_figure(1, "delivered"), 3); // One box lies around both conditions.
    stop_job(select, SIGINT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fleet_test(test_every_kind_of_reader_gets_the_rows_of_all_nodes),
        fleet_test(test_a_bare_select_is_sent_only_its_box),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
