// Finding the boxes that hold a row.
#include "index_inside.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { QUEUE_NODES = 64, USUAL_CHILDREN = 2 };

typedef struct {
    bool is_row; // Or else it is at a position in columns.
    const braid_value *row;
    const braid_column *columns;
    size_t at;

    uint64_t ranks[BRAID_TREE_AXES]; // On the axes of the group that is being searched.
    unsigned ranked_axes;            // On the others it is NULL.
} point;

static inline braid_value value_of(const point *self, size_t attribute)
{
    return self->is_row ? self->row[attribute] : braid_column_get(&self->columns[attribute], self->at);
}

static BRAID_NOINLINE bool holds(const braid_box_entry *entry, const point *self)
{
    for (size_t i = 0; i < entry->box.count; i++)
        if (!braid_range_holds(&entry->ranges[i], value_of(self, entry->ranges[i].attribute)))
            return false;
    return true;
}

// A grade for each of half a node's children, or the outcome of comparing those.
typedef int16_t half __attribute__((vector_size(BRAID_TREE_WIDTH), may_alias));

static inline unsigned mask_of(const half *outcomes)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16((__m128i)outcomes[0], (__m128i)outcomes[1]));
#else
    unsigned mask = 0;
    for (size_t i = 0; i < BRAID_TREE_WIDTH; i++)
        mask |= (unsigned)(outcomes[i / (BRAID_TREE_WIDTH / 2)][i % (BRAID_TREE_WIDTH / 2)] & 1) << i;
    return mask;
#endif
}

// The children whose grades hold a point, and those that have it on an edge of theirs.
typedef struct {
    unsigned holding, touching;
} sifting;

BRAID_INLINE sifting sift(const braid_box_node *node, const point *self)
{
    half outside[2] = {0}, touching[2] = {0};
    unsigned possible = node->used;
    for (size_t lane = 0; lane < node->lane_count; lane++) {
        const braid_tree_scale *scale = &node->scales[lane];
        if (BRAID_UNLIKELY(!(self->ranked_axes >> scale->axis & 1))) {
            possible &= scale->null_holders;
            continue;
        }
        const int16_t grade = braid_tree_grade(scale, self->ranks[scale->axis]);
        const half *low = (const half *)node->lanes[lane].low, *high = (const half *)node->lanes[lane].high;
        for (size_t i = 0; i < 2; i++) {
            outside[i] |= (low[i] > grade) | (high[i] < grade);
            touching[i] |= (low[i] == grade) | (high[i] == grade);
        }
    }
    return (sifting){possible & ~mask_of(outside), mask_of(touching)};
}

// Its heading, its children and its first lanes, so that they do not come one after another.
static inline void fetch_ahead(const braid_box_node *node, size_t lane_count)
{
    __builtin_prefetch(node);
    __builtin_prefetch(node->children);
    __builtin_prefetch(node->children + BRAID_TREE_WIDTH / 2);
    for (size_t i = 0; i < lane_count; i++)
        __builtin_prefetch(node->lanes + i);
}

static inline void **search_leaf(const braid_box_node *leaf, const point *self, void **found)
{
    const sifting sifted = sift(leaf, self);
    const unsigned sure = leaf->decided & ~sifted.touching;
    BRAID_EACH_BIT(slot, sifted.holding)
        if (sure >> slot & 1 || holds(leaf->entries[slot], self))
            *found++ = leaf->children[slot];
    return found;
}

// It goes level by level, so that all the nodes of the next are on their way into the cache at once.
static void **search(const braid_box_node *root, const point *self, void **found)
{
    const braid_box_node *queue[QUEUE_NODES];
    size_t end = 0;
    queue[end++] = root;
    for (size_t next = 0; next < end; next++) {
        const braid_box_node *node = queue[next];
        if (node->is_leaf) {
            found = search_leaf(node, self, found);
            continue;
        }
        unsigned mask = sift(node, self).holding;
        const bool has_room = end + USUAL_CHILDREN <= QUEUE_NODES;
        for (size_t i = 0; has_room && i < USUAL_CHILDREN; i++, mask &= mask - 1) {
            // These are queued without a branch on whether they are there, which would be a toss of a coin.
            const braid_box_node *child = node->children[__builtin_ctz(mask | 1U << (BRAID_TREE_WIDTH - 1))];
            fetch_ahead(mask ? child : node, node->lane_count);
            queue[end] = child;
            end += mask != 0;
        }
        BRAID_EACH_BIT(slot, mask) {
            fetch_ahead(node->children[slot], node->lane_count);
            if (BRAID_LIKELY(end < QUEUE_NODES))
                queue[end++] = node->children[slot];
            else
                found = search(node->children[slot], self, found);
        }
    }
    return found;
}

BRAID_INLINE size_t stab(const braid_box_index *index, point *self, void **found)
{
    void **next = found;
    for (const braid_box_group *each = index->groups; each; each = each->next) {
        self->ranked_axes = 0;
        BRAID_EACH_BIT(i, each->axes_in_use) {
            const braid_value value = value_of(self, each->axes[i].attribute);
            self->ranks[i] = value.is_null ? 0 : braid_axis_rank(&each->axes[i], value);
            self->ranked_axes |= (unsigned)!value.is_null << i;
        }
        next = search(each->tree.root, self, next);
    }
    return (size_t)(next - found);
}

size_t braid_box_index_stab(const braid_box_index *index, const braid_value *row, void **found)
{
    return stab(index, &(point){.is_row = true, .row = row}, found);
}

size_t braid_box_index_stab_at(const braid_box_index *index, const braid_column *columns, size_t at, void **found)
{
    return stab(index, &(point){.columns = columns, .at = at}, found);
}
