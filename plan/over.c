// Over: its input's columns, and then calls with OVER that share one PARTITION BY and ORDER BY.
#include "canonical.h"
#include "flow.h"

typedef struct {
    braid_over_function function; ///< Over the input's scope, and without its aggregate.
    braid_bound_call call;
    braid_type type;
    uint64_t origin; ///< Of the function, its arguments and its frame.
} bound_function;

typedef struct {
    braid_items partition, order;
    bound_function *functions;
    braid_over_form form;
    bool retimes;
    uint64_t key_origin; ///< Of the partition and the order.
    const braid_canonical *function_order;
} findings;

bool braid_over_same_order(const braid_sql_over *a, const braid_sql_over *b)
{
    if (a->partition_by.count != b->partition_by.count || a->order_by.count != b->order_by.count)
        return false;
    for (size_t i = 0; i < a->partition_by.count; i++)
        if (!braid_sql_expr_same(a->partition_by.items[i], b->partition_by.items[i]))
            return false;
    for (size_t i = 0; i < a->order_by.count; i++) {
        const braid_sql_order x = a->order_by.items[i], y = b->order_by.items[i];
        if (x.descending != y.descending || x.nulls_first != y.nulls_first || !braid_sql_expr_same(x.expr, y.expr))
            return false;
    }
    return true;
}

static braid_status bind_keys(braid_binder *binder, braid_scope scope, const braid_sql_over *over, findings *found)
{
    BRAID_TRY(braid_items_of(binder, over->partition_by, &found->partition));
    for (size_t i = 0; i < over->order_by.count; i++)
        BRAID_NEED(binder,
                   braid_arena_push(binder->scratch, &found->order, braid_item_ordered(over->order_by.items[i])));
    BRAID_TRY(braid_items_bind(binder, scope, found->partition, "PARTITION BY"));
    BRAID_TRY(braid_items_bind(binder, scope, found->order, "the ORDER BY of OVER"));
    found->key_origin = braid_items_hash(braid_items_hash(0, scope, found->partition), scope, found->order);
    return BRAID_OK;
}

// ---- Functions ------------------------------------------------------------------------------------------------------

static braid_status bind_distance(braid_binder *binder, const braid_sql_expr *expr, braid_type type, const char *place,
                                  int64_t *out)
{
    const braid_expr *bound = braid_bind_as(binder, (braid_scope){0}, expr, type, place);
    BRAID_NEED(binder, bound);
    if (bound->kind != BRAID_EXPR_CONSTANT || bound->constant.is_null || bound->constant.integer < 0 ||
        bound->constant.integer > BRAID_LONGEST_WINDOW_US)
        return braid_refuse(binder, expr->position, "Write a value such as 3, or INTERVAL '5' SECOND for a RANGE.",
                            "%s must be a constant that is neither negative nor huge", place);
    *out = bound->constant.integer;
    return BRAID_OK;
}

static braid_status bind_bound(braid_binder *binder, const findings *found, bool range, braid_sql_bound bound,
                               int64_t *out)
{
    *out = bound.kind == BRAID_SQL_UNBOUNDED_PRECEDING   ? BRAID_UNBOUNDED_PRECEDING
           : bound.kind == BRAID_SQL_UNBOUNDED_FOLLOWING ? BRAID_UNBOUNDED_FOLLOWING
                                                         : 0;
    if (bound.kind != BRAID_SQL_PRECEDING && bound.kind != BRAID_SQL_FOLLOWING)
        return BRAID_OK;
    const braid_type key = !range                    ? BRAID_TYPE_BIGINT
                           : found->order.count == 1 ? found->order.items[0].bound->type
                                                     : BRAID_TYPE_NULL;
    if (key != BRAID_TYPE_BIGINT && key != BRAID_TYPE_TIMESTAMP && key != BRAID_TYPE_INTERVAL)
        return braid_refuse(binder, bound.distance->position, "Order by the time alone, or use a ROWS frame.",
                            "a RANGE with a distance needs ORDER BY one TIMESTAMP, INTERVAL or BIGINT");
    BRAID_TRY(bind_distance(binder, bound.distance, key == BRAID_TYPE_BIGINT ? key : BRAID_TYPE_INTERVAL,
                            "the distance of a frame", out));
    *out = bound.kind == BRAID_SQL_PRECEDING ? -*out : *out;
    return BRAID_OK;
}

