#include "tree.h"

#include "inside.h"

#include <stdlib.h>

enum { LEFT, RIGHT };

typedef struct link {
    struct link *next, **previous;
} link;

// The entries of one level whose keys have one hash.
typedef struct {
    uint64_t hash;
    link *sides[2];
} chain;

// On the left of level k, a combination of the first k inputs; on its right, a row of input k. When an entry goes, so
// do those that were made from it.
typedef struct {
    link in_chain, in_parent[2];
    link *children;
    chain *chain;
    uint8_t level, side;
    bool doubt;
    const braid_value *rows[]; // In the tree's order.
} entry;

struct braid_join_tree_level {
    size_t key_width;
    braid_type types[BRAID_MAX_JOIN_KEYS];
    const braid_join_column *keys[2];
    braid_join_tests tests;
    uint32_t bounded_by;
    braid_dict chains;
};

// ---- Planning

static size_t next_input(const braid_join_plan *plan, uint32_t bound, size_t last, bool forwards)
{
    const uint64_t keys = braid_join_keys_of(plan, bound);
    size_t best = 0;
    int best_score = -1;
    for (size_t step = 1; step < plan->count; step++) {
        const size_t input = (last + (forwards ? step : plan->count - step)) % plan->count;
        if (bound & 1U << input)
            continue;
        const int score = plan->sides[input].keys & keys ? 2 : braid_join_is_tied(plan, input, bound);
        best = score > best_score ? input : best;
        best_score = BRAID_MAX(score, best_score);
    }
    return best;
}

static bool plan_level(braid_join_tree *tree, braid_join_tree_level *level, size_t input, uint32_t bound)
{
    const braid_join_plan *plan = tree->plan;
    const uint64_t keys = plan->sides[input].keys & braid_join_keys_of(plan, bound);
    BRAID_EACH_BIT(key, keys)
        level->types[level->key_width++] = plan->keys.items[key].of[input]->type;
    level->keys[LEFT] = braid_join_locate_keys(plan, &tree->arena, keys, bound);
    level->keys[RIGHT] = braid_join_locate_keys(plan, &tree->arena, keys, 1U << input);
    level->bounded_by = plan->sides[input].bounded_with & bound;
    level->chains.memory = tree->arena.memory;
    for (size_t i = 0; i < plan->tests.count; i++)
        if (braid_join_test_is_completed_by(&plan->tests.items[i], input, bound) &&
            !braid_arena_push(&tree->arena, &level->tests, plan->tests.items[i]))
            return false;
    return level->keys[LEFT] && level->keys[RIGHT];
}

bool braid_join_tree_init(braid_join_tree *tree, const braid_join_plan *plan, braid_memory *memory, size_t first,
                          bool forwards)
{
    *tree = (braid_join_tree){.plan = plan,
                              .arena.memory = memory,
                              .pool.arena.memory = memory,
                              .scratch.memory = memory,
                              .leaves.memory = memory,
                              .order = {(uint8_t)first}};
    tree->levels = BRAID_ARENA_NEW(&tree->arena, braid_join_tree_level, plan->count);
    bool whole = tree->levels;
    for (uint32_t k = 1, bound = 1U << first; whole && k < plan->count; k++) {
        const size_t input = next_input(plan, bound, tree->order[k - 1], forwards);
        tree->order[k] = (uint8_t)input;
        tree->position[input] = (uint8_t)k;
        whole = plan_level(tree, &tree->levels[k], input, bound);
        bound |= 1U << input;
    }
    return whole;
}

void braid_join_tree_fini(braid_join_tree *tree)
{
    for (size_t k = 1; tree->levels && k < tree->plan->count; k++)
        braid_dict_fini(&tree->levels[k].chains);
    braid_free(tree->results.items);
    braid_dict_fini(&tree->leaves);
    braid_pool_fini(&tree->pool);
    braid_arena_fini(&tree->scratch);
    braid_arena_fini(&tree->arena);
}

// ---- Entries

static void link_in(link **head, link *item)
{
    *item = (link){*head, head};
    if (*head)
        (*head)->previous = &item->next;
    *head = item;
}

static void link_out(const link *item)
{
    if (item->previous)
        *item->previous = item->next;
    if (item->next)
        item->next->previous = item->previous;
}

static size_t row_count(size_t level, size_t side)
{
    return side == LEFT ? level : 1;
}

static chain *find_chain(braid_join_tree *tree, braid_join_tree_level *level, size_t side)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < level->key_width; i++)
        hash =
            braid_value_hash(hash, level->types[i], tree->rows[level->keys[side][i].input][level->keys[side][i].index]);
    chain *found = braid_dict_find(&level->chains, hash);
    if (found)
        return found;
    chain *made = braid_pool_take(&tree->pool, sizeof *made);
    if (made)
        *made = (chain){.hash = hash};
    return made && braid_dict_add(&level->chains, hash, made) ? made : NULL;
}

// An entry for the rows that are bound, or NULL if the tree has no room.
static entry *add_entry(braid_join_tree *tree, size_t level, size_t side, bool doubt)
{
    const size_t count = row_count(level, side);
    chain *home = tree->entry_count++ < tree->most_entries ? find_chain(tree, &tree->levels[level], side) : NULL;
    entry *made = home ? braid_pool_take(&tree->pool, sizeof *made + count * sizeof *made->rows) : NULL;
    tree->overgrown |= !made;
    if (!made)
        return NULL;
    *made = (entry){.chain = home, .level = (uint8_t)level, .side = (uint8_t)side, .doubt = doubt};
    for (size_t i = 0; i < count; i++)
        made->rows[i] = tree->rows[tree->order[side == LEFT ? i : level]];
    link_in(&home->sides[side], &made->in_chain);
    return made;
}

