// How far apart in time the rows of one result can be. A RANGE and a condition such as `b.ts <= a.ts + x` both bound
// the difference of two rows' times, so one matrix serves probing and eviction in both kinds of join.
#include "plan.h"

// Past any difference of two timestamps, and small enough to add without overflow.
#define FAR_US (INT64_C(1) << 60)

// `plus - minus + constant_us`, where the first two are columns that are tied to their rows' times.
typedef struct {
    const braid_expr *plus, *minus;
    int64_t constant_us;
} difference;

static braid_time_tie tie_of(const braid_join_spec *spec, const braid_expr *field)
{
    const braid_time_tie *ties = spec->inputs[field->input].ties;
    return ties ? ties[field->index] : (braid_time_tie){0};
}

static bool add_terms(const braid_join_spec *spec, const braid_expr *expr, int sign, difference *sum)
{
    if (expr->type != BRAID_TYPE_TIMESTAMP && expr->type != BRAID_TYPE_INTERVAL)
        return false;
    if (expr->kind == BRAID_EXPR_ADD || expr->kind == BRAID_EXPR_SUBTRACT)
        return add_terms(spec, expr->arguments[0], sign, sum) &&
               add_terms(spec, expr->arguments[1], expr->kind == BRAID_EXPR_ADD ? sign : -sign, sum);
    if (expr->kind == BRAID_EXPR_CONSTANT) {
        if (expr->constant.is_null || expr->constant.integer < -FAR_US || expr->constant.integer > FAR_US)
            return false;
        sum->constant_us += sign * expr->constant.integer;
        return sum->constant_us > -FAR_US && sum->constant_us < FAR_US;
    }
    const braid_expr **term = sign > 0 ? &sum->plus : &sum->minus;
    if (expr->kind != BRAID_EXPR_FIELD || *term || !tie_of(spec, expr).tied)
        return false;
    *term = expr;
    return true;
}

// Read a comparison as a difference between two inputs, set against zero.
static bool read_difference(const braid_join_spec *spec, const braid_expr *conjunct, difference *out)
{
    *out = (difference){0};
    return conjunct->kind >= BRAID_EXPR_EQUAL && conjunct->kind <= BRAID_EXPR_GREATER_EQUAL &&
           conjunct->kind != BRAID_EXPR_NOT_EQUAL && add_terms(spec, conjunct->arguments[0], 1, out) &&
           add_terms(spec, conjunct->arguments[1], -1, out) && out->plus && out->minus &&
           out->plus->input != out->minus->input;
}

bool braid_join_is_only_a_bound(const braid_join_spec *spec, const braid_expr *conjunct, braid_join_column columns[2])
{
    difference found;
    if (!read_difference(spec, conjunct, &found))
        return false;
    columns[0] = (braid_join_column){found.plus->input, found.plus->index};
    columns[1] = (braid_join_column){found.minus->input, found.minus->index};
    const braid_time_tie plus = tie_of(spec, found.plus), minus = tie_of(spec, found.minus);
    return plus.low_us == plus.high_us && minus.low_us == minus.high_us;
}

static void tighten(int64_t *bound_us, int64_t other_us)
{
    *bound_us = BRAID_MIN(*bound_us, BRAID_MAX(BRAID_MIN(other_us, FAR_US), -FAR_US));
}

// Take in `later <= earlier + slack_us`.
static void add_bound(const braid_join_spec *spec, const braid_expr *earlier, const braid_expr *later, int64_t slack_us,
                      braid_join_bounds *bounds)
{
    const int64_t high_us = tie_of(spec, earlier).high_us, low_us = tie_of(spec, later).low_us;
    if (high_us < FAR_US && low_us > -FAR_US)
        tighten(&bounds->after[earlier->input][later->input],
                braid_add_clamped(braid_add_clamped(slack_us, high_us), -low_us));
}

static void add_conjunct(const braid_join_spec *spec, const braid_expr *conjunct, braid_join_bounds *bounds)
{
    difference found;
    if (!read_difference(spec, conjunct, &found))
        return;
    const braid_expr_kind kind = conjunct->kind;
    const int64_t strict_us = kind == BRAID_EXPR_LESS || kind == BRAID_EXPR_GREATER;
    if (kind != BRAID_EXPR_GREATER && kind != BRAID_EXPR_GREATER_EQUAL)
        add_bound(spec, found.minus, found.plus, -found.constant_us - strict_us, bounds);
    if (kind != BRAID_EXPR_LESS && kind != BRAID_EXPR_LESS_EQUAL)
        add_bound(spec, found.plus, found.minus, found.constant_us - strict_us, bounds);
}

void braid_join_find_bounds(const braid_join_spec *spec, braid_join_bounds *out)
{
    const size_t count = spec->input_count;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            out->after[i][j] = i == j ? 0 : BRAID_UNBOUNDED;
            if (spec->inputs[i].keep == BRAID_KEEP_RANGE)
                tighten(&out->after[i][j], spec->inputs[i].range_us);
        }
    }
    const braid_expr *const *conjuncts;
    for (size_t i = 0, end = braid_expr_conjuncts(&spec->condition, &conjuncts); i < end; i++)
        add_conjunct(spec, conjuncts[i], out);
    for (size_t via = 0; via < count; via++)
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < count; j++)
                if (i != j && out->after[i][via] != BRAID_UNBOUNDED && out->after[via][j] != BRAID_UNBOUNDED)
                    tighten(&out->after[i][j], out->after[i][via] + out->after[via][j]);
}
