/// What the parser's tests share: an arena for each test, and parsing that is expected to succeed or to fail.
#pragma once

#include "sql/sql.h"
#include "tests/support/support.h"

/// Emptied by clear_arena(), which PARSER_TEST runs after each test.
extern braid_arena test_arena;
int clear_arena(void **state);
#define PARSER_TEST(test) cmocka_unit_test_teardown(test, clear_arena)

const braid_sql_expr *expr_of(const char *text);
const char *sql_of(const braid_sql_expr *expr);

/// The first statement of the text.
const braid_sql_statement *statement_of(const char *text);

/// Parse every statement, and give the first failure.
braid_status parse_script(const char *text, size_t length, braid_arena *arena, braid_error *error);

/// `head`, then `count` times `before`, then `middle`, then `count` times `after`.
const char *repeated(const char *head, const char *before, const char *middle, const char *after, size_t count);
