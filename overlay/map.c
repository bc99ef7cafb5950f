// The tree of cuts. Its walks recurse no deeper than there are nodes.
#include "map_inside.h"

#include <float.h>
#include <stdlib.h>

braid_status braid_regions_new(braid_memory *memory, size_t attribute_count, braid_regions **out, braid_error *error)
{
    *out = NULL;
    if (!attribute_count || attribute_count > BRAID_REGIONS_MAX_ATTRIBUTES)
        return braid_fail(error, BRAID_ERR_INVALID, "an overlay has 1 to %d attributes, not %zu",
                          BRAID_REGIONS_MAX_ATTRIBUTES, attribute_count);
    if (!(*out = BRAID_NEW(memory, braid_regions, 1)))
        return braid_fail_memory(error);
    **out = (braid_regions){.memory = memory, .attribute_count = attribute_count};
    return BRAID_OK;
}

braid_status braid_regions_copy(const braid_regions *map, braid_regions **out, braid_error *error)
{
    BRAID_TRY(braid_regions_new(map->memory, map->attribute_count, out, error));
    braid_regions *copy = *out;
    bool has_room = true;
    for (size_t i = 0; has_room && i < map->nodes.count; i++)
        has_room = braid_array_push(map->memory, &copy->nodes, map->nodes.items[i]) &&
                   (i == 0 || braid_array_push(map->memory, &copy->cuts, map->cuts.items[i - 1]));
    copy->root = map->root;
    if (has_room)
        return BRAID_OK;
    braid_regions_free(copy);
    *out = NULL;
    return braid_fail_memory(error);
}

void braid_regions_free(braid_regions *map)
{
    if (!map)
        return;
    braid_free(map->nodes.items);
    braid_free(map->cuts.items);
    braid_free(map);
}

size_t braid_regions_attribute_count(const braid_regions *map)
{
    return map->attribute_count;
}

size_t braid_regions_count(const braid_regions *map)
{
    return map->nodes.count;
}

const char *braid_regions_name(const braid_regions *map, size_t node)
{
    return map->nodes.items[node].name;
}

size_t braid_regions_find(const braid_regions *map, const char *name)
{
    for (size_t i = 0; i < map->nodes.count; i++)
        if (strcmp(map->nodes.items[i].name, name) == 0)
            return i;
    return BRAID_REGIONS_NOBODY;
}

// ---- Looking up

size_t braid_regions_owner(const braid_regions *map, const double *point)
{
    if (!map->nodes.count)
        return BRAID_REGIONS_NOBODY;
    size_t first = 0, last = map->nodes.count - 1;
    for (size_t next = map->root; first < last;) {
        const braid_region_cut *cut = &map->cuts.items[next];
        if (point[cut->attribute] < cut->at) {
            last = next;
            next = cut->left;
        } else {
            first = next + 1;
            next = cut->right;
        }
    }
    return first;
}

braid_subtree braid_cell_whole(const braid_regions *map)
{
    braid_subtree cell = {.last = map->nodes.count - 1, .cut = map->root};
    for (size_t i = 0; i < map->attribute_count; i++)
        cell.bounds[i] = (braid_extent){-INFINITY, INFINITY};
    return cell;
}

static braid_extent side_of(braid_extent extent, const braid_region_cut *cut, bool is_right)
{
    if (is_right)
        return (braid_extent){BRAID_MAX(extent.low, cut->at), extent.high};
    return (braid_extent){extent.low, extent.high < cut->at ? extent.high : nextafter(cut->at, -INFINITY)};
}

braid_subtree braid_cell_side(const braid_regions *map, const braid_subtree *cell, bool is_right)
{
    const braid_region_cut *cut = &map->cuts.items[cell->cut];
    braid_subtree side = *cell;
    side.bounds[cut->attribute] = side_of(cell->bounds[cut->attribute], cut, is_right);
    if (is_right)
        side.first = cell->cut + 1;
    else
        side.last = cell->cut;
    side.cut = is_right ? cut->right : cut->left;
    return side;
}

typedef struct {
    const braid_region_cut *cuts;
    braid_extent box[BRAID_REGIONS_MAX_ATTRIBUTES]; // What is left of it within the cuts so far, which is not empty.
    size_t *next;
} listing;

static void list_nodes(listing *self, size_t first, size_t last, size_t top)
{
    if (first == last) {
        *self->next++ = first;
        return;
    }
    const braid_region_cut *cut = &self->cuts[top];
    const braid_extent extent = self->box[cut->attribute];
    if (extent.low < cut->at) {
        self->box[cut->attribute] = side_of(extent, cut, false);
        list_nodes(self, first, top, cut->left);
    }
    if (extent.high >= cut->at) {
        self->box[cut->attribute] = side_of(extent, cut, true);
        list_nodes(self, top + 1, last, cut->right);
    }
    self->box[cut->attribute] = extent;
}

size_t braid_regions_overlapping(const braid_regions *map, const braid_extent *box, size_t *nodes)
{
    if (!map->nodes.count || !braid_extents_overlap(box, box, map->attribute_count))
        return 0;
    listing self = {.cuts = map->cuts.items, .next = nodes};
    for (size_t i = 0; i < map->attribute_count; i++)
        self.box[i] = braid_extent_ordered(box[i]);
    list_nodes(&self, 0, map->nodes.count - 1, map->root);
    return (size_t)(self.next - nodes);
}

void braid_regions_bounds(const braid_regions *map, size_t node, braid_extent *region)
{
    braid_subtree cell = braid_cell_whole(map);
    while (cell.first < cell.last)
        cell = braid_cell_side(map, &cell, node > cell.cut);
    memcpy(region, cell.bounds, map->attribute_count * sizeof *region);
}

