/// What the tables that are read from PostgreSQL and the sinks that write to it share.
#pragma once

#include "tables.h"

#include <braid/plugin.h>

/// The first option of both.
enum { BRAID_POSTGRES_TABLE };

/// A connection, with the request's table and its columns found. It must not move.
typedef struct {
    const braid_connector_request *request;
    braid_memory memory;
    braid_arena arena;
    braid_postgres server;
    const char *table;              ///< Quoted.
    braid_postgres_column *columns; ///< For each of the request's.
} braid_postgres_link;

/// Give a zeroed struct of `size` bytes that starts with a link; and release it.
braid_status braid_postgres_link_open(const braid_connector_request *request, size_t size, void **out,
                                      braid_error *error);
void braid_postgres_link_close(braid_postgres_link *link, size_t size);

braid_connector_check braid_postgres_link_check;

extern const braid_connector_source braid_postgres_source;
extern const braid_connector_sink braid_postgres_sink;
