// The rings of clients and those between workers, and in which workers their ends are open.
#include "inside.h"

enum { RING_BETWEEN_WORKERS_BYTES = 1 << 20 };

static bool is_between_workers(const braid_conduit *conduit)
{
    return conduit->kind == BRAID_CHANNEL_MIRROR || conduit->kind == BRAID_CHANNEL_REJECTS;
}

static void free_conduit(braid_conduit *conduit)
{
    braid_arena_fini(&conduit->arena);
    braid_free(conduit);
}

// It has no ring yet, and the list has room for it.
static braid_conduit *describe(braid_server *server, braid_channel_kind kind, const char *name, const char *condition,
                               braid_error *error)
{
    braid_conduit *conduit = BRAID_NEW(server->memory, braid_conduit, 1);
    if (conduit) {
        *conduit = (braid_conduit){.id = ++server->next_id, .kind = kind, .arena.memory = server->memory};
        conduit->name = braid_arena_print(&conduit->arena, "%s", name);
        conduit->condition = braid_arena_print(&conduit->arena, "%s", condition ? condition : "");
        if (conduit->name && conduit->condition &&
            braid_array_reserve(server->memory, &server->conduits, server->conduits.count + 1))
            return conduit;
        free_conduit(conduit);
    }
    (void)braid_fail_memory(error);
    return NULL;
}

braid_conduit *braid_conduit_new(braid_server *server, braid_channel_kind kind, const char *name, const char *condition,
                                 braid_error *error)
{
    braid_conduit *conduit = describe(server, kind, name, condition, error);
    const size_t bytes = kind == BRAID_CHANNEL_MIRROR ? RING_BETWEEN_WORKERS_BYTES : 0;
    if (!conduit)
        return NULL;
    if (braid_ring_handles_new(bytes, &conduit->ring, error) == BRAID_OK)
        return server->conduits.items[server->conduits.count++] = conduit;
    free_conduit(conduit);
    return NULL;
}

braid_conduit *braid_conduit_new_beside(braid_server *server, const braid_conduit *other, const char *condition,
                                        braid_error *error)
{
    braid_conduit *conduit = describe(server, other->kind, other->name, condition, error);
    if (!conduit)
        return NULL;
    conduit->ring = other->ring;
    conduit->shared_ring = other->shared_ring;
    conduit->shape = other->shape;
    return server->conduits.items[server->conduits.count++] = conduit;
}

