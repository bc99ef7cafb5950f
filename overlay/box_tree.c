#include "box_tree.h"

// A new node has room for more.
enum { LEAF_ENTRIES = 12, INNER_CHILDREN = 12 };

// ---- Bounds

static braid_bounds no_bounds(void)
{
    braid_bounds bounds = {0};
    for (size_t axis = 0; axis < BRAID_TREE_AXES; axis++)
        bounds.ranks[axis].low = UINT64_MAX;
    return bounds;
}

static void widen_bounds(braid_bounds *bounds, const braid_bounds *more)
{
    for (size_t axis = 0; axis < BRAID_TREE_AXES; axis++) {
        bounds->ranks[axis].low = BRAID_MIN(bounds->ranks[axis].low, more->ranks[axis].low);
        bounds->ranks[axis].high = BRAID_MAX(bounds->ranks[axis].high, more->ranks[axis].high);
    }
    bounds->null_axes |= more->null_axes;
}

typedef struct {
    int low, high;
} grades;

static grades grades_of(const braid_tree_scale *scale, const braid_bounds *bounds)
{
    const braid_ranks ranks = bounds->ranks[scale->axis];
    return (grades){ranks.low ? braid_tree_grade(scale, ranks.low) : INT16_MIN,
                    ranks.high < UINT64_MAX ? braid_tree_grade(scale, ranks.high) : INT16_MAX};
}

static grades widened(const braid_box_node *node, size_t lane, size_t slot, const braid_bounds *bounds)
{
    const grades more = grades_of(&node->scales[lane], bounds);
    return (grades){BRAID_MIN(more.low, node->lanes[lane].low[slot]),
                    BRAID_MAX(more.high, node->lanes[lane].high[slot])};
}

static void set_bit(uint16_t *mask, size_t slot, bool is_set)
{
    *mask = (uint16_t)((*mask & ~(1U << slot)) | (unsigned)is_set << slot);
}

// Have a slot hold these bounds, and whatever it holds if it is in use.
static void enclose(braid_box_node *node, size_t slot, const braid_bounds *bounds)
{
    const bool is_used = node->used >> slot & 1;
    for (size_t lane = 0; lane < node->lane_count; lane++) {
        braid_tree_scale *scale = &node->scales[lane];
        const grades held = is_used ? widened(node, lane, slot, bounds) : grades_of(scale, bounds);
        const bool holds_null = bounds->null_axes >> scale->axis & 1;
        node->lanes[lane].low[slot] = (int16_t)held.low;
        node->lanes[lane].high[slot] = (int16_t)held.high;
        if (holds_null || !is_used)
            set_bit(&scale->null_holders, slot, holds_null);
    }
    set_bit(&node->used, slot, true);
}

// ---- Building

// A scale that spans the closed ends on an axis. False if there are none.
static bool fit_scale(const braid_bounds *bounds, size_t count, size_t axis, braid_tree_scale *out)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const uint64_t end = i % 2 ? bounds[i / 2].ranks[axis].high : bounds[i / 2].ranks[axis].low;
        if (end && end < UINT64_MAX) {
            least = BRAID_MIN(least, end);
            most = BRAID_MAX(most, end);
        }
    }
    *out = (braid_tree_scale){.base = least, .axis = (uint8_t)axis};
    while (most && (most - least) >> out->shift >= UINT16_MAX - 3)
        out->shift++;
    return most;
}

// A node with lanes for children of these bounds, and no children yet.
static braid_box_node *new_node(braid_memory *memory, const braid_bounds *bounds, size_t count)
{
    braid_tree_scale scales[BRAID_TREE_AXES];
    uint8_t lane_count = 0;
    for (size_t axis = 0; axis < BRAID_TREE_AXES; axis++)
        lane_count += fit_scale(bounds, count, axis, &scales[lane_count]);
    braid_box_node *node = braid_allocate_lines(memory, sizeof *node + lane_count * sizeof *node->lanes);
    if (node) {
        node->lane_count = lane_count;
        memcpy(node->scales, scales, lane_count * sizeof *scales);
    }
    return node;
}

