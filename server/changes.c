// Changes to the catalog. The supervisor makes each, and hands it to the workers as an amendment. Those that follow one
// another in a script are a *run*: they share the lock, one drain, and one wait for the disk.
#include "inside.h"

// Rows and other clients wait no longer than a run takes. A run goes on for longer if the end of the last took long, as
// a large checkpoint does, so that most of the time goes to the statements.
enum { USUAL_RUN_NS = 250 * 1000 * 1000, LONGEST_RUN_NS = 2000 * 1000 * 1000, RUNS_AN_END = 8 };

static braid_status drain(braid_server *server, bool holds, int64_t deadline_ns, braid_error *error)
{
    return braid_server_drain(server, &(braid_drain){.deadline_ns = deadline_ns, .holds = holds}, error);
}

static void take_back(braid_server *server)
{
    braid_error error;
    braid_server_outdate_workers(server);
    if (braid_runtime_take_back(server->runtime, &error) != BRAID_OK ||
        braid_server_place(server, NULL, &error) != BRAID_OK)
        braid_log_failure(server->options.log, "a refused change could not be taken back", &error);
}

static void pardon(braid_server *server, const char *query)
{
    const size_t at = braid_placement_find(server->placement, query);
    if (at == server->placement->outlines.count)
        return;
    braid_berth *place = &server->placement->places[at];
    if (place->is_set_aside)
        braid_server_outdate_workers(server);
    pthread_mutex_lock(&server->report_lock);
    place->is_set_aside = false;
    place->crashes = 0;
    pthread_mutex_unlock(&server->report_lock);
}

// The supervisor has made every check that needs only the catalog. A worker refuses what it cannot open or read.
// One that is about to have company is held; should it die meanwhile, it is started again with the new catalog.
static braid_status spread(braid_session *session, bool only_adds, braid_error *error)
{
    braid_server *server = session->server;
    server->amends_only_queries = !only_adds;
    BRAID_TRY(braid_server_draft_amendment(server, error));
    if (!only_adds && server->placement->home_count > 1 && server->processes.count == 1)
        BRAID_TRY(drain(server, true, braid_patient_deadline_ns(), error));
    braid_moves moves = {0};
    braid_status status = braid_moves_begin(server, &moves, error);
    if (status == BRAID_OK)
        status = braid_server_spread(server, &session->audience, error);
    if (status == BRAID_OK)
        braid_moves_finish(server, &moves, &session->audience);
    braid_moves_fini(&moves);
    return status;
}

// Routine statements of a startup script are remembered as run before they are sent, so they cannot be taken back.
static braid_status send(braid_session *session, const braid_catalog_change *last, braid_error *error)
{
    braid_change_run *run = &session->run;
    if (!run->unsent)
        return BRAID_OK;
    run->unsent = 0;
    const braid_status status = spread(session, last && last->only_adds, error);
    if (status == BRAID_OK || (session->caller.is_startup && !last))
        (void)braid_server_ratify(session->server, &(braid_error){0});
    else
        take_back(session->server);
    if (status != BRAID_OK) {
        error->line = 0;
        braid_error_place(error, run->first_unsent);
    }
    return status;
}

braid_status braid_session_end_changes(braid_session *session, braid_status status, braid_error *error)
{
    braid_server *server = session->server;
    braid_error failure;
    if (!session->run.began_ns)
        return status;
    const braid_status sent = send(session, NULL, &failure);
    if (sent != BRAID_OK) { // It comes earlier in the script than any other failure.
        *error = failure;
        status = sent;
    }
    const int64_t ending_ns = braid_steady_clock_ns();
    if (status == BRAID_OK)
        status = braid_server_settle(server, error);
    else
        braid_server_mend(server);
    const braid_status saved = braid_runtime_commit(server->runtime, status == BRAID_OK ? error : &failure);
    session->run = (braid_change_run){.last_end_ns = braid_steady_clock_ns() - ending_ns};
    braid_server_leave(server);
    return status == BRAID_OK ? saved : status;
}

// One worker alone changes between two rows by itself.
static braid_status prepare(braid_session *session, const braid_catalog_change *change, braid_error *error)
{
    braid_server *server = session->server;
    braid_change_run *run = &session->run;
    const int64_t deadline_ns = braid_patient_deadline_ns();
    const bool is_first = !run->began_ns;
    if (is_first) {
        BRAID_TRY(braid_server_enter(server, deadline_ns, error));
        run->began_ns = braid_steady_clock_ns();
    }
    const bool holds = !change->only_adds && server->processes.count > 1;
    if (!is_first && (!holds || run->holds))
        return BRAID_OK;
    run->holds = holds;
    // A worker that is started during a drain must find all of the catalog placed.
    BRAID_TRY(send(session, NULL, error));
    return drain(server, holds, deadline_ns, error);
}

// A worker is given only the outcome of the unsent changes, which would hide a reset between two of one query.
static bool is_unsent(const braid_change_run *run, uint64_t query)
{
    for (size_t i = 0; query && i < run->unsent; i++)
        if (run->unsent_queries[i] == query)
            return true;
    return false;
}

static braid_status make(braid_session *session, const braid_catalog_change *change, braid_error *error)
{
    braid_change_run *run = &session->run;
    BRAID_TRY(prepare(session, change, error));
    const bool may_wait = change->is_routine && (!change->replaces || session->server->placement->home_count == 1);
    const uint64_t query = change->query ? braid_name_hash(change->query) : 0;
    if (!may_wait || is_unsent(run, query))
        BRAID_TRY(send(session, NULL, error));
    BRAID_TRY(change->run(change->user, error));
    if (change->pardoned)
        pardon(session->server, change->pardoned);
    run->unsent_queries[run->unsent] = query;
    if (!run->unsent++)
        run->first_unsent = change->position;
    if (!may_wait)
        return send(session, change, error);
    return run->unsent < BRAID_MOST_UNSENT ? BRAID_OK : send(session, NULL, error);
}

braid_status braid_session_change(braid_session *session, const braid_catalog_change *change, braid_error *error)
{
    const braid_status status = make(session, change, error);
    const braid_change_run *run = &session->run;
    const int64_t allowed_ns = BRAID_MIN(USUAL_RUN_NS + RUNS_AN_END * run->last_end_ns, (int64_t)LONGEST_RUN_NS);
    if (status == BRAID_OK && (run->unsent || braid_steady_clock_ns() - run->began_ns < allowed_ns))
        return BRAID_OK;
    return braid_session_end_changes(session, status, error);
}
