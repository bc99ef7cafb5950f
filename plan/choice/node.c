// The Scan that has a braid:metadata in place of a braid:source.
//
// Its columns, its time and its lineage are in its triples and owe nothing to the streams on offer, so the operators
// above it keep their state when those change.
#include "inside.h"

typedef BRAID_ARRAY(const braid_relation *) stream_list;

typedef struct {
    braid_need *needs;   // For each column of its scope.
    stream_list streams; // Those on offer that have its visible columns.
    bool is_open;
} findings;

// ---- Binding --------------------------------------------------------------------------------------------------------

braid_status braid_need_of(braid_binder *binder, const braid_plan_node *scan, const braid_pattern *pattern,
                           const braid_item *item, braid_need *out)
{
    const bool is_variable = item->name[0] == '?';
    *out = (braid_need){item->name, braid_type_named(item->type),
                        is_variable ? braid_pattern_find(pattern, item->name + 1) : BRAID_NO_CELL,
                        scan->time_column && braid_name_equal(scan->time_column, item->name)};
    if (out->type == BRAID_TYPE_NULL)
        return braid_refuse(binder, scan->position, "Use one such as \"DOUBLE\".", "\"%s\" is not a type", item->type);
    if (is_variable && (out->cell == BRAID_NO_CELL || out->cell == pattern->cell))
        return braid_refuse(binder, scan->position, "Add a variable that holds a column's name to its SELECT.",
                            "METADATA gives no column %s", item->name);
    return BRAID_OK;
}

static braid_status add_column(braid_binder *binder, braid_plan_node *node, const braid_pattern *pattern,
                               braid_item item, size_t at)
{
    braid_need *need = &((findings *)node->own)->needs[at];
    braid_attribute *column = &node->scope.items[at];
    BRAID_TRY(braid_need_of(binder, node, pattern, &item, need));
    *column = braid_attribute_of(need->name, need->type);
    column->qualifier = node->variable;
    column->hidden = item.hidden;
    column->facts.tie.tied = need->is_time;
    return BRAID_OK;
}

static braid_status check_time(braid_binder *binder, const braid_plan_node *node)
{
    size_t count = 0;
    for (const braid_attribute *column = node->scope.items; column < node->scope.items + node->scope.count; column++)
        count += !column->facts.tie.tied ? 0 : column->type == BRAID_TYPE_TIMESTAMP ? 1 : 2;
    if (!node->time_column || count == 1)
        return BRAID_OK;
    return braid_refuse(binder, node->position, "Name one of its columns, or \"_time\".",
                        "its braid:time \"%s\" is not one TIMESTAMP column", node->time_column);
}

static braid_status make_scope(braid_binder *binder, braid_plan_node *node, const braid_pattern *pattern)
{
    const size_t own = node->columns.count;
    findings *found = node->own;
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, own + 1 + BRAID_HIDDEN_COLUMNS, &node->scope));
    found->needs = BRAID_ARENA_NEW(binder->scratch, braid_need, node->scope.count);
    BRAID_NEED(binder, found->needs);
    for (size_t i = 0; i < node->scope.count; i++) {
        const braid_field added =
            i > own ? braid_hidden_fields[i - own - 1] : (braid_field){BRAID_SOURCE_COLUMN, BRAID_TYPE_TEXT};
        const braid_item item = {.name = added.name, .type = braid_type_name(added.type), .hidden = true};
        BRAID_TRY(add_column(binder, node, pattern, i < own ? node->columns.items[i] : item, i));
    }
    return check_time(binder, node);
}

static size_t count_visible(braid_scope scope)
{
    size_t count = 0;
    for (size_t i = 0; i < scope.count; i++)
        count += !scope.items[i].hidden;
    return count;
}

static bool is_stand_in(const char *sql)
{
    static const char blanks[] = " \t\r\n";
    const size_t length = strlen(BRAID_VALUES_STAND_IN);
    sql += strspn(sql, blanks);
    return strncmp(sql, BRAID_VALUES_STAND_IN, length) == 0 && !sql[length + strspn(sql + length, blanks)];
}

