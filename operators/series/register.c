#include "register.h"

#include <stdlib.h>

/// The steps for which a series keeps its slot after a gap has spoilt its window, so that one which comes and goes
/// allocates nothing.
enum { PATIENCE = 64 };

static const braid_type name_type = BRAID_TYPE_TEXT;

braid_status braid_register_init(braid_register *self, braid_memory *memory, const braid_correlation *correlation)
{
    *self = (braid_register){
        .memory = memory, .correlator = braid_correlator_new(memory, correlation), .waiting.memory = memory};
    braid_roster_init(&self->roster, memory, (braid_roster_layout){&name_type, 1, 1, sizeof(braid_track)});
    return self->correlator ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

void braid_register_fini(braid_register *self)
{
    braid_correlator_free(self->correlator);
    braid_roster_fini(&self->roster);
    braid_agenda_fini(&self->waiting);
    braid_free(self->running.items);
    braid_free(self->order.items);
}

braid_track *braid_register_find(braid_register *self, braid_value name)
{
    braid_member *member = braid_roster_find(&self->roster, &name);
    if (member)
        return (braid_track *)(void *)member->extra;
    member = braid_roster_add(&self->roster, &name);
    if (!member)
        return NULL;
    braid_track *track = (braid_track *)(void *)member->extra;
    *track = (braid_track){.member = member, .previous = NAN};
    return track;
}

// ---- Readings -------------------------------------------------------------------------------------------------------

static void add_to_mean(braid_mean *mean, braid_mean more)
{
    if (!mean->count) {
        *mean = more;
        return;
    }
    mean->deviations += (more.first - mean->first) * (double)(int64_t)more.count + more.deviations;
    mean->count += more.count;
}

static braid_reading *new_reading(braid_register *self, braid_reading contents)
{
    braid_reading *reading = braid_pool_take(&self->roster.pool, sizeof *reading);
    if (!reading)
        return NULL;
    *reading = contents;
    braid_track *track = reading->track;
    track->readings++;
    if (!track->newest || reading->step > track->newest->step)
        track->newest = reading;
    return reading;
}

braid_status braid_register_hold(braid_register *self, braid_track *track, int64_t step, double value)
{
    const braid_mean mean = {value, 0, 1};
    if (track->newest && track->newest->step == step) {
        add_to_mean(&track->newest->mean, mean);
        return BRAID_OK;
    }
    braid_reading *reading = new_reading(self, (braid_reading){track, step, mean});
    return reading && braid_agenda_add(&self->waiting, step, reading) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status start_running(braid_register *self, braid_track *track)
{
    track->has_slot = true;
    self->is_sorted = false;
    return braid_array_push(self->memory, &self->running, track) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

braid_status braid_register_count(braid_register *self, braid_track *track, braid_mean values)
{
    add_to_mean(&track->now, values);
    if (BRAID_LIKELY(track->has_slot))
        return BRAID_OK;
    BRAID_TRY(braid_correlator_add(self->correlator, &track->slot));
    return start_running(self, track);
}

braid_status braid_register_release(braid_register *self, int64_t step)
{
    while (braid_register_next_step(self) == step) {
        braid_reading *reading = braid_agenda_pop(&self->waiting);
        braid_track *track = reading->track;
        track->readings--;
        if (track->newest == reading)
            track->newest = NULL;
        BRAID_TRY(braid_register_count(self, track, reading->mean));
        braid_pool_give(&self->roster.pool, reading, sizeof *reading);
    }
    return BRAID_OK;
}

// ---- Steps ----------------------------------------------------------------------------------------------------------

static double take_point(braid_track *track, uint64_t max_gap)
{
    const braid_mean now = track->now;
    if (!now.count)
        return ++track->gap <= max_gap ? track->previous : NAN;
    track->now.count = track->gap = 0;
    return track->previous = now.count == 1 ? now.first : now.first + now.deviations / (double)now.count;
}

static void stop_running(braid_register *self, braid_track *track)
{
    braid_correlator_remove(self->correlator, track->slot);
    track->has_slot = self->is_sorted = false;
    if (!track->readings)
        braid_roster_remove(&self->roster, track->member);
}

void braid_register_fill_row(braid_register *self, uint64_t max_gap, bool keeps)
{
    double *row = braid_correlator_row(self->correlator);
    size_t kept = 0;
    for (size_t i = 0; i < self->running.count; i++) {
        braid_track *track = self->running.items[i];
        row[track->slot] = take_point(track, max_gap);
        if (keeps || track->gap <= max_gap + PATIENCE)
            self->running.items[kept++] = track;
        else
            stop_running(self, track);
    }
    self->running.count = kept;
}

static int by_name(const void *a, const void *b)
{
    return braid_value_compare(name_type, braid_track_name(*(braid_track *const *)a),
                               braid_track_name(*(braid_track *const *)b));
}

braid_status braid_register_sort(braid_register *self)
{
    if (self->is_sorted || !self->running.count)
        return BRAID_OK;
    if (!braid_array_reserve(self->memory, &self->order, self->running.count))
        return BRAID_ERR_NO_MEMORY;
    qsort(self->running.items, self->running.count, sizeof(braid_track *), by_name);
    for (size_t i = 0; i < self->running.count; i++)
        self->order.items[i] = self->running.items[i]->slot;
    self->is_sorted = true;
    return BRAID_OK;
}

// ---- Saving ---------------------------------------------------------------------------------------------------------

static uint64_t bits_of(double real)
{
    return (uint64_t)braid_real(real).integer;
}

static double load_real(braid_snapshot *in)
{
    return braid_integer((int64_t)braid_load_word(in)).real;
}

static void save_named(braid_buffer *out, const braid_track *track, const uint64_t *words, size_t count)
{
    braid_save_value(out, name_type, braid_track_name(track));
    braid_save_words(out, words, count);
}

void braid_register_save(const braid_register *self, braid_buffer *out)
{
    braid_correlator_save(self->correlator, out);
    braid_save_word(out, self->running.count);
    for (size_t i = 0; i < self->running.count; i++) {
        const braid_track *track = self->running.items[i];
        save_named(out, track, (uint64_t[]){bits_of(track->previous), track->gap}, 2);
        braid_correlator_save_series(self->correlator, track->slot, out);
    }
    braid_save_word(out, braid_agenda_count(&self->waiting));
    for (size_t i = 0; i < braid_agenda_count(&self->waiting); i++) {
        const braid_appointment *appointment = braid_agenda_walk(&self->waiting, i);
        const braid_reading *reading = appointment->item;
        const uint64_t words[] = {appointment->order, (uint64_t)reading->step, bits_of(reading->mean.first),
                                  bits_of(reading->mean.deviations), reading->mean.count};
        save_named(out, reading->track, words, BRAID_COUNT(words));
    }
}

static braid_status load_track(braid_register *self, braid_snapshot *in, braid_track **out)
{
    const braid_value name = braid_load_value(in, name_type);
    if (in->damaged || name.is_null)
        return BRAID_ERR_DATA;
    *out = braid_register_find(self, name);
    return *out ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status restore_running(braid_register *self, braid_snapshot *in)
{
    braid_track *track;
    BRAID_TRY(load_track(self, in, &track));
    if (track->has_slot)
        return BRAID_ERR_DATA;
    track->previous = load_real(in);
    track->gap = braid_load_word(in);
    BRAID_TRY(braid_correlator_restore_series(self->correlator, in, &track->slot));
    return start_running(self, track);
}

static braid_status restore_reading(braid_register *self, braid_snapshot *in, int64_t first_open_step)
{
    braid_reading saved;
    BRAID_TRY(load_track(self, in, &saved.track));
    const uint64_t order = braid_load_word(in);
    saved.step = (int64_t)braid_load_word(in);
    saved.mean.first = load_real(in);
    saved.mean.deviations = load_real(in);
    saved.mean.count = braid_load_word(in);
    if (in->damaged || saved.step < first_open_step)
        return BRAID_ERR_DATA;
    braid_reading *reading = new_reading(self, saved);
    return reading && braid_agenda_add_again(&self->waiting, (braid_appointment){saved.step, order, reading})
               ? BRAID_OK
               : BRAID_ERR_NO_MEMORY;
}

braid_status braid_register_restore(braid_register *self, braid_snapshot *in, int64_t first_open_step)
{
    BRAID_TRY(braid_correlator_restore(self->correlator, in));
    for (uint64_t left = braid_load_word(in); left; left--)
        BRAID_TRY(restore_running(self, in));
    for (uint64_t left = braid_load_word(in); left; left--)
        BRAID_TRY(restore_reading(self, in, first_open_step));
    return braid_load_status(in);
}
