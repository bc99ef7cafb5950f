// The circuits of queries and of tables.
#include "flow.h"

typedef braid_status circuit_builder(braid_compiler *compiler, const void *input, braid_compiled *out);

static braid_status keep_settings(braid_compiler *compiler, const braid_settings *settings, braid_settings *out)
{
    *out = (braid_settings){
        .timezone = settings->timezone ? braid_binder_keep(compiler->binder, settings->timezone) : NULL,
        .process = settings->process ? braid_binder_keep(compiler->binder, settings->process) : NULL,
        .parallel = settings->parallel};
    BRAID_NEED(compiler->binder, !out->timezone == !settings->timezone && !out->process == !settings->process);
    compiler->site.parallel = settings->parallel;
    return BRAID_OK;
}

static braid_status run(const braid_planner *planner, const char *name, circuit_builder *build, const void *input,
                        braid_compiled *out, braid_error *error)
{
    *out = (braid_compiled){.circuit.arena.memory = planner->memory};
    braid_arena scratch = {.memory = planner->memory};
    braid_binder binder = braid_binder_for(planner, name, &out->circuit.arena, &scratch, error);
    braid_compiler compiler = {
        .binder = &binder,
        .circuit = &out->circuit,
        .site = {.arena = &out->circuit.arena, .memory = planner->memory, .scheduler = planner->scheduler},
        .label.memory = planner->memory,
    };
    const braid_status status = build(&compiler, input, out);
    braid_buffer_fini(&compiler.label);
    braid_arena_fini(&scratch);
    out->circuit.schema = out->relation.schema;
    if (status == BRAID_OK)
        return BRAID_OK;
    braid_circuit_fini(&out->circuit);
    *out = (braid_compiled){.circuit = out->circuit};
    error->line = error->column = error->offset = 0;
    return braid_explained(status, error);
}

// ---- Queries --------------------------------------------------------------------------------------------------------

/// The root of a plan that was written as triples may be a join, whose columns can share names.
static braid_status describe_result(braid_compiler *compiler, const braid_plan_node *root, braid_relation *out)
{
    braid_binder *binder = compiler->binder;
    braid_plan_node result = {0};
    braid_wish all;
    BRAID_TRY(braid_scope_visible(binder, root->scope, &result.scope));
    if (result.scope.count > BRAID_MAX_COLUMNS)
        return braid_fail(binder->builder.error, BRAID_ERR_LIMIT, "%s is past the limit of %d columns", root->subject,
                          BRAID_MAX_COLUMNS);
    BRAID_TRY(braid_scope_name_apart(binder, result.scope, 0));
    BRAID_TRY(braid_wish_to_hold(binder, &result, &all));
    braid_column_facts *facts = BRAID_ARENA_NEW(&compiler->circuit->arena, braid_column_facts, all.count);
    *out = (braid_relation){.kind = BRAID_SQL_QUERY,
                            .name = braid_binder_keep(compiler->binder, binder->query),
                            .live = root->traits.live,
                            .watermarked = root->traits.watermarked,
                            .deletes = root->traits.deletes,
                            .lineage = root->traits.lineage,
                            .facts = facts,
                            .streamed = root->traits.streamed,
                            .snapshot = root->traits.snapshot != NULL};
    const braid_carried_time time = braid_node_time(root);
    out->time = (braid_carried_time){time.name ? braid_binder_keep(binder, time.name) : NULL, time.origin};
    BRAID_NEED(binder, facts && out->name && !out->time.name == !time.name);
    for (size_t i = 0; i < all.count; i++)
        facts[i] = result.scope.items[i].facts;
    return braid_wish_schema(binder, &all, &out->schema);
}

static bool same_facts(const braid_column_facts *a, const braid_column_facts *b)
{
    return a->tie.tied == b->tie.tied && a->tie.low_us == b->tie.low_us && a->tie.high_us == b->tie.high_us &&
           a->role == b->role && a->role_if_present == b->role_if_present && a->right_side == b->right_side &&
           a->windowed_on == b->windowed_on && a->origin == b->origin;
}

static bool same_time(braid_carried_time a, braid_carried_time b)
{
    return a.name && b.name ? a.origin == b.origin && strcmp(a.name, b.name) == 0 : a.name == b.name;
}

bool braid_relation_same(const braid_relation *a, const braid_relation *b)
{
    bool same = a->schema.count == b->schema.count && a->live == b->live && a->watermarked == b->watermarked &&
                a->deletes == b->deletes && a->lineage == b->lineage && a->streamed == b->streamed &&
                a->snapshot == b->snapshot && same_time(a->time, b->time);
    for (size_t i = 0; same && i < a->schema.count; i++)
        same = a->schema.fields[i].type == b->schema.fields[i].type &&
               strcmp(a->schema.fields[i].name, b->schema.fields[i].name) == 0 &&
               same_facts(&a->facts[i], &b->facts[i]);
    return same;
}

