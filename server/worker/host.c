// A worker's life, and the orders that it carries out.
#include "host.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BACKLOG_BYTES = 1 << 20, FOLDER_ATTEMPTS = 500, FOLDER_PAUSE_NS = 10 * 1000 * 1000 };

static _Thread_local bool is_obeying;

// ---- What the engine has to say

static braid_status say(void *user, const braid_message *part, braid_error *error)
{
    braid_host *host = user;
    braid_message message = *part;
    message.id = host->order.id;
    BRAID_TRY(braid_link_send(host->orders, &message, error));
    return braid_link_backlog(host->orders) > MOST_BACKLOG_BYTES ? braid_link_drain(host->orders, -1, error) : BRAID_OK;
}

static void on_reject(void *host, const braid_reject *reject)
{
    braid_intake_note_reject(reject);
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
    const braid_host *host = user;
    return host->is_selecting || braid_list_has(braid_span_in(&host->hosted), name);
}

// ---- Orders

typedef braid_status order_runner(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error);

// The worker of a supervisor that has just died may hold the folder a moment longer.
static braid_status open_runtime(const braid_runtime_options *options, braid_runtime **out, braid_error *error)
{
    braid_status status = braid_runtime_new(options, out, error);
    for (int i = 0; status == BRAID_ERR_STATE && i < FOLDER_ATTEMPTS; i++) {
        nanosleep(&(struct timespec){.tv_nsec = FOLDER_PAUSE_NS}, NULL);
        status = braid_runtime_new(options, out, error);
    }
    return status;
}

static braid_status hold(braid_host *host, bool is_held, braid_error *error)
{
    braid_error later;
    const braid_status status =
        host->is_held == is_held ? BRAID_OK : braid_runtime_hold_input(host->runtime, is_held, error);
    const braid_status watched = braid_intakes_hold(host, is_held, status == BRAID_OK ? error : &later);
    return status == BRAID_OK ? watched : status;
}

static braid_status open_watch(braid_host *host, bool spin, braid_error *error)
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
    const braid_runtime_options options = {
        .mode = BRAID_EMBEDDED,
        .hosting = {.hosts = hosts, .await_delivery = braid_outflows_await_delivery, .user = host},
        .scheduler = {.cores = posting.cores, .spin = posting.spin},
        .memory_limit_bytes = posting.memory_bytes,
        .directory = *folder ? folder : NULL,
        .on_reject = on_reject,
        .on_failure = on_failure,
        .on_notice = on_notice,
        .user = host};
    braid_runtime *runtime;
    BRAID_TRY(open_runtime(&options, &runtime, error));
    pthread_mutex_lock(&host->lock);
    host->runtime = runtime;
    pthread_mutex_unlock(&host->lock);
    BRAID_TRY(open_watch(host, posting.spin, error));
    BRAID_EACH_LISTED(plugin, order->text)
    BRAID_TRY(braid_runtime_load_plugin(runtime, plugin, error));
    return hold(host, true, error);
}

static braid_status adopt(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                          braid_error *error)
{
    host->hosted.length = 0;
    braid_buffer_add(&host->hosted, order->text.bytes, order->text.length);
    if (host->hosted.failed)
        return braid_fail_memory(error);
    is_obeying = true;
    const braid_status status = braid_runtime_adopt(host->runtime, order->body.bytes, order->body.length, error);
    is_obeying = false;
    if (!host->is_busy)
        braid_intakes_refresh(host);
    return status;
}

// Its rings have been drained already.
static braid_status drain(braid_host *host, const braid_message *order, uint64_t *number, braid_error *error)
{
    if (order->flags & BRAID_DRAIN_HOLDS)
        BRAID_TRY(hold(host, true, error));
    *number = braid_runtime_is_reading_files(host->runtime);
    return braid_runtime_flush(host->runtime, error);
}

static bool is_listed(void *list, const char *name)
{
    return braid_list_has(*(const braid_span *)list, name);
}

