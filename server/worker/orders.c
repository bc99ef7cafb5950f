// The orders that a worker carries out.
#include "host.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SHOWN_REJECTS = 10, MOST_BACKLOG_BYTES = 1 << 20, FOLDER_PATIENCE_MS = 5000 };

static _Thread_local bool is_obeying;
static _Thread_local uint64_t *statement_rejects; // While this thread runs a statement's rows.

// ---- What the engine has to say

braid_status braid_host_say(void *user, const braid_message *part, braid_error *error)
{
    braid_host *host = user;
    braid_message message = *part;
    message.id = host->order.id;
    BRAID_TRY(braid_link_send(host->orders, &message, error));
    return braid_link_backlog(host->orders) > MOST_BACKLOG_BYTES ? braid_link_drain(host->orders, -1, error) : BRAID_OK;
}

bool braid_host_describe_reject(uint64_t earlier, const braid_reject *reject, braid_error *notice)
{
    if (earlier >= SHOWN_REJECTS)
        return false;
    (void)braid_fail(notice, BRAID_ERR_DATA, "rejected (%s): %s", braid_reject_reason_name(reject->reason),
                     reject->detail);
    if (reject->path)
        braid_error_prefix(notice, "%s:%" PRIu64, reject->path, reject->line);
    else if (reject->line)
        braid_error_prefix(notice, "row %" PRIu64 " of \"%s\"", reject->line, reject->source);
    return true;
}

static void on_reject(void *user, const braid_reject *reject)
{
    braid_host *host = user;
    braid_error notice;
    if (statement_rejects && braid_host_describe_reject((*statement_rejects)++, reject, &notice))
        braid_audience_notify(notice.message, &host->audience);
    else if (!statement_rejects && host->is_selecting &&
             braid_host_describe_reject(atomic_fetch_add(&host->unheard_rejects, 1), reject, &notice))
        braid_log_print(host->log, "a SELECT: %s", notice.message);
    braid_intake_note_reject(reject);
    if (strcmp(reject->source, "braid_rejects") != 0) // The errors of its readers are only counted.
        braid_outflows_share_reject(host, reject);
}

static void on_failure(void *user, const braid_error *error)
{
    const braid_host *host = user;
    if (!host->is_selecting)
        braid_log_failure(host->log, host->name, error);
}

static void on_notice(void *user, const char *text)
{
    braid_host *host = user;
    if (is_obeying)
        braid_audience_notify(text, &host->audience);
    else
        braid_log_print(host->log, "%s: %s", host->name, text);
}

static bool hosts(void *user, const char *name)
{
    braid_host *host = user;
    return host->is_selecting || braid_name_set_has(&host->hosted, name);
}

static braid_status publish(void *user, const char *stream, const braid_value *rows, size_t count, braid_error *error)
{
    const braid_host *host = user;
    return host->membership ? braid_membership_publish(host->membership, stream, rows, count, error)
                            : braid_fail(error, BRAID_ERR_STATE, "\"%s\" runs in another worker", stream);
}

static void on_room(void *user)
{
    braid_host *host = user;
    atomic_store(&host->has_room, true);
    braid_watch_nudge(host->watch);
}

// ---- Orders

typedef braid_status order_runner(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error);

static braid_status hold(braid_host *host, bool is_held, braid_error *error)
{
    braid_error later;
    if (host->is_held != is_held)
        (is_held ? braid_membership_pause : braid_membership_resume)(host->membership);
    const braid_status status =
        host->is_held == is_held ? BRAID_OK : braid_runtime_hold_input(host->runtime, is_held, error);
    const braid_status watched = braid_intakes_hold(host, is_held, status == BRAID_OK ? error : &later);
    return status == BRAID_OK ? watched : status;
}

braid_status braid_host_open_watch(braid_host *host, bool spin, braid_error *error)
{
    braid_watch *old = host->watch, *watch;
    BRAID_TRY(braid_watch_new(host->memory, spin, &watch, error));
    braid_signals_catch(host->watch = watch);
    braid_watch_free(old);
    return braid_watch_add_descriptor(watch, BRAID_ORDERS_DESCRIPTOR, error);
}

