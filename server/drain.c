// Running all the rows that have been published, so that what comes next acts after them.
#include "inside.h"

#include <time.h>

enum { FLUSH_TURN_NS = 250 * 1000 * 1000, FLUSH_PAUSE_NS = 2 * 1000 * 1000 };

braid_status braid_fail_held_up(braid_error *error)
{
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0},
                    "the request could not get through in 10 seconds, for the rows are held up");
    braid_error_hint(error, "Nothing has changed. \"braid status\" shows what they wait for.");
    return BRAID_ERR_STATE;
}

// A home reaches all that those downstream of it reach, and them too.
size_t braid_server_list_workers(const braid_server *server, braid_process **out)
{
    const braid_placement *placement = server->placement;
    size_t count = 0;
    for (int reach = (int)placement->home_count - 1; reach >= 0; reach--) {
        for (size_t home = 0; home < placement->home_count; home++) {
            braid_process *process = braid_server_find_process(server, placement->homes[home]);
            if (process && __builtin_popcountll(placement->reaches[home]) == reach)
                out[count++] = process;
        }
    }
    return count;
}

static braid_status take_answer(braid_server *server, const braid_wait *wait, braid_status status,
                                const braid_error *error)
{
    if (wait->is_answered && status != BRAID_OK) {
        server->last_failure = *error;
        server->failures++;
    }
    return wait->is_answered ? BRAID_OK : BRAID_ERR_STATE;
}

// A worker that is held up is not given a second drain before it has finished the first.
static braid_status drain_one(braid_server *server, braid_process *process, braid_drain *drain)
{
    braid_wait wait = {.deadline_ns = drain->deadline_ns, .minds_deaths = true};
    braid_error error;
    if (!process->pid)
        return BRAID_OK;
    if (process->owed_drain)
        BRAID_TRY(take_answer(server, &wait, braid_process_await(server, process, process->owed_drain, &wait, &error),
                              &error));
    wait.is_answered = false;
    process->is_held |= drain->holds;
    const braid_message order = {
        .kind = BRAID_ORDER_DRAIN, .name = braid_span_of(drain->name), .flags = drain->holds ? BRAID_DRAIN_HOLDS : 0};
    const braid_status status = braid_process_call(server, process, order, &wait, &error);
    process->owed_drain = wait.is_answered ? 0 : process->last_order;
    drain->is_reading |= (wait.number & BRAID_DRAIN_IS_READING) != 0;
    drain->is_held_up = wait.number & BRAID_DRAIN_IS_HELD_UP;
    return drain->is_held_up ? BRAID_ERR_STATE : take_answer(server, &wait, status, &error);
}

static bool feeds(braid_server *server, const braid_process *process, const char *host)
{
    const int from = braid_placement_home(server->placement, process->name);
    const int to = braid_placement_home(server->placement, host);
    return from == to || server->placement->reaches[from] >> to & 1;
}

static bool rejects_cross(const braid_server *server)
{
    for (size_t i = 0; server->processes.count > 1 && i < server->conduits.count; i++)
        if (server->conduits.items[i]->kind == BRAID_CHANNEL_REJECTS)
            return true;
    return false;
}

static braid_status drain_round(braid_server *server, braid_drain *drain)
{
    braid_process *workers[BRAID_MAX_PROCESSES];
    const size_t count = braid_server_list_workers(server, workers);
    for (size_t i = 0; i < count; i++)
        if (!drain->host || feeds(server, workers[i], drain->host))
            BRAID_TRY(drain_one(server, workers[i], drain));
    for (size_t i = 0; !drain->host && i < server->processes.count; i++)
        if (server->processes.items[i]->is_select)
            BRAID_TRY(drain_one(server, server->processes.items[i], drain));
    return BRAID_OK;
}

// Rejects may go against the flow, and then take a second round.
static braid_status drain_all(braid_server *server, braid_drain *drain)
{
    for (int rounds = 1 + rejects_cross(server); rounds; rounds--)
        BRAID_TRY(drain_round(server, drain));
    return BRAID_OK;
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = FLUSH_PAUSE_NS}, NULL);
}

braid_status braid_server_drain(braid_server *server, braid_drain *drain, braid_error *error)
{
    while (drain_all(server, drain) != BRAID_OK) {
        if (braid_server_bury_dead(server))
            braid_server_mend(server);
        if (braid_steady_clock_ns() >= drain->deadline_ns)
            return braid_fail_held_up(error);
        if (drain->is_held_up)
            pause_briefly();
    }
    atomic_store(&server->reports_are_old, true);
    return BRAID_OK;
}

static braid_status check_none_is_down(const braid_server *server, braid_error *error)
{
    for (size_t i = 0; i < server->processes.count; i++) {
        const braid_process *process = server->processes.items[i];
        if (!process->pid && !process->is_select && process->trouble.status != BRAID_OK)
            return braid_process_fail_down(process, error);
    }
    return BRAID_OK;
}

static bool any_is_awaited(const braid_server *server)
{
    for (size_t i = 0; i < server->processes.count; i++)
        if (!server->processes.items[i]->pid && !server->processes.items[i]->is_select)
            return true;
    return false;
}

// The lock is taken for a turn at a time, so that others get theirs. Turns grow, in case a drain is merely slow.
static braid_status try_flush(braid_server *server, const char *name, bool awaits_files, int64_t *turn_ns,
                              bool *is_done, braid_error *error)
{
    braid_drain drain = {.deadline_ns = braid_steady_clock_ns() + *turn_ns, .name = name};
    if (braid_server_enter(server, drain.deadline_ns, error) != BRAID_OK)
        return BRAID_OK;
    const bool is_drained = braid_server_drain(server, &drain, error) == BRAID_OK;
    if (!is_drained)
        *turn_ns = drain.is_held_up ? FLUSH_PAUSE_NS : BRAID_MIN(*turn_ns * 2, BRAID_PATIENCE_NS / 2);
    *is_done = is_drained && !(awaits_files && drain.is_reading) && !any_is_awaited(server);
    const braid_status status = check_none_is_down(server, error);
    braid_server_leave(server);
    return status;
}

braid_status braid_session_flush(braid_session *session, const char *name, bool awaits_files, braid_error *error)
{
    const braid_caller *caller = &session->caller;
    int64_t turn_ns = FLUSH_TURN_NS;
    for (bool is_done = false;;) {
        BRAID_TRY(try_flush(session->server, name, awaits_files, &turn_ns, &is_done, error));
        if (is_done)
            return BRAID_OK;
        if (atomic_load(&session->server->interrupted) || (caller->keep_going && !caller->keep_going(caller->user)))
            return braid_fail(error, BRAID_ERR_STATE, "the wait for the rows was cut short");
        pause_briefly();
    }
}