// A query that reads a whole table of another worker must find its mirror filled.
static braid_status release(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                            braid_error *error)
{
    braid_span wanted = order->text;
    braid_error later;
    braid_intakes_drain(host);
    const braid_status started = braid_runtime_start_wanted(host->runtime, is_listed, &wanted, error);
    const braid_status released = hold(host, false, started == BRAID_OK ? error : &later);
    return started == BRAID_OK ? released : started;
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
    if (opening.terms.kind == BRAID_CHANNEL_SUBSCRIPTION && !opening.terms.after_loss)
        braid_intakes_drain(host);
    return braid_outflow_open(host, &opening, number, error);
}

static braid_status close_channel(braid_host *host, const braid_message *order, uint64_t *number,
                                  BRAID_UNUSED braid_error *error)
{
    *number = braid_intake_close(host, order->number);
    braid_outflow_close(host, order->number);
    return BRAID_OK;
}

static braid_script script_of(braid_host *host, const braid_message *order)
{
    return (braid_script){.text = order->text.bytes,
                          .length = order->text.length,
                          .folder = order->folder.length ? order->folder.bytes : NULL,
                          .open_rows = braid_audience_open_rows,
                          .on_notice = braid_audience_notify,
                          .user = &host->audience};
}

static braid_status exec(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                         braid_error *error)
{
    const braid_script script = script_of(host, order);
    return braid_runtime_exec(host->runtime, &script, error);
}

