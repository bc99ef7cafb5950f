// A worker, as the supervisor starts it, gives it orders and ends it.
#include "inside.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLICE_MS = 20, INHERITED = 3, FIRST_FREE_DESCRIPTOR = BRAID_ORDERS_DESCRIPTOR + INHERITED };

braid_process *braid_process_new(braid_server *server, const char *name)
{
    braid_process *process = BRAID_NEW(server->memory, braid_process, 1);
    if (!process)
        return NULL;
    (void)snprintf(process->name, sizeof process->name, "%s", name);
    process->id = ++server->next_id;
    process->death_watch = process->last_words = -1;
    process->report_arena.memory = server->memory;
    return process;
}

// ---- Starting

// What a worker inherits is moved above the numbers that it will have there, so that none overwrites another.
static int lift(int descriptor)
{
    const int lifted = fcntl(descriptor, F_DUPFD_CLOEXEC, FIRST_FREE_DESCRIPTOR);
    close(descriptor);
    return lifted;
}

static braid_status open_link(braid_server *server, braid_link **out, int *far_end, braid_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return braid_fail_system(error, "open a socket to", "a worker");
    *far_end = lift(ends[1]);
    return braid_link_new(server->memory, ends[0], out, error);
}

static braid_status spawn(braid_server *server, braid_process *process, braid_error *error)
{
    int inherited[INHERITED] = {-1, -1, process->last_words = lift(memfd_create("braid-last-words", MFD_CLOEXEC))};
    const braid_launch launch = {process->name, (char *[]){"braid", "worker", process->name, NULL}, inherited,
                                 INHERITED, BRAID_ORDERS_DESCRIPTOR};
    braid_link *reports = NULL;
    pid_t pid = 0;
    braid_status status = open_link(server, &process->orders, &inherited[0], error);
    if (status == BRAID_OK)
        status = open_link(server, &reports, &inherited[1], error);
    if (status == BRAID_OK)
        status = braid_program_launch(server->options.program, &launch, &pid, error);
    close(inherited[0]);
    close(inherited[1]);
    pthread_mutex_lock(&server->report_lock);
    process->pid = status == BRAID_OK ? pid : 0;
    process->reports = reports;
    process->restarts += process->has_run;
    pthread_mutex_unlock(&server->report_lock);
    return status;
}

// Any name will do for a process, but not for a folder.
static void spell_folder(const braid_server *server, const char *name, braid_buffer *out)
{
    braid_buffer_print(out, "%s/workers/", server->options.folder);
    for (; *name; name++) {
        if (braid_is_letter(*name) || braid_is_digit(*name) || strchr("_-", *name))
            braid_buffer_add_char(out, *name);
        else
            braid_buffer_print(out, "%%%02X", (unsigned char)*name);
    }
}

static braid_status begin(braid_server *server, braid_process *process, braid_error *error)
{
    braid_buffer folder = {.memory = server->memory}, plugins = folder;
    if (!process->is_select)
        spell_folder(server, process->name, &folder);
    for (size_t i = 0; i < server->options.plugin_count; i++)
        braid_list_add(&plugins, server->options.plugins[i]);
    const braid_message order = {.kind = BRAID_ORDER_BEGIN,
                                 .name = braid_span_of(process->name),
                                 .folder = braid_span_in(&folder),
                                 .text = braid_span_in(&plugins),
                                 .body = BRAID_SPAN_OF(process->posting)};
    const braid_status status =
        folder.failed || plugins.failed
            ? braid_fail_memory(error)
            : braid_process_call(server, process, order, &(braid_wait){.deadline_ns = BRAID_NO_DEADLINE}, error);
    braid_buffer_fini(&folder);
    braid_buffer_fini(&plugins);
    return status;
}

braid_status braid_process_start(braid_server *server, braid_process *process, braid_error *error)
{
    process->started_ns = braid_steady_clock_ns();
    process->owed_drain = process->edition = process->release_hash = 0;
    process->owes_checkpoint = false;
    process->is_held = true;
    BRAID_TRY(spawn(server, process, error));
    process->has_run = true;
    process->death_watch = braid_peer_watch(process->pid);
    (void)epoll_ctl(server->deaths, EPOLL_CTL_ADD, process->death_watch,
                    &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    BRAID_TRY(begin(server, process, error));
    return braid_process_join(server, process, error);
}

// ---- Ending

bool braid_process_has_died(const braid_process *process)
{
    siginfo_t found = {0};
    return process->pid && waitid(P_PID, (id_t)process->pid, &found, WEXITED | WNOHANG | WNOWAIT) == 0 && found.si_pid;
}

static int end(braid_process *process)
{
    int status = 0;
    if (process->pid) {
        kill(process->pid, SIGKILL);
        while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    braid_link_free(process->orders);
    braid_link_free(process->reports);
    close(process->death_watch);
    close(process->last_words);
    process->orders = process->reports = NULL;
    process->death_watch = process->last_words = -1;
    process->pid = 0;
    return status;
}

int braid_process_stop(braid_server *server, braid_process *process)
{
    pthread_mutex_lock(&server->report_lock);
    const int status = end(process);
    pthread_mutex_unlock(&server->report_lock);
    return status;
}

void braid_process_free(braid_process *process)
{
    if (!process)
        return;
    (void)end(process);
    braid_arena_fini(&process->report_arena);
    braid_free(process);
}

// ---- Orders

static braid_status fail_dead(const braid_process *process, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_IO, (braid_position){0}, "the process \"%s\" has died", process->name);
    braid_error_hint(error, process->is_select ? "A plug-in may have crashed, or memory run out."
                                               : "It is being started again; the server's log says more.");
    return BRAID_ERR_IO;
}

braid_status braid_process_fail_down(const braid_process *process, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_IO, "the process \"%s\" is down: %s", process->name, process->trouble.message);
}

