/// Making, comparing and hashing values. A value that is NULL or not of a bytes type has length 0.
#pragma once

#include "dict.h"

#include <math.h>

static inline bool braid_type_has_bytes(braid_type type)
{
    return type >= BRAID_TYPE_TEXT;
}

/// As in SQL: "BIGINT".
const char *braid_type_name(braid_type type);

/// The type with this name or alias, in any letter case; BRAID_TYPE_NULL if there is none.
braid_type braid_type_named(const char *name);

static inline braid_value braid_null(void)
{
    return (braid_value){.is_null = 1};
}

static inline braid_value braid_integer(int64_t integer)
{
    return (braid_value){.integer = integer};
}

static inline braid_value braid_real(double real)
{
    return (braid_value){.real = real};
}

static inline braid_value braid_bytes(const char *bytes, size_t length)
{
    return (braid_value){.bytes = bytes, .length = (uint32_t)length};
}

static inline braid_value braid_string(const char *string)
{
    return string ? braid_bytes(string, strlen(string)) : braid_null();
}

/// As in PostgreSQL, NaN equals itself and is greater than every number.
static inline int braid_real_compare(double a, double b)
{
    if (BRAID_UNLIKELY(isunordered(a, b)))
        return !isnan(b) - !isnan(a);
    return (a > b) - (a < b);
}

/// Negative, zero or positive. Bytes sort as unsigned; NULL equals itself and is greater than every value.
int braid_value_compare(braid_type type, braid_value a, braid_value b);

/// Whether the two are not distinct: NULL is the same as NULL.
static inline bool braid_value_same(braid_type type, braid_value a, braid_value b)
{
    if (a.is_null | b.is_null)
        return a.is_null && b.is_null;
    if (braid_type_has_bytes(type))
        return a.length == b.length && (!a.length || memcmp(a.bytes, b.bytes, a.length) == 0);
    return a.integer == b.integer || (type == BRAID_TYPE_DOUBLE && braid_real_compare(a.real, b.real) == 0);
}

/// Fold a value into `seed`. Values that are the same hash alike.
static inline uint64_t braid_value_hash(uint64_t seed, braid_type type, braid_value value)
{
    if (BRAID_UNLIKELY(value.is_null))
        return braid_hash_word(~seed, 0);
    if (braid_type_has_bytes(type))
        return braid_hash_bytes(seed, value.bytes, value.length);
    if (type == BRAID_TYPE_DOUBLE && !islessgreater(value.real, 0))
        value.integer = isnan(value.real) != 0;
    return braid_hash_word(seed, (uint64_t)value.integer);
}
