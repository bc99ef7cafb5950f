// Admission fixes a row's place in the sequence, its time and its lateness, and moves its source's watermark.
#include "inside.h"

#include <sched.h>

// A clock that shows a time before 2020 has not been set.
#define EARLIEST_CLOCK_US (INT64_C(1577836800) * BRAID_SECOND_US)

// Batches shrink while junctions have to hold more than this for one.
enum { HELD_BYTES = 1 << 20, TIMED_BATCH_ROWS = 32, STEPS_ALWAYS_TIMED = 16, STEPS_PER_TIMING = 509 };

static inline braid_strand *strand_of(const braid_unit *unit)
{
    return atomic_load_explicit(&unit->strand, memory_order_relaxed);
}

static bool follows_arrival(const braid_source *source)
{
    return source->spec.time_column == source->spec.schema.count + 1;
}

static inline void begin_step(braid_strand *strand, braid_unit *unit, size_t count, bool reads_wall)
{
    strand->admission = (braid_admission){.source = unit, .first_sequence = strand->next_sequence, .count = count};
    strand->next_sequence += BRAID_MAX(count, 1);
    strand->turn.sequence = strand->next_sequence - 1;
    if (BRAID_UNLIKELY(reads_wall))
        strand->turn.now_us = braid_flow_wall_us(strand->flow);
}

void braid_step_begin_empty(braid_strand *strand, braid_unit *cause)
{
    begin_step(strand, cause, 0, true);
    strand->timing = false;
    strand->admission.first_row = cause->source ? cause->source->row_count : 0;
}

static inline void move_watermark(braid_unit *unit, int64_t watermark_us)
{
    braid_source *source = unit->source;
    if (watermark_us <= unit->nodes->watermark_us)
        return;
    source->watermark_us = watermark_us;
    if (watermark_us >= source->next_cut_us && source->grain_us)
        source->next_cut_us =
            braid_add_clamped(braid_floor_divide(watermark_us, source->grain_us) * source->grain_us, source->grain_us);
    braid_node_pass_watermark(unit->nodes, watermark_us);
}

// Send admitted rows through the strand, and then the watermark that they leave.
static inline void run(braid_unit *unit, const braid_batch *batch, uint64_t last_sequence)
{
    braid_strand *strand = strand_of(unit);
    strand->turn.sequence = last_sequence;
    if (batch->count)
        braid_node_emit(&unit->nodes->step, batch);
    move_watermark(unit, unit->source->watermark_us);
    braid_strand_settle(strand);
}

static BRAID_NOINLINE void reject_at(braid_strand *strand, const braid_stamp *stamp, braid_reject_reason reason)
{
    char time[BRAID_TIME_CHARS], limit[BRAID_TIME_CHARS];
    const braid_source_spec *spec = &strand->admission.source->source->spec;
    const char *detail =
        reason == BRAID_REJECT_FUTURE
            ? braid_arena_print(&strand->turn.scratch, "its time %.*s is more than %.*s ahead of the clock",
                                (int)braid_timestamp_print(stamp->time_us, time), time,
                                (int)braid_interval_print(spec->max_future_us, limit), limit)
            : braid_arena_print(&strand->turn.scratch, "its time, the column \"%s\", is NULL",
                                spec->schema.fields[spec->time_column].name);
    if (!detail || braid_rejects_add(strand, stamp->sequence, reason, detail, braid_null()) != BRAID_OK)
        braid_unit_fail(strand->admission.source, BRAID_ERR_NO_MEMORY);
}

// For a time that is ahead of the clock as it was last read: how far it may move the watermark, or BRAID_NO_TIME if it
// is too far ahead to be admitted.
static int64_t time_by_the_clock(braid_unit *unit, int64_t time_us)
{
    braid_source *source = unit->source;
    const int64_t wall_us = source->wall_us = braid_flow_wall_us(unit->flow);
    if (wall_us < EARLIEST_CLOCK_US)
        return time_us;
    if (time_us - wall_us > source->spec.max_future_us)
        return BRAID_NO_TIME;
    return source->spec.live ? BRAID_MIN(time_us, wall_us) : time_us;
}

