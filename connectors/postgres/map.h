/// Maps in PostGIS: a table that `braid map import` has made, or any that has a whole-number id and a geometry.
#pragma once

#include "tables.h"

/// The comment that marks an imported table, followed by the version of its layout.
#define BRAID_POSTGRES_MAP_MARK "Braid map, version "
#define BRAID_POSTGRES_MAP_VERSION "1"

/// A store or a writer.
typedef struct {
    const braid_map_request *request;
    braid_memory memory;
    braid_arena arena;
    braid_postgres server;
    braid_postgres_table table;
    braid_buffer text; ///< Parameters, or the rows of a COPY.

    braid_box bounds;
    const char *find_sql, *list_sql, *fetch_sql;
    const char *draft; ///< The table that a writer fills, which takes the other's place when it is committed.
} braid_postgres_map;

typedef braid_status braid_postgres_map_starter(braid_postgres_map *map, braid_error *error);

/// Make one, look its table up, and call `start`. After a failure there is nothing to close.
braid_status braid_postgres_map_new(const braid_map_request *request, braid_postgres_map_starter *start, void **out,
                                    braid_error *error);
void braid_postgres_map_close(void *store);

static inline bool braid_postgres_map_is_imported(const braid_postgres_map *map)
{
    return strncmp(map->table.comment, BRAID_POSTGRES_MAP_MARK, strlen(BRAID_POSTGRES_MAP_MARK)) == 0;
}

/// Write the three statements for its table, and measure its bounds.
braid_status braid_postgres_map_survey(braid_postgres_map *map, braid_error *error);

braid_status braid_postgres_map_create(const braid_map_request *request, void **writer, braid_error *error);
braid_status braid_postgres_map_add(void *writer, const braid_feature *feature, braid_error *error);
braid_status braid_postgres_map_commit(void *writer, braid_error *error);

extern const braid_map_store braid_postgres_map_store;
