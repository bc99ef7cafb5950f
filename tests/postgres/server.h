/// The tests' connection to their own PostgreSQL server.
#pragma once

#include "cluster.h"

#include <libpq-fe.h>

/// Start it, or start it again, and connect; or fail the test. An earlier connection is closed.
PGconn *server_start(void);

/// Run statements, or fail the test.
void server_run(PGconn *connection, const char *sql);

/// Append CSV with a header to a table, or fail the test.
void server_copy(PGconn *connection, const char *table, const char *csv);
