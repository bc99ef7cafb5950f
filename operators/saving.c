#include "saving.h"

#include <stdlib.h>

static void find_coming(braid_dict_walk *walk)
{
    const braid_dict *dict = walk->of;
    size_t count = 0, slot = walk->next_slot;
    for (; count < BRAID_LOOK_AHEAD && dict->count && slot <= dict->mask; slot++) {
        walk->coming[count] = dict->slots[slot].item;
        count += dict->slots[slot].item != NULL;
    }
    for (size_t i = 0; i < count; i++)
        braid_prefetch_item(walk->coming[i]);
    walk->next_slot = slot;
    walk->coming_count = count;
}

bool braid_dict_walk_on(braid_dict_walk *walk)
{
    if (!walk->next_slot)
        find_coming(walk);
    walk->count = walk->coming_count;
    memcpy(walk->items, walk->coming, sizeof walk->items);
    find_coming(walk);
    return walk->count;
}

void braid_scout_lists(const void **links, size_t count, size_t next_offset)
{
    for (size_t i = 0; i < count; i++)
        braid_prefetch_item(links[i]);
    while (count > 1) {
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (!links[i])
                continue;
            const void *next = *(const void *const *)(const void *)((const char *)links[i] + next_offset);
            braid_prefetch_item(next);
            links[left++] = next;
        }
        count = left;
    }
}

void braid_save_row(braid_buffer *out, const braid_type *types, const braid_value *values, size_t width)
{
    braid_save_record(out, NULL, 0, types, values, width);
}

void braid_load_row(braid_snapshot *in, const braid_type *types, braid_value *values, size_t width)
{
    for (size_t i = 0; i < width; i++)
        values[i] = braid_load_value(in, types[i]);
}

void braid_save_stamp(braid_buffer *out, const braid_stamp *stamp)
{
    const uint64_t words[] = {BRAID_STAMP_WORDS(*stamp)};
    braid_save_words(out, words, BRAID_COUNT(words));
}

braid_stamp braid_load_stamp(braid_snapshot *in)
{
    braid_stamp stamp = {.sequence = braid_load_word(in)};
    stamp.time_us = braid_load_time(in);
    stamp.flags = (uint32_t)braid_load_word(in);
    return stamp;
}

typedef struct {
    uint64_t order;
    const char *start;
} record;

typedef BRAID_ARRAY(record) record_list;

static int by_order(const void *left, const void *right)
{
    const record *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

static braid_status list_records(braid_snapshot *in, braid_memory *memory, braid_record_loader *load, void *user,
                                 record_list *records)
{
    for (uint64_t left = braid_load_word(in); left && !in->damaged; left--) {
        const uint64_t order = braid_load_word(in);
        if (!braid_array_push(memory, records, (record){order, in->next}))
            return BRAID_ERR_NO_MEMORY;
        BRAID_TRY(load(user, in, false));
    }
    return braid_load_status(in);
}

braid_status braid_load_in_order(braid_snapshot *in, braid_memory *memory, braid_record_loader *load, void *user)
{
    record_list records = {0};
    braid_status status = list_records(in, memory, load, user, &records);
    if (status == BRAID_OK && records.count)
        qsort(records.items, records.count, sizeof *records.items, by_order);
    for (size_t i = 0; status == BRAID_OK && i < records.count; i++)
        status = load(user, &(braid_snapshot){records.items[i].start, in->end, false}, true);
    braid_free(records.items);
    return status;
}
