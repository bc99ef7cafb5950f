/// A connection to PostgreSQL that makes itself again when it is lost.
///
/// Calls give BRAID_ERR_STATE when the server is out of reach or cannot serve for now, and BRAID_ERR_DATA when it
/// refuses. No message shows the URL. They block, though not for ever, so keep them off the workers.
#pragma once

#include "base/base.h"

#include <libpq-fe.h>

/// `(braid_postgres){.url = url, .timeout_ms = ms}` is one that has not connected yet. Threads: one at a time.
typedef struct {
    const char *url;
    int timeout_ms; ///< A server that is silent for this long is taken to be gone.
    PGconn *connection;
    bool has_connected;
    bool needs_session;         ///< It holds a transaction or settings, so nothing is repeated on a new connection.
    const int *stop_descriptor; ///< May be NULL. While it is readable, no answer is waited for.
    char refusal[6];            ///< The SQLSTATE of the last statement that was refused.
} braid_postgres;

void braid_postgres_fini(braid_postgres *server);

/// Refuse, without quoting it, a URL that libpq cannot read.
braid_status braid_postgres_check_url(const char *url, braid_error *error);

/// Run one statement with `count` parameters, which are text. `*out` is in binary form, and is the caller's to
/// PQclear() if this succeeds. `out` may be NULL.
braid_status braid_postgres_ask(braid_postgres *server, const char *sql, const char *const *parameters, int count,
                                PGresult **out, braid_error *error);

/// Whether an SQLSTATE starts with one of the `classes`, which end with NULL.
bool braid_postgres_is_of_class(const char *state, const char *const *classes);

/// Send part of a COPY FROM STDIN that has been asked for; and end it.
braid_status braid_postgres_copy(braid_postgres *server, const char *bytes, size_t length, braid_error *error);
braid_status braid_postgres_end_copy(braid_postgres *server, braid_error *error);

/// Cells of a binary result. As a number, NULL is zero.
braid_value braid_postgres_bytes(const PGresult *result, int row, int column);
int64_t braid_postgres_bigint(const PGresult *result, int row, int column);
double braid_postgres_double(const PGresult *result, int row, int column);