static braid_status bind_framed(braid_binder *binder, braid_scope scope, const findings *found,
                                const braid_sql_expr *call, bound_function *out)
{
    if (!braid_aggregate_exists(binder->builder.registry, call->name))
        return braid_refuse(
            binder, call->position,
            "OVER goes with an aggregate (first and last among them), lag, lead, row_number, rank, dense_rank or held.",
            "%s() cannot be used with OVER", call->name);
    BRAID_TRY(braid_bind_aggregate(binder, scope, call, &out->call));
    braid_over_frame *frame = &out->function.frame;
    out->type = out->call.type;
    frame->range = call->over->frame != BRAID_SQL_ROWS;
    BRAID_TRY(bind_bound(binder, found, frame->range, call->over->start, &frame->start));
    return bind_bound(binder, found, frame->range, call->over->end, &frame->end);
}

static braid_status bind_shifted(braid_binder *binder, braid_scope scope, const braid_sql_expr *call,
                                 bound_function *out)
{
    const braid_builder *builder = &binder->builder;
    const braid_sql_exprs arguments = call->arguments;
    const char *place = "the argument of lag or lead";
    const braid_expr *values[] = {braid_bind(binder, scope, arguments.items[0], place), NULL};
    BRAID_NEED(binder, values[0]);
    out->function.distance = 1;
    if (arguments.count > 1)
        BRAID_TRY(bind_distance(binder, arguments.items[1], BRAID_TYPE_BIGINT, "the distance in rows",
                                &out->function.distance));
    values[1] = arguments.count > 2 ? braid_bind(binder, scope, arguments.items[2], place)
                                    : braid_build_null(builder, BRAID_TYPE_NULL);
    BRAID_NEED(binder, values[1]);
    out->type = braid_build_common_type(builder, values, 2, call->name);
    BRAID_NEED(binder, out->type != BRAID_TYPE_NULL);
    out->function.argument = braid_build_coerce(builder, values[0], out->type, call->name);
    BRAID_NEED(binder, out->function.argument);
    out->function.fallback = braid_build_coerce(builder, values[1], out->type, call->name);
    BRAID_NEED(binder, out->function.fallback);
    return BRAID_OK;
}

static braid_status bind_function(braid_binder *binder, braid_scope scope, const findings *found,
                                  const braid_sql_expr *call, bound_function *out)
{
    const braid_over_kind kind = out->function.kind = braid_over_kind_named(call->name);
    if (kind == BRAID_OVER_AGGREGATE)
        return bind_framed(binder, scope, found, call, out);
    const bool shifts = kind == BRAID_OVER_LAG || kind == BRAID_OVER_LEAD;
    const size_t least = shifts || kind == BRAID_OVER_HELD, most = shifts ? 3 : least;
    if (call->arguments.count < least || call->arguments.count > most || call->distinct || call->filter ||
        call->within_group)
        return braid_refuse(binder, call->position,
                            "The forms are lag(x [, rows [, default]]), lead likewise, held(condition), row_number(), "
                            "rank() and dense_rank().",
                            "%s() does not take these arguments", call->name);
    if (shifts)
        return bind_shifted(binder, scope, call, out);
    out->type = kind == BRAID_OVER_HELD ? BRAID_TYPE_INTERVAL : BRAID_TYPE_BIGINT;
    if (kind != BRAID_OVER_HELD)
        return BRAID_OK;
    const braid_item *first = found->order.items;
    if (first && (first->bound->type != BRAID_TYPE_TIMESTAMP || first->descending))
        return braid_refuse(binder, first->expr->position, "Write OVER (PARTITION BY key ORDER BY ts).",
                            "held() needs ORDER BY a TIMESTAMP, ascending");
    out->function.argument =
        braid_bind_as(binder, scope, call->arguments.items[0], BRAID_TYPE_BOOLEAN, "the argument of held");
    BRAID_NEED(binder, out->function.argument);
    return BRAID_OK;
}

// ---- The form -------------------------------------------------------------------------------------------------------

/// Whether some function needs rows that come after its own. With no order, every row is a tie of every other.
static bool looks_ahead(const braid_plan_node *node, const findings *found)
{
    for (size_t i = 0; i < node->columns.count; i++) {
        const braid_over_function *function = &found->functions[i].function;
        if (function->kind == BRAID_OVER_LEAD || function->frame.end > 0 ||
            (function->frame.range && !found->order.count))
            return true;
    }
    return false;
}

static bool is_ordered_by_time(const findings *found)
{
    const braid_item *key = found->order.items;
    return found->order.count == 1 && !key->descending && key->bound->type == BRAID_TYPE_TIMESTAMP;
}

