// Where each statement of a client runs: in the supervisor, in the worker that has its rows, or first in the one and
// then, as a changed catalog, in all the others.
#include "inside.h"

// ---- Statements for a worker

// A statement that is merely slow is waited for. One whose own rows have filled a sink cannot be taken back.
static braid_status call_unless_blocked(braid_session *session, braid_process *process, braid_message order,
                                        braid_error *error)
{
    braid_server *server = session->server;
    braid_wait wait = {.deadline_ns = braid_patient_deadline_ns(), .audience = &session->audience};
    braid_status status = braid_process_call(server, process, order, &wait, error);
    while (status == BRAID_ERR_STATE && !wait.is_answered && !atomic_load(&server->interrupted) &&
           !braid_process_is_blocked(server, process)) {
        wait.deadline_ns = braid_steady_clock_ns() + BRAID_PATIENCE_NS / 10;
        status = braid_process_await(server, process, process->last_order, &wait, error);
    }
    if (status == BRAID_OK && order.kind == BRAID_ORDER_EXEC)
        session->rejects += wait.number;
    if (status != BRAID_ERR_STATE || wait.is_answered)
        return status;
    process->owed_drain = process->last_order;
    (void)braid_fail(error, status, "the statement has begun, and has been held up for 10 seconds");
    braid_error_hint(error,
                     "Do not repeat it: it goes on when the sink that \"braid status\" names does, or is dropped.");
    return status;
}

static braid_status forward(braid_session *session, braid_message order, const char *entry, braid_drain *drain,
                            braid_error *error)
{
    braid_server *server = session->server;
    const size_t at = braid_placement_find(server->placement, entry);
    if (at < server->placement->outlines.count && server->placement->places[at].home == BRAID_NOWHERE) {
        BRAID_TRY(braid_server_drain(server, drain, error));
        BRAID_TRY(braid_server_place(server, entry, error));
        BRAID_TRY(braid_server_settle(server, error));
    }
    const char *host = braid_placement_host(server->placement, braid_placement_find(server->placement, entry));
    braid_process *process = braid_server_find_process(server, host ? host : server->placement->homes[0]);
    const bool is_statement = order.kind == BRAID_ORDER_EXEC;
    drain->host = is_statement ? NULL : process->name;
    drain->name = entry;
    BRAID_TRY(braid_server_drain(server, drain, error));
    if (is_statement)
        braid_conduits_lose_count(server, entry);
    atomic_store(&server->reports_are_old, true);
    BRAID_TRY(call_unless_blocked(session, process, order, error));
    if (is_statement && server->processes.count > 1) // Its results must not be overtaken by another worker's rows.
        (void)braid_server_drain(server, drain, &(braid_error){0});
    return BRAID_OK;
}

braid_status braid_session_forward(braid_session *session, braid_message order, const char *entry, braid_error *error)
{
    braid_drain drain = {.deadline_ns = braid_patient_deadline_ns()};
    BRAID_TRY(braid_server_enter(session->server, drain.deadline_ns, error));
    const braid_status status = forward(session, order, entry, &drain, error);
    braid_server_leave(session->server);
    return status;
}

static braid_status broadcast(braid_session *session, braid_message order, braid_error *error)
{
    braid_server *server = session->server;
    braid_drain drain = {.deadline_ns = braid_patient_deadline_ns()};
    braid_process *workers[BRAID_MAX_PROCESSES];
    BRAID_TRY(braid_server_enter(server, drain.deadline_ns, error));
    braid_status status = braid_server_drain(server, &drain, error);
    for (size_t i = 0, count = braid_server_list_workers(server, workers); status == BRAID_OK && i < count; i++)
        status = braid_process_call(server, workers[i], order, &(braid_wait){.deadline_ns = BRAID_NO_DEADLINE}, error);
    braid_server_leave(server);
    return status;
}

// A worker has seen the statement alone, and not the script around it.
static void shift_place(braid_error *error, braid_position start)
{
    if (!error->line)
        return;
    error->column += error->line == 1 ? start.column - 1 : 0;
    error->line += start.line - 1;
    error->offset += start.offset;
}

static braid_status run_in_worker(braid_session *session, const braid_referral *referral, braid_error *error)
{
    const braid_sql_statement *syntax = referral->syntax;
    const braid_message order = {.kind = BRAID_ORDER_EXEC,
                                 .text = {syntax->text, syntax->length},
                                 .folder = braid_span_of(referral->script->folder)};
    const bool selects = syntax->kind == BRAID_SQL_SELECT || (syntax->query && syntax->analyze);
    const braid_status status =
        selects ? braid_session_select(session, order, syntax->analyze, error)
        : syntax->kind == BRAID_SQL_CHECKPOINT
            ? broadcast(session, order, error)
            : braid_session_forward(session, order, syntax->name.text ? syntax->name.text : "", error);
    if (status != BRAID_OK)
        shift_place(error, syntax->position);
    return status;
}

// ---- Which is which

// What cannot be parsed changes nothing, and is refused where it is run.
static bool is_update(braid_memory *memory, braid_span text)
{
    const braid_sparql *request;
    braid_error ignored = {0};
    const bool updates = braid_sparql_parse(memory, text.bytes, text.length, &(braid_sparql_options){0}, &request,
                                            &ignored) == BRAID_OK &&
                         request->kind == BRAID_SPARQL_UPDATE;
    braid_sparql_free(request);
    return updates || ignored.status == BRAID_ERR_NO_MEMORY;
}

static braid_status run_here(const void *referral, BRAID_UNUSED braid_error *error)
{
    return braid_referral_run_here(referral);
}

