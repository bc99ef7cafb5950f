// AND goes from left to right, stops at FALSE and goes on past NULL. So a range rules a row out only if nothing before
// it can fail or have an effect; and if something after it can, the range has to hold NULL as well.
#include "cover.h"

// Past these, a part of a condition is left to be checked afterwards.
enum { MOST_RANGES = 16, MOST_STEPS = 4096 };

typedef struct {
    braid_arena *arena;
    size_t most_boxes, steps;
    bool failed;
} covering;

static const braid_range_box whole_space = {0};
static const braid_box_cover everything = {&whole_space, 1, true}, unknown = {&whole_space, 1, false},
                             nothing = {NULL, 0, true};

static void *take(covering *work, size_t size)
{
    void *piece = braid_arena_take(work->arena, size);
    work->failed |= !piece;
    work->steps++;
    return piece;
}

// ---- Ranges

// Positive if `a` reaches further down than `b`, or further up.
static int compare_lows(const braid_range *a, const braid_range *b)
{
    if (a->low.is_null || b->low.is_null)
        return !b->low.is_null - !a->low.is_null;
    const int order = braid_value_compare(a->type, b->low, a->low);
    return order ? order : b->low_is_strict - a->low_is_strict;
}

static int compare_highs(const braid_range *a, const braid_range *b)
{
    const int order = braid_value_compare(a->type, a->high, b->high);
    return order ? order : b->high_is_strict - a->high_is_strict;
}

// The least range that holds both, or what they have in common.
static braid_range combine(const braid_range *a, const braid_range *b, bool widens)
{
    const braid_range *lower = (compare_lows(a, b) > 0) == widens ? a : b;
    const braid_range *upper = (compare_highs(a, b) > 0) == widens ? a : b;
    return (braid_range){.attribute = a->attribute,
                         .type = a->type,
                         .low = lower->low,
                         .high = upper->high,
                         .low_is_strict = lower->low_is_strict,
                         .high_is_strict = upper->high_is_strict,
                         .holds_null = widens ? a->holds_null || b->holds_null : a->holds_null && b->holds_null};
}

static bool is_void(const braid_range *range)
{
    const bool is_strict = range->low_is_strict || range->high_is_strict;
    return !range->holds_null && !range->low.is_null && !range->high.is_null &&
           braid_value_compare(range->type, range->low, range->high) > -is_strict;
}

// ---- Covers

static braid_box_cover of_ranges(covering *work, const braid_range *ranges, size_t count, bool is_exact)
{
    braid_range_box *box = take(work, sizeof *box + count * sizeof *ranges);
    if (!box)
        return unknown;
    *box = (braid_range_box){memcpy(box + 1, ranges, count * sizeof *ranges), count};
    return (braid_box_cover){box, 1, is_exact};
}

// One box that holds all of a cover's, of which there are some.
static braid_box_cover hull(covering *work, braid_box_cover cover)
{
    braid_range ranges[MOST_RANGES];
    size_t count = 0;
    for (size_t i = 0; i < cover.boxes[0].count; i++) {
        const braid_range *other = &cover.boxes[0].ranges[i];
        ranges[count] = *other;
        for (size_t box = 1; other && box < cover.count; box++) {
            other = braid_range_box_find(cover.boxes[box], ranges[count].attribute);
            if (other)
                ranges[count] = combine(&ranges[count], other, true);
        }
        count += other && !(ranges[count].low.is_null && ranges[count].high.is_null);
    }
    return of_ranges(work, ranges, count, false);
}

static bool rules_out_nothing(braid_box_cover cover)
{
    return cover.count == 1 && !cover.boxes->count;
}

static braid_box_cover either(covering *work, braid_box_cover a, braid_box_cover b)
{
    if (rules_out_nothing(a) || rules_out_nothing(b))
        return unknown;
    braid_range_box *boxes = take(work, (a.count + b.count) * sizeof *boxes);
    if (!boxes)
        return unknown;
    for (size_t i = 0; i < a.count + b.count; i++)
        boxes[i] = i < a.count ? a.boxes[i] : b.boxes[i - a.count];
    const braid_box_cover both = {boxes, a.count + b.count, a.is_exact && b.is_exact};
    return both.count > work->most_boxes ? hull(work, both) : both;
}

