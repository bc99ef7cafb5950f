#include "binder.h"

enum { MOST_WORK = 1 << 22, COLUMN_WORK = 8 };

const braid_field braid_hidden_fields[] = {{"_row", BRAID_TYPE_BIGINT}, {"_time", BRAID_TYPE_TIMESTAMP}};

braid_binder braid_binder_over(const braid_builder *builder)
{
    builder->error->status = BRAID_OK;
    return (braid_binder){.builder = *builder, .scratch = builder->arena};
}

braid_status braid_binder_spend(braid_binder *binder, size_t work)
{
    binder->spent += work;
    if (binder->spent <= MOST_WORK)
        return BRAID_OK;
    braid_error *error = binder->builder.error;
    braid_error_set(error, BRAID_ERR_LIMIT, (braid_position){0}, "the plan is past the limit on its size");
    braid_error_hint(error, "A query of a WITH is copied for each use. Give it a CREATE QUERY of its own.");
    return BRAID_ERR_LIMIT;
}

braid_attribute braid_attribute_of(const char *name, braid_type type)
{
    const uint64_t hash = braid_name_hash(name);
    return (braid_attribute){.name = name, .name_hash = hash, .type = type, .facts.origin = hash};
}

braid_status braid_scope_extend(braid_binder *binder, braid_scope first, size_t more, braid_scope *out)
{
    const size_t count = first.count + more;
    BRAID_TRY(braid_binder_spend(binder, count * COLUMN_WORK));
    braid_attribute *items = BRAID_ARENA_NEW(binder->scratch, braid_attribute, count);
    BRAID_NEED(binder, items);
    for (size_t i = 0; i < first.count; i++)
        items[i] = first.items[i];
    *out = (braid_scope){items, count};
    return BRAID_OK;
}

braid_status braid_scope_concatenate(braid_binder *binder, braid_scope first, braid_scope second, braid_scope *out)
{
    BRAID_TRY(braid_scope_extend(binder, first, second.count, out));
    for (size_t i = 0; i < second.count; i++)
        out->items[first.count + i] = second.items[i];
    return BRAID_OK;
}

braid_status braid_scope_visible(braid_binder *binder, braid_scope scope, braid_scope *out)
{
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, scope.count, out));
    out->count = 0;
    for (size_t i = 0; i < scope.count; i++)
        if (!scope.items[i].hidden)
            out->items[out->count++] = scope.items[i];
    return BRAID_OK;
}

braid_status braid_scope_of(braid_binder *binder, const braid_relation *relation, braid_scope *out)
{
    const bool stream = relation->kind == BRAID_SQL_STREAM;
    const size_t own = relation->schema.count;
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, own + (stream ? BRAID_HIDDEN_COLUMNS : 0), out));
    for (size_t i = 0; i < out->count; i++) {
        const braid_field field = i < own ? relation->schema.fields[i] : braid_hidden_fields[i - own];
        braid_attribute *column = &out->items[i];
        *column = braid_attribute_of(field.name, field.type);
        column->qualifier = relation->name;
        column->hidden = i >= own;
        if (stream)
            column->facts.tie.tied = i == relation->time_column && field.type == BRAID_TYPE_TIMESTAMP;
        else if (relation->facts)
            column->facts = relation->facts[i];
    }
    return BRAID_OK;
}

// ---- Distinct names -------------------------------------------------------------------------------------------------

typedef struct {
    const char *name;
    size_t repeats;
} claim;

static claim *find_claim(const braid_map *claims, const braid_attribute *column)
{
    BRAID_MAP_EACH_MATCH(slot, claims, column->name_hash)
        if (braid_name_equal(((claim *)slot->item)->name, column->name))
            return slot->item;
    return NULL;
}

static bool rename_repeat(braid_arena *arena, const braid_map *claims, braid_attribute *column)
{
    const char *stem = column->name;
    for (claim *first = find_claim(claims, column); find_claim(claims, column);) {
        column->name = braid_arena_print(arena, "%s_%zu", stem, ++first->repeats);
        if (!column->name)
            return false;
        column->name_hash = braid_name_hash(column->name);
    }
    return true;
}

static bool stake(braid_map *claims, claim *made, const braid_attribute *column)
{
    made->name = column->name;
    return braid_map_add(claims, column->name_hash, made);
}

// Every first use is claimed before any repeat is renamed, so a column that is written as k_1 keeps that name.
static bool name_apart(braid_arena *arena, braid_map *claims, braid_scope scope, size_t first)
{
    claim *made = BRAID_ARENA_NEW(arena, claim, scope.count);
    if (!made)
        return false;
    for (size_t i = 0; i < scope.count; i++)
        if (!find_claim(claims, &scope.items[i]) && !stake(claims, &made[i], &scope.items[i]))
            return false;
    for (size_t i = first; i < scope.count; i++)
        if (!made[i].name &&
            !(rename_repeat(arena, claims, &scope.items[i]) && stake(claims, &made[i], &scope.items[i])))
            return false;
    return true;
}

