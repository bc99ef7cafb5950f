// SELECT and UNION ALL.
#include "lower.h"

/// A SELECT on its way to nodes. Its items are those that are shown, and then those that only ORDER BY needs.
typedef struct {
    braid_binder *binder;
    const braid_sql_query *query;
    braid_from_view view;
    braid_items items;
    size_t shown;
    size_t *sort_items; ///< For each key of ORDER BY.
    braid_plan_node *top;
} selection;

braid_status braid_lower_push(braid_binder *binder, const braid_node_class *class, braid_position position,
                              braid_plan_node **top)
{
    *top = braid_node_make(binder, class, *top, position);
    BRAID_NEED(binder, *top);
    return BRAID_OK;
}

braid_status braid_lower_filter(braid_binder *binder, const braid_sql_expr *predicate, braid_plan_node **top)
{
    if (!predicate)
        return BRAID_OK;
    BRAID_TRY(braid_lower_push(binder, &braid_filter_node, predicate->position, top));
    (*top)->predicate = predicate;
    return braid_node_bind(binder, *top);
}

// ---- Items ----------------------------------------------------------------------------------------------------------

static braid_status add_item(selection *s, const braid_sql_expr *expr, const char *name)
{
    BRAID_NEED(s->binder, expr);
    if (s->items.count == BRAID_MAX_COLUMNS)
        return braid_fail_at(s->binder->builder.error, BRAID_ERR_LIMIT, expr->position,
                             "the query is past the limit of %d columns", BRAID_MAX_COLUMNS);
    BRAID_NEED(s->binder, braid_arena_push(s->binder->scratch, &s->items, (braid_item){.expr = expr, .name = name}));
    return BRAID_OK;
}

static braid_status add_star(selection *s, const braid_sql_expr *star)
{
    const size_t before = s->items.count;
    BRAID_TRY(braid_scope_check_qualifier(s->view.scope, star, s->binder->builder.error));
    for (size_t i = 0; i < s->view.scope.count; i++) {
        const braid_attribute *column = &s->view.scope.items[i];
        if (!column->hidden && braid_attribute_is_under(column, star->qualifier))
            BRAID_TRY(add_item(s, braid_from_view_spell(s->binder, s->view, i, star->position), column->name));
    }
    if (s->items.count == before)
        return braid_refuse(s->binder, star->position, "Read something with FROM.", "* stands for no columns here");
    return BRAID_OK;
}

static braid_status add_written(selection *s, braid_sql_item item)
{
    const braid_sql_expr *expr = item.expr;
    if (expr->kind == BRAID_SQL_STAR)
        return add_star(s, expr);
    BRAID_TRY(braid_from_view_resolve(s->binder, s->view, &expr));
    const bool merged = item.expr->kind == BRAID_SQL_COLUMN && expr->kind != BRAID_SQL_COLUMN;
    return add_item(s, expr, item.alias.text ? item.alias.text : braid_syntax_default_name(merged ? item.expr : expr));
}

/// Resolve a WHERE or a HAVING. Other databases let these use the aliases of the result.
static braid_status resolve_condition(selection *s, const braid_sql_expr **condition)
{
    const braid_sql_expr *written = *condition;
    const braid_status status = braid_from_view_resolve(s->binder, s->view, condition);
    for (size_t i = 0; status == BRAID_ERR_NOT_FOUND && i < s->query->items.count; i++) {
        const braid_sql_expr named = {.kind = BRAID_SQL_COLUMN, .name = s->query->items.items[i].alias.text};
        size_t column;
        bool used = false;
        if (!named.name || braid_scope_find(s->view.scope, &named, &column, NULL) != BRAID_ERR_NOT_FOUND)
            continue;
        braid_attribute alias = braid_attribute_of(named.name, BRAID_TYPE_NULL);
        BRAID_TRY(braid_syntax_find_column(s->binder, (braid_scope){&alias, 1}, written, &used));
        if (used)
            braid_error_hint(
                s->binder->builder.error,
                "WHERE and HAVING cannot use the alias \"%s\". Repeat its expression, or select it in a subquery.",
                alias.name);
    }
    return status;
}

