// The columns that an expression can name.
#include "binder.h"

enum { COLUMN_WORK = 8 };

const braid_field braid_hidden_fields[] = {{"_row", BRAID_TYPE_BIGINT}, {"_time", BRAID_TYPE_TIMESTAMP}};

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

static claim *find_claim(const braid_dict *claims, const braid_attribute *column)
{
    BRAID_DICT_EACH_MATCH(slot, claims, column->name_hash)
        if (braid_name_equal(((claim *)slot->item)->name, column->name))
            return slot->item;
    return NULL;
}

static bool rename_repeat(braid_arena *arena, const braid_dict *claims, braid_attribute *column)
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

static bool stake(braid_dict *claims, claim *made, const braid_attribute *column)
{
    made->name = column->name;
    return braid_dict_add(claims, column->name_hash, made);
}

// Every first use is claimed before any repeat is renamed, so a column that is written as k_1 keeps that name.
static bool name_apart(braid_arena *arena, braid_dict *claims, braid_scope scope, size_t first)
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
    braid_dict claims = {.memory = binder->scratch->memory};
    const bool named = name_apart(binder->scratch, &claims, scope, first);
    braid_dict_fini(&claims);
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
        const braid_typed_name name = braid_name_as_typed(column->name);
        braid_error_hint(error, "%s%s %s", so_far.hint, listed ? "," : "The columns are",
                         listed < MOST_LISTED ? name.text : "and more");
        so_far = *error;
        listed++;
    }
    braid_error_hint(error, "%s.", listed ? so_far.hint : "No column can be named here; text goes in single quotes");
}

// The first column of the source whose time has this name, but is not selected; or NULL.
static const braid_attribute *find_timed(braid_scope scope, const braid_sql_expr *named)
{
    for (const braid_attribute *column = scope.items; column < scope.items + scope.count; column++)
        if (column->unselected_time && column->qualifier && braid_name_equal(column->unselected_time, named->name) &&
            braid_attribute_is_under(column, named->qualifier))
            return column;
    return NULL;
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
    const braid_attribute *timed = find_timed(scope, named);
    if (timed)
        braid_error_hint(error,
                         "Select it in %s. Unselected, it can only be a window's time, or be written %s.%s in ON or "
                         "in the ORDER BY of an OVER.",
                         braid_name_as_typed(timed->qualifier).text, braid_name_as_typed(timed->qualifier).text,
                         braid_name_as_typed(named->name).text);
    else if (braid_name_equal(named->name, "_row") || braid_name_equal(named->name, "_time"))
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
        braid_error_hint(error, "Write %s.%s or %s.%s.", braid_name_as_typed(a->qualifier).text,
                         braid_name_as_typed(a->name).text, braid_name_as_typed(b->qualifier).text,
                         braid_name_as_typed(b->name).text);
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

const char *braid_scope_time_name(braid_scope scope)
{
    for (size_t i = 0; i < scope.count; i++)
        if (scope.items[i].facts.tie.tied && scope.items[i].name[0])
            return scope.items[i].name;
    return NULL;
}