braid_status braid_scope_name_apart(braid_binder *binder, braid_scope scope, size_t first)
{
    braid_map claims = {.memory = binder->scratch->memory};
    const bool named = name_apart(binder->scratch, &claims, scope, first);
    braid_map_fini(&claims);
    BRAID_NEED(binder, named);
    return BRAID_OK;
}

// ---- Finding a column -----------------------------------------------------------------------------------------------

bool braid_attribute_is_under(const braid_attribute *column, const char *qualifier)
{
    if (!qualifier)
        return !column->qualified_only;
    return column->qualifier && braid_name_equal(column->qualifier, qualifier);
}

braid_status braid_scope_check_qualifier(braid_scope scope, const braid_sql_expr *named, braid_error *error)
{
    if (!named->qualifier)
        return BRAID_OK;
    for (size_t i = 0; i < scope.count; i++)
        if (braid_attribute_is_under(&scope.items[i], named->qualifier))
            return BRAID_OK;
    braid_nearest nearest = {.wanted = named->qualifier};
    for (size_t i = 0; i < scope.count; i++)
        if (scope.items[i].qualifier)
            braid_nearest_offer(&nearest, scope.items[i].qualifier);
    braid_error_set(error, BRAID_ERR_NOT_FOUND, named->position, "nothing here is called \"%s\"", named->qualifier);
    if (nearest.best)
        braid_error_hint(error, "Try \"%s\".", nearest.best);
    else
        braid_error_hint(error, "Name a source of FROM, by its alias if it has one.");
    return BRAID_ERR_NOT_FOUND;
}

static void hint_all_columns(braid_scope scope, const char *qualifier, braid_error *error)
{
    enum { MOST_LISTED = 12 };
    if (!error)
        return;
    size_t listed = 0;
    braid_error so_far = {0};
    for (size_t i = 0; i < scope.count && listed <= MOST_LISTED; i++) {
        const braid_attribute *column = &scope.items[i];
        if (column->hidden || !braid_attribute_is_under(column, qualifier))
            continue;
        braid_error_hint(error, "%s%s %s", so_far.hint, listed ? "," : "The columns are",
                         listed < MOST_LISTED ? column->name : "and more");
        so_far = *error;
        listed++;
    }
    braid_error_hint(error, "%s.", listed ? so_far.hint : "No column can be named here; text goes in single quotes");
}

static braid_status refuse_unknown(braid_scope scope, const braid_sql_expr *named, braid_error *error)
{
    BRAID_TRY(braid_scope_check_qualifier(scope, named, error));
    braid_nearest nearest = {.wanted = named->name};
    for (size_t i = 0; i < scope.count; i++)
        if (scope.items[i].name[0] && braid_attribute_is_under(&scope.items[i], named->qualifier))
            braid_nearest_offer(&nearest, scope.items[i].name);
    if (named->qualifier)
        braid_error_set(error, BRAID_ERR_NOT_FOUND, named->position, "\"%s\" has no column \"%s\"", named->qualifier,
                        named->name);
    else
        braid_error_set(error, BRAID_ERR_NOT_FOUND, named->position, "there is no column \"%s\"", named->name);
    if (braid_name_equal(named->name, "_row") || braid_name_equal(named->name, "_time"))
        braid_error_hint(error, "Only a stream has %s. To use it after a query or subquery, select it there by name.",
                         named->name);
    else if (named->name[0] == '?')
        braid_error_hint(error, "Add %s to the SELECT of METADATA, holding the name of a column.", named->name);
    else if (nearest.best)
        braid_error_hint(error, "Try the column \"%s\".", nearest.best);
    else if (strncmp(named->name, "window_", strlen("window_")) == 0)
        braid_error_hint(error, "A window adds it, as in FROM TUMBLE(stream, ts, INTERVAL '1' MINUTE).");
    else
        hint_all_columns(scope, named->qualifier, error);
    return BRAID_ERR_NOT_FOUND;
}

static braid_status refuse_ambiguous(const braid_attribute *a, const braid_attribute *b, const braid_sql_expr *named,
                                     braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, named->position, "the column \"%s\" is ambiguous", named->name);
    if (a->qualifier && b->qualifier && !braid_name_equal(a->qualifier, b->qualifier))
        braid_error_hint(error, "Write %s.%s or %s.%s.", a->qualifier, a->name, b->qualifier, b->name);
    else
        braid_error_hint(error, "Give each source an alias, and write it before the column.");
    return BRAID_ERR_INVALID;
}

