#include "../rowwise.h"
#include "../shape.h"
#include "register.h"

/// Steps are numbered from the epoch. Those before `open` are complete, and the correlator has had those from `first`.
typedef struct {
    int64_t first, last; ///< Of the earliest and the latest row. `first` is the greater until there is one.
    int64_t open;
} timeline;

typedef struct {
    braid_operator op;
    braid_series_spec spec;
    braid_crew *crew;
    braid_outbox outbox;
    braid_track **column_tracks;   ///< Kept only if each row is a step, since series then never go.
    int64_t row_step, row_step_us; ///< The last row's, and when it starts.

    braid_register known;
    timeline steps;
} series_operator;

// ---- Windows --------------------------------------------------------------------------------------------------------

static void share(void *crew, braid_item_runner *run, void *job, size_t count)
{
    braid_crew_run(crew, run, job, count);
}

static braid_hands hands_of(const series_operator *self)
{
    return (braid_hands){share, self->crew, braid_crew_hands(self->crew)};
}

typedef struct {
    int64_t end;
    braid_stamp stamp;
} window;

static braid_value *begin_row(series_operator *self, const window *ended)
{
    if (!self->outbox.count)
        braid_crew_make_way();
    braid_value *row = braid_outbox_row(&self->outbox);
    row[BRAID_PAIR_END] = braid_integer(ended->end);
    row[BRAID_PAIR_TIME] = ended->stamp.time_us == BRAID_NO_TIME ? braid_null() : braid_integer(ended->stamp.time_us);
    return row;
}

static braid_status emit_pairs(series_operator *self, const window *ended, braid_step *step)
{
    const braid_register *known = &self->known;
    braid_pairs pairs;
    BRAID_TRY(
        braid_correlator_pairs(known->correlator, hands_of(self), known->order.items, self->spec.threshold, &pairs));
    for (size_t i = 0; i < pairs.count; i++) {
        braid_value *row = begin_row(self, ended);
        row[BRAID_PAIR_A] = braid_track_name(known->running.items[pairs.items[i].a]);
        row[BRAID_PAIR_B] = braid_track_name(known->running.items[pairs.items[i].b]);
        row[BRAID_PAIR_R] = braid_real(pairs.items[i].r);
        BRAID_TRY(braid_outbox_commit(&self->outbox, ended->stamp, step));
    }
    return BRAID_OK;
}

static braid_status emit_summaries(series_operator *self, const window *ended, braid_step *step)
{
    for (size_t i = 0; i < self->known.running.count; i++) {
        const braid_track *track = self->known.running.items[i];
        const braid_summary *summary = braid_correlator_summary(self->known.correlator, track->slot);
        if (!summary)
            continue;
        braid_value *row = begin_row(self, ended);
        row[BRAID_SUMMARY_SERIES] = braid_track_name(track);
        row[BRAID_SUMMARY_MEAN] = braid_real(summary->mean);
        row[BRAID_SUMMARY_VARIANCE] = braid_real(summary->variance);
        row[BRAID_SUMMARY_TREND] = braid_real(summary->trend);
        BRAID_TRY(braid_outbox_commit(&self->outbox, ended->stamp, step));
    }
    return BRAID_OK;
}

// The rows are flushed at once, since the next step may free the names in them.
static braid_status take_step(series_operator *self, window ended, braid_step *step)
{
    braid_register_fill_row(&self->known, self->spec.max_gap, !self->spec.step_us);
    if (!braid_correlator_step(self->known.correlator, hands_of(self)))
        return BRAID_OK;
    BRAID_TRY(braid_register_sort(&self->known));
    BRAID_TRY((self->spec.correlation.summarizes ? emit_summaries : emit_pairs)(self, &ended, step));
    return braid_outbox_flush(&self->outbox, step);
}

// ---- Rows -----------------------------------------------------------------------------------------------------------

// NaN if it is no value.
static double point_of(braid_type type, braid_value value)
{
    const double real = type == BRAID_TYPE_BIGINT ? (double)value.integer : value.real;
    return !value.is_null && fabs(real) <= BRAID_LARGEST_POINT ? real : NAN;
}

static double column_point(const braid_series_column *column, const braid_eval *eval)
{
    return point_of(column->field.type, braid_column_get(&eval->columns[column->at], eval->at));
}

static braid_status take_row_as_step(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    series_operator *self = (series_operator *)op;
    if (stamp->flags & BRAID_ROW_LATE)
        return braid_step_reject_late(step, stamp);
    for (size_t i = 0; i < self->spec.column_count; i++) {
        const double point = column_point(&self->spec.columns[i], eval);
        braid_track **track = &self->column_tracks[i];
        if (isnan(point))
            continue;
        if (!*track && !(*track = braid_register_find(&self->known, braid_string(self->spec.columns[i].field.name))))
            return BRAID_ERR_NO_MEMORY;
        BRAID_TRY(braid_register_count(&self->known, *track, (braid_mean){point, 0, 1}));
    }
    return take_step(self, (window){(int64_t)braid_correlator_steps(self->known.correlator) + 1, *stamp}, step);
}