// The batch is cut after each row that takes the watermark to a time at which some operator has work to do.
static braid_status admit_by_watermark(braid_unit *unit, const braid_batch *batch)
{
    braid_source *source = unit->source;
    braid_strand *strand = strand_of(unit);
    braid_admission *admission = &strand->admission;
    const braid_column times = batch->columns[source->spec.time_column];
    uint16_t *kept = braid_arena_take(&strand->turn.scratch, batch->count * sizeof *kept);
    if (!kept)
        return BRAID_ERR_NO_MEMORY;
    braid_batch part = {0, kept, batch->columns, batch->stamps};
    int64_t watermark_us = source->watermark_us;
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        const braid_value time = braid_column_get(&times, at);
        braid_stamp *stamp = &admission->stamps[at];
        int64_t seen_us = stamp->time_us = time.is_null ? BRAID_NO_TIME : time.integer;
        if (BRAID_UNLIKELY(seen_us > source->wall_us))
            seen_us = time_by_the_clock(unit, seen_us);
        if (BRAID_UNLIKELY(seen_us == BRAID_NO_TIME)) {
            reject_at(strand, stamp, time.is_null ? BRAID_REJECT_MALFORMED : BRAID_REJECT_FUTURE);
            continue;
        }
        if (BRAID_UNLIKELY(time.integer < watermark_us)) {
            stamp->flags |= BRAID_ROW_LATE;
            admission->behind_us[at] = watermark_us - time.integer;
        }
        kept[part.count++] = (uint16_t)at;
        watermark_us = BRAID_MAX(watermark_us, braid_add_clamped(seen_us, -source->spec.delay_us));
        if (BRAID_UNLIKELY(watermark_us >= source->next_cut_us) && i + 1 < batch->count) {
            source->watermark_us = watermark_us;
            run(unit, &part, stamp->sequence);
            part.count = 0;
        }
    }
    source->watermark_us = watermark_us;
    if (part.count == batch->count)
        part.selection = batch->selection;
    run(unit, &part, batch->stamps[braid_batch_extent(batch) - 1].sequence);
    return BRAID_OK;
}

static inline braid_status admit_computed(braid_unit *unit, const braid_batch *batch)
{
    braid_source *source = unit->source;
    braid_admission *admission = &strand_of(unit)->admission;
    admission->columns = batch->columns;
    if (source->spec.has_watermark && !follows_arrival(source))
        return admit_by_watermark(unit, batch);
    const braid_column times = batch->columns[source->spec.time_column];
    size_t at = 0;
    for (size_t i = 0; i < batch->count; i++) {
        at = braid_batch_at(batch, i);
        const braid_value time = braid_column_get(&times, at);
        admission->stamps[at].time_us = time.is_null ? BRAID_NO_TIME : time.integer;
    }
    if (follows_arrival(source))
        source->watermark_us = BRAID_MAX(source->watermark_us, admission->stamps[at].time_us);
    run(unit, batch, admission->stamps[at].sequence);
    return BRAID_OK;
}

static braid_status emit_computed(braid_step *step, const braid_batch *batch)
{
    braid_strand *strand = BRAID_OWNER(step->turn, braid_strand, turn);
    const braid_status status = admit_computed(strand->admission.source, batch);
    strand->admission.columns = NULL;
    return status;
}

static braid_status reject_computed(braid_step *step, const braid_stamp *stamp, braid_reject_reason reason,
                                    const char *detail)
{
    braid_strand *strand = BRAID_OWNER(step->turn, braid_strand, turn);
    strand->admission.stamps[stamp - strand->admission.stamps].flags |= BRAID_ROW_NOT_COMPUTED;
    return braid_rejects_add(strand, stamp->sequence, reason, detail, braid_null());
}

