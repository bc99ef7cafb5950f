#include "server.h"

#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>

static PGconn *current;

static void disconnect(void)
{
    PQfinish(current);
}

PGconn *server_start(void)
{
    const char *failure = cluster_start();
    if (failure)
        stop_test("%s", failure);
    if (!current)
        assert_int_equal(atexit(disconnect), 0);
    disconnect();
    current = PQconnectdb(cluster_url());
    if (PQstatus(current) != CONNECTION_OK)
        stop_test("%s", PQerrorMessage(current));
    return current;
}

static void expect(PGresult *result, ExecStatusType status, const char *sql)
{
    if (PQresultStatus(result) != status)
        stop_test("%s\n%s", sql, PQresultErrorMessage(result));
    PQclear(result);
}

void server_run(PGconn *connection, const char *sql)
{
    expect(PQexec(connection, sql), PGRES_COMMAND_OK, sql);
}

void server_copy(PGconn *connection, const char *table, const char *csv)
{
    char sql[128];
    (void)snprintf(sql, sizeof sql, "COPY %s FROM STDIN (FORMAT csv, HEADER)", table);
    expect(PQexec(connection, sql), PGRES_COPY_IN, sql);
    assert_int_equal(PQputCopyData(connection, csv, (int)strlen(csv)), 1);
    assert_int_equal(PQputCopyEnd(connection, NULL), 1);
    expect(PQgetResult(connection), PGRES_COMMAND_OK, sql);
    assert_null(PQgetResult(connection));
}
