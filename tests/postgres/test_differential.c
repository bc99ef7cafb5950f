// Random queries over random rows give the same answers in Braid as in PostgreSQL.
//
// BRAID_TEST_SEED asks for another first round. A round depends on its seed alone.
// An argument, such as test_joins, picks one test.
#include "answer.h"
#include "data.h"
#include "grammar.h"
#include "server.h"

#include <stdlib.h>

enum { USUAL_ROUNDS = 6, QUERIES_IN_A_ROUND = 60, MOST_FAULTS = 12 };

typedef struct {
    PGconn *connection;
    const char *pattern;
    bool ordered;
    size_t faults, rows, rejects;
} trial;

/// NULL if the two agree on one more random query.
static const char *try_query(trial *self, braid_arena *arena, uint64_t *seed, braid_engine *engine)
{
    const dialects sql = grammar_expand(arena, seed, self->pattern);
    const answer expected = answer_of_postgres(arena, self->connection, sql.postgres);
    const answer given = answer_of_braid(arena, engine, sql.braid);
    const char *difference = answer_difference(&given, &expected, self->ordered);
    self->rows += expected.rows.count;
    self->rejects += expected.rejects;
    return difference ? must(braid_arena_print(arena, "%s\n%s", sql.braid, difference)) : NULL;
}

static void run_round(trial *self, uint64_t round)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    braid_engine *engine;
    braid_error error;
    uint64_t seed = round;
    const bool watermarked = round % 2;
    assert_ok(braid_open(NULL, &engine, &error), error);
    const char *settings = data_load(&arena, &seed, watermarked, self->connection, engine);
    for (size_t i = 0; i < QUERIES_IN_A_ROUND && self->faults < MOST_FAULTS; i++) {
        const char *fault = try_query(self, &arena, &seed, engine);
        if (fault)
            print_error("seed %llu, %s a watermark: %s;\n%s\n\n", (unsigned long long)round,
                        watermarked ? "with" : "without", settings, fault);
        self->faults += fault != NULL;
    }
    assert_int_equal(braid_close(engine), BRAID_OK);
    braid_arena_fini(&arena);
}

static trial run(trial self)
{
    const char *asked = getenv("BRAID_TEST_SEED");
    const uint64_t first = asked ? strtoull(asked, NULL, 10) : 1;
    const uint64_t rounds = rounds_of(USUAL_ROUNDS);
    for (uint64_t round = first; round < first + rounds && self.faults < MOST_FAULTS; round++)
        run_round(&self, round);
    assert_int_equal(self.faults, 0);
    assert_true(self.rows > 0);
    return self;
}

static void test_expressions_and_the_rows_that_fail_in_them(void **state)
{
    assert_true(run((trial){*state, .pattern = "$expression_query"}).rejects > 0);
}

static void test_aggregates(void **state)
{
    run((trial){*state, .pattern = "$group_query"});
}

static void test_windows(void **state)
{
    run((trial){*state, .pattern = "$window_query"});
}

static void test_over(void **state)
{
    run((trial){*state, .pattern = "$over_query"});
}

static void test_order_and_limit(void **state)
{
    run((trial){*state, .pattern = "$ordered_query", .ordered = true});
}

static void test_joins(void **state)
{
    run((trial){*state, .pattern = "$join_query"});
}

static int start(void **state)
{
    *state = server_start();
    data_prepare(*state);
    return 0;
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_expressions_and_the_rows_that_fail_in_them),
        cmocka_unit_test(test_aggregates),
        cmocka_unit_test(test_windows),
        cmocka_unit_test(test_over),
        cmocka_unit_test(test_order_and_limit),
        cmocka_unit_test(test_joins),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, start, NULL);
}
