// `braid explain` and `braid topology`, and that forking changes no answer.
#include "shell.h"

#include <sched.h>
#include <stdlib.h>

#define ROWS "{\"label\":\"\\\"b\\\" {<\\\\\",\"total\":5}\n"

// The label has the characters that Turtle and dot must escape.
static int put_files(BRAID_UNUSED void **state)
{
    put_file("s.csv", "k,n\na,1\nb,2\nb,3\n");
    put_file("streams.sql", "CREATE STREAM s (k TEXT, n BIGINT) WITH (path = 's.csv');");
    put_file("query.sql", "CREATE QUERY pairs AS SELECT '\"' || l.k || '\" {<\\' AS label, l.n + r.n AS total "
                          "FROM s l JOIN s r ON l.k = r.k AND l.n < r.n;");
    return 0;
}

static void test_text_shows_operators_and_placement_without_running(BRAID_UNUSED void **state)
{
    const shell_job *job = shell_run("braid explain streams.sql query.sql -e 'SELECT * FROM pairs'");
    assert_int_equal(job->status, 0);
    assert_contains(job->out.text, "query pairs  (home: core ");
    assert_contains(job->out.text, "Join l, r on l.k = r.k AND l.n < r.n");
    assert_null(strstr(job->out.text, "rows in"));
    assert_null(strstr(job->out.text, "\"total\":"));
    const char *message = expect_run("braid explain streams.sql", 0, "");
    assert_contains(message, "no query");
}

static const char *refusal_of(const char *statement)
{
    put_file("spaced.sql", "CREATE STREAM \"my log\" (\"Read at\" TIMESTAMP, \"Temp [C]\" DOUBLE) "
                           "WITH (path = 'log.csv', follow = true);");
    put_file("refused.sql", statement);
    return expect_run("braid explain spaced.sql refused.sql", 2, "");
}

static void test_hints_quote_names_as_they_must_be_typed(BRAID_UNUSED void **state)
{
    assert_contains(refusal_of("SELECT humidity FROM \"my log\""), "are \"Read at\", \"Temp [C]\".");
    assert_contains(refusal_of("SELECT \"Temp [C]\", count(*) FROM \"my log\" EMIT CHANGES"), "last(\"Temp [C]\")");
    assert_contains(
        refusal_of("SELECT count(*) FROM TUMBLE(\"my log\", \"Read at\", INTERVAL '1' HOUR) GROUP BY window_end"),
        "FOR \"Read at\" AS \"Read at\" - ");
    assert_contains(refusal_of("SELECT \"Read at\" FROM \"my log\" [ROWS 1] a CROSS JOIN \"my log\" [ROWS 1] b"),
                    "Write a.\"Read at\" or b.\"Read at\".");
    assert_contains(refusal_of("SELECT 1 FROM \"my log\" \"a 1\" CROSS JOIN \"my log\" \"b 1\""), "AND \"b 1\".");
    assert_contains(refusal_of("CREATE STREAM s (\"Read at\" TIMESTAMP) WITH (idle_timeout = '1s')"),
                    "FOR \"Read at\" AS");
}

static void test_analyze_counts_rows(BRAID_UNUSED void **state)
{
    const char *plan = shell_run("braid explain --analyze streams.sql query.sql")->out.text;
    assert_contains(plan, "(6 rows in, 1 out; ");
}

static void test_graphviz_reads_the_dot(BRAID_UNUSED void **state)
{
    const shell_job *job = shell_run("braid explain --format dot streams.sql query.sql | dot -Tplain");
    assert_string_equal(job->err.text, "");
    assert_int_equal(job->status, 0);
    assert_contains(job->out.text, "Join");
    assert_contains(job->out.text, "\nedge ");
}

static void test_dumped_plans_run_beside_their_streams(BRAID_UNUSED void **state)
{
    expect_run("braid run streams.sql query.sql -e 'SELECT * FROM pairs'", 0, ROWS);
    expect_run("braid explain --format turtle streams.sql query.sql >plans.ttl", 0, "");
    expect_run("braid run streams.sql plans.ttl -e 'SELECT * FROM pairs'", 0, ROWS);
    expect_run("sed 's/l.n < r.n/l.n > r.n + 1/' plans.ttl >edited.ttl;"
               "braid run streams.sql edited.ttl -e 'SELECT * FROM pairs'",
               0, "");
    const char *message = expect_run("braid run plans.ttl", 2, "");
    assert_contains(message, "there is no stream, table or query \"s\"");
}

