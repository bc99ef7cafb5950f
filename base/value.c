#include "value.h"

#include "text.h"

// The first name of a type is the one that it prints with.
static const struct {
    const char *name;
    braid_type type;
} names[] = {
    {"BOOLEAN", BRAID_TYPE_BOOLEAN},     {"BOOL", BRAID_TYPE_BOOLEAN},          {"BIGINT", BRAID_TYPE_BIGINT},
    {"INT", BRAID_TYPE_BIGINT},          {"INTEGER", BRAID_TYPE_BIGINT},        {"SMALLINT", BRAID_TYPE_BIGINT},
    {"DOUBLE", BRAID_TYPE_DOUBLE},       {"REAL", BRAID_TYPE_DOUBLE},           {"FLOAT", BRAID_TYPE_DOUBLE},
    {"TIMESTAMP", BRAID_TYPE_TIMESTAMP}, {"TIMESTAMPTZ", BRAID_TYPE_TIMESTAMP}, {"INTERVAL", BRAID_TYPE_INTERVAL},
    {"TEXT", BRAID_TYPE_TEXT},           {"VARCHAR", BRAID_TYPE_TEXT},          {"STRING", BRAID_TYPE_TEXT},
    {"BYTES", BRAID_TYPE_BYTES},         {"BYTEA", BRAID_TYPE_BYTES},           {"JSON", BRAID_TYPE_JSON},
    {"GEOMETRY", BRAID_TYPE_GEOMETRY},
};

const char *braid_type_name(braid_type type)
{
    for (size_t i = 0; i < BRAID_COUNT(names); i++)
        if (names[i].type == type)
            return names[i].name;
    return "NULL";
}

braid_type braid_type_named(const char *name)
{
    for (size_t i = 0; i < BRAID_COUNT(names); i++)
        if (braid_name_equal(names[i].name, name))
            return names[i].type;
    return BRAID_TYPE_NULL;
}

int braid_value_compare(braid_type type, braid_value a, braid_value b)
{
    if (a.is_null | b.is_null)
        return !b.is_null - !a.is_null;
    if (type == BRAID_TYPE_DOUBLE)
        return braid_real_compare(a.real, b.real);
    if (!braid_type_has_bytes(type))
        return (a.integer > b.integer) - (a.integer < b.integer);
    const size_t shared = BRAID_MIN(a.length, b.length);
    const int order = shared ? memcmp(a.bytes, b.bytes, shared) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}