static braid_box_cover overlap(covering *work, braid_range_box a, braid_range_box b)
{
    braid_range ranges[2 * MOST_RANGES];
    size_t count = 0;
    for (; count < a.count; count++) {
        const braid_range *other = braid_range_box_find(b, a.ranges[count].attribute);
        ranges[count] = other ? combine(&a.ranges[count], other, false) : a.ranges[count];
        if (is_void(&ranges[count]))
            return nothing;
    }
    for (size_t i = 0; i < b.count; i++)
        if (!braid_range_box_find(a, b.ranges[i].attribute))
            ranges[count++] = b.ranges[i];
    return of_ranges(work, ranges, BRAID_MIN(count, MOST_RANGES), count <= MOST_RANGES);
}

static braid_box_cover both(covering *work, braid_box_cover a, braid_box_cover b)
{
    const bool is_exact = a.is_exact && b.is_exact;
    braid_box_cover common = rules_out_nothing(a) ? b : rules_out_nothing(b) ? a : nothing;
    if (a.count * b.count > work->most_boxes)
        return a.count > b.count ? both(work, a, hull(work, b)) : both(work, hull(work, a), b);
    for (size_t i = 0; !rules_out_nothing(a) && !rules_out_nothing(b) && i < a.count * b.count; i++) {
        const braid_box_cover part = overlap(work, a.boxes[i / b.count], b.boxes[i % b.count]);
        common = common.count ? either(work, common, part) : part;
    }
    common.is_exact &= is_exact;
    return common;
}

// ---- Conditions

// The least integer that, as a DOUBLE, is above a number or with `may_equal` not below it. NULL if there is none.
static braid_value first_integer_from(double real, bool may_equal)
{
    int64_t low = INT64_MIN, high = INT64_MAX;
    if (braid_real_compare((double)high, real) <= -may_equal)
        return braid_null();
    while (low < high) {
        const int64_t middle = low + (int64_t)(((uint64_t)high - (uint64_t)low) / 2);
        if (braid_real_compare((double)middle, real) > -may_equal)
            high = middle;
        else
            low = middle + 1;
    }
    return braid_integer(low);
}

// The BIGINT values that are in a range once they are cast to DOUBLE.
static braid_range before_cast(braid_range range)
{
    if (!range.high.is_null) {
        range.high = first_integer_from(range.high.real, range.high_is_strict);
        range.high_is_strict = !range.high.is_null;
    }
    if (!range.low.is_null) {
        const braid_value first = first_integer_from(range.low.real, !range.low_is_strict);
        range.low = first.is_null ? braid_integer(INT64_MAX) : first;
        range.low_is_strict = first.is_null;
    }
    range.type = BRAID_TYPE_BIGINT;
    return range;
}

static bool is_call(const braid_expr *expr, const char *name)
{
    return expr->kind == BRAID_EXPR_CALL && strcmp(expr->name, name) == 0 && braid_expr_never_fails(expr);
}

// Of `operand relation constant`.
static braid_box_cover of_relation(covering *work, const braid_expr *operand, braid_expr_kind relation,
                                   braid_value constant, bool keeps_null)
{
    const bool is_cast = operand->kind == BRAID_EXPR_CAST && operand->type == BRAID_TYPE_DOUBLE &&
                         operand->arguments[0]->type == BRAID_TYPE_BIGINT;
    const braid_expr *column = is_cast ? operand->arguments[0] : operand;
    if (column->kind != BRAID_EXPR_COLUMN)
        return unknown;
    if (constant.is_null)
        return keeps_null ? unknown : nothing;
    const bool is_above = relation == BRAID_EXPR_GREATER || relation == BRAID_EXPR_GREATER_EQUAL;
    const bool is_below = relation == BRAID_EXPR_LESS || relation == BRAID_EXPR_LESS_EQUAL;
    braid_range range = {.attribute = column->index,
                         .type = operand->type,
                         .low = is_below ? braid_null() : constant,
                         .high = is_above ? braid_null() : constant,
                         .low_is_strict = relation == BRAID_EXPR_GREATER,
                         .high_is_strict = relation == BRAID_EXPR_LESS,
                         .holds_null = keeps_null};
    range = is_cast ? before_cast(range) : range;
    return of_ranges(work, &range, 1, !keeps_null);
}

