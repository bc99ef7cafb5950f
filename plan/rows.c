// The nodes that treat each row alone: Scan, Filter, Project, Unnest and Union.
#include "map.h"

// ---- Scan -----------------------------------------------------------------------------------------------------------

braid_status braid_plan_find_relation(const braid_catalog *catalog, braid_sql_name name, const braid_relation **out,
                                      braid_error *error)
{
    *out = catalog->find(catalog->user, name.text);
    if (*out)
        return BRAID_OK;
    braid_nearest nearest = {.wanted = name.text};
    if (catalog->offer_names)
        catalog->offer_names(catalog->user, &nearest);
    braid_error_set(error, BRAID_ERR_NOT_FOUND, name.position, "there is no stream, table or query \"%s\"", name.text);
    if (nearest.best)
        braid_error_hint(error, "Try \"%s\".", nearest.best);
    else
        braid_error_hint(error, "Make it with CREATE STREAM, or read a file with FROM 'name.csv'.");
    return BRAID_ERR_NOT_FOUND;
}

static braid_status find_source(braid_binder *binder, braid_node *node)
{
    const braid_sql_name name = {node->source.name, node->position};
    BRAID_TRY(braid_plan_find_relation(binder->catalog, name, &node->relation, binder->builder.error));
    if (node->relation->kind != node->source.kind)
        return braid_refuse(binder, node->position, "Use the IRI of that kind.", "\"%s\" is a %s, not a %s", name.text,
                            braid_sql_object_name(node->relation->kind), braid_sql_object_name(node->source.kind));
    return BRAID_OK;
}

/// The table of one row never changes, so it does not matter when it is read.
static bool is_snapshot(const braid_relation *relation)
{
    return relation->kind == BRAID_SQL_TABLE ? !braid_name_equal(relation->name, BRAID_ONE_ROW_TABLE)
                                             : relation->snapshot || relation->atlas;
}

static braid_status bind_scan(braid_binder *binder, braid_node *node)
{
    if (node->source.kind == BRAID_SQL_QUERY && braid_name_equal(node->source.name, binder->query))
        return braid_refuse(binder, node->position, "Give the new query another name.",
                            "the query \"%s\" would read itself, which is a cycle", binder->query);
    if (!node->relation)
        BRAID_TRY(find_source(binder, node));
    const braid_relation *relation = node->relation;
    if (relation->kind != BRAID_SQL_TABLE)
        node->traits = (braid_traits){.live = relation->live,
                                      .watermarked = relation->watermarked,
                                      .deletes = relation->deletes,
                                      .unmarked = relation->live && !relation->watermarked ? relation->name : NULL};
    node->traits.streamed = relation->kind == BRAID_SQL_STREAM || relation->streamed;
    node->traits.snapshot = is_snapshot(relation) ? relation->name : NULL;
    node->traits.lineage = braid_hash_word(braid_hash_word(0, braid_name_hash(relation->name)), relation->lineage);
    return braid_scope_of(binder, relation, &node->scope);
}

static braid_status emit_scan(braid_compiler *compiler, const braid_node *node, const braid_wish *wish,
                              braid_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_arena *arena = &compiler->circuit->arena;
    const braid_relation *relation = node->relation;
    if (relation->atlas)
        return braid_map_scan_emit(compiler, node, flow);
    const braid_wire_kind of_table = compiler->follows_table ? BRAID_WIRE_CHANGES : BRAID_WIRE_SNAPSHOT;
    flow->width = node->scope.count;
    flow->wire = (braid_wire){.kind = relation->kind == BRAID_SQL_TABLE ? of_table : BRAID_WIRE_STREAM,
                              .source = braid_arena_string(arena, relation->name, strlen(relation->name)),
                              .wanted = braid_arena_copy(arena, wish->has, flow->width * sizeof(bool))};
    BRAID_NEED(binder, flow->wire.source && flow->wire.wanted);
    BRAID_TRY(braid_flow_widen(binder, flow, node, 0));
    for (size_t i = 0; i < wish->count; i++)
        BRAID_TRY(braid_flow_place(binder, flow, node, wish->order[i], 1, wish->order[i]));
    return BRAID_OK;
}

