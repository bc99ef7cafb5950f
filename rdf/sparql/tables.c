// Steps whose solutions are stored rows: VALUES, parameters, subqueries and kept patterns.
#include "runner.h"

enum { FEWEST_INDEXED_ROWS = 16 };

static table new_table(runner *self, size_t width, size_t row_count)
{
    spend(self, width * row_count / 8);
    return (table){ZEROED(self, &self->arena, atom *, width * row_count), width, row_count};
}

static table listed_rows(runner *self, const step *values)
{
    const table made = new_table(self, values->columns.count, values->row_count);
    for (size_t i = 0; i < values->cells.count; i++)
        made.cells[i] = atom_at(self, values->cells.items[i]);
    return made;
}

static value argument_value(runner *self, braid_type type, braid_value given, braid_term *room)
{
    switch (type) {
    case BRAID_TYPE_BOOLEAN:
        return truth_value(given.integer);
    case BRAID_TYPE_BIGINT:
        return integer_value(given.integer);
    case BRAID_TYPE_DOUBLE:
        return real_value(VALUE_DOUBLE, given.real);
    case BRAID_TYPE_TIMESTAMP:
        return time_value(given.integer);
    default:
        self->text.length = 0;
        braid_value_print(&self->text, type, given);
        *room = (braid_term){BRAID_TERM_LITERAL, braid_buffer_string(&self->text), self->text.length, NULL, NULL};
        need(self, !self->text.failed);
        return braid_literal_decode(room);
    }
}

static table argument_row(runner *self, const step *parameter)
{
    const braid_sparql_input *input = self->input;
    if (input->any_arguments || !input->arguments || !input->arguments[parameter->parameter].values)
        return new_table(self, parameter->columns.count, input->any_arguments);
    const braid_sparql_argument *given = &input->arguments[parameter->parameter];
    const table made = new_table(self, parameter->columns.count, 1);
    for (size_t i = 0; i < made.width; i++) {
        braid_term room;
        const value cell =
            given->values[i].is_null ? no_value() : argument_value(self, given->types[i], given->values[i], &room);
        made.cells[i] = braid_atom_of_value(self, &cell);
    }
    return made;
}

void braid_pattern_keep(runner *self, const step *kept)
{
    query patterns = {.variables = self->operation->query->variables,
                      .where = kept->children.items[0],
                      .finish = &(step){0},
                      .columns = kept->columns,
                      .limit = SIZE_MAX};
    cursor_of(self, kept)->table = braid_solutions_select(self, &patterns);
}

static void fill(runner *self, const step *rows, cursor *at)
{
    if (at->table_run == self->run_number && (!rows->subquery || at->table_graph == self->active_graph))
        return;
    if (rows->kind == STEP_SUBQUERY)
        at->table = braid_solutions_select(self, rows->subquery);
    else if (rows->kind != STEP_KEPT)
        at->table = (rows->kind == STEP_VALUES ? listed_rows : argument_row)(self, rows);
    at->table_run = self->run_number;
    at->table_graph = self->active_graph;
    at->index.arena = NULL;
}

typedef BRAID_ARRAY(size_t) row_list;

// A column that some row leaves unbound gets an index without entries, which is not used.
static void build_index(runner *self, cursor *at, size_t column)
{
    const table *rows = &at->table;
    at->index = (row_set){.arena = &self->arena, .width = 1};
    at->indexed_column = column;
    for (size_t row = 0; row < rows->row_count; row++)
        if (!rows->cells[row * rows->width + column])
            return;
    for (size_t row = 0; row < rows->row_count; row++) {
        set_entry *entry = braid_atoms_enter(self, &at->index, &rows->cells[row * rows->width + column]);
        if (!entry->payload)
            entry->payload = ZEROED(self, &self->arena, row_list, 1);
        need(self, braid_arena_push(&self->arena, (row_list *)entry->payload, row));
    }
}

// The index is on the first column whose variable was found bound.
size_t braid_pattern_open_table(runner *self, const step *rows, cursor *at)
{
    fill(self, rows, at);
    restart(self, at);
    at->candidates = NULL;
    at->candidate_count = at->table.row_count;
    for (size_t i = 0; !at->index.arena && at->table.row_count >= FEWEST_INDEXED_ROWS && i < rows->columns.count; i++)
        if (self->frame.bindings[rows->columns.items[i]])
            build_index(self, at, i);
    atom *wanted = at->index.arena && at->index.entries.count
                       ? self->frame.bindings[rows->columns.items[at->indexed_column]]
                       : NULL;
    if (wanted) {
        const set_entry *entry = braid_atoms_find(self, &at->index, &wanted);
        const row_list *found = entry ? entry->payload : &(row_list){0};
        at->candidates = found->items;
        at->candidate_count = found->count;
    }
    return at->candidate_count;
}

bool braid_pattern_next_in_table(runner *self, const step *rows, cursor *at)
{
    const size_t width = at->table.width;
    for (undo(self, at->mark); at->position < at->candidate_count; undo(self, at->mark)) {
        atom *const *row = at->table.cells + width * (at->candidates ? at->candidates[at->position] : at->position);
        at->position++;
        size_t agreed = 0;
        while (agreed < width && unify(self, rows->columns.items[agreed], row[agreed]))
            agreed++;
        if (agreed == width)
            return true;
        spend(self, 1);
    }
    return false;
}
