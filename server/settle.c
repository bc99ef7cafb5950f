// Making the workers what the catalog says. The same steps follow a statement, a new subscriber, a crash and a start,
// and each does only what is not so already: so whatever was cut short is finished the next time.
#include "inside.h"

#include <time.h>

braid_status braid_server_place(braid_server *server, const char *used, braid_error *error)
{
    braid_placement *placement, *before = server->placement;
    before->is_stale = true;
    BRAID_TRY(braid_placement_new(server->runtime, before, server->general_count, used, &placement, error));
    const braid_status status =
        braid_placement_save(placement, server->options.folder, &server->saved_placement, error);
    pthread_mutex_lock(&server->report_lock);
    server->placement = status == BRAID_OK ? placement : before;
    pthread_mutex_unlock(&server->report_lock);
    if (status == BRAID_OK && placement->has_moves)
        braid_server_outdate_workers(server);
    braid_placement_free(status == BRAID_OK ? before : placement);
    return status;
}

braid_status braid_server_use(braid_server *server, const char *name, bool listens, braid_error *error)
{
    const braid_placement *placement = server->placement;
    const size_t at = braid_placement_find(placement, name);
    if (placement->is_stale || !braid_placement_host(placement, at))
        return braid_server_place(server, name, error);
    pthread_mutex_lock(&server->report_lock);
    if (listens)
        braid_outlines_want(&placement->outlines, at);
    pthread_mutex_unlock(&server->report_lock);
    return BRAID_OK;
}

void braid_server_outdate_workers(braid_server *server)
{
    server->edition++;
}

braid_status braid_server_draft_amendment(braid_server *server, braid_error *error)
{
    braid_buffer_fini(&server->amendment);
    server->amendment = (braid_buffer){.memory = server->memory};
    BRAID_TRY(braid_runtime_draft_amendment(server->runtime, &server->amendment, error));
    server->amended_edition = ++server->edition;
    if (!braid_placement_revise(server->placement, server->runtime, &server->report_lock))
        return braid_server_place(server, NULL, error);
    return braid_placement_save(server->placement, server->options.folder, &server->saved_placement, error);
}

braid_status braid_server_ratify(braid_server *server, braid_error *error)
{
    const braid_buffer *amendment = &server->amendment;
    return braid_runtime_ratify(server->runtime, amendment->bytes, amendment->failed ? 0 : amendment->length, error);
}

// ---- Workers

static braid_status hire(braid_server *server, braid_error *error)
{
    for (size_t i = 0; i < server->placement->home_count; i++) {
        if (braid_server_find_process(server, server->placement->homes[i]))
            continue;
        braid_process *process = braid_process_new(server, server->placement->homes[i]);
        if (!process || !braid_server_add_process(server, process)) {
            braid_process_free(process);
            return braid_fail_memory(error);
        }
    }
    braid_server_post_workers(server);
    return BRAID_OK;
}

static bool runs_in(const braid_placement *placement, size_t entry, const braid_process *process)
{
    const char *host = braid_placement_host(placement, entry);
    return host && strcmp(host, process->name) == 0;
}

static void list_hosted(const braid_placement *placement, const braid_process *process, size_t first, braid_buffer *out)
{
    for (size_t i = first; i < placement->outlines.count; i++)
        if (runs_in(placement, i, process))
            braid_list_add(out, placement->outlines.items[i].name);
}

static void list_wanted(const braid_placement *placement, const braid_process *process, braid_buffer *out)
{
    for (size_t i = 0; i < placement->outlines.count; i++)
        if (placement->outlines.items[i].is_wanted && runs_in(placement, i, process))
            braid_list_add(out, placement->outlines.items[i].name);
}

// A worker that dies meanwhile has refused nothing. It will be told when it has been started again.
static braid_status tell(braid_server *server, braid_process *process, braid_message order, braid_wait *wait,
                         braid_error *error)
{
    const braid_status status = braid_process_call(server, process, order, wait, error);
    return wait->is_answered ? status : BRAID_OK;
}

// One that is held up is not waited for again. It carries out its orders when it gets to them.
static braid_wait wait_for(const braid_process *process, const braid_audience *audience)
{
    return (braid_wait){.deadline_ns = process->owed_drain ? 0 : BRAID_NO_DEADLINE, .audience = audience};
}

static braid_status hand_over(braid_server *server, braid_process *process, braid_message order,
                              const braid_audience *audience, braid_error *error)
{
    braid_buffer hosted = {.memory = server->memory};
    braid_wait wait = wait_for(process, audience);
    const size_t first = order.kind == BRAID_ORDER_AMEND ? server->placement->first_new : 0;
    list_hosted(server->placement, process, first, &hosted);
    order.flags |= first ? BRAID_AMENDS_HOSTED : 0;
    order.text = braid_span_in(&hosted);
    const braid_status status = hosted.failed ? braid_fail_memory(error) : tell(server, process, order, &wait, error);
    process->edition = status == BRAID_OK ? server->edition : 0;
    process->owes_checkpoint = wait.number || !wait.is_answered;
    process->release_hash = 0;
    braid_buffer_fini(&hosted);
    return status;
}

static braid_status adopt(braid_server *server, braid_process *process, const braid_audience *audience,
                          braid_error *error)
{
    if (!process->pid || process->edition == server->edition)
        return BRAID_OK;
    if (server->amended_edition == server->edition && process->edition == server->edition - 1) {
        const braid_message order = {.kind = BRAID_ORDER_AMEND,
                                     .flags = server->amends_only_queries ? BRAID_AMENDS_ONLY_QUERIES : 0,
                                     .body = braid_span_in(&server->amendment)};
        return hand_over(server, process, order, audience, error);
    }
    braid_buffer catalog = {.memory = server->memory};
    braid_status status = braid_runtime_export(server->runtime, &catalog, error);
    if (status == BRAID_OK)
        status = hand_over(server, process, (braid_message){.kind = BRAID_ORDER_ADOPT, .body = braid_span_in(&catalog)},
                           audience, error);
    braid_buffer_fini(&catalog);
    return status;
}