// They are listed in the order of their ids.
static size_t place_of(const braid_server *server, uint64_t id)
{
    size_t first = 0;
    for (size_t end = server->conduits.count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (server->conduits.items[middle]->id < id)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

braid_conduit *braid_conduit_find(const braid_server *server, uint64_t id)
{
    const size_t at = place_of(server, id);
    return at < server->conduits.count && server->conduits.items[at]->id == id ? server->conduits.items[at] : NULL;
}

static void unlist(braid_server *server, const braid_conduit *conduit)
{
    const size_t at = place_of(server, conduit->id);
    braid_conduit **place = server->conduits.items + at;
    memmove((void *)place, (void *)(place + 1), (--server->conduits.count - at) * sizeof(braid_conduit *));
}

static bool is_ring_used(const braid_server *server, braid_ring_handles ring)
{
    for (size_t i = 0; i < server->conduits.count; i++)
        if (server->conduits.items[i]->ring.segment == ring.segment)
            return true;
    return false;
}

// ---- Ends

// One that is held up is not waited for again. It carries out its orders when it gets to them.
static int64_t deadline_for(const braid_process *process)
{
    return braid_steady_clock_ns() + (process->owed_drain ? 0 : BRAID_PATIENCE_NS);
}

static uint64_t close_end(braid_server *server, const braid_conduit *conduit, braid_channel_end *end,
                          const braid_audience *audience)
{
    braid_process *process = end->at;
    if (!process)
        return 0;
    braid_wait wait = {.deadline_ns = deadline_for(process), .audience = audience};
    braid_error ignored;
    *end = (braid_channel_end){0};
    (void)braid_process_call(server, process, (braid_message){.kind = BRAID_ORDER_CLOSE, .number = conduit->id}, &wait,
                             &ignored);
    return wait.number;
}

static const braid_outline *outline_of(const braid_server *server, const braid_conduit *conduit)
{
    const size_t at = braid_placement_find(server->placement, conduit->name);
    return at < server->placement->outlines.count && !conduit->select ? &server->placement->outlines.items[at] : NULL;
}

static braid_terms terms_for(const braid_server *server, const braid_conduit *conduit, const braid_channel_end *end)
{
    const braid_outline *outline = outline_of(server, conduit);
    const bool is_reader = end == &conduit->reader;
    const braid_process *peer = is_reader ? conduit->from : conduit->to;
    return (braid_terms){.kind = conduit->kind,
                         .is_reader = is_reader,
                         .peer = peer ? peer->id : conduit->session->id,
                         .grain_us = conduit->grain_us,
                         .shared_ring = conduit->shared_ring,
                         .may_pass_over = !conduit->to || conduit->to->is_select,
                         .is_replayable = outline && outline->is_replayable && !*conduit->condition,
                         .is_overlay = outline && outline->is_overlay,
                         .follows_overlay = outline ? outline->follows_overlay : conduit->select != NULL,
                         .after_loss = end->was_lost,
                         .is_resumed = conduit->is_resumed,
                         .has_base = end->has_base,
                         .base = end->base};
}

static size_t count_writers(const braid_server *server, const char *stream)
{
    size_t count = 0;
    for (size_t i = 0; i < server->conduits.count; i++)
        count += server->conduits.items[i]->kind == BRAID_CHANNEL_WRITER &&
                 braid_name_equal(server->conduits.items[i]->name, stream);
    return count;
}

void braid_conduits_lose_count(braid_server *server, const char *stream)
{
    for (size_t i = 0; i < server->conduits.count; i++)
        if (server->conduits.items[i]->kind == BRAID_CHANNEL_WRITER &&
            braid_name_equal(server->conduits.items[i]->name, stream))
            server->conduits.items[i]->reader.has_base = false;
}

static braid_status open_end(braid_server *server, braid_conduit *conduit, braid_channel_end *end,
                             braid_process *process, braid_error *error)
{
    if (conduit->is_refused)
        return BRAID_OK;
    const braid_terms terms = terms_for(server, conduit, end);
    const braid_message order = {.kind = BRAID_ORDER_OPEN,
                                 .number = conduit->id,
                                 .name = braid_span_of(conduit->name),
                                 .text = braid_span_of(conduit->condition),
                                 .body = BRAID_SPAN_OF(terms),
                                 .descriptors = {conduit->ring.segment, conduit->ring.bell},
                                 .descriptor_count = 2};
    braid_wait wait = {.deadline_ns = deadline_for(process)};
    const braid_status status = braid_process_call(server, process, order, &wait, error);
    if (wait.is_answered && status != BRAID_OK)
        return status;
    conduit->was_open = true;
    end->at = process;
    if (wait.is_answered)
        *end = (braid_channel_end){process, false, conduit->session && (terms.is_reader || terms.is_replayable),
                                   wait.number};
    if (conduit->kind == BRAID_CHANNEL_WRITER && count_writers(server, conduit->name) > 1)
        braid_conduits_lose_count(server, conduit->name);
    if (conduit->kind != BRAID_CHANNEL_WRITER)
        process->released = 0;
    return BRAID_OK;
}

braid_status braid_conduit_open_beside(braid_server *server, braid_conduit *conduit, const braid_conduit *other,
                                       braid_error *error)
{
    return other->writer.at ? open_end(server, conduit, &conduit->writer, other->writer.at, error) : BRAID_OK;
}

// A worker with no reader for it would wait for ever to write into a full ring.
uint64_t braid_conduit_close(braid_server *server, braid_conduit *conduit, const braid_audience *audience)
{
    if (is_between_workers(conduit))
        braid_ring_shut(conduit->ring, "it is no longer needed");
    (void)close_end(server, conduit, &conduit->writer, NULL);
    const uint64_t rejects = close_end(server, conduit, &conduit->reader, audience);
    if (conduit->inlet.entry)
        (void)braid_inlet_close(server->runtime, &conduit->inlet);
    if (conduit->outlet)
        (void)braid_outlet_close(server->runtime, conduit->outlet);
    unlist(server, conduit);
    if (!conduit->shared_ring || !is_ring_used(server, conduit->ring))
        braid_ring_handles_free(conduit->ring);
    free_conduit(conduit);
    return rejects;
}

static void orphan(braid_channel_end *end, const braid_process *process)
{
    if (end->at != process)
        return;
    end->at = NULL;
    end->was_lost = true;
}

void braid_conduits_orphan(braid_server *server, const braid_process *process)
{
    for (size_t i = 0; i < server->conduits.count; i++) {
        braid_conduit *conduit = server->conduits.items[i];
        orphan(&conduit->writer, process);
        orphan(&conduit->reader, process);
        if (process->is_select && (conduit->select == process || conduit->to == process))
            braid_ring_shut(conduit->ring, "the process of the SELECT has died");
    }
}

void braid_conduits_abandon(braid_server *server, const braid_process *process)
{
    for (size_t i = server->conduits.count; i-- > 0;)
        if (server->conduits.items[i]->from == process || server->conduits.items[i]->to == process)
            (void)braid_conduit_close(server, server->conduits.items[i], NULL);
}

// ---- What the placement needs

static braid_process *host_of(const braid_server *server, const char *name)
{
    const braid_placement *placement = server->placement;
    if (braid_name_equal(name, "braid_rejects"))
        return braid_server_find_process(server, placement->homes[0]);
    return braid_server_find_process(server, braid_placement_host(placement, braid_placement_find(placement, name)));
}

static braid_status require(braid_server *server, braid_channel_kind kind, const braid_outline *entry,
                            braid_process *from, braid_process *to, braid_error *error)
{
    for (size_t i = 0; i < server->conduits.count; i++) {
        braid_conduit *conduit = server->conduits.items[i];
        if (conduit->from == from && conduit->to == to && conduit->shape == entry->shape &&
            strcmp(conduit->name, entry->name) == 0) {
            if (conduit->grain_us != entry->grain_us)
                (void)close_end(server, conduit, &conduit->writer, NULL);
            conduit->grain_us = entry->grain_us;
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
    conduit->grain_us = entry->grain_us;
    conduit->is_needed = true;
    conduit->is_resumed = !server->has_started;
    return BRAID_OK;
}

braid_status braid_conduits_require(braid_server *server, const braid_outline *entry, braid_process *from,
                                    braid_process *to, braid_error *error)
{
    if (from)
        return from == to ? BRAID_OK : require(server, BRAID_CHANNEL_MIRROR, entry, from, to, error);
    const braid_outline rejects = {.name = entry->name};
    for (size_t i = 0; strcmp(entry->name, "braid_rejects") == 0 && i < server->placement->home_count; i++) {
        braid_process *other = braid_server_find_process(server, server->placement->homes[i]);
        if (other != to)
            BRAID_TRY(require(server, BRAID_CHANNEL_REJECTS, &rejects, other, to, error));
    }
    return BRAID_OK;
}

static braid_process *host_at(const braid_server *server, size_t entry)
{
    return braid_server_find_process(server, braid_placement_host(server->placement, entry));
}

// A live SELECT follows what it reads to another worker, but not to other columns.
static braid_status require_for_select(braid_server *server, const braid_conduit *conduit, braid_error *error)
{
    const size_t at = braid_placement_find(server->placement, conduit->name);
    const braid_outline wanted = {.name = conduit->name, .shape = conduit->shape, .grain_us = conduit->grain_us};
    if (conduit->kind == BRAID_CHANNEL_REJECTS)
        return braid_conduits_require(server, &wanted, NULL, conduit->to, error);
    if (host_at(server, at) && server->placement->outlines.items[at].shape == conduit->shape)
        return braid_conduits_require(server, &wanted, host_at(server, at), conduit->to, error);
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
            BRAID_TRY(braid_conduits_require(server, outline_of(server, conduit), NULL, host_of(server, conduit->name),
                                             error));
    }
    for (size_t i = 0; i < outlines->count; i++) {
        const braid_outline *reader = &outlines->items[i];
        for (size_t k = 0; k < reader->source_count; k++)
            if (places[reader->sources[k]].home != places[i].home && host_at(server, i))
                BRAID_TRY(braid_conduits_require(server, &outlines->items[reader->sources[k]],
                                                 host_at(server, reader->sources[k]), host_at(server, i), error));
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
        server->conduits.items[i]->is_needed = !is_between_workers(server->conduits.items[i]);
    BRAID_TRY(require_all(server, error));
    for (size_t i = server->conduits.count; i-- > 0;) {
        braid_conduit *conduit = server->conduits.items[i];
        if (!conduit->is_needed)
            (void)braid_conduit_close(server, conduit, NULL);
        else if (conduit->writer.at != wanted_writer(server, conduit))
            (void)close_end(server, conduit, &conduit->writer, NULL);
    }
    return BRAID_OK;
}

// ---- Opening

static bool carries_table(const braid_server *server, const braid_conduit *conduit)
{
    const braid_outline *outline = conduit->kind == BRAID_CHANNEL_MIRROR ? outline_of(server, conduit) : NULL;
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
    if (open_end(work->server, conduit, end, process, &failure) == BRAID_OK)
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
        (void)close_end(server, conduit, &conduit->writer, NULL);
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
