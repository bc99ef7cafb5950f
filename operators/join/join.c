// The join as an operator: rows come in, are answered and kept, and leave when nothing more can match them.
#include "inside.h"

static void note_sharing(braid_join *join)
{
    join->store.shared = join->fork.straggler_count || (join->outbox.count && join->emits_bytes);
}

static void recycle(braid_join *join)
{
    if (BRAID_UNLIKELY(join->fork.straggler_count))
        braid_fork_settled(&join->fork);
    note_sharing(join);
    if (BRAID_UNLIKELY(join->store.retired.count) && !join->store.shared)
        braid_join_store_recycle(&join->store);
}

static braid_status evict(braid_join *join, braid_stored *row)
{
    BRAID_TRY(braid_join_store_unindex(&join->store, join->plan, row));
    return BRAID_LIKELY(!join->race) ? braid_join_store_release(&join->store, row) : braid_race_remove(join, row);
}

// A row is answered before it is added, since it does not meet its own input: keeping it is then no part of its
// latency.
static inline braid_status take_row(braid_join *join, size_t input, const braid_batch *batch, size_t i)
{
    const braid_join_plan *plan = join->plan;
    const size_t at = braid_batch_at(batch, i);
    const braid_stamp *stamp = &batch->stamps[at];
    if (BRAID_UNLIKELY(stamp->flags & BRAID_ROW_LATE))
        return braid_step_reject_late(join->step, stamp);
    if (BRAID_UNLIKELY(stamp->time_us == BRAID_NO_TIME && plan->has_range))
        return join->step->reject(join->step, stamp, BRAID_REJECT_MALFORMED, "it has no time, which a RANGE needs");
    braid_stored *row, *pushed_out;
    braid_eval eval = braid_step_eval(join->step, NULL);
    braid_columns_gather(batch->columns, plan->sides[input].spec->schema.count, at, join->arriving);
    const braid_status status =
        braid_join_store_prepare(&join->store, plan, input, join->arriving, stamp->time_us, &eval, &row);
    if (BRAID_UNLIKELY(status != BRAID_OK))
        return status == BRAID_ERR_DATA ? braid_step_reject_failed(join->step, stamp) : status;

    join->stamp = *stamp;
    if (row->listing == BRAID_INDEXED)
        BRAID_TRY(join->has_choice ? braid_join_choice_answer(join, row) : braid_mjoin_answer(join, row));
    if (i + 1 == batch->count)
        BRAID_TRY(braid_outbox_flush(&join->outbox, join->step));
    note_sharing(join);
    BRAID_TRY(braid_join_store_add(&join->store, plan, row, &pushed_out));
    return pushed_out ? evict(join, pushed_out) : BRAID_OK;
}

static BRAID_FLATTEN braid_status process(braid_operator *self, size_t input, const braid_batch *batch,
                                          braid_step *step)
{
    braid_join *join = (braid_join *)self;
    braid_arena *scratch = &step->turn->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    braid_status status = BRAID_OK;
    join->step = step;
    join->eval.scratch = scratch;
    for (size_t i = 0; i < batch->count && status == BRAID_OK; i++) {
        status = take_row(join, input, batch, i);
        braid_arena_rewind(scratch, mark);
    }
    join->rows_since_eviction += batch->count;
    if (status == BRAID_OK)
        status = braid_outbox_flush(&join->outbox, step);
    recycle(join);
    return status;
}

// The earliest time of an input's rows that a row still to come can match.
static int64_t horizon(const braid_join_plan *plan, size_t input, const int64_t *watermarks)
{
    int64_t horizon_us = BRAID_END_OF_TIME;
    for (size_t other = 0; other < plan->count; other++) {
        const int64_t after_us = braid_join_after(plan, input, other);
        if (other == input || watermarks[other] == BRAID_END_OF_TIME)
            continue;
        if (after_us == BRAID_UNBOUNDED || watermarks[other] == BRAID_NO_TIME)
            return BRAID_NO_TIME;
        horizon_us = BRAID_MIN(horizon_us, braid_add_clamped(watermarks[other], -after_us));
    }
    return horizon_us;
}

