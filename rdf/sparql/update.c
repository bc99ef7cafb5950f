// The operations of an update. A named graph exists for as long as it has triples.
#include "runner.h"

#include <sys/stat.h>

static braid_description describe(runner *self, atom *name)
{
    return braid_term_describe(braid_atom_term(self, name));
}

static braid_status check_writable(runner *self, atom *graph)
{
    if (!braid_dataset_is_view(self, graph))
        return BRAID_OK;
    braid_error_set(self->error, BRAID_ERR_INVALID, self->operation->position, "the graph %s is read-only",
                    describe(self, graph).text);
    braid_error_hint(self->error, "COPY it to another graph, and change that.");
    return BRAID_ERR_INVALID;
}

static braid_status modify(runner *self, braid_graph *edit)
{
    const table rows = braid_solutions_select(self, self->operation->query);
    const quad_list deleted = braid_solutions_instantiate(self, &self->operation->deletes, &rows);
    const quad_list inserted = braid_solutions_instantiate(self, &self->operation->inserts, &rows);
    for (size_t i = 0; i < deleted.count; i++) {
        atom *const *parts = deleted.items[i].parts;
        BRAID_TRY(check_writable(self, parts[GRAPH]));
        spend(self, 16);
        braid_graph_remove(
            edit, (braid_quad){braid_atom_id(self, edit, parts[SUBJECT]), braid_atom_id(self, edit, parts[PREDICATE]),
                               braid_atom_id(self, edit, parts[OBJECT]), braid_dataset_source(self, parts[GRAPH]).id});
    }
    for (size_t i = 0; i < inserted.count; i++) {
        BRAID_TRY(check_writable(self, inserted.items[i].parts[GRAPH]));
        braid_solutions_insert(self, edit, &inserted.items[i]);
    }
    return BRAID_OK;
}

// ---- Whole graphs ---------------------------------------------------------------------------------------------------

static void clear(runner *self, braid_graph *edit, braid_term_id graph)
{
    spend(self, braid_graph_count(edit, braid_all_of_graph(graph)));
    braid_graph_remove(edit, braid_all_of_graph(graph));
}

static braid_status create(runner *self, atom *target)
{
    if (!braid_dataset_has(self, target))
        return BRAID_OK;
    return braid_fail_at(self->error, BRAID_ERR_INVALID, self->operation->position, "the graph %s already exists",
                         describe(self, target).text);
}

static braid_status transfer(runner *self, braid_graph *edit, atom *from, atom *target)
{
    const operation_kind kind = self->operation->kind;
    if (braid_atom_same(self, from, target))
        return BRAID_OK;
    if (from && !braid_dataset_has(self, from))
        return braid_fail_at(self->error, BRAID_ERR_NOT_FOUND, self->operation->position, "there is no graph %s",
                             describe(self, from).text);
    if (kind == OPERATION_MOVE)
        BRAID_TRY(check_writable(self, from));
    quad_list quads = {0};
    triple_scan scan = {0};
    self->active_graph = from;
    for (braid_dataset_scan(self, &scan); braid_dataset_next(self, &scan);) {
        atom_quad quad = braid_dataset_triple(self, &scan);
        quad.parts[GRAPH] = target;
        need(self, braid_arena_push(&self->arena, &quads, quad));
    }
    if (kind != OPERATION_ADD)
        clear(self, edit, braid_dataset_source(self, target).id);
    if (kind == OPERATION_MOVE)
        clear(self, edit, scan.source.id);
    for (size_t i = 0; i < quads.count; i++)
        braid_solutions_insert(self, edit, &quads.items[i]);
    return BRAID_OK;
}

// ---- LOAD -----------------------------------------------------------------------------------------------------------

// NULL unless the IRI names a file on this machine.
static const char *path_of(runner *self, const char *iri)
{
    static const char *const starts[] = {"file://localhost/", "file:///", "file:/"};
    const char *at = NULL;
    for (size_t i = 0; !at && i < BRAID_COUNT(starts); i++)
        at = strncmp(iri, starts[i], strlen(starts[i])) == 0 ? iri + strlen(starts[i]) - 1 : NULL;
    if (!at || at[1] == '/')
        return NULL;
    char *decoded = ZEROED(self, &self->arena, char, strlen(at) + 1);
    braid_scan scan = {at, at + strlen(at)};
    for (char *to = decoded; scan.next < scan.end; to++) {
        *to = braid_scan_url_byte(&scan);
        if (!*to)
            return NULL;
    }
    return decoded;
}

static braid_status read_into(runner *self, braid_graph *edit, braid_term_id graph, const char *file)
{
    const braid_status status = braid_turtle_read_file_until(edit, graph, file, NULL, self->deadline_ns, self->error);
    if (status != BRAID_OK && self->error && self->error->line) {
        braid_error_prefix(self->error, "%s:%u:%u", file, self->error->line, self->error->column);
        self->error->line = 0;
    }
    return status;
}

// A failure that will be passed over must leave nothing behind, so the file is tried first.
static braid_status try_reading(runner *self, const char *file)
{
    braid_graph *trial = braid_graph_edit(self->memory, NULL);
    need(self, trial);
    const braid_status status = read_into(self, trial, BRAID_DEFAULT_GRAPH, file);
    braid_graph_release(trial);
    return status;
}

static braid_status load(runner *self, braid_graph *edit, atom *target)
{
    const char *file = path_of(self, self->operation->file_iri);
    struct stat facts;
    if (!file) {
        braid_error_set(self->error, BRAID_ERR_INVALID, self->operation->position,
                        "LOAD reads local files only, not <%s>", self->operation->file_iri);
        braid_error_hint(self->error, "Download it as Turtle, and LOAD <the-file.ttl>.");
        return BRAID_ERR_INVALID;
    }
    if (stat(file, &facts) == 0 && !S_ISREG(facts.st_mode)) // Reading a pipe could outlast any time limit.
        return braid_fail(self->error, BRAID_ERR_IO, "cannot load \"%s\": it is not a regular file", file);
    braid_status status = self->operation->is_silent ? try_reading(self, file) : BRAID_OK;
    if (status == BRAID_OK)
        status = read_into(self, edit, target ? braid_graph_intern(edit, target->term) : BRAID_DEFAULT_GRAPH, file);
    braid_runner_check_time(self); // SILENT does not pass that over.
    return status;
}

static braid_status apply(runner *self, braid_graph *edit)
{
    const operation *applied = self->operation;
    atom *target = atom_at(self, applied->target);
    BRAID_TRY(check_writable(self, target));
    switch (applied->kind) {
    case OPERATION_MODIFY:
        return modify(self, edit);
    case OPERATION_LOAD:
        return load(self, edit, target);
    case OPERATION_CREATE:
        return create(self, target);
    case OPERATION_CLEAR:
        if (applied->clears_target)
            clear(self, edit, braid_dataset_source(self, target).id);
        if (applied->clears_named)
            clear(self, edit, BRAID_ANY_TERM);
        return BRAID_OK;
    default:
        return transfer(self, edit, atom_at(self, applied->source), target);
    }
}

void braid_solutions_update(runner *self, braid_graph *edit)
{
    const braid_status status = apply(self, edit);
    if (status == BRAID_OK || (self->operation->is_silent && status != BRAID_ERR_NO_MEMORY))
        return;
    braid_error_place(self->error, self->operation->position);
    braid_runner_stop(self, status);
}
