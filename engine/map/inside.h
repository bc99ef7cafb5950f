/// Maps, as the rest of the engine sees them. It is a part of "../inside.h".
#pragma once

#include "../rewrite/inside.h"

/// Give an entry its atlas, as its CREATE MAP describes it.
braid_status braid_map_make(braid_entry *entry, const braid_sql_statement *create, braid_error *error);

/// Whether another CREATE MAP reads the same store as the one that made the entry.
bool braid_map_keeps_store(const braid_entry *entry, const braid_sql_statement *create);

braid_status braid_run_show_maps(const braid_statement *statement);

/// The store for a URL, with the fields that its author did not know set to zero.
braid_status braid_map_find_store(braid_runtime *runtime, const char *url, braid_map_store *out, braid_error *error);
