// The supervisor's life: it takes the folder, starts the workers, serves, and stops them in order.
#include "inside.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { FOLDER_PATIENCE_MS = 500, COLLECT_MS = 1000, EXIT_MS = 2000 };

static bool hosts_nothing(BRAID_UNUSED void *user, BRAID_UNUSED const char *name)
{
    return false;
}

// The supervisor runs no INSERT. That it has this says that the server is in a cluster.
static braid_status publish_nothing(BRAID_UNUSED void *user, const char *stream, BRAID_UNUSED const braid_value *rows,
                                    BRAID_UNUSED size_t count, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_STATE, "\"%s\" runs in a worker", stream);
}

static void on_failure(void *server, const braid_error *error)
{
    braid_log_failure(((braid_server *)server)->options.log, "supervisor", error);
}

static braid_status open_runtime(braid_server *server, braid_error *error)
{
    const braid_runtime_options options = {.mode = BRAID_EMBEDDED,
                                           .hosting = {.hosts = hosts_nothing,
                                                       .read_figures = braid_server_read_figures,
                                                       .list_choices = braid_server_list_choices,
                                                       .publish = server->options.cluster ? publish_nothing : NULL,
                                                       .user = server},
                                           .scheduler.cores = 1,
                                           .memory_limit_bytes = server->options.memory_bytes,
                                           .directory = server->options.folder,
                                           .on_failure = on_failure,
                                           .user = server};
    BRAID_TRY(braid_runtime_take_over(&options, FOLDER_PATIENCE_MS, &server->runtime, error));
    for (size_t i = 0; i < server->options.plugin_count; i++)
        BRAID_TRY(braid_runtime_load_plugin(server->runtime, server->options.plugins[i], error));
    return braid_runtime_resume(server->runtime, error);
}

// An entry's state is in the folder of the worker where it last ran, so it stays there whatever --processes says now.
static braid_status start(braid_server *server, braid_error *error)
{
    server->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    server->deaths = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(server->deaths, EPOLL_CTL_ADD, server->alarm, &(struct epoll_event){.events = EPOLLIN}) != 0)
        return braid_fail_system(error, "watch", "the workers");
    BRAID_TRY(braid_server_count_general_workers(server, error));
    BRAID_TRY(open_runtime(server, error));
    BRAID_TRY(braid_placement_new(server->runtime, NULL, 1, NULL, &server->placement, error));
    BRAID_TRY(braid_placement_restore(server->placement, server->options.folder, &server->saved_placement, error));
    BRAID_TRY(braid_runtime_open_ledger(server->runtime, error));
    BRAID_TRY(braid_server_place(server, NULL, error));
    BRAID_TRY(braid_server_settle(server, error));
    server->has_started = true;
    return BRAID_OK;
}

braid_status braid_server_new(braid_memory *memory, const braid_server_options *options, braid_server **out,
                              braid_error *error)
{
    braid_server *server = *out = BRAID_NEW(memory, braid_server, 1);
    if (!server)
        return braid_fail_memory(error);
    *server = (braid_server){.options = *options,
                             .memory = memory,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .report_lock = PTHREAD_MUTEX_INITIALIZER,
                             .edition = 1,
                             .amendment.memory = memory,
                             .saved_placement.memory = memory,
                             .following.lock = PTHREAD_MUTEX_INITIALIZER,
                             .listener = -1};
    const braid_status status = start(server, error);
    braid_error ignored;
    if (status != BRAID_OK) {
        (void)braid_server_close(server, &ignored);
        *out = NULL;
    }
    return status;
}

braid_status braid_server_set(braid_server *server, const char *key, const char *value, braid_error *error)
{
    BRAID_TRY(braid_runtime_set(server->runtime, key, value, error));
    BRAID_TRY(braid_server_draft_amendment(server, error));
    BRAID_TRY(braid_server_ratify(server, error));
    return braid_server_settle(server, error);
}

