// Aggregate: its columns are the keys and then the aggregates, and HAVING is over those.
#include "canonical.h"
#include "session_filter.h"

typedef enum {
    AT_END,    ///< Or with each change.
    SLICED,    ///< Straight from the time column, doing the work of the window below.
    REGROUPED, ///< Over rows that have their windows.
} method;

typedef struct {
    method method;
    /// If it is sliced: the window below. That leaves its work to the aggregate, unless something between them has to
    /// tell a row's windows apart. It then copies the rows for them, and the aggregate's state is the same.
    braid_plan_node *window;
    braid_bound_call *calls;
    const braid_canonical *key_order, *call_order;
} findings;

static braid_column_facts key_facts(const braid_plan_node *node, size_t key)
{
    return braid_facts_of(node->input->scope, node->keys.items[key].bound);
}

static uint64_t key_origin(const braid_plan_node *node, size_t key)
{
    return key_facts(node, key).origin;
}

static uint64_t call_origin(const braid_plan_node *node, size_t call)
{
    return ((const findings *)node->own)->calls[call].origin;
}

static bool is_window_key(const braid_plan_node *node, size_t key)
{
    return key_facts(node, key).role != BRAID_NO_ROLE;
}

static bool call_reads_window(braid_scope scope, const braid_bound_call *call)
{
    return braid_reads_window(scope, call->arguments[0]) || braid_reads_window(scope, call->arguments[1]) ||
           braid_reads_window(scope, call->filter);
}

static bool has_key(const braid_plan_node *node, const braid_expr *expr)
{
    for (size_t i = 0; i < node->keys.count; i++)
        if (braid_expr_same(node->keys.items[i].bound, expr))
            return true;
    return false;
}

/// What an operator that does its window's work reads, since it also does that of the filters between. Sessions are
/// formed before their rows are filtered, and other windows must be known to a filter that cannot compute them.
static const braid_plan_node *direct_input(const braid_plan_node *node)
{
    const braid_plan_node *below = node->input;
    while (below->class == &braid_filter_node)
        below = below->input;
    if (below->class == &braid_session_node)
        return below;
    for (below = node->input; below->class == &braid_filter_node && !below->folded && !below->window;)
        below = below->input;
    return below->window && below->window->class != &braid_session_node ? below : node->input;
}

/// Two sessions must never share a group.
static bool can_form_sessions(const braid_plan_node *node, const findings *found, const braid_plan_node *session)
{
    if (direct_input(node) != session)
        return false;
    for (size_t i = 0; i < session->keys.count; i++)
        if (!has_key(node, session->keys.items[i].bound))
            return false;
    return braid_session_can_filter(node, found->calls);
}

static braid_plan_node *find_window(const braid_plan_node *node)
{
    braid_plan_node *direct = direct_input(node)->window;
    return direct ? direct : braid_window_below(node);
}

static bool can_slice(const braid_plan_node *node, const findings *found)
{
    const braid_plan_node *input = node->input, *window = find_window(node);
    if (!window || (window->class == &braid_session_node && !can_form_sessions(node, found, window)))
        return false;
    bool by_window = false;
    for (size_t i = 0; i < node->keys.count; i++) {
        if (is_window_key(node, i))
            by_window = true;
        else if (braid_reads_window(input->scope, node->keys.items[i].bound))
            return false;
    }
    for (size_t i = 0; i < node->columns.count; i++)
        if (call_reads_window(input->scope, &found->calls[i]))
            return false;
    return by_window;
}

static method choose_method(const braid_plan_node *node, const findings *found)
{
    if (node->emit_changes)
        return AT_END;
    if (can_slice(node, found))
        return SLICED;
    for (size_t i = 0; i < node->keys.count; i++)
        if (braid_facts_settle_window(key_facts(node, i)))
            return REGROUPED;
    return AT_END;
}

static braid_status check_ends(braid_binder *binder, const braid_plan_node *node, method how)
{
    if (!node->traits.live || node->emit_changes || (how != AT_END && node->traits.watermarked))
        return BRAID_OK;
    if (how != AT_END)
        return braid_refuse_unwatermarked(binder, node->input, NULL, "GROUP BY");
    bool has_window = false;
    for (size_t i = 0; i < node->input->scope.count; i++)
        has_window |= node->input->scope.items[i].facts.role != BRAID_NO_ROLE;
    return braid_refuse(
        binder, node->position,
        has_window ? "Add window_end to GROUP BY, or end the query with EMIT CHANGES."
                   : "Read FROM TUMBLE(stream, ts, INTERVAL '1' MINUTE) and GROUP BY window_end, or end "
                     "the query with EMIT CHANGES.",
        "%s with no window would never answer on live input", node->keys.count ? "GROUP BY" : "an aggregate");
}

