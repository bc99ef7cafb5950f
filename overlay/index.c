// Each box is filed under the attribute of its tightest range. The boxes of one attribute form a group with a tree of
// its own, whose axes are the first few attributes that they name. So a row visits at most one tree for each column,
// whatever the mixture of boxes.
#include "box_tree.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Names often begin alike, so an equality of bytes has an axis of hashes.
typedef struct {
    uint32_t attribute;
    braid_type type;
    bool is_hashed;
    size_t users; // Without any it is free, and rows may no longer have such a column.
} axis;

typedef struct braid_box_group {
    braid_box_tree tree;
    struct braid_box_group *next;
    uint32_t attribute;
    unsigned axes_in_use;
    axis axes[BRAID_TREE_AXES];
} group;

struct braid_box_index {
    braid_memory *memory;
    group *groups;
    size_t count;
};

braid_box_index *braid_box_index_new(braid_memory *memory)
{
    braid_box_index *index = BRAID_NEW(memory, braid_box_index, 1);
    if (index)
        index->memory = memory;
    return index;
}

static void drop_group(braid_box_index *index, group *unwanted)
{
    group **place = &index->groups;
    while (*place != unwanted)
        place = &(*place)->next;
    *place = unwanted->next;
    braid_box_tree_fini(&unwanted->tree);
    braid_free(unwanted);
}

void braid_box_index_free(braid_box_index *index)
{
    while (index && index->groups)
        drop_group(index, index->groups);
    braid_free(index);
}

size_t braid_box_index_count(const braid_box_index *index)
{
    return index->count;
}

// ---- Filing

static bool is_equality(const braid_range *range)
{
    return !range->low.is_null && braid_value_same(range->type, range->low, range->high);
}

static int tightness(const braid_range *range)
{
    return !range->low.is_null + !range->high.is_null + is_equality(range);
}

static bool leads(const braid_range *a, const braid_range *b)
{
    return tightness(a) != tightness(b) ? tightness(a) > tightness(b) : a->attribute < b->attribute;
}

static braid_value copy_end(braid_value end, char **room)
{
    if (end.length)
        end.bytes = memcpy(*room, end.bytes, end.length);
    *room += end.length;
    return end;
}

// Its leading range comes first.
static braid_box_entry *new_entry(braid_memory *memory, braid_range_box box, void *item)
{
    size_t size = sizeof(braid_box_entry) + box.count * sizeof *box.ranges, lead = 0;
    for (size_t i = 0; i < box.count; i++) {
        size += (size_t)box.ranges[i].low.length + box.ranges[i].high.length;
        lead = leads(&box.ranges[i], &box.ranges[lead]) ? i : lead;
    }
    braid_box_entry *entry = braid_allocate(memory, size);
    if (!entry)
        return NULL;
    entry->box = (braid_range_box){entry->ranges, box.count};
    entry->item = item;
    char *room = (char *)(entry->ranges + box.count);
    for (size_t i = 0; i < box.count; i++) {
        braid_range *range = &entry->ranges[i];
        *range = box.ranges[(lead + i) % box.count];
        range->low = copy_end(range->low, &room);
        range->high = copy_end(range->high, &room);
    }
    return entry;
}

static group *find_group(braid_box_index *index, braid_range_box box)
{
    const uint32_t attribute = box.count ? box.ranges[0].attribute : UINT32_MAX;
    group **place = &index->groups;
    while (*place && (*place)->attribute != attribute)
        place = &(*place)->next;
    if (*place)
        return *place;
    *place = BRAID_NEW(index->memory, group, 1);
    if (*place)
        **place = (group){.tree.memory = index->memory, .attribute = attribute};
    return *place;
}

// BRAID_TREE_AXES if there is no room for it.
static size_t claim_axis(group *home, const braid_range *range)
{
    const axis wanted = {range->attribute, range->type, braid_type_has_bytes(range->type) && is_equality(range), 1};
    BRAID_EACH_BIT(i, home->axes_in_use) {
        axis *known = &home->axes[i];
        if (known->attribute == wanted.attribute && known->is_hashed == wanted.is_hashed) {
            known->users++;
            return i;
        }
    }
    const size_t vacant = (size_t)__builtin_ctz(~home->axes_in_use);
    if (vacant < BRAID_TREE_AXES) {
        home->axes[vacant] = wanted;
        home->axes_in_use |= 1U << vacant;
    }
    return vacant;
}

static inline uint64_t rank_on(const axis *along, braid_value value)
{
    return along->is_hashed ? braid_hash_bytes(0, value.bytes, value.length) : braid_value_rank(along->type, value);
}

static void measure(braid_box_entry *entry)
{
    entry->is_ranked = true;
    entry->bounds.null_axes = UINT8_MAX;
    for (size_t i = 0; i < BRAID_TREE_AXES; i++)
        entry->bounds.ranks[i] = (braid_ranks){0, UINT64_MAX};
    for (const braid_range *range = entry->ranges; range < entry->ranges + entry->box.count; range++) {
        const size_t at = claim_axis(entry->group, range);
        entry->is_ranked &= at < BRAID_TREE_AXES && !braid_type_has_bytes(range->type);
        if (at >= BRAID_TREE_AXES)
            continue;
        const axis *along = &entry->group->axes[at];
        const uint64_t hash = along->is_hashed ? rank_on(along, range->low) : 0;
        entry->bounds.ranks[at] = along->is_hashed ? (braid_ranks){hash, hash} : braid_range_ranks(range);
        entry->bounds.null_axes ^= (uint8_t)(!range->holds_null << at);
        entry->axes |= (uint8_t)(1U << at);
    }
}