/// The shown item that a key of GROUP BY or ORDER BY gives the number or the name of; else SIZE_MAX.
static braid_status find_shown(selection *s, const braid_sql_expr *key, size_t *out)
{
    *out = SIZE_MAX;
    if (key->kind == BRAID_SQL_LITERAL) {
        if (key->type != BRAID_TYPE_BIGINT || key->value.integer < 1 || (uint64_t)key->value.integer > s->shown)
            return braid_refuse(s->binder, key->position, "Write a column's number or its name, without single quotes.",
                                "this is not the number of a column, from 1 to %zu", s->shown);
        *out = (size_t)key->value.integer - 1;
    }
    for (size_t i = 0; key->kind == BRAID_SQL_COLUMN && !key->qualifier && i < s->shown; i++) {
        if (!braid_name_equal(s->items.items[i].name, key->name))
            continue;
        if (*out != SIZE_MAX && !braid_sql_expr_same(s->items.items[*out].expr, s->items.items[i].expr))
            return braid_refuse(s->binder, key->position, "Write the column's number, or give each its own alias.",
                                "\"%s\" is ambiguous, since several columns of the result have that name", key->name);
        *out = BRAID_MIN(*out, i);
    }
    return BRAID_OK;
}

static braid_status find_sort_item(selection *s, const braid_sql_expr *key, size_t *out)
{
    BRAID_TRY(find_shown(s, key, out));
    if (*out != SIZE_MAX)
        return BRAID_OK;
    BRAID_TRY(braid_from_view_resolve(s->binder, s->view, &key));
    *out = braid_items_find(s->items, key);
    if (*out < s->items.count)
        return BRAID_OK;
    if (s->query->distinct)
        return braid_refuse(s->binder, key->position, "Select it too.",
                            "with DISTINCT, ORDER BY must use what is selected");
    return add_item(s, key, "sort_key");
}

static braid_status add_sort_items(selection *s)
{
    const braid_sql_orders keys = s->query->order_by;
    s->shown = s->items.count;
    s->sort_items = BRAID_ARENA_NEW(s->binder->scratch, size_t, keys.count);
    BRAID_NEED(s->binder, s->sort_items);
    for (size_t i = 0; i < keys.count; i++) {
        BRAID_TRY(braid_binder_spend(s->binder, s->shown / 16));
        BRAID_TRY(find_sort_item(s, keys.items[i].expr, &s->sort_items[i]));
    }
    return BRAID_OK;
}

// ---- Groups ---------------------------------------------------------------------------------------------------------

/// As in PostgreSQL, a name in GROUP BY is a column of the input if it can be, and only otherwise one of the result.
static braid_status add_group_key(selection *s, const braid_sql_expr *key)
{
    braid_items *keys = &s->top->keys;
    size_t at = SIZE_MAX, column;
    BRAID_TRY(braid_binder_spend(s->binder, (s->shown + keys->count) / 16));
    if (key->kind != BRAID_SQL_COLUMN || braid_scope_find(s->view.scope, key, &column, NULL) == BRAID_ERR_NOT_FOUND)
        BRAID_TRY(find_shown(s, key, &at));
    if (at == SIZE_MAX)
        BRAID_TRY(braid_from_view_resolve(s->binder, s->view, &key));
    else
        key = s->items.items[at].expr;
    const braid_item item = {.expr = key, .name = key->kind == BRAID_SQL_COLUMN ? key->name : "key"};
    if (braid_items_find(*keys, key) == keys->count)
        BRAID_NEED(s->binder, braid_arena_push(s->binder->scratch, keys, item));
    return BRAID_OK;
}

