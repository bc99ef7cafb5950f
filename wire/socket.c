// A server's socket, in its folder.
#include "wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const char socket_name[] = "socket";

// An address holds 108 bytes, so a longer path goes by way of the open folder.
static struct sockaddr_un address_in(const char *folder, int opened)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t room = sizeof address.sun_path;
    if ((size_t)snprintf(address.sun_path, room, "%s/%s", folder, socket_name) >= room)
        (void)snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", opened, socket_name);
    return address;
}

// Nobody can connect before listen(), so the mode is right from the start.
static bool listen_at(int socket, int folder, const struct sockaddr_un *address)
{
    return (unlinkat(folder, socket_name, 0) == 0 || errno == ENOENT) &&
           bind(socket, (const struct sockaddr *)address, sizeof *address) == 0 &&
           fchmodat(folder, socket_name, S_IRUSR | S_IWUSR, 0) == 0 && listen(socket, SOMAXCONN) == 0;
}

static bool connect_to(int socket, BRAID_UNUSED int folder, const struct sockaddr_un *address)
{
    return connect(socket, (const struct sockaddr *)address, sizeof *address) == 0;
}

// -1 on failure, with the cause in errno.
static int open_socket(const char *folder, bool (*attach)(int socket, int folder, const struct sockaddr_un *address))
{
    const int opened = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return -1;
    const struct sockaddr_un address = address_in(folder, opened);
    const int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const bool attached = made >= 0 && attach(made, opened, &address);
    const int cause = errno;
    if (made >= 0 && !attached)
        close(made);
    close(opened);
    errno = cause;
    return attached ? made : -1;
}

braid_status braid_socket_listen(const char *folder, int *out, braid_error *error)
{
    *out = open_socket(folder, listen_at);
    return *out < 0 ? braid_fail_system(error, "make a socket in", folder) : BRAID_OK;
}

void braid_socket_remove(const char *folder)
{
    const int opened = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return;
    unlinkat(opened, socket_name, 0);
    close(opened);
}

braid_status braid_socket_connect(const char *folder, int *out, braid_error *error)
{
    *out = open_socket(folder, connect_to);
    if (*out >= 0)
        return BRAID_OK;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return braid_fail_system(error, "reach the server in", folder);
    braid_error_set(error, BRAID_ERR_IO, (braid_position){0}, "no server is running in \"%s\"", folder);
    braid_error_hint(error, "Start one with \"braid serve\", or name its folder with --dir or BRAID_DIR.");
    return BRAID_ERR_IO;
}

braid_status braid_default_folder(braid_buffer *out, braid_error *error)
{
    static const struct {
        const char *variable, *rest;
    } places[] = {{"BRAID_DIR", ""}, {"XDG_STATE_HOME", "/braid"}, {"HOME", "/.local/state/braid"}};
    for (size_t i = 0; i < BRAID_COUNT(places); i++) {
        const char *value = getenv(places[i].variable);
        if (value && *value) {
            braid_buffer_print(out, "%s%s", value, places[i].rest);
            return out->failed ? braid_fail_memory(error) : BRAID_OK;
        }
    }
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "there is no default folder, since HOME is not set");
    braid_error_hint(error, "Name one with --dir or BRAID_DIR.");
    return BRAID_ERR_INVALID;
}
