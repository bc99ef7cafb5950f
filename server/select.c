// A bare SELECT runs in a worker of its own. So it holds up no other however long it takes or however slowly its client
// reads, and ending that process is all that it takes to cancel it.
#include "inside.h"

typedef struct {
    braid_audience audience; // For what the worker says while it prepares.
    braid_session *session;
    braid_process *process;
    braid_arena arena;
    braid_outline_list mirrors;
    braid_heading heading;
    const char *name;
    bool is_live, starts_files, has_rings;
    int64_t grain_us;
} selecting;

static bool add_mirror(selecting *self, const char *name, const braid_message *part)
{
    braid_outline mirror = {.name = name, .shape = part->number};
    if (part->body.length && !(mirror.box = braid_arena_copy(&self->arena, part->body.bytes, sizeof *mirror.box)))
        return false;
    return braid_arena_push(&self->arena, &self->mirrors, mirror);
}

static braid_status take_part(void *user, const braid_message *part, braid_error *error)
{
    selecting *self = user;
    const char *name = braid_arena_string(&self->arena, part->name.bytes, part->name.length);
    if (part->kind == BRAID_SAY_NOTICE)
        return self->session->audience.say(self->session->audience.user, part, error);
    if (!name || (part->kind == BRAID_SAY_TEXT && !add_mirror(self, name, part)))
        return braid_fail_memory(error);
    if (part->kind != BRAID_SAY_HEADING)
        return BRAID_OK;
    self->name = name;
    self->is_live = part->flags & BRAID_ALLOWS_LIVE;
    self->grain_us = (int64_t)part->number;
    return braid_heading_unpack(part->body, &self->arena, &self->heading, error);
}

static braid_status call(selecting *self, braid_message order, const braid_audience *audience, uint64_t *number,
                         braid_error *error)
{
    braid_wait wait = {.deadline_ns = BRAID_NO_DEADLINE, .audience = audience, .caller = &self->session->caller};
    const braid_status status = braid_process_call(self->session->server, self->process, order, &wait, error);
    if (number)
        *number = wait.number;
    return status;
}

// It needs no lock, so a file whose types take long to settle keeps nobody else waiting.
static braid_status prepare(selecting *self, braid_message order, braid_error *error)
{
    braid_server *server = self->session->server;
    braid_buffer catalog = {.memory = server->memory};
    self->process->is_select = true;
    self->process->posting = braid_server_post_select(server);
    braid_status status = braid_runtime_export(server->runtime, &catalog, error);
    if (status == BRAID_OK)
        status = braid_process_start(server, self->process, error);
    if (status == BRAID_OK)
        status =
            call(self, (braid_message){.kind = BRAID_ORDER_ADOPT, .body = braid_span_in(&catalog)}, NULL, NULL, error);
    braid_buffer_fini(&catalog);
    order.kind = BRAID_ORDER_SELECT;
    return status == BRAID_OK ? call(self, order, &self->audience, NULL, error) : status;
}

// ---- Its mirrors

static braid_status require_mirror(selecting *self, braid_outline *mirror, braid_error *error)
{
    braid_server *server = self->session->server;
    BRAID_TRY(braid_runtime_want(server->runtime, mirror->name, &self->starts_files, error));
    BRAID_TRY(braid_server_place(server, mirror->name, error));
    const braid_placement *placement = server->placement;
    const size_t at = braid_placement_find(placement, mirror->name);
    if (at == placement->outlines.count || placement->outlines.items[at].shape != mirror->shape)
        return braid_fail(error, BRAID_ERR_STATE, "\"%s\" was changed while the SELECT started", mirror->name);
    if (placement->places[at].is_set_aside)
        return braid_fail(error, BRAID_ERR_STATE, "the query \"%s\" is set aside", mirror->name);
    mirror->grain_us = self->grain_us;
    return braid_conduits_require(server, mirror, braid_server_find_host(server, at), self->process, error);
}

// Only the workers that it reads from need be at rest, so a table can be read while a sink elsewhere is blocked.
static braid_status drain_sources(const selecting *self, int64_t deadline_ns, braid_error *error)
{
    braid_server *server = self->session->server;
    for (size_t i = 0; i < self->mirrors.count; i++) {
        const size_t at = braid_placement_find(server->placement, self->mirrors.items[i].name);
        braid_drain drain = {.deadline_ns = deadline_ns,
                             .host = braid_placement_host(server->placement, at),
                             .name = self->mirrors.items[i].name};
        BRAID_TRY(braid_server_drain(server, &drain, error));
    }
    return BRAID_OK;
}