static braid_status hold(series_operator *self, braid_value name, double point)
{
    self->steps.first = BRAID_MIN(self->steps.first, self->row_step);
    self->steps.last = BRAID_MAX(self->steps.last, self->row_step);
    if (isnan(point))
        return BRAID_OK;
    braid_track *track = braid_register_find(&self->known, name);
    return track ? braid_register_hold(&self->known, track, self->row_step, point) : BRAID_ERR_NO_MEMORY;
}

static braid_status hold_wide_row(series_operator *self, const braid_eval *eval)
{
    for (const braid_series_column *column = self->spec.columns; column < self->spec.columns + self->spec.column_count;
         column++)
        BRAID_TRY(hold(self, braid_string(column->field.name), column_point(column, eval)));
    return BRAID_OK;
}

static braid_status hold_long_row(series_operator *self, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    const braid_value name = braid_expr_evaluate(self->spec.series, eval);
    const braid_value value = braid_failed(name) ? name : braid_expr_evaluate(self->spec.value, eval);
    if (braid_failed(value))
        return braid_step_reject_failed(step, stamp);
    if (name.is_null && !value.is_null)
        return step->reject(step, stamp, BRAID_REJECT_MALFORMED, "it has a value, but its series is NULL");
    return hold(self, name, point_of(BRAID_TYPE_DOUBLE, value));
}

static int64_t step_at(const series_operator *self, int64_t time_us)
{
    return braid_floor_divide(time_us, self->spec.step_us);
}

// The last step whose end is a TIMESTAMP.
static int64_t last_possible_step(const series_operator *self)
{
    return step_at(self, BRAID_LAST_TIME_US) - 1;
}

static braid_status take_timed_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    series_operator *self = (series_operator *)op;
    if (stamp->time_us == BRAID_NO_TIME)
        return step->reject(step, stamp, BRAID_REJECT_MALFORMED, "it has no time, and so no step");
    if ((uint64_t)stamp->time_us - (uint64_t)self->row_step_us >= (uint64_t)self->spec.step_us) {
        if (stamp->time_us < BRAID_FIRST_TIME_US || step_at(self, stamp->time_us) > last_possible_step(self))
            return step->reject(step, stamp, BRAID_REJECT_ERROR, "its step reaches outside the years 1 to 9999");
        self->row_step = step_at(self, stamp->time_us);
        self->row_step_us = self->row_step * self->spec.step_us;
    }
    if (self->spec.watermarked && (stamp->flags & BRAID_ROW_LATE || self->row_step < self->steps.open))
        return braid_step_reject_late(step, stamp);
    return self->spec.series ? hold_long_row(self, eval, stamp, step) : hold_wide_row(self, eval);
}

static braid_status process(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    if (((series_operator *)op)->spec.step_us)
        return braid_rowwise_process(op, batch, step, NULL, take_timed_row);
    return braid_rowwise_process(op, batch, step, NULL, take_row_as_step);
}

// ---- Time -----------------------------------------------------------------------------------------------------------

// Steps in which no series runs go by at once, however many they are.
static braid_status complete_steps(series_operator *self, int64_t until, braid_step *step)
{
    for (int64_t number = BRAID_MAX(self->steps.open, self->steps.first); number < until;) {
        const int64_t next = BRAID_MIN(braid_register_next_step(&self->known), until);
        if (!self->known.running.count && next > number) {
            braid_correlator_skip(self->known.correlator, (uint64_t)(next - number));
            number = next;
            continue;
        }
        BRAID_TRY(braid_register_release(&self->known, number));
        const int64_t end_us = ++number * self->spec.step_us;
        BRAID_TRY(take_step(self, (window){end_us, {step->turn->sequence, end_us - 1, 0}}, step));
    }
    self->steps.open = BRAID_MAX(self->steps.open, until);
    return BRAID_OK;
}

static braid_status advance(braid_operator *op, const int64_t *watermarks, int64_t *passed, braid_step *step)
{
    series_operator *self = (series_operator *)op;
    if (!self->spec.step_us)
        return BRAID_OK;
    if (watermarks[0] == BRAID_END_OF_TIME)
        return complete_steps(self, self->steps.last + 1, step);
    if (!self->spec.watermarked || watermarks[0] < BRAID_FIRST_TIME_US) {
        *passed = BRAID_NO_TIME;
        return BRAID_OK;
    }
    const int64_t until = BRAID_MIN(step_at(self, watermarks[0]), last_possible_step(self) + 1);
    *passed = until * self->spec.step_us;
    return complete_steps(self, until, step);
}

// ---- State ----------------------------------------------------------------------------------------------------------

static const timeline no_steps = {INT64_MAX, INT64_MIN, INT64_MIN};

