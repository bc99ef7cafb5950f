// The thread that reports on a worker, and watches over it. It takes no strand's token, so it answers while a sink
// holds the rows up.
#include "host.h"

#include <sys/socket.h>
#include <unistd.h>

enum { SAMPLE_MS = 1000, WATCH_MS = 100 };

typedef struct {
    braid_arena arena;
    braid_report report;
    int64_t taken_ns;
} sample;

static uint64_t rows_of(const braid_figures *figures)
{
    return figures->is_sink ? figures->rows_in : figures->rows_out;
}

// A rate is over the last whole second and what has passed since.
static void add_rates(sample *now, const sample *before)
{
    for (size_t i = 0; i < now->report.entries.count; i++) {
        braid_entry_report *entry = &now->report.entries.items[i];
        const braid_entry_report *then = braid_report_find(&before->report, entry->figures.name);
        if (then && rows_of(&entry->figures) > rows_of(&then->figures))
            entry->rows_per_second = (double)(rows_of(&entry->figures) - rows_of(&then->figures)) * 1e9 /
                                     (double)(now->taken_ns - before->taken_ns);
    }
}

static braid_runtime *runtime_of(braid_host *host)
{
    pthread_mutex_lock(&host->lock);
    braid_runtime *runtime = host->runtime;
    pthread_mutex_unlock(&host->lock);
    return runtime;
}

static void take_sample(braid_host *host, sample *now)
{
    braid_figures_list units = {0};
    braid_arena_rewind(&now->arena, (braid_arena_mark){0});
    now->report = (braid_report){0};
    now->taken_ns = braid_steady_clock_ns();
    braid_runtime *runtime = runtime_of(host);
    if (!runtime || braid_flow_read_figures(braid_runtime_flow(runtime), &now->arena, &units) != BRAID_OK)
        return;
    now->report.memory_bytes = atomic_load(&braid_runtime_memory(runtime)->used_bytes);
    now->report.checkpoints = braid_runtime_checkpoint_report(runtime);
    (void)braid_report_list(&now->report, units, &now->arena);
}

static void reply(const braid_host *host, uint64_t id, uint64_t number, braid_buffer *body)
{
    const braid_message message = {.kind = BRAID_SAY_TEXT, .id = id, .number = number, .body = braid_span_in(body)};
    braid_error ignored;
    if (braid_link_send(host->reports, &message, &ignored) == BRAID_OK)
        (void)braid_link_drain(host->reports, SAMPLE_MS, &ignored);
    braid_buffer_fini(body);
}

static void answer_for_node(const braid_host *host, const braid_message *note)
{
    braid_buffer body = {.memory = host->memory};
    const uint64_t number = braid_member_answer(host->member, note, &body);
    body.length = body.failed ? 0 : body.length;
    reply(host, note->id, number, &body);
}

static void answer(braid_host *host, uint64_t id, const sample *before)
{
    sample now = {.arena.memory = host->memory};
    braid_buffer body = {.memory = host->memory};
    take_sample(host, &now);
    add_rates(&now, before);
    pthread_mutex_lock(&host->lock);
    braid_intakes_report(host, &now.report);
    braid_outflows_report(host, &now.report);
    pthread_mutex_unlock(&host->lock);
    braid_report_pack(&body, &now.report);
    reply(host, id, 0, &body);
    braid_arena_fini(&now.arena);
}

static void watch_over(braid_host *host, const braid_message *request)
{
    braid_runtime *runtime = runtime_of(host);
    if (!runtime)
        return;
    braid_baton_watch(host, braid_runtime_flow(runtime));
    if (request->kind == BRAID_NOTE_LEAVING)
        braid_runtime_expect_to_lose(runtime, request->name.length ? request->name.bytes : NULL);
    if (request->kind == BRAID_NOTE_MEMORY)
        braid_flow_shed_largest(braid_runtime_flow(runtime), request->number);
}

static void *report(void *user)
{
    braid_host *host = user;
    sample older = {.arena.memory = host->memory}, newer = older;
    braid_message request;
    braid_error error;
    while (braid_link_receive(host->reports, WATCH_MS, &request, &error) == BRAID_OK) {
        if (braid_steady_clock_ns() - newer.taken_ns >= SAMPLE_MS * INT64_C(1000000)) {
            const sample spare = older;
            older = newer;
            newer = spare;
            take_sample(host, &newer);
        }
        watch_over(host, &request);
        if (request.kind == BRAID_ASK_STATUS)
            answer(host, request.id, &older);
        else if (request.kind == BRAID_NOTE_ERRAND)
            braid_member_take_errand(host->member, &request);
        else if (request.kind > BRAID_NOTE_ERRAND)
            answer_for_node(host, &request);
    }
    pthread_mutex_lock(&host->lock);
    if (!host->has_stopped) // The supervisor has died. What was saved is whole, and its successor needs the folder.
        _exit(1);
    pthread_mutex_unlock(&host->lock);
    braid_arena_fini(&older.arena);
    braid_arena_fini(&newer.arena);
    return NULL;
}

braid_status braid_reporter_start(braid_host *host, braid_error *error)
{
    BRAID_TRY(braid_link_new(host->memory, BRAID_REPORTS_DESCRIPTOR, &host->reports, error));
    const braid_status status = braid_thread_start(&host->reporter, "braid-report", report, host, error);
    if (status != BRAID_OK) {
        braid_link_free(host->reports);
        host->reports = NULL;
    }
    return status;
}

void braid_reporter_stop(braid_host *host)
{
    pthread_mutex_lock(&host->lock);
    host->has_stopped = true;
    pthread_mutex_unlock(&host->lock);
    if (!host->reports)
        return;
    shutdown(braid_link_socket(host->reports), SHUT_RD);
    pthread_join(host->reporter, NULL);
    braid_link_free(host->reports);
    host->reports = NULL;
}