static braid_status begin(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                          braid_error *error)
{
    braid_posting posting;
    memcpy(&posting, order->body.bytes, sizeof posting);
    (void)sched_setaffinity(0, sizeof posting.cpus, &posting.cpus);
    host->name = braid_arena_print(&host->arena, "%s", order->name.bytes);
    const char *folder = braid_arena_print(&host->arena, "%s", order->folder.bytes);
    if (!host->name || !folder)
        return braid_fail_memory(error);
    const braid_runtime_options options = {.mode = BRAID_EMBEDDED,
                                           .hosting = {.hosts = hosts,
                                                       .await_delivery = braid_outflows_await_delivery,
                                                       .want = braid_intakes_want,
                                                       .publish = publish,
                                                       .user = host},
                                           .scheduler = {.cores = posting.cores, .spin = posting.spin},
                                           .memory_limit_bytes = posting.memory_bytes,
                                           .directory = *folder ? folder : NULL,
                                           .on_reject = on_reject,
                                           .on_failure = on_failure,
                                           .on_notice = on_notice,
                                           .user = host};
    braid_runtime *runtime;
    BRAID_TRY(braid_runtime_take_over(&options, FOLDER_PATIENCE_MS, &runtime, error));
    pthread_mutex_lock(&host->lock);
    host->runtime = runtime;
    pthread_mutex_unlock(&host->lock);
    BRAID_TRY(braid_host_open_watch(host, posting.spin, error));
    BRAID_EACH_LISTED(plugin, order->text)
        BRAID_TRY(braid_runtime_load_plugin(runtime, plugin, error));
    return hold(host, true, error);
}

static braid_status join(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                         braid_error *error)
{
    braid_membership *membership;
    BRAID_TRY(braid_membership_new(host->memory, order,
                                   (braid_membership_host){braid_outflows_note_gap, on_room, host->log, host},
                                   &membership, error));
    atomic_store(&host->membership, membership);
    return BRAID_OK;
}

static braid_status take_catalog(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error)
{
    const braid_span body = order->body;
    bool owes_checkpoint = false;
    if (!(order->flags & BRAID_AMENDS_HOSTED))
        braid_name_set_fini(&host->hosted);
    BRAID_TRY(braid_name_set_add(&host->hosted, host->memory, order->text, error));
    braid_membership_pause(host->membership);
    is_obeying = true;
    const braid_status status =
        order->kind == BRAID_ORDER_ADOPT
            ? braid_runtime_adopt(host->runtime, body.bytes, body.length, error)
            : braid_runtime_amend(host->runtime, body.bytes, body.length, &owes_checkpoint, error);
    *number = owes_checkpoint;
    is_obeying = false;
    if (!host->is_busy)
        braid_intakes_refresh(host);
    braid_error later;
    const braid_status seen =
        braid_membership_see_catalog(host->membership, host->runtime, status == BRAID_OK ? error : &later);
    braid_membership_resume(host->membership);
    return status == BRAID_OK ? seen : status;
}

// Only parked rings can be passed. A thread that is stuck with the rows of a file or an INSERT has a lock which most
// orders need.
static braid_status drain(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error)
{
    braid_flow *flow = braid_runtime_flow(host->runtime);
    if (host->may_pass_parked)
        return braid_runtime_sync(host->runtime, error);
    if (host->had_parked_intakes || braid_flow_is_held_up(flow, NULL)) {
        *number = BRAID_DRAIN_IS_HELD_UP;
        return BRAID_OK;
    }
    if (order->flags & BRAID_DRAIN_HOLDS)
        BRAID_TRY(hold(host, true, error));
    *number = braid_runtime_is_reading_files(host->runtime) ? BRAID_DRAIN_IS_READING : 0;
    return braid_runtime_flush(host->runtime, error);
}

// A query that reads a whole table of another worker must find its mirror filled.
static braid_status release(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                            braid_error *error)
{
    braid_error later;
    const braid_status started =
        braid_runtime_start_wanted(host->runtime, order->text.bytes, order->text.length, error);
    const braid_status released = hold(host, false, started == BRAID_OK ? error : &later);
    return started == BRAID_OK ? released : started;
}

// An outflow that is opened again must have been closed, however long that takes.
static void forget_closing(braid_host *host, uint64_t channel)
{
    braid_outflow_close(host, channel);
    for (size_t i = host->unclosed.count; i-- > 0;)
        if (host->unclosed.items[i] == channel)
            host->unclosed.items[i] = host->unclosed.items[--host->unclosed.count];
}