static braid_status save(braid_operator *op, braid_buffer *out)
{
    const series_operator *self = (series_operator *)op;
    const uint64_t words[] = {(uint64_t)self->steps.first, (uint64_t)self->steps.last, (uint64_t)self->steps.open};
    braid_save_words(out, words, BRAID_COUNT(words));
    braid_register_save(&self->known, out);
    return braid_buffer_status(out);
}

static bool is_possible(const series_operator *self, timeline steps)
{
    if (steps.first == no_steps.first && steps.last == no_steps.last)
        return true;
    return self->spec.step_us && step_at(self, BRAID_FIRST_TIME_US) <= steps.first && steps.first <= steps.last &&
           steps.last <= last_possible_step(self);
}

static braid_status restore(braid_operator *op, braid_snapshot *in, BRAID_UNUSED braid_turn *turn)
{
    series_operator *self = (series_operator *)op;
    self->steps.first = (int64_t)braid_load_word(in);
    self->steps.last = (int64_t)braid_load_word(in);
    self->steps.open = (int64_t)braid_load_word(in);
    if (!is_possible(self, self->steps))
        return BRAID_ERR_DATA;
    return braid_register_restore(&self->known, in, BRAID_MAX(self->steps.open, self->steps.first));
}

static bool adopt(braid_operator *op, braid_operator *old_op)
{
    series_operator *self = (series_operator *)op, *old = (series_operator *)old_op;
    if (self->known.memory != old->known.memory)
        return false;
    const braid_register empty = self->known;
    self->known = old->known;
    self->steps = old->steps;
    old->known = empty;
    return true;
}

static void describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    static const char *const ways[] = {
        [BRAID_CORRELATE_EXACT] = "keeps each series' window",
        [BRAID_CORRELATE_DFT] = "keeps each basic window's sums and DFT coefficients",
        [BRAID_CORRELATE_HIERARCHY] = "keeps three summaries for each doubling of the window",
    };
    const series_operator *self = (const series_operator *)op;
    const braid_series_spec *spec = &self->spec;
    const char *closer = spec->watermarked ? "the watermark completes steps" : "the end of input completes steps";
    braid_buffer_print(out, "%s; %s\n", spec->step_us ? closer : "each row is a step", ways[spec->correlation.method]);
    if (!analyze)
        return;
    const braid_correlator_figures figures = braid_correlator_figures_of(self->known.correlator);
    braid_buffer_print(out, "series: %zu, steps: %llu, readings waiting: %zu\n", self->known.running.count,
                       (unsigned long long)braid_correlator_steps(self->known.correlator),
                       braid_agenda_count(&self->known.waiting));
    if (!spec->correlation.summarizes)
        braid_buffer_print(out, "windows: %llu, of which dense: %llu, candidates: %llu, pairs: %llu\n",
                           (unsigned long long)figures.windows, (unsigned long long)figures.dense_windows,
                           (unsigned long long)figures.candidates, (unsigned long long)figures.pairs);
}

static void fini(braid_operator *op)
{
    braid_register_fini(&((series_operator *)op)->known);
}

static const braid_operator_class series_class = {.name = "series",
                                                  .process = process,
                                                  .advance = advance,
                                                  .save = save,
                                                  .restore = restore,
                                                  .adopt = adopt,
                                                  .describe = describe,
                                                  .fini = fini};

uint64_t braid_series_hash(uint64_t seed, const braid_series_spec *spec)
{
    const braid_correlation *correlation = &spec->correlation;
    const uint64_t words[] = {correlation->method, correlation->points,     correlation->every, correlation->summarizes,
                              spec->max_gap,       (uint64_t)spec->step_us, spec->watermarked};
    return braid_hash_bytes(seed, (const char *)words, sizeof words);
}

braid_status braid_series_new(const braid_site *site, const braid_series_spec *spec, braid_operator **out)
{
    series_operator *self = BRAID_ARENA_NEW(site->arena, series_operator, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    *self = (series_operator){
        .op = {.class = &series_class,
               .width = spec->correlation.summarizes ? BRAID_SUMMARY_WIDTH : (size_t)BRAID_PAIR_WIDTH,
               .fingerprint = braid_operator_fingerprint(&series_class, braid_series_hash(site->lineage, spec)),
               .grain_us = spec->watermarked ? spec->step_us : 0,
               .reads_time = true,
               .reads_clock = braid_expr_reads_clock(spec->series) || braid_expr_reads_clock(spec->value),
               .holds_results = spec->step_us != 0},
        .spec = *spec,
        .crew = braid_crew_new(site->arena, site->scheduler, site->parallel),
        .column_tracks = BRAID_ARENA_NEW(site->arena, braid_track *, spec->column_count),
        .row_step_us = INT64_MIN,
        .steps = no_steps};
    if (!self->crew || !self->column_tracks)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, self->op.width));
    BRAID_TRY(braid_register_init(&self->known, site->memory, &spec->correlation));
    *out = &self->op;
    return BRAID_OK;
}
