#include "tree.h"

enum { MOST_KEYS = 32, FEWEST_KEYS = MOST_KEYS / 4 };

typedef struct {
    braid_tree_node *node;
    size_t size; // The keys in all leaves below.
} branch;

// Invariants: leaves are equally deep and never empty. In an inner node, keys[i] is above all of child i - 1 and not
// above any of child i; and its keys[0] is the key that its parent has for it, so entries can move between neighbours.
struct braid_tree_node {
    braid_shared shared;
    uint32_t count;
    bool is_leaf, holds_blocks;
    braid_tree_key keys[MOST_KEYS];
    branch children[]; // Of an inner node.
};

static bool is_below(braid_tree_key a, braid_tree_key b)
{
    return ((__uint128_t)a.high << 64 | a.low) < ((__uint128_t)b.high << 64 | b.low);
}

static size_t count_below(const braid_tree_node *node, braid_tree_key key)
{
    size_t first = 0;
    for (size_t left = node->count; left > 1; left -= left / 2)
        first += is_below(node->keys[first + left / 2], key) ? left / 2 : 0;
    return first + is_below(node->keys[first], key);
}

static size_t child_for(const braid_tree_node *node, braid_tree_key key)
{
    const size_t below = count_below(node, key);
    const bool starts_child = below < node->count && !is_below(key, node->keys[below]);
    return starts_child || below == 0 ? below : below - 1;
}

static size_t size_before(const braid_tree_node *node, size_t index)
{
    if (node->is_leaf)
        return index;
    size_t size = 0;
    for (size_t i = 0; i < index; i++)
        size += node->children[i].size;
    return size;
}

// ---- Reading --------------------------------------------------------------------------------------------------------

const braid_tree_key *braid_tree_seek(const braid_tree_node *root, braid_tree_key key)
{
    if (!root)
        return NULL;
    if (root->is_leaf) {
        const size_t index = count_below(root, key);
        return index < root->count ? &root->keys[index] : NULL;
    }
    const braid_tree_key *found = NULL;
    for (size_t i = child_for(root, key); !found && i < root->count; i++)
        found = braid_tree_seek(root->children[i].node, key);
    return found;
}

static size_t rank_of(const braid_tree_node *root, braid_tree_key key)
{
    if (root->is_leaf)
        return count_below(root, key);
    const size_t index = child_for(root, key);
    return size_before(root, index) + rank_of(root->children[index].node, key);
}

// Most ranges are short, so both ends are found by one way down.
braid_tree_range braid_tree_find_range(const braid_tree_node *root, braid_tree_key first, braid_tree_key beyond)
{
    if (!root)
        return (braid_tree_range){0};
    while (!root->is_leaf) {
        const size_t index = child_for(root, first);
        if (index + 1 < root->count && is_below(root->keys[index + 1], beyond))
            break;
        root = root->children[index].node;
    }
    const size_t rank = rank_of(root, first);
    return (braid_tree_range){root, rank, rank_of(root, beyond) - rank};
}

const braid_tree_key *braid_tree_run(const braid_tree_node *root, size_t rank, const braid_tree_key **end)
{
    while (!root->is_leaf) {
        const branch *child = root->children;
        for (; rank >= child->size; child++)
            rank -= child->size;
        root = child->node;
    }
    *end = root->keys + root->count;
    return root->keys + rank;
}

// ---- Sharing --------------------------------------------------------------------------------------------------------

static braid_tree_node *new_node(braid_memory *memory, bool is_leaf, bool holds_blocks)
{
    braid_tree_node *node = braid_allocate_raw(memory, sizeof *node + (is_leaf ? 0 : MOST_KEYS * sizeof(branch)));
    if (!node)
        return NULL;
    atomic_init(&node->shared.references, 1);
    node->count = 0;
    node->is_leaf = is_leaf;
    node->holds_blocks = holds_blocks && is_leaf;
    return node;
}

static void release_block(braid_shared *block)
{
    if (braid_shared_release(block))
        braid_free(block);
}

static void release_node(braid_tree_node *node)
{
    if (!node || !braid_shared_release(&node->shared))
        return;
    for (size_t i = 0; !node->is_leaf && i < node->count; i++)
        release_node(node->children[i].node);
    for (size_t i = 0; node->holds_blocks && i < node->count; i++)
        release_block(node->keys[i].block);
    braid_free(node);
}

braid_tree braid_tree_copy(const braid_tree *tree)
{
    if (tree->root)
        braid_shared_retain(&tree->root->shared);
    return *tree;
}

void braid_tree_fini(braid_tree *tree)
{
    release_node(tree->root);
    tree->root = NULL;
}

// The ranges may overlap. No reference is counted.
static void copy_entries(braid_tree_node *to, size_t at, const braid_tree_node *from, size_t first, size_t count)
{
    memmove(to->keys + at, from->keys + first, count * sizeof(braid_tree_key));
    if (!to->is_leaf)
        memmove(to->children + at, from->children + first, count * sizeof(branch));
}

// Make the node in a slot this tree's own. NULL if memory ran out.
static braid_tree_node *own(braid_memory *memory, braid_tree_node **slot)
{
    braid_tree_node *node = *slot;
    // A2, pairs with R1 in braid_shared_release(): the trees that shared this node are done reading it.
    if (atomic_load_explicit(&node->shared.references, memory_order_acquire) == 1)
        return node;
    braid_tree_node *copy = new_node(memory, node->is_leaf, node->holds_blocks);
    if (!copy)
        return NULL;
    copy_entries(copy, 0, node, 0, node->count);
    copy->count = node->count;
    for (size_t i = 0; !copy->is_leaf && i < copy->count; i++)
        braid_shared_retain(&copy->children[i].node->shared);
    for (size_t i = 0; copy->holds_blocks && i < copy->count; i++)
        braid_shared_retain(copy->keys[i].block);
    release_node(node);
    return *slot = copy;
}

