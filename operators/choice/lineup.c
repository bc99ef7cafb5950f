#include "lineup.h"

static void set_muted(braid_lineup *self, size_t input, bool muted)
{
    atomic_store_explicit(&self->muted[input], muted, memory_order_relaxed);
}

static bool read_alike(const braid_pick *a, const braid_pick *b, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (a->columns[i].place != b->columns[i].place)
            return false;
    return true;
}

// `*count` inputs have been listed so far. A second pick that reads a stream in the same way is dropped.
static void add_pick(braid_lineup *self, braid_pick *pick, size_t *count)
{
    set_muted(self, pick->input, false);
    braid_pick **end = &self->picks[pick->input];
    for (; *end; end = &(*end)->next)
        if (read_alike(*end, pick, self->spec->width))
            return;
    pick->next = NULL;
    *end = pick;
    if (end == &self->picks[pick->input])
        atomic_store_explicit(&self->chosen[(*count)++], pick->input, memory_order_release);
}

static bool is_among_first(const braid_lineup *self, size_t count, size_t input)
{
    for (size_t i = 0; i < count; i++)
        if (braid_lineup_input(self, i) == input)
            return true;
    return false;
}

// The stores are releases that pair with the acquires in braid_lineup_read(): whoever sees one of them also sees
// that the edition has moved.
static void set_picks(braid_lineup *self, braid_picks picks, braid_picks former)
{
    const uint64_t edition = atomic_load_explicit(&self->edition, memory_order_relaxed);
    size_t count = 0;
    for (size_t i = 0; i < braid_lineup_count(self); i++) {
        self->picks[braid_lineup_input(self, i)] = NULL;
        set_muted(self, braid_lineup_input(self, i), true);
    }
    atomic_store_explicit(&self->edition, edition + 1, memory_order_relaxed);
    for (size_t i = 0; i < picks.count; i++)
        add_pick(self, &picks.items[i], &count);
    const size_t newly_chosen = count;
    for (size_t i = 0; i < former.count; i++)
        if (!is_among_first(self, newly_chosen, former.items[i].input))
            add_pick(self, &former.items[i], &count);
    atomic_store_explicit(&self->chosen_count, count, memory_order_release);
    atomic_store_explicit(&self->edition, edition + 2, memory_order_release);
}

static bool is_ready(const braid_lineup *self, size_t input)
{
    const braid_readiness *readiness = self->spec->readiness[input];
    return !readiness || atomic_load(&readiness->is_connected);
}

static bool are_ready(const braid_lineup *self, braid_picks picks)
{
    for (size_t i = 0; i < picks.count; i++)
        if (!is_ready(self, picks.items[i].input))
            return false;
    return true;
}

// The chooser takes its picks back at its next call.
static braid_status keep_as_former(braid_lineup *self)
{
    braid_arena_rewind(&self->former_arena, (braid_arena_mark){0});
    self->former = (braid_picks){0};
    for (size_t i = 0; i < self->latest.count; i++) {
        braid_pick copy = self->latest.items[i];
        copy.columns = braid_arena_copy(&self->former_arena, copy.columns, self->spec->width * sizeof *copy.columns);
        if (!copy.columns || !braid_arena_push(&self->former_arena, &self->former, copy))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

// Streams are told of after all have changed, so one that stays chosen never looks unread.
static void tell_of_choice(braid_lineup *self)
{
    for (size_t i = 0; i < self->spec->candidate_count; i++) {
        const bool is_read = self->picks[i];
        if (self->spec->readiness[i] && self->is_told_read[i] != is_read)
            self->spec->readiness[i]->on_choice(self->spec->readiness[i]);
        self->is_told_read[i] = is_read;
    }
}

static void hand_over(braid_lineup *self)
{
    self->lingers = !are_ready(self, self->latest);
    set_picks(self, self->latest, self->lingers ? self->former : (braid_picks){0});
    tell_of_choice(self);
}

void braid_lineup_catch_up(braid_lineup *self)
{
    if (are_ready(self, self->latest))
        hand_over(self);
}

braid_status braid_lineup_choose(braid_lineup *self, const braid_value *const *rows, braid_error *error)
{
    braid_picks picks = {0};
    const bool was_ready = self->spec->readiness && (!self->lingers || are_ready(self, self->latest));
    const braid_status status = was_ready && keep_as_former(self) != BRAID_OK
                                    ? braid_fail_memory(error)
                                    : self->spec->chooser->choose(self->spec->chooser, rows, &picks, error);
    self->latest = status == BRAID_OK ? picks : (braid_picks){0};
    if (self->spec->readiness)
        hand_over(self);
    else
        set_picks(self, self->latest, (braid_picks){0});
    return status;
}

size_t braid_lineup_read(const braid_lineup *self, const char **names)
{
    for (unsigned turn = 0;; braid_back_off(turn++)) {
        const uint64_t edition = atomic_load_explicit(&self->edition, memory_order_acquire);
        const size_t count = atomic_load_explicit(&self->chosen_count, memory_order_acquire);
        for (size_t i = 0; i < count; i++)
            names[i] = self->spec->names[atomic_load_explicit(&self->chosen[i], memory_order_acquire)];
        if (edition % 2 == 0 && atomic_load_explicit(&self->edition, memory_order_relaxed) == edition)
            return count;
    }
}

braid_status braid_lineup_init(braid_lineup *self, const braid_site *site, const braid_switch_spec *spec)
{
    const size_t count = spec->candidate_count;
    *self = (braid_lineup){.spec = spec,
                           .picks = BRAID_ARENA_NEW(site->arena, braid_pick *, count),
                           .muted = BRAID_ARENA_NEW(site->arena, _Atomic bool, count + spec->control_count),
                           .former_arena.memory = site->memory,
                           .is_told_read = BRAID_ARENA_NEW(site->arena, bool, count),
                           .chosen = BRAID_ARENA_NEW(site->arena, _Atomic size_t, count)};
    if (!self->picks || !self->muted || !self->is_told_read || !self->chosen)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        set_muted(self, i, true);
    return BRAID_OK;
}

void braid_lineup_fini(braid_lineup *self)
{
    set_picks(self, (braid_picks){0}, (braid_picks){0});
    braid_arena_fini(&self->former_arena);
}
