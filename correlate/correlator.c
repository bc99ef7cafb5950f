// Series and their steps, whatever the method.
#include "search.h"

#include <assert.h>
#include <endian.h>

enum { SERIES_PER_ITEM = 64, SERIES_COST_NS = 200, WORTH_SHARING_NS = 30 * 1000 };
enum { SERIES_PER_LINE = BRAID_CACHE_LINE / sizeof(double) };

void braid_hands_run(braid_hands hands, braid_item_runner *run, void *job, size_t count, double cost_ns)
{
    if (hands.count > 1 && count > 1 && cost_ns > WORTH_SHARING_NS) {
        hands.share(hands.user, run, job, count);
        return;
    }
    for (size_t item = 0; item < count; item++)
        run(job, item, 0);
}

static const braid_correlation_class *class_of(const braid_correlation *correlation)
{
    if (correlation->method == BRAID_CORRELATE_EXACT)
        return &braid_exact_class;
    return correlation->method == BRAID_CORRELATE_DFT ? &braid_dft_class : &braid_hierarchy_class;
}

static const braid_correlation_kernel *choose_kernel(BRAID_UNUSED braid_vectors widest)
{
#ifdef __x86_64__
    if (widest == BRAID_VECTORS_512 && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni"))
        return &braid_correlation_kernel_512;
    if (widest != BRAID_VECTORS_128 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &braid_correlation_kernel_256;
#endif
    return &braid_correlation_kernel_128;
}

braid_correlator *braid_correlator_new(braid_memory *memory, const braid_correlation *correlation)
{
    braid_correlator *self = BRAID_NEW(memory, braid_correlator, 1);
    if (!self)
        return NULL;
    *self = (braid_correlator){.spec = *correlation,
                               .memory = memory,
                               .class = class_of(correlation),
                               .kernel = choose_kernel(correlation->vectors),
                               .doubt = 128 * FLOAT_ROUNDING};
    self->sizes = self->class->measure(correlation);
    self->shared = braid_allocate_lines(memory, self->sizes.shared);
    self->search = BRAID_NEW(memory, braid_search, 1);
    if (!self->shared || !self->search) {
        braid_correlator_free(self);
        return NULL;
    }
    self->search->correlator = self;
    self->class->init(self);
    return self;
}

void braid_correlator_free(braid_correlator *self)
{
    if (!self)
        return;
    for (size_t slot = 0; slot < self->series.count; slot++)
        braid_free(self->series.items[slot].state);
    braid_search_free(self->search);
    braid_free(self->series.items);
    braid_free(self->free_slots.items);
    braid_free(self->stage);
    braid_free(self->shared);
    braid_free(self);
}

size_t braid_correlation_bytes(const braid_correlation *correlation, size_t series)
{
    const braid_method_sizes sizes = class_of(correlation)->measure(correlation);
    return sizes.shared + series * (sizes.state + sizeof(braid_series) + BLOCK * sizeof(double));
}

// ---- Slots ----------------------------------------------------------------------------------------------------------

static double *staged_value(const braid_correlator *self, size_t step, size_t slot)
{
    return &self->stage[step * self->stage_width + slot];
}

// Rows are an odd number of cache lines long, so that a series' values do not fight over one set of the cache.
static bool widen_stage(braid_correlator *self)
{
    const size_t width = braid_round_up(self->stage_width * 3 / 2, 16) + 8;
    double *stage = braid_allocate_lines(self->memory, BLOCK * width * sizeof *stage);
    if (!stage)
        return false;
    for (size_t step = 0; self->stage && step < self->staged; step++)
        memcpy(stage + step * width, staged_value(self, step, 0), self->stage_width * sizeof *stage);
    braid_free(self->stage);
    self->stage = stage;
    self->stage_width = width;
    return true;
}

static bool add_free_slot(braid_correlator *self)
{
    const size_t slot = self->series.count;
    return slot < UINT32_MAX && (slot < self->stage_width || widen_stage(self)) &&
           braid_array_reserve(self->memory, &self->free_slots, slot + 1) &&
           braid_array_push(self->memory, &self->series, (braid_series){0}) &&
           braid_array_push(self->memory, &self->free_slots, (uint32_t)slot);
}

braid_status braid_correlator_add(braid_correlator *self, uint32_t *slot)
{
    void *state =
        self->free_slots.count || add_free_slot(self) ? braid_allocate_lines(self->memory, self->sizes.state) : NULL;
    if (!state)
        return BRAID_ERR_NO_MEMORY;
    *slot = self->free_slots.items[--self->free_slots.count];
    self->series.items[*slot] = (braid_series){.state = state, .last = NAN};
    for (size_t step = 0; step < self->staged; step++)
        *staged_value(self, step, *slot) = NAN;
    return BRAID_OK;
}

void braid_correlator_remove(braid_correlator *self, uint32_t slot)
{
    braid_free(self->series.items[slot].state);
    self->series.items[slot] = (braid_series){0};
    self->free_slots.items[self->free_slots.count++] = slot;
    braid_dense_forget(self->search->dense, slot);
}

// ---- Steps ----------------------------------------------------------------------------------------------------------

uint64_t braid_correlator_steps(const braid_correlator *self)
{
    return self->absorbed + self->staged;
}

double *braid_correlator_row(braid_correlator *self)
{
    return self->stage ? staged_value(self, self->staged, 0) : NULL;
}

// Windows end at such steps, and so would they if there were windows before the first.
static uint64_t steps_since_beat(const braid_correlation *spec, uint64_t steps)
{
    return (steps + spec->every - spec->points % spec->every) % spec->every;
}

static bool ends_window(const braid_correlator *self)
{
    const uint64_t steps = braid_correlator_steps(self);
    return steps >= self->spec.points && !steps_since_beat(&self->spec, steps);
}

// False if the series has yet to have a value.
static bool fill_gaps(const braid_correlator *self, braid_series *series, double *values, size_t count)
{
    for (size_t step = 0; isnan(series->last) && step < count; step++)
        if (!isnan(series->last = values[step]) && self->class->start)
            self->class->start(self, series->state, series->last);
    for (size_t step = 0; step < count; step++) {
        series->known = isnan(values[step]) ? 0 : series->known + 1;
        series->same = isnan(values[step]) || values[step] == series->last ? series->same + 1 : 1;
        series->last = values[step] = isnan(values[step]) ? series->last : values[step];
    }
    return !isnan(series->last);
}

// The same, and quick for a series that has no gap and has just moved.
static bool fetch_values(const braid_correlator *self, size_t slot, double *values)
{
    braid_series *series = &self->series.items[slot];
    const size_t count = self->staged;
    bool has_gap = isnan(series->last);
    for (size_t step = 0; step < count; step++) {
        values[step] = *staged_value(self, step, slot);
        has_gap |= isnan(values[step]) != 0;
    }
    if (has_gap || count < 2 || values[count - 1] == values[count - 2])
        return fill_gaps(self, series, values, count);
    series->last = values[count - 1];
    series->known += count;
    series->same = 1;
    return true;
}

static void describe(const braid_correlator *self, braid_series *series)
{
    const bool is_constant = series->same >= self->spec.points;
    series->takes_part = series->known >= self->spec.points;
    if (series->takes_part && self->spec.summarizes)
        series->summary =
            is_constant ? (braid_summary){series->last, 0, 0} : self->class->summarize(self, series->state);
    else if (series->takes_part)
        series->takes_part = !is_constant && self->class->sketch(self, series->state, &series->sketch);
}

// A line of the stage serves several series, so each asks for its share of a later line in every row.
BRAID_INLINE void look_ahead(const braid_correlator *self, size_t slot)
{
    const size_t later = BRAID_MIN(slot + 2 * (size_t)SERIES_PER_LINE, self->series.count - 1);
    for (size_t step = slot % SERIES_PER_LINE; step < self->staged; step += SERIES_PER_LINE)
        __builtin_prefetch(staged_value(self, step, later));
    __builtin_prefetch(&self->series.items[later]);
    if (self->class->prefetch && slot + 1 < self->series.count && self->series.items[slot + 1].state)
        self->class->prefetch(self, self->series.items[slot + 1].state);
}

static void absorb_some(void *job, size_t item, BRAID_UNUSED size_t hand)
{
    const braid_correlator *self = job;
    const bool describes = ends_window(self);
    for (size_t slot = item * SERIES_PER_ITEM; slot < BRAID_MIN((item + 1) * SERIES_PER_ITEM, self->series.count);
         slot++) {
        braid_series *series = &self->series.items[slot];
        alignas(BRAID_CACHE_LINE) double values[BLOCK];
        look_ahead(self, slot);
        if (!series->state || !fetch_values(self, slot, values))
            continue;
        self->class->absorb(self, series->state, values);
        if (describes)
            describe(self, series);
    }
}

static size_t steps_to_stage(const braid_correlation *spec, uint64_t steps)
{
    return steps_since_beat(spec, steps) % BLOCK;
}

bool braid_correlator_step(braid_correlator *self, braid_hands hands)
{
    self->staged++;
    if (steps_to_stage(&self->spec, braid_correlator_steps(self)))
        return false;
    const bool is_due = ends_window(self);
    const size_t count = self->series.count;
    self->class->prepare(self, is_due);
    braid_hands_run(hands, absorb_some, self, (count + SERIES_PER_ITEM - 1) / SERIES_PER_ITEM,
                    (double)count * SERIES_COST_NS);
    self->absorbed += self->staged;
    self->staged = 0;
    return is_due;
}

static void stand_at(braid_correlator *self, uint64_t steps)
{
    self->staged = BRAID_MIN(steps_to_stage(&self->spec, steps), steps);
    self->absorbed = steps - self->staged;
}

void braid_correlator_skip(braid_correlator *self, uint64_t steps)
{
    assert(self->free_slots.count == self->series.count);
    stand_at(self, braid_correlator_steps(self) + steps);
}

const braid_summary *braid_correlator_summary(const braid_correlator *self, uint32_t slot)
{
    const braid_series *series = &self->series.items[slot];
    return series->takes_part ? &series->summary : NULL;
}

// ---- Saving ---------------------------------------------------------------------------------------------------------

static void save_reals(braid_buffer *out, const double *reals, size_t count)
{
    char *room = braid_buffer_room(out, count * sizeof *reals);
    for (size_t i = 0; room && i < count; i++) {
        const uint64_t word = htole64((uint64_t)braid_real(reals[i]).integer);
        room = mempcpy(room, &word, sizeof word);
        out->length += sizeof word;
    }
}

static double load_real(braid_snapshot *in)
{
    return braid_integer((int64_t)braid_load_word(in)).real;
}

void braid_correlator_save(const braid_correlator *self, braid_buffer *out)
{
    braid_save_word(out, braid_correlator_steps(self));
}

void braid_correlator_save_series(const braid_correlator *self, uint32_t slot, braid_buffer *out)
{
    const braid_series *series = &self->series.items[slot];
    braid_save_word(out, series->known);
    braid_save_word(out, series->same);
    save_reals(out, &series->last, 1);
    for (size_t step = 0; step < self->staged; step++)
        save_reals(out, staged_value(self, step, slot), 1);
    save_reals(out, series->state, self->sizes.saved / sizeof(double));
}

braid_status braid_correlator_restore(braid_correlator *self, braid_snapshot *in)
{
    const uint64_t steps = braid_load_word(in);
    if (in->damaged || steps > INT64_MAX / 2)
        return BRAID_ERR_DATA;
    stand_at(self, steps);
    return BRAID_OK;
}

braid_status braid_correlator_restore_series(braid_correlator *self, braid_snapshot *in, uint32_t *slot)
{
    BRAID_TRY(braid_correlator_add(self, slot));
    braid_series *series = &self->series.items[*slot];
    series->known = braid_load_word(in);
    series->same = braid_load_word(in);
    series->last = load_real(in);
    for (size_t step = 0; step < self->staged; step++)
        *staged_value(self, step, *slot) = load_real(in);
    for (size_t i = 0; i < self->sizes.saved / sizeof(double); i++)
        ((double *)series->state)[i] = load_real(in);
    if (self->class->mend)
        self->class->mend(self, series->state);
    return in->damaged ? BRAID_ERR_DATA : BRAID_OK;
}
