// FROM: sources, windows and joins.
#include "map.h"
#include "series.h"

/// Sources that are joined by inner joins, which become one Join when something else needs their rows.
typedef struct {
    braid_operands operands;
    const braid_sql_expr *condition;
    braid_position position;
    braid_view view;
    /// If the run has taken up a join again: the top of the lookups and UNNESTs that stood above that join, and the
    /// conditions since then that read their columns. They go above the whole run.
    const braid_node *postponed;
    const braid_sql_expr *postponed_condition;
} run;

static braid_status lower_source(braid_lowering *lowering, const braid_sql_source *source, run *out);

// ---- Single sources -------------------------------------------------------------------------------------------------

static braid_status scan(braid_binder *binder, const braid_relation *relation, braid_position position,
                         braid_node **out)
{
    *out = NULL;
    BRAID_TRY(braid_lower_push(binder, &braid_scan_node, position, out));
    (*out)->relation = relation;
    (*out)->source = (braid_reference){relation->kind, relation->name};
    (*out)->alias = relation->name;
    return braid_node_bind(binder, *out);
}

static braid_status scan_named(braid_binder *binder, braid_sql_name name, braid_node **out)
{
    const braid_relation *relation;
    BRAID_TRY(braid_plan_find_relation(binder->catalog, name, &relation, binder->builder.error));
    return scan(binder, relation, name.position, out);
}

static braid_status scan_file(braid_binder *binder, braid_sql_name path, braid_node **out)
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

static braid_status rename_columns(braid_binder *binder, const braid_sql_with *with, braid_node **top)
{
    const braid_scope scope = (*top)->scope;
    if (with->columns.count > scope.count)
        return braid_refuse(binder, with->columns.items[scope.count].position, "Give at most one name for each.",
                            "\"%s\" has only %zu columns", with->name.text, scope.count);
    BRAID_TRY(braid_lower_push(binder, &braid_project_node, with->name.position, top));
    for (size_t i = 0; i < scope.count; i++) {
        const braid_item item = {.expr = braid_name_column(binder, NULL, scope.items[i].name, with->name.position),
                                 .name = i < with->columns.count ? with->columns.items[i].text : scope.items[i].name};
        BRAID_NEED(binder, item.expr && braid_arena_push(binder->scratch, &(*top)->columns, item));
    }
    return braid_node_bind(binder, *top);
}

/// The last query of `withs` is lowered afresh for each use, and sees only those before it.
static braid_status expand(braid_lowering *lowering, braid_withs withs, braid_node **out)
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

braid_status braid_lower_named(braid_lowering *lowering, braid_sql_name name, braid_node **out)
{
    for (const braid_withs *withs = lowering->withs; withs; withs = withs->outer)
        for (size_t count = withs->count; count; count--)
            if (braid_name_equal(withs->items[count - 1].name.text, name.text))
                return expand(lowering, (braid_withs){withs->items, count, withs->outer}, out);
    return scan_named(lowering->binder, name, out);
}

static braid_status lower_subquery(braid_lowering *lowering, const braid_sql_query *query, braid_node **out)
{
    const char *alias = braid_arena_print(lowering->binder->scratch, "subquery%zu", ++lowering->subqueries);
    BRAID_NEED(lowering->binder, alias);
    BRAID_TRY(braid_lower_query(lowering, query, out));
    return braid_node_alias(lowering->binder, *out, alias);
}

static braid_status lower_plain(braid_lowering *lowering, const braid_sql_source *source, braid_node **out)
{
    if (source->kind == BRAID_SQL_NAMED)
        return braid_lower_named(lowering, source->name, out);
    if (source->kind == BRAID_SQL_CHOSEN)
        return braid_lower_chosen(lowering, source, out);
    return source->kind == BRAID_SQL_FILE ? scan_file(lowering->binder, source->name, out)
                                          : lower_subquery(lowering, source->query, out);
}

static braid_status lower_window(braid_lowering *lowering, const braid_sql_source *source, braid_node **out)
{
    braid_binder *binder = lowering->binder;
    const braid_node_class *class = source->kind == BRAID_SQL_TUMBLE ? &braid_tumble_node
                                    : source->kind == BRAID_SQL_HOP  ? &braid_hop_node
                                                                     : &braid_session_node;
    BRAID_TRY(lower_plain(lowering, source->input, out));
    BRAID_TRY(braid_lower_push(binder, class, source->position, out));
    braid_node *window = *out;
    window->size_us = source->size_us;
    window->slide_us = source->slide_us;
    window->argument = braid_name_column(binder, NULL, source->time.text, source->time.position);
    BRAID_NEED(binder, window->argument);
    BRAID_TRY(braid_items_of(binder, source->partition_by, &window->keys));
    return braid_node_bind(binder, window);
}

