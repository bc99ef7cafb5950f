// What the workers report, as figures for SHOW and braid:stats and as JSON for `braid status`. It needs only the
// report lock, so it works while a statement waits for rows that are held up.
#include "inside.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { ANSWER_MS = 1000, FRESH_NS = 50 * 1000 * 1000 };

bool braid_process_inquire(braid_server *server, const braid_process *process, braid_message *message)
{
    const uint64_t id = message->id = ++server->next_id;
    braid_error ignored;
    if (!process->pid || braid_link_send(process->reports, message, &ignored) != BRAID_OK)
        return false;
    do {
        if (braid_link_receive(process->reports, ANSWER_MS, message, &ignored) != BRAID_OK || !message->kind)
            return false;
    } while (message->id != id);
    return true;
}

static bool fetch(braid_server *server, braid_process *process)
{
    braid_message reply = {.kind = BRAID_ASK_STATUS};
    if (!braid_process_inquire(server, process, &reply))
        return false;
    braid_arena_rewind(&process->report_arena, (braid_arena_mark){0});
    return braid_report_unpack(reply.body, &process->report_arena, &process->report) == BRAID_OK;
}

static void refresh(braid_server *server)
{
    if (!atomic_exchange(&server->reports_are_old, false) && braid_steady_clock_ns() - server->reported_ns < FRESH_NS)
        return;
    for (size_t i = 0; i < server->processes.count; i++) {
        braid_process *process = server->processes.items[i];
        process->is_silent = !fetch(server, process);
        if (process->is_silent)
            process->report = (braid_report){0};
    }
    server->reported_ns = braid_steady_clock_ns();
}

static const braid_entry_report *find_report(const braid_server *server, size_t entry)
{
    const braid_process *process = braid_server_find_process(server, braid_placement_host(server->placement, entry));
    return process ? braid_report_find(&process->report, server->placement->outlines.items[entry].name) : NULL;
}

static braid_status copy_figures(const braid_entry_report *entry, braid_arena *arena, braid_figures *out)
{
    braid_buffer bytes = {.memory = arena->memory};
    braid_report report = {.entries = {(braid_entry_report *)entry, 1, 1}};
    braid_report_pack(&bytes, &report);
    const bool is_copied = !bytes.failed && braid_report_unpack(braid_span_in(&bytes), arena, &report) == BRAID_OK;
    if (is_copied)
        *out = report.entries.items->figures;
    braid_buffer_fini(&bytes);
    return is_copied ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

braid_status braid_server_read_figures(void *user, braid_arena *arena, braid_figures *figures)
{
    braid_server *server = user;
    pthread_mutex_lock(&server->report_lock);
    refresh(server);
    const braid_placement *placement = server->placement;
    const size_t at = placement ? braid_placement_find(placement, figures->name) : 0;
    const bool is_known = placement && at < placement->outlines.count;
    const braid_entry_report *entry = is_known ? find_report(server, at) : NULL;
    const braid_status status = entry ? copy_figures(entry, arena, figures) : BRAID_OK;
    if (is_known && placement->places[at].is_set_aside)
        figures->state = BRAID_UNIT_FAILED;
    figures->awaits_listener = is_known && placement->outlines.items[at].awaits_listener && !figures->rows_out;
    pthread_mutex_unlock(&server->report_lock);
    return status;
}

bool braid_process_is_blocked(braid_server *server, const braid_process *process)
{
    bool is_blocked = false;
    pthread_mutex_lock(&server->report_lock);
    refresh(server);
    for (size_t i = 0; i < process->report.entries.count; i++)
        is_blocked |= process->report.entries.items[i].figures.waits_for == BRAID_WAITS_FOR_SINK;
    pthread_mutex_unlock(&server->report_lock);
    return is_blocked;
}

// ---- Notes to the workers

void braid_process_send_note(const braid_process *process, braid_message note)
{
    braid_error ignored; // Its successor has no need of it.
    if (process->pid)
        (void)braid_link_send(process->reports, &note, &ignored);
}

void braid_server_announce_leaving(braid_server *server, const char *sink)
{
    pthread_mutex_lock(&server->report_lock);
    const braid_outlines *outlines = &server->placement->outlines;
    const size_t at = sink ? braid_placement_find(server->placement, sink) : 0;
    if (!sink || (at < outlines->count && outlines->items[at].kind == BRAID_SQL_SINK))
        for (size_t i = 0; i < server->processes.count; i++)
            braid_process_send_note(server->processes.items[i],
                      (braid_message){.kind = BRAID_NOTE_LEAVING, .name = braid_span_of(sink)});
    pthread_mutex_unlock(&server->report_lock);
}

static void shed_largest(const braid_server *server)
{
    const braid_process *owner = NULL;
    size_t total = atomic_load(&braid_runtime_memory(server->runtime)->used_bytes), most = 0;
    for (size_t i = 0; i < server->processes.count; i++) {
        const braid_report *report = &server->processes.items[i]->report;
        total += report->memory_bytes;
        for (size_t k = 0; k < report->entries.count; k++) {
            const braid_figures *figures = &report->entries.items[k].figures;
            if (figures->is_sink || figures->is_source || figures->memory_bytes <= most)
                continue;
            most = figures->memory_bytes;
            owner = server->processes.items[i];
        }
    }
    if (owner && total > braid_runtime_memory_limit(server->runtime))
        braid_process_send_note(owner, (braid_message){.kind = BRAID_NOTE_MEMORY, .number = total - owner->report.memory_bytes});
}

// A worker that is alone keeps to the limit by itself.
void braid_server_mind_memory(braid_server *server)
{
    pthread_mutex_lock(&server->report_lock);
    if (server->processes.count > 1) {
        refresh(server);
        shed_largest(server);
    }
    pthread_mutex_unlock(&server->report_lock);
}

// ---- JSON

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
    braid_status_add_text(out, "waiting", !process->pid ? process->trouble.message : failed.status ? failed.message : NULL);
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
    const braid_process *host = braid_server_find_process(server, braid_placement_host(server->placement, entry));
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
    const braid_entry_report *found = find_report(server, at), *entry = found ? found : &nothing;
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

// A worker that has just failed to report is not waited for again.
static void add_cluster(braid_server *server, braid_buffer *out)
{
    const braid_process *process = braid_server_find_process(server, BRAID_FIRST_WORKER);
    const size_t length = out->length;
    if (process && !process->is_silent)
        (void)braid_server_ask_node(server, (braid_message){.kind = BRAID_NOTE_CLUSTER}, out, &(uint64_t){0});
    if (out->length == length)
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
    const braid_entry_report *entry = at < server->placement->outlines.count ? find_report(server, at) : NULL;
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
    refresh(server);
    braid_buffer_add_char(out, '{');
    add_processes(server, out);
    add_entries(server, "sources", 1U << BRAID_SQL_STREAM | 1U << BRAID_SQL_TABLE, out);
    add_entries(server, "queries", 1U << BRAID_SQL_QUERY, out);
    add_entries(server, "sinks", 1U << BRAID_SQL_SINK, out);
    if (shows_maps)
        add_maps(server, out);
    if (server->options.cluster)
        add_cluster(server, out);
    if (planned && *planned)
        add_operators(server, planned, out);
    braid_buffer_add_string(out, "}\n");
    pthread_mutex_unlock(&server->report_lock);
}
