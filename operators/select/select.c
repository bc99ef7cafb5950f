#include "inside.h"

// A batch's results are emitted early once their bytes pass this, so that wide rows do not pile up.
enum { EMIT_BYTES = 1 << 20 };

// The output columns of a batch whose computed values lie `stride` apart. Plain columns are passed on as they are.
static const braid_column *view_output(const braid_select *select, const braid_batch *batch,
                                       const braid_value *computed, size_t stride, braid_column *columns)
{
    if (!select->spec.columns)
        return batch->columns;
    for (size_t i = 0; i < select->spec.column_count; i++) {
        const int32_t place = select->places[i];
        columns[i] = place >= 0 ? batch->columns[place] : (braid_column){computed++, stride};
    }
    return columns;
}

static BRAID_NOINLINE braid_value evaluate_with_forks(braid_select *select, const braid_batch *row, braid_step *step,
                                                      braid_eval *eval, braid_value *computed)
{
    braid_ahead *own = select->ahead ? NULL : select->own_ahead;
    if (own)
        braid_ahead_begin_row(own, row, step->turn);
    eval->user = select;
    const bool watched = select->ahead && braid_ahead_is_watching(select->ahead);
    const braid_value verdict = braid_formula_evaluate(watched ? &select->marked : &select->plain, eval, computed);
    if (own)
        braid_ahead_end(own);
    return verdict;
}

static braid_status process_row(braid_select *select, const braid_formula *formula, const braid_batch *row,
                                braid_step *step)
{
    braid_eval eval = braid_step_eval(step, row->columns);
    eval.at = braid_batch_at(row, 0);
    const size_t count = select->plain.computed_count;
    braid_value *computed = braid_arena_take(eval.scratch, (count + select->spec.column_count) * sizeof *computed);
    if (!computed)
        return BRAID_ERR_NO_MEMORY;
    const bool may_fork = select->ahead || (select->own_ahead && !braid_ahead_skips_row(select->own_ahead, step->turn));
    const braid_value verdict = may_fork ? evaluate_with_forks(select, row, step, &eval, computed)
                                         : braid_formula_evaluate(formula, &eval, computed);
    if (!braid_is_true(verdict))
        return braid_failed(verdict) ? braid_step_reject_failed(step, &row->stamps[eval.at]) : BRAID_OK;
    braid_batch out = *row;
    out.columns = view_output(select, row, computed, 0, (braid_column *)(void *)(computed + count));
    return step->emit(step, &out);
}

// One batch on its way through.
typedef struct {
    const braid_select *select;
    braid_step *step;
    braid_eval eval;
    braid_formula formula; // What is left to evaluate for each row.
    braid_value *computed; // By position.
    uint16_t *kept;
    braid_batch out;
    size_t bytes;
    braid_arena_mark start;
} passage;

static braid_status emit_kept(passage *pass)
{
    const braid_status status = braid_step_emit(pass->step, &pass->out);
    braid_arena_rewind(pass->eval.scratch, pass->start);
    pass->out.count = pass->bytes = 0;
    return status;
}

// `kept` may be the batch's own selection, since a row is written there only after it has been read.
static braid_status pass_rows(passage *pass, const braid_batch *batch, size_t first, size_t end, braid_spread *spread)
{
    const size_t width = pass->formula.computed_count;
    for (size_t i = first; i < end; i++) {
        const size_t at = pass->eval.at = braid_batch_at(batch, i);
        const braid_arena_mark mark = braid_arena_here(pass->eval.scratch);
        braid_value *computed = pass->computed + at * width;
        braid_value verdict = spread ? braid_spread_fetch(spread, i, computed) : braid_failure();
        if (braid_failed(verdict))
            verdict = braid_formula_evaluate(&pass->formula, &pass->eval, computed);
        if (!braid_is_true(verdict)) {
            braid_arena_rewind(pass->eval.scratch, mark);
            if (braid_failed(verdict))
                BRAID_TRY(braid_step_reject_failed(pass->step, &batch->stamps[at]));
            continue;
        }
        pass->kept[pass->out.count++] = (uint16_t)at;
        pass->bytes += braid_row_size(computed, width);
        if (pass->bytes > EMIT_BYTES)
            BRAID_TRY(emit_kept(pass));
    }
    return BRAID_OK;
}

static braid_status pass_on_several_cores(passage *pass, const braid_batch *batch)
{
    braid_spread *spread = pass->select->spread;
    const size_t own = braid_spread_begin(spread, batch);
    int64_t since_ns = braid_steady_clock_ns();
    braid_status status = pass_rows(pass, batch, 0, own, NULL);
    braid_spread_learn(spread, own, braid_lap_ns(&since_ns));
    if (status == BRAID_OK)
        status = pass_rows(pass, batch, own, batch->count, spread);
    if (status == BRAID_OK)
        status = emit_kept(pass);
    braid_spread_end(spread);
    return status;
}

static braid_status pass_on_this_core(passage *pass, const braid_batch *batch)
{
    braid_batch left = *batch;
    if (pass->formula.condition && pass->select->pure) {
        bool any_failed = false;
        left.count = braid_expr_select(pass->formula.condition, batch, &pass->eval, pass->kept, &any_failed);
        left.selection = pass->kept;
        pass->formula.condition = any_failed ? pass->formula.condition : NULL;
    }
    if (pass->formula.condition || pass->formula.computed_count) {
        BRAID_TRY(pass_rows(pass, &left, 0, left.count, NULL));
    } else {
        pass->out.count = left.count;
        pass->out.selection = left.selection;
    }
    return emit_kept(pass);
}

