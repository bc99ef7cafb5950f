// Which rings the placement needs, and in what order their ends are opened.
#include "inside.h"

static braid_process *host_of(const braid_server *server, const char *name)
{
    const braid_placement *placement = server->placement;
    if (braid_name_equal(name, "braid_rejects"))
        return braid_server_find_process(server, placement->homes[0]);
    return braid_server_find_host(server, braid_placement_find(placement, name));
}

static braid_status require(braid_server *server, braid_channel_kind kind, const braid_outline *entry,
                            braid_process *from, braid_process *to, braid_error *error)
{
    for (size_t i = 0; i < server->conduits.count; i++) {
        braid_conduit *conduit = server->conduits.items[i];
        if (conduit->from == from && conduit->to == to && conduit->shape == entry->shape &&
            strcmp(conduit->name, entry->name) == 0) {
            if (conduit->grain_us != entry->grain_us || conduit->edits != entry->edits)
                (void)braid_conduit_close_end(server, conduit, &conduit->writer, NULL);
            conduit->grain_us = entry->grain_us;
            conduit->edits = entry->edits;
            conduit->is_needed = true;
            return BRAID_OK;
        }
    }
    braid_conduit *conduit = braid_conduit_new(server, kind, entry->name, NULL, error);
    if (!conduit)
        return error->status;
    conduit->from = from;
    conduit->to = to;
    conduit->shape = entry->shape;
    conduit->edits = entry->edits;
    conduit->grain_us = entry->grain_us;
    conduit->is_needed = true;
    conduit->is_resumed = !server->has_started;
    if (entry->box && !(conduit->box = braid_arena_copy(&conduit->arena, entry->box, sizeof *entry->box)))
        return braid_fail_memory(error);
    return BRAID_OK;
}

static braid_status require_rejects(braid_server *server, const char *name, braid_process *to, braid_error *error)
{
    const braid_outline rejects = {.name = name};
    atomic_store(&server->rejects_are_read, true);
    for (size_t i = 0; i < server->placement->home_count; i++) {
        braid_process *other = braid_server_find_process(server, server->placement->homes[i]);
        if (other != to)
            BRAID_TRY(require(server, BRAID_CHANNEL_REJECTS, &rejects, other, to, error));
    }
    for (size_t i = 0; i < server->processes.count; i++) {
        braid_process *other = server->processes.items[i];
        if (other->is_select && other != to)
            BRAID_TRY(require(server, BRAID_CHANNEL_REJECTS, &rejects, other, to, error));
    }
    return BRAID_OK;
}

braid_status braid_conduits_require(braid_server *server, const braid_outline *entry, braid_process *from,
                                    braid_process *to, braid_error *error)
{
    if (from)
        return from == to ? BRAID_OK : require(server, BRAID_CHANNEL_MIRROR, entry, from, to, error);
    return strcmp(entry->name, "braid_rejects") == 0 ? require_rejects(server, entry->name, to, error) : BRAID_OK;
}

// A live SELECT follows what it reads to another worker, but not to other columns.
static braid_status require_for_select(braid_server *server, const braid_conduit *conduit, braid_error *error)
{
    const size_t at = braid_placement_find(server->placement, conduit->name);
    const braid_outline wanted = {
        .name = conduit->name,
        .shape = conduit->shape,
        .grain_us = conduit->grain_us,
        .edits = at < server->placement->outlines.count ? server->placement->outlines.items[at].edits : 0};
    if (conduit->kind == BRAID_CHANNEL_REJECTS)
        return braid_conduits_require(server, &wanted, NULL, conduit->to, error);
    if (braid_server_find_host(server, at) && server->placement->outlines.items[at].shape == conduit->shape)
        return braid_conduits_require(server, &wanted, braid_server_find_host(server, at), conduit->to, error);
    for (size_t i = 0; i < server->conduits.count; i++)
        if (server->conduits.items[i]->select == conduit->to)
            braid_ring_shut(server->conduits.items[i]->ring, "what the SELECT reads has been dropped or changed");
    return BRAID_OK;
}

static braid_status require_all(braid_server *server, braid_error *error)
{
    const braid_outlines *outlines = &server->placement->outlines;
    const braid_berth *places = server->placement->places;
    for (size_t i = 0, count = server->conduits.count; i < count; i++) {
        const braid_conduit *conduit = server->conduits.items[i];
        if (conduit->to && conduit->to->is_select)
            BRAID_TRY(require_for_select(server, conduit, error));
        if (conduit->kind == BRAID_CHANNEL_SUBSCRIPTION && braid_name_equal(conduit->name, "braid_rejects"))
            BRAID_TRY(braid_conduits_require(server, braid_conduit_outline(server, conduit), NULL,
                                             host_of(server, conduit->name), error));
    }
    for (size_t i = 0; i < outlines->count; i++) {
        const braid_outline *reader = &outlines->items[i];
        for (size_t k = 0; k < reader->source_count; k++)
            if (places[reader->sources[k]].home != places[i].home && braid_server_find_host(server, i))
                BRAID_TRY(braid_conduits_require(server, &outlines->items[reader->sources[k]],
                                                 braid_server_find_host(server, reader->sources[k]),
                                                 braid_server_find_host(server, i), error));
    }
    return BRAID_OK;
}

