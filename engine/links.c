#include "inside.h"

void braid_entry_link_add(braid_entry_link *head, braid_entry_link *link, braid_entry *entry)
{
    braid_entry_link *last = head->previous ? head->previous : head;
    *link = (braid_entry_link){last, head, entry};
    last->next = head->previous = link;
}

// A head may go before its ring, whose links can then still be removed.
void braid_entry_link_remove(braid_entry_link *link)
{
    if (link->next) {
        link->previous->next = link->next;
        link->next->previous = link->previous;
    }
    *link = (braid_entry_link){0};
}

void braid_entry_unlink(braid_entry *entry)
{
    braid_entry_link_remove(&entry->links.readers);
    braid_entry_link_remove(&entry->links.fed);
    braid_entry_link_remove(&entry->links.awaiting);
}

void braid_entry_await_start(braid_entry *entry)
{
    if (!entry->links.awaiting.next)
        braid_entry_link_add(&entry->runtime->awaiting, &entry->links.awaiting, entry);
}

braid_entry *braid_runtime_take_awaiting(braid_runtime *runtime)
{
    braid_entry *entry = runtime->awaiting.next ? runtime->awaiting.next->entry : NULL;
    if (entry)
        braid_entry_link_remove(&entry->links.awaiting);
    return entry;
}

static bool will_read(const braid_entry *reader, const braid_entry *source)
{
    const braid_program *next = reader->next_program;
    for (size_t i = 0; next && braid_program_read(next, i); i++)
        if (braid_program_read(next, i) == source)
            return true;
    return !next && !reader->marks.is_leaving;
}

const braid_entry *braid_entry_find_reader(const braid_entry *entry)
{
    BRAID_RING_EACH(link, &entry->links.readers)
        if (will_read(link->entry, entry))
            return link->entry;
    return NULL;
}