static braid_status open_channel(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error)
{
    braid_opening opening = {.channel = order->number,
                             .name = order->name.bytes,
                             .condition = order->text.bytes,
                             .ring = {order->descriptors[0], order->descriptors[1]}};
    memcpy(&opening.terms, order->body.bytes, sizeof opening.terms);
    if (order->descriptor_count != 2)
        return braid_fail(error, BRAID_ERR_LIMIT, "the process \"%s\" has too many open files", host->name);
    if (opening.terms.is_reader)
        return braid_intake_open(host, &opening, number, error);
    forget_closing(host, opening.channel);
    return braid_outflow_open(host, &opening, number, error);
}

static bool try_to_close(braid_host *host, uint64_t channel, uint64_t *rejects)
{
    if (braid_intake_is_parked(host, channel) || braid_outflow_is_held_up(host, channel))
        return false;
    *rejects = braid_intake_close(host, channel);
    braid_outflow_close(host, channel);
    return true;
}

static braid_status close_channel(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error)
{
    if (try_to_close(host, order->number, number) || braid_array_push(host->memory, &host->unclosed, order->number))
        return BRAID_OK;
    return braid_fail_memory(error);
}

void braid_host_finish_closing(braid_host *host)
{
    uint64_t rejects;
    for (size_t i = host->unclosed.count; i-- > 0;)
        if (try_to_close(host, host->unclosed.items[i], &rejects))
            host->unclosed.items[i] = host->unclosed.items[--host->unclosed.count];
}

static braid_status exec(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error)
{
    const braid_script script = braid_audience_script(&host->audience, order);
    statement_rejects = order->text.length ? number : NULL;
    const braid_status status = braid_runtime_exec(host->runtime, &script, error);
    statement_rejects = NULL;
    return status;
}

static braid_status prepare_select(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                                   braid_error *error)
{
    const braid_script script = braid_audience_script(&host->audience, order);
    const braid_selection *selection = &host->selection;
    host->is_selecting = true;
    BRAID_TRY(braid_runtime_select(host->runtime, &script, &host->arena, &host->selection, error));
    for (size_t i = 0; i < selection->mirrors.count; i++) {
        const braid_outline *mirror = &selection->mirrors.items[i];
        const braid_message part = {.kind = BRAID_SAY_TEXT,
                                    .name = braid_span_of(mirror->name),
                                    .number = mirror->shape,
                                    .body = mirror->box ? BRAID_SPAN_OF(*mirror->box) : (braid_span){0}};
        BRAID_TRY(braid_host_say(host, &part, error));
    }
    const braid_message part = {.kind = BRAID_SAY_HEADING,
                                .flags = selection->is_live ? BRAID_ALLOWS_LIVE : 0,
                                .number = (uint64_t)selection->grain_us,
                                .name = braid_span_of(selection->name)};
    const braid_heading heading = {.schema = selection->schema, .deletes = selection->deletes};
    return braid_audience_say_heading(&host->audience, part, &heading, error);
}

static braid_status finish_select(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error)
{
    const braid_script script = braid_audience_script(&host->audience, order);
    BRAID_TRY(hold(host, false, error));
    statement_rejects = number;
    const braid_status status =
        braid_selection_finish(host->runtime, &host->selection, &script, order->flags & BRAID_FINISH_ANALYZES, error);
    statement_rejects = NULL;
    *number = braid_flow_reject_count(braid_runtime_flow(host->runtime));
    return status;
}

static braid_status reject(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                           braid_error *error)
{
    const braid_reject told = {.source = order->name.bytes,
                               .line = order->number,
                               .reason = BRAID_REJECT_MALFORMED,
                               .detail = order->text.bytes,
                               .raw = braid_bytes(order->body.bytes, order->body.length)};
    braid_value row[BRAID_REJECT_WIDTH];
    braid_reject_as_row(&told, row);
    braid_outflows_share_reject(host, &told);
    if (braid_source_insert(braid_flow_rejects(braid_runtime_flow(host->runtime)), row, 1) != BRAID_OK)
        return braid_fail(error, BRAID_ERR_STATE, "braid_rejects has ended");
    return BRAID_OK;
}