static BRAID_NOINLINE braid_status process_batch(braid_select *select, const braid_formula *formula,
                                                 const braid_batch *batch, braid_step *step)
{
    braid_arena *scratch = &step->turn->scratch;
    const size_t width = select->plain.computed_count;
    braid_value *computed = braid_arena_take(scratch, braid_batch_extent(batch) * width * sizeof *computed);
    braid_column *columns = braid_arena_take(scratch, select->spec.column_count * sizeof *columns);
    uint16_t *kept = braid_arena_take(scratch, batch->count * sizeof *kept);
    if (!computed || !columns || !kept)
        return BRAID_ERR_NO_MEMORY;
    passage pass = {.select = select,
                    .step = step,
                    .eval = braid_step_eval(step, batch->columns),
                    .formula = *formula,
                    .computed = computed,
                    .kept = kept,
                    .out = {0, kept, view_output(select, batch, computed, width, columns), batch->stamps},
                    .start = braid_arena_here(scratch)};
    return select->spread ? pass_on_several_cores(&pass, batch) : pass_on_this_core(&pass, batch);
}

static braid_status process(braid_operator *self, size_t input, const braid_batch *batch, braid_step *step)
{
    braid_select *select = (braid_select *)self;
    if (batch->count > 1 && select->own_ahead && braid_ahead_wants_single_rows(select->own_ahead)) {
        for (size_t i = 0; i < batch->count; i++) {
            const braid_batch row = braid_batch_slice(batch, i, 1);
            BRAID_TRY(process(self, input, &row, step));
        }
        return BRAID_OK;
    }
    const braid_arena_mark mark = braid_arena_here(&step->turn->scratch);
    const braid_formula *formula = input == BRAID_INPUT_MET ? &select->met : &select->plain;
    const braid_status status =
        batch->count == 1 ? process_row(select, formula, batch, step) : process_batch(select, formula, batch, step);
    braid_arena_rewind(&step->turn->scratch, mark);
    return status;
}

static void describe(const braid_operator *self, bool analyze, braid_buffer *out)
{
    const braid_select *select = (const braid_select *)self;
    if (select->own_ahead)
        braid_ahead_describe(select->own_ahead, analyze, out);
    if (select->spread && analyze)
        braid_spread_describe(select->spread, out);
}

static void fini(braid_operator *self)
{
    braid_select *select = (braid_select *)self;
    if (select->own_ahead)
        braid_ahead_fini(select->own_ahead);
    if (select->spread)
        braid_spread_fini(select->spread);
}

static uint64_t count_forks(const braid_operator *op)
{
    const braid_select *select = (const braid_select *)op;
    return (select->own_ahead ? braid_ahead_count_forks(select->own_ahead) : 0) +
           (select->spread ? braid_spread_count_forks(select->spread) : 0);
}

static const braid_operator_class select_class = {
    .name = "Select", .process = process, .count_forks = count_forks, .describe = describe, .fini = fini};

bool braid_select_may_fork(const braid_operator *op)
{
    return op->class == &select_class && ((const braid_select *)op)->branches.count;
}

static bool prepare_forks(braid_select *select, braid_arena *arena)
{
    braid_operator *self = &select->op;
    if (!select->scheduler || braid_scheduler_seats(select->scheduler) < 2 || select->parallel == BRAID_PARALLEL_NEVER)
        return true;
    if (!braid_select_find_branches(select, arena))
        return false;
    if (select->branches.count > 1)
        select->own_ahead = braid_ahead_new(arena, &self, 1);
    if (select->branches.count && select->pure)
        select->spread = braid_spread_new(arena, select);
    return (select->own_ahead || select->branches.count < 2) &&
           (select->spread || !select->branches.count || !select->pure);
}

braid_status braid_select_new(const braid_site *site, const braid_select_spec *spec, braid_operator **out)
{
    braid_select *select = braid_arena_lines(site->arena, sizeof *select + spec->column_count * sizeof *select->places);
    const braid_expr **computed = BRAID_ARENA_NEW(site->arena, const braid_expr *, spec->column_count);
    if (!select || !computed)
        return BRAID_ERR_NO_MEMORY;
    *select =
        (braid_select){.op = {.class = &select_class, .width = spec->columns ? spec->column_count : spec->input_width},
                       .spec = *spec,
                       .plain = {spec->condition, computed, 0},
                       .scheduler = site->scheduler,
                       .parallel = site->parallel};
    uint32_t traits = spec->condition ? spec->condition->traits : 0;
    for (size_t i = 0; spec->columns && i < spec->column_count; i++) {
        traits |= spec->columns[i]->traits;
        select->places[i] = spec->columns[i]->kind == BRAID_EXPR_COLUMN ? (int32_t)spec->columns[i]->index : -1;
        if (select->places[i] < 0)
            computed[select->plain.computed_count++] = spec->columns[i];
    }
    select->met = (braid_formula){NULL, computed, select->plain.computed_count};
    select->op.filter = spec->condition;
    select->pure = !(traits & BRAID_EXPR_IMPURE);
    select->op.reads_clock = traits & BRAID_EXPR_READS_CLOCK;
    if (!prepare_forks(select, site->arena))
        return BRAID_ERR_NO_MEMORY;
    *out = &select->op;
    return BRAID_OK;
}