static braid_status has_groups(braid_binder *binder, const braid_sql_query *query, bool *out)
{
    *out = query->group_by.count || query->having;
    for (size_t i = 0; !*out && i < query->items.count; i++)
        BRAID_TRY(braid_syntax_find_aggregate(binder, query->items.items[i].expr, out));
    for (size_t i = 0; !*out && i < query->order_by.count; i++)
        BRAID_TRY(braid_syntax_find_aggregate(binder, query->order_by.items[i].expr, out));
    return BRAID_OK;
}

static braid_status lower_groups(selection *s, bool changes_asked_outside)
{
    const braid_sql_query *query = s->query;
    const braid_position position = query->group_by.count ? query->group_by.items[0]->position : query->position;
    BRAID_TRY(braid_lower_push(s->binder, &braid_aggregate_node, position, &s->top));
    for (size_t i = 0; i < query->group_by.count; i++)
        BRAID_TRY(add_group_key(s, query->group_by.items[i]));
    s->top->emit_changes = query->emit_changes || (changes_asked_outside && !braid_groups_by_window(s->top));
    s->top->predicate = query->having;
    BRAID_TRY(resolve_condition(s, &s->top->predicate));
    return braid_lower_aggregates(s->binder, s->top, s->items);
}

// ---- The result -----------------------------------------------------------------------------------------------------

static braid_status project(selection *s, braid_items items)
{
    BRAID_TRY(braid_lower_push(s->binder, &braid_project_node, s->query->position, &s->top));
    s->top->columns = items;
    return braid_node_bind(s->binder, s->top);
}

/// Make the items name the first `count` columns of the top node.
static braid_status read_top(selection *s, size_t count)
{
    const braid_from_view view = {.scope = s->top->scope};
    s->items = (braid_items){0};
    for (size_t i = 0; i < count; i++)
        BRAID_TRY(add_item(s, braid_from_view_spell(s->binder, view, i, s->query->position), view.scope.items[i].name));
    return BRAID_OK;
}

static braid_status sort(selection *s)
{
    const braid_sql_orders keys = s->query->order_by;
    const braid_from_view view = {.scope = s->top->scope};
    if (!keys.count)
        return BRAID_OK;
    BRAID_TRY(braid_lower_push(s->binder, &braid_sort_node, keys.items[0].expr->position, &s->top));
    for (size_t i = 0; i < keys.count; i++) {
        braid_item key = braid_item_ordered(keys.items[i]);
        key.expr = braid_from_view_spell(s->binder, view, s->sort_items[i], key.expr->position);
        BRAID_NEED(s->binder, key.expr && braid_arena_push(s->binder->scratch, &s->top->keys, key));
    }
    return braid_node_bind(s->binder, s->top);
}

static braid_status limit(selection *s)
{
    const braid_sql_expr *count = s->query->limit, *offset = s->query->offset;
    if (!count && !offset)
        return BRAID_OK;
    BRAID_TRY(braid_lower_push(s->binder, &braid_limit_node, (count ? count : offset)->position, &s->top));
    s->top->limit = count ? count->value.integer : BRAID_ABSENT;
    s->top->offset = offset ? offset->value.integer : BRAID_ABSENT;
    return braid_node_bind(s->binder, s->top);
}

/// ORDER BY and LIMIT over a top node whose columns are the items; then drop those that are not shown.
static braid_status finish(selection *s)
{
    BRAID_TRY(sort(s));
    BRAID_TRY(limit(s));
    if (s->items.count == s->shown)
        return BRAID_OK;
    BRAID_TRY(read_top(s, s->shown));
    return project(s, s->items);
}