static braid_status emit_unmatched(braid_join *join, const braid_stored *row, braid_step *step)
{
    const braid_join_spec *spec = &join->plan->spec;
    braid_value *out = braid_outbox_row(&join->outbox);
    for (size_t i = 0; i < spec->column_count; i++)
        out[i] = spec->columns[i].input == row->input ? row->values[spec->columns[i].index] : braid_null();
    BRAID_TRY(braid_outbox_commit(&join->outbox, (braid_stamp){step->turn->sequence, row->time_us, 0}, step));
    note_sharing(join);
    return BRAID_OK;
}

// A row that is still kept may yet come out unmatched, with its own time, so the watermark must not pass it.
// With no `step`, none comes out.
static braid_status expire(braid_join *join, size_t input, int64_t horizon_us, int64_t *passed, braid_step *step)
{
    const bool preserved = step && join->plan->sides[input].spec->preserved;
    braid_agenda *window = &join->store.windows[input].by_time;
    const braid_appointment *first = braid_agenda_first(window);
    for (; first && first->time_us < horizon_us; first = braid_agenda_first(window)) {
        braid_stored *row = braid_agenda_pop(window);
        if (preserved && !row->matched)
            BRAID_TRY(emit_unmatched(join, row, step));
        BRAID_TRY(evict(join, row));
    }
    if (preserved && first)
        *passed = BRAID_MIN(*passed, first->time_us);
    return BRAID_OK;
}

// An inner join's results do not depend on when rows leave, so it looks at its windows only every few rows.
static braid_status advance(braid_operator *self, const int64_t *watermarks, int64_t *passed, braid_step *step)
{
    braid_join *join = (braid_join *)self;
    const braid_join_plan *plan = join->plan;
    memcpy(join->watermarks, watermarks, sizeof join->watermarks);
    if (!plan->is_outer && join->rows_since_eviction < 4 * plan->count)
        return BRAID_OK;
    join->rows_since_eviction = 0;
    for (size_t input = 0; input < plan->count; input++)
        BRAID_TRY(expire(join, input, horizon(plan, input, watermarks), passed, step));
    BRAID_TRY(braid_outbox_flush(&join->outbox, step));
    recycle(join);
    return BRAID_OK;
}

static braid_status save(braid_operator *self, braid_buffer *out)
{
    const braid_join *join = (braid_join *)self;
    return braid_join_store_save(&join->store, join->plan, out);
}

static braid_status restore(braid_operator *self, braid_snapshot *in, braid_turn *turn)
{
    braid_join *join = (braid_join *)self;
    braid_eval eval = braid_step_eval(&(braid_step){.turn = turn}, NULL);
    return braid_join_store_restore(&join->store, join->plan, in, &eval);
}

// Stop all that reads the store from other threads. Trees are only derived from it, and are built again when needed.
static void quieten(braid_join *join)
{
    braid_fork_settle(&join->fork);
    join->outbox.count = 0;
    recycle(join);
    braid_race_halt(join);
}

static bool adopt(braid_operator *self, braid_operator *old)
{
    braid_join *join = (braid_join *)self, *before = (braid_join *)old;
    const bool sorts_alike = braid_join_sorting(join->plan) == braid_join_sorting(before->plan);
    if (braid_join_layout(join->plan) != braid_join_layout(before->plan))
        return false;
    quieten(before);
    const braid_join_store empty = join->store;
    join->store = before->store;
    join->store.edition += !sorts_alike;
    before->store = empty;
    braid_join_choice_follow(join, before);
    return true;
}

// An inner join keeps some rows past their time, which an outer one must not report as unmatched.
static braid_status inherit(braid_operator *self, braid_operator *old, const braid_transfer *transfers,
                            braid_turn *turn)
{
    braid_join *join = (braid_join *)self, *before = (braid_join *)old;
    braid_eval eval = braid_step_eval(&(braid_step){.turn = turn}, NULL);
    quieten(before);
    braid_race_stop(before);
    int64_t passed = BRAID_END_OF_TIME;
    for (size_t input = 0; join->plan->is_outer && !before->plan->is_outer && input < 2; input++)
        BRAID_TRY(expire(before, input, horizon(before->plan, input, before->watermarks), &passed, NULL));
    return braid_join_store_inherit(&join->store, join->plan, &before->store, transfers, &eval);
}

