/// What the files that read and write triples share.
#pragma once

#include "node.h"

#define BRAID_NAME_PROPERTY BRAID_NS "name"
#define BRAID_POSITION_PROPERTY BRAID_NS "position"
#define BRAID_QUERY_PROPERTY BRAID_NS "query"

/// Of a query's braid_settings, and those that any node may have.
extern const braid_property braid_settings_properties[], braid_common_properties[];

/// Add an entry at a position, from 1, to the list that `property` holds, and give its IRI. NULL if memory ran out.
const char *braid_add_entry(braid_graph *edit, braid_arena *arena, const char *subject, const char *property,
                            size_t position);

/// Whether an IRI is in the braid: vocabulary.
static inline bool braid_is_ours(const braid_term *term)
{
    return term->kind == BRAID_TERM_IRI && strncmp(term->text, BRAID_NS, strlen(BRAID_NS)) == 0;
}

static inline const char *braid_local_name(const char *iri)
{
    return iri + strlen(BRAID_NS);
}