static braid_status make_columns(braid_binder *binder, braid_plan_node *node, const findings *found)
{
    const size_t keys = node->keys.count;
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, keys + node->columns.count, &node->scope));
    for (size_t i = 0; i < keys; i++) {
        const braid_column_facts facts = key_facts(node, i);
        braid_attribute *column = &node->scope.items[i];
        *column = braid_attribute_of(node->keys.items[i].name, node->keys.items[i].bound->type);
        column->facts = found->method != AT_END && facts.role ? facts : (braid_column_facts){.origin = facts.origin};
        node->traits.lineage = braid_hash_word(node->traits.lineage, found->key_order[i].origin);
    }
    for (size_t i = 0; i < node->columns.count; i++) {
        node->scope.items[keys + i] = braid_attribute_of(node->columns.items[i].name, found->calls[i].type);
        node->scope.items[keys + i].facts.origin = found->calls[i].origin;
    }
    BRAID_TRY(braid_items_name(binder, node, 0, node->keys));
    return braid_items_name(binder, node, keys, node->columns);
}

braid_status braid_aggregate_bind_having(braid_binder *binder, braid_plan_node *node)
{
    node->traits.deletes = node->predicate && node->emit_changes;
    return braid_node_bind_predicate(binder, node, "HAVING");
}

static braid_status bind_aggregate(braid_binder *binder, braid_plan_node *node)
{
    findings *found = node->own = BRAID_ARENA_NEW(binder->scratch, findings, 1);
    BRAID_NEED(binder, found);
    found->calls = BRAID_ARENA_NEW(binder->scratch, braid_bound_call, node->columns.count);
    BRAID_NEED(binder, found->calls);
    BRAID_TRY(braid_items_bind(binder, node->input->scope, node->keys, "GROUP BY"));
    for (size_t i = 0; i < node->columns.count; i++) {
        const braid_item *item = &node->columns.items[i];
        if (!braid_is_aggregate(binder, item->expr))
            return braid_refuse(binder, item->expr->position, "Compute the rest in a Project above.",
                                "\"%s\" must be one call of an aggregate, such as sum(x)", item->name);
        BRAID_TRY(braid_bind_aggregate(binder, node->input->scope, item->expr, &found->calls[i]));
    }
    BRAID_TRY(braid_canonical_order(binder, node, node->keys.count, key_origin, &found->key_order));
    BRAID_TRY(braid_canonical_order(binder, node, node->columns.count, call_origin, &found->call_order));
    found->method = choose_method(node, found);
    BRAID_TRY(check_ends(binder, node, found->method));
    if (found->method == SLICED) {
        found->window = find_window(node);
        found->window->folded = direct_input(node)->window != NULL;
        found->window->keeps_time = !found->window->folded;
    }
    node->drops_time = found->method == AT_END && !node->emit_changes;
    node->traits.watermarked &= !node->drops_time;
    node->traits.lineage = braid_hash_word(node->traits.lineage, node->emit_changes);
    BRAID_TRY(make_columns(binder, node, found));
    return braid_aggregate_bind_having(binder, node);
}

// ---- Emitting -------------------------------------------------------------------------------------------------------

/// The input's column that holds the time of the rows themselves, or SIZE_MAX to go by their stamps. Below a sliced
/// aggregate, each of the window's columns does.
static size_t find_time(const braid_plan_node *node, const findings *found)
{
    const braid_scope input = node->input->scope;
    for (size_t i = 0; found->method == SLICED && i < node->keys.count; i++)
        if (is_window_key(node, i))
            return node->keys.items[i].bound->index;
    for (size_t i = 0; i < input.count; i++)
        if (input.items[i].facts.windowed_on)
            return i;
    return SIZE_MAX;
}

