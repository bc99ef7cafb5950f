#include "agenda.h"

void braid_agenda_fini(braid_agenda *agenda)
{
    braid_free(agenda->ring);
    braid_free(agenda->heap.items);
    *agenda = (braid_agenda){.memory = agenda->memory};
}

static bool grow_ring(braid_agenda *agenda)
{
    const size_t count = agenda->capacity, capacity = count ? 2 * count : 8;
    braid_appointment *ring = braid_allocate_raw(agenda->memory, capacity * sizeof *ring);
    if (!ring)
        return false;
    for (size_t i = 0; i < count; i++)
        ring[i] = *braid_agenda_at(agenda, i);
    braid_free(agenda->ring);
    agenda->ring = ring;
    agenda->head = 0;
    agenda->tail = count;
    agenda->capacity = capacity;
    return true;
}

BRAID_NOINLINE bool braid_agenda_add_slowly(braid_agenda *agenda, int64_t time_us, void *item)
{
    const braid_appointment added = {time_us, agenda->added++, item};
    const size_t in_ring = agenda->tail - agenda->head;
    if (!in_ring || time_us >= braid_agenda_at(agenda, in_ring - 1)->time_us) {
        if (!grow_ring(agenda))
            return false;
        agenda->ring[agenda->tail++] = added;
        return true;
    }
    if (!braid_array_push(agenda->memory, &agenda->heap, added))
        return false;
    braid_appointment *heap = agenda->heap.items;
    size_t at = agenda->heap.count - 1;
    for (; at && braid_appointment_before(&added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
    return true;
}

void braid_agenda_pop_heap(braid_agenda *agenda)
{
    braid_appointment *heap = agenda->heap.items;
    const size_t count = --agenda->heap.count;
    const braid_appointment last = heap[count];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && braid_appointment_before(&heap[child + 1], &heap[child]);
        if (!braid_appointment_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

// Those of the heap are all earlier than the last of the ring, so each goes back to where it was.
bool braid_agenda_add_again(braid_agenda *agenda, braid_appointment appointment)
{
    const uint64_t added = BRAID_MAX(agenda->added, appointment.order + 1);
    agenda->added = appointment.order;
    const bool whole = braid_agenda_add(agenda, appointment.time_us, appointment.item);
    agenda->added = added;
    return whole;
}
