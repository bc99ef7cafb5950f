// A query's solutions as a table: grouped, ordered, projected, distinct and sliced.
#include "runner.h"

typedef struct {
    atom **cells;
    value keys[];
} sorted_row;

typedef struct {
    runner *runner;
    const query *query;
    size_t offset, wanted; // `wanted` includes the offset.
    size_t row_count;      // Likewise.
    atom_list cells;
    row_set seen;

    BRAID_ARRAY(sorted_row *) rows;
    sorted_row *candidate; // Where the next row is put together.
    const sorted_row *bar; // Once set, enough rows come no later than this one.
} selection;

// Give a query its own unbound variables. Returns the frame to put back afterwards.
static frame enter(runner *self, const query *entered)
{
    const frame outer = self->frame;
    spend(self, entered->variables.count / 64);
    self->frame = (frame){entered, ZEROED(self, &self->arena, atom *, entered->variables.count), NULL};
    return outer;
}

static void emit(selection *self, atom *const *row)
{
    if ((self->query->is_distinct && !braid_atoms_add(self->runner, &self->seen, row)) ||
        self->row_count++ < self->offset)
        return;
    for (size_t i = 0; i < self->query->columns.count; i++)
        need(self->runner, braid_arena_push(&self->runner->arena, &self->cells, row[i]));
}

static sorted_row *new_row(const selection *self)
{
    const size_t key_count = self->query->order_keys.count;
    sorted_row *made = take(self->runner, &self->runner->arena,
                            sizeof *made + key_count * sizeof(value) + self->query->columns.count * sizeof(atom *));
    made->cells = (atom **)(made->keys + key_count);
    return made;
}

static void project(const selection *self, sorted_row *into)
{
    spend(self->runner, self->query->columns.count / 16);
    for (size_t i = 0; i < self->query->columns.count; i++)
        into->cells[i] = self->runner->frame.bindings[self->query->columns.items[i]];
}

// ---- Ordering -------------------------------------------------------------------------------------------------------

static bool comes_before(const selection *self, const sorted_row *a, const sorted_row *b)
{
    for (size_t i = 0; i < self->query->order_keys.count; i++) {
        const int order = braid_literal_order(&a->keys[i], &b->keys[i]);
        spend(self->runner, 1 + (a->keys[i].term ? a->keys[i].term->length / 256 : 0));
        if (order)
            return (order < 0) != self->query->order_keys.items[i].is_descending;
    }
    return false;
}

// Stable, so that ties come in the order in which they were found.
static void merge_sort(const selection *self, sorted_row **rows, sorted_row **spare, size_t count)
{
    const size_t half = count / 2;
    if (!half)
        return;
    merge_sort(self, rows, spare, half);
    merge_sort(self, rows + half, spare, count - half);
    memcpy(spare, rows, half * sizeof(sorted_row *));
    for (size_t left = 0, right = half; left < half;) {
        sorted_row **to = &rows[left + right - half];
        *to = right < count && comes_before(self, rows[right], spare[left]) ? rows[right++] : spare[left++];
    }
}

static void sort_rows(selection *self)
{
    braid_arena *scratch = &self->runner->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    merge_sort(self, self->rows.items, take(self->runner, scratch, self->rows.count * sizeof(sorted_row *)),
               self->rows.count);
    braid_arena_rewind(scratch, mark);
}

static void hold_candidate(selection *self)
{
    for (value *one = self->candidate->keys; one < self->candidate->keys + self->query->order_keys.count; one++)
        if (one->term)
            *one = braid_atom_of_value(self->runner, one)->value;
    project(self, self->candidate);
    need(self->runner, braid_arena_push(&self->runner->arena, &self->rows, self->candidate));
    self->candidate = new_row(self);
    if (self->query->is_distinct || self->rows.count / 2 < self->wanted)
        return;
    sort_rows(self);
    self->rows.count = self->wanted;
    self->bar = self->rows.items[self->wanted - 1];
}

static void offer_for_sorting(selection *self)
{
    braid_arena *scratch = &self->runner->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    for (size_t i = 0; i < self->query->order_keys.count; i++)
        self->candidate->keys[i] = braid_solution_evaluate(self->runner, self->query->order_keys.items[i].expression);
    if (!self->bar || comes_before(self, self->candidate, self->bar))
        hold_candidate(self);
    braid_arena_rewind(scratch, mark);
}

// ---- Solutions ------------------------------------------------------------------------------------------------------

static bool wants_more(const selection *self)
{
    return self->row_count < self->wanted;
}

static void offer(selection *self)
{
    if (self->query->order_keys.count) {
        offer_for_sorting(self);
    } else {
        project(self, self->candidate);
        emit(self, self->candidate->cells);
    }
}

static void finish(selection *self)
{
    const step *rest = self->query->finish;
    if (!rest->children.count) {
        offer(self);
        return;
    }
    for (braid_pattern_open(self->runner, rest); wants_more(self) && braid_pattern_next(self->runner, rest);)
        offer(self);
}

static void finish_groups(selection *self)
{
    const size_t mark = self->runner->trail.count;
    const row_set groups = braid_solutions_group(self->runner);
    for (size_t i = 0; i < groups.entries.count && wants_more(self); i++) {
        braid_solutions_bind_group(self->runner, groups.entries.items[i]);
        finish(self);
        undo(self->runner, mark);
    }
}

static void finish_solutions(selection *self)
{
    const step *pattern = self->query->where;
    for (braid_pattern_open(self->runner, pattern); wants_more(self) && braid_pattern_next(self->runner, pattern);)
        finish(self);
}

table braid_solutions_select(runner *self, const query *selected)
{
    const size_t mark = self->trail.count, width = selected->columns.count;
    const frame outer = enter(self, selected);
    selection state = {self, selected, .wanted = SIZE_MAX, .seen = {.arena = &self->arena, .width = width}};
    if (!selected->has_parameters || !self->input->any_arguments) {
        state.offset = selected->offset;
        state.wanted = selected->limit == SIZE_MAX ? SIZE_MAX : selected->offset + selected->limit;
    }
    state.candidate = new_row(&state);
    (is_grouped(selected) ? finish_groups : finish_solutions)(&state);
    undo(self, mark);
    sort_rows(&state);
    for (size_t i = 0; i < state.rows.count && wants_more(&state); i++)
        emit(&state, state.rows.items[i]->cells);
    self->frame = outer;
    return (table){state.cells.items ? state.cells.items : state.candidate->cells, width,
                   state.row_count - BRAID_MIN(state.row_count, state.offset)};
}