static void free_nodes(braid_box_node *node, bool with_entries)
{
    BRAID_EACH_BIT(slot, node->used) {
        if (!node->is_leaf)
            free_nodes(node->children[slot], with_entries);
        else if (with_entries)
            braid_free(node->entries[slot]);
    }
    braid_free(node);
}

static void put_entry(braid_box_node *leaf, size_t slot, braid_box_entry *entry)
{
    unsigned unseen_axes = entry->axes;
    for (size_t lane = 0; lane < leaf->lane_count; lane++)
        unseen_axes &= ~(1U << leaf->scales[lane].axis);
    enclose(leaf, slot, &entry->bounds);
    set_bit(&leaf->decided, slot, entry->is_ranked && !unseen_axes);
    leaf->children[slot] = entry->item;
    leaf->entries[slot] = entry;
}

// The children of a node that is being built.
typedef struct {
    braid_memory *memory;
    braid_box_node *nodes[BRAID_TREE_WIDTH];
    braid_bounds bounds[BRAID_TREE_WIDTH];
    size_t count;
} brood;

static braid_box_node *build(braid_memory *memory, braid_keyed_entry *entries, size_t count, unsigned turn,
                             braid_bounds *bounds);

static bool build_children(brood *children, braid_keyed_entry *entries, size_t count, size_t parts, unsigned turn)
{
    if (parts == 1) {
        braid_box_node *child = build(children->memory, entries, count, turn, &children->bounds[children->count]);
        if (child)
            children->nodes[children->count++] = child;
        return child;
    }
    const size_t first = count * (parts / 2) / parts;
    braid_entries_split(entries, count, first, turn);
    return build_children(children, entries, first, parts / 2, turn + 1) &&
           build_children(children, entries + first, count - first, parts - parts / 2, turn + 1);
}

// The levels above the leaves are about equally wide, so that each has room to grow before another is needed.
static size_t count_parts(size_t count)
{
    const size_t leaves = (count + LEAF_ENTRIES - 1) / LEAF_ENTRIES;
    if (leaves <= BRAID_TREE_WIDTH)
        return leaves;
    const double levels = ceil(log((double)leaves) / log(INNER_CHILDREN));
    return (size_t)ceil(pow((double)leaves, 1 / levels));
}

// The entries themselves are left as they are, so that a failure changes nothing.
static braid_box_node *build(braid_memory *memory, braid_keyed_entry *entries, size_t count, unsigned turn,
                             braid_bounds *bounds)
{
    brood children = {.memory = memory};
    const bool is_leaf = count <= BRAID_TREE_WIDTH;
    for (; is_leaf && children.count < count; children.count++)
        children.bounds[children.count] = entries[children.count].entry->bounds;
    const bool is_whole = is_leaf || build_children(&children, entries, count, count_parts(count), turn);
    braid_box_node *node = is_whole ? new_node(memory, children.bounds, children.count) : NULL;
    if (!node) {
        for (size_t i = 0; !is_leaf && i < children.count; i++)
            free_nodes(children.nodes[i], false);
        return NULL;
    }
    node->is_leaf = is_leaf;
    node->count = count;
    node->changes_left = count / 2;
    *bounds = no_bounds();
    for (size_t slot = 0; slot < children.count; slot++) {
        widen_bounds(bounds, &children.bounds[slot]);
        if (is_leaf) {
            put_entry(node, slot, entries[slot].entry);
        } else {
            enclose(node, slot, &children.bounds[slot]);
            node->children[slot] = children.nodes[slot];
        }
    }
    return node;
}

static braid_keyed_entry *gather(const braid_box_node *node, braid_keyed_entry *next)
{
    BRAID_EACH_BIT(slot, node->used) {
        if (node->is_leaf)
            (next++)->entry = node->entries[slot];
        else
            next = gather(node->children[slot], next);
    }
    return next;
}

static void link_upwards(braid_box_node *node, braid_box_node *parent)
{
    node->parent = parent;
    BRAID_EACH_BIT(slot, node->used) {
        if (node->is_leaf)
            node->entries[slot]->leaf = node;
        else
            link_upwards(node->children[slot], node);
    }
}