static braid_status check_values(braid_binder *binder, const braid_plan_node *node, const braid_sparql *request)
{
    for (size_t i = 0; i < request->parameter_count; i++)
        if (!is_stand_in(request->parameters[i].sql))
            return braid_refuse(binder, node->position,
                                "Write { " BRAID_VALUES_STAND_IN
                                " } there, dots and all. Its rows come from the plan in "
                                "braid:values.",
                                "a VALUES block of its braid:metadata holds SQL");
    if (request->parameter_count != node->operands.count)
        return braid_refuse(binder, node->position, "Give it one braid:values for each.",
                            "its braid:metadata has %zu VALUES blocks that SQL feeds, and it has %zu braid:values",
                            request->parameter_count, node->operands.count);
    for (size_t i = 0; i < request->parameter_count; i++) {
        const braid_operand *operand = &node->operands.items[i];
        const size_t given = count_visible(operand->input->scope), wanted = request->parameters[i].variable_count;
        if (given != wanted)
            return braid_refuse(binder, operand->position, "Select one column for each variable.",
                                "VALUES has %zu variable%s, and its SQL gives %zu column%s", wanted,
                                wanted == 1 ? "" : "s", given, given == 1 ? "" : "s");
    }
    return BRAID_OK;
}

/// Add to the requirements the Scan's visible columns, other than those that `wish` has. That may be NULL.
static bool require_visible(const braid_plan_node *node, const braid_wish *wish, braid_arena *arena,
                            braid_requirements *required)
{
    const findings *found = node->own;
    for (size_t i = 0; i < node->scope.count; i++)
        if (!node->scope.items[i].hidden && !(wish && wish->has[i]) &&
            !braid_arena_push(arena, &required->needs, found->needs[i]))
            return false;
    return true;
}

static braid_status find_streams(braid_binder *binder, braid_plan_node *node, const braid_survey *survey)
{
    const braid_catalog *catalog = binder->catalog;
    findings *found = node->own;
    braid_requirements required = {0};
    BRAID_NEED(binder, require_visible(node, NULL, binder->scratch, &required));
    found->is_open = survey->is_open;
    node->traits = (braid_traits){.watermarked = node->watermarked,
                                  .streamed = true,
                                  .lineage = braid_hash_word('?', braid_name_hash(node->variable))};
    for (size_t i = 0; i < survey->offers.count; i++) {
        const braid_relation *stream = survey->offers.items[i].stream;
        braid_pick pick = {0};
        if (!braid_survey_starts_stream(survey, i) ||
            braid_requirements_fit(&required, (braid_offer){.stream = stream}, &pick, NULL) != BRAID_OK)
            continue;
        BRAID_NEED(binder, braid_arena_push(binder->scratch, &found->streams, stream));
        node->traits.live |= stream->live;
        if (stream->live && !pick.marks_time && !node->watermarked && !node->traits.unmarked)
            node->traits.unmarked = stream->name;
    }
    node->traits.live |= !found->streams.count && catalog->search_host->is_open_ended(catalog->user);
    return BRAID_OK;
}

static braid_status bind_parsed(braid_binder *binder, braid_plan_node *node, const braid_pattern *pattern)
{
    braid_survey survey;
    BRAID_TRY(check_values(binder, node, pattern->request));
    BRAID_TRY(make_scope(binder, node, pattern));
    braid_status status = braid_survey_take(binder, pattern, &survey);
    if (status == BRAID_OK)
        status = find_streams(binder, node, &survey);
    braid_survey_fini(&survey);
    return status;
}

static braid_status bind(braid_binder *binder, braid_plan_node *node)
{
    braid_pattern pattern;
    node->own = BRAID_ARENA_NEW(binder->scratch, findings, 1);
    BRAID_NEED(binder, node->own);
    braid_status status = braid_pattern_parse(binder, node->metadata, (braid_position){0}, node->variable, &pattern);
    if (status == BRAID_OK)
        status = bind_parsed(binder, node, &pattern);
    else if (status != BRAID_ERR_NO_MEMORY)
        braid_error_prefix(binder->builder.error, "its braid:metadata");
    braid_sparql_free(pattern.request);
    return status;
}

