// What goes to a worker's reporting thread: requests for its figures, and notes. It needs only the report lock, so it
// works while a statement waits for rows that are held up.
#include "inside.h"

enum { ANSWER_MS = 1000, FRESH_NS = 50 * 1000 * 1000 };

braid_status braid_process_inquire(braid_server *server, const braid_process *process, braid_message *message)
{
    const uint64_t id = message->id = ++server->next_id;
    braid_error ignored;
    if (!process->pid || braid_link_send(process->reports, message, &ignored) != BRAID_OK)
        return BRAID_ERR_IO;
    do {
        if (braid_link_receive(process->reports, ANSWER_MS, message, &ignored) != BRAID_OK)
            return BRAID_ERR_IO;
    } while (message->kind && message->id != id);
    return message->kind ? BRAID_OK : BRAID_ERR_STATE;
}

static bool fetch(braid_server *server, braid_process *process)
{
    braid_message reply = {.kind = BRAID_ASK_STATUS};
    if (braid_process_inquire(server, process, &reply) != BRAID_OK)
        return false;
    braid_arena_rewind(&process->report_arena, (braid_arena_mark){0});
    return braid_report_unpack(reply.body, &process->report_arena, &process->report) == BRAID_OK;
}

void braid_server_refresh_reports(braid_server *server)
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

const braid_entry_report *braid_server_find_report(const braid_server *server, size_t entry)
{
    const braid_process *process = braid_server_find_host(server, entry);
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
    braid_server_refresh_reports(server);
    const braid_placement *placement = server->placement;
    const size_t at = placement ? braid_placement_find(placement, figures->name) : 0;
    const bool is_known = placement && at < placement->outlines.count;
    const braid_entry_report *entry = is_known ? braid_server_find_report(server, at) : NULL;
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
    braid_server_refresh_reports(server);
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
        braid_process_send_note(
            owner, (braid_message){.kind = BRAID_NOTE_MEMORY, .number = total - owner->report.memory_bytes});
}

// A worker that is alone keeps to the limit by itself.
void braid_server_mind_memory(braid_server *server)
{
    pthread_mutex_lock(&server->report_lock);
    if (server->processes.count > 1) {
        braid_server_refresh_reports(server);
        shed_largest(server);
    }
    pthread_mutex_unlock(&server->report_lock);
}