static braid_status lower_select(braid_lowering *lowering, selection *s)
{
    const braid_sql_query *query = s->query;
    const braid_sql_expr *where = query->where;
    const bool changes = lowering->emit_changes;
    bool groups;
    BRAID_TRY(has_groups(s->binder, query, &groups));
    lowering->emit_changes = changes && !groups;
    BRAID_TRY(braid_lower_from(lowering, query->from, &s->top, &s->view));
    for (size_t i = 0; i < query->items.count; i++)
        BRAID_TRY(add_written(s, query->items.items[i]));
    BRAID_TRY(resolve_condition(s, &where));
    BRAID_TRY(braid_lower_filter(s->binder, where, &s->top));
    BRAID_TRY(braid_node_close(s->binder, s->top));
    BRAID_TRY(add_sort_items(s));
    if (groups)
        BRAID_TRY(lower_groups(s, changes));
    BRAID_TRY(braid_lower_overs(s->binder, s->items, &s->top));
    BRAID_TRY(project(s, s->items));
    if (query->distinct) {
        BRAID_TRY(braid_lower_push(s->binder, &braid_distinct_node, query->position, &s->top));
        BRAID_TRY(braid_node_bind(s->binder, s->top));
    }
    return finish(s);
}

static braid_status unite(braid_lowering *lowering, selection *s)
{
    const braid_sql_query *query = s->query;
    if (query->parts.count == 1)
        return braid_lower_query(lowering, query->parts.items[0], &s->top);
    BRAID_TRY(braid_lower_push(s->binder, &braid_union_node, query->parts.items[1]->position, &s->top));
    for (size_t i = 0; i < query->parts.count; i++) {
        braid_operand part = braid_operand_of(NULL, query->parts.items[i]->position);
        BRAID_TRY(braid_lower_query(lowering, query->parts.items[i], &part.input));
        BRAID_NEED(s->binder, braid_arena_push(s->binder->scratch, &s->top->operands, part));
    }
    return braid_node_bind(s->binder, s->top);
}

static braid_status lower_parts(braid_lowering *lowering, selection *s)
{
    BRAID_TRY(unite(lowering, s));
    s->view.scope = s->top->scope;
    BRAID_TRY(read_top(s, s->top->scope.count));
    BRAID_TRY(add_sort_items(s));
    if (s->items.count > s->shown)
        BRAID_TRY(project(s, s->items));
    return finish(s);
}

braid_status braid_lower_query(braid_lowering *lowering, const braid_sql_query *query, braid_plan_node **out)
{
    const braid_withs withs = {query->with.items, query->with.count, lowering->withs};
    const braid_sql_query *outer = lowering->query;
    const bool changes = lowering->emit_changes;
    selection s = {.binder = lowering->binder, .query = query};
    lowering->withs = &withs;
    lowering->query = query;
    lowering->emit_changes |= query->emit_changes;
    const braid_status status = ++lowering->depth > BRAID_MAX_PLAN_DEPTH ? braid_refuse_depth(s.binder)
                                : query->parts.count                     ? lower_parts(lowering, &s)
                                                                         : lower_select(lowering, &s);
    lowering->depth--;
    lowering->emit_changes = changes;
    lowering->withs = withs.outer;
    lowering->query = outer;
    if (status != BRAID_OK)
        braid_error_place(s.binder->builder.error, query->position);
    *out = s.top;
    return status;
}

static braid_status lower(braid_binder *binder, const braid_sql_query *query, const braid_settings *settings,
                          braid_graph *edit)
{
    braid_lowering lowering = {.binder = binder, .settings = settings};
    braid_query_plan plan = {.name = binder->query, .settings = *settings};
    BRAID_TRY(braid_binder_use_zone(binder, settings->timezone));
    BRAID_TRY(braid_lower_query(&lowering, query, &plan.root));
    return braid_triples_write(binder, &plan, edit);
}

braid_status braid_plan_lower(const braid_planner *planner, const braid_sql_query *query, const char *name,
                              const braid_settings *settings, braid_graph *edit, braid_error *error)
{
    braid_arena arena = {.memory = planner->memory};
    braid_binder binder = braid_binder_for(planner, name, &arena, &arena, error);
    const braid_status status = lower(&binder, query, settings, edit);
    braid_arena_fini(&arena);
    return braid_explained(status, error);
}