// ---- Emitting -------------------------------------------------------------------------------------------------------

typedef struct {
    braid_compiler *compiler;
    const braid_plan_node *node;
    braid_requirements required;
    stream_list candidates;
    BRAID_ARRAY(braid_wire) wires;
    BRAID_ARRAY(const char *) names;
    braid_control *controls;
    uint64_t lineage;
} wiring;

static braid_status make_requirements(wiring *w, const braid_wish *wish)
{
    braid_binder *binder = w->compiler->binder;
    braid_arena *arena = binder->builder.arena;
    const findings *found = w->node->own;
    for (size_t i = 0; i < wish->count; i++)
        BRAID_NEED(binder, braid_arena_push(arena, &w->required.needs, found->needs[wish->order[i]]));
    BRAID_NEED(binder, require_visible(w->node, wish, arena, &w->required));
    for (size_t i = 0; i < w->required.needs.count; i++) {
        braid_need *need = &w->required.needs.items[i];
        need->name = braid_binder_keep(binder, need->name);
        BRAID_NEED(binder, need->name);
    }
    return BRAID_OK;
}

/// `stream` is a candidate, or NULL for the table of one row, which ends with a script and otherwise never.
static braid_status add_wire(wiring *w, const braid_relation *stream, const braid_pick *pick)
{
    braid_binder *binder = w->compiler->binder;
    braid_arena *arena = binder->builder.arena;
    const size_t width = stream ? stream->schema.count + BRAID_HIDDEN_COLUMNS : 0;
    bool *wanted = stream ? BRAID_ARENA_NEW(arena, bool, width) : NULL;
    const char *name = stream ? braid_binder_keep(binder, stream->name) : NULL;
    BRAID_NEED(binder, !stream || (wanted && name));
    for (size_t i = 0; stream && i < w->required.needs.count; i++) {
        if (w->required.needs.items[i].cell != BRAID_NO_CELL)
            memset(wanted, true, width);
        else if (pick->columns[i].place < width)
            wanted[pick->columns[i].place] = true;
    }
    const braid_wire wire = {.kind = BRAID_WIRE_STREAM, .source = name ? name : BRAID_ONE_ROW_TABLE, .wanted = wanted};
    BRAID_NEED(binder, braid_arena_push(binder->scratch, &w->wires, wire) && braid_arena_push(arena, &w->names, name));
    return BRAID_OK;
}

static braid_status wire_candidates(wiring *w)
{
    braid_binder *binder = w->compiler->binder;
    const stream_list streams = ((findings *)w->node->own)->streams;
    braid_pick pick = {.columns = BRAID_ARENA_NEW(binder->scratch, braid_pick_column, w->required.needs.count)};
    BRAID_NEED(binder, pick.columns);
    for (size_t i = 0; i < streams.count; i++) {
        if (braid_requirements_fit(&w->required, (braid_offer){.stream = streams.items[i]}, &pick, NULL) != BRAID_OK)
            continue;
        BRAID_NEED(binder, braid_arena_push(binder->scratch, &w->candidates, streams.items[i]));
        BRAID_TRY(add_wire(w, streams.items[i], &pick));
    }
    return w->candidates.count ? BRAID_OK : add_wire(w, NULL, NULL);
}

/// A table is followed as it changes, as in a lookup, and constants are there from the start.
static braid_status wire_control(wiring *w, const braid_plan_node *input, braid_control *out)
{
    braid_compiler *compiler = w->compiler;
    braid_binder *binder = compiler->binder;
    braid_wish all;
    braid_wire wire;
    BRAID_TRY(braid_wish_to_hold(binder, input, &all));
    const bool is_constant = !input->traits.streamed && !input->traits.snapshot;
    BRAID_TRY(braid_flow_emit_side(compiler, &all, braid_node_is_table(input) || is_constant, &wire));
    braid_type *types = BRAID_ARENA_NEW(binder->builder.arena, braid_type, all.count);
    BRAID_NEED(binder, types && braid_arena_push(binder->scratch, &w->wires, wire));
    for (size_t i = 0; i < all.count; i++)
        types[i] = input->scope.items[all.order[i]].type;
    *out = (braid_control){types, all.count};
    w->lineage = braid_hash_word(w->lineage, braid_wish_site(compiler, &all).lineage);
    return BRAID_OK;
}