static braid_status change_alone(braid_session *session, const braid_catalog_change *change, braid_error *error)
{
    return braid_session_end_changes(session, braid_session_change(session, change, error), error);
}

static braid_status run_change(braid_session *session, const braid_referral *referral, braid_error *error)
{
    const braid_sql_statement *syntax = referral->syntax;
    const bool creates = syntax->kind == BRAID_SQL_CREATE, makes_query = creates && syntax->object == BRAID_SQL_QUERY;
    braid_catalog_change change = {
        .run = run_here,
        .user = referral,
        .position = syntax->position,
        .only_adds = syntax->kind == BRAID_SQL_SET || (creates && !makes_query),
        .query =
            syntax->object == BRAID_SQL_QUERY && (creates || syntax->kind == BRAID_SQL_DROP) ? syntax->name.text : NULL,
        .pardoned = syntax->kind == BRAID_SQL_RESUME || (makes_query && syntax->or_replace) ? syntax->name.text : NULL};
    change.is_routine = braid_referral_is_routine(referral, &change.replaces);
    const bool ends_sink = syntax->object == BRAID_SQL_SINK && (syntax->kind == BRAID_SQL_DROP || syntax->or_replace);
    if (!ends_sink)
        return braid_session_change(session, &change, error);
    braid_server_announce_leaving(session->server, syntax->name.text);
    const braid_status status = change_alone(session, &change, error);
    braid_server_announce_leaving(session->server, NULL);
    return status;
}

static bool is_change(const braid_session *session, const braid_sql_statement *syntax)
{
    if (syntax->kind == BRAID_SQL_SPARQL)
        return is_update(session->server->memory, braid_span_of(syntax->sparql.text));
    return syntax->kind == BRAID_SQL_CREATE || syntax->kind == BRAID_SQL_DROP || syntax->kind == BRAID_SQL_SET ||
           syntax->kind == BRAID_SQL_PAUSE || syntax->kind == BRAID_SQL_RESUME;
}

static braid_status route(braid_session *session, const braid_referral *referral, braid_error *error)
{
    const braid_sql_statement *syntax = referral->syntax;
    if (is_change(session, syntax))
        return run_change(session, referral, error);
    BRAID_TRY(braid_session_end_changes(session, BRAID_OK, error));
    if (syntax->kind == BRAID_SQL_SPARQL || (syntax->kind == BRAID_SQL_SHOW && syntax->object != BRAID_SQL_MAP))
        braid_server_catch_up(session->server);
    else if (syntax->kind != BRAID_SQL_SHOW_HISTORY && syntax->kind != BRAID_SQL_DESCRIBE)
        return run_in_worker(session, referral, error);
    return braid_referral_run_here(referral);
}

static braid_status delegate(void *user, const braid_referral *referral, braid_error *error)
{
    braid_session *session = user; // It starts with the script's audience.
    const braid_position position = referral->syntax->position;
    const braid_status status = atomic_load(&session->server->interrupted)
                                    ? braid_fail(error, BRAID_ERR_STATE, "the server is stopping")
                                    : braid_session_route_in_cluster(session, referral, route, error);
    if (status != BRAID_OK)
        braid_error_place(error, position);
    return status;
}

braid_status braid_session_exec(braid_session *session, const braid_message *request, braid_error *error)
{
    braid_script script = braid_audience_script(&session->audience, request);
    if (!script.length) // Even a script with no statement comes after the rows that were pushed before it.
        return braid_session_flush(session, NULL, false, error);
    script.delegate = delegate;
    script.is_startup = session->caller.is_startup;
    BRAID_TRY(braid_session_end_changes(session, braid_runtime_exec(session->server->runtime, &script, error), error));
    return script.is_startup ? braid_runtime_want_scripted(session->server->runtime, &script, error) : BRAID_OK;
}

// ---- Bare SPARQL

typedef struct {
    braid_runtime *runtime;
    braid_script script;
    braid_sparql_format format;
    braid_buffer *answer;
} sparql_request;

static braid_status run_sparql(const void *user, braid_error *error)
{
    const sparql_request *request = user;
    return braid_runtime_sparql(request->runtime, &request->script, request->format, request->answer, error);
}

static braid_status find_format(braid_span name, braid_sparql_format *out, braid_error *error)
{
    static const char *const names[] = {[BRAID_SPARQL_TABLE] = "table",
                                        [BRAID_SPARQL_JSON] = "json",
                                        [BRAID_SPARQL_CSV] = "csv",
                                        [BRAID_SPARQL_TURTLE] = "turtle"};
    for (*out = 0; *out < BRAID_COUNT(names); ++*out)
        if (strcmp(name.length ? name.bytes : "json", names[*out]) == 0)
            return BRAID_OK;
    return braid_fail(error, BRAID_ERR_INVALID, "there is no format \"%s\"", name.bytes);
}

braid_status braid_session_sparql(braid_session *session, const braid_message *request, braid_buffer *answer,
                                  braid_error *error)
{
    sparql_request asked = {session->server->runtime, braid_audience_script(&session->audience, request), 0, answer};
    asked.script.dataset = request->body.length ? request->body.bytes : NULL;
    BRAID_TRY(find_format(request->name, &asked.format, error));
    if (!is_update(session->server->memory, request->text)) {
        braid_server_catch_up(session->server);
        return run_sparql(&asked, error);
    }
    BRAID_TRY(change_alone(session, &(braid_catalog_change){.run = run_sparql, .user = &asked}, error));
    session->has_unconfirmed_readers = true;
    braid_session_confirm_or_warn(session);
    return BRAID_OK;
}
