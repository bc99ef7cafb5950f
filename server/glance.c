// Bringing what the supervisor says of the workers up to date. Whoever asks gets an answer even if the rows are held
// up: it is then as it was at the last glance.
#include "inside.h"

enum { GLANCE_NS = 500 * 1000 * 1000 };

void braid_glance_fini(braid_glance *glance)
{
    braid_arena_fini(&glance->arena);
    braid_buffer_fini(&glance->choices);
}

// Every worker has its own copy of a map, and the one that fares worst speaks for all.
static braid_status take_map(braid_glance *glance, const braid_message *part)
{
    braid_arena *arena = &glance->arena;
    braid_map_report map = {.name = braid_arena_print(arena, "%s", part->name.bytes),
                            .state = braid_arena_print(arena, "%s", part->folder.bytes),
                            .trouble = braid_arena_print(arena, "%s", part->text.bytes),
                            .fetched = part->number};
    if (!map.name || !map.state || !map.trouble)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < glance->maps.count; i++) {
        braid_map_report *known = &glance->maps.items[i];
        if (strcmp(known->name, map.name) != 0)
            continue;
        map.fetched = known->fetched += map.fetched;
        if (*map.trouble || strcmp(known->state, "closed") == 0)
            *known = map;
        return BRAID_OK;
    }
    return braid_arena_push(arena, &glance->maps, map) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status take_part(void *user, const braid_message *part, braid_error *error)
{
    braid_glance *glance = user;
    braid_buffer_add(&glance->choices, part->body.bytes, part->body.length);
    if (glance->choices.failed || (part->name.length && take_map(glance, part) != BRAID_OK))
        return braid_fail_memory(error);
    return BRAID_OK;
}

static void glance_at_workers(braid_server *server, int64_t deadline_ns)
{
    braid_glance glance = {.arena.memory = server->memory, .choices.memory = server->memory};
    const braid_audience audience = {take_part, &glance, server->memory};
    braid_process *workers[BRAID_MAX_PROCESSES];
    braid_error ignored;
    for (size_t i = braid_server_list_workers(server, workers); i-- > 0;)
        (void)braid_process_call(server, workers[i], (braid_message){.kind = BRAID_ORDER_GLANCE},
                                 &(braid_wait){.deadline_ns = deadline_ns, .audience = &audience}, &ignored);
    pthread_mutex_lock(&server->report_lock);
    braid_glance_fini(&server->glance);
    server->glance = glance;
    pthread_mutex_unlock(&server->report_lock);
}

void braid_server_catch_up(braid_server *server)
{
    braid_drain drain = {.deadline_ns = braid_steady_clock_ns() + GLANCE_NS};
    braid_error ignored;
    if (braid_server_enter(server, drain.deadline_ns, &ignored) != BRAID_OK)
        return;
    if (braid_server_drain(server, &drain, &ignored) == BRAID_OK)
        glance_at_workers(server, braid_steady_clock_ns() + GLANCE_NS);
    braid_server_leave(server);
}

void braid_server_list_choices(void *user, braid_buffer *pairs)
{
    braid_server *server = user;
    pthread_mutex_lock(&server->report_lock);
    braid_buffer_add(pairs, server->glance.choices.bytes, server->glance.choices.length);
    pthread_mutex_unlock(&server->report_lock);
}
