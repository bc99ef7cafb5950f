// Schemas that outlast their message, and those of shared rings.
#include "wire.h"

bool braid_schema_share(braid_arena *arena, braid_schema schema, braid_schema *out)
{
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, schema.count + BRAID_SHARED_WIDTH);
    *out = (braid_schema){fields, schema.count + BRAID_SHARED_WIDTH};
    for (size_t i = 0; fields && i < out->count; i++)
        fields[i] = i < schema.count ? schema.fields[i] : (braid_field){"", BRAID_TYPE_BIGINT};
    return fields;
}

bool braid_schema_keep(braid_arena *arena, braid_schema schema, braid_schema *out)
{
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, schema.count + 1);
    *out = (braid_schema){fields, schema.count};
    for (size_t i = 0; fields && i < schema.count; i++) {
        fields[i] = (braid_field){braid_arena_print(arena, "%s", schema.fields[i].name), schema.fields[i].type};
        if (!fields[i].name)
            return false;
    }
    return fields;
}
