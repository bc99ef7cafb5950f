// Rings that a worker reads: those of clients' writers, and those that feed its mirrors and its braid_rejects.
#include "host.h"

#include <inttypes.h>

enum { SHOWN_REJECTS = 10, REFILL_PATIENCE_NS = 2000 * 1000 * 1000 };

struct braid_intake {
    braid_ring_reader *reader;
    braid_unit *source;
    uint64_t ticket; // That it stands at; or 0.
    bool is_watched;
    bool is_stuck;  // A thread that has been relieved is running its rows.
    bool is_parked; // It is stuck, or in the strand of one that is.

    braid_host *host;
    braid_arena arena;
    uint64_t channel;
    const char *name;
    braid_terms terms;
    braid_ring_handles ring;
    braid_inlet inlet;       // Of a writer.
    braid_crossing crossing; // Of the others.
    int64_t watermark_us;
    uint64_t horizon;
    bool is_empty, is_broken;
    bool is_new; // Its first row is yet to come, and those before that were never meant for it.
    uint64_t rejects;
    braid_buffer reject_notices;
    _Atomic uint64_t missed;
};

static _Thread_local braid_intake *running;

static bool is_writer(const braid_intake *intake)
{
    return intake->terms.kind == BRAID_CHANNEL_WRITER;
}

static void set_ticket(braid_intake *intake, uint64_t ticket)
{
    if (!intake->is_parked)
        intake->host->waiting_intakes += (size_t)(ticket != 0) - (intake->ticket != 0);
    intake->ticket = ticket;
}

static void unwatch(braid_intake *intake)
{
    if (intake->is_watched)
        braid_watch_remove(intake->host->watch, intake->reader);
    intake->is_watched = false;
}

static braid_status watch(braid_intake *intake, braid_error *error)
{
    if (intake->is_watched || intake->is_broken || intake->is_parked || (intake->host->is_held && is_writer(intake)))
        return BRAID_OK;
    BRAID_TRY(braid_watch_add(intake->host->watch, intake->reader, error));
    intake->is_watched = true;
    return BRAID_OK;
}

static BRAID_NOINLINE void break_off(braid_intake *intake, braid_status status, const braid_error *why)
{
    if (status != BRAID_ERR_STATE)
        braid_log_print(intake->host->log, "%s: a writer of \"%s\" was disconnected: %s", intake->host->name,
                        intake->name, why->message);
    braid_ring_shut(intake->ring, why->message);
    intake->is_broken = true;
    unwatch(intake);
}

static BRAID_NOINLINE void refuse_rows(braid_intake *intake)
{
    braid_error why;
    break_off(intake, braid_fail(&why, BRAID_ERR_STATE, "\"%s\" has ended", intake->name), &why);
}

// ---- Getting stuck

static void set_parked(braid_intake *intake, bool is_parked)
{
    const uint64_t ticket = intake->ticket;
    braid_error error;
    set_ticket(intake, 0);
    intake->is_parked = is_parked;
    intake->host->parked_intakes += is_parked;
    set_ticket(intake, ticket);
    if (is_parked)
        unwatch(intake);
    else if (watch(intake, &error) != BRAID_OK)
        break_off(intake, error.status, &error);
}

static bool is_held_up(const braid_intake *intake)
{
    const braid_host *host = intake->host;
    for (size_t i = 0; !intake->is_broken && i < host->intakes.count; i++)
        if (host->intakes.items[i]->is_stuck && braid_unit_runs_with(host->intakes.items[i]->source, intake->source))
            return true;
    return intake->is_stuck;
}

void braid_intakes_park(braid_host *host, braid_intake *freed)
{
    if (host->baton.caller)
        host->baton.caller->is_stuck = true;
    if (freed)
        freed->is_stuck = false;
    host->baton.caller = NULL;
    host->baton.changes++;
    host->parked_intakes = 0;
    for (size_t i = 0; i < host->intakes.count; i++)
        set_parked(host->intakes.items[i], is_held_up(host->intakes.items[i]));
}