static braid_status specify(braid_binder *binder, const braid_plan_node *node, const braid_plan_flow *flow,
                            braid_grouping *out)
{
    const findings *found = node->own;
    const braid_expr **keys = BRAID_ARENA_NEW(binder->builder.arena, const braid_expr *, node->keys.count);
    braid_aggregate_call *calls = BRAID_ARENA_NEW(binder->builder.arena, braid_aggregate_call, node->columns.count);
    BRAID_NEED(binder, keys && calls);
    const size_t time = find_time(node, found);
    const bool stamped = time == SIZE_MAX || (found->method == SLICED && node->traits.watermarked);
    *out = (braid_grouping){keys, 0, calls, node->columns.count, stamped ? NULL : flow->columns[time]};
    for (const braid_canonical *key = found->key_order; key < found->key_order + node->keys.count; key++)
        if (found->method != SLICED || !is_window_key(node, key->listed))
            BRAID_TRY(
                braid_substitute(binder, node->keys.items[key->listed].bound, flow->columns, &keys[out->key_count++]));
    for (size_t i = 0; i < node->columns.count; i++)
        BRAID_TRY(braid_flow_call(binder, flow, &found->calls[found->call_order[i].listed], &calls[i]));
    return BRAID_OK;
}

/// Move the flow's columns to where the operator emits them.
static braid_status place_columns(braid_binder *binder, const braid_plan_node *node, size_t key_count,
                                  braid_plan_flow *flow)
{
    const findings *found = node->own;
    const bool sliced = found->method == SLICED;
    BRAID_TRY(braid_flow_widen(binder, flow, node, 0));
    for (size_t i = 0, next = 0; i < node->keys.count; i++) {
        const size_t key = found->key_order[i].listed, role = sliced ? key_facts(node, key).role : BRAID_NO_ROLE;
        BRAID_TRY(braid_flow_place(binder, flow, node, key, 1, role ? key_count + role - BRAID_ROLE_START : next++));
    }
    const size_t first = key_count + (sliced ? BRAID_WINDOW_COLUMNS : 0);
    for (size_t i = 0; i < node->columns.count; i++)
        BRAID_TRY(braid_flow_place(binder, flow, node, node->keys.count + found->call_order[i].listed, 1, first + i));
    return BRAID_OK;
}

/// How many filters the operator does the work of.
static size_t count_filters(const braid_plan_node *node)
{
    const bool sliced = ((const findings *)node->own)->method == SLICED;
    size_t count = 0;
    for (const braid_plan_node *below = node->input, *end = direct_input(node); sliced && below != end;
         below = below->input)
        count++;
    return count;
}

static braid_status specify_conditions(braid_binder *binder, const braid_plan_node *node, const braid_plan_flow *flow,
                                       braid_window_conditions *out)
{
    const braid_plan_node *filter = node->input;
    const size_t count = count_filters(node);
    const braid_expr **conditions = BRAID_ARENA_NEW(binder->builder.arena, const braid_expr *, count);
    BRAID_NEED(binder, conditions);
    braid_plan_flow judged = *flow;
    BRAID_TRY(braid_window_place_columns(binder, filter, flow->width, &judged));
    for (size_t i = count; i-- > 0; filter = filter->input)
        BRAID_TRY(braid_substitute(binder, filter->condition, judged.columns, &conditions[i]));
    *out = (braid_window_conditions){conditions, count, flow->width};
    return BRAID_OK;
}

static braid_status new_window_group(braid_binder *binder, const braid_plan_node *node, const braid_site *site,
                                     const braid_plan_flow *flow, braid_grouping grouping, braid_operator **out)
{
    const findings *found = node->own;
    braid_window_group_spec spec = {.windows = braid_window_spec(binder, found->window, 0), .grouping = grouping};
    const braid_window_role role = node->input->scope.items[find_time(node, found)].facts.role;
    if (found->window->keeps_time)
        spec.picks = (braid_window_picks){flow->width, role - BRAID_ROLE_START};
    else
        BRAID_TRY(specify_conditions(binder, node, flow, &spec.conditions));
    return braid_window_group_new(site, &spec, out);
}

