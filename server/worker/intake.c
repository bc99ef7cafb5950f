// Rings that a worker reads: those of clients' writers, and those that feed its mirrors and its braid_rejects.
#include "intake.h"

enum { REFILL_PATIENCE_NS = 2000 * 1000 * 1000 };

static _Thread_local braid_intake *running;

void braid_intake_set_ticket(braid_intake *intake, uint64_t ticket)
{
    if (!intake->is_parked)
        intake->host->waiting_intakes += (size_t)(ticket != 0) - (intake->ticket != 0);
    intake->ticket = ticket;
}

void braid_intake_unwatch(braid_intake *intake)
{
    if (intake->is_watched)
        braid_watch_remove(intake->host->watch, intake->reader);
    intake->is_watched = false;
}

braid_status braid_intake_watch(braid_intake *intake, braid_error *error)
{
    if (intake->is_watched || intake->is_broken || intake->is_parked || intake->awaits_room ||
        (intake->host->is_held && is_writer(intake)))
        return BRAID_OK;
    BRAID_TRY(braid_watch_add(intake->host->watch, intake->reader, error));
    intake->is_watched = true;
    return BRAID_OK;
}

BRAID_NOINLINE void braid_intake_break_off(braid_intake *intake, braid_status status, const braid_error *why)
{
    if (status != BRAID_ERR_STATE)
        braid_log_print(intake->host->log, "%s: a writer of \"%s\" was disconnected: %s", intake->host->name,
                        intake->name, why->message);
    braid_ring_shut(intake->ring, why->message);
    intake->is_broken = true;
    braid_intake_unwatch(intake);
}

static BRAID_NOINLINE void refuse_rows(braid_intake *intake)
{
    braid_error why;
    braid_intake_break_off(intake, braid_fail(&why, BRAID_ERR_STATE, "\"%s\" has ended", intake->name), &why);
}

// ---- Getting stuck

static void watch_again(braid_intake *intake)
{
    braid_error error;
    if (braid_intake_watch(intake, &error) != BRAID_OK)
        braid_intake_break_off(intake, error.status, &error);
}

static void set_parked(braid_intake *intake, bool is_parked)
{
    const uint64_t ticket = intake->ticket;
    braid_intake_set_ticket(intake, 0);
    intake->is_parked = is_parked;
    intake->host->parked_intakes += is_parked;
    braid_intake_set_ticket(intake, ticket);
    if (is_parked)
        braid_intake_unwatch(intake);
    else
        watch_again(intake);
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

void braid_intake_note_gap(braid_intake *intake, uint64_t missed)
{
    const braid_host *host = intake->host;
    atomic_fetch_add(&intake->missed, missed);
    braid_log_gap(host->log, host->name, intake->name, missed);
}

// The log of a durable stream's mirror is replayed on top of the count in the checkpoint, so that must be the new one.
void braid_intake_recount(const braid_intake *intake)
{
    braid_error ignored; // The engine reports it.
    braid_unit_set_rows_in(intake->crossing.unit, braid_ring_rows_read(intake->reader));
    if (intake->terms.is_replayable)
        (void)braid_runtime_checkpoint(intake->host->runtime, &ignored);
}

static void run_connection(braid_intake *intake, bool is_connected)
{
    const uint64_t call = begin_call(intake);
    braid_crossing_set_connected(&intake->crossing, is_connected);
    end_call(intake, call);
}

// A reader that has been passed over may have missed marks too.
static void take_gap(braid_intake *intake, uint64_t missed)
{
    if (!intake->is_new)
        braid_intake_note_gap(intake, missed);
    intake->is_new = false;
    if (intake->terms.follows_overlay)
        braid_outflows_note_gap(intake->host, intake->name);
    if (is_counted_mirror(intake))
        braid_intake_recount(intake);
    if (mirrors_url(intake))
        run_connection(intake, braid_ring_writer_flag(intake->reader));
}

void braid_intake_advance(const braid_intake *intake, int64_t watermark_us)
{
    const bool has_time = !is_writer(intake) || intake->inlet.has_watermark || watermark_us == BRAID_END_OF_TIME;
    if (has_time && !intake->inlet.is_table && !intake->crossing.is_table)
        (void)braid_source_push_watermark(intake->source, watermark_us);
}

static void run_watermark(braid_intake *intake, int64_t watermark_us)
{
    intake->watermark_us = watermark_us;
    const uint64_t call = begin_call(intake);
    braid_intake_advance(intake, watermark_us);
    end_call(intake, call);
}

// Only this ring waits for the cluster; and not even that while an order waits for its rows.
static BRAID_NOINLINE void publish_rows(braid_intake *intake, const braid_record *record)
{
    braid_host *host = intake->host;
    braid_error error;
    if (braid_membership_publish(host->membership, intake->name, record->rows, record->batch.count, &error) !=
        BRAID_OK) {
        braid_intake_break_off(intake, error.status, &error);
    } else if (!(host->is_pending && intake->horizon) && !braid_membership_has_room(host->membership)) {
        intake->awaits_room = true;
        braid_intake_unwatch(intake);
    }
}

void braid_intakes_give_room(braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_intake *intake = host->intakes.items[i];
        const bool has_waited = intake->awaits_room;
        intake->awaits_room = false;
        if (has_waited)
            watch_again(intake);
    }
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
    braid_intake_unwatch(intake);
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
    const bool is_end = is_watermark && record->watermark_us == BRAID_END_OF_TIME;
    braid_error why;
    if (is_end && is_publisher(intake))
        braid_intake_break_off(intake, braid_fail(&why, BRAID_ERR_INVALID, "an overlay stream cannot be ended"), &why);
    else if (is_end && is_writer(intake) && !intake->inlet.is_table)
        end_stream(intake);
    else if (is_watermark)
        run_watermark(intake, record->watermark_us);
    else if (record->kind == BRAID_RECORD_GAP)
        take_gap(intake, record->missed);
    else if (is_mark && intake->crossing.is_table && record->mark == BRAID_MARK_REFILL)
        refill_table(intake);
    else if (is_mark && mirrors_url(intake) && record->mark <= BRAID_MARK_DISCONNECTED)
        run_connection(intake, record->mark == BRAID_MARK_CONNECTED);
    else if (is_mark && (is_writer(intake) || record->mark != BRAID_MARK_REFILLED))
        braid_intake_set_ticket(intake, record->mark);
}

static inline void run_record(braid_intake *intake)
{
    braid_record record;
    braid_error error;
    const braid_status status = braid_ring_take(intake->reader, &record, &error);
    intake->is_empty = status != BRAID_OK || record.kind == BRAID_RECORD_NONE;
    if (BRAID_UNLIKELY(status != BRAID_OK))
        braid_intake_break_off(intake, status, &error);
    else if (record.kind == BRAID_RECORD_ROWS && BRAID_UNLIKELY(is_publisher(intake)))
        publish_rows(intake, &record);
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
    braid_intake_set_ticket(intake, 0);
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
    braid_intakes_give_room(host);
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
            braid_intake_unwatch(host->intakes.items[i]);
        BRAID_TRY(braid_intake_watch(host->intakes.items[i], error));
    }
    return BRAID_OK;
}

void braid_intake_note_reject(const braid_reject *reject)
{
    braid_error notice;
    if (running && is_writer(running) && braid_host_describe_reject(running->rejects++, reject, &notice))
        braid_list_add(&running->reject_notices, notice.message);
}
