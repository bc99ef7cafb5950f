/// What the tests against PostGIS share. Each call fails the test if it fails, and its texts last until the end.
#pragma once

#include "server.h"
#include "tests/support/support.h"

#include <braid/braid.h>

/// Start the server, with PostGIS.
PGconn *postgis_start(void);

/// The caller clears the result.
PGresult *postgis_ask(PGconn *connection, const char *sql);

/// As `braid map import` does. `table` may be NULL.
braid_status import_map(const char *from, const char *to, const char *table, braid_error *error);

braid_engine *engine_with(const char *sql);

/// Run statements, and give their rows as "1|a\n".
const char *engine_rows(braid_engine *engine, const char *sql);

/// A callback that appends a row in that form to the braid_buffer at `user`.
void append_row(const braid_row *row, void *user);

double random_between(uint64_t *seed, double low, double high);