// The entry is in no tree.
static void discard(braid_box_index *index, braid_box_entry *entry)
{
    group *home = entry->group;
    BRAID_EACH_BIT(i, entry->axes)
        if (!--home->axes[i].users)
            home->axes_in_use &= ~(1U << i);
    if (!home->tree.root)
        drop_group(index, home);
    braid_free(entry);
}

braid_box_entry *braid_box_index_add(braid_box_index *index, braid_range_box box, void *item)
{
    braid_box_entry *entry = new_entry(index->memory, box, item);
    group *home = entry ? find_group(index, entry->box) : NULL;
    if (!home) {
        braid_free(entry);
        return NULL;
    }
    entry->group = home;
    measure(entry);
    if (!braid_box_tree_add(&home->tree, entry)) {
        discard(index, entry);
        return NULL;
    }
    index->count++;
    return entry;
}

void braid_box_index_remove(braid_box_index *index, braid_box_entry *entry)
{
    braid_box_tree_remove(&entry->group->tree, entry);
    discard(index, entry);
    index->count--;
}

// ---- Stabbing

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

// The mask of the children for which `a` is less than `b`.
#ifdef __SSE2__
typedef struct {
    __m128i halves[2];
} grades;

static inline grades load(const int16_t *cells)
{
    return (grades){{_mm_load_si128((const void *)cells), _mm_load_si128((const void *)(cells + 8))}};
}

static inline grades repeat(int16_t grade)
{
    return (grades){{_mm_set1_epi16(grade), _mm_set1_epi16(grade)}};
}

static inline unsigned less(grades a, grades b)
{
    return (unsigned)_mm_movemask_epi8(
        _mm_packs_epi16(_mm_cmplt_epi16(a.halves[0], b.halves[0]), _mm_cmplt_epi16(a.halves[1], b.halves[1])));
}
#else
typedef struct {
    int16_t cells[BRAID_TREE_WIDTH];
} grades;

static inline grades load(const int16_t *cells)
{
    grades loaded;
    memcpy(loaded.cells, cells, sizeof loaded.cells);
    return loaded;
}

static inline grades repeat(int16_t grade)
{
    grades repeated;
    for (size_t i = 0; i < BRAID_TREE_WIDTH; i++)
        repeated.cells[i] = grade;
    return repeated;
}

static inline unsigned less(grades a, grades b)
{
    uint16_t mask = 0;
    for (size_t i = 0; i < BRAID_TREE_WIDTH; i++)
        mask |= (uint16_t)((a.cells[i] < b.cells[i]) << i);
    return mask;
}
#endif

// The children whose grades hold the point; with `clearly`, without its being on their edge.
BRAID_INLINE unsigned sift(const braid_tree_node *node, const point *self, bool clearly)
{
    unsigned mask = node->used;
    for (size_t i = 0; i < node->lane_count; i++) {
        const braid_tree_scale *scale = &node->scales[i];
        if (BRAID_UNLIKELY(!(self->ranked_axes >> scale->axis & 1))) {
            mask &= scale->null_holders;
            continue;
        }
        const grades grade = repeat(braid_tree_grade(scale, self->ranks[scale->axis]));
        const grades low = load(node->lanes[i].low), high = load(node->lanes[i].high);
        mask &= clearly ? less(low, grade) & less(grade, high) : ~(less(grade, low) | less(high, grade));
    }
    return mask;
}

// Its heading, its children and its first lanes, so that they do not come one after another.
static inline void fetch_ahead(const braid_tree_node *node, size_t lane_count)
{
    __builtin_prefetch(node);
    __builtin_prefetch(node->children);
    __builtin_prefetch(node->children + BRAID_TREE_WIDTH / 2);
    for (size_t i = 0; i < lane_count; i++)
        __builtin_prefetch(node->lanes + i);
}

static void **search(const braid_tree_node *node, const point *self, void **found)
{
    unsigned mask = sift(node, self, false);
    while (mask && !node->is_leaf) {
        BRAID_EACH_BIT(slot, mask)
            fetch_ahead(node->children[slot], node->lane_count);
        BRAID_EACH_BIT(slot, mask & (mask - 1))
            found = search(node->children[slot], self, found);
        node = node->children[__builtin_ctz(mask)];
        mask = sift(node, self, false);
    }
    const unsigned sure = mask & node->decided ? sift(node, self, true) & node->decided : 0;
    BRAID_EACH_BIT(slot, mask)
        if (sure >> slot & 1 || holds(node->entries[slot], self))
            *found++ = node->children[slot];
    return found;
}

BRAID_INLINE size_t stab(const braid_box_index *index, point *self, void **found)
{
    void **next = found;
    for (const group *each = index->groups; each; each = each->next) {
        self->ranked_axes = 0;
        BRAID_EACH_BIT(i, each->axes_in_use) {
            const braid_value value = value_of(self, each->axes[i].attribute);
            self->ranks[i] = value.is_null ? 0 : rank_on(&each->axes[i], value);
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