static BRAID_NOINLINE braid_status compute(braid_unit *unit, const braid_batch *batch)
{
    braid_strand *strand = strand_of(unit);
    braid_operator *op = unit->source->spec.compute;
    braid_step step = {&strand->turn, emit_computed, reject_computed};
    const braid_status status = op->class->process(op, 0, batch, &step);
    strand->turn.sequence = strand->next_sequence - 1;
    braid_strand_settle(strand); // The rejects of its last rows.
    return status;
}

static BRAID_NOINLINE void adapt_batch_rows(braid_source *source, braid_strand *strand)
{
    if (strand->held_bytes > HELD_BYTES)
        source->batch_rows = BRAID_MAX(source->batch_rows / 4, 1);
    else if (strand->held_bytes < HELD_BYTES / 4)
        source->batch_rows = BRAID_MIN(source->batch_rows * 2, BRAID_BATCH_ROWS);
    strand->held_bytes = 0;
}

static void note_activity(braid_unit *unit)
{
    unit->source->active_us = braid_flow_steady_us(unit->flow);
    unit->source->active_watermark_us = unit->source->watermark_us;
}

// Admit the rows that the source's columns point at.
static inline void admit(braid_unit *unit, size_t count, const braid_piece *piece, size_t first_in_piece)
{
    braid_source *source = unit->source;
    braid_strand *strand = strand_of(unit);
    braid_admission *admission = &strand->admission;
    braid_arena *scratch = &strand->turn.scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    braid_value *numbers = braid_arena_take(scratch, count * (sizeof *numbers + sizeof(braid_stamp) + sizeof(int64_t)));
    if (BRAID_UNLIKELY(!numbers)) {
        braid_unit_fail(unit, BRAID_ERR_NO_MEMORY);
        return;
    }
    begin_step(strand, unit, count, source->reads_wall);
    admission->first_row = source->row_count + 1;
    admission->piece = piece;
    admission->first_in_piece = first_in_piece;
    admission->stamps = (braid_stamp *)(void *)(numbers + count);
    admission->behind_us = (int64_t *)(void *)(admission->stamps + count);
    for (size_t i = 0; i < count; i++)
        admission->stamps[i] = (braid_stamp){admission->first_sequence + i, BRAID_NO_TIME, 0};
    for (size_t i = 0; source->reads_row && i < count; i++)
        numbers[i] = braid_integer((int64_t)(admission->first_row + i));
    source->row_count += count;

    static const braid_value unread = {.is_null = 1};
    const braid_value arrival = source->reads_arrival ? braid_integer(braid_flow_arrival_us(unit->flow)) : unread;
    source->columns[source->spec.read_width] =
        source->reads_row ? (braid_column){numbers, 1} : (braid_column){&unread, 0};
    source->columns[source->spec.read_width + 1] = (braid_column){&arrival, 0};
    strand->steps++;
    strand->timing =
        count >= TIMED_BATCH_ROWS || strand->steps <= STEPS_ALWAYS_TIMED || strand->steps % STEPS_PER_TIMING == 0;
    if (BRAID_UNLIKELY(strand->timing))
        strand->last_cpu = sched_getcpu();

    const braid_batch batch = {count, NULL, source->columns, admission->stamps};
    const braid_status status = source->spec.compute ? compute(unit, &batch) : admit_computed(unit, &batch);
    if (BRAID_UNLIKELY(status != BRAID_OK))
        braid_unit_fail(unit, status);
    if (BRAID_UNLIKELY(strand->held_bytes || source->batch_rows < BRAID_BATCH_ROWS))
        adapt_batch_rows(source, strand);
    if (BRAID_UNLIKELY(source->spec.idle_timeout_us))
        note_activity(unit);
    braid_arena_rewind(scratch, mark);
}

