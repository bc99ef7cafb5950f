// Computed columns, watermarks, INSERT's values, DELETE's condition and the circuits of tables.
#include "world.h"

static const braid_field read_fields[] = {{"n", BRAID_TYPE_BIGINT}, {"word", BRAID_TYPE_TEXT}};
static const braid_schema read_schema = {read_fields, 2};

#define COMPUTED \
    "CREATE STREAM s (n BIGINT, a AS once(n), b AS a + a + _row, word TEXT, c AS 100 / b, ts AS to_timestamp(c))"

static braid_status count_call(const braid_value *arguments, braid_value *result, void *user,
                               BRAID_UNUSED braid_error *error)
{
    ++*(int *)user;
    *result = arguments[0];
    return BRAID_OK;
}

typedef struct {
    braid_step base;
    braid_value row[8];
    size_t rows, rejects;
} collector;

static braid_status collect(braid_step *step, const braid_batch *batch)
{
    collector *self = (collector *)step;
    braid_columns_gather(batch->columns, BRAID_COUNT(self->row), braid_batch_at(batch, 0), self->row);
    self->rows += batch->count;
    return BRAID_OK;
}

static braid_status count_reject(braid_step *step, BRAID_UNUSED const braid_stamp *stamp,
                                 BRAID_UNUSED braid_reject_reason reason, BRAID_UNUSED const char *detail)
{
    ((collector *)step)->rejects++;
    return BRAID_OK;
}

static void test_computed_columns_use_earlier_ones_and_are_evaluated_once(void **state)
{
    world *w = *state;
    int calls = 0;
    braid_registry registry = {.arena.memory = &w->memory};
    const braid_function once = {.size = sizeof once,
                                 .name = "once",
                                 .argument_types = &read_fields[0].type,
                                 .argument_count = 1,
                                 .call = count_call,
                                 .user = &calls,
                                 .result_type = BRAID_TYPE_BIGINT};
    assert_ok(braid_registry_add(&registry, &once, &w->error), w->error);
    braid_builder builder = builder_of(w);
    builder.registry = &registry;
    braid_shape shape;
    assert_ok(braid_plan_shape(&builder, parse(w, COMPUTED), read_schema, &shape), w->error);
    assert_string_equal(columns_of(w, shape.schema), "n BIGINT, a BIGINT, b BIGINT, word TEXT, c BIGINT, ts TIMESTAMP");
    assert_int_equal(shape.time_column, 5);
    assert_int_equal(shape.places[1], 3);
    assert_true(shape.needed[0] && !shape.needed[1]);

    const braid_value rows[][4] = {{braid_integer(-1), braid_string("x"), braid_integer(2), braid_integer(77)},
                                   {braid_integer(11), braid_string("y"), braid_integer(3), braid_integer(78)}};
    braid_column columns[4];
    braid_columns_view(columns, 4, rows[0], 4);
    braid_turn turn = {.scratch.memory = &w->memory};
    collector out = {.base = {&turn, collect, count_reject}};
    const braid_batch batch = {2, NULL, columns, (const braid_stamp[]){{.sequence = 1}, {.sequence = 2}}};
    assert_int_equal(shape.compute->class->process(shape.compute, 0, &batch, &out.base), BRAID_OK);
    assert_true(out.rows == 1 && out.rejects == 1 && calls == 2);
    assert_int_equal(out.row[2].integer, 25);
    assert_int_equal(out.row[3].bytes[0], 'y');
    assert_int_equal(out.row[5].integer, 4 * BRAID_SECOND_US);
    assert_int_equal(out.row[7].integer, 78);
    braid_arena_fini(&turn.scratch);
    braid_registry_fini(&registry);
}

static void test_inferred_columns_come_before_computed_ones(void **state)
{
    world *w = *state;
    const braid_builder builder = builder_of(w);
    braid_shape shape;
    assert_ok(
        braid_plan_shape(&builder, parse(w, "CREATE STREAM s (m AS n + 1) WITH (path = 'a')"), read_schema, &shape),
        w->error);
    assert_string_equal(columns_of(w, shape.schema), "n BIGINT, word TEXT, m BIGINT");
    assert_int_equal(shape.time_column, 3 + BRAID_HIDDEN_TIME);
    const char *marked = "CREATE STREAM s (WATERMARK FOR _time AS _time - INTERVAL '1' SECOND) WITH (path = 'a')";
    assert_ok(braid_plan_shape(&builder, parse(w, marked), read_schema, &shape), w->error);
    assert_null(shape.compute);
    assert_int_equal(shape.time_column, 2 + BRAID_HIDDEN_TIME);
    assert_int_equal(shape.delay_us, BRAID_SECOND_US);
}

static void test_bad_shapes(void **state)
{
    world *w = *state;
    static const char *const cases[][2] = {
        {"CREATE STREAM s (a AS later, later AS n)", "no column \"later\""},
        {"CREATE STREAM s (word AS n)", "already has"},
        {"CREATE STREAM s (a AS sum(n))", "computed column"},
        {"CREATE STREAM s (WATERMARK FOR n AS n)", "needs a TIMESTAMP"},
        {"CREATE STREAM s (WATERMARK FOR ts AS ts)", "no column \"ts\""},
    };
    const braid_builder builder = builder_of(w);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        braid_shape shape;
        assert_int_not_equal(braid_plan_shape(&builder, parse(w, cases[i][0]), read_schema, &shape), BRAID_OK);
        assert_contains(w->error.message, cases[i][1]);
        assert_int_equal(w->error.line, 1);
    }
}

