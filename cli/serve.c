// `braid serve`, and `braid worker`, which is what it starts.
#include "cli.h"

#include "server/server.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void log_line(const char *line)
{
    braid_say("%s", line);
}

// ---- The system

static _Atomic(braid_server *) serving;
static volatile sig_atomic_t signalled;

static void on_signal(BRAID_UNUSED int number)
{
    braid_server *server = atomic_load(&serving);
    signalled = 1;
    if (server)
        braid_server_interrupt(server); // NOLINT(bugprone-signal-handler): it only sets a flag and writes.
}

// A second signal ends the server at once, and its workers with it. Each ring takes two descriptors.
static void prepare_process(void)
{
    const struct sigaction stop = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    struct rlimit files;
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

// A name that starts with @ is an abstract socket's.
static void notify_systemd(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = path ? strlen(path) : 0;
    if (!length || length >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path + (*path == '@'), path + (*path == '@'), length - (*path == '@'));
    const int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    (void)sendto(manager, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    close(manager);
}

// ---- Startup scripts

typedef struct {
    braid_printer printer;
    braid_arena arena;
    braid_heading heading;
    braid_receiver rows;
} console;

static void end_rows(console *self)
{
    braid_error ignored;
    if (self->rows.rest)
        (void)self->rows.rest(self->rows.user, &ignored);
    if (self->rows.close)
        self->rows.close(self->rows.user);
    self->rows = (braid_receiver){0};
}

static braid_status print_part(void *user, const braid_message *part, braid_error *error)
{
    console *self = user;
    braid_batch batch;
    if (part->kind == BRAID_SAY_NOTICE)
        braid_say("note: %.*s", (int)part->text.length, part->text.bytes);
    if (part->kind == BRAID_SAY_HEADING) {
        end_rows(self);
        BRAID_TRY(braid_heading_unpack(part->body, &self->arena, &self->heading, error));
        return braid_printer_open(&self->printer, self->heading.schema, self->heading.deletes, &self->rows, error);
    }
    if (part->kind != BRAID_SAY_ROWS)
        return BRAID_OK;
    const braid_arena_mark mark = braid_arena_here(&self->arena);
    BRAID_TRY(braid_rows_unpack(part->body, self->heading.schema, &self->arena, &batch, error));
    BRAID_TRY(self->rows.write(self->rows.user, &batch, error));
    braid_arena_rewind(&self->arena, mark);
    return BRAID_OK;
}

static int run_script(braid_server *server, const braid_arguments *arguments, const braid_script_text *script)
{
    console output = {.arena.memory = arguments->arena.memory};
    (void)braid_printer_init(&output.printer, arguments); // It takes no --format.
    const braid_message request = {.kind = BRAID_ASK_EXEC,
                                   .text = {script->text, script->length},
                                   .folder = braid_span_of(script->folder && !*script->folder ? "/" : script->folder)};
    braid_session *session =
        braid_session_new(server, (braid_caller){.say = print_part, .user = &output, .is_startup = true});
    braid_error error;
    uint64_t rejects;
    const braid_status status =
        session ? braid_session_ask(session, &request, &rejects, &error) : braid_fail_memory(&error);
    end_rows(&output);
    braid_session_free(session);
    (void)braid_printer_fini(&output.printer, EXIT_DONE); // A server starts all the same.
    braid_arena_fini(&output.arena);
    return status == BRAID_OK || signalled ? EXIT_DONE
                                           : braid_say_error(&error, script->name, script->text, script->length);
}

// ---- Settings. Those of a cluster go into its terms, before there is a server.

static bool is_of_cluster(const braid_setting_argument *setting)
{
    return strncasecmp(setting->key, "cluster_", strlen("cluster_")) == 0;
}

static int refuse_setting(const braid_error *error)
{
    braid_say_error(error, "--set", NULL, 0);
    return EXIT_REFUSED;
}

static int apply_settings(braid_server *server, const braid_arguments *arguments)
{
    braid_error error;
    for (size_t i = 0; i < arguments->settings.count; i++) {
        const braid_setting_argument *setting = &arguments->settings.items[i];
        if (!is_of_cluster(setting) && braid_server_set(server, setting->key, setting->value, &error) != BRAID_OK)
            return refuse_setting(&error);
    }
    return EXIT_DONE;
}

// `term` is the last of the cluster's settings, or NULL.
static int check_cluster_flags(const braid_arguments *arguments, const braid_setting_argument *term)
{
    if (arguments->cluster && strncasecmp(arguments->cluster, "nats://", strlen("nats://")) != 0)
        braid_say("--cluster takes a URL such as nats://localhost:4222");
    else if (!arguments->cluster && term)
        braid_say("%s=%s is for a server in a cluster; add --cluster nats://HOST", term->key, term->value);
    else if (!arguments->cluster && arguments->node)
        braid_say("--node is for a server in a cluster; add --cluster nats://HOST");
    else
        return EXIT_DONE;
    return EXIT_REFUSED;
}

static int read_terms(const braid_arguments *arguments, braid_node_terms *terms)
{
    const braid_setting_argument *term = NULL;
    braid_error error;
    for (size_t i = 0; i < arguments->settings.count; i++) {
        if (!is_of_cluster(&arguments->settings.items[i]))
            continue;
        term = &arguments->settings.items[i];
        if (braid_node_terms_set(terms, term->key, term->value, &error) != BRAID_OK)
            return refuse_setting(&error);
    }
    return check_cluster_flags(arguments, term);
}

// ---- The commands

static int start_and_serve(braid_server *server, braid_arguments *arguments, const braid_script_text *scripts,
                           const char *folder)
{
    braid_error error;
    int status = apply_settings(server, arguments);
    if (status == EXIT_DONE && braid_server_join(server, &error) != BRAID_OK)
        return braid_say_failure(&error);
    for (size_t i = 0; status == EXIT_DONE && !signalled && i < arguments->scripts.count; i++)
        status = run_script(server, arguments, &scripts[i]);
    if (status != EXIT_DONE || signalled)
        return status;
    if (braid_server_open(server, arguments->scripts.count, &error) != BRAID_OK)
        return braid_say_failure(&error);
    braid_say("ready, on %s/socket", folder);
    notify_systemd("READY=1");
    braid_server_run(server);
    notify_systemd("STOPPING=1");
    return EXIT_DONE;
}

// The workers run the very program that the supervisor does, even once an upgrade has replaced its file.
static int supervise(braid_arguments *arguments, const braid_script_text *scripts, const char *folder)
{
    braid_server_options options = {.folder = folder,
                                    .cluster = arguments->cluster,
                                    .node = arguments->node,
                                    .program = "/proc/self/exe",
                                    .processes = arguments->processes,
                                    .cores = arguments->cores,
                                    .memory_bytes = arguments->memory_bytes,
                                    .spin = arguments->spin,
                                    .plugins = arguments->plugins.items,
                                    .plugin_count = arguments->plugins.count,
                                    .log = log_line};
    braid_server *server;
    braid_http *http = NULL;
    braid_error error;
    if (read_terms(arguments, &options.terms) != EXIT_DONE)
        return EXIT_REFUSED;
    prepare_process();
    if (braid_server_new(arguments->arena.memory, &options, &server, &error) != BRAID_OK)
        return braid_say_failure(&error);
    atomic_store(&serving, server);
    const int status = arguments->http && braid_http_start(arguments->arena.memory, &options, arguments->http, &http,
                                                           &error) != BRAID_OK
                           ? braid_say_failure(&error)
                           : start_and_serve(server, arguments, scripts, folder);
    atomic_store(&serving, NULL);
    const braid_status closed = braid_server_close(server, &error);
    braid_http_stop(http);
    if (closed != BRAID_OK && status == EXIT_DONE)
        return braid_say_failure(&error);
    if (status == EXIT_DONE)
        braid_say("stopped");
    return status;
}

static int serve(braid_arguments *arguments)
{
    braid_script_text *scripts = BRAID_ARENA_NEW(&arguments->arena, braid_script_text, arguments->scripts.count);
    braid_buffer folder = {.memory = arguments->arena.memory};
    braid_error error;
    int status = scripts ? EXIT_DONE : EXIT_FAILED;
    for (size_t i = 0; status == EXIT_DONE && i < arguments->scripts.count; i++)
        status = braid_script_load(arguments, arguments->scripts.items[i], &scripts[i]);
    if (status == EXIT_DONE && !arguments->dir && braid_default_folder(&folder, &error) != BRAID_OK)
        status = braid_say_failure(&error);
    if (status == EXIT_DONE)
        status = supervise(arguments, scripts, arguments->dir ? arguments->dir : braid_buffer_string(&folder));
    braid_buffer_fini(&folder);
    return status;
}

static int work(braid_arguments *arguments)
{
    braid_error error;
    return braid_host_run(arguments->arena.memory, log_line, &error) == BRAID_OK ? EXIT_DONE
                                                                                 : braid_say_failure(&error);
}

const braid_command braid_serve_command = {
    .name = "serve",
    .summary = "Run the server in the foreground, until SIGINT or SIGTERM",
    .usage = "[FILE.sql | -e SQL]... [FLAG]...",
    .flags_help = "  --dir DIR         Its home; by default $BRAID_DIR, or else $XDG_STATE_HOME/braid\n"
                  "  --http ADDR       Serve the web console, /metrics and more on PORT of loopback, or on HOST:PORT\n"
                  "  --cluster URL     Join the servers on this NATS system, as in nats://localhost:4222. Credentials\n"
                  "                    are read from NATS_USER, NATS_PASSWORD, NATS_TOKEN, NATS_CREDS, NATS_CA,\n"
                  "                    NATS_CERT and NATS_KEY\n"
                  "  --node NAME       Its name there; by default the machine's, with a mark of the folder\n"
                  "  --processes N     How many general workers; by default one for each NUMA node\n"
                  "  --cores N         How many cores to use; by default all that the process may\n"
                  "  --memory SIZE     Past this the largest query is stopped; by default half of the machine's\n"
                  "  --set KEY=VALUE   As SET\n"
                  "  --plugin FILE     Load a plug-in into every process\n"
                  "  --spin            Keep the workers awake, for the lowest latency\n\n"
                  "Example: braid serve --dir /var/lib/braid plant.sql\n",
    .takes = TAKES_SCRIPTS | TAKES_ENGINE | TAKES_CORES | TAKES_SPIN | TAKES_DIR | TAKES_PROCESSES | TAKES_HTTP |
             TAKES_CLUSTER,
    .run = serve,
};

const braid_command braid_worker_command = {
    .name = "worker",
    .summary = "A process of a server, which starts it by itself",
    .usage = "NAME",
    .flags_help = "",
    .takes = TAKES_NAME,
    .run = work,
};
