// Admission fixes a row's place in the sequence, its time and its lateness, and moves its source's watermark.
#include "inside.h"

#include <sched.h>

// A clock that shows a time before 2020 has not been set.
#define EARLIEST_CLOCK_US (INT64_C(1577836800) * BRAID_SECOND_US)

// Batches shrink while junctions have to hold more than this for one.
enum { HELD_BYTES = 1 << 20 };

enum { TIMED_BATCH_ROWS = 32, TIMED_UNITS_PER_ROW = 2, STEPS_ALWAYS_TIMED = 16, STEPS_PER_TIMING = 509 };

static inline void begin_step(braid_strand *strand, braid_admission admission, bool reads_wall)
{
    strand->admission = admission;
    atomic_store_explicit(&strand->at_work, NULL, memory_order_relaxed);
    strand->next_sequence += BRAID_MAX(admission.count, 1);
    strand->turn.sequence = strand->next_sequence - 1;
    if (BRAID_UNLIKELY(reads_wall))
        strand->turn.now_us = braid_flow_wall_us(strand->flow);
}

void braid_step_begin_empty(braid_strand *strand, braid_unit *cause)
{
    const uint64_t last_row = cause->source ? braid_counter_get(&cause->source->row_count) : 0;
    begin_step(strand,
               (braid_admission){.source = cause, .first_sequence = strand->next_sequence, .first_row = last_row},
               true);
    strand->timing = false;
}

static inline void move_watermark(braid_unit *unit, int64_t watermark_us)
{
    braid_source *source = unit->source;
    if (watermark_us <= braid_node_watermark(unit->nodes))
        return;
    source->watermark_us = watermark_us;
    const int64_t grain_us = unit->nodes->demand.grain_us;
    if (watermark_us >= source->next_cut_us && grain_us)
        source->next_cut_us = braid_grain_after(watermark_us, grain_us);
    braid_node_pass_watermark(unit->nodes, watermark_us);
}

// Send admitted rows through the strand, and then the watermark that they leave.
static inline void run(braid_unit *unit, const braid_batch *batch, uint64_t last_sequence)
{
    braid_strand *strand = braid_unit_strand(unit);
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
    braid_error why;
    if (reason == BRAID_REJECT_FUTURE)
        (void)braid_fail(&why, BRAID_ERR_DATA, "its time %.*s is more than %.*s ahead of the clock",
                         (int)braid_timestamp_print(stamp->time_us, time), time,
                         (int)braid_interval_print(spec->max_future_us, limit), limit);
    else
        (void)braid_fail(&why, BRAID_ERR_DATA, "its time, the column \"%s\", is NULL",
                         spec->schema.fields[spec->time_column].name);
    if (braid_rejects_add(strand, stamp->sequence, reason, why.message, braid_null()) != BRAID_OK)
        braid_unit_fail(strand->admission.source, BRAID_ERR_NO_MEMORY);
}

// For a time that is ahead of the clock as it was last read: how far it may move the watermark, or BRAID_NO_TIME if it
// is too far ahead to be admitted.
static int64_t time_by_the_clock(braid_unit *unit, int64_t time_us)
{
    braid_source *source = unit->source;
    const bool is_repeatable = source->tap.rows || source->readmits; // So it goes by the clock that the tap has seen.
    const int64_t wall_us = source->wall_us = is_repeatable ? source->arrival_us : braid_flow_wall_us(unit->flow);
    if (wall_us < EARLIEST_CLOCK_US)
        return time_us;
    if (time_us - wall_us > source->spec.max_future_us)
        return BRAID_NO_TIME;
    return source->spec.live ? BRAID_MIN(time_us, wall_us) : time_us;
}

