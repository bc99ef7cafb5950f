// Distinct, Sort and Limit.
#include "flow.h"

// ---- Distinct -------------------------------------------------------------------------------------------------------

/// Whether equal rows have equal times, so that a row can be forgotten once the watermark has passed it. Finite input
/// is answered exactly, late rows included, unless it is in windows.
static bool can_forget(const braid_plan_node *node)
{
    for (size_t i = 0; node->traits.watermarked && i < node->scope.count; i++) {
        const braid_column_facts facts = node->scope.items[i].facts;
        if (braid_facts_settle_window(facts) || (node->traits.live && braid_tie_is_exact(facts.tie)))
            return true;
    }
    return false;
}

static braid_status bind_distinct(braid_binder *binder, braid_plan_node *node)
{
    BRAID_TRY(braid_scope_visible(binder, node->input->scope, &node->scope));
    if (node->traits.live && !can_forget(node))
        return braid_refuse(binder, node->position,
                            "Select window_end too, reading FROM TUMBLE(stream, ts, INTERVAL '1' MINUTE); or select "
                            "the WATERMARK column.",
                            "DISTINCT on live input would keep every row for ever");
    return BRAID_OK;
}

static braid_status emit_distinct(braid_compiler *compiler, const braid_plan_node *node,
                                  BRAID_UNUSED const braid_wish *wish, braid_plan_flow *flow)
{
    braid_wish held;
    BRAID_TRY(braid_wish_to_hold(compiler->binder, node->input, &held));
    BRAID_TRY(braid_flow_emit(compiler, &held, BRAID_FLOW_ARRANGED, flow));
    const braid_site site = braid_wish_site(compiler, &held);
    braid_distinct_spec spec = {.windowed = can_forget(node)};
    braid_operator *op;
    BRAID_TRY(braid_wish_schema(compiler->binder, &held, &spec.input));
    BRAID_TRY(braid_distinct_new(&site, &spec, &op));
    braid_label_text(compiler, spec.windowed ? "Distinct, within each time" : "Distinct");
    uint64_t kinship = spec.windowed; // Its columns are its keys, in any order.
    for (size_t i = 0; i < node->scope.count; i++)
        kinship += braid_hash_word(node->scope.items[i].facts.origin, node->scope.items[i].type);
    BRAID_TRY(braid_flow_through_holder(compiler, op, &held, kinship, flow));
    return braid_flow_place_all(compiler->binder, flow, node);
}

static const braid_property distinct_properties[] = {BRAID_INPUT, {0}};
const braid_node_class braid_distinct_node = {"Distinct", distinct_properties, false, bind_distinct, emit_distinct};

// ---- Sort -----------------------------------------------------------------------------------------------------------

/// Rows that are ordered first by their window's end can be sorted a window at a time.
static bool sorts_by_window(const braid_plan_node *node)
{
    const braid_item *first = &node->keys.items[0];
    const braid_column_facts facts = braid_facts_of(node->scope, first->bound);
    return node->input->traits.watermarked && !first->descending && braid_facts_settle_window(facts);
}

static braid_status bind_sort(braid_binder *binder, braid_plan_node *node)
{
    BRAID_TRY(braid_items_bind(binder, node->scope, node->keys, "ORDER BY"));
    node->traits.watermarked = sorts_by_window(node);
    if (node->traits.live && !node->traits.watermarked)
        return braid_refuse(binder, node->position,
                            "ORDER BY window_end first, in a query with a window; for the top rows of each, use "
                            "row_number() OVER (PARTITION BY window_end ORDER BY ...).",
                            "ORDER BY with no window would never answer on live input");
    return BRAID_OK;
}

static braid_status emit_sort(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                              braid_plan_flow *flow)
{
    braid_wish held;
    BRAID_TRY(braid_wish_to_hold(compiler->binder, node->input, &held));
    braid_wish_add_items(&held, node->keys);
    braid_wish_add_from(&held, wish, 0);
    BRAID_TRY(braid_flow_emit(compiler, &held, BRAID_FLOW_ARRANGED, flow));
    const braid_site site = braid_wish_site(compiler, &held);
    braid_sort_spec spec = {.key_count = node->keys.count,
                            .limit = node->limit == BRAID_ABSENT ? BRAID_NO_LIMIT : (uint64_t)node->limit};
    BRAID_TRY(braid_wish_schema(compiler->binder, &held, &spec.input));
    BRAID_TRY(braid_flow_sort_keys(compiler->binder, flow, node->keys, &spec.keys));
    const braid_over_spec by_window = {
        .input = spec.input, .form = BRAID_OVER_SORTED_BY_WINDOW, .order = spec.keys, .order_count = spec.key_count};
    braid_operator *op;
    BRAID_TRY(sorts_by_window(node) ? braid_over_new(&site, &by_window, &op) : braid_sort_new(&site, &spec, &op));
    braid_label_items(compiler, sorts_by_window(node) ? "Sort each window by " : "Sort by ", node->keys);
    const uint64_t kinship =
        braid_items_hash(sorts_by_window(node) ? BRAID_NO_LIMIT : spec.limit, node->scope, node->keys);
    return braid_flow_through_holder(compiler, op, &held, kinship, flow);
}

static const braid_choices nulls_choices = {{NULL, "first", "last"}, "first or last"};
static const braid_property sort_entry[] = {
    BRAID_PROPERTY(braid_item, "expression", EXPRESSION, expr, .required = true),
    BRAID_PROPERTY(braid_item, "descending", FLAG, descending, ),
    BRAID_PROPERTY(braid_item, "nulls", CHOICE, nulls, .choices = &nulls_choices),
    {0},
};
static const braid_property sort_properties[] = {
    BRAID_INPUT, BRAID_REQUIRED("key", ITEMS, keys, .entry = sort_entry), {0}};
const braid_node_class braid_sort_node = {"Sort", sort_properties, false, bind_sort, emit_sort};

// ---- Limit ----------------------------------------------------------------------------------------------------------

static braid_status bind_limit(BRAID_UNUSED braid_binder *binder, braid_plan_node *node)
{
    if (node->limit == BRAID_ABSENT)
        return BRAID_OK;
    node->traits.live = false;
    if (node->input->class == &braid_sort_node)
        node->input->limit = braid_add_clamped(node->limit, BRAID_MAX(node->offset, 0));
    return BRAID_OK;
}

static braid_status emit_limit(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                               braid_plan_flow *flow)
{
    braid_wish below;
    BRAID_TRY(braid_wish_pass_down(compiler->binder, wish, &below));
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_ARRANGED, flow));
    braid_site site = compiler->site;
    site.lineage = node->traits.lineage;
    const braid_limit_spec spec = {below.count, (uint64_t)BRAID_MAX(node->offset, 0),
                                   node->limit == BRAID_ABSENT ? BRAID_NO_LIMIT : (uint64_t)node->limit};
    braid_operator *op;
    BRAID_TRY(braid_limit_new(&site, &spec, &op));
    braid_label_text(compiler, "Limit");
    braid_label_count(compiler, " ", node->limit);
    braid_label_count(compiler, " after ", node->offset);
    return braid_flow_through(compiler, op, flow);
}

static const braid_property limit_properties[] = {
    BRAID_INPUT, BRAID_OPTIONAL("limit", COUNT, limit, ), BRAID_OPTIONAL("offset", COUNT, offset, ), {0}};
const braid_node_class braid_limit_node = {"Limit", limit_properties, false, bind_limit, emit_limit};