uint64_t braid_join_kinship(const braid_operator *op, uint64_t lineage)
{
    return braid_join_meaning(((const braid_join *)op)->plan, op->cargo, lineage);
}

static void fini(braid_operator *self)
{
    braid_join *join = (braid_join *)self;
    quieten(join);
    braid_race_stop(join);
    braid_join_store_fini(&join->store, join->plan);
}

static uint64_t count_forks(const braid_operator *op)
{
    return braid_counter_get(&((const braid_join *)op)->fork.forks);
}

static const braid_operator_class join_class = {.name = "Join",
                                                .process = process,
                                                .advance = advance,
                                                .save = save,
                                                .restore = restore,
                                                .adopt = adopt,
                                                .inherit = inherit,
                                                .count_forks = count_forks,
                                                .describe = braid_join_describe,
                                                .fini = fini};

static bool make_records(braid_join *join, braid_arena *arena)
{
    const size_t count = join->plan->count;
    braid_probe_record *records = braid_arena_lines(arena, count * count * sizeof *records);
    uint8_t *order = braid_arena_lines(arena, count * count);
    join->routes = BRAID_ARENA_NEW(arena, braid_route_record, count);
    if (!records || !order || !join->routes)
        return false;
    for (size_t i = 0; i < count * count; i++) {
        records[i].pass = 1;
        order[i] = (uint8_t)(i % count);
    }
    for (size_t i = 0; i < count; i++)
        join->routes[i] = (braid_route_record){records + i * count, order + i * count};
    return true;
}

static braid_status prepare(braid_join *join, const braid_site *site)
{
    const braid_join_plan *plan = join->plan;
    const braid_join_spec *spec = &plan->spec;
    size_t widest = 0;
    for (size_t i = 0; i < plan->count; i++) {
        widest = BRAID_MAX(widest, plan->sides[i].width);
        join->op.reads_time |= plan->sides[i].bounded_with != 0;
    }
    for (size_t i = 0; i < spec->column_count; i++)
        join->emits_bytes |=
            braid_type_has_bytes(spec->inputs[spec->columns[i].input].schema.fields[spec->columns[i].index].type);
    join->eval.rows = join->rows;
    join->watermarks[0] = join->watermarks[1] = BRAID_NO_TIME;
    join->arriving = braid_arena_lines(site->arena, widest * sizeof *join->arriving);
    if (!join->arriving || !make_records(join, site->arena))
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_outbox_init(&join->outbox, site->arena, spec->column_count));
    BRAID_TRY(braid_fork_init(&join->fork, site->arena, site->scheduler, site->parallel));
    join->always_forks = join->fork.scheduler && site->parallel == BRAID_PARALLEL_ALWAYS && plan->count > 2;
    braid_join_choice_init(join);
    return braid_join_store_init(&join->store, plan, site->memory);
}

braid_status braid_join_new(const braid_site *site, const braid_join_spec *spec, braid_operator **out)
{
    const braid_join_plan *plan = braid_join_plan_new(site->arena, spec);
    braid_join *join = plan ? braid_arena_lines(site->arena, sizeof *join) : NULL;
    if (!join)
        return BRAID_ERR_NO_MEMORY;
    join->plan = plan;
    join->op = (braid_operator){.class = &join_class,
                                .width = spec->column_count,
                                .fingerprint = braid_join_meaning(plan, NULL, site->lineage),
                                .grain_us = plan->is_outer,
                                .reads_clock = braid_expr_reads_clock(spec->condition)};
    const braid_status status = prepare(join, site);
    if (status == BRAID_OK)
        *out = &join->op;
    else
        braid_join_store_fini(&join->store, plan);
    return status;
}
