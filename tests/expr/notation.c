#include "notation.h"

#include <float.h>
#include <stdlib.h>

int open_workshop(void **state)
{
    *state = calloc(1, sizeof(workshop));
    workshop *shop = must(*state);
    shop->arena.memory = &shop->memory;
    shop->builder = (braid_builder){.arena = &shop->arena, .error = &shop->error};
    shop->eval = (braid_eval){.scratch = &shop->arena, .error = &shop->error};
    return 0;
}

int close_workshop(void **state)
{
    workshop *shop = *state;
    braid_arena_fini(&shop->arena);
    free(shop);
    return 0;
}

typedef struct {
    char text[32];
} word;

static word read_word(const char **cursor)
{
    word read = {{0}};
    *cursor += strspn(*cursor, " ");
    const size_t length = strcspn(*cursor, " )");
    assert_in_range(length, 1, sizeof read.text - 1);
    memcpy(read.text, *cursor, length);
    *cursor += length;
    return read;
}

static braid_type type_of_letter(char letter)
{
    static const char letters[] = "?bidtvs";
    return (braid_type)((const char *)must(strchr(letters, letter)) - letters);
}

static const braid_expr *read_atom(const braid_builder *builder, const char *text)
{
    braid_value value = {0};
    if (braid_integer_parse(text, strlen(text), &value.integer))
        return braid_build_constant(builder, BRAID_TYPE_BIGINT, value);
    if (braid_real_parse(text, strlen(text), &value.real))
        return braid_build_constant(builder, BRAID_TYPE_DOUBLE, value);
    if (braid_name_equal(text, "null"))
        return braid_build_null(builder, BRAID_TYPE_NULL);
    if (braid_name_equal(text, "true") || braid_name_equal(text, "false"))
        return braid_build_constant(builder, BRAID_TYPE_BOOLEAN, braid_integer(text[0] == 't'));
    if (text[1] == '.')
        return braid_build_field(builder, type_of_letter(text[2]), (size_t)(text[0] - '0'), (size_t)(text[3] - '0'));
    return braid_build_column(builder, type_of_letter(text[0]), (size_t)(text[1] - '0'));
}

static const braid_expr *apply(const braid_builder *builder, const char *name, const braid_expr **trees, size_t count)
{
    if (braid_name_equal(name, "and") || braid_name_equal(name, "or"))
        return (name[0] == 'a' ? braid_build_and : braid_build_or)(builder, trees, count);
    if (braid_name_equal(name, "not"))
        return braid_build_not(builder, trees[0]);
    if (braid_name_equal(name, "is-null"))
        return braid_build_is_null(builder, trees[0]);
    if (braid_name_equal(name, "is-true") || braid_name_equal(name, "is-false"))
        return braid_build_is(builder, trees[0], name[3] == 't');
    if (braid_name_equal(name, "is-distinct"))
        return braid_build_is_distinct(builder, trees[0], trees[1]);
    if (braid_name_equal(name, "between"))
        return braid_build_between(builder, trees[0], trees[1], trees[2]);
    if (braid_name_equal(name, "in") || braid_name_equal(name, "case-of"))
        return (name[0] == 'i' ? braid_build_in : braid_build_case_of)(builder, trees[0], trees + 1, count - 1);
    if (braid_name_equal(name, "case"))
        return braid_build_case(builder, trees, count);
    return braid_build_call(builder, name, trees, count);
}

static const braid_expr *read_tree(const braid_builder *builder, const char **cursor);

static const braid_expr *read_conversion(const braid_builder *builder, const char *name, const char **cursor)
{
    const braid_expr *operand = read_tree(builder, cursor);
    const braid_type type = braid_type_named(read_word(cursor).text);
    ++*cursor;
    if (name[0] == 'a')
        return braid_build_assign(builder, operand, type, "c");
    return (name[0] == 't' ? braid_build_try_cast : braid_build_cast)(builder, operand, type);
}

static const braid_expr *read_tree(const braid_builder *builder, const char **cursor)
{
    *cursor += strspn(*cursor, " ");
    if (**cursor == '\'') {
        const char *start = *cursor + 1, *end = must(strchr(start, '\''));
        *cursor = end + 1;
        return braid_build_literal(builder, start, (size_t)(end - start));
    }
    if (**cursor != '(')
        return read_atom(builder, read_word(cursor).text);
    ++*cursor;
    const word name = read_word(cursor);
    if (strstr(name.text, "cast") || braid_name_equal(name.text, "assign"))
        return read_conversion(builder, name.text, cursor);
    const braid_expr *arguments[16] = {0};
    size_t count = 0;
    while (**cursor != ')' && count < BRAID_COUNT(arguments))
        arguments[count++] = read_tree(builder, cursor);
    ++*cursor;
    return apply(builder, name.text, arguments, count);
}

const braid_expr *try_tree(const braid_builder *builder, const char *text)
{
    return read_tree(builder, &text);
}

const braid_expr *tree(workshop *shop, const char *text)
{
    const braid_expr *built = try_tree(&shop->builder, text);
    if (!built)
        stop_test("%s: %s", text, shop->error.message);
    return built;
}

const char *spell(workshop *shop, braid_type type, braid_value value)
{
    if (braid_failed(value))
        return must(braid_arena_print(&shop->arena, "fails: %s", shop->error.message));
    if (type == BRAID_TYPE_DOUBLE && !value.is_null && !isfinite(value.real))
        return isnan(value.real) ? "NaN" : value.real > 0 ? "Infinity" : "-Infinity";
    braid_buffer out = {.memory = &shop->memory};
    braid_value_print_json(&out, type, value);
    const char *text = must(braid_arena_string(&shop->arena, out.bytes, out.length));
    braid_buffer_fini(&out);
    return text;
}

void check_examples(workshop *shop, const example *examples, size_t count)
{
    size_t wrong = 0;
    for (const example *each = examples; each < examples + count; each++) {
        const braid_expr *built = try_tree(&shop->builder, each->text);
        const char *outcome = built ? spell(shop, built->type, braid_expr_evaluate(built, &shop->eval))
                                    : must(braid_arena_print(&shop->arena, "refused: %s%s%s", shop->error.message,
                                                             shop->error.hint[0] ? ". " : "", shop->error.hint));
        if (strcmp(outcome, each->outcome) != 0) {
            print_error("%s\n  gives  %s\n  wanted %s\n", each->text, outcome, each->outcome);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

braid_value awkward_value(uint64_t *seed, braid_type type)
{
    static const int64_t integers[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX, 1LL << 32, -(1LL << 31), (1LL << 53) + 1};
    static const int64_t times[] = {BRAID_FIRST_TIME_US, BRAID_LAST_TIME_US};
    static const double reals[] = {NAN,      -NAN,         INFINITY, -INFINITY, DBL_MAX,
                                   -DBL_MAX, DBL_TRUE_MIN, 1e-200,   1e200,     -0.0};
    const int64_t small = (int64_t)random_below(seed, 7) - 3;
    const size_t choice = random_below(seed, 12);
    if (choice == 0)
        return (braid_value){.integer = (int64_t)random_next(seed), .is_null = 1};
    if (type == BRAID_TYPE_DOUBLE)
        return braid_real(choice < 4 ? reals[random_below(seed, BRAID_COUNT(reals))] : (double)small / 2);
    if (type == BRAID_TYPE_TIMESTAMP)
        return braid_integer(choice < 4 ? times[random_below(seed, BRAID_COUNT(times))] : small);
    return braid_integer(choice < 4 ? integers[random_below(seed, BRAID_COUNT(integers))] : small);
}
