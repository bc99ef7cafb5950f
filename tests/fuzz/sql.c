// SQL: parsed, bound, planned and run on a few rows. The first byte chooses between finite and live streams.
#include "sql/sql.h"
#include "stage.h"

static void check_reprinting(const braid_sql_expr *expr, braid_arena *arena)
{
    braid_buffer text = {.memory = arena->memory};
    const braid_sql_expr *again;
    braid_error error;
    braid_sql_print_expr(&text, expr);
    const braid_status status = braid_sql_parse_expr(text.bytes, text.length, arena, &again, &error);
    if (status != BRAID_ERR_LIMIT && (status != BRAID_OK || !braid_sql_expr_same(expr, again)))
        stop_test("an expression is printed as %s, which is another", braid_buffer_string(&text));
    braid_buffer_fini(&text);
}

static void check_expressions(const braid_sql_query *query, braid_arena *arena)
{
    for (size_t i = 0; i < query->items.count; i++)
        if (query->items.items[i].expr->kind != BRAID_SQL_STAR)
            check_reprinting(query->items.items[i].expr, arena);
    if (query->where)
        check_reprinting(query->where, arena);
}

// Whether it starts with a statement. Most inputs do not, and an engine would be wasted on them.
static bool check_syntax(braid_scan text)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    braid_sql_script script = {.text = text.next, .length = size_of(text)};
    const braid_sql_statement *statement;
    braid_error error;
    size_t count = 0;
    for (; check_outcome(braid_sql_parse_next(&script, &arena, &statement, &error), &error) && statement; count++)
        if (statement->query)
            check_expressions(statement->query, &arena);
    braid_arena_fini(&arena);
    return count;
}

static void describe_plans(braid_runtime *runtime)
{
    braid_memory memory = {0};
    braid_buffer text = {.memory = &memory};
    for (braid_plans_format format = BRAID_PLANS_TEXT; format <= BRAID_PLANS_DOT; format++)
        braid_runtime_describe_plans(runtime, format, &text);
    braid_buffer_fini(&text);
}

static void run_script(braid_runtime_mode mode, braid_scan text)
{
    braid_runtime *runtime = must(stage_open(mode, NULL));
    braid_error error;
    assert_true(stage_run(runtime, STAGE_SCRIPT, strlen(STAGE_SCRIPT)));
    if (stage_run(runtime, text.next, size_of(text))) {
        stage_listen(runtime);
        stage_feed(runtime, 0, 7);
        describe_plans(runtime);
        stage_end(runtime);
        if (mode == BRAID_SCRIPTED)
            (void)check_outcome(braid_runtime_run(runtime, NULL, NULL, &error), &error);
    }
    braid_runtime_free(runtime);
}

void fuzz_sql(braid_scan input)
{
    const braid_runtime_mode mode = take_choice(&input, 2) ? BRAID_EMBEDDED : BRAID_SCRIPTED;
    if (!check_syntax(input))
        return;
    (void)stage_folder();
    confine(NULL);
    run_script(mode, input);
    release_from_confinement();
}