static const braid_property scan_properties[] = {BRAID_REQUIRED("source", SOURCE, source, ), {0}};
const braid_node_class braid_scan_node = {"Scan", scan_properties, true, bind_scan, emit_scan};

// ---- Filter ---------------------------------------------------------------------------------------------------------

static braid_status bind_filter(braid_binder *binder, braid_node *node)
{
    braid_node *input = node->input;
    if (node->folded)
        return BRAID_OK;
    node->condition = braid_bind_as(binder, input->scope, node->predicate, BRAID_TYPE_BOOLEAN, "WHERE");
    BRAID_NEED(binder, node->condition);
    const bool follows_lookup = input->class == &braid_lookup_node;
    const bool can_compute = input->window && !follows_lookup && braid_window_is_regular(binder, input->window);
    node->window = can_compute || !braid_reads_window(input->scope, node->condition) ? input->window : NULL;
    return follows_lookup ? braid_lookup_share_filter(binder, node) : BRAID_OK;
}

// Below an aggregate that does its window's work, the window's columns hold the row's time. Computing them here lets
// the aggregate stay as it is, and keep its state, whatever the filter reads.
static braid_status find_filtered_columns(braid_binder *binder, const braid_node *node, const braid_flow *flow,
                                          const braid_expr *const **out)
{
    const braid_scope scope = node->input->scope;
    *out = flow->columns;
    if (!node->window || !node->window->folded || !braid_reads_window(scope, node->condition))
        return BRAID_OK;
    const braid_expr **columns = braid_arena_copy(binder->scratch, flow->columns, scope.count * sizeof *columns);
    BRAID_NEED(binder, columns);
    for (size_t i = 0; i < scope.count; i++) {
        if (!scope.items[i].facts.role || !columns[i])
            continue;
        columns[i] = braid_window_compute(binder, node->window, scope.items[i].facts.role, columns[i]);
        BRAID_NEED(binder, columns[i]);
    }
    *out = columns;
    return BRAID_OK;
}

static braid_status emit_filter(braid_compiler *compiler, const braid_node *node, const braid_wish *wish,
                                braid_flow *flow)
{
    braid_wish below;
    BRAID_TRY(braid_wish_pass_down(compiler->binder, wish, &below));
    if (node->folded)
        return braid_flow_emit(compiler, &below, BRAID_FLOW_ANY, flow);
    braid_wish_add_reads(&below, node->condition);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    const braid_expr *const *columns;
    BRAID_TRY(find_filtered_columns(compiler->binder, node, flow, &columns));
    flow->predicate = node->predicate;
    return braid_substitute(compiler->binder, node->condition, columns, &flow->condition);
}

static const braid_property filter_properties[] = {
    BRAID_INPUT, BRAID_REQUIRED("predicate", EXPRESSION, predicate, ), {0}};
const braid_node_class braid_filter_node = {"Filter", filter_properties, true, bind_filter, emit_filter};

// ---- Project --------------------------------------------------------------------------------------------------------

static braid_status bind_project(braid_binder *binder, braid_node *node)
{
    const braid_scope input = node->input->scope;
    BRAID_TRY(braid_items_bind(binder, input, node->columns, "this list of columns"));
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, node->columns.count, &node->scope));
    node->window = node->input->window;
    for (size_t i = 0; i < node->columns.count; i++) {
        const braid_item *item = &node->columns.items[i];
        braid_attribute *column = &node->scope.items[i];
        *column = braid_attribute_of(item->name, item->bound->type);
        column->facts = braid_facts_of(input, item->bound);
        if (item->bound->kind != BRAID_EXPR_COLUMN && braid_reads_window(input, item->bound))
            node->window = NULL;
        if (item->expr->kind == BRAID_SQL_LITERAL) {
            column->literal = braid_bind(binder, input, item->expr, "");
            BRAID_NEED(binder, column->literal);
        }
    }
    return braid_items_name(binder, node, 0, node->columns);
}

