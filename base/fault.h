/// Whether a value that comes from outside is one of its type. A fault is a phrase: "is not UTF-8". NULL is none.
#pragma once

#include "bounds.h"
#include "json.h"
#include "timestamp.h"
#include "value.h"

static inline const char *braid_bytes_fault(const char *bytes, size_t length)
{
    if (length > BRAID_MAX_ROW_BYTES)
        return "is larger than the limit of 16 MiB";
    return !bytes && length ? "has a length but no bytes" : NULL;
}

static inline const char *braid_value_fault(braid_type type, const braid_value *value)
{
    if (value->is_null || !braid_type_has_bytes(type)) {
        if (BRAID_UNLIKELY(value->length || value->is_null > 1))
            return "has a length or NULL mark that does not suit it";
        if (type == BRAID_TYPE_TIMESTAMP && !value->is_null && !braid_time_is_in_range(value->integer))
            return "is outside the years 1 to 9999";
        return type == BRAID_TYPE_BOOLEAN && !value->is_null && (uint64_t)value->integer > 1 ? "is not 0 or 1" : NULL;
    }
    if (braid_bytes_fault(value->bytes, value->length))
        return braid_bytes_fault(value->bytes, value->length);
    if (type == BRAID_TYPE_TEXT)
        return braid_utf8_valid(value->bytes, value->length) ? NULL : "is not UTF-8";
    if (type == BRAID_TYPE_JSON)
        return value->length && braid_json_valid(value->bytes, value->length, NULL) ? NULL : "is not JSON";
    return NULL;
}

/// The same for a plug-in's, which is first put into the form that ours have: what does not matter may be anything.
static inline const char *braid_value_adopt(braid_type type, braid_value *value)
{
    if (value->is_null)
        *value = braid_null();
    else if (!braid_type_has_bytes(type))
        *value = braid_integer(type == BRAID_TYPE_BOOLEAN ? value->integer != 0 : value->integer);
    else if (!value->length)
        value->bytes = "";
    return braid_value_fault(type, value);
}

/// The place of the first faulty one of `count` values that lie `stride` apart, or `count`.
static inline size_t braid_column_find_fault(braid_type type, const braid_value *values, size_t stride, size_t count)
{
    size_t i = 0;
    // Most columns are numbers or times, and get a plain loop.
    if (type == BRAID_TYPE_BIGINT || type == BRAID_TYPE_DOUBLE)
        while (i < count && !braid_value_fault(BRAID_TYPE_BIGINT, &values[i * stride]))
            i++;
    else if (type == BRAID_TYPE_TIMESTAMP)
        while (i < count && !braid_value_fault(BRAID_TYPE_TIMESTAMP, &values[i * stride]))
            i++;
    else
        while (i < count && !braid_value_fault(type, &values[i * stride]))
            i++;
    return i;
}
