// From nodes and ways to features. Three passes find which nodes the roads have, where those are, and then the roads;
// so elements may come in any order, and only the roads' nodes are held.
#include "osm.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    int64_t id;
    braid_point position; // NaN until it is found.
} node;

typedef struct {
    braid_osm_pass pass;
    braid_memory *memory;
    BRAID_ARRAY(node) nodes;
    size_t located_count;
    BRAID_ARRAY(braid_point) run;
    braid_buffer tags, lines, geometry;
} builder;

static bool is_text(braid_value value, const char *text)
{
    return braid_value_same(BRAID_TYPE_TEXT, value, braid_string(text));
}

static braid_value tag_of(const braid_osm_element *element, const char *key)
{
    for (size_t i = 0; i < element->tags.count; i++)
        if (is_text(element->tags.items[i].key, key))
            return element->tags.items[i].value;
    return braid_null();
}

static braid_status give(builder *b, braid_layer layer, const braid_osm_element *element, braid_value kind,
                         braid_value geometry)
{
    const braid_value name = tag_of(element, "name");
    if (!braid_utf8_valid(kind.bytes, kind.length) || !braid_utf8_valid(name.bytes, name.length))
        return braid_osm_pass_fail(&b->pass, "the tags of %lld are not UTF-8", (long long)element->id);
    b->tags.length = 0;
    for (size_t i = 0; i < element->tags.count; i++) {
        const braid_osm_tag *tag = &element->tags.items[i];
        braid_buffer_add_char(&b->tags, i ? ',' : '{');
        braid_json_quote(&b->tags, tag->key.bytes, tag->key.length);
        braid_buffer_add_char(&b->tags, ':');
        braid_json_quote(&b->tags, tag->value.bytes, tag->value.length);
    }
    braid_buffer_add_char(&b->tags, '}');
    BRAID_TRY(braid_buffer_status(&b->tags));
    if (b->tags.length + b->geometry.length > BRAID_MAX_ROW_BYTES)
        return braid_fail(b->pass.error, BRAID_ERR_DATA, "feature %lld of \"%s\" is past the limit of %d MiB for a row",
                          (long long)element->id, b->pass.request->path, BRAID_MAX_ROW_BYTES >> 20);
    const braid_feature feature = {
        {element->id, layer, 0}, kind, name, braid_bytes(b->tags.bytes, b->tags.length), geometry};
    return b->pass.request->take(b->pass.request->user, &feature);
}

// ---- Nodes ----------------------------------------------------------------------------------------------------------

static int by_id(const void *a, const void *b)
{
    const node *x = a, *y = b;
    return (x->id > y->id) - (x->id < y->id);
}

static node *find_node(const builder *b, int64_t id)
{
    return b->nodes.count ? bsearch(&(node){.id = id}, b->nodes.items, b->nodes.count, sizeof(node), by_id) : NULL;
}

static braid_status list_nodes(braid_osm_pass *pass, const braid_osm_element *way)
{
    builder *b = BRAID_OWNER(pass, builder, pass);
    if (tag_of(way, "highway").is_null)
        return BRAID_OK;
    for (size_t i = 0; i < way->nodes.count; i++)
        if (!braid_array_push(b->memory, &b->nodes, (node){way->nodes.items[i], {NAN, NAN}}))
            return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}

// NULL for a node that is not furniture.
static braid_value furniture_kind(const braid_osm_element *element)
{
    static const char *const kinds[] = {"traffic_signals", "stop", "give_way", "crossing"};
    const braid_value highway = tag_of(element, "highway");
    for (size_t i = 0; i < BRAID_COUNT(kinds); i++)
        if (is_text(highway, kinds[i]))
            return highway;
    if (is_text(tag_of(element, "railway"), "level_crossing"))
        return braid_string("level_crossing");
    return braid_string(tag_of(element, "traffic_sign").is_null ? NULL : "traffic_sign");
}

