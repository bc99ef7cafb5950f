// Turning a condition into the steps of a sieve.
#include "sieve.h"

#include "shapes.h"

enum { NO_STEP = -1 };

typedef struct {
    size_t varying_input;
    size_t count;
    braid_sieve_step steps[SIEVE_STEPS];
} compiler;

static bool varies(const compiler *program, const braid_expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++)
        if (varies(program, expr->arguments[i]))
            return true;
    return expr->kind == BRAID_EXPR_COLUMN || (expr->kind == BRAID_EXPR_FIELD && expr->input == program->varying_input);
}

static int add_step(compiler *program, braid_sieve_action action, int left, int right, const braid_expr *expr)
{
    if (left == NO_STEP || right == NO_STEP || program->count == SIEVE_STEPS)
        return NO_STEP;
    program->steps[program->count] = (braid_sieve_step){action, (uint8_t)left, (uint8_t)right, .expr = expr};
    return (int)program->count++;
}

// The action for an operator or function over numbers; STEP_UNKNOWN if there is none.
static braid_sieve_action action_of(const braid_expr *expr)
{
    static const struct {
        const char *name;
        size_t argument_count;
        braid_sieve_action on_integers, on_reals;
    } actions[] = {
        {"+", 2, STEP_ADD_INTEGERS, STEP_ADD_REALS},           {"-", 2, STEP_SUBTRACT_INTEGERS, STEP_SUBTRACT_REALS},
        {"*", 2, STEP_MULTIPLY_INTEGERS, STEP_MULTIPLY_REALS}, {"/", 2, STEP_DIVIDE_INTEGERS, STEP_DIVIDE_REALS},
        {"-", 1, STEP_NEGATE_INTEGER, STEP_NEGATE_REAL},       {"abs", 1, STEP_INTEGER_MAGNITUDE, STEP_REAL_MAGNITUDE},
        {"sqrt", 1, STEP_UNKNOWN, STEP_SQUARE_ROOT},           {"=", 2, STEP_INTEGERS_EQUAL, STEP_REALS_EQUAL},
        {"<>", 2, STEP_INTEGERS_DIFFER, STEP_REALS_DIFFER},    {"<", 2, STEP_INTEGER_LESS, STEP_REAL_LESS},
        {">", 2, STEP_INTEGER_LESS, STEP_REAL_LESS},           {"<=", 2, STEP_INTEGER_AT_MOST, STEP_REAL_AT_MOST},
        {">=", 2, STEP_INTEGER_AT_MOST, STEP_REAL_AT_MOST},
    };
    if (!expr->builtin || expr->builtin->body || !expr->argument_count)
        return STEP_UNKNOWN;
    if (expr->kind == BRAID_EXPR_CAST)
        return expr->type == DOUBLE ? STEP_TO_REAL : STEP_UNKNOWN;
    for (size_t i = 0; i < BRAID_COUNT(actions); i++)
        if (expr->argument_count == actions[i].argument_count && strcmp(expr->name, actions[i].name) == 0)
            return expr->arguments[0]->type == DOUBLE ? actions[i].on_reals : actions[i].on_integers;
    return STEP_UNKNOWN;
}

static int compile_number(compiler *program, const braid_expr *expr);

static int compile_operation(compiler *program, const braid_expr *expr)
{
    const braid_sieve_action action = action_of(expr);
    if (action == STEP_UNKNOWN)
        return NO_STEP;
    const int left = compile_number(program, expr->arguments[0]);
    const int right = left == NO_STEP || expr->argument_count == 1 ? left : compile_number(program, expr->arguments[1]);
    if (right == NO_STEP)
        return NO_STEP;
    const bool computed = program->steps[left].action > STEP_FIXED || program->steps[right].action > STEP_FIXED;
    if (braid_expr_is_comparison(expr) && expr->arguments[0]->type == DOUBLE && computed)
        add_step(program, STEP_CHECK_FINITE, left, right, NULL);
    const bool mirrored = expr->kind == BRAID_EXPR_GREATER || expr->kind == BRAID_EXPR_GREATER_EQUAL;
    const int step = add_step(program, action, mirrored ? right : left, mirrored ? left : right, expr);
    return expr->type == TIMESTAMP && add_step(program, STEP_CHECK_TIME, step, step, NULL) == NO_STEP ? NO_STEP : step;
}