braid_status braid_server_open(braid_server *server, bool has_scripts, braid_error *error)
{
    BRAID_TRY(braid_runtime_finish_startup(server->runtime, error));
    if (has_scripts)
        BRAID_TRY(braid_server_place(server, NULL, error));
    server->is_open = true;
    braid_server_mend(server);
    BRAID_TRY(braid_server_start_keeper(server, error));
    BRAID_TRY(braid_server_start_following(server, error));
    return braid_socket_listen(server->options.folder, &server->listener, error);
}

void braid_server_run(braid_server *server)
{
    struct pollfd watched[] = {{server->listener, POLLIN, 0}, {server->alarm, POLLIN, 0}};
    while (!atomic_load(&server->interrupted)) {
        (void)poll(watched, BRAID_COUNT(watched), server->connections.count ? COLLECT_MS : -1);
        braid_server_accept(server);
    }
}

void braid_server_interrupt(braid_server *server)
{
    const int saved = errno;
    atomic_store(&server->interrupted, true);
    (void)eventfd_write(server->alarm, 1);
    errno = saved;
}

bool braid_server_pause(const braid_server *server, int duration_ms)
{
    return poll(&(struct pollfd){server->alarm, POLLIN, 0}, 1, duration_ms) > 0;
}

// A worker that has had a SIGTERM of its own may take no more orders, but has left its answer.
static braid_status stop_worker(braid_server *server, braid_process *process, braid_error *error)
{
    const int64_t leaving_ns = server->options.cluster ? braid_node_terms_patience_ns(&server->options.terms) : 0;
    braid_wait wait = {.deadline_ns = braid_patient_deadline_ns() + leaving_ns};
    braid_error failure;
    (void)braid_link_send(process->orders, &(braid_message){.kind = BRAID_ORDER_STOP, .id = BRAID_STOP_ID}, &failure);
    const braid_status status = braid_process_await(server, process, BRAID_STOP_ID, &wait, &failure);
    if (wait.is_answered)
        (void)poll(&(struct pollfd){process->death_watch, POLLIN, 0}, 1, EXIT_MS);
    (void)braid_process_stop(server, process);
    if (status == BRAID_OK)
        return BRAID_OK;
    return braid_fail(error, BRAID_ERR_IO, "the process \"%s\" was stopped without a last checkpoint: %s",
                      process->name,
                      wait.is_answered || status != BRAID_ERR_STATE ? failure.message : "its rows were held up");
}

// Upstream first, so that each has all the rows that the others have sent before it saves.
static braid_status stop_workers(braid_server *server, braid_error *error)
{
    braid_process *workers[BRAID_MAX_PROCESSES];
    braid_status first = BRAID_OK;
    braid_error later;
    (void)braid_server_bury_dead(server);
    for (size_t i = 0, count = braid_server_list_workers(server, workers); i < count; i++) {
        const braid_status status =
            workers[i]->pid ? stop_worker(server, workers[i], first == BRAID_OK ? error : &later) : BRAID_OK;
        first = first == BRAID_OK ? status : first;
    }
    return first;
}

braid_status braid_server_close(braid_server *server, braid_error *error)
{
    if (!server)
        return BRAID_OK;
    braid_server_interrupt(server);
    if (server->listener >= 0) {
        braid_socket_remove(server->options.folder);
        close(server->listener);
    }
    braid_server_hang_up(server);
    if (server->following.has_thread)
        pthread_join(server->following.thread, NULL);
    if (server->has_keeper)
        pthread_join(server->keeper, NULL);
    const braid_status status = server->placement ? stop_workers(server, error) : BRAID_OK;
    while (server->conduits.count)
        (void)braid_conduit_close(server, server->conduits.items[0], NULL);
    for (size_t i = 0; i < server->processes.count; i++)
        braid_process_free(server->processes.items[i]);
    braid_placement_free(server->placement);
    braid_runtime_free(server->runtime);
    braid_topology_fini(&server->topology);
    braid_glance_fini(&server->glance);
    braid_buffer_fini(&server->amendment);
    braid_buffer_fini(&server->saved_placement);
    braid_free(server->conduits.items);
    braid_free(server->processes.items);
    close(server->alarm);
    close(server->deaths);
    braid_free(server);
    return status;
}
