// The columns that a FROM shows, and how each is spelled.
#include "lower.h"

const braid_sql_expr *braid_from_view_spell(braid_binder *binder, braid_from_view view, size_t column,
                                            braid_position position)
{
    const braid_attribute *found = &view.scope.items[column];
    if (!found->stands_for)
        return braid_syntax_column(binder, view.joined ? found->qualifier : NULL, found->name, position);
    braid_sql_expr *merged = braid_arena_copy(binder->scratch, found->stands_for, sizeof *merged);
    if (merged)
        merged->position = position;
    return merged;
}

static braid_status check_aliases(braid_binder *binder, braid_scope left, braid_scope right, braid_position position)
{
    for (size_t i = 0; i < right.count; i++) {
        const char *alias = right.items[i].qualifier;
        for (size_t j = 0; alias && (i == 0 || alias != right.items[i - 1].qualifier) && j < left.count; j++)
            if (left.items[j].qualifier && braid_name_equal(left.items[j].qualifier, alias))
                return braid_refuse(binder, position, "Give each an alias, as in FROM s a JOIN s b.",
                                    "two sources are called \"%s\"", alias);
    }
    return BRAID_OK;
}

/// Make `*merged` the one column that USING shows for a column of each side, and add their equality to the condition.
static braid_status merge(braid_binder *binder, const braid_from_view sides[2], braid_sql_join kind,
                          braid_sql_name name, braid_attribute *merged, const braid_sql_expr **condition)
{
    const braid_sql_expr named = {.kind = BRAID_SQL_COLUMN, .name = name.text, .position = name.position}, *spelled[2];
    for (size_t side = 2; side-- > 0;) {
        size_t column;
        BRAID_TRY(braid_scope_find(sides[side].scope, &named, &column, binder->builder.error));
        braid_attribute *found = &sides[side].scope.items[column];
        *merged = braid_attribute_of(found->name, found->type);
        found->qualified_only = true;
        spelled[side] = braid_from_view_spell(binder, sides[side], column, name.position);
    }
    const braid_sql_expr *equal = braid_syntax_apply(binder, BRAID_SQL_OPERATOR, "=", spelled[0], spelled[1]);
    merged->stands_for = kind == BRAID_SQL_FULL
                             ? braid_syntax_apply(binder, BRAID_SQL_CALL, "coalesce", spelled[0], spelled[1])
                             : spelled[kind == BRAID_SQL_RIGHT];
    BRAID_NEED(binder, equal && merged->stands_for);
    return braid_syntax_conjoin(binder, condition, equal);
}

braid_status braid_from_view_join(braid_binder *binder, const braid_sql_source *join, braid_scope left,
                                  braid_scope right, braid_from_view *view, const braid_sql_expr **condition)
{
    const size_t merged = join->using.count;
    BRAID_TRY(check_aliases(binder, left, right, join->right->position));
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, merged, &view->scope));
    BRAID_TRY(braid_scope_concatenate(binder, view->scope, left, &view->scope));
    BRAID_TRY(braid_scope_concatenate(binder, view->scope, right, &view->scope));
    view->joined = true;
    braid_attribute *columns = view->scope.items;
    const braid_from_view sides[] = {{{columns + merged, left.count}, true},
                                     {{columns + merged + left.count, right.count}, true}};
    *condition = join->on;
    BRAID_TRY(braid_from_view_resolve(binder, *view, condition));
    for (size_t i = 0; i < merged; i++)
        BRAID_TRY(merge(binder, sides, join->join, join->using.items[i], &columns[i], condition));
    return BRAID_OK;
}
