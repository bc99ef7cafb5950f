// The thread that reports on a worker, and watches over it. It takes no strand's token, so it answers while a sink
// holds the rows up.
#include "host.h"

#include <sys/socket.h>
#include <unistd.h>

// The more units there are, the more a sample costs, and the less often one is taken.
enum { SAMPLE_MS = 1000, UNITS_A_SAMPLE = 2000, WATCH_MS = 100 };

typedef struct {
    uint64_t key, rows;
} tally;

// What rates are measured from.
typedef struct {
    BRAID_ARRAY(tally) tallies; // In the order of a report's entries.
    int64_t taken_ns, next_ns;
} sample;

static uint64_t rows_of(const braid_figures *figures)
{
    return figures->is_sink ? figures->rows_in : figures->rows_out;
}

// A rate is over the last whole interval and what has passed since.
static void add_rates(braid_report *report, const sample *before)
{
    const double seconds = (double)(braid_steady_clock_ns() - before->taken_ns) / 1e9;
    for (size_t i = 0, k = 0; i < report->entries.count && k < before->tallies.count; i++) {
        braid_entry_report *entry = &report->entries.items[i];
        while (k + 1 < before->tallies.count && before->tallies.items[k].key < entry->key)
            k++;
        const tally then = before->tallies.items[k];
        if (then.key == entry->key && rows_of(&entry->figures) > then.rows)
            entry->rows_per_second = (double)(rows_of(&entry->figures) - then.rows) / seconds;
    }
}

static braid_runtime *runtime_of(braid_host *host)
{
    pthread_mutex_lock(&host->lock);
    braid_runtime *runtime = host->runtime;
    pthread_mutex_unlock(&host->lock);
    return runtime;
}

// Gives the number of units.
static size_t read_report(braid_host *host, braid_arena *arena, braid_report *out)
{
    braid_figures_list units = {0};
    braid_runtime *runtime = runtime_of(host);
    *out = (braid_report){0};
    if (!runtime || braid_flow_read_figures(braid_runtime_flow(runtime), arena, &units) != BRAID_OK)
        return 0;
    out->memory_bytes = atomic_load(&braid_runtime_memory(runtime)->used_bytes);
    out->checkpoints = braid_runtime_checkpoint_report(runtime);
    (void)braid_report_list(out, units, arena);
    return units.count;
}

static void take_sample(braid_host *host, sample *out)
{
    braid_arena arena = {.memory = host->memory};
    braid_report report;
    out->taken_ns = braid_steady_clock_ns();
    const size_t intervals = 1 + read_report(host, &arena, &report) / UNITS_A_SAMPLE;
    out->next_ns = out->taken_ns + (int64_t)intervals * SAMPLE_MS * 1000 * 1000;
    out->tallies.count = 0;
    for (size_t i = 0; i < report.entries.count; i++) {
        const tally rows = {report.entries.items[i].key, rows_of(&report.entries.items[i].figures)};
        if (!braid_array_push(host->memory, &out->tallies, rows))
            break;
    }
    braid_arena_fini(&arena);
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
    const uint64_t number = braid_membership_answer(host->membership, note, &body);
    body.length = body.failed ? 0 : body.length;
    reply(host, note->id, number, &body);
}

static void answer(braid_host *host, uint64_t id, const sample *before)
{
    braid_arena arena = {.memory = host->memory};
    braid_buffer body = {.memory = host->memory};
    braid_report report;
    (void)read_report(host, &arena, &report);
    add_rates(&report, before);
    pthread_mutex_lock(&host->lock);
    braid_intakes_report(host, &report);
    braid_outflows_report(host, &report);
    pthread_mutex_unlock(&host->lock);
    braid_report_pack(&body, &report);
    reply(host, id, 0, &body);
    braid_arena_fini(&arena);
}

static void watch_over(braid_host *host, const braid_message *request)
{
    braid_runtime *runtime = runtime_of(host);
    if (!runtime)
        return;
    braid_baton_watch(host, braid_runtime_flow(runtime));
    braid_outflows_follow_demand(host);
    if (request->kind == BRAID_NOTE_LEAVING)
        braid_runtime_expect_to_lose(runtime, request->name.length ? request->name.bytes : NULL);
    if (request->kind == BRAID_NOTE_MEMORY)
        braid_flow_shed_largest(braid_runtime_flow(runtime), request->number);
}

static void *report(void *user)
{
    braid_host *host = user;
    sample older = {0}, newer = {0};
    braid_message request;
    braid_error error;
    while (braid_link_receive(host->reports, WATCH_MS, &request, &error) == BRAID_OK) {
        if (braid_steady_clock_ns() >= newer.next_ns) {
            const sample spare = older;
            older = newer;
            newer = spare;
            take_sample(host, &newer);
        }
        watch_over(host, &request);
        if (request.kind == BRAID_ASK_STATUS)
            answer(host, request.id, &older);
        else if (request.kind == BRAID_NOTE_ERRAND)
            braid_membership_take_errand(host->membership, &request);
        else if (request.kind > BRAID_NOTE_ERRAND)
            answer_for_node(host, &request);
    }
    pthread_mutex_lock(&host->lock);
    if (!host->has_stopped) // The supervisor has died. What was saved is whole, and its successor needs the folder.
        _exit(1);
    pthread_mutex_unlock(&host->lock);
    braid_free(older.tallies.items);
    braid_free(newer.tallies.items);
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
