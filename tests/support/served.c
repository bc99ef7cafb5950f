#include "served.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t running[64];

// Test programs are built in the folder below the program's.
static _Noreturn void become_server(const char *folder)
{
    char self[PATH_MAX] = {0}, program[PATH_MAX], log[PATH_MAX];
    const bool is_found = readlink("/proc/self/exe", self, sizeof self - 1) > 0;
    (void)snprintf(program, sizeof program, "%s/../braid", dirname(self));
    (void)snprintf(log, sizeof log, "%s.log", folder);
    if (is_found && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        dup2(open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO) >= 0)
        execl(program, "braid", "serve", "--dir", folder, NULL);
    _exit(127);
}

static bool takes_connections(const char *folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    const bool connected = connect(probe, (const struct sockaddr *)&address, sizeof address) == 0;
    close(probe);
    return connected;
}

static pid_t *place_of(pid_t server)
{
    for (size_t i = 0; i < BRAID_COUNT(running); i++)
        if (running[i] == server)
            return &running[i];
    stop_test("there is no place for the server %d", server);
}

// This runs before the scratch folder is removed, having been registered after that.
static void stop_all(void)
{
    for (size_t i = 0; i < BRAID_COUNT(running); i++)
        if (running[i] > 0 && kill(running[i], SIGTERM) == 0)
            waitpid(running[i], NULL, 0);
}

pid_t served_start(const char *folder)
{
    static bool is_registered;
    if (getenv("BRAID_EMULATED")) {
        print_message("skipped: the emulator cannot start the server's processes\n");
        skip();
    }
    is_registered = is_registered || atexit(stop_all) == 0;
    const pid_t server = fork();
    assert_true(server >= 0);
    if (!server)
        become_server(folder);
    while (!takes_connections(folder)) {
        int status;
        if (waitpid(server, &status, WNOHANG) != 0)
            stop_test("the server in %s has ended with status %d", folder, status);
        usleep(2000);
    }
    return *place_of(0) = server;
}

void served_stop(pid_t server, int signal)
{
    int status = -1;
    *place_of(server) = 0;
    assert_true(kill(server, signal) == 0 && waitpid(server, &status, 0) == server);
    if (signal == SIGTERM)
        assert_int_equal(status, 0);
}

const char *served_new_folder(void)
{
    static unsigned count;
    char name[32];
    (void)snprintf(name, sizeof name, "home%u", ++count);
    return scratch_path(name);
}