// A script with no statements saves what is unsaved.
static braid_status save(braid_server *server, braid_process *process, braid_error *error)
{
    braid_wait wait = wait_for(process, NULL);
    if (!process->pid || !process->owes_checkpoint)
        return BRAID_OK;
    process->owes_checkpoint = false;
    return tell(server, process, (braid_message){.kind = BRAID_ORDER_EXEC}, &wait, error);
}

// Only a worker's first start can be the fault of whoever has asked for it.
static braid_status start(braid_server *server, braid_process *process, const braid_audience *audience,
                          braid_error *error)
{
    const bool is_first = !process->has_run;
    if (process->pid || braid_steady_clock_ns() < process->retry_ns)
        return BRAID_OK;
    braid_status status = braid_process_start(server, process, error);
    if (status == BRAID_OK)
        status = adopt(server, process, is_first ? audience : NULL, error);
    if (braid_process_has_died(process))
        return BRAID_OK;
    if (status == BRAID_OK)
        braid_log_print(server->options.log, "%s: started, as process %d", process->name, (int)process->pid);
    else
        braid_server_give_up_on(server, process, error);
    return is_first ? status : BRAID_OK;
}

static bool has_home(const braid_server *server, const braid_process *process)
{
    for (size_t i = 0; i < server->placement->home_count; i++)
        if (strcmp(server->placement->homes[i], process->name) == 0)
            return true;
    return process->is_select;
}

// It has adopted a catalog of which nothing runs there, so its folder holds nothing that a successor could mistake.
static void dismiss_idle(braid_server *server)
{
    for (size_t i = server->processes.count; i-- > 0;) {
        braid_process *process = server->processes.items[i];
        if (has_home(server, process))
            continue;
        (void)save(server, process, &(braid_error){0});
        braid_log_print(server->options.log, "%s: stopped, since nothing runs there", process->name);
        braid_conduits_abandon(server, process);
        braid_server_remove_process(server, process);
        braid_process_free(process);
    }
}

static braid_status release(braid_server *server, braid_process *process, braid_error *error)
{
    braid_buffer wanted = {.memory = server->memory};
    if (!process->is_select)
        list_wanted(server->placement, process, &wanted);
    const uint64_t hash = braid_hash_bytes(0, braid_buffer_string(&wanted), wanted.length) | 1;
    braid_status status = wanted.failed ? braid_fail_memory(error) : BRAID_OK;
    if (status == BRAID_OK && process->pid && (process->is_held || process->release_hash != hash)) {
        braid_wait wait = {.deadline_ns = process->owed_drain ? 0 : braid_patient_deadline_ns()};
        status = tell(server, process, (braid_message){.kind = BRAID_ORDER_RELEASE, .text = braid_span_in(&wanted)},
                      &wait, error);
        process->is_held = false;
        process->release_hash = hash;
    }
    braid_buffer_fini(&wanted);
    return status;
}

// ---- All of it

typedef struct {
    braid_status status;
    braid_error *first, later;
} outcome;

static braid_error *error_for(outcome *so_far)
{
    return so_far->status == BRAID_OK ? so_far->first : &so_far->later;
}

static void note(outcome *so_far, braid_status status)
{
    so_far->status = so_far->status == BRAID_OK ? status : so_far->status;
}

braid_status braid_server_spread(braid_server *server, const braid_audience *audience, braid_error *error)
{
    BRAID_TRY(hire(server, error));
    BRAID_TRY(braid_conduits_plan(server, error));
    for (size_t i = 0; i < server->processes.count; i++) {
        braid_process *process = server->processes.items[i];
        if (!process->is_select && has_home(server, process))
            BRAID_TRY(start(server, process, audience, error));
        if (!process->is_select)
            BRAID_TRY(adopt(server, process, audience, error));
    }
    dismiss_idle(server);
    return BRAID_OK;
}

braid_status braid_server_settle(braid_server *server, braid_error *error)
{
    outcome so_far = {.first = error};
    note(&so_far, braid_server_spread(server, NULL, error));
    for (size_t i = 0; i < server->processes.count; i++)
        note(&so_far, save(server, server->processes.items[i], error_for(&so_far)));
    note(&so_far, braid_conduits_connect(server, error_for(&so_far)));
    for (size_t i = server->processes.count; server->is_open && i-- > 0;)
        note(&so_far, release(server, server->processes.items[i], error_for(&so_far)));
    atomic_store(&server->reports_are_old, true);
    return so_far.status;
}

void braid_server_mend(braid_server *server)
{
    braid_error error;
    if (braid_server_settle(server, &error) != BRAID_OK)
        braid_log_failure(server->options.log, "supervisor", &error);
}

braid_status braid_server_enter(braid_server *server, int64_t deadline_ns, braid_error *error)
{
    const int64_t until_us = braid_wall_clock_us() + (deadline_ns - braid_steady_clock_ns()) / 1000;
    const struct timespec until = {until_us / BRAID_SECOND_US, until_us % BRAID_SECOND_US * 1000};
    if (pthread_mutex_timedlock(&server->lock, &until) != 0)
        return braid_fail_held_up(error);
    if (braid_server_bury_dead(server))
        braid_server_mend(server);
    return BRAID_OK;
}

void braid_server_leave(braid_server *server)
{
    pthread_mutex_unlock(&server->lock);
}