static braid_status build_query(braid_compiler *compiler, const void *graph, braid_compiled *out)
{
    braid_query_plan plan;
    braid_wish all;
    braid_plan_flow flow;
    BRAID_TRY(braid_triples_read(compiler->binder, graph, &plan));
    BRAID_TRY(keep_settings(compiler, &plan.settings, &out->settings));
    BRAID_TRY(describe_result(compiler, plan.root, &out->relation));
    BRAID_TRY(braid_wish_to_hold(compiler->binder, plan.root, &all));
    BRAID_TRY(braid_flow_emit(compiler, &all, BRAID_FLOW_EXACT, &flow));
    out->maps = compiler->binder->maps;
    return braid_searches_start(compiler, &out->searches);
}

braid_status braid_plan_compile(const braid_planner *planner, const braid_graph *graph, const char *name,
                                braid_compiled *out, braid_error *error)
{
    return run(planner, name, build_query, graph, out, error);
}

// ---- Tables ---------------------------------------------------------------------------------------------------------

typedef struct {
    const braid_relation *table, *source;
    const braid_settings *settings;
} feed;

/// A Project of the source's columns that have the table's names, as the table's types.
static braid_status match_columns(braid_binder *binder, const feed *input, braid_plan_node **out)
{
    braid_plan_node *scan = braid_node_make(binder, &braid_scan_node, NULL, (braid_position){0});
    braid_plan_node *project = *out = braid_node_make(binder, &braid_project_node, scan, (braid_position){0});
    BRAID_NEED(binder, scan && project);
    scan->relation = input->source;
    BRAID_TRY(braid_node_bind(binder, scan));
    for (size_t i = 0; i < input->table->schema.count; i++) {
        const char *name = input->table->schema.fields[i].name;
        const braid_item item = {.expr = braid_syntax_column(binder, input->source->name, name, (braid_position){0}),
                                 .name = name};
        BRAID_NEED(binder, item.expr && braid_arena_push(binder->scratch, &project->columns, item));
    }
    BRAID_TRY(braid_node_bind(binder, project));
    for (size_t i = 0; i < project->columns.count; i++) {
        const braid_field field = input->table->schema.fields[i];
        braid_item *item = &project->columns.items[i];
        item->bound = braid_build_assign(&binder->builder, item->bound, field.type, field.name);
        BRAID_NEED(binder, item->bound);
        project->scope.items[i].type = field.type;
    }
    return BRAID_OK;
}

static braid_status build_table(braid_compiler *compiler, const void *user, braid_compiled *out)
{
    braid_binder *binder = compiler->binder;
    const feed *input = user;
    braid_relation *table = &out->relation;
    braid_plan_node *project;
    braid_wish all;
    braid_plan_flow flow;
    BRAID_TRY(keep_settings(compiler, input->settings, &out->settings));
    BRAID_TRY(braid_binder_use_zone(binder, input->settings->timezone));
    BRAID_TRY(match_columns(binder, input, &project));
    BRAID_TRY(braid_wish_to_hold(binder, project, &all));
    BRAID_TRY(braid_flow_emit(compiler, &all, BRAID_FLOW_ARRANGED, &flow));

    size_t *key = BRAID_ARENA_NEW(&compiler->circuit->arena, size_t, input->table->key_count);
    *table = *input->table;
    table->name = braid_binder_keep(compiler->binder, table->name);
    BRAID_NEED(binder, key && table->name);
    for (size_t i = 0; i < table->key_count; i++)
        key[i] = table->key[i];
    table->key = key;
    BRAID_TRY(braid_wish_schema(binder, &all, &table->schema));

    const braid_site site = braid_wish_site(compiler, &all);
    braid_operator *op;
    BRAID_TRY(braid_table_new(&site, &(braid_table_spec){table->schema, key, table->key_count}, &op));
    braid_label_text(compiler, "Table ");
    braid_label_text(compiler, table->name);
    uint64_t kinship = 0;
    for (size_t i = 0; i < table->key_count; i++)
        kinship = braid_hash_word(kinship, project->scope.items[key[i]].facts.origin);
    return braid_flow_through_holder(compiler, op, &all, kinship, &flow);
}

braid_status braid_plan_table(const braid_planner *planner, const braid_relation *table, const braid_relation *source,
                              const braid_settings *settings, braid_compiled *out, braid_error *error)
{
    return run(planner, table->name, build_table, &(feed){table, source, settings}, out, error);
}
