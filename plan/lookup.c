// Lookup, in a table.
#include "join.h"

const braid_choices braid_extension_kinds = {{"inner", "left"}, "inner or left"};

static bool is_repeatable(const braid_plan_node *node)
{
    if (node->class == &braid_filter_node)
        return !node->folded && !(node->condition->traits & BRAID_EXPR_IMPURE);
    for (size_t i = 0; node->class == &braid_project_node && i < node->columns.count; i++)
        if (node->columns.items[i].bound->traits & BRAID_EXPR_IMPURE)
            return false;
    return node->class == &braid_project_node;
}

bool braid_node_is_table(const braid_plan_node *node)
{
    while (is_repeatable(node))
        node = node->input;
    return node->relation && (node->relation->kind == BRAID_SQL_TABLE || node->relation->atlas) &&
           node->traits.snapshot;
}

static braid_status bind_lookup(braid_binder *binder, braid_plan_node *node)
{
    const braid_plan_node *table = node->table;
    if (!braid_node_is_table(table))
        return braid_refuse(binder, node->position, "Use a braid:Join for streams.",
                            "its braid:table is not the Scan of a table, or filters and projections of one");
    BRAID_TRY(braid_scope_concatenate(binder, node->input->scope, table->scope, &node->scope));
    for (size_t i = node->input->scope.count; i < node->scope.count; i++) {
        braid_attribute *column = &node->scope.items[i];
        column->facts.origin = braid_hash_word(column->facts.origin, table->traits.lineage);
        column->literal = NULL;
    }
    if (!node->traits.streamed)
        node->traits.snapshot = table->traits.snapshot;
    node->traits.lineage = braid_traits_merge(node->traits, table->traits).lineage;
    BRAID_TRY(braid_node_bind_predicate(binder, node, "ON"));
    braid_window_follow(binder, node);
    return BRAID_OK;
}

/// For an equality of two columns, which cannot fail, the later of them. Otherwise SIZE_MAX.
static size_t last_column_of_key(const braid_expr *conjunct)
{
    if (conjunct->kind != BRAID_EXPR_EQUAL || conjunct->arguments[0]->kind != BRAID_EXPR_COLUMN ||
        conjunct->arguments[1]->kind != BRAID_EXPR_COLUMN)
        return SIZE_MAX;
    return BRAID_MAX(conjunct->arguments[0]->index, conjunct->arguments[1]->index);
}

/// Follow the window again through a chain of lookups whose conditions have grown.
static void follow_window(const braid_binder *binder, braid_plan_node *node)
{
    if (node->class != &braid_lookup_node)
        return;
    follow_window(binder, node->input);
    braid_window_follow(binder, node);
}

// In `FROM a, b, t WHERE a.k = b.k AND b.j = t.j` the join and the lookup would otherwise each make a product. The
// columns of a lookup's input lead its own, so a conjunct needs no change on the way down.
braid_status braid_lookup_share_filter(braid_binder *binder, braid_plan_node *filter)
{
    braid_plan_node *top = filter->input;
    const bool is_and = filter->condition->kind == BRAID_EXPR_AND;
    for (size_t i = 0; i < (is_and ? filter->condition->argument_count : 1); i++) {
        const braid_expr *conjunct = is_and ? filter->condition->arguments[i] : filter->condition;
        const size_t column = last_column_of_key(conjunct);
        braid_plan_node *node = top;
        while (node->class == &braid_lookup_node && column < node->input->scope.count)
            node = node->input;
        const bool joins = node->class == &braid_lookup_node || node->class == &braid_join_node;
        if (column == SIZE_MAX || !joins || node->join != BRAID_SQL_INNER || (node == top && !top->condition))
            continue;
        BRAID_TRY(braid_binder_spend(binder, node->condition ? node->condition->argument_count : 0));
        BRAID_TRY(braid_join_add_condition(binder, node, conjunct));
    }
    if (top->join == BRAID_SQL_INNER && !top->condition) {
        top->filter = filter->predicate;
        filter->folded = true;
        BRAID_TRY(braid_join_add_condition(binder, top, filter->condition));
    }
    follow_window(binder, top);
    return BRAID_OK;
}

static braid_status emit_lookup(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                                braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_wish below, rows;
    braid_wire table;
    BRAID_TRY(braid_wish_pass_down(binder, wish, &below));
    braid_wish_add_reads(&below, node->condition);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    BRAID_TRY(braid_wish_to_hold(binder, node->table, &rows));
    BRAID_TRY(braid_flow_emit_side(compiler, &rows, true, &table));

    const braid_expr **fields = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, node->scope.count);
    BRAID_NEED(binder, fields);
    for (size_t i = 0; i < below.count; i++) {
        const braid_expr *leaf = flow->columns[below.order[i]];
        fields[below.order[i]] = braid_build_field(&binder->builder, leaf->type, 0, leaf->index);
        BRAID_NEED(binder, fields[below.order[i]]);
    }
    BRAID_TRY(braid_window_compute(binder, node, fields));
    BRAID_TRY(braid_join_find_fields(binder, &rows, 1, fields + node->input->scope.count));

    // Of rows with one cause, changes that come straight from a table go first, and others by the order of the inputs.
    braid_lookup_spec spec = {.stream_width = braid_flow_extent(flow, &below),
                              .keep_unmatched = node->join == BRAID_SQL_LEFT,
                              .table_first = table.kind == BRAID_WIRE_PART};
    BRAID_TRY(braid_wish_schema(binder, &rows, &spec.table));
    BRAID_TRY(braid_substitute(binder, node->condition, fields, &spec.condition));
    braid_operator *op;
    BRAID_TRY(braid_lookup_new(&compiler->site, &spec, &op));
    braid_label_text(compiler, spec.keep_unmatched ? "Left lookup in " : "Lookup in ");
    braid_label_text(compiler, node->table->traits.snapshot);
    braid_join_label_conditions(compiler, node);
    braid_wire wires[] = {table, table};
    wires[spec.table_first] = flow->wire;
    BRAID_TRY(braid_flow_merge(compiler, op, wires, 2, flow));
    return braid_flow_append(binder, flow, node, spec.stream_width);
}

static const braid_property lookup_properties[] = {
    BRAID_INPUT,
    BRAID_REQUIRED("table", NODE, table, ),
    BRAID_OPTIONAL("condition", EXPRESSION, predicate, ),
    BRAID_OPTIONAL("kind", CHOICE, join, .choices = &braid_extension_kinds),
    {0},
};
const braid_node_class braid_lookup_node = {"Lookup", lookup_properties, true, bind_lookup, emit_lookup};
