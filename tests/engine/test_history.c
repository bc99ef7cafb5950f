// SHOW HISTORY, and its saved form.
#include "rig.h"

#include "engine/inside.h"

#define STREAM "CREATE STREAM s (k BIGINT)"
#define COUNTS "CREATE QUERY q AS SELECT count(*) AS n FROM s EMIT CHANGES"
#define SUMS "CREATE OR REPLACE QUERY q AS SELECT sum(k) AS n FROM s EMIT CHANGES"
#define FACT "SPARQL { INSERT DATA { stream:s rdfs:label 'main' } }"

static void test_each_change_is_listed_and_nothing_else(void **state)
{
    static const char *const lines[] = {
        "1,0," STREAM ",made stream s,", "\n2,0," COUNTS ",made query q,", "\n3,7," SUMS ",changed query q,",
        ",q: Aggregate count(*)",
        "\n4,7," FACT ",,1,0,\n5,7,PAUSE QUERY q,paused query q,0,0,\n6,7,DROP QUERY q,dropped query q,0,"};
    rig *r = *state;
    run(r, STREAM ";" COUNTS "; INSERT INTO s VALUES (1); SELECT 1; EXPLAIN SELECT k FROM s; SHOW QUERIES");
    pass_time(r, 7 * BRAID_SECOND_US);
    run(r, SUMS ";" SUMS ";" FACT ";" FACT "; PAUSE QUERY q; PAUSE QUERY q; DROP QUERY q");
    const char *history = run(r, "SHOW HISTORY");
    for (size_t i = 0; i < BRAID_COUNT(lines); i++)
        assert_contains(history, lines[i]);
}

static void test_it_keeps_the_last_thousand(void **state)
{
    rig *r = *state;
    for (int i = 1; i <= 1002; i++)
        run(r, "SPARQL { INSERT DATA { <urn:a> <urn:b> %d } }", i);
    const char *history = run(r, "SHOW HISTORY");
    assert_memory_equal(history, "3,0,", 4);
    assert_contains(history, "\n1002,0,SPARQL { INSERT DATA { <urn:a> <urn:b> 1002 } },,1,0,\n");
}

static void test_a_long_statement_is_cut_between_characters(void **state)
{
    rig *r = *state;
    const char *text = "";
    for (int i = 0; i < 300; i++)
        text = must(braid_arena_print(&r->arena, "%s€", text));
    for (int shift = 1; shift <= 3; shift++)
        run(r, "SPARQL { INSERT DATA { <urn:a> <urn:b> '%*s%s' } }", shift, "", text);
    const char *history = run(r, "SHOW HISTORY");
    assert_true(braid_utf8_valid(history, strlen(history)));
    assert_contains(history, "€...,,1,0,\n");
}

static void test_it_is_saved_and_restored_whole_or_not_at_all(void **state)
{
    rig *r = *state, *other = rig_open((braid_runtime_options){0});
    braid_runtime *runtime = other->runtime;
    braid_buffer saved = {.memory = &r->memory};
    const char *history = run(r, STREAM ";" FACT "; SHOW HISTORY");
    braid_history_save(&r->runtime->history, 0, &saved);
    for (size_t length = 0; length <= saved.length; length++) {
        braid_snapshot in = {saved.bytes, saved.bytes + length, false};
        assert_int_equal(braid_history_restore(&runtime->history, &runtime->memory, &in),
                         length < saved.length ? BRAID_ERR_DATA : BRAID_OK);
        assert_string_equal(run(other, "SHOW HISTORY"), length < saved.length ? "" : history);
    }
    assert_contains(run(other, STREAM "; SHOW HISTORY"), "\n3,0," STREAM);
    braid_buffer_fini(&saved);
    rig_close(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_each_change_is_listed_and_nothing_else),
        rig_test(test_it_keeps_the_last_thousand),
        rig_test(test_a_long_statement_is_cut_between_characters),
        rig_test(test_it_is_saved_and_restored_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