static braid_over_form choose_form(const braid_plan_node *node, findings *found)
{
    const braid_scope scope = node->input->scope;
    for (size_t i = 0; i < found->partition.count; i++)
        if (braid_facts_settle_window(braid_facts_of(scope, found->partition.items[i].bound)))
            return BRAID_OVER_SORTED_BY_WINDOW;
    if (looks_ahead(node, found))
        return BRAID_OVER_SORTED;
    if (!found->order.count)
        return BRAID_OVER_BY_ARRIVAL;
    if (!is_ordered_by_time(found) || !node->traits.watermarked)
        return BRAID_OVER_SORTED;
    const braid_expr *key = found->order.items[0].bound;
    const braid_time_tie tie = braid_facts_of(scope, key).tie;
    found->retimes = tie.tied && !braid_tie_is_exact(tie) && key->kind == BRAID_EXPR_COLUMN;
    return found->retimes || braid_tie_is_exact(tie) ? BRAID_OVER_BY_TIME : BRAID_OVER_SORTED;
}

static braid_status check_ends(braid_binder *binder, const braid_plan_node *node, const findings *found)
{
    if (!node->traits.live || found->form == BRAID_OVER_BY_ARRIVAL || node->traits.watermarked)
        return BRAID_OK;
    if (found->form == BRAID_OVER_SORTED_BY_WINDOW)
        return braid_refuse_unwatermarked(binder, node->input, NULL, "OVER");
    if (looks_ahead(node, found))
        return braid_refuse(binder, node->position,
                            "Add ORDER BY the WATERMARK column and end the frame at the current row, with lag in place "
                            "of lead; or PARTITION BY window_end.",
                            "this OVER looks at later rows, so it would never answer on live input");
    if (is_ordered_by_time(found))
        return braid_refuse_unwatermarked(binder, node->input, found->order.items[0].expr, "OVER");
    return braid_refuse(binder, node->position, "ORDER BY the WATERMARK column alone, or PARTITION BY window_end.",
                        "this OVER is not in order of time, so it would never answer on live input");
}

static uint64_t find_origin(braid_scope scope, const bound_function *bound)
{
    const braid_over_function *function = &bound->function;
    const uint64_t value = function->argument ? braid_facts_of(scope, function->argument).origin : bound->call.origin;
    const int64_t marks[] = {function->frame.range, function->frame.start, function->frame.end, function->distance};
    return braid_hash_bytes(braid_hash_word(value, function->kind), (const char *)marks, sizeof marks);
}

static braid_status make_columns(braid_binder *binder, braid_plan_node *node, const findings *found)
{
    const braid_scope input = node->input->scope;
    BRAID_TRY(braid_scope_extend(binder, input, node->columns.count, &node->scope));
    for (size_t i = 0; found->retimes && i < input.count; i++)
        node->scope.items[i].facts = (braid_column_facts){.tie.tied = i == found->order.items[0].bound->index,
                                                          .origin = input.items[i].facts.origin};
    for (size_t i = 0; i < node->columns.count; i++) {
        const bound_function *bound = &found->functions[i];
        const braid_expr *fallback = bound->function.fallback;
        braid_attribute *column = &node->scope.items[input.count + i];
        *column = braid_attribute_of(node->columns.items[i].name, bound->type);
        column->facts.origin = braid_hash_word(braid_hash_word(found->key_origin, bound->origin),
                                               fallback ? braid_facts_of(input, fallback).origin : 0);
    }
    return braid_items_name(binder, node, input.count, node->columns);
}

static uint64_t function_origin(const braid_plan_node *node, size_t i)
{
    return ((const findings *)node->own)->functions[i].origin;
}

static braid_status bind_over(braid_binder *binder, braid_plan_node *node)
{
    findings *found = node->own = BRAID_ARENA_NEW(binder->scratch, findings, 1);
    BRAID_NEED(binder, found);
    found->functions = BRAID_ARENA_NEW(binder->scratch, bound_function, node->columns.count);
    BRAID_NEED(binder, found->functions);
    for (size_t i = 0; i < node->columns.count; i++) {
        const braid_item *item = &node->columns.items[i];
        const braid_sql_over *over = item->expr->over;
        if (!over || !braid_over_same_order(over, node->columns.items[0].expr->over))
            return braid_refuse(binder, item->expr->position, "Give each PARTITION BY and ORDER BY a node of its own.",
                                "\"%s\" must be one call with OVER, in the order of the first", item->name);
        if (i == 0)
            BRAID_TRY(bind_keys(binder, node->input->scope, over, found));
        BRAID_TRY(bind_function(binder, node->input->scope, found, item->expr, &found->functions[i]));
        found->functions[i].origin = find_origin(node->input->scope, &found->functions[i]);
    }
    found->form = choose_form(node, found);
    node->traits.watermarked &= found->form != BRAID_OVER_SORTED;
    BRAID_TRY(check_ends(binder, node, found));
    BRAID_TRY(make_columns(binder, node, found));
    return braid_canonical_order(binder, node, node->columns.count, function_origin, &found->function_order);
}