static inline uint64_t begin_call(braid_intake *intake)
{
    braid_baton *baton = &intake->host->baton;
    const uint64_t call = atomic_load_explicit(&baton->calls, memory_order_relaxed) + 1;
    running = baton->caller = intake;
    atomic_store_explicit(&baton->calls, call, memory_order_release);
    return call;
}

// If this thread has been relieved, any intake outside this one's strand may have been closed meanwhile.
static inline void end_call(braid_intake *intake, uint64_t call)
{
    braid_host *host = intake->host;
    running = NULL;
    if (BRAID_LIKELY(atomic_compare_exchange_strong(&host->baton.calls, &call, call + 1))) {
        host->baton.caller = NULL;
        return;
    }
    braid_baton_take(host);
    braid_intakes_park(host, intake);
}

// ---- Records

static void note_gap(braid_intake *intake, uint64_t missed)
{
    const braid_host *host = intake->host;
    atomic_fetch_add(&intake->missed, missed);
    if (missed)
        braid_log_print(host->log, "%s: a gap in \"%s\": %" PRIu64 " row%s lost", host->name, intake->name, missed,
                        missed == 1 ? " was" : "s were");
    else
        braid_log_print(host->log, "%s: a gap in \"%s\": rows may have been lost", host->name, intake->name);
}

static bool is_counted_mirror(const braid_intake *intake)
{
    return intake->terms.kind == BRAID_CHANNEL_MIRROR && !intake->crossing.is_table;
}

// The log of a durable stream's mirror is replayed on top of the count in the checkpoint, so that must be the new one.
static void recount(const braid_intake *intake)
{
    braid_error ignored; // The engine reports it.
    braid_unit_set_rows_in(intake->crossing.unit, braid_ring_rows_read(intake->reader));
    if (intake->terms.is_replayable)
        (void)braid_runtime_checkpoint(intake->host->runtime, &ignored);
}

static void take_gap(braid_intake *intake, uint64_t missed)
{
    if (!intake->is_new)
        note_gap(intake, missed);
    intake->is_new = false;
    if (is_counted_mirror(intake))
        recount(intake);
}

static void advance(const braid_intake *intake, int64_t watermark_us)
{
    const bool has_time = !is_writer(intake) || intake->inlet.has_watermark || watermark_us == BRAID_END_OF_TIME;
    if (has_time && !intake->inlet.is_table && !intake->crossing.is_table)
        (void)braid_source_push_watermark(intake->source, watermark_us);
}

static void run_watermark(braid_intake *intake, int64_t watermark_us)
{
    intake->watermark_us = watermark_us;
    const uint64_t call = begin_call(intake);
    advance(intake, watermark_us);
    end_call(intake, call);
}

static inline void run_rows(braid_intake *intake, const braid_record *record)
{
    braid_unit *source = intake->source;
    intake->is_new = false;
    const uint64_t call = begin_call(intake);
    const braid_status status = braid_source_insert(source, record->rows, record->batch.count);
    end_call(intake, call);
    if (BRAID_UNLIKELY(status != BRAID_OK))
        refuse_rows(intake);
}

// No other ring is read meanwhile, so no lookup meets the table half filled.
static void refill_table(braid_intake *intake)
{
    braid_error error;
    braid_record record;
    (void)braid_unit_delete_where(intake->crossing.unit, NULL, &error);
    int64_t heard_ns = braid_steady_clock_ns();
    for (unsigned turn = 0; braid_steady_clock_ns() - heard_ns < REFILL_PATIENCE_NS; turn++) {
        if (braid_ring_take(intake->reader, &record, &error) != BRAID_OK ||
            (record.kind == BRAID_RECORD_MARK && record.mark == BRAID_MARK_REFILLED))
            return;
        if (record.kind == BRAID_RECORD_MARK && record.mark == BRAID_MARK_REFILL)
            (void)braid_unit_delete_where(intake->crossing.unit, NULL, &error);
        if (record.kind != BRAID_RECORD_ROWS) {
            braid_back_off(turn);
            continue;
        }
        run_rows(intake, &record);
        heard_ns = braid_steady_clock_ns();
        turn = 0;
    }
}

static void catch_up(braid_intake *intake);

