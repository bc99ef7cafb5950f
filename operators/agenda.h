/// Items to be taken in order of time, and of arrival among equal times. Those that arrive in order cost no sorting.
#pragma once

#include "saving.h"

typedef struct {
    int64_t time_us;
    uint64_t order;
    void *item;
} braid_appointment;

/// `(braid_agenda){.memory = account}` is an empty agenda.
typedef struct {
    braid_memory *memory;
    braid_appointment *ring; ///< Those that came in order, from `head` to `tail`, modulo `capacity`.
    size_t head, tail, capacity;
    BRAID_ARRAY(braid_appointment) heap; ///< The others.
    uint64_t added;
} braid_agenda;

void braid_agenda_fini(braid_agenda *agenda);
bool braid_agenda_add_slowly(braid_agenda *agenda, int64_t time_us, void *item);
void braid_agenda_pop_heap(braid_agenda *agenda);

static inline size_t braid_agenda_count(const braid_agenda *agenda)
{
    return agenda->tail - agenda->head + agenda->heap.count;
}

/// Each of the appointments, for `i` below the count, in no useful order.
static inline const braid_appointment *braid_agenda_at(const braid_agenda *agenda, size_t i)
{
    const size_t in_ring = agenda->tail - agenda->head;
    return i < in_ring ? &agenda->ring[(agenda->head + i) & (agenda->capacity - 1)] : &agenda->heap.items[i - in_ring];
}

/// The same in a walk over them all, which fetches the items ahead.
static inline const braid_appointment *braid_agenda_walk(const braid_agenda *agenda, size_t i)
{
    if (i + BRAID_LOOK_AHEAD < braid_agenda_count(agenda))
        braid_prefetch_item(braid_agenda_at(agenda, i + BRAID_LOOK_AHEAD)->item);
    return braid_agenda_at(agenda, i);
}

/// Add an appointment of another agenda, whose appointments come in the order of braid_agenda_at(). False if memory ran
/// out.
bool braid_agenda_add_again(braid_agenda *agenda, braid_appointment appointment);

/// False if memory ran out.
static inline bool braid_agenda_add(braid_agenda *agenda, int64_t time_us, void *item)
{
    const size_t in_ring = agenda->tail - agenda->head;
    if (in_ring == agenda->capacity || (in_ring && time_us < braid_agenda_at(agenda, in_ring - 1)->time_us))
        return braid_agenda_add_slowly(agenda, time_us, item);
    agenda->ring[agenda->tail++ & (agenda->capacity - 1)] = (braid_appointment){time_us, agenda->added++, item};
    return true;
}

static inline bool braid_appointment_before(const braid_appointment *a, const braid_appointment *b)
{
    return a->time_us < b->time_us || (a->time_us == b->time_us && a->order < b->order);
}

/// The earliest, or NULL if there is none.
static inline const braid_appointment *braid_agenda_first(const braid_agenda *agenda)
{
    const braid_appointment *first = agenda->tail != agenda->head ? braid_agenda_at(agenda, 0) : NULL;
    if (agenda->heap.count && (!first || braid_appointment_before(agenda->heap.items, first)))
        return agenda->heap.items;
    return first;
}

/// The time of the earliest, or INT64_MAX.
static inline int64_t braid_agenda_next_us(const braid_agenda *agenda)
{
    const braid_appointment *first = braid_agenda_first(agenda);
    return first ? first->time_us : INT64_MAX;
}

/// Remove the earliest, of which there is one, and return its item.
static inline void *braid_agenda_pop(braid_agenda *agenda)
{
    const braid_appointment *first = braid_agenda_first(agenda);
    void *item = first->item;
    if (first == agenda->heap.items)
        braid_agenda_pop_heap(agenda);
    else
        agenda->head++;
    return item;
}
