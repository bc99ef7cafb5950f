// FROM: its sources, taken from left to right, become joins, lookups and UNNESTs.
#include "lower.h"

/// Sources that are joined by inner joins, which become one Join when something else needs their rows.
typedef struct {
    braid_operands operands;
    const braid_sql_expr *condition;
    braid_position position;
    braid_from_view view;
    /// If the run has taken up a join again: the top of the lookups and UNNESTs that stood above that join, and the
    /// conditions since then that read their columns. They go above the whole run.
    const braid_plan_node *postponed;
    const braid_sql_expr *postponed_condition;
} run;

static braid_status lower_run(braid_lowering *lowering, const braid_sql_source *source, run *out);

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

static braid_status restart(braid_binder *binder, run *from, braid_plan_node *node)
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
        BRAID_TRY(braid_from_view_resolve(binder, (braid_from_view){from->view.scope, true},
                                          &operand->partition.items[i].expr));
    return BRAID_OK;
}

static braid_status start(braid_binder *binder, braid_plan_node *node, run *out)
{
    *out = (run){.view.scope = node->scope};
    return restart(binder, out, node);
}

static bool extends_rows(const braid_plan_node *node)
{
    return node->class == &braid_lookup_node || node->class == &braid_unnest_node || node->class == &braid_filter_node;
}

static braid_plan_node *below_extensions(braid_plan_node *node)
{
    while (extends_rows(node))
        node = node->input;
    return node;
}

/// Put above `*top` the like of `model`, and of the nodes below it that extend rows.
static braid_status repeat_extensions(braid_binder *binder, const braid_plan_node *model, braid_plan_node **top)
{
    if (!model || !extends_rows(model))
        return BRAID_OK;
    BRAID_TRY(repeat_extensions(binder, model->input, top));
    BRAID_TRY(braid_lower_push(binder, model->class, model->position, top));
    braid_plan_node *node = *top;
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
    braid_plan_node *join = NULL;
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
                           braid_plan_node **out)
{
    BRAID_TRY(finish(lowering, from, BRAID_SQL_INNER));
    BRAID_TRY(braid_lower_push(lowering->binder, class, position, &from->operands.items[0].input));
    *out = from->operands.items[0].input;
    return BRAID_OK;
}

/// Brackets speak of all the streams of a join, so a lookup or UNNEST in the middle of one waits for its end.
static void take_up_join(run *from)
{
    braid_plan_node *top = from->operands.items[0].input;
    const braid_plan_node *join = below_extensions(top);
    if (from->operands.count == 1 && join != top && join->class == &braid_join_node && join->join == BRAID_SQL_INNER &&
        find_bracket(join->operands))
        *from = (run){join->operands, join->predicate, join->position, from->view, .postponed = top};
}

static braid_status reads_postponed(braid_binder *binder, const run *from, const braid_sql_expr *expr, bool *found)
{
    for (const braid_plan_node *node = from->postponed; extends_rows(node); node = node->input) {
        const size_t own = node->input->scope.count;
        BRAID_TRY(braid_syntax_find_column(binder, (braid_scope){node->scope.items + own, node->scope.count - own},
                                           expr, found));
    }
    return BRAID_OK;
}

/// A conjunct never overtakes one that is postponed, which may be its guard.
static braid_status add_join_condition(braid_binder *binder, run *from, const braid_sql_expr *condition)
{
    if (!from->postponed || !condition)
        return braid_syntax_conjoin(binder, &from->condition, condition);
    const bool is_and = condition->kind == BRAID_SQL_OPERATOR && strcmp(condition->name, "and") == 0;
    bool waits = false;
    for (size_t i = 0; i < (is_and ? condition->arguments.count : 1); i++) {
        const braid_sql_expr *conjunct = is_and ? condition->arguments.items[i] : condition;
        BRAID_TRY(reads_postponed(binder, from, conjunct, &waits));
        BRAID_TRY(braid_syntax_conjoin(binder, waits ? &from->postponed_condition : &from->condition, conjunct));
    }
    return BRAID_OK;
}

// ---- Joins ----------------------------------------------------------------------------------------------------------