static inline bool admits(const braid_unit *unit)
{
    return !unit->failed && !atomic_load_explicit(&unit->flow->halted, memory_order_relaxed);
}

// Another writer's row can be in the queue behind the end.
static BRAID_NOINLINE void reject_after_end(braid_unit *unit, size_t count)
{
    const braid_piece piece = {.cause = "it came after the end of the stream", .raw = ""};
    for (size_t i = 0; i < count; i++)
        braid_admit_malformed(unit, &piece);
}

void braid_admit_rows(braid_unit *source, const braid_value *rows, size_t stride, size_t count)
{
    if (BRAID_UNLIKELY(source->nodes->watermark_us == BRAID_END_OF_TIME)) {
        reject_after_end(source, count);
        return;
    }
    for (size_t done = 0, taken; done < count && admits(source); done += taken) {
        taken = BRAID_MIN(count - done, source->source->batch_rows);
        braid_columns_view(source->source->columns, source->source->spec.read_width, rows + done * stride, stride);
        admit(source, taken, NULL, 0);
    }
}

void braid_admit_piece(braid_unit *source, const braid_piece *piece, size_t first, size_t count)
{
    for (size_t end = first + count, taken; first < end && admits(source); first += taken) {
        taken = BRAID_MIN(end - first, source->source->batch_rows);
        for (size_t i = 0; i < source->source->spec.read_width; i++) {
            const braid_column column = piece->columns[i];
            source->source->columns[i] = (braid_column){column.values + first * column.stride, column.stride};
        }
        admit(source, taken, piece, first);
    }
}

void braid_admit_malformed(braid_unit *source, const braid_piece *piece)
{
    braid_strand *strand = strand_of(source);
    if (!admits(source))
        return;
    source->source->row_count++;
    braid_step_begin_empty(strand, source);
    strand->admission.piece = piece->line ? piece : NULL;
    if (braid_rejects_add(strand, strand->turn.sequence, BRAID_REJECT_MALFORMED, piece->cause,
                          braid_bytes(piece->raw, piece->raw_length)) != BRAID_OK)
        braid_unit_fail(source, BRAID_ERR_NO_MEMORY);
    braid_strand_settle(strand);
}

static void step_to(braid_unit *source, int64_t watermark_us)
{
    braid_strand *strand = strand_of(source);
    if (!admits(source) || watermark_us <= source->source->watermark_us)
        return;
    braid_step_begin_empty(strand, source);
    move_watermark(source, watermark_us);
    braid_strand_settle(strand);
}

void braid_admit_watermark(braid_unit *source, int64_t watermark_us)
{
    step_to(source, watermark_us);
    if (source->source->spec.idle_timeout_us)
        note_activity(source);
}

// A live source that has never had a row starts from the clock, so that it does not hold a join up for ever.
static int64_t idle_watermark(braid_unit *unit)
{
    const braid_source *source = unit->source;
    const int64_t idle_us = braid_flow_steady_us(unit->flow) - source->active_us,
                  wall_us = braid_flow_wall_us(unit->flow);
    const bool is_capped = source->spec.live && wall_us >= EARLIEST_CLOCK_US;
    const int64_t cap_us = is_capped ? braid_add_clamped(wall_us, -source->spec.delay_us) : BRAID_LAST_TIME_US;
    if (idle_us < source->spec.idle_timeout_us || !atomic_load_explicit(&source->may_idle, memory_order_relaxed))
        return BRAID_NO_TIME;
    if (source->active_watermark_us == BRAID_NO_TIME)
        return is_capped ? cap_us : BRAID_NO_TIME;
    return BRAID_MIN(braid_add_clamped(source->active_watermark_us, idle_us), cap_us);
}

void braid_admit_tick(braid_unit *source)
{
    step_to(source, follows_arrival(source->source) ? braid_flow_arrival_us(source->flow) : idle_watermark(source));
}
