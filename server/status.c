// The workers' reports as JSON, for `braid status`.
#include "inside.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void add_microseconds(braid_buffer *out, const char *key, uint64_t ns)
{
    if (ns)
        braid_buffer_print(out, ",\"%s\":%" PRIu64 ".%02" PRIu64, key, ns / 1000, ns % 1000 / 10);
    else
        braid_status_add_text(out, key, NULL);
}

static const char *state_of_process(const braid_process *process)
{
    if (!process->pid)
        return "down";
    return process->is_silent ? "unresponsive" : "running";
}

static void add_process(braid_buffer *out, const braid_process *process, const char *state)
{
    const braid_checkpoint_report *checkpoints = &process->report.checkpoints;
    braid_error failed = checkpoints->error;
    braid_error_prefix(&failed, "a checkpoint that works; the last has failed");
    braid_status_open_object(out, process->name);
    braid_status_add_count(out, "pid", (uint64_t)process->pid, process->pid);
    braid_status_add_text(out, "state", state);
    braid_status_add_count(out, "restarts", process->restarts, true);
    braid_status_add_count(out, "memory_bytes", process->report.memory_bytes, process->pid);
    braid_status_add_count(out, "checkpoints", checkpoints->count, process->pid);
    braid_status_add_text(out, "waiting",
                          !process->pid   ? process->trouble.message
                          : failed.status ? failed.message
                                          : NULL);
    braid_buffer_add_char(out, '}');
}

static void add_processes(braid_server *server, braid_buffer *out)
{
    const braid_process self = {
        .name = "supervisor",
        .pid = getpid(),
        .report = {.memory_bytes = atomic_load(&braid_runtime_memory(server->runtime)->used_bytes),
                   .checkpoints = braid_runtime_checkpoint_report(server->runtime)}};
    braid_buffer_add_string(out, "\"processes\":[");
    add_process(out, &self, "running");
    for (size_t i = 0; i < server->processes.count; i++)
        add_process(out, server->processes.items[i], state_of_process(server->processes.items[i]));
    braid_buffer_add_char(out, ']');
}

// What is said of an entry that no worker reports on.
static void explain_silence(const braid_server *server, size_t entry, const char **state, const char **waiting)
{
    const braid_berth *place = &server->placement->places[entry];
    const braid_process *host = braid_server_find_host(server, entry);
    if (place->is_set_aside) {
        *state = "set aside";
        *waiting = "CREATE OR REPLACE or RESUME QUERY, since it has crashed its process again and again";
    } else if (place->home == BRAID_NOWHERE) {
        *state = "waiting";
        *waiting = "a first reader or writer";
    } else {
        *state = host && host->pid && !host->is_silent ? "starting" : "down";
        *waiting = "its process";
    }
}

// Gaps are counted where they are noticed, which may be at a mirror.
static uint64_t count_missed(const braid_server *server, const char *name)
{
    uint64_t missed = 0;
    for (size_t i = 0; i < server->processes.count; i++) {
        const braid_entry_report *entry = braid_report_find(&server->processes.items[i]->report, name);
        missed += entry ? entry->missed : 0;
    }
    return missed;
}

static void add_connection(const braid_figures *figures, braid_buffer *out)
{
    const braid_connection_figures *connection = &figures->connection;
    braid_status_add_text(out, "last_error", connection->error);
    if (!figures->is_sink)
        return;
    braid_status_add_count(out, "sent", connection->sent, true);
    braid_status_add_count(out, "rejected", connection->rejected, true);
    braid_status_add_count(out, "dropped", connection->dropped, true);
    braid_status_add_count(out, "queued", connection->queued, true);
    braid_status_add_count(out, "spilled_bytes", connection->spilled_bytes, true);
}

static void add_entry(const braid_server *server, size_t at, braid_buffer *out)
{
    static const braid_entry_report nothing;
    const braid_outline *outline = &server->placement->outlines.items[at];
    const braid_berth *place = &server->placement->places[at];
    const braid_entry_report *found = braid_server_find_report(server, at), *entry = found ? found : &nothing;
    const braid_figures *figures = &entry->figures;
    const char *state = braid_figures_state_name(figures), *waiting = figures->waiting;
    char retrying[sizeof "a connection: " + sizeof figures->connection.error];
    if (figures->connection.state == BRAID_CONNECTION_RETRYING) {
        (void)snprintf(retrying, sizeof retrying, "a connection: %s", figures->connection.error);
        waiting = retrying;
    }
    if (outline->awaits_listener && figures->state == BRAID_UNIT_RUNNING && !figures->rows_out) {
        state = "waiting";
        waiting = "a first SELECT, sink or subscriber";
    }
    if (!found)
        explain_silence(server, at, &state, &waiting);
    braid_status_open_object(out, outline->name);
    braid_status_add_text(out, "process", place->home == BRAID_NOWHERE ? NULL : server->placement->homes[place->home]);
    braid_status_add_text(out, "state", state);
    if (outline->kind == BRAID_SQL_QUERY)
        braid_status_add_count(out, "rows_in", figures->rows_in, found);
    braid_status_add_count(out, "rows", figures->is_sink ? figures->rows_in : figures->rows_out, found);
    braid_status_add_count(out, "rows_per_second", (uint64_t)(entry->rows_per_second + 0.5), found);
    braid_status_add_count(out, "rejects", figures->rejects, found);
    if (outline->kind == BRAID_SQL_QUERY)
        braid_status_add_count(out, "skipped", figures->skipped, found);
    if (outline->kind != BRAID_SQL_SINK)
        braid_status_add_count(out, "missed", count_missed(server, outline->name), found);
    if (outline->kind == BRAID_SQL_QUERY || outline->kind == BRAID_SQL_SINK) {
        add_microseconds(out, "latency_us", figures->latency_p50_ns);
        add_microseconds(out, "latency_p99_us", figures->latency_p99_ns);
    }
    braid_status_add_count(out, "memory_bytes", figures->memory_bytes, found && !figures->is_sink);
    if (figures->connection.state)
        add_connection(figures, out);
    braid_status_add_text(out, "waiting", waiting);
    braid_buffer_add_char(out, '}');
}