/// Emit `input`, and owe the wished-for columns of `values`, which are over it.
static braid_status emit_values(braid_compiler *compiler, const braid_node *input, const braid_expr *const *values,
                                const braid_wish *wish, braid_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_wish below;
    BRAID_TRY(braid_wish_init(binder, input, &below));
    for (size_t i = 0; i < wish->count; i++)
        braid_wish_add_reads(&below, values[wish->order[i]]);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_PLAIN, flow));
    const braid_expr *const *leaves = flow->columns;
    BRAID_TRY(braid_flow_widen(binder, flow, wish->node, 0));
    for (size_t i = 0; i < wish->count; i++)
        BRAID_TRY(braid_substitute(binder, values[wish->order[i]], leaves, &flow->columns[wish->order[i]]));
    return BRAID_OK;
}

static braid_status emit_project(braid_compiler *compiler, const braid_node *node, const braid_wish *wish,
                                 braid_flow *flow)
{
    const braid_expr **values = BRAID_ARENA_NEW(compiler->binder->scratch, const braid_expr *, node->columns.count);
    BRAID_NEED(compiler->binder, values);
    for (size_t i = 0; i < node->columns.count; i++)
        values[i] = node->columns.items[i].bound;
    BRAID_TRY(emit_values(compiler, node->input, values, wish, flow));
    flow->project = node;
    return BRAID_OK;
}

static const braid_property project_properties[] = {
    BRAID_INPUT, BRAID_REQUIRED("column", ITEMS, columns, .entry = braid_named_entry), {0}};
const braid_node_class braid_project_node = {"Project", project_properties, true, bind_project, emit_project};

// ---- Unnest ---------------------------------------------------------------------------------------------------------

static braid_status bind_unnest(braid_binder *binder, braid_node *node)
{
    const braid_scope input = node->input->scope;
    node->bound_argument = braid_bind_as(binder, input, node->argument, BRAID_TYPE_JSON, "the argument of UNNEST");
    BRAID_NEED(binder, node->bound_argument);
    node->window = braid_reads_window(input, node->bound_argument) ? NULL : node->input->window;
    BRAID_TRY(braid_scope_extend(binder, input, 1, &node->scope));
    braid_attribute *element = &node->scope.items[input.count];
    *element = braid_attribute_of(node->element, BRAID_TYPE_JSON);
    element->qualifier = node->element_qualifier;
    element->facts.origin = ~braid_facts_of(input, node->bound_argument).origin;
    node->traits.lineage = braid_hash_word(node->traits.lineage, element->facts.origin);
    return BRAID_OK;
}

static braid_status emit_unnest(braid_compiler *compiler, const braid_node *node, const braid_wish *wish,
                                braid_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_wish below;
    BRAID_TRY(braid_wish_pass_down(binder, wish, &below));
    braid_wish_add_reads(&below, node->bound_argument);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    braid_unnest_spec spec = {.input_width = braid_flow_extent(flow, &below),
                              .keep_empty = node->join == BRAID_SQL_LEFT};
    BRAID_TRY(braid_substitute(binder, node->bound_argument, flow->columns, &spec.array));
    braid_operator *op;
    BRAID_TRY(braid_unnest_new(&compiler->site, &spec, &op));
    braid_label_expr(compiler, spec.keep_empty ? "Left unnest " : "Unnest ", node->argument);
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    return braid_flow_append(binder, flow, node, spec.input_width);
}

static const braid_property unnest_properties[] = {
    BRAID_INPUT,
    BRAID_REQUIRED("array", EXPRESSION, argument, ),
    BRAID_REQUIRED("element", TEXT, element, ),
    BRAID_OPTIONAL("elementAlias", TEXT, element_qualifier, ),
    BRAID_OPTIONAL("kind", CHOICE, join, .choices = &braid_extension_kinds),
    {0},
};
const braid_node_class braid_unnest_node = {"Unnest", unnest_properties, true, bind_unnest, emit_unnest};

// ---- Union ----------------------------------------------------------------------------------------------------------

/// Set `converted` to the operand's visible columns.
static braid_status gather_operand(braid_binder *binder, braid_node *node, braid_operand *operand)
{
    const braid_scope scope = operand->input->scope;
    operand->converted = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, scope.count);
    BRAID_NEED(binder, operand->converted);
    size_t count = 0;
    for (size_t i = 0; i < scope.count; i++) {
        const braid_attribute *column = &scope.items[i];
        if (column->hidden)
            continue;
        operand->converted[count] =
            column->literal ? column->literal : braid_build_column(&binder->builder, column->type, i);
        BRAID_NEED(binder, operand->converted[count++]);
    }
    if (count != node->scope.count)
        return braid_refuse(binder, operand->position, "Give each part the same columns, using NULL for a missing one.",
                            "this part of UNION ALL has %zu columns, but the first has %zu", count, node->scope.count);
    return BRAID_OK;
}

