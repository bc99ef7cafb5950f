// Rewriting a SELECT's expressions, so that each reads only the columns of the node below it.
#include "lower.h"

typedef struct rewriter rewriter;
struct rewriter {
    braid_binder *binder;
    /// Gives the tree to put in place of `expr`; `expr` itself to go on into its parts; or NULL to fail.
    const braid_sql_expr *(*replace)(rewriter *self, const braid_sql_expr *expr);
};

static braid_status rewrite(rewriter *self, const braid_sql_expr **expr);

static void *copy(rewriter *self, const void *bytes, size_t size)
{
    return size ? braid_arena_copy(self->binder->scratch, bytes, size) : braid_arena_take(self->binder->scratch, 0);
}

static braid_status rewrite_list(rewriter *self, braid_sql_exprs *list)
{
    list->items = copy(self, list->items, list->count * sizeof *list->items);
    list->capacity = list->count;
    BRAID_NEED(self->binder, list->items);
    for (size_t i = 0; i < list->count; i++)
        BRAID_TRY(rewrite(self, &list->items[i]));
    return BRAID_OK;
}

static braid_status rewrite_over(rewriter *self, braid_sql_expr *call)
{
    braid_sql_over *over = copy(self, call->over, sizeof *over);
    BRAID_NEED(self->binder, over);
    call->over = over;
    over->order_by.items = copy(self, over->order_by.items, over->order_by.count * sizeof(braid_sql_order));
    BRAID_NEED(self->binder, over->order_by.items);
    for (size_t i = 0; i < over->order_by.count; i++)
        BRAID_TRY(rewrite(self, &over->order_by.items[i].expr));
    return rewrite_list(self, &over->partition_by);
}

static braid_status rewrite_parts(rewriter *self, braid_sql_expr *expr)
{
    BRAID_TRY(rewrite_list(self, &expr->arguments));
    BRAID_TRY(rewrite(self, &expr->filter));
    if (expr->within_group) {
        braid_sql_order *order = copy(self, expr->within_group, sizeof *order);
        BRAID_NEED(self->binder, order);
        expr->within_group = order;
        BRAID_TRY(rewrite(self, &order->expr));
    }
    return expr->over ? rewrite_over(self, expr) : BRAID_OK;
}

static braid_status rewrite(rewriter *self, const braid_sql_expr **expr)
{
    if (!*expr || (*expr)->kind == BRAID_SQL_LITERAL)
        return BRAID_OK;
    BRAID_TRY(braid_binder_spend(self->binder, 1));
    const braid_sql_expr *replaced = self->replace(self, *expr);
    BRAID_NEED(self->binder, replaced);
    if (replaced != *expr || replaced->kind == BRAID_SQL_COLUMN) {
        *expr = replaced;
        return BRAID_OK;
    }
    braid_sql_expr *changed = copy(self, *expr, sizeof *changed);
    BRAID_NEED(self->binder, changed);
    *expr = changed;
    return rewrite_parts(self, changed);
}

// ---- Names ----------------------------------------------------------------------------------------------------------

const braid_sql_expr *braid_syntax_apply(braid_binder *binder, braid_sql_expr_kind kind, const char *name,
                                         const braid_sql_expr *left, const braid_sql_expr *right)
{
    braid_sql_expr *call = BRAID_ARENA_NEW(binder->scratch, braid_sql_expr, 1);
    if (!call || !left || !right)
        return NULL;
    *call = (braid_sql_expr){.kind = kind, .position = left->position, .name = name};
    const braid_sql_expr *both[] = {left, right};
    for (size_t i = 0; i < 2; i++) {
        const bool nested = both[i]->kind == kind && strcmp(both[i]->name, name) == 0 && strcmp(name, "and") == 0;
        for (size_t j = 0; j < (nested ? both[i]->arguments.count : 1); j++)
            if (!braid_arena_push(binder->scratch, &call->arguments, nested ? both[i]->arguments.items[j] : both[i]))
                return NULL;
    }
    return call;
}

braid_status braid_syntax_conjoin(braid_binder *binder, const braid_sql_expr **all, const braid_sql_expr *more)
{
    if (!more)
        return BRAID_OK;
    *all = *all ? braid_syntax_apply(binder, BRAID_SQL_OPERATOR, "and", *all, more) : more;
    BRAID_NEED(binder, *all);
    return BRAID_OK;
}

typedef struct {
    rewriter base;
    braid_from_view view;
} resolver;

static const braid_sql_expr *resolve_column(rewriter *base, const braid_sql_expr *expr)
{
    const braid_from_view view = ((resolver *)base)->view;
    size_t column;
    if (expr->kind != BRAID_SQL_COLUMN)
        return expr;
    if (braid_scope_find(view.scope, expr, &column, base->binder->builder.error) != BRAID_OK)
        return NULL;
    return braid_from_view_spell(base->binder, view, column, expr->position);
}

