// Forks that the selects among a node's readers share.
#include "inside.h"

static void free_fork(braid_shared_fork *fork)
{
    if (!fork)
        return;
    if (fork->ahead)
        braid_ahead_fini(fork->ahead);
    braid_arena_fini(&fork->arena);
    braid_free(fork);
}

void braid_node_drop_shared_fork(braid_node *node)
{
    free_fork(atomic_exchange(&node->shared_fork, NULL));
}

void braid_resharing_add(braid_resharing *work, braid_node *node)
{
    if (node->unshared)
        return;
    node->unshared = true;
    node->next_unshared = work->unshared;
    work->unshared = node;
    braid_shared_fork *fork = atomic_exchange(&node->shared_fork, NULL);
    if (fork) {
        fork->next_retired = work->retired;
        work->retired = fork;
    }
}

// Rows may be passing, so this reads only plans. If memory runs out, the selects fork each on its own.
static void share(braid_node *node)
{
    braid_operator *selects[BRAID_MOST_SHARING_READERS];
    size_t count = 0;
    for (size_t i = 0; i < BRAID_MIN(node->readers.count, BRAID_COUNT(selects)); i++) {
        const braid_node *reader = node->readers.items[i]->to;
        if (braid_select_may_fork(reader->plan) && !reader->unit->failed)
            selects[count++] = (braid_operator *)reader->plan;
    }
    braid_memory *memory = node->unit->arena.memory;
    braid_shared_fork *fork = count > 1 ? BRAID_NEW(memory, braid_shared_fork, 1) : NULL;
    if (!fork)
        return;
    fork->arena.memory = memory;
    fork->ahead = braid_ahead_new(&fork->arena, selects, count);
    if (fork->ahead)
        atomic_store_explicit(&node->shared_fork, fork, memory_order_release); // Pairs with offer_to_all().
    else
        free_fork(fork);
}

void braid_resharing_finish(braid_resharing *work)
{
    for (braid_shared_fork *fork = work->retired, *next; fork; fork = next) {
        next = fork->next_retired;
        free_fork(fork);
    }
    for (braid_node *node = work->unshared; node; node = node->next_unshared) {
        node->unshared = false;
        if (braid_unit_strand(node->unit))
            share(node);
    }
}
