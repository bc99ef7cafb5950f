// Reading a map: whole, or as MapAround's stream of what is in range.
#include "map.h"

#include "arguments.h"

enum { USUAL_SPAN = 5 };
enum { POSITIONS, LONGITUDE, LATITUDE, MESH, SPAN, ARGUMENTS };

static const char *const argument_names[ARGUMENTS] = {"positions", "lon", "lat", "mesh", "span"};
static const char usage[] = "Write MAP_AROUND(map, stream, lon, lat, mesh => 50, span => 5).";
static const braid_table_function signature = {"MAP_AROUND", argument_names, ARGUMENTS, usage};

braid_status braid_map_note_read(braid_binder *binder, const braid_relation *map)
{
    const char *name = braid_binder_keep(binder, map->name);
    BRAID_NEED(binder, name && braid_arena_push(binder->builder.arena, &binder->maps, name));
    return BRAID_OK;
}

// The table of one row sets it off, at the moment when a table would give its rows.
braid_status braid_map_scan_emit(braid_compiler *compiler, const braid_plan_node *scan, braid_plan_flow *flow)
{
    braid_operator *op;
    BRAID_TRY(braid_map_scan_new(&compiler->site, scan->relation->atlas, &op));
    flow->wire = (braid_wire){.kind = compiler->follows_table ? BRAID_WIRE_CHANGES : BRAID_WIRE_SNAPSHOT,
                              .source = BRAID_ONE_ROW_TABLE};
    braid_label_text(compiler, "Read all of the map ");
    braid_sql_print_name(&compiler->label, scan->relation->name);
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    return braid_flow_place_all(compiler->binder, flow, scan);
}

// ---- Lowering -------------------------------------------------------------------------------------------------------

static braid_status sort_arguments(braid_binder *binder, const braid_sql_source *call, const braid_sql_expr **given)
{
    BRAID_TRY(braid_arguments_sort(binder, &signature, call, given));
    if (!given[POSITIONS] || !given[LONGITUDE] || !given[LATITUDE])
        return braid_refuse(binder, call->position, usage,
                            "MAP_AROUND needs a map, a stream, a longitude and a latitude");
    if (call->input->kind != BRAID_SQL_NAMED)
        return braid_refuse(binder, call->input->position, usage, "the first argument of MAP_AROUND must name a map");
    if (given[POSITIONS]->kind != BRAID_SQL_COLUMN || given[POSITIONS]->qualifier)
        return braid_refuse(binder, given[POSITIONS]->position, usage,
                            "the second argument of MAP_AROUND must name a stream or a query");
    return BRAID_OK;
}

static braid_status refuse_kind(braid_binder *binder, braid_position position, const char *name, braid_sql_object kind)
{
    return braid_refuse(binder, position, usage, "\"%s\" is a %s, not a map", name, braid_sql_object_name(kind));
}

braid_status braid_lower_map_around(braid_lowering *lowering, const braid_sql_source *call, braid_plan_node **out)
{
    braid_binder *binder = lowering->binder;
    const braid_sql_expr *given[ARGUMENTS] = {0};
    const braid_relation *map;
    BRAID_TRY(sort_arguments(binder, call, given));
    BRAID_TRY(braid_plan_find_relation(binder->catalog, call->input->name, &map, binder->builder.error));
    if (!map->atlas)
        return refuse_kind(binder, call->input->position, map->name, map->kind);
    BRAID_TRY(braid_lower_named(lowering, (braid_sql_name){given[POSITIONS]->name, given[POSITIONS]->position}, out));
    const braid_from_view positions = {(*out)->scope, false};
    BRAID_TRY(braid_from_view_resolve(binder, positions, &given[LONGITUDE]));
    BRAID_TRY(braid_from_view_resolve(binder, positions, &given[LATITUDE]));
    BRAID_TRY(braid_lower_push(binder, &braid_map_around_node, call->input->position, out));
    braid_plan_node *node = *out;
    node->source = (braid_reference){map->kind, map->name};
    node->alias = map->name;
    node->longitude = given[LONGITUDE];
    node->latitude = given[LATITUDE];
    node->mesh = given[MESH];
    node->span = given[SPAN];
    return braid_node_bind(binder, node);
}

// ---- MapAround ------------------------------------------------------------------------------------------------------