static braid_status lower_function(braid_lowering *lowering, const braid_sql_source *source, braid_node **out)
{
    if (source->kind != BRAID_SQL_FUNCTION)
        return lower_window(lowering, source, out);
    if (braid_name_equal(source->name.text, "MAP_AROUND"))
        return braid_lower_map_around(lowering, source, out);
    if (!braid_is_series_function(source->name.text))
        return braid_refuse(lowering->binder, source->position,
                            "Use TUMBLE, HOP, SESSION, UNNEST, MAP_AROUND, CORRELATE or SUMMARIZE.",
                            "there is no table function \"%s\"", source->name.text);
    BRAID_TRY(lower_plain(lowering, source->input, out));
    return braid_lower_series(lowering->binder, source, out);
}

// ---- Runs -----------------------------------------------------------------------------------------------------------

static const braid_operand *find_bracket(braid_operands operands)
{
    for (size_t i = 0; i < operands.count; i++)
        if (braid_operand_has_bracket(&operands.items[i]))
            return &operands.items[i];
    return NULL;
}

static bool is_table(const run *from)
{
    return from->operands.count == 1 && braid_node_is_table(from->operands.items[0].input);
}

static braid_status restart(braid_binder *binder, run *from, braid_node *node)
{
    *from = (run){.view = from->view};
    BRAID_NEED(binder, braid_arena_push(binder->scratch, &from->operands, braid_operand_of(node, node->position)));
    return BRAID_OK;
}

static braid_status take_bracket(braid_binder *binder, const braid_sql_bracket *bracket, run *from)
{
    braid_operand *operand = &from->operands.items[0];
    if (bracket->kind == BRAID_SQL_NO_FRAME)
        return BRAID_OK;
    if (is_table(from))
        return braid_refuse(binder, bracket->position, "Leave it out: a table is looked up as it is.",
                            "a table takes no RANGE or ROWS");
    operand->position = bracket->position;
    operand->range_us = bracket->kind == BRAID_SQL_RANGE ? bracket->range_us : BRAID_ABSENT;
    operand->rows = bracket->kind == BRAID_SQL_ROWS ? bracket->rows : BRAID_ABSENT;
    BRAID_TRY(braid_items_of(binder, bracket->partition_by, &operand->partition));
    for (size_t i = 0; i < operand->partition.count; i++)
        BRAID_TRY(braid_resolve(binder, (braid_view){from->view.scope, true}, &operand->partition.items[i].expr));
    return BRAID_OK;
}

static braid_status start(braid_binder *binder, braid_node *node, run *out)
{
    *out = (run){.view.scope = node->scope};
    return restart(binder, out, node);
}

static bool extends_rows(const braid_node *node)
{
    return node->class == &braid_lookup_node || node->class == &braid_unnest_node || node->class == &braid_filter_node;
}

static braid_node *below_extensions(braid_node *node)
{
    while (extends_rows(node))
        node = node->input;
    return node;
}

/// Put above `*top` the like of `model`, and of the nodes below it that extend rows.
static braid_status repeat_extensions(braid_binder *binder, const braid_node *model, braid_node **top)
{
    if (!model || !extends_rows(model))
        return BRAID_OK;
    BRAID_TRY(repeat_extensions(binder, model->input, top));
    BRAID_TRY(braid_lower_push(binder, model->class, model->position, top));
    braid_node *node = *top;
    node->table = model->table;
    node->join = model->join;
    node->predicate = model->predicate;
    node->argument = model->argument;
    node->element = model->element;
    node->element_qualifier = model->element_qualifier;
    return braid_node_bind(binder, node);
}

/// Make the run one node, if it is several.
static braid_status finish(braid_lowering *lowering, run *from, braid_sql_join kind)
{
    if (from->operands.count == 1)
        return BRAID_OK;
    braid_node *join = NULL;
    BRAID_TRY(braid_lower_push(lowering->binder, &braid_join_node, from->position, &join));
    join->operands = from->operands;
    join->predicate = from->condition;
    join->join = kind;
    join->strategy = lowering->settings->join_strategy;
    BRAID_TRY(braid_node_bind(lowering->binder, join));
    BRAID_TRY(repeat_extensions(lowering->binder, from->postponed, &join));
    BRAID_TRY(braid_lower_filter(lowering->binder, from->postponed_condition, &join));
    return restart(lowering->binder, from, join);
}