static void remove_entry(braid_join_tree *tree, entry *gone)
{
    while (gone->children)
        remove_entry(tree, BRAID_OWNER(gone->children - gone->side, entry, in_parent));
    link_out(&gone->in_chain);
    link_out(&gone->in_parent[LEFT]);
    link_out(&gone->in_parent[RIGHT]);
    if (!gone->chain->sides[LEFT] && !gone->chain->sides[RIGHT]) {
        braid_dict_remove(&tree->levels[gone->level].chains, gone->chain->hash, gone->chain);
        braid_pool_give(&tree->pool, gone->chain, sizeof *gone->chain);
    }
    tree->entry_count--;
    braid_pool_give(&tree->pool, gone, sizeof *gone + row_count(gone->level, gone->side) * sizeof *gone->rows);
}

// ---- Joining

static bool bound_rows_match(braid_join_tree *tree, size_t at, bool *doubt)
{
    const braid_join_tree_level *level = &tree->levels[at];
    for (size_t i = 0; i < level->key_width; i++) {
        const braid_join_column left = level->keys[LEFT][i], right = level->keys[RIGHT][i];
        if (!braid_value_same(level->types[i], tree->rows[left.input][left.index],
                              tree->rows[right.input][right.index]))
            return false;
    }
    braid_eval eval = {.rows = tree->rows, .scratch = &tree->scratch};
    return braid_join_in_time(tree->plan, tree->rows, tree->order[at], level->bounded_by) &&
           braid_join_passes(&level->tests, &eval, doubt);
}

static void add_result(braid_join_tree *tree, bool doubt)
{
    const size_t count = tree->plan->count, needed = tree->results.count + count;
    tree->doubt |= doubt;
    if (needed / count > tree->most_entries || !braid_array_reserve(tree->arena.memory, &tree->results, needed)) {
        tree->overgrown = true;
        return;
    }
    memcpy(tree->results.items + tree->results.count, tree->rows, count * sizeof *tree->rows);
    tree->results.count = needed;
}

// Meet a new entry with the other side of its level. The root keeps nothing, so it is skipped once nobody asks.
static void meet(braid_join_tree *tree, entry *new)
{
    const size_t at = new->level;
    const bool is_root = at + 1 == tree->plan->count;
    for (link *next = new->chain->sides[!new->side]; next && !tree->overgrown; next = next->next) {
        tree->answering = tree->answering && tree->watch(tree);
        if (is_root && !tree->answering)
            return;
        entry *old = BRAID_OWNER(next, entry, in_chain);
        for (size_t i = 0; i < row_count(at, old->side); i++)
            tree->rows[tree->order[old->side == LEFT ? i : at]] = old->rows[i];
        bool doubt = new->doubt || old->doubt;
        if (!bound_rows_match(tree, at, &doubt))
            continue;
        if (is_root) {
            add_result(tree, doubt);
            continue;
        }
        entry *child = add_entry(tree, at + 1, LEFT, doubt);
        if (!child)
            return;
        link_in(&new->children, &child->in_parent[new->side]);
        link_in(&old->children, &child->in_parent[old->side]);
        meet(tree, child);
    }
}

typedef struct {
    const braid_join_probe *probes;
    size_t count;
} ordering;

static int by_route(const void *left, const void *right, void *user)
{
    const ordering *route = user;
    const braid_value *const *a = left, *const *b = right;
    for (const braid_join_probe *probe = route->probes; probe < route->probes + route->count; probe++)
        if (a[probe->input] != b[probe->input])
            return braid_stored_of(a[probe->input])->arrival < braid_stored_of(b[probe->input])->arrival ? -1 : 1;
    return 0;
}

void braid_join_tree_add(braid_join_tree *tree, const braid_stored *row)
{
    const size_t position = tree->position[row->input], count = tree->plan->count;
    tree->rows[row->input] = row->values;
    tree->results.count = 0;
    tree->doubt = false;
    entry *leaf = tree->overgrown ? NULL : add_entry(tree, BRAID_MAX(position, 1), position ? RIGHT : LEFT, false);
    tree->overgrown |= !leaf || !braid_dict_add(&tree->leaves, braid_hash_word(0, row->arrival), leaf);
    if (!tree->overgrown)
        meet(tree, leaf);
    tree->answering &= !tree->overgrown;
    if (tree->answering && tree->results.count > count)
        qsort_r(tree->results.items, tree->results.count / count, count * sizeof *tree->rows, by_route,
                &(ordering){tree->plan->routes[row->input].probes, count - 1});
}

void braid_join_tree_remove(braid_join_tree *tree, const braid_stored *row)
{
    const uint64_t hash = braid_hash_word(0, row->arrival);
    if (tree->overgrown)
        return;
    BRAID_DICT_EACH_MATCH(slot, &tree->leaves, hash) {
        entry *leaf = slot->item;
        if (leaf->rows[0] == row->values) {
            braid_dict_remove(&tree->leaves, hash, leaf);
            remove_entry(tree, leaf);
            return;
        }
    }
}