static bool shares_stream(const braid_intake *intake, const braid_intake *other)
{
    return is_writer(other) && other->source == intake->source;
}

// What other clients have published by now comes before the end. Then every writer learns of it at its next push.
static void end_stream(braid_intake *intake)
{
    const braid_host *host = intake->host;
    unwatch(intake);
    for (size_t i = 0; i < host->intakes.count; i++)
        if (shares_stream(intake, host->intakes.items[i]) && host->intakes.items[i]->terms.peer != intake->terms.peer)
            catch_up(host->intakes.items[i]);
    run_watermark(intake, BRAID_END_OF_TIME);
    for (size_t i = 0; i < host->intakes.count; i++)
        if (shares_stream(intake, host->intakes.items[i]))
            refuse_rows(host->intakes.items[i]);
}

static BRAID_NOINLINE void run_other(braid_intake *intake, const braid_record *record)
{
    const bool is_mark = record->kind == BRAID_RECORD_MARK;
    const bool is_watermark = record->kind == BRAID_RECORD_WATERMARK;
    if (is_watermark && record->watermark_us == BRAID_END_OF_TIME && is_writer(intake) && !intake->inlet.is_table)
        end_stream(intake);
    else if (is_watermark)
        run_watermark(intake, record->watermark_us);
    else if (record->kind == BRAID_RECORD_GAP)
        take_gap(intake, record->missed);
    else if (is_mark && intake->crossing.is_table && record->mark == BRAID_MARK_REFILL)
        refill_table(intake);
    else if (is_mark && (is_writer(intake) || record->mark != BRAID_MARK_REFILLED))
        set_ticket(intake, record->mark);
}

static inline void run_record(braid_intake *intake)
{
    braid_record record;
    braid_error error;
    const braid_status status = braid_ring_take(intake->reader, &record, &error);
    intake->is_empty = status != BRAID_OK || record.kind == BRAID_RECORD_NONE;
    if (BRAID_UNLIKELY(status != BRAID_OK))
        break_off(intake, status, &error);
    else if (record.kind == BRAID_RECORD_ROWS)
        run_rows(intake, &record);
    else if (record.kind != BRAID_RECORD_NONE)
        run_other(intake, &record);
}

// ---- The order of one peer's rings

// Run what has been published, up to its next ticket.
static void catch_up(braid_intake *intake)
{
    const uint64_t horizon = braid_ring_horizon(intake->reader);
    while (intake->is_watched && !intake->ticket && !braid_ring_has_passed(intake->reader, horizon)) {
        run_record(intake);
        if (intake->is_empty)
            return;
    }
}

// All that comes before a ticket was published before it, so it is in the other rings by now. Those that are parked
// are overtaken: nothing reads both their rows and this one's.
static BRAID_NOINLINE bool pass_ticket(braid_intake *intake)
{
    const braid_host *host = intake->host;
    const uint64_t changes = host->baton.changes;
    if (intake->is_parked)
        return false;
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_intake *other = host->intakes.items[i];
        if (other->terms.peer != intake->terms.peer || other->is_parked)
            continue;
        catch_up(other);
        if (host->baton.changes != changes || (other->ticket && other->ticket < intake->ticket))
            return false;
    }
    set_ticket(intake, 0);
    return true;
}

void braid_intakes_turn(braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_intake *intake = host->intakes.items[i];
        if ((BRAID_LIKELY(!intake->ticket) || pass_ticket(intake)) && intake->is_watched)
            run_record(intake);
    }
}

static bool is_behind(braid_intake *intake)
{
    if (intake->is_watched && (intake->is_empty || braid_ring_has_passed(intake->reader, intake->horizon)))
        intake->horizon = 0;
    return intake->is_watched && intake->horizon;
}

void braid_intakes_note_horizons(braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_intake *intake = host->intakes.items[i];
        intake->horizon = braid_ring_horizon(intake->reader);
        intake->is_empty = false;
    }
}

bool braid_intakes_are_behind(braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++)
        if (is_behind(host->intakes.items[i]))
            return true;
    return false;
}