/// Start a node that extends each row of the run. A single source keeps its bracket for the join to come.
static braid_status extend(braid_lowering *lowering, run *from, const braid_node_class *class, braid_position position,
                           braid_node **out)
{
    BRAID_TRY(finish(lowering, from, BRAID_SQL_INNER));
    BRAID_TRY(braid_lower_push(lowering->binder, class, position, &from->operands.items[0].input));
    *out = from->operands.items[0].input;
    return BRAID_OK;
}

static braid_status add_condition(braid_binder *binder, const braid_sql_expr **all, const braid_sql_expr *more)
{
    if (!more)
        return BRAID_OK;
    *all = *all ? braid_name_call(binder, BRAID_SQL_OPERATOR, "and", *all, more) : more;
    BRAID_NEED(binder, *all);
    return BRAID_OK;
}

/// Brackets speak of all the streams of a join, so a lookup or UNNEST in the middle of one waits for its end.
static void take_up_join(run *from)
{
    braid_node *top = from->operands.items[0].input;
    const braid_node *join = below_extensions(top);
    if (from->operands.count == 1 && join != top && join->class == &braid_join_node && join->join == BRAID_SQL_INNER &&
        find_bracket(join->operands))
        *from = (run){join->operands, join->predicate, join->position, from->view, .postponed = top};
}

static braid_status reads_postponed(braid_binder *binder, const run *from, const braid_sql_expr *expr, bool *found)
{
    for (const braid_node *node = from->postponed; extends_rows(node); node = node->input) {
        const size_t own = node->input->scope.count;
        BRAID_TRY(
            braid_find_column_of(binder, (braid_scope){node->scope.items + own, node->scope.count - own}, expr, found));
    }
    return BRAID_OK;
}

/// A conjunct never overtakes one that is postponed, which may be its guard.
static braid_status add_join_condition(braid_binder *binder, run *from, const braid_sql_expr *condition)
{
    if (!from->postponed || !condition)
        return add_condition(binder, &from->condition, condition);
    const bool is_and = condition->kind == BRAID_SQL_OPERATOR && strcmp(condition->name, "and") == 0;
    bool waits = false;
    for (size_t i = 0; i < (is_and ? condition->arguments.count : 1); i++) {
        const braid_sql_expr *conjunct = is_and ? condition->arguments.items[i] : condition;
        BRAID_TRY(reads_postponed(binder, from, conjunct, &waits));
        BRAID_TRY(add_condition(binder, waits ? &from->postponed_condition : &from->condition, conjunct));
    }
    return BRAID_OK;
}

// ---- What a join shows ----------------------------------------------------------------------------------------------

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
static braid_status merge(braid_binder *binder, const braid_view sides[2], braid_sql_join kind, braid_sql_name name,
                          braid_attribute *merged, const braid_sql_expr **condition)
{
    const braid_sql_expr named = {.kind = BRAID_SQL_COLUMN, .name = name.text, .position = name.position}, *spelled[2];
    for (size_t side = 2; side-- > 0;) {
        size_t column;
        BRAID_TRY(braid_scope_find(sides[side].scope, &named, &column, binder->builder.error));
        braid_attribute *found = &sides[side].scope.items[column];
        *merged = braid_attribute_of(found->name, found->type);
        found->qualified_only = true;
        spelled[side] = braid_spell(binder, sides[side], column, name.position);
    }
    const braid_sql_expr *equal = braid_name_call(binder, BRAID_SQL_OPERATOR, "=", spelled[0], spelled[1]);
    merged->stands_for = kind == BRAID_SQL_FULL
                             ? braid_name_call(binder, BRAID_SQL_CALL, "coalesce", spelled[0], spelled[1])
                             : spelled[kind == BRAID_SQL_RIGHT];
    BRAID_NEED(binder, equal && merged->stands_for);
    return add_condition(binder, condition, equal);
}

/// The columns of USING come first, then the left side's and the right side's.
static braid_status show_both(braid_binder *binder, const braid_sql_source *join, braid_scope left, braid_scope right,
                              braid_view *view, const braid_sql_expr **condition)
{
    const size_t merged = join->using.count;
    BRAID_TRY(check_aliases(binder, left, right, join->right->position));
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, merged, &view->scope));
    BRAID_TRY(braid_scope_concatenate(binder, view->scope, left, &view->scope));
    BRAID_TRY(braid_scope_concatenate(binder, view->scope, right, &view->scope));
    view->joined = true;
    braid_attribute *columns = view->scope.items;
    const braid_view sides[] = {{{columns + merged, left.count}, true},
                                {{columns + merged + left.count, right.count}, true}};
    *condition = join->on;
    BRAID_TRY(braid_resolve(binder, *view, condition));
    for (size_t i = 0; i < merged; i++)
        BRAID_TRY(merge(binder, sides, join->join, join->using.items[i], &columns[i], condition));
    return BRAID_OK;
}

