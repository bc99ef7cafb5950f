// Tumble, Hop and Session, which give each row its windows. One that is `folded` leaves that to the aggregate above
// it, and passes the row's time up in place of each of the window's columns.
#include "flow.h"

/// The most by which a zone's clocks jump in ordinary use, which is how far a local day can be from 24 hours.
#define LARGEST_CLOCK_CHANGE_US (2 * BRAID_HOUR_US)

static bool is_session(const braid_plan_node *window)
{
    return window->class == &braid_session_node;
}

static int64_t slide_of(const braid_plan_node *window)
{
    return window->class == &braid_hop_node ? window->slide_us : window->size_us;
}

static braid_status check_time(braid_binder *binder, braid_plan_node *node)
{
    const braid_plan_node *input = node->input;
    const braid_expr *time = braid_bind(binder, input->scope, node->argument, "the time of a window");
    BRAID_NEED(binder, time);
    if (time->kind != BRAID_EXPR_COLUMN || time->type != BRAID_TYPE_TIMESTAMP)
        return braid_refuse(binder, node->argument->position,
                            "Declare one, as in ts AS to_timestamp(seconds), or use _time, the time of arrival.",
                            "the time of a window must be a TIMESTAMP column, and this is %s",
                            braid_type_name(time->type));
    node->bound_argument = time;
    node->traits.watermarked &= input->scope.items[time->index].facts.tie.tied;
    if (node->traits.live && !node->traits.watermarked)
        return braid_refuse_unwatermarked(binder, input, node->argument, "a window");
    return BRAID_OK;
}

static braid_time_tie start_tie(const braid_binder *binder, const braid_plan_node *node)
{
    const int64_t slack_us = binder->builder.zone && slide_of(node) % BRAID_DAY_US == 0 ? LARGEST_CLOCK_CHANGE_US : 0;
    const braid_time_tie tie = {!is_session(node), 1 - node->size_us, 1 - node->size_us};
    return braid_tie_widen(tie, -slack_us, slack_us);
}

static braid_status add_columns(braid_binder *binder, braid_plan_node *node)
{
    static const char *const names[] = {"window_start", "window_end", "window_time"};
    const braid_time_tie start = start_tie(binder, node), ties[] = {start, {true, 1, 1}, {true, 0, 0}};
    const size_t own = node->input->scope.count, time = node->bound_argument->index;
    BRAID_TRY(braid_scope_extend(binder, node->input->scope, BRAID_WINDOW_COLUMNS, &node->scope));
    braid_attribute *columns = node->scope.items;
    const char *qualifier = columns[time].qualifier;
    for (size_t i = 0; i < own; i++)
        columns[i].facts = (braid_column_facts){.origin = columns[i].facts.origin, .windowed_on = i == time};
    columns[time].facts.tie = (braid_time_tie){start.tied, start.low_us, 0};
    for (size_t role = 0; role < BRAID_WINDOW_COLUMNS; role++) {
        for (size_t i = 0; i < own; i++)
            if (braid_name_equal(columns[i].name, names[role]))
                columns[i] = (braid_attribute){"", .type = columns[i].type, .hidden = true, .facts = columns[i].facts};
        braid_attribute *added = &columns[own + role];
        *added = braid_attribute_of(names[role], BRAID_TYPE_TIMESTAMP);
        added->qualifier = qualifier;
        added->facts.tie = ties[role];
        added->facts.role = (braid_window_role)(BRAID_ROLE_START + role);
    }
    return BRAID_OK;
}

static braid_status bind_window(braid_binder *binder, braid_plan_node *node)
{
    if (BRAID_MIN(node->size_us, slide_of(node)) <= 0 ||
        BRAID_MAX(node->size_us, slide_of(node)) > BRAID_LONGEST_WINDOW_US)
        return braid_refuse(binder, node->position, "Use an interval such as INTERVAL '10' SECOND.",
                            "a window's size, slide or gap must be more than zero and at most 10,000 years");
    BRAID_TRY(check_time(binder, node));
    BRAID_TRY(braid_items_bind(binder, node->input->scope, node->keys, "PARTITION BY"));
    const uint64_t marks[] = {is_session(node), (uint64_t)node->size_us, (uint64_t)slide_of(node),
                              braid_facts_of(node->input->scope, node->bound_argument).origin};
    node->traits.lineage = braid_hash_bytes(node->traits.lineage, (const char *)marks, sizeof marks);
    node->window = node;
    return add_columns(binder, node);
}