static braid_status unnest(braid_lowering *lowering, const braid_sql_source *source, braid_sql_join kind, run *from)
{
    braid_binder *binder = lowering->binder;
    braid_plan_node *node;
    BRAID_TRY(extend(lowering, from, &braid_unnest_node, source->position, &node));
    node->join = kind;
    node->argument = source->array;
    node->element_qualifier = source->alias.text;
    node->element = source->element.text ? source->element.text : node->element_qualifier;
    BRAID_TRY(braid_from_view_resolve(binder, from->view, &node->argument));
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
    BRAID_TRY(
        braid_from_view_join(lowering->binder, join, from->view.scope, element_of(from), &from->view, &condition));
    return braid_lower_filter(lowering->binder, is_true(condition) ? NULL : condition, &from->operands.items[0].input);
}

static braid_status look_up(braid_lowering *lowering, const braid_sql_source *join, run *rows, braid_plan_node *table,
                            const braid_sql_expr *condition)
{
    braid_plan_node *node;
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
    braid_plan_node *model = tables->operands.items[0].input;
    BRAID_TRY(look_up(lowering, join, rows, below_extensions(model), NULL));
    BRAID_TRY(repeat_extensions(lowering->binder, model, &rows->operands.items[0].input));
    return braid_lower_filter(lowering->binder, condition, &rows->operands.items[0].input);
}

static braid_status join_streams(braid_lowering *lowering, const braid_sql_source *join, run *left, braid_operand right,
                                 const braid_sql_expr *condition)
{
    braid_binder *binder = lowering->binder;
    if (join->join == BRAID_SQL_INNER)
        take_up_join(left);
    else
        BRAID_TRY(finish(lowering, left, BRAID_SQL_INNER));
    if (left->operands.count == 1)
        left->position = join->position;
    BRAID_NEED(binder, braid_arena_push(binder->scratch, &left->operands, right));
    BRAID_TRY(add_join_condition(binder, left, condition));
    return join->join == BRAID_SQL_INNER ? BRAID_OK : finish(lowering, left, join->join);
}

static braid_status lower_join(braid_lowering *lowering, const braid_sql_source *join, run *left)
{
    BRAID_TRY(lower_run(lowering, join->left, left));
    if (join->right->kind == BRAID_SQL_UNNEST)
        return join_unnest(lowering, join, left);
    run right;
    const braid_sql_expr *condition;
    BRAID_TRY(lower_run(lowering, join->right, &right)); // One source, since a right side is never a join.
    BRAID_TRY(
        braid_from_view_join(lowering->binder, join, left->view.scope, right.view.scope, &left->view, &condition));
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
        return join_streams(lowering, join, left, right.operands.items[0], condition);
    right.view = left->view;
    *left = right;
    return BRAID_OK;
}

/// With nothing to read, a SELECT reads one row, and sees none of its columns.
static braid_status start_from_nothing(braid_binder *binder, braid_position position, run *out)
{
    braid_plan_node *node;
    BRAID_TRY(braid_lower_one_row(binder, position, &node));
    BRAID_TRY(start(binder, node, out));
    out->view.scope.count = 0;
    return BRAID_OK;
}

static braid_status lower_lone_unnest(braid_lowering *lowering, const braid_sql_source *source, run *out)
{
    BRAID_TRY(start_from_nothing(lowering->binder, source->position, out));
    BRAID_TRY(unnest(lowering, source, BRAID_SQL_INNER, out));
    out->view = (braid_from_view){element_of(out), true};
    return BRAID_OK;
}

static braid_status lower_single(braid_lowering *lowering, const braid_sql_source *source, run *out)
{
    braid_plan_node *node;
    BRAID_TRY(braid_lower_source(lowering, source, &node));
    BRAID_TRY(braid_lower_source_time(lowering->binder, lowering->query, &node));
    BRAID_TRY(start(lowering->binder, node, out));
    out->operands.items[0].position = source->position;
    return take_bracket(lowering->binder, &source->bracket, out);
}

static braid_status lower_run(braid_lowering *lowering, const braid_sql_source *source, run *out)
{
    if (++lowering->depth > BRAID_MAX_PLAN_DEPTH)
        return braid_refuse_depth(lowering->binder);
    if (source->kind == BRAID_SQL_JOIN)
        BRAID_TRY(lower_join(lowering, source, out));
    else
        BRAID_TRY((source->kind == BRAID_SQL_UNNEST ? lower_lone_unnest : lower_single)(lowering, source, out));
    lowering->depth--;
    return BRAID_OK;
}

braid_status braid_lower_from(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out,
                              braid_from_view *view)
{
    run from;
    BRAID_TRY(source ? lower_run(lowering, source, &from)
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
