#include "server.h"

#include "tests/support/support.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_US = 20000, MOST_PAUSES = 3000 };

static struct {
    char folder[32]; ///< Short, since a socket's path must be.
    char programs[PATH_MAX];
    const struct passwd *user; ///< PostgreSQL refuses to run as root. NULL for anyone else.
    pid_t pid;
    PGconn *connection;
} server = {.folder = "/tmp/braid-postgres-XXXXXX"};

static void find_programs(void)
{
    glob_t found;
    if (glob("/usr/lib/postgresql/*/bin/initdb", 0, NULL, &found) != 0)
        stop_test("%s", "PostgreSQL is not installed: apt-get install postgresql");
    const char *newest = found.gl_pathv[found.gl_pathc - 1];
    (void)snprintf(server.programs, sizeof server.programs, "%.*s", (int)(strrchr(newest, '/') - newest), newest);
    globfree(&found);
}

static void choose_user(void)
{
    if (geteuid() != 0)
        return;
    server.user = getpwnam("postgres");
    if (!server.user)
        server.user = must(getpwnam("nobody"));
    assert_int_equal(chown(server.folder, server.user->pw_uid, server.user->pw_gid), 0);
}

static bool become_user(void)
{
    const struct passwd *user = server.user;
    return !user || (setgroups(0, NULL) == 0 && setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0);
}

/// Run one of PostgreSQL's programs in the folder. Only its failures reach standard error.
static pid_t spawn(const char **arguments)
{
    static char *const no_environment[] = {NULL};
    char path[PATH_MAX + 16];
    (void)snprintf(path, sizeof path, "%s/%s", server.programs, arguments[0]);
    const pid_t parent = getpid(), pid = fork();
    assert_true(pid >= 0);
    if (pid)
        return pid;
    arguments[0] = path; // PostgreSQL finds its other files from this.
    // A change of user clears the signal for the parent's death, so it is asked for afterwards.
    if (become_user() && prctl(PR_SET_PDEATHSIG, SIGQUIT) == 0 && getppid() == parent && chdir(server.folder) == 0 &&
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) >= 0)
        execve(path, (char *const *)arguments, no_environment);
    _exit(127);
}

static int remove_entry(const char *path, BRAID_UNUSED const struct stat *facts, BRAID_UNUSED int kind,
                        BRAID_UNUSED struct FTW *place)
{
    return remove(path);
}

static void stop(void)
{
    PQfinish(server.connection);
    if (server.pid && kill(server.pid, SIGQUIT) == 0)
        waitpid(server.pid, NULL, 0);
    nftw(server.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void make_cluster(void)
{
    int status;
    const char *arguments[] = {"initdb",          "--pgdata=data",   "--no-sync",        "--auth=trust",
                               "--username=test", "--encoding=UTF8", "--locale=C.UTF-8", NULL};
    const pid_t pid = spawn(arguments);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

static void connect_when_ready(void)
{
    const char *const keys[] = {"host", "port", "user", "dbname", "client_encoding", NULL};
    const char *const values[] = {server.folder, "5432", "test", "postgres", "UTF8", NULL};
    // An address in the environment would be used in place of the socket.
    unsetenv("PGHOSTADDR");
    unsetenv("PGSERVICE");
    for (int pauses = 0; pauses < MOST_PAUSES && PQpingParams(keys, values, 0) != PQPING_OK; pauses++) {
        if (waitpid(server.pid, NULL, WNOHANG)) {
            server.pid = 0;
            stop_test("%s", "PostgreSQL stopped as it started");
        }
        usleep(PAUSE_US);
    }
    server.connection = PQconnectdbParams(keys, values, 0);
    if (PQstatus(server.connection) != CONNECTION_OK)
        stop_test("%s", PQerrorMessage(server.connection));
}

PGconn *server_start(void)
{
    find_programs();
    must(mkdtemp(server.folder));
    assert_int_equal(atexit(stop), 0);
    choose_user();
    make_cluster();
    const char *arguments[] = {"postgres",
                               "-D",
                               "data",
                               "-k",
                               server.folder,
                               "--port=5432",
                               "--listen_addresses=",
                               "--fsync=off",
                               "--jit=off",
                               "--shared_buffers=16MB",
                               "--log_min_messages=panic",
                               NULL};
    server.pid = spawn(arguments);
    connect_when_ready();
    return server.connection;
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