// ---- Changing -------------------------------------------------------------------------------------------------------

static void open_gap(braid_tree_node *node, size_t index, size_t count)
{
    copy_entries(node, index + count, node, index, node->count - index);
    node->count += (uint32_t)count;
}

static void close_gap(braid_tree_node *node, size_t index, size_t count)
{
    copy_entries(node, index, node, index + count, node->count - index - count);
    node->count -= (uint32_t)count;
}

static void move_entries(braid_tree_node *to, size_t at, braid_tree_node *from, size_t first, size_t count)
{
    open_gap(to, at, count);
    copy_entries(to, at, from, first, count);
    close_gap(from, first, count);
}

// Share out the entries of child `index` and the next, both owned, so that the first has `left_count` of them.
static void share_out(braid_tree_node *parent, size_t index, size_t left_count)
{
    branch *pair = &parent->children[index];
    braid_tree_node *left = pair[0].node, *right = pair[1].node;
    if (left->count > left_count)
        move_entries(right, 0, left, left_count, left->count - left_count);
    else
        move_entries(left, left->count, right, 0, left_count - left->count);
    pair[0].size = size_before(left, left->count);
    pair[1].size = size_before(right, right->count);
    if (right->count) {
        parent->keys[index + 1] = right->keys[0];
    } else {
        close_gap(parent, index + 1, 1);
        braid_free(right);
    }
}

static bool split_child(braid_memory *memory, braid_tree_node *parent, size_t index)
{
    const braid_tree_node *full = own(memory, &parent->children[index].node);
    braid_tree_node *next = full ? new_node(memory, full->is_leaf, full->holds_blocks) : NULL;
    if (!next)
        return false;
    open_gap(parent, index + 1, 1);
    parent->children[index + 1].node = next;
    share_out(parent, index, MOST_KEYS / 2);
    return true;
}

// Merge a thin child with a neighbour, or even them out.
static bool fill_child(braid_memory *memory, braid_tree_node *parent, size_t index)
{
    const size_t first = index ? index - 1 : 0;
    const braid_tree_node *left = own(memory, &parent->children[first].node);
    const braid_tree_node *right = own(memory, &parent->children[first + 1].node);
    if (!left || !right)
        return false;
    const size_t both = left->count + right->count;
    share_out(parent, first, both <= MOST_KEYS ? both : both / 2);
    return true;
}

// The node in the slot is not full. Children are split on the way down, so that nothing can fail on the way up.
static bool insert_below(braid_memory *memory, braid_tree_node **slot, braid_tree_key key)
{
    braid_tree_node *node = own(memory, slot);
    if (!node)
        return false;
    if (node->is_leaf) {
        const size_t index = node->count ? count_below(node, key) : 0;
        open_gap(node, index, 1);
        node->keys[index] = key;
        if (node->holds_blocks)
            braid_shared_retain(key.block);
        return true;
    }
    size_t index = child_for(node, key);
    if (node->children[index].node->count == MOST_KEYS) {
        if (!split_child(memory, node, index))
            return false;
        index += !is_below(key, node->keys[index + 1]);
    }
    branch *child = &node->children[index];
    const bool inserted = insert_below(memory, &child->node, key);
    child->size += inserted;
    return inserted;
}

static bool add_root(braid_tree *tree, braid_memory *memory)
{
    braid_tree_node *root = new_node(memory, !tree->root, tree->holds_blocks);
    if (!root)
        return false;
    if (tree->root) {
        root->count = 1;
        root->keys[0] = (braid_tree_key){0};
        root->children[0] = (branch){tree->root, size_before(tree->root, tree->root->count)};
    }
    tree->root = root;
    return true;
}

bool braid_tree_insert(braid_tree *tree, braid_memory *memory, braid_tree_key key)
{
    const bool has_room = tree->root && tree->root->count < MOST_KEYS;
    return (has_room || add_root(tree, memory)) && insert_below(memory, &tree->root, key);
}

// The node in the slot can spare an entry. Children are filled on the way down.
static bool erase_below(braid_memory *memory, braid_tree_node **slot, braid_tree_key key)
{
    braid_tree_node *node = own(memory, slot);
    if (!node)
        return false;
    if (node->is_leaf) {
        close_gap(node, count_below(node, key), 1);
        if (node->holds_blocks)
            release_block(key.block);
        return true;
    }
    const size_t index = child_for(node, key);
    if (node->count > 1 && node->children[index].node->count <= FEWEST_KEYS && !fill_child(memory, node, index))
        return false;
    branch *child = &node->children[child_for(node, key)];
    const bool erased = erase_below(memory, &child->node, key);
    child->size -= erased;
    return erased;
}

bool braid_tree_erase(braid_tree *tree, braid_memory *memory, braid_tree_key key)
{
    if (!erase_below(memory, &tree->root, key))
        return false;
    braid_tree_node *root = tree->root;
    if (root->count == (root->is_leaf ? 0 : 1)) {
        tree->root = root->is_leaf ? NULL : root->children[0].node;
        braid_free(root);
    }
    return true;
}