static bool any_has_died(const braid_server *server)
{
    for (size_t i = 0; i < server->processes.count; i++)
        if (braid_process_has_died(server->processes.items[i]))
            return true;
    return false;
}

static braid_status check_patience(const braid_server *server, const braid_process *process, const braid_wait *wait,
                                   braid_error *error)
{
    if (braid_process_has_died(process))
        return fail_dead(process, error);
    if (wait->deadline_ns == BRAID_NO_DEADLINE && atomic_load(&server->interrupted))
        return braid_fail(error, BRAID_ERR_STATE, "the server is stopping");
    if (braid_steady_clock_ns() >= wait->deadline_ns || (wait->minds_deaths && any_has_died(server)))
        return braid_fail_held_up(error);
    return BRAID_OK;
}

static braid_status pass_on(const braid_server *server, const braid_process *process, const braid_message *part,
                            const braid_wait *wait, braid_error *error)
{
    if (wait->audience)
        return wait->audience->say(wait->audience->user, part, error);
    if (part->kind == BRAID_SAY_NOTICE)
        braid_log_print(server->options.log, "%s: %s", process->name, part->text.bytes);
    return BRAID_OK;
}

// A link that has failed is of no more use, so from then on the worker is dead in fact.
static braid_status lose(const braid_process *process, braid_error *error)
{
    siginfo_t ignored;
    kill(process->pid, SIGKILL);
    (void)waitid(P_PID, (id_t)process->pid, &ignored, WEXITED | WNOWAIT);
    return fail_dead(process, error);
}

braid_status braid_process_await(braid_server *server, braid_process *process, uint64_t order, braid_wait *wait,
                                 braid_error *error)
{
    const braid_caller *caller = wait->caller;
    for (braid_message part;;) {
        const bool has_hung_up = braid_link_drain(process->orders, SLICE_MS, error) != BRAID_OK;
        const int wait_ms = braid_link_backlog(process->orders) ? 0 : SLICE_MS;
        if (braid_link_receive(process->orders, wait_ms, &part, error) != BRAID_OK || (has_hung_up && !part.kind))
            return lose(process, error);
        if (part.kind == BRAID_SAY_DONE && part.id == process->owed_drain)
            process->owed_drain = 0;
        if (part.kind == BRAID_SAY_DONE && part.id == order) {
            wait->number = part.number;
            wait->is_answered = true;
            return braid_error_unpack(part.body, error);
        }
        if (part.kind && part.id == order)
            BRAID_TRY(pass_on(server, process, &part, wait, error));
        if (!part.kind)
            BRAID_TRY(check_patience(server, process, wait, error));
        if (caller && caller->keep_going && !caller->keep_going(caller->user))
            return braid_fail(error, BRAID_ERR_STATE, "the statement was cancelled");
    }
}

braid_status braid_process_call(braid_server *server, braid_process *process, braid_message order, braid_wait *wait,
                                braid_error *error)
{
    if (!process->pid)
        return braid_process_fail_down(process, error);
    order.id = ++process->last_order;
    const braid_status status = braid_link_send(process->orders, &order, error);
    wait->is_answered = status == BRAID_ERR_LIMIT;
    if (status != BRAID_OK)
        return wait->is_answered ? status : lose(process, error);
    return braid_process_await(server, process, order.id, wait, error);
}

// ---- The list

braid_process *braid_server_find_process(const braid_server *server, const char *name)
{
    for (size_t i = 0; name && i < server->processes.count; i++)
        if (!server->processes.items[i]->is_select && strcmp(server->processes.items[i]->name, name) == 0)
            return server->processes.items[i];
    return NULL;
}

braid_process *braid_server_find_host(const braid_server *server, size_t entry)
{
    return braid_server_find_process(server, braid_placement_host(server->placement, entry));
}

bool braid_server_add_process(braid_server *server, braid_process *process)
{
    pthread_mutex_lock(&server->report_lock);
    const bool is_added = braid_array_push(server->memory, &server->processes, process);
    pthread_mutex_unlock(&server->report_lock);
    return is_added;
}

void braid_server_remove_process(braid_server *server, const braid_process *process)
{
    size_t kept = 0;
    pthread_mutex_lock(&server->report_lock);
    for (size_t i = 0; i < server->processes.count; i++)
        if (server->processes.items[i] != process)
            server->processes.items[kept++] = server->processes.items[i];
    server->processes.count = kept;
    pthread_mutex_unlock(&server->report_lock);
}