braid_windows braid_window_spec(const braid_binder *binder, const braid_plan_node *window, size_t column)
{
    return (braid_windows){
        {column, window->traits.watermarked}, slide_of(window), window->size_us, binder->builder.zone};
}

/// Whether the window's columns follow from a row's time by arithmetic.
static bool is_regular(const braid_binder *binder, const braid_plan_node *window)
{
    return window->class == &braid_tumble_node && (!binder->builder.zone || window->size_us % BRAID_DAY_US);
}

braid_plan_node *braid_window_below(const braid_plan_node *node)
{
    braid_plan_node *below = node->input;
    while (below->class == &braid_filter_node || below->class == &braid_project_node ||
           below->class == &braid_lookup_node || below->class == &braid_unnest_node)
        below = below->input;
    return below->class == &braid_tumble_node || below->class == &braid_hop_node ? below : NULL;
}

void braid_window_follow(const braid_binder *binder, braid_plan_node *node)
{
    braid_plan_node *window = node->input->window;
    node->window =
        window && (is_regular(binder, window) || !braid_reads_window(node->scope, node->condition)) ? window : NULL;
}

static const braid_expr *compute(const braid_builder *builder, const braid_plan_node *window, braid_window_role role,
                                 const braid_expr *time)
{
    const int64_t age_us = role == BRAID_ROLE_START ? 0 : window->size_us - (role == BRAID_ROLE_TIME);
    const braid_expr *size = braid_build_constant(builder, BRAID_TYPE_INTERVAL, braid_integer(window->size_us));
    return braid_build_binary(builder, "+", braid_build_binary(builder, "date_bin", size, time),
                              braid_build_constant(builder, BRAID_TYPE_INTERVAL, braid_integer(age_us)));
}

// Computing them here lets the aggregate stay as it is, and keep its state, whatever the condition reads.
braid_status braid_window_compute(braid_binder *binder, const braid_plan_node *node, const braid_expr **columns)
{
    if (!node->window || !node->window->folded || !braid_reads_window(node->scope, node->condition))
        return BRAID_OK;
    for (size_t i = 0; i < node->input->scope.count; i++) {
        const braid_window_role role = node->input->scope.items[i].facts.role;
        if (role && columns[i]) {
            columns[i] = compute(&binder->builder, node->window, role, columns[i]);
            BRAID_NEED(binder, columns[i]);
        }
    }
    return BRAID_OK;
}

braid_status braid_window_place_columns(braid_binder *binder, const braid_plan_node *node, size_t place,
                                        braid_plan_flow *flow)
{
    BRAID_TRY(braid_flow_widen(binder, flow, node, node->scope.count));
    for (size_t i = 0; i < node->scope.count; i++) {
        const braid_window_role role = node->scope.items[i].facts.role;
        if (role)
            BRAID_TRY(braid_flow_place(binder, flow, node, i, 1, place + role - BRAID_ROLE_START));
    }
    return BRAID_OK;
}

braid_status braid_session_spec(braid_compiler *compiler, const braid_plan_node *window, const braid_plan_flow *flow,
                                size_t column, braid_sessions *out)
{
    *out = (braid_sessions){{column, window->traits.watermarked}, window->size_us, NULL, window->keys.count};
    return braid_flow_items(compiler->binder, flow, window->keys, &out->partition);
}

void braid_window_label(braid_compiler *compiler, const braid_plan_node *window)
{
    braid_label_text(compiler, window->class->name);
    braid_label_expr(compiler, " ", window->argument);
    braid_label_interval(compiler, is_session(window) ? " with a gap of " : " in windows of ", window->size_us);
    if (window->class == &braid_hop_node)
        braid_label_interval(compiler, " every ", window->slide_us);
    braid_label_items(compiler, " for each ", window->keys);
}