static braid_box_cover of_comparison(covering *work, const braid_expr *comparison, bool keeps_null)
{
    static const braid_expr_kind mirrored[] = {[BRAID_EXPR_EQUAL] = BRAID_EXPR_EQUAL,
                                               [BRAID_EXPR_LESS] = BRAID_EXPR_GREATER,
                                               [BRAID_EXPR_LESS_EQUAL] = BRAID_EXPR_GREATER_EQUAL,
                                               [BRAID_EXPR_GREATER] = BRAID_EXPR_LESS,
                                               [BRAID_EXPR_GREATER_EQUAL] = BRAID_EXPR_LESS_EQUAL};
    const braid_expr *left = comparison->arguments[0], *right = comparison->arguments[1];
    if (right->kind == BRAID_EXPR_CONSTANT)
        return of_relation(work, left, comparison->kind, right->constant, keeps_null);
    if (left->kind == BRAID_EXPR_CONSTANT)
        return of_relation(work, right, mirrored[comparison->kind], left->constant, keeps_null);
    return unknown;
}

static braid_box_cover of_in(covering *work, const braid_expr *in, bool keeps_null)
{
    braid_box_cover cover = nothing;
    for (size_t i = 1; i < in->argument_count && !rules_out_nothing(cover); i++) {
        const braid_expr *item = in->arguments[i];
        if (item->kind != BRAID_EXPR_CONSTANT || work->steps > MOST_STEPS)
            return unknown;
        cover = either(work, cover, of_relation(work, in->arguments[0], BRAID_EXPR_EQUAL, item->constant, keeps_null));
    }
    return cover;
}

// With `keeps_null` it also holds the rows for which the condition is NULL.
static braid_box_cover cover_of(covering *work, const braid_expr *condition, bool keeps_null);

static braid_box_cover of_and(covering *work, const braid_expr *all, bool keeps_null)
{
    size_t safe = 0;
    while (safe < all->argument_count && !all->arguments[safe]->traits && braid_expr_never_fails(all->arguments[safe]))
        safe++;
    braid_box_cover cover = safe == all->argument_count ? everything : unknown;
    for (size_t i = 0; i <= safe && i < all->argument_count; i++)
        cover = both(work, cover, cover_of(work, all->arguments[i], keeps_null || safe < all->argument_count));
    return cover;
}

static braid_box_cover of_or(covering *work, const braid_expr *any, bool keeps_null)
{
    braid_box_cover cover = nothing;
    for (size_t i = 0; i < any->argument_count && !rules_out_nothing(cover); i++)
        cover = either(work, cover, cover_of(work, any->arguments[i], keeps_null));
    return cover;
}

static braid_box_cover cover_of(covering *work, const braid_expr *condition, bool keeps_null)
{
    switch (++work->steps > MOST_STEPS ? BRAID_EXPR_WRAP : condition->kind) {
    case BRAID_EXPR_CONSTANT:
        if (condition->constant.is_null)
            return keeps_null ? unknown : nothing;
        return condition->constant.integer ? everything : nothing;
    case BRAID_EXPR_COLUMN:
        return of_relation(work, condition, BRAID_EXPR_EQUAL, braid_integer(true), keeps_null);
    case BRAID_EXPR_AND:
        return of_and(work, condition, keeps_null);
    case BRAID_EXPR_OR:
        return of_or(work, condition, keeps_null);
    case BRAID_EXPR_EQUAL:
    case BRAID_EXPR_LESS:
    case BRAID_EXPR_LESS_EQUAL:
    case BRAID_EXPR_GREATER:
    case BRAID_EXPR_GREATER_EQUAL:
        return of_comparison(work, condition, keeps_null);
    case BRAID_EXPR_CALL:
        if (is_call(condition, "not"))
            return of_relation(work, condition->arguments[0], BRAID_EXPR_EQUAL, braid_integer(false), keeps_null);
        return is_call(condition, "in") ? of_in(work, condition, keeps_null) : unknown;
    default:
        return unknown;
    }
}

bool braid_condition_cover(braid_arena *arena, const braid_expr *condition, size_t most_boxes, braid_box_cover *out)
{
    covering work = {.arena = arena, .most_boxes = most_boxes};
    *out = condition ? cover_of(&work, condition, false) : everything;
    return !work.failed;
}
