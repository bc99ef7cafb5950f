// The supervisor's side of --http. It keeps the listening socket, so requests wait while the process is replaced.
#include "../orders.h"
#include "inside.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { START_MS = 10 * 1000, EXIT_MS = 5 * 1000, PAUSE_MS = 1000 };

struct braid_http {
    braid_memory *memory;
    const braid_server_options *options;
    const char *address;
    braid_http_terms terms;
    int listener, stop;
    pid_t pid;
    braid_link *link; // The process's standard input. Either side ends when it hangs up.
    pthread_t thread;
    bool has_thread;
};

static braid_status spawn(braid_http *self, braid_error *error)
{
    int ends[2];
    const braid_launch launch = {"http", (char *[]){"braid", "http", NULL}, &ends[1], 1, STDIN_FILENO};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return braid_fail_system(error, "open a socket to", "the HTTP process");
    braid_status status = braid_link_new(self->memory, ends[0], &self->link, error);
    if (status == BRAID_OK)
        status = braid_program_launch(self->options->program, &launch, &self->pid, error);
    close(ends[1]);
    return status;
}

static braid_status begin(braid_http *self, braid_error *error)
{
    braid_message message = {.kind = BRAID_FIRST_PRIVATE_KIND,
                             .name = braid_span_of(self->address),
                             .folder = braid_span_of(self->options->folder),
                             .body = BRAID_SPAN_OF(self->terms),
                             .descriptors = {self->listener},
                             .descriptor_count = 1};
    BRAID_TRY(spawn(self, error));
    BRAID_TRY(braid_link_send(self->link, &message, error));
    BRAID_TRY(braid_link_receive(self->link, START_MS, &message, error));
    if (!message.kind)
        return braid_fail(error, BRAID_ERR_IO, "the HTTP process has not started in time");
    return braid_error_unpack(message.body, error);
}

static bool has_stirred(int descriptor, int timeout_ms)
{
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, timeout_ms) > 0;
}

static void end(braid_http *self)
{
    if (self->link)
        shutdown(braid_link_socket(self->link), SHUT_WR);
    if (self->pid && !(self->link && has_stirred(braid_link_socket(self->link), EXIT_MS)))
        kill(self->pid, SIGKILL);
    if (self->pid)
        waitpid(self->pid, NULL, 0);
    braid_link_free(self->link);
    self->link = NULL;
    self->pid = 0;
}

static void *keep(void *user)
{
    braid_http *self = user;
    for (;;) {
        struct pollfd watched[] = {{self->stop, POLLIN, 0}, {braid_link_socket(self->link), POLLIN, 0}};
        braid_error error;
        if (poll(watched, BRAID_COUNT(watched), -1) > 0 && watched[0].revents)
            return NULL;
        if (!watched[1].revents)
            continue;
        self->options->log("the HTTP process has died, and is started again");
        for (end(self); !has_stirred(self->stop, PAUSE_MS) && begin(self, &error) != BRAID_OK; end(self))
            self->options->log(error.message);
        if (!self->link)
            return NULL;
    }
}

// The token itself stays out of the log, and out of any URL.
static braid_status open_door(braid_http *self, braid_buffer *line, braid_error *error)
{
    braid_buffer_add_string(line, "the console is at ");
    BRAID_TRY(braid_http_listen(self->address, &self->listener, &self->terms.is_loopback, line, error));
    BRAID_TRY(braid_secret_load(self->options->folder, &self->terms.token, error));
    self->stop = eventfd(0, EFD_CLOEXEC);
    if (self->stop < 0)
        return braid_fail_system(error, "watch", "the HTTP process");
    BRAID_TRY(begin(self, error));
    BRAID_TRY(braid_thread_start(&self->thread, "braid-porter", keep, self, error));
    self->has_thread = true;
    braid_buffer_print(line, " and asks for the token in %s/token", self->options->folder);
    self->options->log(braid_buffer_string(line));
    if (!self->terms.is_loopback)
        self->options->log(
            "other machines can reach it, and HTTP is not encrypted: the token is as safe as the network");
    return BRAID_OK;
}

braid_status braid_http_start(braid_memory *memory, const braid_server_options *options, const char *address,
                              braid_http **out, braid_error *error)
{
    braid_buffer line = {.memory = memory};
    *out = BRAID_NEW(memory, braid_http, 1);
    if (!*out)
        return braid_fail_memory(error);
    **out = (braid_http){.memory = memory, .options = options, .address = address, .listener = -1, .stop = -1};
    const braid_status status = open_door(*out, &line, error);
    braid_buffer_fini(&line);
    if (status != BRAID_OK) {
        braid_http_stop(*out);
        *out = NULL;
    }
    return status;
}

void braid_http_stop(braid_http *http)
{
    if (!http)
        return;
    if (http->has_thread) {
        (void)eventfd_write(http->stop, 1);
        pthread_join(http->thread, NULL);
    }
    end(http);
    close(http->listener);
    close(http->stop);
    braid_free(http);
}