static int compile_number(compiler *program, const braid_expr *expr)
{
    if (expr->type == BOOLEAN || braid_type_has_bytes(expr->type))
        return NO_STEP;
    for (size_t i = 0; i < program->count; i++)
        if (program->steps[i].expr && braid_expr_same(program->steps[i].expr, expr))
            return (int)i;
    if (!varies(program, expr))
        return add_step(program, STEP_FIXED, 0, 0, expr);
    if (expr->kind == BRAID_EXPR_WRAP)
        return compile_number(program, expr->arguments[0]);
    return expr->kind == BRAID_EXPR_FIELD ? add_step(program, STEP_LANE, 0, 0, expr) : compile_operation(program, expr);
}

static int compile_condition(compiler *program, const braid_expr *expr);

static int compile_connective(compiler *program, const braid_expr *expr)
{
    const braid_sieve_action action = expr->kind == BRAID_EXPR_AND ? STEP_AND : STEP_OR;
    int step = compile_condition(program, expr->arguments[0]);
    for (size_t i = 1; i < expr->argument_count && step != NO_STEP; i++)
        step = add_step(program, action, step, compile_condition(program, expr->arguments[i]), NULL);
    return step;
}

static int compile_condition(compiler *program, const braid_expr *expr)
{
    if (!varies(program, expr))
        return add_step(program, STEP_FIXED_MASK, 0, 0, expr);
    if (expr->kind == BRAID_EXPR_WRAP)
        return compile_condition(program, expr->arguments[0]);
    const size_t before = program->count;
    const bool is_connective = expr->kind == BRAID_EXPR_AND || expr->kind == BRAID_EXPR_OR;
    const int step = is_connective ? compile_connective(program, expr) : compile_operation(program, expr);
    if (step != NO_STEP)
        return step;
    program->count = before;
    return braid_expr_never_fails(expr) ? add_step(program, STEP_UNKNOWN, 0, 0, expr) : NO_STEP;
}

// Whether a step's mask can tell one candidate from another.
static bool discriminates(const compiler *program, size_t at)
{
    const braid_sieve_step *step = &program->steps[at];
    if (step->action == STEP_AND || step->action == STEP_OR) {
        const bool left = discriminates(program, step->left), right = discriminates(program, step->right);
        const bool vacuous = step->action == STEP_OR && (program->steps[step->left].action == STEP_UNKNOWN ||
                                                         program->steps[step->right].action == STEP_UNKNOWN);
        return (left || right) && !vacuous;
    }
    return step->action != STEP_UNKNOWN && step->action != STEP_FIXED_MASK;
}

braid_status braid_sieve_new(braid_arena *arena, const braid_expr *condition, size_t varying_input,
                             braid_lane_finder *find_lane, void *user, const braid_sieve **out)
{
    compiler program = {.varying_input = varying_input};
    *out = NULL;
    if (condition->traits || compile_condition(&program, condition) == NO_STEP ||
        !discriminates(&program, program.count - 1))
        return BRAID_OK;
    for (braid_sieve_step *step = program.steps; step < program.steps + program.count; step++) {
        step->lane = step->action == STEP_LANE ? find_lane(step->expr->index, user) : 0;
        if (step->lane == SIZE_MAX)
            return BRAID_OK;
    }
    braid_sieve *sieve = braid_arena_take(arena, sizeof *sieve + program.count * sizeof *program.steps);
    if (!sieve)
        return BRAID_ERR_NO_MEMORY;
    sieve->count = program.count;
    memcpy(sieve->steps, program.steps, program.count * sizeof *program.steps);
    *out = sieve;
    return BRAID_OK;
}