bool braid_extents_overlap(const braid_extent *a, const braid_extent *b, size_t attribute_count)
{
    for (size_t i = 0; i < attribute_count; i++) {
        const braid_extent shared = braid_extent_shared(braid_extent_ordered(a[i]), braid_extent_ordered(b[i]));
        if (shared.low > shared.high)
            return false;
    }
    return true;
}

static void describe_end(braid_buffer *out, size_t start, const char *attribute, const char *comparison, double at)
{
    char digits[BRAID_NUMBER_CHARS];
    braid_buffer_print(out, "%s%s %s ", out->length > start ? " and " : "", attribute, comparison);
    braid_buffer_add(out, digits, braid_real_print(at == 0 ? 0 : at, digits));
}

void braid_regions_describe(const braid_regions *map, size_t node, const char *const *attributes, braid_buffer *out)
{
    braid_extent region[BRAID_REGIONS_MAX_ATTRIBUTES];
    braid_regions_bounds(map, node, region);
    const size_t start = out->length;
    const bool is_empty = !braid_extents_overlap(region, region, map->attribute_count);
    for (size_t i = 0; !is_empty && i < map->attribute_count; i++) {
        if (region[i].low > -INFINITY)
            describe_end(out, start, attributes[i], ">=", region[i].low);
        if (region[i].high < INFINITY)
            describe_end(out, start, attributes[i], "<", nextafter(region[i].high, INFINITY));
    }
    if (out->length == start)
        braid_buffer_add_string(out, is_empty ? "nothing" : "everything");
}

// ---- Changing the tree

static uint32_t link_run(braid_region_cut *cuts, uint32_t first, uint32_t last, uint32_t depth)
{
    if (first == last)
        return 0;
    uint32_t top = first;
    for (uint32_t i = first + 1; i < last; i++)
        if (cuts[i].depth < cuts[top].depth)
            top = i;
    cuts[top].depth = depth;
    cuts[top].left = link_run(cuts, first, top, depth + 1);
    cuts[top].right = link_run(cuts, top + 1, last, depth + 1);
    return top;
}

void braid_regions_link(braid_regions *map)
{
    map->root = link_run(map->cuts.items, 0, (uint32_t)map->cuts.count, 0);
}

static braid_status check_newcomer(const braid_regions *map, const char *name, braid_error *error)
{
    if (!*name || strlen(name) > BRAID_REGIONS_MAX_NAME_BYTES)
        return braid_fail(error, BRAID_ERR_INVALID, "a node's name has 1 to %d bytes", BRAID_REGIONS_MAX_NAME_BYTES);
    if (braid_regions_find(map, name) != BRAID_REGIONS_NOBODY)
        return braid_fail(error, BRAID_ERR_INVALID, "the node \"%s\" already has a region", name);
    if (map->nodes.count == BRAID_REGIONS_MAX_NODES)
        return braid_fail(error, BRAID_ERR_INVALID, "an overlay has at most %d nodes", BRAID_REGIONS_MAX_NODES);
    return BRAID_OK;
}

braid_status braid_regions_split(braid_regions *map, size_t node, const char *name, braid_region_cut cut,
                                 braid_error *error)
{
    BRAID_TRY(check_newcomer(map, name, error));
    const size_t count = map->nodes.count;
    if (!braid_array_reserve(map->memory, &map->nodes, count + 1) ||
        !braid_array_reserve(map->memory, &map->cuts, count + 1))
        return braid_fail_memory(error);
    const size_t place = count ? node + 1 : 0;
    for (size_t i = count; i > place; i--) {
        map->nodes.items[i] = map->nodes.items[i - 1];
        map->cuts.items[i - 1] = map->cuts.items[i - 2];
    }
    memcpy(map->nodes.items[place].name, name, strlen(name) + 1);
    map->cuts.items[node] = cut;
    map->cuts.count = map->nodes.count++;
    return BRAID_OK;
}

// A node's last cut is the deeper of the two beside it.
void braid_regions_remove(braid_regions *map, size_t node)
{
    braid_region_cut *cuts = map->cuts.items;
    for (size_t i = node + 1; i < map->nodes.count; i++)
        map->nodes.items[i - 1] = map->nodes.items[i];
    if (!--map->nodes.count)
        return;
    const bool is_right = node == map->cuts.count || (node > 0 && cuts[node - 1].depth > cuts[node].depth);
    for (size_t i = is_right ? node : node + 1; i < map->cuts.count; i++)
        cuts[i - 1] = cuts[i];
    map->cuts.count--;
    braid_regions_link(map);
}

// An open end is taken to be as far beyond the other as that is from zero, and a little more.
static braid_extent closed(double low, double high)
{
    if (isinf(low) && isinf(high))
        return (braid_extent){-1, 1};
    return (braid_extent){isinf(low) ? fmax(high - fabs(high) - 2, -DBL_MAX) : low,
                          isinf(high) ? fmin(low + fabs(low) + 2, DBL_MAX) : high};
}

double braid_round_between(double low, double high)
{
    enum { EXACT_POWERS = 22 }; // Of ten, in a double.
    const braid_extent span = closed(low, high);
    const double middle = span.low / 2 + span.high / 2, leeway = span.high / 4 - span.low / 4;
    for (int power = EXACT_POWERS; power >= -EXACT_POWERS; power--) {
        const double unit = pow(10, abs(power));
        const double near = power < 0 ? round(middle * unit) / unit : round(middle / unit) * unit;
        if (fabs(near - middle) < leeway)
            return near == 0 ? 0 : near;
    }
    return middle < span.high ? middle : span.low;
}
