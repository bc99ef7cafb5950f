// Sources chosen by data, through the program.
#include "shell.h"

#include <signal.h>

#define EXAMPLE BRAID_SOURCE_DIR "/examples/cameras.sql"

static void test_the_example_follows_the_walker(BRAID_UNUSED void **state)
{
    assert_string_equal(expect_run("braid run --format csv " EXAMPLE, 0,
                                   "ts,camera,frame\n"
                                   "2024-06-01T12:00:01Z,gate,gate-1.jpg\n"
                                   "2024-06-01T12:00:31Z,yard,yard-2.jpg\n"
                                   "2024-06-01T12:01:01Z,dock,dock-3.jpg\n"
                                   "2024-06-01T12:01:31Z,drone,drone-4.jpg\n"),
                        "");
}

static void put_street(void)
{
    put_file("gps.csv", "ts,x\n2024-01-01 00:00:01,0\n2024-01-01 00:00:03,9\n2024-01-01 00:00:05,20\n");
    put_file("a.csv", "ts,n\n2024-01-01 00:00:00,1\n2024-01-01 00:00:02,2\n2024-01-01 00:00:04,4\n");
    put_file("b.csv", "ts,n\n2024-01-01 00:00:02,8\n2024-01-01 00:00:04,16\n2024-01-01 00:00:06,32\n");
    put_file("street.sql", "CREATE STREAM gps WITH (path = 'gps.csv'); CREATE STREAM a WITH (path = 'a.csv');"
                           "CREATE STREAM b WITH (path = 'b.csv');"
                           "SPARQL { INSERT DATA { stream:a <urn:x> 0 . stream:b <urn:x> 10 } };");
    put_file("follow.sql", "CREATE QUERY q AS SELECT sum(n) AS total FROM ?c METADATA { SELECT ?c {"
                           " VALUES (?at) { SELECT x FROM gps } ?c <urn:x> ?x FILTER (ABS(?x - ?at) < 5) } };");
}

static void test_the_plan_runs_from_its_triples_alone(BRAID_UNUSED void **state)
{
    put_street();
    expect_run("braid explain --format turtle street.sql follow.sql > plan.ttl &&"
               "braid run street.sql plan.ttl -e 'SELECT * FROM q'",
               0, "{\"total\":18}\n");
}

static void test_what_a_file_names_in_vain_is_reported(BRAID_UNUSED void **state)
{
    put_street();
    put_file("named.sql", "SELECT n FROM ?c (n BIGINT) METADATA { SELECT ?c {"
                          " VALUES (?at) { SELECT x FROM gps } BIND (IF(?at < 5, stream:a, stream:typo) AS ?c) } };");
    assert_contains(expect_run("braid run street.sql named.sql", 0, "{\"n\":2}\n"), "stream:typo is passed over");
}

static void test_a_reader_sees_the_choice_straight_after_an_update(BRAID_UNUSED void **state)
{
    put_street();
    put_file("ask.sql",
             "CREATE QUERY q AS SELECT n FROM ?c METADATA { SELECT ?c { ?c <urn:x> ?x } ORDER BY ?x LIMIT 1 };"
             "CREATE STREAM c (n BIGINT); SPARQL { INSERT DATA { stream:c <urn:x> -1 } };"
             "SPARQL { SELECT ?name { [] braid:source/braid:name ?name } };");
    expect_run("braid run street.sql ask.sql", 0, "{\"name\":\"c\"}\n");
}

static void test_the_position_outlasts_a_restart(BRAID_UNUSED void **state)
{
    put_file("live.sql", "CREATE STREAM gps (x BIGINT); CREATE STREAM a (n BIGINT) WITH (path = '-', format = 'json');"
                         "SPARQL { INSERT DATA { stream:a <urn:x> 7 } };"
                         "CREATE QUERY q AS SELECT n FROM ?c METADATA {"
                         " SELECT ?c { VALUES (?x) { SELECT x FROM gps } ?c <urn:x> ?x } };"
                         "INSERT INTO gps VALUES (7); SELECT * FROM q;");
    for (int n = 1; n <= 2; n++) {
        shell_job *job = shell_start("exec braid run --dir home live.sql");
        const char *row = text_of("{\"n\":%d}\n", n);
        shell_send(job, row);
        shell_await(job, &job->out, row);
        assert_int_equal(kill(job->pid, SIGTERM), 0);
        assert_string_equal(shell_wait(job)->out.text, row);
    }
}

static void test_a_server_reports_a_misfit_once(BRAID_UNUSED void **state)
{
    put_file("misfit.sql", "CREATE STREAM a (z BIGINT);"
                           "CREATE QUERY q AS SELECT n FROM ?c (n BIGINT) METADATA { SELECT ?c { ?c a <urn:P> } };");
    shell_job *server = shell_start("exec braid serve --dir served --processes 2 misfit.sql");
    shell_await(server, &server->err, "ready");
    assert_string_equal(expect_run("braid sql --dir served -e 'SPARQL { INSERT DATA { stream:a a <urn:P> } }'", 0, ""),
                        "braid: note: in \"q\", the stream \"a\" is passed over, since it has no column \"n\"\n");
    assert_int_equal(kill(server->pid, SIGTERM), 0);
    assert_int_equal(shell_wait(server)->status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_example_follows_the_walker),
        cmocka_unit_test(test_the_plan_runs_from_its_triples_alone),
        cmocka_unit_test(test_what_a_file_names_in_vain_is_reported),
        cmocka_unit_test(test_a_reader_sees_the_choice_straight_after_an_update),
        cmocka_unit_test(test_the_position_outlasts_a_restart),
        cmocka_unit_test(test_a_server_reports_a_misfit_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
