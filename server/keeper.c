// Noticing that a worker has died, finding whose fault it was, and starting it again.
#include "inside.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)
#define FORGIVEN_NS (600 * SECOND_NS)

enum { MOST_CRASHES = 3, LONGEST_DOUBLING = 8, FIRST_DELAY_MS = 40, LOOK_MS = 1000 };

// One that has had a fair run is started again at once. Otherwise the delay doubles, up to ten seconds.
static void schedule(braid_process *process, bool is_false_start)
{
    process->false_starts = is_false_start ? process->false_starts + 1 : 0;
    const int64_t delay_ms =
        process->false_starts > 1 ? FIRST_DELAY_MS << BRAID_MIN(process->false_starts - 2, LONGEST_DOUBLING) : 0;
    process->retry_ns = braid_steady_clock_ns() + delay_ms * 1000 * 1000;
}

static void note_trouble(braid_server *server, braid_process *process, const braid_error *why)
{
    pthread_mutex_lock(&server->report_lock);
    process->trouble = *why;
    pthread_mutex_unlock(&server->report_lock);
}

void braid_server_give_up_on(braid_server *server, braid_process *process, const braid_error *why)
{
    (void)braid_process_stop(server, process);
    note_trouble(server, process, why);
    schedule(process, true);
    if (server->is_open)
        braid_log_failure(server->options.log, process->name, why);
}

static void blame(braid_server *server, size_t entry)
{
    braid_berth *place = &server->placement->places[entry];
    const char *name = server->placement->outlines.items[entry].name;
    const int64_t now_ns = braid_steady_clock_ns();
    place->crashes = now_ns - place->crashed_ns > FORGIVEN_NS ? 1 : place->crashes + 1;
    place->crashed_ns = now_ns;
    if (place->crashes < MOST_CRASHES)
        return;
    pthread_mutex_lock(&server->report_lock);
    place->is_set_aside = true;
    pthread_mutex_unlock(&server->report_lock);
    braid_server_outdate_workers(server);
    (void)braid_fail(&server->last_failure, BRAID_ERR_STATE,
                     "the query \"%s\" has crashed its process %d times, and is set aside", name, MOST_CRASHES);
    braid_error_hint(&server->last_failure, "Mend it with CREATE OR REPLACE, or try it again with RESUME QUERY.");
    server->failures++;
    braid_log_failure(server->options.log, "supervisor", &server->last_failure);
}

// With no last words, the suspects are the queries that have asked for that process.
static void blame_suspects(braid_server *server, const braid_process *process, const char *culprit)
{
    const braid_placement *placement = server->placement;
    for (size_t i = 0; i < placement->outlines.count; i++) {
        const braid_outline *outline = &placement->outlines.items[i];
        const char *host = braid_placement_host(placement, i);
        if (outline->kind == BRAID_SQL_QUERY && host && strcmp(host, process->name) == 0 &&
            (*culprit ? braid_name_equal(culprit, outline->name) : placement->places[i].is_asked))
            blame(server, i);
    }
}

static void bury(braid_server *server, braid_process *process)
{
    char culprit[256] = "";
    if (pread(process->last_words, culprit, sizeof culprit - 1, 0) < 0)
        *culprit = '\0';
    const int status = braid_process_stop(server, process);
    const bool was_ended = WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : !WEXITSTATUS(status);
    braid_log_print(server->options.log, "%s: %s %d%s%s%s", process->name,
                    WIFSIGNALED(status) ? "died of signal" : "exited with status",
                    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), *culprit ? " in the query \"" : "",
                    culprit, *culprit ? "\"" : "");
    braid_conduits_orphan(server, process);
    if (process->is_select)
        return;
    if (!was_ended)
        blame_suspects(server, process, culprit);
    note_trouble(server, process, &(braid_error){.message = "it has died, and is about to be started again"});
    schedule(process, !was_ended && braid_steady_clock_ns() - process->started_ns < SECOND_NS);
}

bool braid_server_bury_dead(braid_server *server)
{
    bool is_due = false;
    for (size_t i = 0; i < server->processes.count; i++) {
        braid_process *process = server->processes.items[i];
        if (braid_process_has_died(process))
            bury(server, process);
        is_due |= !process->pid && !process->is_select && braid_steady_clock_ns() >= process->retry_ns;
    }
    return is_due && !atomic_load(&server->interrupted);
}

// A worker may be down without this thread having been woken, so it looks now and then.
static int time_to_next_start_ms(const braid_server *server)
{
    int64_t wait_ms = LOOK_MS;
    for (size_t i = 0; i < server->processes.count; i++) {
        const braid_process *process = server->processes.items[i];
        if (!process->pid && !process->is_select)
            wait_ms = BRAID_MIN(wait_ms, (process->retry_ns - braid_steady_clock_ns()) / 1000 / 1000 + 1);
    }
    return (int)BRAID_MAX(wait_ms, 0);
}

static void *keep(void *user)
{
    braid_server *server = user;
    for (int wait_ms = 0; !atomic_load(&server->interrupted);) {
        struct epoll_event ignored;
        braid_error error;
        (void)epoll_wait(server->deaths, &ignored, 1, wait_ms);
        wait_ms = 0;
        braid_server_mind_memory(server);
        if (braid_server_enter(server, braid_steady_clock_ns() + SECOND_NS, &error) != BRAID_OK)
            continue;
        wait_ms = time_to_next_start_ms(server);
        braid_server_leave(server);
    }
    return NULL;
}

braid_status braid_server_start_keeper(braid_server *server, braid_error *error)
{
    BRAID_TRY(braid_thread_start(&server->keeper, "braid-keeper", keep, server, error));
    server->has_keeper = true;
    return BRAID_OK;
}
