// Triples from solutions: templates, CONSTRUCT and DESCRIBE.
#include "runner.h"

static atom *fill_place(runner *self, place at, atom *const *row, atom **blanks)
{
    if (at.kind == PLACE_VARIABLE)
        return row[at.index];
    if (at.kind != PLACE_NEW_BLANK)
        return atom_at(self, at);
    if (!blanks[at.index])
        blanks[at.index] = braid_atom_new_blank(self);
    return blanks[at.index];
}

static bool is_iri(const atom *part)
{
    return part && part->value.type == VALUE_IRI;
}

static bool is_legal(const atom_quad *quad, bool is_named)
{
    atom *const *parts = quad->parts;
    return parts[SUBJECT] && parts[SUBJECT]->value.type <= VALUE_IRI && is_iri(parts[PREDICATE]) && parts[OBJECT] &&
           (!is_named || is_iri(parts[GRAPH]));
}

quad_list braid_solutions_instantiate(runner *self, const template_list *templates, const table *rows)
{
    const size_t blank_count = self->operation->query->new_blank_count;
    atom **blanks = take(self, &self->arena, blank_count * sizeof(atom *));
    quad_list quads = {0};
    for (size_t row = 0; templates->count && row < rows->row_count; row++) {
        memset(blanks, 0, blank_count * sizeof(atom *));
        spend(self, templates->count);
        for (const quad_template *one = templates->items; one < templates->items + templates->count; one++) {
            atom_quad quad;
            for (size_t part = 0; part < BRAID_COUNT(quad.parts); part++)
                quad.parts[part] = fill_place(self, one->places[part], rows->cells + row * rows->width, blanks);
            if (is_legal(&quad, one->places[GRAPH].kind))
                need(self, braid_arena_push(&self->arena, &quads, quad));
        }
    }
    return quads;
}

void braid_solutions_insert(runner *self, braid_graph *edit, const atom_quad *quad)
{
    braid_term_id ids[QUAD_PARTS] = {[GRAPH] = BRAID_DEFAULT_GRAPH};
    for (size_t i = 0; i < BRAID_COUNT(ids); i++) {
        atom *part = quad->parts[i];
        if (part && edit == self->graph && part->knows_id && part->id)
            ids[i] = part->id;
        else if (part)
            ids[i] = braid_graph_intern(edit, *braid_atom_term(self, part));
    }
    braid_graph_add(edit, (braid_quad){ids[SUBJECT], ids[PREDICATE], ids[OBJECT], ids[GRAPH]});
    need(self, !edit->failed);
    spend(self, 16);
}

// A resource is described by its triples, and by those of the blank nodes that they lead to.
static void describe(runner *self, const table *rows)
{
    const place_list *described = &self->operation->described;
    row_set subjects = {.arena = &self->arena, .width = 1};
    for (size_t i = 0; i < described->count; i++) {
        const place at = described->items[i];
        for (size_t row = 0; row < (at.kind == PLACE_VARIABLE ? rows->row_count : 1); row++)
            braid_atoms_add(
                self, &subjects,
                &(atom *){at.kind == PLACE_VARIABLE ? rows->cells[row * rows->width + at.index] : atom_at(self, at)});
    }
    for (size_t i = 0; i < subjects.entries.count; i++) {
        triple_scan scan = {.wanted[SUBJECT] = subjects.entries.items[i]->atoms[0]};
        for (braid_dataset_scan(self, &scan); scan.wanted[SUBJECT] && braid_dataset_next(self, &scan);) {
            const atom_quad quad = braid_dataset_triple(self, &scan);
            braid_solutions_insert(self, self->draft, &quad);
            if (quad.parts[OBJECT]->value.type == VALUE_BLANK)
                braid_atoms_add(self, &subjects, &quad.parts[OBJECT]);
        }
    }
}

void braid_solutions_construct(runner *self)
{
    const table rows = braid_solutions_select(self, self->operation->query);
    const quad_list quads = braid_solutions_instantiate(self, &self->operation->inserts, &rows);
    braid_graph *draft = self->draft = braid_graph_edit(self->memory, NULL);
    need(self, draft);
    for (size_t i = 0; i < quads.count; i++)
        braid_solutions_insert(self, draft, &quads.items[i]);
    describe(self, &rows);
    self->draft = NULL;
    need(self, braid_graph_keep(draft, &self->constructed) == BRAID_OK);
}
