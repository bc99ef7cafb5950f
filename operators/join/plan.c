// Sorting a join's conjuncts into keys, bounds in time and tests.
#include "plan.h"

static braid_join_key *find_key(braid_join_plan *plan, const braid_expr *expr, size_t input)
{
    for (braid_join_key *key = plan->keys.items; key && key < plan->keys.items + plan->keys.count; key++)
        if (key->of[input] && braid_expr_same(key->of[input], expr))
            return key;
    return NULL;
}

static void add_member(braid_join_key *key, const braid_expr *expr, size_t input)
{
    key->inputs |= 1U << input;
    key->of[input] = expr;
}

// Take in `left = right` as a key, unless that would give one input two expressions in a key. There is room for a key.
static bool unite(braid_join_plan *plan, const braid_expr *left, const braid_expr *right)
{
    const uint32_t left_inputs = braid_expr_inputs(left), right_inputs = braid_expr_inputs(right);
    if (__builtin_popcount(left_inputs) != 1 || __builtin_popcount(right_inputs) != 1)
        return false;
    const size_t i = (size_t)__builtin_ctz(left_inputs), j = (size_t)__builtin_ctz(right_inputs);
    braid_join_key *first = find_key(plan, left, i), *second = find_key(plan, right, j);
    if (first && first == second)
        return true;
    if ((first ? first->inputs : left_inputs) & (second ? second->inputs : right_inputs))
        return false;
    if (first && second) {
        BRAID_EACH_BIT(input, second->inputs)
            add_member(first, second->of[input], input);
        *second = plan->keys.items[--plan->keys.count];
        return true;
    }
    braid_join_key *key = first ? first : second;
    if (!key) {
        key = &plan->keys.items[plan->keys.count++];
        *key = (braid_join_key){0};
    }
    add_member(key, left, i);
    add_member(key, right, j);
    return true;
}

static bool require(braid_arena *arena, braid_join_side *side, uint32_t at)
{
    for (size_t i = 0; i < side->required.count; i++)
        if (side->required.items[i] == at)
            return true;
    return braid_arena_push(arena, &side->required, at);
}

static bool divides_by_a_variable(const braid_expr *expr)
{
    const bool divides =
        expr->kind == BRAID_EXPR_DIVIDE || (expr->kind == BRAID_EXPR_CALL && strcmp(expr->name, "%") == 0);
    return divides && expr->arguments[1]->kind != BRAID_EXPR_CONSTANT;
}

static bool casts_text(const braid_expr *expr)
{
    return expr->kind == BRAID_EXPR_CAST && braid_type_has_bytes(expr->arguments[0]->type);
}

static bool has_part(const braid_expr *expr, bool (*is_one)(const braid_expr *))
{
    bool has = is_one(expr);
    for (size_t i = 0; i < expr->argument_count && !has; i++)
        has = has_part(expr->arguments[i], is_one);
    return has;
}

// A key is computed when its row arrives, before any conjunct on another row could guard it. So a division by a
// variable is never one, and a cast from text only if no earlier conjunct ties its inputs.
static bool can_be_key(const braid_join_plan *plan, const braid_join_test *test)
{
    if (test->expr->kind != BRAID_EXPR_EQUAL || plan->keys.count == plan->keys.capacity ||
        has_part(test->expr, divides_by_a_variable))
        return false;
    bool is_guarded = false;
    for (size_t i = 0; i < plan->keys.count; i++)
        is_guarded |= (plan->keys.items[i].inputs & test->inputs) == test->inputs;
    for (size_t i = 0; i < plan->tests.count && !is_guarded; i++)
        is_guarded = plan->tests.items[i].inputs == test->inputs;
    return !is_guarded || !has_part(test->expr, casts_text);
}

static bool add_conjunct(braid_join_plan *plan, braid_arena *arena, const braid_expr *conjunct)
{
    const braid_join_test test = {conjunct, braid_expr_inputs(conjunct), NULL};
    if (conjunct->traits & BRAID_EXPR_IMPURE)
        return braid_arena_push(arena, &plan->impure, test);
    if (can_be_key(plan, &test) && unite(plan, conjunct->arguments[0], conjunct->arguments[1]))
        return true;
    braid_join_column columns[2];
    if (braid_join_is_only_a_bound(&plan->spec, conjunct, columns))
        return require(arena, &plan->sides[columns[0].input], columns[0].index) &&
               require(arena, &plan->sides[columns[1].input], columns[1].index);
    braid_join_tests *tests = &plan->tests;
    if (__builtin_popcount(test.inputs) < 2)
        tests = &plan->sides[test.inputs ? __builtin_ctz(test.inputs) : 0].tests;
    return braid_arena_push(arena, tests, test) && braid_arena_push(arena, &plan->all, test);
}

static bool store_keys(braid_join_plan *plan, braid_arena *arena, size_t input)
{
    braid_join_side *side = &plan->sides[input];
    for (size_t k = 0; k < plan->keys.count; k++) {
        const braid_expr *expr = plan->keys.items[k].of[input];
        if (!expr)
            continue;
        side->keys |= UINT64_C(1) << k;
        side->key_at[k] = expr->kind == BRAID_EXPR_FIELD ? expr->index : (uint32_t)side->width++;
        if (expr->kind != BRAID_EXPR_FIELD && !braid_arena_push(arena, &side->computed_keys, expr))
            return false;
        if (!require(arena, side, side->key_at[k]))
            return false;
    }
    return true;
}

