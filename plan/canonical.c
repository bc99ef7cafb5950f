#include "canonical.h"

#include <stdlib.h>

static int by_origin(const void *left, const void *right)
{
    const braid_canonical *a = left, *b = right;
    if (a->origin != b->origin)
        return a->origin < b->origin ? -1 : 1;
    return (a->listed > b->listed) - (a->listed < b->listed);
}

braid_status braid_canonical_order(braid_binder *binder, const braid_plan_node *node, size_t count,
                                   braid_origin_finder *origin_of, const braid_canonical **out)
{
    braid_canonical *order = BRAID_ARENA_NEW(binder->scratch, braid_canonical, count);
    BRAID_NEED(binder, order);
    for (size_t i = 0; i < count; i++)
        order[i] = (braid_canonical){origin_of(node, i), i};
    qsort(order, count, sizeof *order, by_origin);
    *out = order;
    return BRAID_OK;
}
