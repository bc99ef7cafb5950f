// Opening and closing the rings that a worker reads, and going on with them after a crash.
#include "intake.h"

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

bool braid_intakes_may_be_logged(const braid_host *host)
{
    for (size_t i = 0; i < host->intakes.count; i++)
        if (host->intakes.items[i]->terms.is_replayable || host->intakes.items[i]->inlet.is_table)
            return true;
    return false;
}

void braid_intakes_want(void *user, const char *stream, bool is_wanted)
{
    braid_host *host = user;
    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < host->intakes.count; i++)
        if (braid_name_equal(host->intakes.items[i]->name, stream))
            braid_ring_set_reader_flag(host->intakes.items[i]->reader, is_wanted);
    pthread_mutex_unlock(&host->lock);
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
            braid_intake_break_off(intake, status, &error);
        else if (intake->watermark_us != BRAID_NO_TIME)
            braid_intake_advance(intake, intake->watermark_us);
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
    const braid_channel_terms *terms = &intake->terms;
    const uint64_t had = count_rows(intake), read = braid_ring_rows_read(intake->reader);
    const bool has_base = terms->has_base && !terms->is_overlay; // That stream counts the rows of all nodes.
    const int64_t lost = has_base ? (int64_t)(terms->base + read - had) : 0;
    *base = had - read + (uint64_t)BRAID_MIN(lost, 0);
    if (!terms->after_loss)
        return BRAID_OK;
    if (has_base && lost <= 0) {
        braid_ring_expect(intake->reader, read - (uint64_t)lost);
        return BRAID_OK;
    }
    braid_intake_note_gap(intake, (uint64_t)lost);
    return open_reader(intake, true, error);
}

static void resume_mirror(braid_intake *intake)
{
    const braid_channel_terms *terms = &intake->terms;
    const uint64_t had = count_rows(intake), read = braid_ring_rows_read(intake->reader);
    const bool goes_on = terms->after_loss || terms->is_resumed;
    intake->is_new = !goes_on && terms->is_replayable;
    if (goes_on && had < read)
        braid_intake_note_gap(intake, read - had);
    if (goes_on && had >= read && terms->is_replayable)
        braid_ring_expect(intake->reader, had);
    else if (had != read)
        braid_intake_recount(intake);
}

static void free_intake(braid_intake *intake)
{
    braid_intake_unwatch(intake);
    braid_intake_set_ticket(intake, 0);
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
    BRAID_TRY(braid_intake_watch(intake, error));
    pthread_mutex_lock(&host->lock);
    const bool is_listed = braid_array_push(host->memory, &host->intakes, intake);
    pthread_mutex_unlock(&host->lock);
    if (is_listed && mirrors_url(intake))
        braid_crossing_set_connected(&intake->crossing, braid_ring_writer_flag(intake->reader));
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

// Their count, if there is none.
static size_t place_of(const braid_host *host, uint64_t channel)
{
    size_t at = 0;
    while (at < host->intakes.count && host->intakes.items[at]->channel != channel)
        at++;
    return at;
}

uint64_t braid_intake_close(braid_host *host, uint64_t channel)
{
    const size_t at = place_of(host, channel);
    if (at == host->intakes.count)
        return 0;
    braid_intake *intake = host->intakes.items[at];
    const uint64_t rejects = intake->rejects;
    BRAID_EACH_LISTED(notice, braid_span_in(&intake->reject_notices))
        braid_audience_notify(notice, &host->audience);
    pthread_mutex_lock(&host->lock);
    host->intakes.items[at] = host->intakes.items[--host->intakes.count];
    pthread_mutex_unlock(&host->lock);
    free_intake(intake);
    return rejects;
}

bool braid_intake_is_parked(const braid_host *host, uint64_t channel)
{
    const size_t at = place_of(host, channel);
    return at < host->intakes.count && host->intakes.items[at]->is_parked;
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
    pthread_mutex_lock(&host->lock);
    const size_t count = host->intakes.count;
    host->intakes.count = 0;
    pthread_mutex_unlock(&host->lock);
    for (size_t i = 0; i < count; i++)
        free_intake(host->intakes.items[i]);
    braid_free(host->intakes.items);
}

void braid_intakes_report(const braid_host *host, braid_report *report)
{
    for (size_t i = 0; i < host->intakes.count; i++) {
        braid_entry_report *entry = braid_report_find(report, host->intakes.items[i]->name);
        if (entry)
            entry->missed += atomic_load(&host->intakes.items[i]->missed);
    }
}