static size_t slot_in_parent(const braid_box_node *node)
{
    size_t slot = 0;
    while (node->parent->children[slot] != node)
        slot++;
    return slot;
}

// Replace a subtree by a fresh one with the same entries, and `more`. Either may be NULL. NULL if memory ran out.
static braid_box_node *rebuild(braid_box_tree *tree, braid_box_node *old, braid_box_entry *more)
{
    const size_t count = (old ? old->count : 0) + (more != NULL);
    braid_keyed_entry *entries = BRAID_NEW(tree->memory, braid_keyed_entry, count + 1);
    braid_bounds bounds;
    if (entries && old)
        (void)gather(old, entries);
    if (entries && more)
        entries[count - 1].entry = more;
    braid_box_node *fresh = entries ? build(tree->memory, entries, count, 0, &bounds) : NULL;
    braid_free(entries);
    if (!fresh)
        return NULL;
    link_upwards(fresh, old ? old->parent : NULL);
    if (old && old->parent)
        old->parent->children[slot_in_parent(old)] = fresh;
    else
        tree->root = fresh;
    if (old)
        free_nodes(old, false);
    return fresh;
}

// ---- Changing

// The child that would grow least, and of those the smallest.
static braid_box_node *choose_child(const braid_box_node *node, const braid_bounds *bounds)
{
    const int64_t growth_weight = (int64_t)BRAID_TREE_AXES * UINT16_MAX;
    size_t best = 0;
    int64_t least = INT64_MAX;
    BRAID_EACH_BIT(slot, node->used) {
        int64_t cost = 0;
        for (size_t lane = 0; lane < node->lane_count; lane++) {
            const grades after = widened(node, lane, slot, bounds);
            const int size = node->lanes[lane].high[slot] - node->lanes[lane].low[slot];
            cost += (after.high - after.low - size) * growth_weight + size;
        }
        best = cost < least ? slot : best;
        least = BRAID_MIN(least, cost);
    }
    return node->children[best];
}

// The highest of a node and those above it that has had its share of changes, or NULL.
static braid_box_node *find_worn(braid_box_node *node)
{
    braid_box_node *worn = NULL;
    for (; node; node = node->parent)
        worn = node->changes_left ? worn : node;
    return worn;
}

static void count_change(braid_box_node *node, bool adds)
{
    for (; node; node = node->parent) {
        node->count = adds ? node->count + 1 : node->count - 1;
        node->changes_left -= node->changes_left > 0;
    }
}

bool braid_box_tree_add(braid_box_tree *tree, braid_box_entry *entry)
{
    braid_box_node *node = tree->root;
    if (!node)
        return rebuild(tree, NULL, entry);
    while (!node->is_leaf)
        node = choose_child(node, &entry->bounds);
    braid_box_node *worn = find_worn(node);
    if (node->count == BRAID_TREE_WIDTH && (!worn || worn == node))
        worn = node->parent ? node->parent : node;
    if (worn) {
        node = rebuild(tree, worn, entry);
        if (!node)
            return false;
    } else {
        put_entry(node, (size_t)__builtin_ctz(~(unsigned)node->used), entry);
        entry->leaf = node;
    }
    count_change(worn ? node->parent : node, true);
    for (; node->parent; node = node->parent)
        enclose(node->parent, slot_in_parent(node), &entry->bounds);
    return true;
}

void braid_box_tree_remove(braid_box_tree *tree, braid_box_entry *entry)
{
    braid_box_node *leaf = entry->leaf;
    BRAID_EACH_BIT(slot, leaf->used)
        if (leaf->entries[slot] == entry)
            set_bit(&leaf->used, slot, false);
    count_change(leaf, false);
    braid_box_node *worn = find_worn(leaf);
    if (!tree->root->count)
        braid_box_tree_fini(tree);
    else if (worn)
        (void)rebuild(tree, worn, NULL); // Without memory its bounds only stay wider than they need be.
}

void braid_box_tree_fini(braid_box_tree *tree)
{
    if (tree->root)
        free_nodes(tree->root, true);
    tree->root = NULL;
}
