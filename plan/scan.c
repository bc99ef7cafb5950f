// Scan: the rows of a stream, query, table or map.
#include "map.h"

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

static braid_status find_source(braid_binder *binder, braid_plan_node *node)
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

static braid_status bind_scan(braid_binder *binder, braid_plan_node *node)
{
    if (node->source.kind == BRAID_SQL_QUERY && braid_name_equal(node->source.name, binder->query))
        return braid_refuse(binder, node->position, "Give the new query another name.",
                            "the query \"%s\" would read itself, which is a cycle", binder->query);
    if (!node->relation)
        BRAID_TRY(find_source(binder, node));
    const braid_relation *relation = node->relation;
    if (relation->atlas)
        BRAID_TRY(braid_map_note_read(binder, relation));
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

static braid_status emit_scan(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                              braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_arena *arena = &compiler->circuit->arena;
    const braid_relation *relation = node->relation;
    if (relation->atlas)
        return braid_map_scan_emit(compiler, node, flow);
    const braid_wire_kind of_table = compiler->follows_table ? BRAID_WIRE_CHANGES : BRAID_WIRE_SNAPSHOT;
    flow->width = node->scope.count;
    flow->wire = (braid_wire){.kind = relation->kind == BRAID_SQL_TABLE ? of_table : BRAID_WIRE_STREAM,
                              .source = braid_binder_keep(binder, relation->name),
                              .wanted = braid_arena_copy(arena, wish->has, flow->width * sizeof(bool))};
    BRAID_NEED(binder, flow->wire.source && flow->wire.wanted);
    BRAID_TRY(braid_flow_widen(binder, flow, node, 0));
    for (size_t i = 0; i < wish->count; i++)
        BRAID_TRY(braid_flow_place(binder, flow, node, wish->order[i], 1, wish->order[i]));
    return BRAID_OK;
}

static const braid_property scan_properties[] = {BRAID_REQUIRED("source", SOURCE, source, ), {0}};
const braid_node_class braid_scan_node = {"Scan", scan_properties, true, bind_scan, emit_scan};
