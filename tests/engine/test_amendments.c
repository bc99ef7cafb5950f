// A catalog that is changed by amendments, in the engine that drafts them and in one that follows, across a crash.
#include "restarts.h"

#include <stdio.h>

#define SLOW "SET checkpoint_interval = '1 hour';"
#define STREAMS SLOW "CREATE STREAM logged (v BIGINT) WITH (durable = true); CREATE STREAM loose (v BIGINT);"

typedef struct {
    gateway leader, follower;
} pair;

static int set_up(void **state)
{
    static pair both;
    static unsigned count;
    static char names[2][32];
    (void)snprintf(names[0], sizeof names[0], "leader%u", ++count);
    (void)snprintf(names[1], sizeof names[1], "follower%u", count);
    both = (pair){0};
    gateway_open(&both.leader, names[0]);
    gateway_open(&both.follower, names[1]);
    rig *leader = both.leader.engine;
    assert_ok(braid_runtime_open_ledger(leader->runtime, &leader->error), leader->error);
    *state = &both;
    return 0;
}

static int tear_down(void **state)
{
    pair *both = *state;
    gateway_close(&both->leader);
    gateway_close(&both->follower);
    return 0;
}

// Make the leader's changes durable in both, as a server does. Gives whether the follower needed a checkpoint.
static bool spread(pair *both)
{
    rig *leader = both->leader.engine, *follower = both->follower.engine;
    braid_buffer draft = {.memory = &leader->memory};
    braid_error error;
    bool owes_checkpoint;
    assert_ok(braid_runtime_draft_amendment(leader->runtime, &draft, &error), error);
    assert_ok(braid_runtime_amend(follower->runtime, draft.bytes, draft.length, &owes_checkpoint, &error), error);
    assert_ok(braid_runtime_ratify(leader->runtime, draft.bytes, draft.length, &error), error);
    assert_ok(braid_runtime_commit(follower->runtime, &error), error);
    assert_ok(braid_runtime_commit(leader->runtime, &error), error);
    braid_buffer_fini(&draft);
    return owes_checkpoint;
}

static void push(gateway *g, const char *stream, int64_t value)
{
    gateway_push(g, stream, &(braid_value){.integer = value});
}

static void test_a_checkpoint_may_fall_between_the_statements_of_an_amendment(void **state)
{
    pair *both = *state;
    gateway *leader = &both->leader;
    run(leader->engine, STREAMS "CREATE QUERY q AS SELECT v FROM logged WHERE v > 1");
    spread(both);
    run(leader->engine, "CREATE OR REPLACE QUERY q AS SELECT v FROM logged WHERE v > 2");
    assert_ok(braid_runtime_checkpoint(leader->engine->runtime, &leader->engine->error), leader->engine->error);
    run(leader->engine, "CREATE OR REPLACE QUERY q AS SELECT v FROM logged WHERE v > 3");
    assert_false(spread(both));
    gateway_crash(leader);
    assert_string_equal(run(leader->engine, "SPARQL { SELECT ?test { ?f braid:predicate ?test } }"), "v > 3\n");
}

// The leader has no hosting, so its own sink would share the follower's file. The follower alone is given one.
static void swap_source_and_crash(pair *both, const char *from, const char *to)
{
    gateway *follower = &both->follower;
    const char *path = must(scratch_path(from));
    run(both->leader.engine, STREAMS "CREATE QUERY q AS SELECT v FROM %s", from);
    spread(both);
    run(follower->engine, "CREATE SINK k FROM q WITH (path = '%s', format = 'csv')", path);
    push(follower, from, 1);
    run(both->leader.engine, "CREATE OR REPLACE QUERY q AS SELECT v FROM %s", to);
    spread(both);
    push(follower, to, 2);
    gateway_crash(follower);
    push(follower, to, 3);
    assert_string_equal(read_whole_file(&follower->engine->arena, path, NULL), "v\n1\n2\n3\n");
}

static void test_a_sink_doubles_no_row_once_its_query_reads_a_durable_stream(void **state)
{
    swap_source_and_crash(*state, "loose", "logged");
}

static void test_a_sink_loses_no_row_once_its_query_reads_a_stream_that_is_not_logged(void **state)
{
    swap_source_and_crash(*state, "logged", "loose");
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(test_a_checkpoint_may_fall_between_the_statements_of_an_amendment),
        pair_test(test_a_sink_doubles_no_row_once_its_query_reads_a_durable_stream),
        pair_test(test_a_sink_loses_no_row_once_its_query_reads_a_stream_that_is_not_logged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