// ---- Joins ----------------------------------------------------------------------------------------------------------

static braid_status unnest(braid_lowering *lowering, const braid_sql_source *source, braid_sql_join kind, run *from)
{
    braid_binder *binder = lowering->binder;
    braid_node *node;
    BRAID_TRY(extend(lowering, from, &braid_unnest_node, source->position, &node));
    node->join = kind;
    node->argument = source->array;
    node->element_qualifier = source->alias.text ? source->alias.text : "unnest";
    node->element = source->element.text ? source->element.text : node->element_qualifier;
    BRAID_TRY(braid_resolve(binder, from->view, &node->argument));
    return braid_node_bind(binder, node);
}

static braid_scope element_of(const run *from)
{
    const braid_scope scope = from->operands.items[0].input->scope;
    return (braid_scope){&scope.items[scope.count - 1], 1};
}

static bool is_true(const braid_sql_expr *expr)
{
    return expr && expr->kind == BRAID_SQL_LITERAL && expr->type == BRAID_TYPE_BOOLEAN && expr->value.integer;
}

static braid_status join_unnest(braid_lowering *lowering, const braid_sql_source *join, run *from)
{
    if (join->nearest || (join->join != BRAID_SQL_INNER && (join->join != BRAID_SQL_LEFT || !is_true(join->on))))
        return braid_refuse(lowering->binder, join->position,
                            "Write CROSS JOIN UNNEST(array) AS x; or, to keep rows with no elements, LEFT JOIN "
                            "UNNEST(array) AS x ON true.",
                            "the only outer join with UNNEST is a LEFT JOIN that is ON true");
    const braid_sql_expr *condition;
    BRAID_TRY(unnest(lowering, join->right, join->join, from));
    BRAID_TRY(show_both(lowering->binder, join, from->view.scope, element_of(from), &from->view, &condition));
    return braid_lower_filter(lowering->binder, is_true(condition) ? NULL : condition, &from->operands.items[0].input);
}

static braid_status look_up(braid_lowering *lowering, const braid_sql_source *join, run *rows, braid_node *table,
                            const braid_sql_expr *condition)
{
    braid_node *node;
    BRAID_TRY(
        extend(lowering, rows, join->nearest ? &braid_nearest_join_node : &braid_lookup_node, join->position, &node));
    node->table = table;
    node->predicate = condition;
    node->join = join->join == BRAID_SQL_INNER ? BRAID_SQL_INNER : BRAID_SQL_LEFT;
    return braid_node_bind(lowering->binder, node);
}

static bool joins_tables_to_stream(const run *tables, const run *rows)
{
    return tables->operands.count == 1 && braid_node_is_table(below_extensions(tables->operands.items[0].input)) &&
           rows->operands.items[0].input->traits.streamed;
}

/// Tables that are joined to each other before a stream are looked up from it, one after another.
static braid_status look_up_each(braid_lowering *lowering, const braid_sql_source *join, run *rows, const run *tables,
                                 const braid_sql_expr *condition)
{
    braid_node *model = tables->operands.items[0].input;
    BRAID_TRY(look_up(lowering, join, rows, below_extensions(model), NULL));
    BRAID_TRY(repeat_extensions(lowering->binder, model, &rows->operands.items[0].input));
    return braid_lower_filter(lowering->binder, condition, &rows->operands.items[0].input);
}

static braid_status join_streams(braid_lowering *lowering, const braid_sql_source *join, run *left, run *right,
                                 const braid_sql_expr *condition)
{
    braid_binder *binder = lowering->binder;
    if (join->join != BRAID_SQL_INNER) {
        BRAID_TRY(finish(lowering, left, BRAID_SQL_INNER));
        BRAID_TRY(finish(lowering, right, BRAID_SQL_INNER));
    } else {
        take_up_join(left);
    }
    if (left->operands.count == 1)
        left->position = join->position;
    for (size_t i = 0; i < right->operands.count; i++)
        BRAID_NEED(binder, braid_arena_push(binder->scratch, &left->operands, right->operands.items[i]));
    BRAID_TRY(add_condition(binder, &left->condition, right->condition));
    BRAID_TRY(add_join_condition(binder, left, condition));
    return join->join == BRAID_SQL_INNER ? BRAID_OK : finish(lowering, left, join->join);
}

