// The rings of clients and those between workers, and in which workers their ends are open.
#include "inside.h"

enum { RING_BETWEEN_WORKERS_BYTES = 1 << 20 };

bool braid_conduit_is_between_workers(const braid_conduit *conduit)
{
    return conduit->kind == BRAID_CHANNEL_MIRROR || conduit->kind == BRAID_CHANNEL_REJECTS;
}

static void free_conduit(braid_conduit *conduit)
{
    braid_arena_fini(&conduit->arena);
    braid_free(conduit);
}

// The list has room for it.
static braid_conduit *new_without_ring(braid_server *server, braid_channel_kind kind, const char *name,
                                       const char *condition, braid_error *error)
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
    braid_conduit *conduit = new_without_ring(server, kind, name, condition, error);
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
    braid_conduit *conduit = new_without_ring(server, other->kind, other->name, condition, error);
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

uint64_t braid_conduit_close_end(braid_server *server, const braid_conduit *conduit, braid_channel_end *end,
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

const braid_outline *braid_conduit_outline(const braid_server *server, const braid_conduit *conduit)
{
    const size_t at = braid_placement_find(server->placement, conduit->name);
    return at < server->placement->outlines.count && !conduit->select ? &server->placement->outlines.items[at] : NULL;
}

static braid_channel_terms terms_for(const braid_server *server, const braid_conduit *conduit,
                                     const braid_channel_end *end)
{
    static const braid_overlay_box unused;
    const braid_outline *outline = braid_conduit_outline(server, conduit);
    const bool is_reader = end == &conduit->reader;
    const braid_process *peer = is_reader ? conduit->from : conduit->to;
    return (braid_channel_terms){.kind = conduit->kind,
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
                                 .base = end->base,
                                 .has_box = conduit->box,
                                 .box = conduit->box ? *conduit->box : unused};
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

braid_status braid_conduit_open_end(braid_server *server, braid_conduit *conduit, braid_channel_end *end,
                                    braid_process *process, braid_error *error)
{
    if (conduit->is_refused)
        return BRAID_OK;
    const braid_channel_terms terms = terms_for(server, conduit, end);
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
        process->release_hash = 0;
    return BRAID_OK;
}

braid_status braid_conduit_open_beside(braid_server *server, braid_conduit *conduit, const braid_conduit *other,
                                       braid_error *error)
{
    return other->writer.at ? braid_conduit_open_end(server, conduit, &conduit->writer, other->writer.at, error)
                            : BRAID_OK;
}

// Gives a writer's count of rejects.
static uint64_t let_go_of_entry(braid_server *server, braid_conduit *conduit, const braid_audience *audience)
{
    (void)braid_conduit_close_end(server, conduit, &conduit->writer, NULL);
    const uint64_t rejects = braid_conduit_close_end(server, conduit, &conduit->reader, audience);
    if (conduit->inlet.entry)
        (void)braid_inlet_close(server->runtime, &conduit->inlet);
    if (conduit->outlet)
        (void)braid_outlet_close(server->runtime, conduit->outlet);
    conduit->inlet.entry = NULL;
    conduit->outlet = NULL;
    return rejects;
}

void braid_conduits_send_away(braid_server *server, const char *name, const char *why)
{
    for (size_t i = 0; i < server->conduits.count; i++) {
        braid_conduit *conduit = server->conduits.items[i];
        if (!conduit->session || !braid_name_equal(conduit->name, name))
            continue;
        braid_ring_shut(conduit->ring, why);
        conduit->is_refused = true;
        (void)let_go_of_entry(server, conduit, NULL);
    }
}

// A worker with no reader for it would wait for ever to write into a full ring.
uint64_t braid_conduit_close(braid_server *server, braid_conduit *conduit, const braid_audience *audience)
{
    if (braid_conduit_is_between_workers(conduit))
        braid_ring_shut(conduit->ring, "it is no longer needed");
    const uint64_t rejects = let_go_of_entry(server, conduit, audience);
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

void braid_conduits_lend(braid_server *server, const braid_process *select)
{
    for (size_t i = 0; i < server->conduits.count; i++) {
        braid_conduit *conduit = server->conduits.items[i];
        if (conduit->from != select)
            continue;
        conduit->is_lent = true;
        conduit->writer = (braid_channel_end){0};
    }
}
