// The cluster's declarations are the truth about overlay streams, and the catalog follows them. A statement changes the
// catalog first, which checks it, and then the cluster; if that refuses, following it takes the change back.
#include "../inside.h"

#include <poll.h>

enum { RETRY_MS = 1000 };

// ---- Following

typedef struct {
    braid_session *session;
    braid_arena arena;
    braid_buffer declared; // A list of names, each followed by its statement.
    braid_overlays local;
    braid_error obstacle;
} reconciling;

static const char *find_declared(const reconciling *work, const char *wanted)
{
    const char *name = NULL;
    BRAID_EACH_LISTED(word, braid_span_in(&work->declared)) {
        if (name && braid_name_equal(name, wanted))
            return word;
        name = name ? NULL : word;
    }
    return NULL;
}

static const braid_overlay *find_local(const braid_overlays *overlays, const char *name)
{
    for (size_t i = 0; i < overlays->count; i++)
        if (braid_name_equal(overlays->items[i].name, name))
            return &overlays->items[i];
    return NULL;
}

static braid_status run(const reconciling *work, braid_span statement, braid_error *error)
{
    return braid_session_exec(work->session, &(braid_message){.text = statement}, error);
}

static void send_clients_away(braid_server *server, const char *name)
{
    braid_error why;
    (void)braid_fail_undeclared(name, &why);
    pthread_mutex_lock(&server->lock);
    for (size_t i = 0; i < server->conduits.count; i++)
        if (server->conduits.items[i]->session && braid_name_equal(server->conduits.items[i]->name, name))
            braid_ring_shut(server->conduits.items[i]->ring, why.message);
    braid_server_leave(server);
}

static void drop(reconciling *work, const char *name)
{
    braid_buffer statement = {.memory = work->arena.memory};
    braid_error error;
    braid_buffer_add_string(&statement, "DROP STREAM ");
    braid_sql_print_name(&statement, name);
    if ((statement.failed ? braid_fail_memory(&error) : run(work, braid_span_in(&statement), &error)) != BRAID_OK) {
        send_clients_away(work->session->server, name);
        braid_error_prefix(&error, "\"%s\" has been dropped at another node, but cannot be here", name);
        work->obstacle = error;
    }
    braid_buffer_fini(&statement);
}

// Whoever can write to the cluster's store must not get to run statements with the rights of this server.
static braid_status check_declaration(reconciling *work, const char *name, const char *text, braid_error *error)
{
    const braid_sql_statement *syntax;
    BRAID_TRY(
        braid_sql_parse_next(&(braid_sql_script){.text = text, .length = strlen(text)}, &work->arena, &syntax, error));
    const bool is_fit = syntax && braid_statement_declares_overlay(syntax) && braid_name_equal(syntax->name.text, name);
    const char *spelled = is_fit ? braid_overlay_spell(syntax, &work->arena) : "";
    if (!spelled)
        return braid_fail_memory(error);
    if (is_fit && strcmp(spelled, text) == 0)
        return BRAID_OK;
    return braid_fail(error, BRAID_ERR_DATA, "its statement is not one that declares an overlay stream");
}

static void create(reconciling *work, const char *name, const char *text)
{
    braid_error error;
    if (check_declaration(work, name, text, &error) == BRAID_OK && run(work, braid_span_of(text), &error) == BRAID_OK)
        return;
    braid_error_prefix(&error, "\"%s\" has been declared at another node, but cannot be here", name);
    work->obstacle = work->obstacle.status == BRAID_OK ? error : work->obstacle;
}

static void reconcile(reconciling *work)
{
    const char *name = NULL;
    for (size_t i = 0; i < work->local.count; i++) {
        const char *text = find_declared(work, work->local.items[i].name);
        if (!text || !braid_name_equal(text, work->local.items[i].declaration))
            drop(work, work->local.items[i].name);
    }
    BRAID_EACH_LISTED(word, braid_span_in(&work->declared)) {
        const braid_overlay *local = name ? find_local(&work->local, name) : NULL;
        if (name && (!local || !braid_name_equal(word, local->declaration)))
            create(work, name, word);
        name = name ? NULL : word;
    }
}