static braid_process *wanted_writer(const braid_server *server, const braid_conduit *conduit)
{
    if (conduit->kind != BRAID_CHANNEL_SUBSCRIPTION)
        return conduit->from;
    return conduit->select ? conduit->select : host_of(server, conduit->name);
}

braid_status braid_conduits_plan(braid_server *server, braid_error *error)
{
    for (size_t i = 0; i < server->conduits.count; i++)
        server->conduits.items[i]->is_needed = !braid_conduit_is_between_workers(server->conduits.items[i]);
    BRAID_TRY(require_all(server, error));
    for (size_t i = server->conduits.count; i-- > 0;) {
        braid_conduit *conduit = server->conduits.items[i];
        if (!conduit->is_needed && !conduit->is_lent)
            (void)braid_conduit_close(server, conduit, NULL);
        else if (conduit->writer.at != wanted_writer(server, conduit))
            (void)braid_conduit_close_end(server, conduit, &conduit->writer, NULL);
    }
    return BRAID_OK;
}

// ---- Opening

static bool carries_table(const braid_server *server, const braid_conduit *conduit)
{
    const braid_outline *outline =
        conduit->kind == BRAID_CHANNEL_MIRROR ? braid_conduit_outline(server, conduit) : NULL;
    return outline && outline->kind == BRAID_SQL_TABLE;
}

typedef struct {
    braid_server *server;
    braid_status status;
    braid_error *error;
} connecting;

static void open_or_shut(connecting *work, braid_conduit *conduit, braid_channel_end *end, braid_process *process)
{
    braid_error failure;
    if (braid_conduit_open_end(work->server, conduit, end, process, &failure) == BRAID_OK)
        return;
    if (!conduit->shared_ring || conduit->was_open) // Otherwise its client is waiting for the answer.
        braid_ring_shut(conduit->ring, failure.message);
    conduit->is_refused = true;
    *work->error = work->status == BRAID_OK ? failure : *work->error;
    work->status = work->error->status;
}

// A table is sent whole each time that its writer is opened, which waits for its reader.
static void open_writers(connecting *work, braid_process *process, bool of_tables)
{
    braid_server *server = work->server;
    for (size_t i = 0; i < server->conduits.count; i++) {
        braid_conduit *conduit = server->conduits.items[i];
        if ((conduit->writer.at && !conduit->is_stale) || wanted_writer(server, conduit) != process ||
            carries_table(server, conduit) != of_tables || (of_tables && !conduit->reader.at))
            continue;
        (void)braid_conduit_close_end(server, conduit, &conduit->writer, NULL);
        conduit->is_stale = false;
        open_or_shut(work, conduit, &conduit->writer, process);
    }
}

static void open_readers(connecting *work, braid_process *process)
{
    braid_server *server = work->server;
    for (size_t i = 0; i < server->conduits.count; i++) {
        braid_conduit *conduit = server->conduits.items[i];
        if (conduit->reader.at ||
            process != (conduit->kind == BRAID_CHANNEL_WRITER ? host_of(server, conduit->name) : conduit->to))
            continue;
        conduit->is_stale = carries_table(server, conduit);
        open_or_shut(work, conduit, &conduit->reader, process);
    }
}

// Tables go before the rows that look them up. Opening a reader replays the worker's log, whose results must have
// somewhere to go.
static void connect_process(connecting *work, braid_process *process)
{
    if (!process->pid)
        return;
    open_writers(work, process, true);
    open_writers(work, process, false);
    open_readers(work, process);
}

// Downstream first, since a worker that waits for room in a ring takes no orders.
braid_status braid_conduits_connect(braid_server *server, braid_error *error)
{
    connecting work = {server, BRAID_OK, error};
    braid_process *workers[BRAID_MAX_PROCESSES];
    for (size_t i = 0; i < server->processes.count; i++)
        if (server->processes.items[i]->is_select)
            connect_process(&work, server->processes.items[i]);
    for (size_t i = braid_server_list_workers(server, workers); i-- > 0;)
        connect_process(&work, workers[i]);
    return work.status;
}
