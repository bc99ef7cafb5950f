// Features in one another's company: a join on a chosen source that is rewritten, moved and crashed.
#include "rig.h"

#include <signal.h>

#define NS "PREFIX : <urn:x:> "
#define DURABLE " WITH (durable = true);"
#define SEEN                                                                                                    \
    " AS SELECT c._source AS camera, c.n, a.n AS alarm FROM ?camera [ROWS 2] c JOIN alarms [ROWS 2] a ON true " \
    "WHERE c.n > 0 METADATA { " NS "SELECT ?camera { VALUES (?at) { SELECT x FROM gps } ?camera :x ?at } };"
#define SET_PREDICATE(text)                                                                 \
    "SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate '" text "' } " \
    "WHERE { ?f a braid:Filter ; braid:query query:seen ; braid:predicate ?old } };"

static void start_cameras(void **state, const char *settings)
{
    const server *s = server_start(state, "");
    sql(s, "CREATE STREAM gps (x BIGINT)" DURABLE "CREATE STREAM alarms (n BIGINT)" DURABLE
           "CREATE STREAM north (n BIGINT)" DURABLE "CREATE STREAM south (n BIGINT)" DURABLE "SPARQL { " NS
           "INSERT DATA { stream:north :x 1 . stream:south :x 2 } }");
    sql(s, text_of("CREATE QUERY seen %s" SEEN, settings));
}

static void send_first_rows(const server *s)
{
    sql(s, "INSERT INTO gps VALUES (1); INSERT INTO alarms VALUES (100);"
           "INSERT INTO north VALUES (1); INSERT INTO south VALUES (2)");
}

static const char *kept(const server *s)
{
    flush(s);
    return get_file(text_of("%s.csv", s->folder));
}

static void test_a_rewritten_join_on_a_chosen_source_survives_crashes_in_a_second_process(void **state)
{
    server *s = *state;
    start_cameras(state, "WITH (process = 'eyes')");
    sql(s, text_of("CREATE SINK kept FROM seen WITH (path = '%s.csv')", s->folder));
    send_first_rows(s);
    assert_string_equal(sql(s, SET_PREDICATE("c.n <> 4")), "");
    sql(s, "INSERT INTO gps VALUES (2); INSERT INTO north VALUES (9); INSERT INTO south VALUES (3)");
    assert_string_equal(kept(s), "camera,n,alarm\nnorth,1,100\nsouth,3,100\n");
    assert_string_equal(server_fact(s, "queries", "seen", "process"), "\"eyes\"");

    server_kill_worker(s, "eyes");
    server_reconnect(s);
    sql(s, "INSERT INTO alarms VALUES (200)");
    server_end(s, SIGKILL);
    server_start(state, NULL);
    sql(s, "INSERT INTO south VALUES (4), (5); INSERT INTO north VALUES (9)");
    assert_string_equal(kept(s), "camera,n,alarm\nnorth,1,100\nsouth,3,100\n"
                                 "north,1,200\nsouth,3,200\nsouth,5,100\nsouth,5,200\n");
    await_true(
        has_text(sql(s, "SPARQL { SELECT ?s { [] braid:query query:seen ; braid:source ?s } }"), "stream:south"));
    assert_contains(sql(s, "SHOW HISTORY"), "c.n <> 4");
}

static void test_a_query_takes_its_state_to_another_process(void **state)
{
    server *s = *state;
    start_cameras(state, "");
    send_first_rows(s);
    assert_null(strstr(sql(s, "CREATE OR REPLACE QUERY seen WITH (process = 'eyes')" SEEN), "reset"));
    assert_string_equal(server_fact(s, "queries", "seen", "process"), "\"eyes\"");
    server_kill_worker(s, "eyes");
    server_reconnect(s);
    sql(s, "INSERT INTO north VALUES (2)");
    assert_null(strstr(sql(s, "CREATE OR REPLACE QUERY seen" SEEN), "reset"));
    collector *rows = collect(s, "seen");
    sql(s, "INSERT INTO alarms VALUES (200)");
    flush(s);
    assert_string_equal(collected(rows), "north,1,200\nnorth,2,200\n");
}

static void test_an_open_window_moves_unless_it_changes(void **state)
{
    static const char query[] = "CREATE OR REPLACE QUERY q WITH (process = '%s') AS SELECT %s FROM "
                                "TUMBLE(s, ts, INTERVAL '10' SECOND) JOIN t ON t.k = 1 GROUP BY window_end";
    const server *s = server_start(state, "");
    sql(s, "CREATE STREAM s (n BIGINT, ts AS to_timestamp(n), WATERMARK FOR ts AS ts);"
           "CREATE TABLE t (k BIGINT PRIMARY KEY); INSERT INTO t VALUES (1)");
    sql(s, text_of(query, "main", "sum(n) AS total"));
    collector *rows = collect(s, "q");
    sql(s, "INSERT INTO s VALUES (1), (11), (12)");
    assert_null(strstr(sql(s, text_of(query, "other", "sum(n) AS total")), "reset"));
    sql(s, "INSERT INTO s VALUES (2), (13), (21)");
    assert_contains(sql(s, text_of(query, "main", "max(n) AS total")), "state of \"q\" was reset");
    sql(s, "INSERT INTO s VALUES (22), (31)");
    flush(s);
    assert_string_equal(collected(rows), "1\n36\n22\n");
}

static void test_a_file_that_nothing_reads_is_shown_as_waiting(void **state)
{
    const server *s = server_start(state, "");
    const char *path = put_file("unread.csv", "n\n1\n");
    sql(s, text_of("CREATE STREAM f WITH (path = '%s')", path));
    await_rows(s, "SHOW STREAMS", text_of("f,waiting,0,%s\n", path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_a_rewritten_join_on_a_chosen_source_survives_crashes_in_a_second_process),
        server_test(test_a_query_takes_its_state_to_another_process),
        server_test(test_an_open_window_moves_unless_it_changes),
        server_test(test_a_file_that_nothing_reads_is_shown_as_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
