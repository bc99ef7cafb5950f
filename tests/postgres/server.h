/// A PostgreSQL server of the test's own, in a temporary folder and on a Unix socket alone.
#pragma once

#include <libpq-fe.h>

/// Start it and connect, or fail the test. It is stopped at exit, and by the kernel if this process is killed.
PGconn *server_start(void);

/// Run statements, or fail the test.
void server_run(PGconn *connection, const char *sql);

/// Append CSV with a header to a table, or fail the test.
void server_copy(PGconn *connection, const char *table, const char *csv);