// A declared column comes before a hidden one of its name.
braid_status braid_scope_find(braid_scope scope, const braid_sql_expr *column, size_t *out, braid_error *error)
{
    const uint64_t hash = braid_name_hash(column->name);
    for (int hidden = 0; hidden <= 1; hidden++) {
        const braid_attribute *found = NULL;
        for (size_t i = 0; i < scope.count; i++) {
            const braid_attribute *it = &scope.items[i];
            if (it->name_hash != hash || it->hidden != hidden || !braid_attribute_is_under(it, column->qualifier) ||
                !braid_name_equal(it->name, column->name))
                continue;
            if (found)
                return refuse_ambiguous(found, it, column, error);
            found = it;
        }
        if (found) {
            *out = (size_t)(found - scope.items);
            return BRAID_OK;
        }
    }
    return refuse_unknown(scope, column, error);
}

// ---- What is known of an expression ---------------------------------------------------------------------------------

static uint64_t origin_of(braid_scope scope, const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_COLUMN)
        return scope.items[expr->index].facts.origin;
    uint64_t hash = braid_expr_hash_top(0, expr);
    for (size_t i = 0; i < expr->argument_count; i++)
        hash = braid_hash_word(hash, origin_of(scope, expr->arguments[i]));
    return hash;
}

static bool is_short_interval(const braid_expr *expr)
{
    return expr->kind == BRAID_EXPR_CONSTANT && expr->type == BRAID_TYPE_INTERVAL && !expr->constant.is_null &&
           expr->constant.integer >= -BRAID_LONGEST_WINDOW_US && expr->constant.integer <= BRAID_LONGEST_WINDOW_US;
}

static bool is_call(const braid_expr *expr, const char *name)
{
    return expr->argument_count && expr->name && strcmp(expr->name, name) == 0;
}

static bool gives_an_argument(const braid_expr *expr)
{
    return is_call(expr, "coalesce") || is_call(expr, "greatest") || is_call(expr, "least");
}

static braid_time_tie tie_of(braid_scope scope, const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_COLUMN)
        return scope.items[expr->index].facts.tie;
    if (gives_an_argument(expr)) {
        braid_time_tie tie = tie_of(scope, expr->arguments[0]);
        for (size_t i = 1; i < expr->argument_count; i++)
            tie = braid_tie_either(tie, tie_of(scope, expr->arguments[i]));
        return tie;
    }
    const bool adds = expr->kind == BRAID_EXPR_ADD;
    if ((!adds && expr->kind != BRAID_EXPR_SUBTRACT) || expr->type != BRAID_TYPE_TIMESTAMP)
        return (braid_time_tie){0};
    const bool time_first = expr->arguments[0]->type == BRAID_TYPE_TIMESTAMP;
    const braid_expr *offset = expr->arguments[time_first];
    if (!is_short_interval(offset))
        return (braid_time_tie){0};
    const braid_time_tie tie = tie_of(scope, expr->arguments[!time_first]);
    const int64_t shift_us = adds ? offset->constant.integer : -offset->constant.integer;
    return braid_tie_widen(tie, shift_us, shift_us);
}

braid_time_tie braid_tie_widen(braid_time_tie tie, int64_t low_us, int64_t high_us)
{
    tie.low_us = braid_add_clamped(tie.low_us, low_us);
    tie.high_us = braid_add_clamped(tie.high_us, high_us);
    const bool near = tie.low_us >= -2 * BRAID_LONGEST_WINDOW_US && tie.high_us <= 2 * BRAID_LONGEST_WINDOW_US;
    return tie.tied && near ? tie : (braid_time_tie){0};
}

/// Merging the two sides' columns of a window, as USING does, gives that column for every row of a FULL join.
static braid_window_role role_of(braid_scope scope, const braid_expr *expr)
{
    if (!gives_an_argument(expr) || expr->argument_count != 2 || expr->arguments[0]->kind != BRAID_EXPR_COLUMN ||
        expr->arguments[1]->kind != BRAID_EXPR_COLUMN)
        return BRAID_NO_ROLE;
    const braid_column_facts a = scope.items[expr->arguments[0]->index].facts;
    const braid_column_facts b = scope.items[expr->arguments[1]->index].facts;
    const bool alike = a.role_if_present == b.role_if_present && braid_tie_is_exact(tie_of(scope, expr));
    return alike && a.right_side != b.right_side ? a.role_if_present : BRAID_NO_ROLE;
}

braid_column_facts braid_facts_of(braid_scope scope, const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_COLUMN)
        return scope.items[expr->index].facts;
    return (braid_column_facts){
        .tie = tie_of(scope, expr), .role = role_of(scope, expr), .origin = origin_of(scope, expr)};
}