static braid_column_facts either(braid_column_facts a, braid_column_facts b)
{
    // Windows of two sizes can share a start, which then settles nothing.
    const bool alike = a.role == b.role && a.tie.low_us == b.tie.low_us && a.tie.high_us == b.tie.high_us;
    return (braid_column_facts){.tie = braid_tie_either(a.tie, b.tie),
                                .role = alike ? a.role : BRAID_NO_ROLE,
                                .windowed_on = a.windowed_on && b.windowed_on,
                                .origin = braid_hash_word(braid_hash_word(0, a.origin), b.origin)};
}

static braid_status unify_column(braid_binder *binder, braid_node *node, size_t at, const braid_expr **values)
{
    braid_attribute *column = &node->scope.items[at];
    const size_t count = node->operands.count;
    for (size_t i = 0; i < count; i++)
        values[i] = node->operands.items[i].converted[at];
    column->type = braid_build_common_type(&binder->builder, values, count, "UNION ALL");
    BRAID_NEED(binder, column->type != BRAID_TYPE_NULL);
    for (size_t i = 0; i < count; i++) {
        braid_operand *operand = &node->operands.items[i];
        operand->converted[at] = braid_build_coerce(&binder->builder, values[i], column->type, "UNION ALL");
        BRAID_NEED(binder, operand->converted[at]);
        const braid_column_facts facts = braid_facts_of(operand->input->scope, operand->converted[at]);
        column->facts = i ? either(column->facts, facts) : facts;
    }
    column->qualifier = NULL;
    column->literal = NULL;
    return BRAID_OK;
}

static braid_status bind_union(braid_binder *binder, braid_node *node)
{
    BRAID_TRY(braid_scope_visible(binder, node->operands.items[0].input->scope, &node->scope));
    for (size_t i = 0; i < node->operands.count; i++) {
        braid_operand *operand = &node->operands.items[i];
        BRAID_TRY(gather_operand(binder, node, operand));
        node->traits = i ? braid_traits_merge(node->traits, operand->input->traits) : operand->input->traits;
    }
    const braid_expr **values = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, node->operands.count);
    BRAID_NEED(binder, values);
    for (size_t at = 0; at < node->scope.count; at++) {
        const braid_status status = unify_column(binder, node, at, values);
        if (status != BRAID_OK) {
            braid_error_prefix(binder->builder.error, "column \"%s\"", node->scope.items[at].name);
            return status;
        }
    }
    return braid_scope_name_apart(binder, node->scope, 0);
}

static braid_status emit_union(braid_compiler *compiler, const braid_node *node, const braid_wish *wish,
                               braid_flow *flow)
{
    braid_wire *wires = BRAID_ARENA_NEW(compiler->binder->scratch, braid_wire, node->operands.count);
    BRAID_NEED(compiler->binder, wires);
    for (size_t i = 0; i < node->operands.count; i++) {
        const braid_operand *operand = &node->operands.items[i];
        BRAID_TRY(emit_values(compiler, operand->input, operand->converted, wish, flow));
        BRAID_TRY(braid_flow_pay(compiler, wish, BRAID_FLOW_ARRANGED, flow));
        wires[i] = flow->wire;
    }
    braid_operator *op;
    BRAID_TRY(braid_union_new(&compiler->site, &(braid_union_spec){wish->count}, &op));
    braid_label_text(compiler, "Union all");
    flow->grain_us = 0;
    return braid_flow_merge(compiler, op, wires, node->operands.count, flow);
}

static const braid_property union_entry[] = {BRAID_PROPERTY(braid_operand, "input", NODE, input, .required = true),
                                             {0}};
static const braid_property union_properties[] = {BRAID_REQUIRED("operand", OPERANDS, operands, .entry = union_entry),
                                                  {0}};
const braid_node_class braid_union_node = {"Union", union_properties, true, bind_union, emit_union};