static void test_topology_keeps_to_taskset(BRAID_UNUSED void **state)
{
    const int cpu = sched_getcpu();
    const char *report = shell_run(text_of("taskset -c %d braid topology", cpu))->out.text;
    assert_contains(report, "1 of 1 cores in use");
    assert_contains(report, text_of("\n%4d  ", cpu));
    assert_contains(report, "nothing is handed off");
}

static void test_topology_describes_a_synthetic_machine(BRAID_UNUSED void **state)
{
    const char *report = shell_run("HWLOC_SYNTHETIC='pack:2 numa:1 core:2 pu:1' braid topology --cores 4")->out.text;
    assert_contains(report, "(synthetic)");
    assert_contains(report, "4 of 4 cores in use, on 2 NUMA nodes");
    assert_contains(report, "host    1 ");
}

static const char *run_motes(const char *parallel, const char *statement)
{
    const shell_job *job = shell_run(text_of(
        "braid run --cores 2 --set parallel=%s --set join_strategy=mjoin motes.sql -e '%s'", parallel, statement));
    assert_string_equal(job->err.text, "");
    assert_int_equal(job->status, 0);
    return job->out.text;
}

// 0 if the line lacks the words.
static uint64_t number_before(const char *line, const char *words)
{
    const char *at = strstr(line, words);
    return at ? strtoull(must(memrchr(line, ' ', (size_t)(at - line))), NULL, 10) : 0;
}

static void test_four_motes_join_alike_with_and_without_forks(BRAID_UNUSED void **state)
{
    assert_int_equal(setenv("MOTES", shared_path("data/sensors/multihop-motes.csv"), 1), 0);
    put_file("motes.sql", "CREATE STREAM motes (reading INT, mote_id INT, temperature DOUBLE) WITH (path = '${MOTES}');"
                          "CREATE QUERY joined AS SELECT a.reading, a.temperature AS t1, b.temperature AS t2,"
                          "  c.temperature AS t3, d.temperature AS t4 "
                          "FROM (SELECT * FROM motes WHERE mote_id = 1) a "
                          "JOIN (SELECT * FROM motes WHERE mote_id = 2) b ON b.reading = a.reading "
                          "JOIN (SELECT * FROM motes WHERE mote_id = 3) c ON c.reading = a.reading "
                          "JOIN (SELECT * FROM motes WHERE mote_id = 4) d ON d.reading = a.reading");
    const char *rows = run_motes("never", "SELECT * FROM joined");
    size_t count = 0;
    for (const char *at = rows; *at; at++)
        count += *at == '\n';
    assert_int_equal(count, 4690);
    assert_true(strcmp(rows, run_motes("always", "SELECT * FROM joined")) == 0);

    // A row is not forked while the worker is still at an overdue branch, so only the sum is free of timing.
    const char *probes = must(strstr(run_motes("always", "EXPLAIN ANALYZE joined"), "fork of probes: "));
    const char *line = text_of("%.*s", (int)strcspn(probes, "\n"), probes);
    assert_true(number_before(line, " forks") > 0);
    assert_true(number_before(line, " forks") + number_before(line, " rows found no free core") >= 4690);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_shows_operators_and_placement_without_running),
        cmocka_unit_test(test_hints_quote_names_as_they_must_be_typed),
        cmocka_unit_test(test_analyze_counts_rows),
        cmocka_unit_test(test_graphviz_reads_the_dot),
        cmocka_unit_test(test_dumped_plans_run_beside_their_streams),
        cmocka_unit_test(test_topology_keeps_to_taskset),
        cmocka_unit_test(test_topology_describes_a_synthetic_machine),
        cmocka_unit_test(test_four_motes_join_alike_with_and_without_forks),
    };
    return cmocka_run_group_tests(tests, put_files, NULL);
}