braid_status braid_from_view_resolve(braid_binder *binder, braid_from_view view, const braid_sql_expr **expr)
{
    return rewrite(&(resolver){{binder, resolve_column}, view}.base, expr);
}

static const char *own_name(const braid_sql_expr *expr)
{
    while (expr->kind == BRAID_SQL_CAST)
        expr = expr->arguments.items[0];
    return expr->kind == BRAID_SQL_COLUMN || expr->kind == BRAID_SQL_CALL ? expr->name + (expr->name[0] == '?') : NULL;
}

const char *braid_syntax_default_name(const braid_sql_expr *expr)
{
    static const char *const types[] = {
        [BRAID_TYPE_BOOLEAN] = "bool",        [BRAID_TYPE_BIGINT] = "int8",       [BRAID_TYPE_DOUBLE] = "float8",
        [BRAID_TYPE_TIMESTAMP] = "timestamp", [BRAID_TYPE_INTERVAL] = "interval", [BRAID_TYPE_TEXT] = "text",
        [BRAID_TYPE_BYTES] = "bytea",         [BRAID_TYPE_JSON] = "json",         [BRAID_TYPE_GEOMETRY] = "geometry"};
    if (own_name(expr))
        return own_name(expr);
    if (expr->kind == BRAID_SQL_CAST || (expr->kind == BRAID_SQL_LITERAL && expr->type == BRAID_TYPE_INTERVAL))
        return types[expr->type];
    return expr->kind == BRAID_SQL_OPERATOR && strncmp(expr->name, "case", 4) == 0 ? "case" : "?column?";
}

// ---- Moving calls into a node of their own --------------------------------------------------------------------------

/// A column that will be named once its node is bound.
typedef struct {
    braid_sql_expr *column;
    const braid_items *list;
    size_t index;
} promise;

typedef struct {
    rewriter base;
    braid_plan_node *node;
    BRAID_ARRAY(promise) promises;
} mover;

/// A column that stands for `expr`, which is added to the list unless it is there.
static const braid_sql_expr *move(mover *self, braid_items *list, const braid_sql_expr *expr)
{
    braid_binder *binder = self->base.binder;
    if (braid_binder_spend(binder, list->count / 64) != BRAID_OK)
        return NULL;
    const promise made = {braid_syntax_column(binder, NULL, expr->name, expr->position), list,
                          braid_items_find(*list, expr)};
    if (made.index == list->count &&
        !braid_arena_push(binder->scratch, list, (braid_item){.expr = expr, .name = expr->name}))
        return NULL;
    return made.column && braid_arena_push(binder->scratch, &self->promises, made) ? made.column : NULL;
}

static braid_status bind_and_name(mover *self)
{
    BRAID_TRY(braid_node_bind(self->base.binder, self->node));
    for (size_t i = 0; i < self->promises.count; i++) {
        const promise made = self->promises.items[i];
        made.column->name = made.list->items[made.index].name;
    }
    return BRAID_OK;
}

// ---- Searching ------------------------------------------------------------------------------------------------------

typedef struct {
    rewriter base;
    braid_scope scope;
    bool found;
} searcher;

static braid_status search(searcher self, const braid_sql_expr *expr, bool *found)
{
    BRAID_TRY(rewrite(&self.base, &expr));
    *found |= self.found;
    return BRAID_OK;
}

static const braid_sql_expr *note_aggregate(rewriter *base, const braid_sql_expr *expr)
{
    ((searcher *)base)->found |= braid_is_aggregate(base->binder, expr);
    return expr;
}

braid_status braid_syntax_find_aggregate(braid_binder *binder, const braid_sql_expr *expr, bool *found)
{
    return search((searcher){.base = {binder, note_aggregate}}, expr, found);
}

static const braid_sql_expr *note_column(rewriter *base, const braid_sql_expr *expr)
{
    searcher *self = (searcher *)base;
    size_t column;
    self->found |= expr->kind == BRAID_SQL_COLUMN && braid_scope_find(self->scope, expr, &column, NULL) == BRAID_OK;
    return expr;
}

braid_status braid_syntax_find_column(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr, bool *found)
{
    return search((searcher){{binder, note_column}, .scope = scope}, expr, found);
}

static const braid_sql_expr *note_over_key(rewriter *base, const braid_sql_expr *expr)
{
    for (size_t i = 0; expr->over && i < expr->over->order_by.count; i++)
        note_column(base, expr->over->order_by.items[i].expr);
    return expr;
}

braid_status braid_syntax_find_over_key(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr,
                                        bool *found)
{
    return search((searcher){{binder, note_over_key}, .scope = scope}, expr, found);
}

// ---- Aggregates -----------------------------------------------------------------------------------------------------