static void add_entries(const braid_server *server, const char *key, unsigned kinds, braid_buffer *out)
{
    const braid_outlines *outlines = &server->placement->outlines;
    braid_buffer_print(out, ",\"%s\":[", key);
    for (size_t i = 0; i < outlines->count; i++)
        if (kinds >> outlines->items[i].kind & 1 && !braid_outline_is_everywhere(&outlines->items[i]))
            add_entry(server, i, out);
    braid_buffer_add_char(out, ']');
}

static void add_maps(const braid_server *server, braid_buffer *out)
{
    braid_buffer_add_string(out, ",\"maps\":[");
    for (size_t i = 0; i < server->glance.maps.count; i++) {
        const braid_map_report *map = &server->glance.maps.items[i];
        braid_status_open_object(out, map->name);
        braid_status_add_text(out, "state", map->state);
        braid_status_add_count(out, "fetched", map->fetched, true);
        braid_status_add_text(out, "waiting", map->trouble);
        braid_buffer_add_char(out, '}');
    }
    braid_buffer_add_char(out, ']');
}

// A worker that has just failed to report is not waited for again. One that fails now is shown as silent too.
static void ask_for_cluster(braid_server *server, braid_buffer *out)
{
    braid_process *process = braid_server_find_process(server, BRAID_FIRST_WORKER);
    if (process && !process->is_silent)
        process->is_silent =
            braid_server_ask_node(server, (braid_message){.kind = BRAID_NOTE_CLUSTER}, out, &(uint64_t){0}) != BRAID_OK;
    if (!out->length)
        braid_buffer_add_string(out, ",\"cluster\":[],\"nodes\":[],\"regions\":[]");
}

static bool has_maps(braid_server *server)
{
    bool is_found = false;
    pthread_mutex_lock(&server->report_lock);
    for (size_t i = 0; i < server->placement->outlines.count; i++)
        is_found |= server->placement->outlines.items[i].kind == BRAID_SQL_MAP;
    pthread_mutex_unlock(&server->report_lock);
    return is_found;
}

static void add_operators(const braid_server *server, const char *name, braid_buffer *out)
{
    const size_t at = braid_placement_find(server->placement, name);
    const braid_entry_report *entry =
        at < server->placement->outlines.count ? braid_server_find_report(server, at) : NULL;
    braid_buffer_add_string(out, ",\"operators\":[");
    for (size_t i = 0; entry && i < entry->figures.operator_count; i++) {
        const braid_operator_figures *figures = &entry->figures.operators[i];
        braid_status_open_object(out, figures->label);
        braid_buffer_print(out, ",\"inputs\":%s", figures->inputs);
        braid_status_add_count(out, "core", (uint64_t)entry->figures.core, entry->figures.core >= 0);
        braid_status_add_count(out, "rows_in", figures->rows_in, true);
        braid_status_add_count(out, "rows", figures->rows_out, true);
        braid_status_add_count(out, "forks", figures->forks, true);
        braid_buffer_add_char(out, '}');
    }
    braid_buffer_add_char(out, ']');
}

void braid_server_describe(braid_server *server, const char *planned, braid_buffer *out)
{
    const bool shows_maps = has_maps(server);
    if (shows_maps)
        braid_server_catch_up(server);
    pthread_mutex_lock(&server->report_lock);
    atomic_store(&server->reports_are_old, true);
    braid_server_refresh_reports(server);
    braid_buffer cluster = {.memory = server->memory};
    if (server->options.cluster)
        ask_for_cluster(server, &cluster);
    braid_buffer_add_char(out, '{');
    add_processes(server, out);
    add_entries(server, "sources", 1U << BRAID_SQL_STREAM | 1U << BRAID_SQL_TABLE, out);
    add_entries(server, "queries", 1U << BRAID_SQL_QUERY, out);
    add_entries(server, "sinks", 1U << BRAID_SQL_SINK, out);
    if (shows_maps)
        add_maps(server, out);
    braid_buffer_add(out, cluster.bytes, cluster.length);
    out->failed |= cluster.failed;
    braid_buffer_fini(&cluster);
    if (planned && *planned)
        add_operators(server, planned, out);
    braid_buffer_add_string(out, "}\n");
    pthread_mutex_unlock(&server->report_lock);
}