static braid_status say_maps(braid_host *host, braid_arena *arena, braid_error *error)
{
    braid_map_reports maps;
    BRAID_TRY(braid_runtime_report_maps(host->runtime, arena, &maps, error));
    for (const braid_map_report *map = maps.items; map && map < maps.items + maps.count; map++) {
        const braid_message part = {.kind = BRAID_SAY_TEXT,
                                    .number = map->fetched,
                                    .name = braid_span_of(map->name),
                                    .folder = braid_span_of(map->state),
                                    .text = braid_span_of(map->trouble)};
        BRAID_TRY(braid_host_say(host, &part, error));
    }
    return BRAID_OK;
}

static braid_status glance(braid_host *host, BRAID_UNUSED const braid_message *order, BRAID_UNUSED uint64_t *number,
                           braid_error *error)
{
    braid_arena arena = {.memory = host->memory};
    braid_buffer choices = {.memory = host->memory};
    braid_status status = say_maps(host, &arena, error);
    if (status == BRAID_OK)
        status = braid_runtime_list_choices(host->runtime, &choices, error);
    if (status == BRAID_OK)
        status = braid_host_say(host, &(braid_message){.kind = BRAID_SAY_TEXT, .body = braid_span_in(&choices)}, error);
    braid_buffer_fini(&choices);
    braid_arena_fini(&arena);
    return status;
}

static braid_status pack(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                         braid_error *error)
{
    braid_buffer state = {.memory = host->memory};
    braid_status status = braid_runtime_pack_state(host->runtime, order->name.bytes, &state, error);
    if (status == BRAID_OK)
        status = braid_write_out(order->descriptor_count ? order->descriptors[0] : -1, "its state", &state, error);
    braid_buffer_fini(&state);
    return status;
}

static braid_status unpack(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                           braid_error *error)
{
    const int file = order->descriptor_count ? order->descriptors[0] : -1;
    const off_t size = lseek(file, 0, SEEK_END);
    void *state = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (state == MAP_FAILED)
        return braid_fail_system(error, "read the state of", order->name.bytes);
    is_obeying = true;
    const braid_status status =
        braid_runtime_unpack_state(host->runtime, order->name.bytes, state, (size_t)size, error);
    is_obeying = false;
    munmap(state, (size_t)size);
    return status;
}

static braid_status stop(braid_host *host, BRAID_UNUSED const braid_message *order, BRAID_UNUSED uint64_t *number,
                         braid_error *error)
{
    braid_membership_leave(host->membership);
    braid_reporter_stop(host);
    if (!host->runtime)
        return BRAID_OK;
    BRAID_TRY(hold(host, true, error));
    return braid_runtime_checkpoint(host->runtime, error);
}

#define RUNNER(kind) [BRAID_ORDER_##kind - BRAID_ORDER_BEGIN]

static order_runner *const runners[] = {
    RUNNER(BEGIN) = begin,
    RUNNER(ADOPT) = take_catalog,
    RUNNER(AMEND) = take_catalog,
    RUNNER(DRAIN) = drain,
    RUNNER(RELEASE) = release,
    RUNNER(OPEN) = open_channel,
    RUNNER(CLOSE) = close_channel,
    RUNNER(EXEC) = exec,
    RUNNER(SELECT) = prepare_select,
    RUNNER(FINISH) = finish_select,
    RUNNER(REJECT) = reject,
    RUNNER(GLANCE) = glance,
    RUNNER(JOIN) = join,
    RUNNER(PACK) = pack,
    RUNNER(UNPACK) = unpack,
    RUNNER(STOP) = stop,
};

braid_status braid_host_carry_out(braid_host *host, braid_error *error)
{
    const braid_message *order = &host->order;
    braid_error failure;
    uint64_t number = 0;
    const braid_status status = host->runtime || order->kind == BRAID_ORDER_BEGIN || order->kind == BRAID_ORDER_STOP
                                    ? runners[order->kind - BRAID_ORDER_BEGIN](host, order, &number, &failure)
                                    : braid_fail(&failure, BRAID_ERR_STATE, "the worker has not started");
    BRAID_TRY(braid_link_send_done(host->orders, order->id, number, status == BRAID_OK ? NULL : &failure, error));
    return braid_link_drain(host->orders, -1, error);
}
