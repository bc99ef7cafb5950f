/// Boxes: a range in each of several attributes. A row is a point, whose value for attribute `i` is its column `i`.
#pragma once

#include "base/base.h"

/// The values of one attribute from `low` to `high`, in the order of braid_value_compare().
typedef struct {
    uint32_t attribute;
    braid_type type;
    braid_value low, high;              ///< NULL for an open end; the same for an equality.
    bool low_is_strict, high_is_strict; ///< That end itself is outside.
    bool holds_null;                    ///< No comparison is true of NULL, but what comes after one may still fail.
} braid_range;

/// No two of its ranges have one attribute. In an attribute that it does not name, it holds everything, NULL too.
typedef struct {
    const braid_range *ranges;
    size_t count;
} braid_range_box;

bool braid_range_holds(const braid_range *range, braid_value value);

/// The box's range in an attribute, or NULL.
const braid_range *braid_range_box_find(braid_range_box box, size_t attribute);

/// A number that keeps the order of values, which are not NULL: a lesser value never has a greater rank. Different
/// values have different ranks, except that bytes are ranked by their first eight.
static inline uint64_t braid_value_rank(braid_type type, braid_value value)
{
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t bits = (uint64_t)value.integer;
    if (type == BRAID_TYPE_DOUBLE)
        return isnan(value.real) ? UINT64_MAX : bits & sign ? -bits : bits | sign;
    if (!braid_type_has_bytes(type))
        return bits ^ sign;
    bits = 0;
    for (size_t i = 0; i < BRAID_MIN(value.length, sizeof bits); i++)
        bits |= (uint64_t)(unsigned char)value.bytes[i] << (56 - 8 * i);
    return bits;
}

/// The ranks from `low` to `high`, both included. There are none if `low` is the greater.
typedef struct {
    uint64_t low, high;
} braid_ranks;

/// The ranks of the values that a range holds. For bytes, values just outside it may have these too.
braid_ranks braid_range_ranks(const braid_range *range);