static braid_status join(selecting *self, int64_t deadline_ns, braid_error *error)
{
    braid_server *server = self->session->server;
    BRAID_TRY(drain_sources(self, deadline_ns, error));
    if (!braid_server_add_process(server, self->process))
        return braid_fail_memory(error);
    for (size_t i = 0; i < self->mirrors.count; i++)
        BRAID_TRY(require_mirror(self, &self->mirrors.items[i], error));
    return BRAID_OK;
}

// ---- A live one is a subscription

static braid_status subscribe(selecting *self, int64_t deadline_ns, braid_error *error)
{
    braid_server *server = self->session->server;
    BRAID_TRY(join(self, deadline_ns, error));
    braid_conduit *conduit = braid_conduit_new(server, BRAID_CHANNEL_SUBSCRIPTION, self->name, NULL, error);
    if (!conduit)
        return error->status;
    conduit->select = self->process;
    self->process = NULL;
    return braid_session_hand_over(self->session, conduit, &self->heading, error);
}

static braid_status refuse_live(braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                    "the SELECT reads a live stream, so it would never return");
    braid_error_hint(error, "Name it with CREATE QUERY, and subscribe to that.");
    return BRAID_ERR_INVALID;
}

// ---- Any other gets copies of its tables, and then runs alone

static braid_status copy_tables(selecting *self, int64_t deadline_ns, braid_error *error)
{
    braid_server *server = self->session->server;
    BRAID_TRY(join(self, deadline_ns, error));
    BRAID_TRY(braid_server_settle(server, error));
    for (size_t i = 0; i < server->conduits.count; i++)
        if (server->conduits.items[i]->to == self->process && !server->conduits.items[i]->writer.at)
            return braid_fail(error, BRAID_ERR_IO, "the process \"%s\" is down", server->conduits.items[i]->from->name);
    return BRAID_OK;
}

static braid_status under_lock(selecting *self, braid_status (*step)(selecting *, int64_t, braid_error *),
                               braid_error *error)
{
    braid_server *server = self->session->server;
    const int64_t deadline_ns = braid_patient_deadline_ns();
    BRAID_TRY(braid_server_enter(server, deadline_ns, error));
    const braid_status status = step(self, deadline_ns, error);
    if (self->process) {
        braid_conduits_abandon(server, self->process);
        braid_server_remove_process(server, self->process);
    }
    braid_server_leave(server);
    return status;
}

// The rings to the readers of braid_rejects stay while it runs.
static braid_status lend_rings(selecting *self, braid_error *error)
{
    braid_server *server = self->session->server;
    BRAID_TRY(braid_server_enter(server, braid_patient_deadline_ns(), error));
    const braid_status status =
        braid_server_add_process(server, self->process) ? braid_server_settle(server, error) : braid_fail_memory(error);
    self->has_rings = true;
    braid_conduits_lend(server, self->process);
    braid_server_remove_process(server, self->process);
    braid_server_leave(server);
    return status;
}

// A reader takes what is in its ring before it closes it.
static void take_back_rings(const selecting *self)
{
    braid_server *server = self->session->server;
    pthread_mutex_lock(&server->lock);
    braid_conduits_abandon(server, self->process);
    braid_server_leave(server);
}

static braid_status finish(selecting *self, bool analyze, braid_error *error)
{
    braid_session *session = self->session;
    uint64_t rejects;
    if (self->mirrors.count)
        BRAID_TRY(under_lock(self, copy_tables, error));
    if (self->starts_files && session->server->is_open) { // Its tables are fed by files that nobody had asked for yet.
        BRAID_TRY(braid_session_flush(session, NULL, true, error));
        BRAID_TRY(under_lock(self, copy_tables, error));
    }
    if (atomic_load(&session->server->rejects_are_read))
        BRAID_TRY(lend_rings(self, error));
    BRAID_TRY(call(self, (braid_message){.kind = BRAID_ORDER_FINISH, .flags = analyze ? BRAID_FINISH_ANALYZES : 0},
                   &session->audience, &rejects, error));
    session->rejects += rejects;
    return BRAID_OK;
}

braid_status braid_session_select(braid_session *session, braid_message order, bool analyze, braid_error *error)
{
    braid_server *server = session->server;
    selecting self = {.audience = {take_part, &self, server->memory},
                      .session = session,
                      .process = braid_process_new(server, "select"),
                      .arena.memory = server->memory};
    braid_status status = self.process ? prepare(&self, order, error) : braid_fail_memory(error);
    if (status == BRAID_OK && !self.is_live)
        status = finish(&self, analyze, error);
    else if (status == BRAID_OK)
        status =
            session->flags & BRAID_ALLOWS_LIVE && !analyze ? under_lock(&self, subscribe, error) : refuse_live(error);
    if (self.has_rings)
        take_back_rings(&self);
    braid_process_free(self.process);
    braid_arena_fini(&self.arena);
    return status;
}