static braid_status say_nothing(BRAID_UNUSED void *user, BRAID_UNUSED const braid_message *part,
                                BRAID_UNUSED braid_error *error)
{
    return BRAID_OK;
}

// There is no list if `known` is still their edition. That is 0 until the node has joined.
static bool fetch(braid_server *server, uint64_t known, braid_buffer *list, uint64_t *edition)
{
    pthread_mutex_lock(&server->report_lock);
    const bool is_answered =
        braid_server_ask_node(server, (braid_message){.kind = BRAID_NOTE_DECLARATIONS, .number = known}, list, edition);
    pthread_mutex_unlock(&server->report_lock);
    return is_answered;
}

// The caller holds the lock for following.
static void follow(braid_server *server)
{
    braid_following *following = &server->following;
    reconciling work = {.session = braid_session_new(server, (braid_caller){.say = say_nothing}),
                        .arena.memory = server->memory,
                        .declared.memory = server->memory};
    uint64_t edition = 0;
    if (!work.session || !fetch(server, 0, &work.declared, &edition)) {
        work.obstacle.status = BRAID_ERR_STATE;
    } else if (edition &&
               braid_runtime_list_overlays(server->runtime, &work.arena, &work.local, &work.obstacle) == BRAID_OK) {
        work.session->follows_cluster = true;
        reconcile(&work);
    }
    if (*work.obstacle.message && strcmp(work.obstacle.message, following->obstacle.message) != 0 &&
        !atomic_load(&server->interrupted))
        braid_log_failure(server->options.log, "cluster", &work.obstacle);
    following->obstacle = work.obstacle;
    atomic_store(&following->edition, edition);
    braid_session_free(work.session);
    braid_buffer_fini(&work.declared);
    braid_arena_fini(&work.arena);
}

// False if something was in the way.
static bool follow_now(braid_server *server)
{
    pthread_mutex_lock(&server->following.lock);
    follow(server);
    const bool is_done = server->following.obstacle.status == BRAID_OK;
    pthread_mutex_unlock(&server->following.lock);
    return is_done;
}

void braid_server_follow_cluster(braid_server *server)
{
    braid_buffer list = {.memory = server->memory};
    const uint64_t known = atomic_load(&server->following.edition);
    uint64_t edition;
    if (server->options.cluster && fetch(server, known, &list, &edition) && edition != known)
        (void)follow_now(server);
    braid_buffer_fini(&list);
}

static void *keep_following(void *user)
{
    braid_server *server = user;
    while (!atomic_load(&server->interrupted))
        if (!follow_now(server) || braid_server_run_errand(server, BRAID_ERRAND_NEWS, NULL, NULL, &(braid_error){0}))
            (void)poll(&(struct pollfd){server->alarm, POLLIN, 0}, 1, RETRY_MS);
    return NULL;
}

braid_status braid_server_start_following(braid_server *server, braid_error *error)
{
    if (server->options.cluster)
        BRAID_TRY(braid_thread_start(&server->following.thread, "braid-follow", keep_following, server, error));
    server->following.has_thread = server->options.cluster;
    return BRAID_OK;
}

// A cluster that cannot be reached is tried again for ever, and the server does what it can meanwhile.
braid_status braid_server_join(braid_server *server, braid_error *error)
{
    if (server->options.cluster &&
        braid_server_run_errand(server, BRAID_ERRAND_START, NULL, NULL, error) == BRAID_ERR_INVALID)
        return BRAID_ERR_INVALID;
    braid_server_follow_cluster(server);
    return BRAID_OK;
}

// ---- Statements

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
        (void)poll(&(struct pollfd){session->server->alarm, POLLIN, 0}, 1, RETRY_MS);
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
    const braid_overlay *present = find_local(&overlays, name);
    if (creates && present && (syntax->if_not_exists || braid_name_equal(text, present->declaration)))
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
    follow(server);
    const braid_status status = change_both(session, referral, route, &arena, error);
    follow(server);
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
