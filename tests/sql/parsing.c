#include "parsing.h"

static braid_memory memory;
braid_arena test_arena = {.memory = &memory};

int clear_arena(BRAID_UNUSED void **state)
{
    braid_arena_fini(&test_arena);
    test_arena = (braid_arena){.memory = &memory};
    return 0;
}

static const char *finish(braid_buffer *buffer)
{
    const char *text = must(braid_arena_print(&test_arena, "%s", braid_buffer_string(buffer)));
    braid_buffer_fini(buffer);
    return text;
}

const braid_sql_expr *expr_of(const char *text)
{
    const braid_sql_expr *expr;
    braid_error error;
    if (braid_sql_parse_expr(text, strlen(text), &test_arena, &expr, &error) != BRAID_OK)
        stop_test("%s: %u: %s", text, error.column, error.message);
    return must(expr);
}

const char *sql_of(const braid_sql_expr *expr)
{
    braid_buffer out = {.memory = &memory};
    braid_sql_print_expr(&out, must(expr));
    return finish(&out);
}

const braid_sql_statement *statement_of(const char *text)
{
    braid_sql_script script = {.text = text, .length = strlen(text)};
    const braid_sql_statement *statement;
    braid_error error;
    if (braid_sql_parse_next(&script, &test_arena, &statement, &error) != BRAID_OK)
        stop_test("%.200s: %u: %s", text, error.column, error.message);
    return must(statement);
}

braid_status parse_script(const char *text, size_t length, braid_arena *arena, braid_error *error)
{
    braid_sql_script script = {.text = text, .length = length};
    const braid_sql_statement *statement;
    do
        BRAID_TRY(braid_sql_parse_next(&script, arena, &statement, error));
    while (statement);
    return BRAID_OK;
}

const char *repeated(const char *head, const char *before, const char *middle, const char *after, size_t count)
{
    braid_buffer out = {.memory = &memory};
    braid_buffer_add_string(&out, head);
    for (size_t i = 0; i < count; i++)
        braid_buffer_add_string(&out, before);
    braid_buffer_add_string(&out, middle);
    for (size_t i = 0; i < count; i++)
        braid_buffer_add_string(&out, after);
    return finish(&out);
}