// The time is the first of the columns that a sliced aggregate wishes for.
static braid_status new_operator(braid_compiler *compiler, const braid_plan_node *node, const braid_site *site,
                                 const braid_plan_flow *flow, braid_grouping grouping, const braid_expr *having,
                                 braid_operator **out)
{
    const method how = ((const findings *)node->own)->method;
    const braid_plan_node *window = ((const findings *)node->own)->window;
    if (how == REGROUPED)
        return braid_regroup_new(site, &(braid_regroup_spec){grouping, flow->grain_us}, out);
    if (how == AT_END)
        return braid_group_new(
            site, &(braid_group_spec){grouping, node->emit_changes, node->emit_changes ? having : NULL}, out);
    if (window->class != &braid_session_node)
        return new_window_group(compiler->binder, node, site, flow, grouping, out);
    braid_session_group_spec spec = {.grouping = grouping};
    BRAID_TRY(braid_session_specify_filters(compiler->binder, node, flow, &spec));
    BRAID_TRY(braid_session_spec(compiler, window, flow, 0, &spec.sessions));
    return braid_session_group_new(site, &spec, out);
}

static void label_aggregate(braid_compiler *compiler, const braid_plan_node *node, method how)
{
    const braid_plan_node *window = ((const findings *)node->own)->window;
    const bool folds = window && window->folded;
    if (folds)
        braid_window_label(compiler, window);
    const braid_plan_node *filter = node->input;
    for (size_t left = count_filters(node); left; left--, filter = filter->input)
        braid_label_expr(compiler, "; Filter ", filter->predicate);
    braid_label_text(compiler, folds ? "; Aggregate" : "Aggregate");
    braid_label_items(compiler, " ", node->columns);
    braid_label_items(compiler, " by ", node->keys);
    braid_label_expr(compiler, " having ", node->emit_changes ? node->predicate : NULL);
    braid_label_text(compiler, node->emit_changes ? ", at each change" : how == AT_END ? ", at the end" : "");
}

// The input is arranged, so that the operator's fingerprint does not depend on what stands below it.
static braid_status emit_input(braid_compiler *compiler, const braid_plan_node *node, braid_site *site,
                               braid_plan_flow *flow)
{
    const findings *found = node->own;
    braid_wish below;
    BRAID_TRY(braid_wish_init(compiler->binder, node->input, &below));
    braid_wish_add(&below, find_time(node, found));
    for (const braid_canonical *key = found->key_order; key < found->key_order + node->keys.count; key++)
        if (found->method != SLICED || !is_window_key(node, key->listed))
            braid_wish_add_reads(&below, node->keys.items[key->listed].bound);
    for (size_t i = 0; i < node->columns.count; i++)
        braid_wish_add_call(&below, &found->calls[found->call_order[i].listed]);
    // Whichever of the window's columns brings the time, it is the same time.
    const size_t skipped = found->method == SLICED;
    *site = braid_wish_site(
        compiler, &(braid_wish){.node = below.node, .order = below.order + skipped, .count = below.count - skipped});
    for (size_t left = count_filters(node); left; left--, below.node = below.node->input)
        braid_wish_add_reads(&below, below.node->condition);
    return braid_flow_emit(compiler, &below, BRAID_FLOW_ARRANGED, flow);
}

static braid_status emit_aggregate(braid_compiler *compiler, const braid_plan_node *node,
                                   BRAID_UNUSED const braid_wish *wish, braid_plan_flow *flow)
{
    const method how = ((const findings *)node->own)->method;
    braid_site site;
    braid_grouping grouping = {0};
    braid_operator *op;
    BRAID_TRY(emit_input(compiler, node, &site, flow));
    BRAID_TRY(specify(compiler->binder, node, flow, &grouping));
    const braid_plan_flow input = *flow;
    const braid_expr *having;
    BRAID_TRY(place_columns(compiler->binder, node, grouping.key_count, flow));
    BRAID_TRY(braid_substitute(compiler->binder, node->condition, flow->columns, &having));
    BRAID_TRY(new_operator(compiler, node, &site, &input, grouping, having, &op));
    label_aggregate(compiler, node, how);
    flow->grain_us = op->grain_us;
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    if (node->emit_changes)
        return BRAID_OK;
    flow->predicate = node->predicate;
    flow->condition = having;
    return BRAID_OK;
}

static const braid_property properties[] = {
    BRAID_INPUT,
    BRAID_OPTIONAL("key", ITEMS, keys, .entry = braid_named_entry),
    BRAID_OPTIONAL("column", ITEMS, columns, .entry = braid_named_entry),
    BRAID_OPTIONAL("having", EXPRESSION, predicate, ),
    BRAID_OPTIONAL("emitChanges", FLAG, emit_changes, ),
    {0},
};
const braid_node_class braid_aggregate_node = {"Aggregate", properties, false, bind_aggregate, emit_aggregate};