static bool is_window_column(const braid_plan_node *input, const braid_sql_expr *expr)
{
    size_t column;
    return expr->kind == BRAID_SQL_COLUMN && braid_scope_find(input->scope, expr, &column, NULL) == BRAID_OK &&
           input->scope.items[column].facts.role != BRAID_NO_ROLE;
}

bool braid_groups_by_window(const braid_plan_node *aggregate)
{
    for (size_t i = 0; i < aggregate->keys.count; i++)
        if (is_window_column(aggregate->input, aggregate->keys.items[i].expr))
            return true;
    return false;
}

/// Any one column of a TUMBLE or HOP settles the other two, so they need not be in GROUP BY.
static bool is_implied_key(const braid_plan_node *aggregate, const braid_sql_expr *column)
{
    return braid_window_below(aggregate) && is_window_column(aggregate->input, column) &&
           braid_groups_by_window(aggregate);
}

static const braid_sql_expr *read_group(rewriter *base, const braid_sql_expr *expr)
{
    mover *self = (mover *)base;
    braid_plan_node *node = self->node;
    if (braid_is_aggregate(base->binder, expr))
        return move(self, &node->columns, expr);
    if (braid_binder_spend(base->binder, node->keys.count / 64) != BRAID_OK)
        return NULL;
    if (braid_items_find(node->keys, expr) < node->keys.count || is_implied_key(node, expr))
        return move(self, &node->keys, expr);
    if (expr->kind != BRAID_SQL_COLUMN)
        return expr;
    braid_error *error = base->binder->builder.error;
    braid_error_set(error, BRAID_ERR_INVALID, expr->position,
                    "the column \"%s\" is neither in GROUP BY nor in an aggregate", expr->name);
    braid_error_hint(error, "Add it to GROUP BY, or write last(%s).", braid_name_as_typed(expr->name).text);
    return NULL;
}

braid_status braid_lower_aggregates(braid_binder *binder, braid_plan_node *aggregate, braid_items items)
{
    mover self = {{binder, read_group}, .node = aggregate};
    const braid_sql_expr *having = aggregate->predicate;
    for (size_t i = 0; i < items.count; i++)
        BRAID_TRY(rewrite(&self.base, &items.items[i].expr));
    BRAID_TRY(rewrite(&self.base, &having));
    aggregate->predicate = NULL;
    BRAID_TRY(bind_and_name(&self));
    aggregate->predicate = having;
    return braid_aggregate_bind_having(binder, aggregate);
}

// ---- OVER -----------------------------------------------------------------------------------------------------------

/// An Over emits its rows in its own order, and the next takes that for the order of arrival, which settles ties. So
/// those that disturb it least go first.
typedef enum { UNORDERED, BY_OWN_TIME, BY_OTHER_TIME, ORDERED_OTHERWISE, OVER_STAGES } over_stage;

typedef struct {
    mover base;
    over_stage stage;
} over_mover;

static over_stage stage_of(braid_scope scope, const braid_sql_over *over)
{
    const braid_sql_order *key = over->order_by.items;
    size_t column;
    if (!over->order_by.count)
        return UNORDERED;
    const bool by_time = over->order_by.count == 1 && key->expr->kind == BRAID_SQL_COLUMN &&
                         braid_scope_find(scope, key->expr, &column, NULL) == BRAID_OK &&
                         scope.items[column].type == BRAID_TYPE_TIMESTAMP;
    if (!by_time)
        return ORDERED_OTHERWISE;
    return scope.items[column].facts.tie.tied ? BY_OWN_TIME : BY_OTHER_TIME;
}

static const braid_sql_expr *read_over(rewriter *base, const braid_sql_expr *expr)
{
    over_mover *self = (over_mover *)base;
    braid_plan_node *node = self->base.node;
    braid_items *calls = &node->columns;
    if (!expr->over)
        return expr;
    if (calls->count ? braid_over_same_order(expr->over, calls->items[0].expr->over)
                     : stage_of(node->input->scope, expr->over) <= self->stage)
        return move(&self->base, calls, expr);
    return copy(base, expr, sizeof *expr); // Whole, for a later node.
}

braid_status braid_lower_overs(braid_binder *binder, braid_items items, braid_plan_node **top)
{
    for (over_stage stage = UNORDERED; stage < OVER_STAGES;) {
        over_mover self = {{{binder, read_over}, .node = *top}, stage};
        BRAID_TRY(braid_lower_push(binder, &braid_over_node, (braid_position){0}, &self.base.node));
        braid_plan_node *node = self.base.node;
        for (size_t i = 0; i < items.count; i++)
            BRAID_TRY(rewrite(&self.base.base, &items.items[i].expr));
        if (!node->columns.count) {
            stage++;
            continue;
        }
        node->position = node->columns.items[0].expr->position;
        BRAID_TRY(bind_and_name(&self.base));
        *top = node;
    }
    return BRAID_OK;
}
