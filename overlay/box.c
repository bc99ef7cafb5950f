#include "box.h"

static bool is_before(braid_type type, braid_value a, braid_value b, bool strictly)
{
    return braid_value_compare(type, a, b) < !strictly;
}

bool braid_range_holds(const braid_range *range, braid_value value)
{
    if (value.is_null)
        return range->holds_null;
    return (range->low.is_null || is_before(range->type, range->low, value, range->low_is_strict)) &&
           (range->high.is_null || is_before(range->type, value, range->high, range->high_is_strict));
}

const braid_range *braid_range_box_find(braid_range_box box, size_t attribute)
{
    for (size_t i = 0; i < box.count; i++)
        if (box.ranges[i].attribute == attribute)
            return &box.ranges[i];
    return NULL;
}

braid_ranks braid_range_ranks(const braid_range *range)
{
    const braid_ranks none = {1, 0};
    const bool is_exact = !braid_type_has_bytes(range->type);
    braid_ranks ranks = {0, UINT64_MAX};
    if (!range->low.is_null) {
        ranks.low = braid_value_rank(range->type, range->low);
        if (is_exact && range->low_is_strict && ranks.low++ == UINT64_MAX)
            return none;
    }
    if (!range->high.is_null) {
        ranks.high = braid_value_rank(range->type, range->high);
        if (is_exact && range->high_is_strict && ranks.high-- == 0)
            return none;
    }
    return ranks;
}