// The batch is cut after each row that takes the watermark to a time at which some operator has work to do.
static void admit_by_watermark(braid_unit *unit, const braid_batch *batch)
{
    braid_source *source = unit->source;
    braid_strand *strand = braid_unit_strand(unit);
    braid_admission *admission = &strand->admission;
    const braid_column times = batch->columns[source->spec.time_column];
    uint16_t kept[BRAID_BATCH_ROWS];
    const braid_batch rows = *batch;
    braid_stamp *stamps = admission->stamps;
    size_t count = 0;
    braid_batch part = {0, kept, batch->columns, batch->stamps};
    int64_t watermark_us = source->watermark_us;
    for (size_t i = 0; i < rows.count; i++) {
        const size_t at = braid_batch_at(&rows, i);
        const braid_value time = braid_column_get(&times, at);
        braid_stamp *stamp = &stamps[at];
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
        kept[count++] = (uint16_t)at;
        watermark_us = BRAID_MAX(watermark_us, braid_add_clamped(seen_us, -source->spec.delay_us));
        if (BRAID_UNLIKELY(watermark_us >= source->next_cut_us) && i + 1 < rows.count) {
            source->watermark_us = watermark_us;
            part.count = count;
            part.selection = count == i + 1 ? rows.selection : kept;
            run(unit, &part, stamp->sequence);
            count = 0;
        }
    }
    source->watermark_us = watermark_us;
    part.count = count;
    part.selection = count == rows.count ? rows.selection : kept;
    run(unit, &part, stamps[braid_batch_extent(batch) - 1].sequence);
}

static BRAID_NOINLINE void copy_mirrored_flags(braid_unit *unit, const braid_batch *batch)
{
    const braid_admission *admission = &braid_unit_strand(unit)->admission;
    const braid_column flags = batch->columns[unit->nodes->width + BRAID_MIRROR_FLAGS];
    const int64_t watermark_us = unit->source->watermark_us;
    for (size_t at = 0; at < batch->count; at++) {
        braid_stamp *stamp = &admission->stamps[at];
        stamp->flags = (uint32_t)braid_column_get(&flags, at).integer & (BRAID_ROW_LATE | BRAID_ROW_DELETE);
        if (stamp->time_us >= watermark_us ||
            __builtin_sub_overflow(watermark_us, stamp->time_us, &admission->behind_us[at]))
            admission->behind_us[at] = 0;
    }
}

BRAID_INLINE void admit_computed(braid_unit *unit, const braid_batch *batch, braid_stamp *stamps)
{
    braid_source *source = unit->source;
    const braid_batch rows = *batch;
    braid_unit_strand(unit)->admission.columns = rows.columns;
    if (source->time_kind == BRAID_TIME_WATERMARKED) {
        admit_by_watermark(unit, batch);
        return;
    }
    const braid_column times = rows.columns[source->spec.time_column];
    size_t at = 0;
    for (size_t i = 0; i < rows.count; i++) {
        at = braid_batch_at(&rows, i);
        const braid_value time = braid_column_get(&times, at);
        stamps[at].time_us = time.is_null ? BRAID_NO_TIME : time.integer;
    }
    if (source->time_kind == BRAID_TIME_OF_ARRIVAL)
        source->watermark_us = BRAID_MAX(source->watermark_us, stamps[at].time_us);
    else if (BRAID_UNLIKELY(source->time_kind == BRAID_TIME_MIRRORED))
        copy_mirrored_flags(unit, batch);
    run(unit, batch, stamps[at].sequence);
}

static braid_status emit_computed(braid_step *step, const braid_batch *batch)
{
    braid_admission *admission = &BRAID_OWNER(step->turn, braid_strand, turn)->admission;
    admit_computed(admission->source, batch, admission->stamps);
    admission->columns = NULL;
    return BRAID_OK;
}

static braid_status reject_computed(braid_step *step, const braid_stamp *stamp, braid_reject_reason reason,
                                    const char *detail)
{
    braid_strand *strand = BRAID_OWNER(step->turn, braid_strand, turn);
    strand->admission.stamps[stamp - strand->admission.stamps].flags |= BRAID_ROW_NOT_COMPUTED;
    return braid_rejects_add(strand, stamp->sequence, reason, detail, braid_null());
}

