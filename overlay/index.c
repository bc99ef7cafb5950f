// Filing boxes in the index, and taking them out.
#include "index_inside.h"

braid_box_index *braid_box_index_new(braid_memory *memory)
{
    braid_box_index *index = BRAID_NEW(memory, braid_box_index, 1);
    if (index)
        index->memory = memory;
    return index;
}

static void drop_group(braid_box_index *index, braid_box_group *unwanted)
{
    braid_box_group **place = &index->groups;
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

static braid_box_group *find_group(braid_box_index *index, braid_range_box box)
{
    const uint32_t attribute = box.count ? box.ranges[0].attribute : UINT32_MAX;
    braid_box_group **place = &index->groups;
    while (*place && (*place)->attribute != attribute)
        place = &(*place)->next;
    if (*place)
        return *place;
    *place = BRAID_NEW(index->memory, braid_box_group, 1);
    if (*place)
        **place = (braid_box_group){.tree.memory = index->memory, .attribute = attribute};
    return *place;
}

// BRAID_TREE_AXES if there is no room for it.
static size_t claim_axis(braid_box_group *home, const braid_range *range)
{
    const braid_box_axis wanted = {range->attribute, range->type,
                                   braid_type_has_bytes(range->type) && is_equality(range), 1};
    BRAID_EACH_BIT(i, home->axes_in_use) {
        braid_box_axis *known = &home->axes[i];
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
        const braid_box_axis *along = &entry->group->axes[at];
        const uint64_t hash = along->is_hashed ? braid_axis_rank(along, range->low) : 0;
        entry->bounds.ranks[at] = along->is_hashed ? (braid_ranks){hash, hash} : braid_range_ranks(range);
        entry->bounds.null_axes ^= (uint8_t)(!range->holds_null << at);
        entry->axes |= (uint8_t)(1U << at);
    }
}

// The entry is in no tree.
static void discard(braid_box_index *index, braid_box_entry *entry)
{
    braid_box_group *home = entry->group;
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
    braid_box_group *home = entry ? find_group(index, entry->box) : NULL;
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