static braid_status emit_timed_input(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *below,
                                     braid_flow_state state, braid_plan_flow *flow)
{
    const size_t time = node->bound_argument->index;
    const braid_time_tie tie = node->input->scope.items[time].facts.tie;
    const bool retimes = node->traits.watermarked && (tie.low_us || tie.high_us);
    BRAID_TRY(braid_flow_emit(compiler, below, retimes ? BRAID_MAX(state, BRAID_FLOW_SETTLED) : state, flow));
    return retimes ? braid_flow_retime(compiler, node->input, time, flow) : BRAID_OK;
}

static braid_status pass_time_up(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *below,
                                 braid_plan_flow *flow)
{
    const size_t own = node->input->scope.count;
    BRAID_TRY(emit_timed_input(compiler, node, below, BRAID_FLOW_PLAIN, flow));
    BRAID_TRY(braid_flow_widen(compiler->binder, flow, node, own));
    for (size_t i = own; i < node->scope.count; i++)
        flow->columns[i] = flow->columns[node->bound_argument->index];
    return BRAID_OK;
}

static braid_status new_assigner(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *below,
                                 const braid_plan_flow *flow, braid_operator **out)
{
    const size_t time = flow->columns[node->bound_argument->index]->index;
    braid_site site = braid_wish_site(compiler, below);
    if (!is_session(node)) {
        const braid_window_assign_spec spec = {braid_window_spec(compiler->binder, node, time), below->count,
                                               node->keeps_time};
        site.lineage = node->traits.lineage;
        return braid_window_assign_new(&site, &spec, out);
    }
    braid_session_assign_spec spec;
    BRAID_TRY(braid_session_spec(compiler, node, flow, time, &spec.sessions));
    BRAID_TRY(braid_wish_schema(compiler->binder, below, &spec.schema));
    return braid_session_assign_new(&site, &spec, out);
}

static braid_status emit_window(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                                braid_plan_flow *flow)
{
    braid_wish below;
    const bool holds = is_session(node) && !node->folded;
    BRAID_TRY((holds ? braid_wish_to_hold : braid_wish_init)(compiler->binder, node->input, &below));
    braid_wish_add_reads(&below, node->bound_argument);
    braid_wish_add_items(&below, node->keys);
    braid_wish_add_from(&below, wish, 0);
    if (node->folded)
        return pass_time_up(compiler, node, &below, flow);
    BRAID_TRY(emit_timed_input(compiler, node, &below, BRAID_FLOW_ARRANGED, flow));
    braid_operator *op;
    BRAID_TRY(new_assigner(compiler, node, &below, flow, &op));
    braid_window_label(compiler, node);
    flow->grain_us = op->grain_us;
    const uint64_t kinship = braid_items_hash(node->traits.lineage, node->input->scope, node->keys);
    BRAID_TRY(holds ? braid_flow_through_holder(compiler, op, &below, kinship, flow)
                    : braid_flow_through(compiler, op, flow));
    return braid_flow_append(compiler->binder, flow, node, below.count);
}

#define TIME BRAID_REQUIRED("time", EXPRESSION, argument, )
#define SIZE BRAID_REQUIRED("size", INTERVAL, size_us, )

static const braid_property tumble_properties[] = {BRAID_INPUT, TIME, SIZE, {0}};
static const braid_property hop_properties[] = {
    BRAID_INPUT, TIME, SIZE, BRAID_REQUIRED("slide", INTERVAL, slide_us, ), {0}};
static const braid_property session_properties[] = {
    BRAID_INPUT,
    TIME,
    BRAID_REQUIRED("gap", INTERVAL, size_us, ),
    BRAID_OPTIONAL("partition", ITEMS, keys, .entry = braid_plain_entry),
    {0},
};

const braid_node_class braid_tumble_node = {"Tumble", tumble_properties, false, bind_window, emit_window};
const braid_node_class braid_hop_node = {"Hop", hop_properties, false, bind_window, emit_window};
const braid_node_class braid_session_node = {"Session", session_properties, false, bind_window, emit_window};