// `*out` stays NULL if no candidate has to connect.
static braid_status list_readiness(const wiring *w, braid_readiness ***out)
{
    braid_binder *binder = w->compiler->binder;
    for (size_t i = 0; i < w->candidates.count; i++) {
        if (!w->candidates.items[i]->readiness)
            continue;
        if (!*out)
            *out = BRAID_ARENA_NEW(binder->builder.arena, braid_readiness *, w->candidates.count);
        BRAID_NEED(binder, *out);
        (*out)[i] = w->candidates.items[i]->readiness;
    }
    return BRAID_OK;
}

static braid_status make_switch(wiring *w, size_t width, braid_operator **out)
{
    const braid_plan_node *node = w->node;
    const braid_search_spec search = {.text = node->metadata,
                                      .variable = node->variable,
                                      .scan = node->iri ? node->iri : "",
                                      .required = w->required,
                                      .candidates = w->candidates.items,
                                      .candidate_count = w->candidates.count,
                                      .controls = w->controls,
                                      .is_open = ((findings *)node->own)->is_open,
                                      .is_watermarked = node->watermarked};
    braid_readiness **readiness = NULL;
    BRAID_TRY(list_readiness(w, &readiness));
    braid_switch_spec spec = {.names = w->names.items,
                              .readiness = readiness,
                              .candidate_count = w->names.count,
                              .controls = w->controls,
                              .control_count = node->operands.count,
                              .width = width,
                              .watermarked = node->watermarked};
    braid_site site = w->compiler->site;
    site.lineage = w->lineage;
    BRAID_TRY(braid_search_new(w->compiler, &search, &spec.chooser));
    const braid_status status = braid_switch_new(&site, &spec, out);
    if (status != BRAID_OK)
        spec.chooser->fini(spec.chooser);
    return status;
}

static braid_status emit(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                         braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    wiring w = {.compiler = compiler,
                .node = node,
                .controls = BRAID_ARENA_NEW(binder->builder.arena, braid_control, node->operands.count),
                .lineage = node->traits.lineage};
    braid_operator *op;
    BRAID_NEED(binder, w.controls);
    BRAID_TRY(make_requirements(&w, wish));
    BRAID_TRY(wire_candidates(&w));
    for (size_t i = 0; i < node->operands.count; i++)
        BRAID_TRY(wire_control(&w, node->operands.items[i].input, &w.controls[i]));
    BRAID_TRY(make_switch(&w, wish->count, &op));
    braid_buffer_print(&compiler->label, "Choose ?%s among %zu stream%s", node->variable, w.candidates.count,
                       w.candidates.count == 1 ? "" : "s");
    BRAID_TRY(braid_flow_merge(compiler, op, w.wires.items, w.wires.count, flow));
    return braid_flow_place_wished(binder, flow, wish);
}

static const braid_property column_entry[] = {
    BRAID_PROPERTY(braid_item, "name", TEXT, name, .required = true),
    BRAID_PROPERTY(braid_item, "type", TEXT, type, .required = true),
    BRAID_PROPERTY(braid_item, "hidden", FLAG, hidden, ),
    {0},
};

static const braid_property properties[] = {
    BRAID_REQUIRED("metadata", TEXT, metadata, ),
    BRAID_REQUIRED("variable", TEXT, variable, ),
    BRAID_OPTIONAL("column", ITEMS, columns, .entry = column_entry),
    BRAID_OPTIONAL("time", TEXT, time_column, ),
    BRAID_OPTIONAL("watermarked", FLAG, watermarked, ),
    BRAID_OPTIONAL("values", OPERANDS, operands, .entry = braid_input_entry),
    {0},
};

const braid_node_class braid_chosen_scan_node = {"Scan", properties, true, bind, emit};