// A NULL reads as zero, which is refused.
static braid_status bind_range(braid_binder *binder, const braid_plan_node *node, braid_map_around_spec *spec)
{
    braid_value mesh = braid_real(braid_atlas_spec_of(spec->atlas)->mesh_m), span = braid_integer(USUAL_SPAN);
    BRAID_TRY(braid_argument_bind_constant(binder, node->mesh, BRAID_TYPE_DOUBLE, "mesh", &mesh));
    BRAID_TRY(braid_argument_bind_constant(binder, node->span, BRAID_TYPE_BIGINT, "span", &span));
    if (node->mesh && !(mesh.real >= 1 && mesh.real <= BRAID_LARGEST_MESH_M))
        return braid_refuse(binder, node->mesh->position, "Write mesh => 50.",
                            "mesh must be a constant from 1 to %d metres", BRAID_LARGEST_MESH_M);
    if (node->span && (span.integer < 1 || span.integer > BRAID_LARGEST_SPAN || span.integer % 2 == 0))
        return braid_refuse(binder, node->span->position, "The position's mesh is in the middle: write span => 5.",
                            "span must be an odd constant from 1 to %d", BRAID_LARGEST_SPAN);
    spec->mesh_m = mesh.real;
    spec->span = (size_t)span.integer;
    return BRAID_OK;
}

static braid_status bind_around(braid_binder *binder, braid_plan_node *node)
{
    const braid_relation *map;
    const braid_sql_name name = {node->source.name, node->position};
    BRAID_TRY(braid_plan_find_relation(binder->catalog, name, &map, binder->builder.error));
    if (!map->atlas || node->source.kind != BRAID_SQL_MAP)
        return refuse_kind(binder, node->position, map->name, map->atlas ? node->source.kind : map->kind);
    braid_map_around_spec *spec = node->own = BRAID_ARENA_NEW(binder->scratch, braid_map_around_spec, 1);
    BRAID_NEED(binder, spec);
    spec->atlas = map->atlas;
    spec->longitude = braid_bind_as(binder, node->input->scope, node->longitude, BRAID_TYPE_DOUBLE, "the longitude");
    BRAID_NEED(binder, spec->longitude);
    spec->latitude = braid_bind_as(binder, node->input->scope, node->latitude, BRAID_TYPE_DOUBLE, "the latitude");
    BRAID_NEED(binder, spec->latitude);
    BRAID_TRY(bind_range(binder, node, spec));
    BRAID_TRY(braid_map_note_read(binder, map));
    node->traits.deletes = true;
    node->traits.lineage =
        braid_hash_word(braid_hash_word(node->traits.lineage, braid_name_hash(map->name)), map->lineage);
    return braid_scope_of(binder, map, &node->scope);
}

static braid_status emit_around(braid_compiler *compiler, const braid_plan_node *node,
                                const braid_wish *wish BRAID_UNUSED, braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_map_around_spec spec = *(const braid_map_around_spec *)node->own;
    braid_wish below;
    BRAID_TRY(braid_wish_init(binder, node->input, &below));
    braid_wish_add_reads(&below, spec.longitude);
    braid_wish_add_reads(&below, spec.latitude);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    BRAID_TRY(braid_substitute(binder, spec.longitude, flow->columns, &spec.longitude));
    BRAID_TRY(braid_substitute(binder, spec.latitude, flow->columns, &spec.latitude));

    braid_site site = compiler->site;
    site.lineage = node->traits.lineage;
    braid_operator *op;
    BRAID_TRY(braid_map_around_new(&site, &spec, &op));
    braid_label_text(compiler, "Map ");
    braid_sql_print_name(&compiler->label, node->source.name);
    braid_label_expr(compiler, " around ", node->longitude);
    braid_label_expr(compiler, ", ", node->latitude);
    braid_label_count(compiler, " with span ", (int64_t)spec.span);
    flow->grain_us = 0;
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    return braid_flow_place_all(compiler->binder, flow, node);
}

static const braid_property around_properties[] = {
    BRAID_INPUT,
    BRAID_REQUIRED("map", SOURCE, source, ),
    BRAID_REQUIRED("longitude", EXPRESSION, longitude, ),
    BRAID_REQUIRED("latitude", EXPRESSION, latitude, ),
    BRAID_OPTIONAL("mesh", EXPRESSION, mesh, ),
    BRAID_OPTIONAL("span", EXPRESSION, span, ),
    {0},
};
const braid_node_class braid_map_around_node = {"MapAround", around_properties, false, bind_around, emit_around};