static braid_status lower_join(braid_lowering *lowering, const braid_sql_source *join, run *left)
{
    BRAID_TRY(lower_source(lowering, join->left, left));
    if (join->right->kind == BRAID_SQL_UNNEST)
        return join_unnest(lowering, join, left);
    run right;
    const braid_sql_expr *condition;
    BRAID_TRY(lower_source(lowering, join->right, &right));
    BRAID_TRY(show_both(lowering->binder, join, left->view.scope, right.view.scope, &left->view, &condition));
    if (join->nearest && find_bracket(right.operands))
        return braid_refuse(lowering->binder, right.operands.items[0].position,
                            "Keep the latest row of each key with CREATE TABLE ... FROM, and join that.",
                            "the right side of a NEAREST JOIN takes no RANGE or ROWS");
    if (join->nearest || (is_table(&right) && (join->join == BRAID_SQL_INNER || join->join == BRAID_SQL_LEFT)))
        return look_up(lowering, join, left, right.operands.items[0].input, condition);
    if (is_table(left) && (join->join == BRAID_SQL_INNER || join->join == BRAID_SQL_RIGHT))
        BRAID_TRY(look_up(lowering, join, &right, left->operands.items[0].input, condition));
    else if (join->join == BRAID_SQL_INNER && joins_tables_to_stream(left, &right))
        BRAID_TRY(look_up_each(lowering, join, &right, left, condition));
    else
        return join_streams(lowering, join, left, &right, condition);
    right.view = left->view;
    *left = right;
    return BRAID_OK;
}

/// With nothing to read, a SELECT reads one row, and sees none of its columns.
static braid_status start_from_nothing(braid_binder *binder, braid_position position, run *out)
{
    braid_node *node;
    BRAID_TRY(scan_named(binder, (braid_sql_name){BRAID_ONE_ROW_TABLE, position}, &node));
    BRAID_TRY(start(binder, node, out));
    out->view.scope.count = 0;
    return BRAID_OK;
}

static braid_status lower_lone_unnest(braid_lowering *lowering, const braid_sql_source *source, run *out)
{
    BRAID_TRY(start_from_nothing(lowering->binder, source->position, out));
    BRAID_TRY(unnest(lowering, source, BRAID_SQL_INNER, out));
    out->view = (braid_view){element_of(out), true};
    return BRAID_OK;
}

static braid_status lower_single(braid_lowering *lowering, const braid_sql_source *source, run *out)
{
    braid_node *node;
    BRAID_TRY((source->input ? lower_function : lower_plain)(lowering, source, &node));
    if (source->alias.text)
        BRAID_TRY(braid_node_alias(lowering->binder, node, source->alias.text));
    BRAID_TRY(start(lowering->binder, node, out));
    out->operands.items[0].position = source->position;
    return take_bracket(lowering->binder, &source->bracket, out);
}

static braid_status lower_source(braid_lowering *lowering, const braid_sql_source *source, run *out)
{
    const bool compound = source->kind == BRAID_SQL_JOIN || source->kind == BRAID_SQL_UNNEST;
    if (compound &&
        (source->bracket.kind != BRAID_SQL_NO_FRAME || (source->kind == BRAID_SQL_JOIN && source->alias.text)))
        return braid_refuse(lowering->binder, source->position, "Make it a subquery: (SELECT ... FROM ...) alias.",
                            "this takes no bracket, and a join takes no alias");
    if (++lowering->depth > BRAID_MAX_PLAN_DEPTH)
        return braid_refuse_depth(lowering->binder);
    BRAID_TRY((source->kind == BRAID_SQL_JOIN ? lower_join
               : compound                     ? lower_lone_unnest
                                              : lower_single)(lowering, source, out));
    lowering->depth--;
    return BRAID_OK;
}

braid_status braid_lower_from(braid_lowering *lowering, const braid_sql_source *source, braid_node **out,
                              braid_view *view)
{
    run from;
    BRAID_TRY(source ? lower_source(lowering, source, &from)
                     : start_from_nothing(lowering->binder, (braid_position){0}, &from));
    BRAID_TRY(finish(lowering, &from, BRAID_SQL_INNER));
    const braid_operand *bracketed = find_bracket(from.operands);
    if (bracketed)
        return braid_refuse(lowering->binder, bracketed->position,
                            "For a sliding figure over one stream, use HOP, or OVER (ORDER BY ts ROWS 9 PRECEDING).",
                            "RANGE and ROWS in brackets are only for joining streams");
    *out = from.operands.items[0].input;
    *view = from.view;
    return BRAID_OK;
}
