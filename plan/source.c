// One source of a FROM: a name, a file, a subquery, a window or a table function.
#include "map.h"
#include "series.h"

static braid_status scan(braid_binder *binder, const braid_relation *relation, braid_position position,
                         braid_plan_node **out)
{
    *out = NULL;
    BRAID_TRY(braid_lower_push(binder, &braid_scan_node, position, out));
    (*out)->relation = relation;
    (*out)->source = (braid_reference){relation->kind, relation->name};
    (*out)->alias = relation->name;
    return braid_node_bind(binder, *out);
}

static braid_status scan_named(braid_binder *binder, braid_sql_name name, braid_plan_node **out)
{
    const braid_relation *relation;
    BRAID_TRY(braid_plan_find_relation(binder->catalog, name, &relation, binder->builder.error));
    return scan(binder, relation, name.position, out);
}

static braid_status scan_file(braid_binder *binder, braid_sql_name path, braid_plan_node **out)
{
    const braid_catalog *catalog = binder->catalog;
    if (!catalog->open_file)
        return braid_refuse(binder, path.position, "Declare a stream with CREATE STREAM.", "no file can be read here");
    const braid_relation *relation;
    const braid_status status = catalog->open_file(catalog->user, path.text, &relation, binder->builder.error);
    if (status != BRAID_OK) {
        braid_error_place(binder->builder.error, path.position);
        return status;
    }
    binder->builder.error->status = BRAID_OK;
    return scan(binder, relation, path.position, out);
}

static braid_status rename_columns(braid_binder *binder, const braid_sql_with *with, braid_plan_node **top)
{
    const braid_scope scope = (*top)->scope;
    if (with->columns.count > scope.count)
        return braid_refuse(binder, with->columns.items[scope.count].position, "Give at most one name for each.",
                            "\"%s\" has only %zu columns", with->name.text, scope.count);
    BRAID_TRY(braid_lower_push(binder, &braid_project_node, with->name.position, top));
    for (size_t i = 0; i < scope.count; i++) {
        const braid_item item = {.expr = braid_syntax_column(binder, NULL, scope.items[i].name, with->name.position),
                                 .name = i < with->columns.count ? with->columns.items[i].text : scope.items[i].name};
        BRAID_NEED(binder, item.expr && braid_arena_push(binder->scratch, &(*top)->columns, item));
    }
    return braid_node_bind(binder, *top);
}

/// The last query of `withs` is lowered afresh for each use, and sees only those before it.
static braid_status expand(braid_lowering *lowering, braid_withs withs, braid_plan_node **out)
{
    const braid_sql_with *with = &withs.items[--withs.count];
    const braid_withs *around = lowering->withs;
    lowering->withs = &withs;
    const braid_status status = braid_lower_query(lowering, with->query, out);
    lowering->withs = around;
    BRAID_TRY(status);
    if (with->columns.count)
        BRAID_TRY(rename_columns(lowering->binder, with, out));
    return braid_node_alias(lowering->binder, *out, with->name.text);
}

braid_status braid_lower_named(braid_lowering *lowering, braid_sql_name name, braid_plan_node **out)
{
    for (const braid_withs *withs = lowering->withs; withs; withs = withs->outer)
        for (size_t count = withs->count; count; count--)
            if (braid_name_equal(withs->items[count - 1].name.text, name.text))
                return expand(lowering, (braid_withs){withs->items, count, withs->outer}, out);
    return scan_named(lowering->binder, name, out);
}

static braid_status lower_subquery(braid_lowering *lowering, const braid_sql_query *query, braid_plan_node **out)
{
    const char *alias = braid_arena_print(lowering->binder->scratch, "subquery%zu", ++lowering->subqueries);
    BRAID_NEED(lowering->binder, alias);
    BRAID_TRY(braid_lower_query(lowering, query, out));
    return braid_node_alias(lowering->binder, *out, alias);
}

static braid_status lower_plain(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out)
{
    if (source->kind == BRAID_SQL_NAMED)
        return braid_lower_named(lowering, source->name, out);
    if (source->kind == BRAID_SQL_CHOSEN)
        return braid_lower_chosen(lowering, source, out);
    return source->kind == BRAID_SQL_FILE ? scan_file(lowering->binder, source->name, out)
                                          : lower_subquery(lowering, source->query, out);
}

static braid_status lower_window(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out)
{
    braid_binder *binder = lowering->binder;
    const braid_node_class *class = source->kind == BRAID_SQL_TUMBLE ? &braid_tumble_node
                                    : source->kind == BRAID_SQL_HOP  ? &braid_hop_node
                                                                     : &braid_session_node;
    const braid_sql_expr *time = braid_syntax_column(binder, NULL, source->time.text, source->time.position);
    BRAID_NEED(binder, time);
    BRAID_TRY(lower_plain(lowering, source->input, out));
    BRAID_TRY(braid_lower_window_time(binder, time, out));
    BRAID_TRY(braid_lower_push(binder, class, source->position, out));
    braid_plan_node *window = *out;
    window->size_us = source->size_us;
    window->slide_us = source->slide_us;
    window->argument = time;
    BRAID_TRY(braid_items_of(binder, source->partition_by, &window->keys));
    return braid_node_bind(binder, window);
}

static braid_status lower_function(braid_lowering *lowering, const braid_sql_source *call, braid_plan_node **out)
{
    if (braid_name_equal(call->name.text, "MAP_AROUND"))
        return braid_lower_map_around(lowering, call, out);
    BRAID_TRY(lower_plain(lowering, call->input, out));
    return braid_lower_series(lowering->binder, call, out);
}

braid_status braid_lower_source(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out)
{
    if (source->kind == BRAID_SQL_FUNCTION)
        BRAID_TRY(lower_function(lowering, source, out));
    else
        BRAID_TRY((source->input ? lower_window : lower_plain)(lowering, source, out));
    return source->alias.text ? braid_node_alias(lowering->binder, *out, source->alias.text) : BRAID_OK;
}

braid_status braid_lower_one_row(braid_binder *binder, braid_position position, braid_plan_node **out)
{
    return scan_named(binder, (braid_sql_name){BRAID_ONE_ROW_TABLE, position}, out);
}