// ---- Emitting -------------------------------------------------------------------------------------------------------

static braid_status specify_function(braid_binder *binder, const braid_plan_flow *flow, const bound_function *bound,
                                     braid_over_function *out)
{
    *out = bound->function;
    if (out->kind == BRAID_OVER_AGGREGATE) {
        braid_aggregate_call call;
        BRAID_TRY(braid_flow_call(binder, flow, &bound->call, &call));
        out->aggregate = call.function;
        out->filter = call.filter;
    }
    BRAID_TRY(braid_substitute(binder, out->argument, flow->columns, &out->argument));
    return braid_substitute(binder, out->fallback, flow->columns, &out->fallback);
}

static braid_status specify(braid_binder *binder, const braid_plan_node *node, const braid_plan_flow *flow,
                            braid_over_spec *spec)
{
    const findings *found = node->own;
    braid_over_function *functions = BRAID_ARENA_NEW(binder->builder.arena, braid_over_function, node->columns.count);
    BRAID_NEED(binder, functions);
    *spec = (braid_over_spec){.form = found->form,
                              .partition_count = found->partition.count,
                              .order_count = found->form == BRAID_OVER_BY_TIME ? 0 : found->order.count,
                              .functions = functions,
                              .function_count = node->columns.count};
    for (size_t i = 0; i < node->columns.count; i++)
        BRAID_TRY(specify_function(binder, flow, &found->functions[found->function_order[i].listed], &functions[i]));
    BRAID_TRY(braid_flow_items(binder, flow, found->partition, &spec->partition));
    return braid_flow_sort_keys(binder, flow, found->order, &spec->order);
}

static uint64_t kinship_of(const braid_plan_node *node)
{
    const findings *found = node->own;
    const braid_attribute *columns = node->scope.items + node->input->scope.count;
    uint64_t hash = found->form;
    for (size_t i = 0; i < node->columns.count; i++) {
        const braid_attribute *column = &columns[found->function_order[i].listed];
        hash = braid_hash_word(braid_hash_word(hash, column->facts.origin), column->type);
    }
    return hash;
}

static braid_status emit_over(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                              braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    const findings *found = node->own;
    braid_wish held;
    BRAID_TRY(braid_wish_to_hold(binder, node->input, &held));
    braid_wish_add_items(&held, found->partition);
    braid_wish_add_items(&held, found->order);
    for (size_t i = 0; i < node->columns.count; i++) {
        braid_wish_add_call(&held, &found->functions[i].call);
        braid_wish_add_reads(&held, found->functions[i].function.argument);
        braid_wish_add_reads(&held, found->functions[i].function.fallback);
    }
    braid_wish_add_from(&held, wish, 0);
    BRAID_TRY(braid_flow_emit(compiler, &held, BRAID_FLOW_ARRANGED, flow));
    if (found->retimes)
        BRAID_TRY(braid_flow_retime(compiler, node->input, found->order.items[0].bound->index, flow));

    const braid_site site = braid_wish_site(compiler, &held);
    braid_over_spec spec;
    braid_operator *op;
    BRAID_TRY(specify(binder, node, flow, &spec));
    BRAID_TRY(braid_wish_schema(binder, &held, &spec.input));
    BRAID_TRY(braid_over_new(&site, &spec, &op));
    braid_label_items(compiler, "Over ", node->columns);
    BRAID_TRY(braid_flow_through_holder(compiler, op, &held, kinship_of(node), flow));
    const size_t kept = node->input->scope.count;
    BRAID_TRY(braid_flow_widen(binder, flow, node, kept));
    for (size_t i = 0; i < node->columns.count; i++)
        BRAID_TRY(braid_flow_place(binder, flow, node, kept + found->function_order[i].listed, 1, held.count + i));
    return BRAID_OK;
}

static const braid_property properties[] = {
    BRAID_INPUT, BRAID_REQUIRED("column", ITEMS, columns, .entry = braid_named_entry), {0}};
const braid_node_class braid_over_node = {"Over", properties, false, bind_over, emit_over};