braid_status braid_intakes_hold(braid_host *host, bool is_held, braid_error *error)
{
    host->is_held = is_held;
    for (size_t i = 0; i < host->intakes.count; i++) {
        if (is_held && is_writer(host->intakes.items[i]))
            unwatch(host->intakes.items[i]);
        BRAID_TRY(watch(host->intakes.items[i], error));
    }
    return BRAID_OK;
}

// ---- Opening and closing

static braid_status find_mirror(braid_intake *intake, braid_error *error)
{
    BRAID_TRY(braid_crossing_find(intake->host->runtime, intake->name, &intake->arena, &intake->crossing, error));
    intake->source = intake->crossing.mirror;
    return intake->source ? BRAID_OK : braid_fail(error, BRAID_ERR_STATE, "\"%s\" runs here", intake->name);
}

bool braid_intakes_feed_mirrors(const braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++)
        if (host->intakes.items[i]->terms.kind == BRAID_CHANNEL_MIRROR)
            return true;
    return false;
}

// A mirror that has taken another's place has not heard its watermark.
void braid_intakes_refresh(braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_intake *intake = host->intakes.items[i];
        const braid_arena_mark mark = braid_arena_here(&intake->arena);
        braid_error error;
        if (intake->terms.kind != BRAID_CHANNEL_MIRROR || intake->is_broken)
            continue;
        const braid_status status = find_mirror(intake, &error);
        if (status != BRAID_OK)
            break_off(intake, status, &error);
        else if (intake->watermark_us != BRAID_NO_TIME)
            advance(intake, intake->watermark_us);
        braid_arena_rewind(&intake->arena, mark);
    }
}

static braid_status open_reader(braid_intake *intake, bool after_loss, braid_error *error)
{
    const braid_ring_reader_options options = {.schema =
                                                   is_writer(intake) ? intake->inlet.schema : intake->crossing.schema,
                                               .after_loss = after_loss,
                                               .trusting = !is_writer(intake),
                                               .keep_until_done = intake->terms.is_replayable};
    braid_ring_reader_free(intake->reader);
    return braid_ring_reader_open(intake->host->memory, intake->ring, &options, &intake->reader, error);
}

static uint64_t count_rows(braid_intake *intake)
{
    const braid_arena_mark mark = braid_arena_here(&intake->arena);
    braid_figures figures = {0};
    (void)braid_unit_read_figures(is_writer(intake) ? intake->source : intake->crossing.unit, &intake->arena, &figures);
    braid_arena_rewind(&intake->arena, mark);
    return figures.rows_in;
}

// Rows that the stream has had and the ring still holds are dropped. If some are lost, the client is told.
static braid_status resume_writer(braid_intake *intake, uint64_t *base, braid_error *error)
{
    const braid_terms *terms = &intake->terms;
    const uint64_t had = count_rows(intake), read = braid_ring_rows_read(intake->reader);
    const int64_t lost = terms->has_base ? (int64_t)(terms->base + read - had) : 0;
    *base = had - read + (uint64_t)BRAID_MIN(lost, 0);
    if (!terms->after_loss)
        return BRAID_OK;
    if (terms->has_base && lost <= 0) {
        braid_ring_expect(intake->reader, read - (uint64_t)lost);
        return BRAID_OK;
    }
    note_gap(intake, (uint64_t)lost);
    return open_reader(intake, true, error);
}

static void resume_mirror(braid_intake *intake)
{
    const braid_terms *terms = &intake->terms;
    const uint64_t had = count_rows(intake), read = braid_ring_rows_read(intake->reader);
    const bool goes_on = terms->after_loss || terms->is_resumed;
    intake->is_new = !goes_on && terms->is_replayable;
    if (goes_on && had < read)
        note_gap(intake, read - had);
    if (goes_on && had >= read && terms->is_replayable)
        braid_ring_expect(intake->reader, had);
    else if (had != read)
        recount(intake);
}