static braid_status prepare_select(braid_host *host, const braid_message *order, BRAID_UNUSED uint64_t *number,
                                   braid_error *error)
{
    const braid_script script = script_of(host, order);
    const braid_selection *selection = &host->selection;
    host->is_selecting = true;
    BRAID_TRY(braid_runtime_select(host->runtime, &script, &host->arena, &host->selection, error));
    for (size_t i = 0; i < selection->mirrors.count; i++) {
        const braid_outline *mirror = &selection->mirrors.items[i];
        const braid_message part = {
            .kind = BRAID_SAY_TEXT, .name = braid_span_of(mirror->name), .number = mirror->shape};
        BRAID_TRY(say(host, &part, error));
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
    const braid_script script = script_of(host, order);
    BRAID_TRY(hold(host, false, error));
    BRAID_TRY(
        braid_selection_finish(host->runtime, &host->selection, &script, order->flags & BRAID_FINISH_ANALYZES, error));
    *number = braid_flow_reject_count(braid_runtime_flow(host->runtime));
    return BRAID_OK;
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
        BRAID_TRY(say(host, &part, error));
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
        status = say(host, &(braid_message){.kind = BRAID_SAY_TEXT, .body = braid_span_in(&choices)}, error);
    braid_buffer_fini(&choices);
    braid_arena_fini(&arena);
    return status;
}

static braid_status stop(braid_host *host, BRAID_UNUSED const braid_message *order, BRAID_UNUSED uint64_t *number,
                         braid_error *error)
{
    braid_reporter_stop(host);
    if (!host->runtime)
        return BRAID_OK;
    braid_intakes_drain(host);
    BRAID_TRY(hold(host, true, error));
    return braid_runtime_checkpoint(host->runtime, error);
}

static braid_status carry_out(braid_host *host, braid_error *error)
{
    static order_runner *const runners[] = {begin, adopt,          drain,         release, open_channel, close_channel,
                                            exec,  prepare_select, finish_select, reject,  glance,       stop};
    const braid_message *order = &host->order;
    braid_error failure;
    uint64_t number = 0;
    const braid_status status = host->runtime || order->kind == BRAID_ORDER_BEGIN || order->kind == BRAID_ORDER_STOP
                                    ? runners[order->kind - BRAID_ORDER_BEGIN](host, order, &number, &failure)
                                    : braid_fail(&failure, BRAID_ERR_STATE, "the worker has not started");
    BRAID_TRY(braid_link_send_done(host->orders, order->id, number, status == BRAID_OK ? NULL : &failure, error));
    return braid_link_drain(host->orders, -1, error);
}

// ---- Orders that wait for the disk are carried out on a thread of their own, so that rows do not

// A change to the catalog may replace the mirrors that rows are being run into.
static bool may_go_aside(const braid_host *host)
{
    const braid_message *order = &host->order;
    if (host->is_held)
        return false;
    return order->kind == BRAID_ORDER_EXEC ||
           (order->kind == BRAID_ORDER_DRAIN && !(order->flags & BRAID_DRAIN_HOLDS)) ||
           (order->kind == BRAID_ORDER_ADOPT && !braid_intakes_feed_mirrors(host));
}

static void *carry_out_aside(void *user)
{
    braid_host *host = user;
    braid_error ignored; // The next order will not be received either.
    (void)carry_out(host, &ignored);
    atomic_store(&host->is_done_aside, true);
    braid_watch_nudge(host->watch);
    return NULL;
}

static braid_status rejoin(braid_host *host, braid_error *error)
{
    if (!host->is_busy)
        return BRAID_OK;
    pthread_join(host->aside, NULL);
    host->is_busy = false;
    atomic_store(&host->is_done_aside, false);
    return braid_watch_add_descriptor(host->watch, BRAID_ORDERS_DESCRIPTOR, error);
}

static braid_status obey(braid_host *host, braid_error *error)
{
    BRAID_TRY(braid_link_receive(host->orders, 0, &host->order, error));
    if (host->order.kind < BRAID_ORDER_BEGIN || host->order.kind > BRAID_ORDER_STOP)
        return BRAID_OK;
    if (host->order.kind == BRAID_ORDER_DRAIN)
        braid_intakes_drain(host);
    host->is_busy = may_go_aside(host);
    if (host->is_busy && braid_thread_start(&host->aside, "braid-order", carry_out_aside, host, error) == BRAID_OK) {
        braid_watch_remove_descriptor(host->watch, BRAID_ORDERS_DESCRIPTOR);
        return BRAID_OK;
    }
    host->is_busy = false;
    return carry_out(host, error);
}

// ---- Its life

static BRAID_NOINLINE braid_status attend(braid_host *host, unsigned reasons, braid_error *error)
{
    if (atomic_load(&host->is_done_aside) || braid_signals_ask_to_stop())
        BRAID_TRY(rejoin(host, error));
    if (braid_signals_ask_to_stop())
        return stop(host, NULL, NULL, error);
    return reasons & BRAID_WOKEN_BY_DESCRIPTOR ? obey(host, error) : BRAID_OK;
}

static braid_status serve(braid_host *host, braid_error *error)
{
    while (!host->has_stopped) {
        const unsigned reasons = braid_watch_wait(host->watch, host->waiting_intakes ? 0 : -1);
        braid_intakes_turn(host);
        if (BRAID_UNLIKELY(reasons != BRAID_WOKEN_BY_RING))
            BRAID_TRY(attend(host, reasons, error));
    }
    return BRAID_OK;
}

static braid_status start(braid_host *host, braid_error *error)
{
    for (int descriptor = BRAID_ORDERS_DESCRIPTOR; descriptor <= BRAID_LAST_WORDS_DESCRIPTOR; descriptor++)
        if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0)
            return braid_fail(error, BRAID_ERR_INVALID, "a worker is started by \"braid serve\", and not by hand");
    (void)prctl(PR_SET_NAME, "braid");
    BRAID_TRY(braid_link_new(host->memory, BRAID_ORDERS_DESCRIPTOR, &host->orders, error));
    BRAID_TRY(open_watch(host, false, error));
    return braid_reporter_start(host, error);
}

braid_status braid_host_run(braid_memory *memory, braid_logger *log, braid_error *error)
{
    braid_host host = {.audience = {say, &host, memory},
                       .memory = memory,
                       .log = log,
                       .arena.memory = memory,
                       .name = "worker",
                       .hosted.memory = memory,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    braid_status status = start(&host, error);
    if (status == BRAID_OK && serve(&host, error) != BRAID_OK) {
        if (!host.has_stopped) // It has lost its supervisor, and ends as it would in a crash.
            _exit(1);
        status = error->status;
    }
    braid_reporter_stop(&host);
    braid_intakes_free(&host);
    braid_outflows_free(&host);
    braid_runtime_free(host.runtime);
    braid_signals_catch(NULL);
    braid_watch_free(host.watch);
    braid_link_free(host.orders);
    braid_buffer_fini(&host.hosted);
    braid_arena_fini(&host.arena);
    return status;
}
