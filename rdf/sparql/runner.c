// The life of a runner and of its runs.
#include "runner.h"

enum { WORK_BETWEEN_CLOCKS = 4096 };

void braid_runner_stop(runner *self, braid_status status)
{
    self->status = status;
    longjmp(self->escape, 1);
}

void braid_runner_stop_for_memory(runner *self)
{
    braid_runner_stop(self, braid_fail_memory(self->error));
}

static int64_t time_limit_us(const runner *self)
{
    return self->input->time_limit_us ? self->input->time_limit_us : BRAID_SPARQL_TIME_LIMIT_US;
}

bool braid_runner_is_late(runner *self)
{
    self->work_left = WORK_BETWEEN_CLOCKS;
    return braid_steady_clock_ns() > self->deadline_ns;
}

void braid_runner_check_time(runner *self)
{
    if (!braid_runner_is_late(self))
        return;
    char limit[BRAID_TIME_CHARS];
    braid_error_set(self->error, BRAID_ERR_LIMIT, (braid_position){0},
                    "the SPARQL request took longer than the limit of %.*s",
                    (int)braid_interval_print(time_limit_us(self), limit), limit);
    braid_error_hint(self->error, "Look for patterns that share no variable, or add a LIMIT.");
    braid_runner_stop(self, BRAID_ERR_LIMIT);
}

braid_sparql_runner *braid_sparql_runner_new(braid_memory *memory, const braid_sparql *request)
{
    runner *self = BRAID_NEW(memory, runner, 1);
    if (!self)
        return NULL;
    self->request = BRAID_OWNER(request, parsed_request, face);
    self->memory = self->arena.memory = self->scratch.memory = self->text.memory = memory;
    self->atoms.memory = self->kept_atoms.memory = memory;
    self->cursors = BRAID_NEW(memory, cursor, self->request->step_count);
    self->regexes = BRAID_NEW(memory, compiled_regex, self->request->regex_count);
    self->constants = BRAID_NEW(memory, atom *, self->request->constants.count);
    if (self->cursors && self->regexes && self->constants)
        return self;
    braid_sparql_runner_free(self);
    return NULL;
}

static void release_graphs_of_run(runner *self)
{
    braid_graph_release(self->view);
    braid_graph_release(self->draft);
    braid_graph_release(self->constructed);
    self->constructed = self->view = self->draft = NULL;
}

void braid_sparql_runner_free(braid_sparql_runner *self)
{
    if (!self)
        return;
    for (size_t i = 0; self->cursors && i < self->request->step_count; i++) {
        braid_free(self->cursors[i].atoms.items);
        braid_free(self->cursors[i].order.items);
        braid_free(self->cursors[i].starts.items);
    }
    for (size_t i = 0; self->regexes && i < self->request->regex_count; i++)
        braid_arena_fini(&self->regexes[i].arena);
    release_graphs_of_run(self);
    braid_graph_release(self->version);
    braid_dict_fini(&self->atoms);
    braid_dict_fini(&self->kept_atoms);
    braid_arena_fini(&self->arena);
    braid_arena_fini(&self->scratch);
    braid_buffer_fini(&self->text);
    braid_free(self->trail.items);
    braid_free(self->constants);
    braid_free(self->regexes);
    braid_free(self->cursors);
    braid_free(self);
}

// ---- Runs -----------------------------------------------------------------------------------------------------------

static void start_run(runner *self, const braid_graph *graph, const braid_sparql_input *input, braid_error *error)
{
    release_graphs_of_run(self);
    self->graph = graph;
    self->input = input;
    self->error = error;
    self->status = BRAID_OK;
    self->text.failed = false;
    self->now_us = 0;
    self->blank_count = graph->blank_count;
    self->work_left = WORK_BETWEEN_CLOCKS;
    self->deadline_ns = braid_steady_clock_ns() + BRAID_MIN(time_limit_us(self), BRAID_DAY_US) * 1000;
}

static void forget_since(runner *self, braid_arena_mark mark)
{
    braid_arena_rewind(&self->arena, mark);
    braid_arena_rewind(&self->scratch, (braid_arena_mark){0});
    if (self->atoms.count)
        braid_dict_clear(&self->atoms);
    self->run_number++;
    self->trail.count = 0;
    self->active_graph = NULL;
    self->solution_blank = 0;
}

// Forget the last operation's atoms, and make this one's constants.
static void begin_operation(runner *self, const operation *next)
{
    forget_since(self, (braid_arena_mark){0});
    braid_dict_clear(&self->kept_atoms);
    self->operation = next;
    for (size_t i = next->first_constant; i < next->end_constant; i++)
        self->constants[i] = braid_atom_of_term(self, self->request->constants.items[i]);
}

static void prepare_for_version(runner *self)
{
    braid_graph_release(self->version);
    self->version = NULL;
    begin_operation(self, self->request->operations.items[0]);
    if (self->request->kept)
        braid_pattern_keep(self, self->request->kept);
    const braid_dict read = self->atoms;
    self->atoms = self->kept_atoms;
    self->kept_atoms = read;
    self->kept_mark = braid_arena_here(&self->arena);
    self->version = braid_graph_retain(self->graph);
}

static void answer_query(runner *self, braid_sparql_answer *out)
{
    const braid_sparql *face = &self->request->face;
    if (self->version != self->graph)
        prepare_for_version(self);
    forget_since(self, self->kept_mark);
    if (face->kind == BRAID_SPARQL_CONSTRUCT) {
        braid_solutions_construct(self);
        *out = (braid_sparql_answer){.kind = face->kind, .graph = self->constructed};
        return;
    }
    const table rows = braid_solutions_select(self, self->operation->query);
    const size_t cell_count = rows.row_count * rows.width;
    const braid_term **cells = ZEROED(self, &self->arena, const braid_term *, cell_count);
    for (size_t i = 0; i < cell_count; i++)
        cells[i] = rows.cells[i] ? braid_atom_term(self, rows.cells[i]) : NULL;
    *out = (braid_sparql_answer){.kind = face->kind, .columns = face->columns, .column_count = face->column_count};
    if (face->kind == BRAID_SPARQL_ASK) {
        out->truth = rows.row_count;
    } else {
        out->row_count = rows.row_count;
        out->cells = cells;
    }
}

braid_status braid_sparql_query(braid_sparql_runner *self, const braid_graph *version, const braid_sparql_input *input,
                                braid_sparql_answer *out, braid_error *error)
{
    *out = (braid_sparql_answer){.kind = self->request->face.kind};
    if (out->kind == BRAID_SPARQL_UPDATE)
        return braid_fail(error, BRAID_ERR_INVALID, "this is an update, where a query is needed");
    start_run(self, version, input, error);
    if (!setjmp(self->escape))
        answer_query(self, out);
    return self->status;
}

static void apply_operations(runner *self, braid_graph *edit)
{
    for (size_t i = 0; i < self->request->operations.count; i++) {
        begin_operation(self, self->request->operations.items[i]);
        braid_solutions_update(self, edit);
        need(self, !edit->failed);
        edit->blank_count = self->blank_count = BRAID_MAX(edit->blank_count, self->blank_count);
    }
}

braid_status braid_sparql_update(braid_sparql_runner *self, braid_graph *edit, const braid_sparql_input *input,
                                 braid_error *error)
{
    if (self->request->face.kind != BRAID_SPARQL_UPDATE)
        return braid_fail(error, BRAID_ERR_INVALID, "this is a query, where an update is needed");
    start_run(self, edit, input, error);
    if (!setjmp(self->escape))
        apply_operations(self, edit);
    return self->status;
}