static bool describe_side(braid_join_plan *plan, braid_arena *arena, size_t input)
{
    braid_join_side *side = &plan->sides[input];
    const braid_join_input *spec = side->spec = &plan->spec.inputs[input];
    side->width = spec->schema.count;
    for (size_t other = 0; other < plan->count; other++) {
        const int64_t nearest_us =
            BRAID_MIN(braid_join_after(plan, input, other), braid_join_after(plan, other, input));
        if (other != input && nearest_us != BRAID_UNBOUNDED)
            side->bounded_with |= 1U << other;
    }
    plan->has_range |= spec->keep == BRAID_KEEP_RANGE;
    plan->is_outer |= spec->preserved;
    side->partition_types = BRAID_ARENA_NEW(arena, braid_type, spec->partition_count);
    for (size_t i = 0; side->partition_types && i < spec->partition_count; i++)
        side->partition_types[i] = spec->partition[i]->type;
    side->types = BRAID_ARENA_NEW(arena, braid_type, spec->schema.count);
    for (size_t i = 0; side->types && i < spec->schema.count; i++)
        side->types[i] = spec->schema.fields[i].type;
    return side->partition_types && side->types && store_keys(plan, arena, input);
}

static const int64_t *find_bounds(braid_arena *arena, const braid_join_spec *spec)
{
    braid_join_bounds bounds;
    braid_join_find_bounds(spec, &bounds);
    int64_t *after = BRAID_ARENA_NEW(arena, int64_t, spec->input_count * spec->input_count);
    for (size_t i = 0; after && i < spec->input_count; i++)
        memcpy(after + i * spec->input_count, bounds.after[i], spec->input_count * sizeof *after);
    return after;
}

const braid_join_plan *braid_join_plan_new(braid_arena *arena, const braid_join_spec *spec)
{
    const braid_expr *const *conjuncts;
    const size_t conjunct_count = braid_expr_conjuncts(&spec->condition, &conjuncts);
    braid_join_plan *plan = BRAID_ARENA_NEW(arena, braid_join_plan, 1);
    if (!plan)
        return NULL;
    plan->spec = *spec;
    plan->count = spec->input_count;
    plan->sides = BRAID_ARENA_NEW(arena, braid_join_side, plan->count);
    plan->after = find_bounds(arena, spec);
    plan->keys.capacity = BRAID_MIN(conjunct_count, BRAID_MAX_JOIN_KEYS);
    plan->keys.items = BRAID_ARENA_NEW(arena, braid_join_key, plan->keys.capacity);
    bool whole = plan->sides && plan->after && plan->keys.items;
    for (size_t i = 0; whole && i < conjunct_count; i++)
        whole = add_conjunct(plan, arena, conjuncts[i]);
    for (size_t i = 0; whole && i < plan->count; i++)
        whole = describe_side(plan, arena, i);
    return whole && braid_join_plan_routes(plan, arena) ? plan : NULL;
}

static uint64_t hash_of_input(uint64_t hash, const braid_expr *expr, const braid_cargo *cargo, size_t input)
{
    return cargo ? braid_cargo_hash(&cargo[input], braid_hash_word(hash, input), expr) : braid_expr_hash(hash, expr);
}

static uint64_t hash_held(uint64_t hash, const braid_join_input *spec)
{
    hash = braid_hash_word(hash, spec->preserved);
    for (size_t column = 0; column < spec->schema.count; column++)
        hash = braid_hash_word(hash, spec->schema.fields[column].type);
    return hash;
}

// Keys are summed, so that neither the order nor the direction in which equalities are written counts.
uint64_t braid_join_meaning(const braid_join_plan *plan, const braid_cargo *cargo, uint64_t lineage)
{
    uint64_t hash = braid_hash_bytes(lineage, (const char *)plan->after, plan->count * plan->count * sizeof(int64_t));
    for (size_t i = 0; i < plan->count; i++) {
        const braid_join_input *spec = plan->sides[i].spec;
        hash = braid_hash_word(hash, spec->keep == BRAID_KEEP_ROWS ? spec->rows + 1 : 0);
        hash = cargo ? hash : hash_held(hash, spec);
        for (size_t k = 0; k < spec->partition_count; k++)
            hash = hash_of_input(hash, spec->partition[k], cargo, i);
    }
    for (size_t k = 0; k < plan->keys.count; k++) {
        uint64_t key_hash = 0;
        BRAID_EACH_BIT(input, plan->keys.items[k].inputs)
            key_hash = hash_of_input(key_hash, plan->keys.items[k].of[input], cargo, input);
        hash += key_hash;
    }
    return hash | 1;
}

static uint64_t hash_numbers(uint64_t hash, const braid_join_numbers *numbers)
{
    return braid_hash_bytes(hash, (const char *)numbers->items, numbers->count * sizeof *numbers->items);
}

uint64_t braid_join_layout(const braid_join_plan *plan)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < plan->indexes.count; i++)
        hash = braid_hash_word(braid_hash_word(hash, plan->indexes.items[i].keys), plan->indexes.items[i].inputs);
    for (size_t i = 0; i < plan->count; i++) {
        const braid_join_side *side = &plan->sides[i];
        hash = hash_numbers(hash, &side->required);
        hash = braid_hash_bytes(hash, (const char *)side->key_at, sizeof side->key_at);
        for (size_t k = 0; k < side->computed_keys.count; k++)
            hash = braid_expr_hash(hash, side->computed_keys.items[k]);
    }
    return hash;
}

uint64_t braid_join_sorting(const braid_join_plan *plan)
{
    uint64_t hash = 0;
    for (const braid_join_side *side = plan->sides; side < plan->sides + plan->count; side++) {
        hash = hash_numbers(hash, &side->lanes);
        for (size_t t = 0; t < side->tests.count; t++)
            hash = braid_expr_hash(hash, side->tests.items[t].expr);
    }
    return hash;
}