static const braid_sql_expr *expression(world *w, const char *text)
{
    const braid_sql_expr *expr;
    assert_ok(braid_sql_parse_expr(text, strlen(text), &w->arena, &expr, &w->error), w->error);
    return expr;
}

static void test_values(void **state)
{
    world *w = *state;
    static const struct {
        const char *text;
        braid_type type;
        const char *json; ///< NULL if it is refused.
    } cases[] = {
        {"7", BRAID_TYPE_BIGINT, "7"},
        {"7", BRAID_TYPE_TEXT, "\"7\""},
        {"7", BRAID_TYPE_DOUBLE, "7.0"},
        {"2.6", BRAID_TYPE_BIGINT, "3"},
        {"NULL", BRAID_TYPE_JSON, "null"},
        {"'2024-01-01 01:00+01'", BRAID_TYPE_TIMESTAMP, "\"2024-01-01T00:00:00Z\""},
        {"TIMESTAMP '2024-01-01'", BRAID_TYPE_TIMESTAMP, "\"2024-01-01T00:00:00Z\""},
        {"now() + INTERVAL '1' SECOND", BRAID_TYPE_TIMESTAMP, "\"1970-01-01T00:01:01Z\""},
        {"'soon'", BRAID_TYPE_TIMESTAMP, NULL},
        {"true", BRAID_TYPE_DOUBLE, NULL},
        {"1 / 0", BRAID_TYPE_BIGINT, NULL},
        {"word", BRAID_TYPE_TEXT, NULL},
    };
    const braid_builder builder = builder_of(w);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        braid_value value;
        const braid_status status = braid_plan_value(&builder, expression(w, cases[i].text),
                                                     (braid_field){"c", cases[i].type}, BRAID_MINUTE_US, &value);
        assert_int_equal(status == BRAID_OK, cases[i].json != NULL);
        if (!cases[i].json) {
            assert_int_equal(w->error.line, 1);
            continue;
        }
        braid_buffer text = {.memory = &w->memory};
        braid_value_print_json(&text, cases[i].type, value);
        assert_string_equal(keep(w, &text), cases[i].json);
    }
}

static void test_conditions(void **state)
{
    world *w = *state;
    const braid_builder builder = builder_of(w);
    const braid_relation *sites = must(w->planner.catalog.find(w, "sites"));
    const braid_value row[] = {braid_string("s1"), braid_string("north")};
    braid_column columns[2];
    braid_columns_view(columns, 2, row, 2);
    braid_eval eval = {.columns = columns, .scratch = &w->arena};
    const braid_expr *condition;
    assert_ok(braid_plan_condition(&builder, expression(w, "sites.site = 'south'"), sites, &condition), w->error);
    assert_false(braid_is_true(braid_expr_evaluate(condition, &eval)));
    assert_ok(braid_plan_condition(&builder, NULL, sites, &condition), w->error);
    assert_true(braid_is_true(braid_expr_evaluate(condition, &eval)));
    assert_int_equal(braid_plan_condition(&builder, expression(w, "cite = ''"), sites, &condition),
                     BRAID_ERR_NOT_FOUND);
}

static braid_status make_table(braid_memory *memory, void *user)
{
    world *w = user;
    const braid_relation table = {
        .kind = BRAID_SQL_TABLE,
        .name = "latest",
        .key = (const size_t[]){1},
        .key_count = 1,
        .schema = {(const braid_field[]){{"Temp", BRAID_TYPE_BIGINT}, {"sensor", BRAID_TYPE_TEXT}}, 2}};
    braid_planner planner = w->planner;
    planner.memory = memory;
    braid_compiled compiled;
    BRAID_TRY(braid_plan_table(&planner, &table, planner.catalog.find(w, "log"), &w->settings, &compiled, &w->error));
    assert_string_equal(labels_of(w, &compiled), "Project log.Temp, log.sensor\nTable latest");
    assert_string_equal(columns_of(w, compiled.relation.schema), "Temp BIGINT, sensor TEXT");
    assert_int_equal(compiled.relation.key[0], 1);
    braid_circuit_fini(&compiled.circuit);
    return BRAID_OK;
}

static void test_a_table_takes_columns_by_name(void **state)
{
    world *w = *state;
    fail_each_allocation(make_table, w);
    const braid_catalog *catalog = &w->planner.catalog;
    braid_compiled compiled;
    assert_int_equal(braid_plan_table(&w->planner, catalog->find(w, "sites"), catalog->find(w, "log"), &w->settings,
                                      &compiled, &w->error),
                     BRAID_ERR_NOT_FOUND);
    assert_contains(w->error.message, "\"log\" has no column \"site\"");
}

static braid_status make_shape(braid_memory *memory, void *statement)
{
    braid_arena arena = {.memory = memory};
    braid_error error;
    braid_shape shape;
    const braid_status status =
        braid_plan_shape(&(braid_builder){.arena = &arena, .error = &error}, statement, read_schema, &shape);
    braid_arena_fini(&arena);
    return status;
}

static void test_each_allocation_of_a_shape_may_fail(void **state)
{
    fail_each_allocation(make_shape, (void *)parse(*state, "CREATE STREAM s (a AS n + 1, b AS a * a, c AS b || word)"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_computed_columns_use_earlier_ones_and_are_evaluated_once),
        WORLD_TEST(test_inferred_columns_come_before_computed_ones),
        WORLD_TEST(test_bad_shapes),
        WORLD_TEST(test_values),
        WORLD_TEST(test_conditions),
        WORLD_TEST(test_a_table_takes_columns_by_name),
        WORLD_TEST(test_each_allocation_of_a_shape_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
