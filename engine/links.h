/// The rings that spare a statement from looking at every entry: who reads an entry, and which await a start. It is a
/// part of "inside.h".
#pragma once

#include "engine.h"

/// An entry's place in a ring, or the head of one. Zero is a link in no ring, and the head of an empty one.
typedef struct braid_entry_link {
    struct braid_entry_link *previous, *next;
    braid_entry *entry;
} braid_entry_link;

/// Run the next statement with `link` at each link of a ring, oldest first. It must not change the ring.
#define BRAID_RING_EACH(link, head) \
    for (const braid_entry_link *(link) = (head)->next; (link) && (link) != (head); (link) = (link)->next)

typedef struct {
    braid_entry_link readers;  ///< The head of its readers' ring, in which one may come several times.
    braid_entry_link fed;      ///< Of a table or sink, in its feeder's.
    braid_entry_link awaiting; ///< In the runtime's.
} braid_entry_links;

void braid_entry_link_add(braid_entry_link *head, braid_entry_link *link, braid_entry *entry);
void braid_entry_link_remove(braid_entry_link *link);

/// Take an entry that is being freed out of every ring.
void braid_entry_unlink(braid_entry *entry);

/// Note that an entry has a new listener or program, so that there may be files to start for it.
void braid_entry_await_start(braid_entry *entry);

/// The next such entry, which then awaits nothing; or NULL.
braid_entry *braid_runtime_take_awaiting(braid_runtime *runtime);

/// Some entry that reads this one, and will once what is prepared has been swapped in; or NULL.
const braid_entry *braid_entry_find_reader(const braid_entry *entry);