static void free_intake(braid_intake *intake)
{
    unwatch(intake);
    set_ticket(intake, 0);
    if (intake->inlet.entry)
        (void)braid_inlet_close(intake->host->runtime, &intake->inlet);
    braid_ring_reader_free(intake->reader);
    braid_ring_handles_free(intake->ring);
    braid_buffer_fini(&intake->reject_notices);
    braid_arena_fini(&intake->arena);
    braid_free(intake);
}

static braid_status start(braid_intake *intake, uint64_t *base, braid_error *error)
{
    braid_host *host = intake->host;
    if (!intake->name)
        return braid_fail_memory(error);
    BRAID_TRY(braid_runtime_replay(host->runtime, error));
    BRAID_TRY(is_writer(intake) ? braid_inlet_open(host->runtime, intake->name, &intake->inlet, error)
                                : find_mirror(intake, error));
    if (is_writer(intake))
        intake->source = intake->inlet.source;
    BRAID_TRY(open_reader(intake, false, error));
    if (is_writer(intake))
        BRAID_TRY(resume_writer(intake, base, error));
    else if (is_counted_mirror(intake))
        resume_mirror(intake);
    BRAID_TRY(watch(intake, error));
    pthread_mutex_lock(&host->lock);
    const bool is_listed = braid_array_push(host->memory, &host->intakes, intake);
    pthread_mutex_unlock(&host->lock);
    return is_listed ? BRAID_OK : braid_fail_memory(error);
}

braid_status braid_intake_open(braid_host *host, const braid_opening *opening, uint64_t *base, braid_error *error)
{
    braid_intake *intake = BRAID_NEW(host->memory, braid_intake, 1);
    if (!intake)
        return braid_fail_memory(error);
    intake->host = host;
    intake->arena.memory = intake->reject_notices.memory = host->memory;
    intake->channel = opening->channel;
    intake->name = braid_arena_print(&intake->arena, "%s", opening->name);
    intake->terms = opening->terms;
    intake->ring = braid_ring_handles_copy(opening->ring);
    intake->watermark_us = BRAID_NO_TIME;
    const braid_status status = start(intake, base, error);
    if (status != BRAID_OK)
        free_intake(intake);
    return status;
}

uint64_t braid_intake_close(braid_host *host, uint64_t channel)
{
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_intake *intake = host->intakes.items[i];
        if (intake->channel != channel)
            continue;
        const uint64_t rejects = intake->rejects;
        BRAID_EACH_LISTED(notice, braid_span_in(&intake->reject_notices))
        braid_audience_notify(notice, &host->audience);
        pthread_mutex_lock(&host->lock);
        host->intakes.items[i] = host->intakes.items[--host->intakes.count];
        pthread_mutex_unlock(&host->lock);
        free_intake(intake);
        return rejects;
    }
    return 0;
}

bool braid_intake_is_parked(const braid_host *host, uint64_t channel)
{
    for (size_t i = 0; i < host->intakes.count; i++)
        if (host->intakes.items[i]->channel == channel)
            return host->intakes.items[i]->is_parked;
    return false;
}

bool braid_intakes_hold_up(const braid_host *host, const char *name)
{
    for (size_t i = 0; i < host->intakes.count; i++)
        if (host->intakes.items[i]->is_parked && braid_name_equal(host->intakes.items[i]->name, name))
            return true;
    return braid_flow_is_held_up(braid_runtime_flow(host->runtime), name);
}

void braid_intakes_free(braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++)
        free_intake(host->intakes.items[i]);
    braid_free(host->intakes.items);
}

// ---- Reports

void braid_intake_note_reject(const braid_reject *reject)
{
    braid_error notice;
    if (!running || !is_writer(running) || running->rejects++ >= SHOWN_REJECTS)
        return;
    (void)braid_fail(&notice, BRAID_ERR_DATA, "row %" PRIu64 " of \"%s\": rejected (%s): %s", reject->line,
                     reject->source, braid_reject_reason_name(reject->reason), reject->detail);
    braid_list_add(&running->reject_notices, notice.message);
}

void braid_intakes_report(const braid_host *host, braid_report *report)
{
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_entry_report *entry = braid_report_find(report, host->intakes.items[i]->name);
        if (entry)
            entry->missed += atomic_load(&host->intakes.items[i]->missed);
    }
}
