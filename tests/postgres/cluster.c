#include "cluster.h"

#include "base/base.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <libpq-fe.h>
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
    char programs[PATH_MAX], url[160];
    const struct passwd *user; ///< PostgreSQL refuses to run as root. NULL for anyone else.
    pid_t pid;
} server = {.folder = "/tmp/braid-postgres-XXXXXX"};

static bool find_programs(void)
{
    glob_t found;
    if (glob("/usr/lib/postgresql/*/bin/initdb", 0, NULL, &found) != 0)
        return false;
    const char *newest = found.gl_pathv[found.gl_pathc - 1];
    (void)snprintf(server.programs, sizeof server.programs, "%.*s", (int)(strrchr(newest, '/') - newest), newest);
    globfree(&found);
    return true;
}

static bool choose_user(void)
{
    if (geteuid() != 0)
        return true;
    server.user = getpwnam("postgres");
    if (!server.user)
        server.user = getpwnam("nobody");
    return server.user && chown(server.folder, server.user->pw_uid, server.user->pw_gid) == 0;
}

static bool become_user(void)
{
    const struct passwd *user = server.user;
    return !user || (setgroups(0, NULL) == 0 && setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0);
}

/// Run one of PostgreSQL's programs in the folder. Only its failures reach standard error. Returns 0 if it cannot.
static pid_t spawn(const char **arguments)
{
    static char *const no_environment[] = {NULL};
    char path[PATH_MAX + 16];
    (void)snprintf(path, sizeof path, "%s/%s", server.programs, arguments[0]);
    const pid_t parent = getpid(), pid = fork();
    if (pid)
        return BRAID_MAX(pid, 0);
    arguments[0] = path; // PostgreSQL finds its other files from this.
    // A change of user clears the signal for the parent's death, so it is asked for afterwards.
    if (become_user() && prctl(PR_SET_PDEATHSIG, SIGQUIT) == 0 && getppid() == parent && chdir(server.folder) == 0 &&
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) >= 0)
        execve(path, (char *const *)arguments, no_environment);
    _exit(127);
}

void cluster_stop(void)
{
    if (server.pid && kill(server.pid, SIGQUIT) == 0)
        waitpid(server.pid, NULL, 0);
    server.pid = 0;
}

static int remove_entry(const char *path, BRAID_UNUSED const struct stat *facts, BRAID_UNUSED int kind,
                        BRAID_UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_cluster(void)
{
    cluster_stop();
    nftw(server.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static const char *make_cluster(void)
{
    const char *arguments[] = {"initdb",          "--pgdata=data",   "--no-sync",        "--auth=trust",
                               "--username=test", "--encoding=UTF8", "--locale=C.UTF-8", NULL};
    if (!find_programs())
        return "PostgreSQL is not installed: apt-get install postgresql";
    if (!mkdtemp(server.folder) || atexit(remove_cluster) != 0 || !choose_user())
        return "there is no folder for PostgreSQL";
    int status;
    const pid_t pid = spawn(arguments);
    if (!pid || waitpid(pid, &status, 0) != pid || status != 0)
        return "initdb failed";
    (void)snprintf(server.url, sizeof server.url,
                   "postgresql:///postgres?host=%s&port=5432&user=test&client_encoding=UTF8", server.folder);
    // An address in the environment would be used in place of the socket.
    unsetenv("PGHOSTADDR");
    unsetenv("PGSERVICE");
    return NULL;
}

static const char *await_answer(void)
{
    for (int pauses = 0; server.pid && pauses < MOST_PAUSES; pauses++) {
        if (PQping(server.url) == PQPING_OK)
            return NULL;
        if (waitpid(server.pid, NULL, WNOHANG))
            server.pid = 0;
        usleep(PAUSE_US);
    }
    return "PostgreSQL did not start";
}

const char *cluster_start(void)
{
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
    const char *failure = server.url[0] ? NULL : make_cluster();
    if (!failure && !server.pid)
        server.pid = spawn(arguments);
    return failure ? failure : await_answer();
}

const char *cluster_url(void)
{
    return server.url;
}