static BRAID_NOINLINE void compute(braid_unit *unit, const braid_batch *batch)
{
    braid_strand *strand = braid_unit_strand(unit);
    braid_operator *op = unit->source->spec.compute;
    braid_step step = {&strand->turn, emit_computed, reject_computed};
    const braid_status status = op->class->process(op, 0, batch, &step);
    strand->turn.sequence = strand->next_sequence - 1;
    if (status != BRAID_OK)
        braid_unit_fail(unit, status);
    braid_strand_settle(strand); // The rejects of its last rows.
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

// Room for what admission says of each row.
typedef struct {
    braid_value *numbers;
    braid_stamp *stamps;
    int64_t *behind_us;
} row_facts;

// Timing costs something for each operator that gets a row. A batch is worth it, unless its rows may scatter thinly.
static inline void choose_timing(braid_strand *strand, size_t count)
{
    const bool is_worth_it = count >= TIMED_BATCH_ROWS && count * TIMED_UNITS_PER_ROW >= strand->unit_count;
    strand->timing = is_worth_it || ++strand->steps >= strand->timed_step;
    if (BRAID_UNLIKELY(strand->timing)) {
        strand->timed_step = strand->steps + (strand->steps < STEPS_ALWAYS_TIMED ? 1 : STEPS_PER_TIMING);
        atomic_store_explicit(&strand->last_cpu, sched_getcpu(), memory_order_relaxed);
        strand->admitted_ns = braid_steady_clock_ns();
    }
}

static int64_t arrival_of_rows(const braid_unit *unit)
{
    if (!unit->source->readmits)
        unit->source->arrival_us = braid_flow_arrival_us(unit->flow);
    return unit->source->arrival_us;
}

// Show the tap some rows, or with NULL a watermark.
static BRAID_NOINLINE bool passes_tap(braid_unit *unit, const braid_batch *batch, int64_t watermark_us)
{
    const braid_tap *tap = &unit->source->tap;
    braid_error *error = &braid_unit_strand(unit)->turn.error;
    if (unit->source->readmits)
        return true;
    const braid_status status =
        batch ? tap->rows(tap->user, batch, error) : tap->watermark(tap->user, watermark_us, error);
    if (status != BRAID_OK)
        braid_unit_fail(unit, status);
    return status == BRAID_OK;
}

// Admit the rows that the source's columns point at. It is compiled twice, so that one row pays for no loop.
BRAID_INLINE void admit(braid_unit *unit, size_t count, row_facts facts, const braid_piece *piece,
                        size_t first_in_piece)
{
    static const braid_value unread = {.is_null = 1};
    braid_source *source = unit->source;
    braid_strand *strand = braid_unit_strand(unit);
    const uint64_t first_sequence = strand->next_sequence, first_row = braid_counter_get(&source->row_count) + 1;
    begin_step(strand,
               (braid_admission){unit, first_sequence, first_row, count, piece, first_in_piece, NULL, facts.stamps,
                                 facts.behind_us},
               source->reads_wall);
    for (size_t i = 0; i < count; i++)
        facts.stamps[i] = (braid_stamp){first_sequence + i, BRAID_NO_TIME, 0};
    for (size_t i = 0; source->reads_row && i < count; i++)
        facts.numbers[i] = braid_integer((int64_t)(first_row + i));
    const braid_value arrival = source->reads_arrival ? braid_integer(arrival_of_rows(unit)) : unread;
    braid_column *hidden = source->columns + source->spec.read_width;
    hidden[0] = (braid_column){source->reads_row ? facts.numbers : &unread, source->reads_row};
    hidden[1] = (braid_column){&arrival, 0};
    choose_timing(strand, count);

    const braid_batch batch = {count, NULL, source->columns, facts.stamps};
    if (BRAID_UNLIKELY(source->tap.rows) && !passes_tap(unit, &batch, 0))
        return;
    braid_counter_set(&source->row_count, first_row - 1 + count);
    if (source->spec.compute)
        compute(unit, &batch);
    else
        admit_computed(unit, &batch, facts.stamps);
    if (BRAID_UNLIKELY(strand->held_bytes || source->batch_rows < BRAID_BATCH_ROWS))
        adapt_batch_rows(source, strand);
    if (BRAID_UNLIKELY(source->spec.idle_timeout_us))
        note_activity(unit);
}

static BRAID_NOINLINE void admit_batch(braid_unit *unit, size_t count, const braid_piece *piece, size_t first_in_piece)
{
    braid_arena *scratch = &braid_unit_strand(unit)->turn.scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    const row_facts facts = {braid_arena_take(scratch, count * sizeof *facts.numbers),
                             braid_arena_take(scratch, count * sizeof *facts.stamps),
                             braid_arena_take(scratch, count * sizeof *facts.behind_us)};
    if (facts.numbers && facts.stamps && facts.behind_us)
        admit(unit, count, facts, piece, first_in_piece);
    else
        braid_unit_fail(unit, BRAID_ERR_NO_MEMORY);
    braid_arena_rewind(scratch, mark);
}

static inline bool admits(const braid_unit *unit)
{
    return !atomic_load_explicit(&unit->failed, memory_order_relaxed) &&
           !atomic_load_explicit(&unit->flow->halted, memory_order_relaxed);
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
    if (BRAID_UNLIKELY(braid_node_watermark(source->nodes) == BRAID_END_OF_TIME)) {
        reject_after_end(source, count);
        return;
    }
    if (count == 1 && admits(source)) {
        braid_value number;
        braid_stamp stamp;
        int64_t behind_us;
        braid_columns_view(source->source->columns, source->source->spec.read_width, rows, 0);
        admit(source, 1, (row_facts){&number, &stamp, &behind_us}, NULL, 0);
        return;
    }
    for (size_t done = 0, taken; done < count && admits(source); done += taken) {
        taken = BRAID_MIN(count - done, source->source->batch_rows);
        braid_columns_view(source->source->columns, source->source->spec.read_width, rows + done * stride, stride);
        admit_batch(source, taken, NULL, 0);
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
        admit_batch(source, taken, piece, first);
    }
}

void braid_admit_malformed(braid_unit *source, const braid_piece *piece)
{
    braid_strand *strand = braid_unit_strand(source);
    if (!admits(source))
        return;
    braid_counter_add(&source->source->row_count, 1);
    braid_step_begin_empty(strand, source);
    strand->admission.piece = piece->line ? piece : NULL;
    if (braid_rejects_add(strand, strand->turn.sequence, BRAID_REJECT_MALFORMED, piece->cause,
                          braid_bytes(piece->raw, piece->raw_length)) != BRAID_OK)
        braid_unit_fail(source, BRAID_ERR_NO_MEMORY);
    braid_strand_settle(strand);
}

static void step_to(braid_unit *source, int64_t watermark_us)
{
    braid_strand *strand = braid_unit_strand(source);
    if (!admits(source) || watermark_us <= source->source->watermark_us)
        return;
    if (source->source->tap.watermark && !passes_tap(source, NULL, watermark_us))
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

void braid_source_resume(braid_unit *unit)
{
    braid_source *source = unit->source;
    if (source->watermark_us == BRAID_END_OF_TIME)
        atomic_store(&source->closed, true);
    if (source->time_kind == BRAID_TIME_OF_ARRIVAL)
        braid_flow_keep_arrival_after(unit->flow, source->watermark_us);
    note_activity(unit);
    move_watermark(unit, source->watermark_us);
}

// A live source that has never had a row keeps up with the streams that wait for it, so that it does not hold a join up
// for ever. It goes no further, since its first rows may be older than the clock.
static int64_t idle_watermark(braid_unit *unit)
{
    const braid_source *source = unit->source;
    const int64_t idle_us = braid_flow_steady_us(unit->flow) - source->active_us,
                  wall_us = braid_flow_wall_us(unit->flow);
    const bool is_capped = source->spec.live && wall_us >= EARLIEST_CLOCK_US;
    const int64_t cap_us = is_capped ? braid_add_clamped(wall_us, -source->spec.delay_us) : BRAID_LAST_TIME_US;
    if (idle_us < source->spec.idle_timeout_us || !atomic_load_explicit(&source->may_idle, memory_order_relaxed))
        return BRAID_NO_TIME;
    if (source->active_watermark_us != BRAID_NO_TIME)
        return BRAID_MIN(braid_add_clamped(source->active_watermark_us, idle_us), cap_us);
    const int64_t awaited_us = is_capped ? braid_node_awaited_watermark(unit->nodes) : BRAID_NO_TIME;
    return BRAID_MIN(awaited_us, cap_us);
}

void braid_admit_tick(braid_unit *source)
{
    const bool by_arrival = source->source->time_kind == BRAID_TIME_OF_ARRIVAL;
    step_to(source, by_arrival ? braid_flow_arrival_us(source->flow) : idle_watermark(source));
}
