#include "connection.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>

void braid_postgres_fini(braid_postgres *server)
{
    PQfinish(server->connection);
    server->connection = NULL;
}

static void ignore_notice(void *user BRAID_UNUSED, const char *message BRAID_UNUSED)
{
}

static int first_line(const char *text)
{
    return (int)strcspn(text, "\n");
}

static braid_status lose(braid_postgres *server, const char *cause, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0}, "PostgreSQL is out of reach: %.*s", first_line(cause),
                    cause);
    braid_postgres_fini(server);
    return BRAID_ERR_STATE;
}

// libpq's own complaint would quote the URL, password and all.
braid_status braid_postgres_check_url(const char *url, braid_error *error)
{
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    PQconninfoFree(parsed);
    if (parsed)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the url is not one that PostgreSQL can read");
    braid_error_hint(error, "Write postgresql://user:password@host:port/database, with %%40 for an @ in a password.");
    return BRAID_ERR_INVALID;
}

// What the URL says overrides the settings before it. A server that is up and turns the first connection down has been
// given a wrong name or password; one that does so later is taken to be busy.
static braid_status connect_to(braid_postgres *server, braid_error *error)
{
    const char *const keys[] = {"connect_timeout",
                                "tcp_user_timeout",
                                "keepalives_idle",
                                "fallback_application_name",
                                "dbname",
                                "client_encoding",
                                NULL};
    const char *const values[] = {"5", "10000", "10", "braid", server->url, "UTF8", NULL};
    BRAID_TRY(braid_postgres_check_url(server->url, error));
    const bool was_up = !server->has_connected && PQpingParams(keys, values, true) == PQPING_OK;
    server->connection = PQconnectdbParams(keys, values, true);
    if (!server->connection)
        return braid_fail_memory(error);
    const char *cause = PQerrorMessage(server->connection);
    if (PQstatus(server->connection) == CONNECTION_OK) {
        PQsetNoticeProcessor(server->connection, ignore_notice, NULL);
        server->has_connected = true;
        return BRAID_OK;
    }
    if (!was_up)
        return lose(server, cause, error);
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "PostgreSQL refused: %.*s", first_line(cause), cause);
    braid_postgres_fini(server);
    return BRAID_ERR_DATA;
}

static braid_status await_result(braid_postgres *server, PGresult **out, braid_error *error)
{
    while (PQisBusy(server->connection)) {
        struct pollfd watched[] = {{PQsocket(server->connection), POLLIN, 0},
                                   {server->stop_descriptor ? *server->stop_descriptor : -1, POLLIN, 0}};
        const int ready = poll(watched, BRAID_COUNT(watched), server->timeout_ms);
        if (!ready || watched[1].revents || (ready < 0 && errno != EINTR))
            return lose(server, "it does not answer", error);
        if (!PQconsumeInput(server->connection))
            return lose(server, PQerrorMessage(server->connection), error);
    }
    *out = PQgetResult(server->connection);
    return BRAID_OK;
}

bool braid_postgres_is_of_class(const char *state, const char *const *classes)
{
    while (*classes && strncmp(state, *classes, 2) != 0)
        classes++;
    return *classes;
}

// These classes of SQLSTATE are about the server and not the statement: connections, deadlocks, resources and shutdown.
static braid_status judge(braid_postgres *server, const PGresult *result, braid_error *error)
{
    if (result && PQresultStatus(result) != PGRES_FATAL_ERROR)
        return BRAID_OK;
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !cause)
        return lose(server, PQerrorMessage(server->connection), error);
    if (braid_postgres_is_of_class(state, (const char *[]){"08", "40", "53", "57", NULL}))
        return lose(server, cause, error);
    (void)snprintf(server->refusal, sizeof server->refusal, "%s", state);
    return braid_fail(error, BRAID_ERR_DATA, "PostgreSQL refused: %.*s", first_line(cause), cause);
}

// A statement has one result and then NULL, unless it has begun a COPY.
static braid_status receive(braid_postgres *server, PGresult **out, braid_error *error)
{
    PGresult *result = NULL, *end = NULL;
    BRAID_TRY(await_result(server, &result, error));
    braid_status status = judge(server, result, error);
    if (server->connection && PQresultStatus(result) != PGRES_COPY_IN && await_result(server, &end, error) != BRAID_OK)
        status = BRAID_ERR_STATE;
    PQclear(end);
    if (out && status == BRAID_OK)
        *out = result;
    else
        PQclear(result);
    return status;
}

static braid_status ask_once(braid_postgres *server, const char *sql, const char *const *parameters, int count,
                             PGresult **out, braid_error *error)
{
    if (!server->connection)
        BRAID_TRY(connect_to(server, error));
    if (!PQsendQueryParams(server->connection, sql, count, NULL, parameters, NULL, NULL, true))
        return lose(server, PQerrorMessage(server->connection), error);
    return receive(server, out, error);
}

// A connection that has lain idle may have been closed by a server that is long since back.
braid_status braid_postgres_ask(braid_postgres *server, const char *sql, const char *const *parameters, int count,
                                PGresult **out, braid_error *error)
{
    const bool may_be_stale = server->connection && !server->needs_session;
    const braid_status status = ask_once(server, sql, parameters, count, out, error);
    return status == BRAID_ERR_STATE && may_be_stale ? ask_once(server, sql, parameters, count, out, error) : status;
}

braid_status braid_postgres_copy(braid_postgres *server, const char *bytes, size_t length, braid_error *error)
{
    if (PQputCopyData(server->connection, bytes, (int)length) == 1)
        return BRAID_OK;
    return lose(server, PQerrorMessage(server->connection), error);
}

braid_status braid_postgres_end_copy(braid_postgres *server, braid_error *error)
{
    if (PQputCopyEnd(server->connection, NULL) == 1)
        return receive(server, NULL, error);
    return lose(server, PQerrorMessage(server->connection), error);
}

braid_value braid_postgres_bytes(const PGresult *result, int row, int column)
{
    if (row >= PQntuples(result) || PQgetisnull(result, row, column))
        return braid_null();
    return braid_bytes(PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column));
}

int64_t braid_postgres_bigint(const PGresult *result, int row, int column)
{
    const braid_value cell = braid_postgres_bytes(result, row, column);
    uint64_t word = 0;
    if (cell.length == sizeof word)
        memcpy(&word, cell.bytes, sizeof word);
    return (int64_t)be64toh(word);
}

double braid_postgres_double(const PGresult *result, int row, int column)
{
    return braid_integer(braid_postgres_bigint(result, row, column)).real;
}
