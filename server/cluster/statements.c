// What a statement calls for in the cluster. One that declares or drops an overlay stream changes the catalog first,
// which checks it, and then the cluster; if that refuses, following it takes the change back.
#include "../inside.h"

static braid_status run_errand(braid_session *session, braid_errand_kind kind, const char *name, braid_error *error)
{
    return braid_server_run_errand(session->server, kind, name, &session->caller, error);
}

// A startup script waits for as long as it takes.
static braid_status await_connection(braid_session *session, braid_error *error)
{
    braid_status status;
    while ((status = run_errand(session, BRAID_ERRAND_CONNECT, NULL, error)) == BRAID_ERR_IO &&
           session->caller.is_startup)
        (void)braid_server_pause(session->server, BRAID_CLUSTER_RETRY_MS);
    return status;
}

static braid_status refuse_rival(const braid_sql_statement *create, const braid_overlay *rival, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, create->name.position,
                    "the cluster has declared the stream \"%s\" in another way", rival->name);
    braid_error_hint(error, "Drop it first, or declare it the same: %s", rival->declaration);
    return BRAID_ERR_INVALID;
}

static braid_status change_both(braid_session *session, const braid_referral *referral, braid_router *route,
                                braid_arena *arena, braid_error *error)
{
    const braid_sql_statement *syntax = referral->syntax;
    const bool creates = syntax->kind == BRAID_SQL_CREATE, declares = braid_statement_declares_overlay(syntax);
    const char *name = braid_arena_print(arena, "%s", syntax->name.text);
    const char *text = declares ? braid_overlay_spell(syntax, arena) : "";
    braid_overlays overlays;
    if (!name || !text)
        return braid_fail_memory(error);
    BRAID_TRY(braid_runtime_list_overlays(session->server->runtime, arena, &overlays, error));
    const braid_overlay *present = braid_overlays_find(&overlays, name);
    if (creates && present && (syntax->if_not_exists || braid_overlay_spellings_agree(text, present->declaration)))
        return BRAID_OK;
    if (creates && present)
        return refuse_rival(syntax, present, error);
    BRAID_TRY(braid_session_end_changes(session, route(session, referral, error), error));
    if (creates ? !braid_server_has_overlay(session->server, name) : !present)
        return BRAID_OK;
    const braid_status status = run_errand(session, creates ? BRAID_ERRAND_DECLARE : BRAID_ERRAND_DROP, name, error);
    if (status == BRAID_ERR_IO)
        braid_error_hint(error, "It may yet take effect: SHOW STREAMS tells, once the node is connected again.");
    return status;
}

static braid_status change_overlay(braid_session *session, const braid_referral *referral, braid_router *route,
                                   braid_error *error)
{
    braid_server *server = session->server;
    braid_arena arena = {.memory = server->memory};
    BRAID_TRY(braid_session_end_changes(session, BRAID_OK, error));
    BRAID_TRY(await_connection(session, error));
    pthread_mutex_lock(&server->following.lock);
    braid_server_reconcile(server);
    const braid_status status = change_both(session, referral, route, &arena, error);
    braid_server_reconcile(server);
    pthread_mutex_unlock(&server->following.lock);
    braid_arena_fini(&arena);
    return status;
}

static braid_status confirm_readers(braid_session *session, braid_error *error)
{
    const bool has_readers = session->has_unconfirmed_readers;
    session->has_unconfirmed_readers = false;
    if (!has_readers || !braid_server_has_overlay(session->server, NULL))
        return BRAID_OK;
    session->uses_overlay = true;
    return run_errand(session, BRAID_ERRAND_MARK, NULL, error);
}

void braid_session_confirm_or_warn(braid_session *session)
{
    braid_error error;
    if (confirm_readers(session, &error) != BRAID_ERR_IO)
        return;
    braid_error_prefix(&error, "the readers of overlay streams get no rows yet");
    braid_audience_notify(error.message, &session->audience);
}

// Nothing is delivered until the startup scripts have been run.
braid_status braid_session_flush_cluster(braid_session *session, braid_error *error)
{
    const braid_status status =
        run_errand(session, session->caller.is_startup ? BRAID_ERRAND_MARK : BRAID_ERRAND_FLUSH, NULL, error);
    if (status == BRAID_ERR_IO)
        braid_error_hint(error, "Do not send the rows again: they go out when it is, unless the server stops first.");
    return status;
}

static braid_status insert(braid_session *session, const braid_referral *referral, braid_router *route,
                           braid_error *error)
{
    BRAID_TRY(braid_session_end_changes(session, BRAID_OK, error));
    BRAID_TRY(confirm_readers(session, error));
    BRAID_TRY(route(session, referral, error));
    session->uses_overlay = true;
    return braid_session_flush_cluster(session, error);
}

braid_status braid_session_route_in_cluster(braid_session *session, const braid_referral *referral, braid_router *route,
                                            braid_error *error)
{
    const braid_sql_statement *syntax = referral->syntax;
    const braid_sql_statement_kind kind = syntax->kind;
    if (!session->server->options.cluster || session->follows_cluster)
        return route(session, referral, error);
    const bool names_overlay = syntax->name.text && braid_server_has_overlay(session->server, syntax->name.text);
    const bool changes_stream =
        (kind == BRAID_SQL_CREATE || kind == BRAID_SQL_DROP) && syntax->object == BRAID_SQL_STREAM;
    if (changes_stream && (names_overlay || braid_statement_declares_overlay(syntax)))
        return change_overlay(session, referral, route, error);
    if (kind == BRAID_SQL_INSERT && names_overlay)
        return insert(session, referral, route, error);
    session->has_unconfirmed_readers |=
        (kind == BRAID_SQL_CREATE && !changes_stream) || kind == BRAID_SQL_SELECT || kind == BRAID_SQL_SPARQL;
    BRAID_TRY(route(session, referral, error));
    if (kind == BRAID_SQL_SELECT) // What the script prints next may be the sign to publish.
        braid_session_confirm_or_warn(session);
    return BRAID_OK;
}