static braid_status take_node(braid_osm_pass *pass, const braid_osm_element *element)
{
    builder *b = BRAID_OWNER(pass, builder, pass);
    if (!braid_point_is_on_earth(element->position) || fabs(element->position.x) > 180)
        return braid_osm_pass_fail(pass, "node %lld is not on the earth", (long long)element->id);
    node *wanted = find_node(b, element->id);
    if (wanted) {
        wanted->position = element->position;
        b->located_count++;
    }
    if (!element->tags.count || !(pass->request->layers >> BRAID_LAYER_FURNITURE & 1))
        return BRAID_OK;
    char bytes[BRAID_POINT_BYTES];
    const braid_value kind = furniture_kind(element);
    return kind.is_null
               ? BRAID_OK
               : give(b, BRAID_LAYER_FURNITURE, element, kind, braid_geometry_of_point(element->position, bytes));
}

// ---- Roads ----------------------------------------------------------------------------------------------------------

// Put in `lines` each run of two or more nodes that are present, and count them.
static size_t gather_lines(builder *b, const braid_osm_element *way)
{
    size_t count = 0;
    b->lines.length = b->run.count = 0;
    for (size_t i = 0; i <= way->nodes.count; i++) {
        const node *found = i < way->nodes.count ? find_node(b, way->nodes.items[i]) : NULL;
        if (found && !isnan(found->position.x)) {
            b->lines.failed |= !braid_array_push(b->memory, &b->run, found->position);
            continue;
        }
        if (b->run.count >= 2)
            braid_geometry_add_line(&b->lines, b->run.items, b->run.count);
        count += b->run.count >= 2;
        b->run.count = 0;
    }
    return count;
}

static braid_status take_road(braid_osm_pass *pass, const braid_osm_element *way)
{
    builder *b = BRAID_OWNER(pass, builder, pass);
    const braid_value kind = tag_of(way, "highway");
    const size_t count = kind.is_null ? 0 : gather_lines(b, way);
    BRAID_TRY(braid_buffer_status(&b->lines));
    if (!count)
        return BRAID_OK;
    b->geometry.length = 0;
    if (count > 1)
        braid_geometry_begin_lines(&b->geometry, count);
    braid_buffer_add(&b->geometry, b->lines.bytes, b->lines.length);
    BRAID_TRY(braid_buffer_status(&b->geometry));
    return give(b, BRAID_LAYER_ROAD, way, kind, braid_bytes(b->geometry.bytes, b->geometry.length));
}

static braid_status run_pass(builder *b, braid_status (*on_node)(braid_osm_pass *, const braid_osm_element *),
                             braid_status (*on_way)(braid_osm_pass *, const braid_osm_element *))
{
    b->pass.take_node = on_node;
    b->pass.take_way = on_way;
    return braid_osm_pass_run(&b->pass);
}

static void sort_nodes(builder *b)
{
    size_t kept = 0;
    if (b->nodes.count)
        qsort(b->nodes.items, b->nodes.count, sizeof(node), by_id);
    for (size_t i = 0; i < b->nodes.count; i++)
        if (!kept || b->nodes.items[kept - 1].id != b->nodes.items[i].id)
            b->nodes.items[kept++] = b->nodes.items[i];
    b->nodes.count = kept;
}

static braid_status build(builder *b)
{
    const bool has_roads = b->pass.request->layers >> BRAID_LAYER_ROAD & 1;
    b->pass.count = has_roads ? 3 : 1;
    if (has_roads)
        BRAID_TRY(run_pass(b, NULL, list_nodes));
    sort_nodes(b);
    BRAID_TRY(run_pass(b, take_node, NULL));
    if (!b->nodes.count)
        return BRAID_OK;
    if (b->located_count)
        return run_pass(b, NULL, take_road);
    braid_error_set(b->pass.error, BRAID_ERR_DATA, (braid_position){0}, "\"%s\" has roads, but none of their nodes",
                    b->pass.request->path);
    braid_error_hint(b->pass.error, "Export it with the nodes. In an Overpass query, add (._;>;); before \"out\".");
    return BRAID_ERR_DATA;
}

braid_status braid_osm_read(const braid_osm_request *request, braid_error *error)
{
    braid_memory *memory = request->memory;
    builder b = {.pass = {.request = request, .error = error},
                 .memory = memory,
                 .tags.memory = memory,
                 .lines.memory = memory,
                 .geometry.memory = memory};
    const braid_status status = build(&b);
    braid_free(b.nodes.items);
    braid_free(b.run.items);
    braid_buffer_fini(&b.tags);
    braid_buffer_fini(&b.lines);
    braid_buffer_fini(&b.geometry);
    return status == BRAID_ERR_NO_MEMORY ? braid_fail_memory(error) : status;
}
