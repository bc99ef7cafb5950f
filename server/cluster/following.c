// The cluster's declarations are the truth about overlay streams, and the catalog follows them.
#include "../inside.h"

enum { TURN_MS = 10 };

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

const braid_overlay *braid_overlays_find(const braid_overlays *overlays, const char *name)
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
    braid_conduits_send_away(server, name, why.message);
    braid_server_leave(server);
}

static void drop(reconciling *work, const char *name)
{
    braid_buffer statement = {.memory = work->arena.memory};
    braid_error error;
    send_clients_away(work->session->server, name);
    braid_buffer_add_string(&statement, "DROP STREAM ");
    braid_sql_print_name(&statement, name);
    if ((statement.failed ? braid_fail_memory(&error) : run(work, braid_span_in(&statement), &error)) != BRAID_OK) {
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
        if (!text || !braid_overlay_spellings_agree(text, work->local.items[i].declaration))
            drop(work, work->local.items[i].name);
    }
    BRAID_EACH_LISTED(word, braid_span_in(&work->declared)) {
        const braid_overlay *local = name ? braid_overlays_find(&work->local, name) : NULL;
        if (name && (!local || !braid_overlay_spellings_agree(word, local->declaration)))
            create(work, name, word);
        name = name ? NULL : word;
    }
}

static braid_status say_nothing(BRAID_UNUSED void *user, BRAID_UNUSED const braid_message *part,
                                BRAID_UNUSED braid_error *error)
{
    return BRAID_OK;
}

// There is no list if `known` is still their edition. That is 0 until the node has joined. A node that is
// slow to answer is asked again, after others have had their turn at the lock.
static bool fetch(braid_server *server, uint64_t known, braid_buffer *list, uint64_t *edition)
{
    const braid_message note = {.kind = BRAID_NOTE_DECLARATIONS, .number = known};
    const int64_t deadline_ns = braid_patient_deadline_ns();
    for (;;) {
        pthread_mutex_lock(&server->report_lock);
        const braid_status status = braid_server_ask_node(server, note, list, edition);
        pthread_mutex_unlock(&server->report_lock);
        if (status != BRAID_ERR_STATE || braid_steady_clock_ns() >= deadline_ns || braid_server_pause(server, TURN_MS))
            return status == BRAID_OK;
    }
}

void braid_server_reconcile(braid_server *server)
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
    braid_server_reconcile(server);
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
            (void)braid_server_pause(server, BRAID_CLUSTER_RETRY_MS);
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
