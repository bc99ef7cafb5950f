// The graphs that an operation sees, and scanning the active one. With several FROM clauses that is a union.
#include "runner.h"

bool braid_dataset_is_view(runner *self, atom *name)
{
    return name && self->input->view.iri && braid_term_is_iri(braid_atom_term(self, name), self->input->view.iri);
}

static const braid_graph *filled_view(runner *self)
{
    if (self->view)
        return self->view;
    self->view = braid_graph_edit(self->memory, NULL);
    need(self, self->view);
    const braid_status status = self->input->view.fill(self->input->view.user, self->view, self->error);
    if (status != BRAID_OK)
        braid_runner_stop(self, status);
    need(self, !self->view->failed);
    return self->view;
}

source braid_dataset_source(runner *self, atom *name)
{
    if (braid_dataset_is_view(self, name))
        return (source){filled_view(self), BRAID_DEFAULT_GRAPH};
    return (source){self->graph, name ? braid_atom_id(self, self->graph, name) : BRAID_DEFAULT_GRAPH};
}

// Whether one of the first `count` graphs has this name.
static bool is_listed(runner *self, const place_list *graphs, size_t count, atom *name)
{
    spend(self, count);
    for (size_t i = 0; i < count; i++)
        if (braid_atom_same(self, atom_at(self, graphs->items[i]), name))
            return true;
    return false;
}

bool braid_dataset_has(runner *self, atom *name)
{
    const dataset *given = &self->operation->dataset;
    if (given->is_given)
        return is_listed(self, &given->named, given->named.count, name);
    return braid_dataset_is_view(self, name) ||
           braid_graph_count(self->graph, braid_all_of_graph(braid_atom_id(self, self->graph, name)));
}

static void add_name(runner *self, atom_list *out, atom *name)
{
    spend(self, 1);
    need(self, braid_array_push(self->memory, out, name));
}

void braid_dataset_list(runner *self, atom_list *out)
{
    const dataset *given = &self->operation->dataset;
    for (size_t i = 0; i < given->named.count; i++)
        if (!is_listed(self, &given->named, i, atom_at(self, given->named.items[i])))
            add_name(self, out, atom_at(self, given->named.items[i]));
    if (given->is_given)
        return;
    for (braid_term_id id = BRAID_NO_TERM; (id = braid_graph_next_named(self->graph, id));)
        add_name(self, out, braid_atom_of_id(self, self->graph, id));
    if (self->input->view.iri)
        add_name(self, out, braid_atom_of_term(self, braid_term_iri(self->input->view.iri)));
}

// ---- Scanning -------------------------------------------------------------------------------------------------------

static size_t source_count(const runner *self)
{
    const dataset *given = &self->operation->dataset;
    return self->active_graph || (!given->is_given && !given->defaults.count) ? 1 : given->defaults.count;
}

static source source_at(runner *self, size_t index)
{
    const place_list *defaults = &self->operation->dataset.defaults;
    const bool is_single = self->active_graph || !defaults->count;
    return braid_dataset_source(self, is_single ? self->active_graph : atom_at(self, defaults->items[index]));
}

static braid_matches match_in(runner *self, source in, atom *const wanted[TRIPLE_PARTS])
{
    braid_term_id ids[TRIPLE_PARTS];
    for (size_t i = 0; i < TRIPLE_PARTS; i++)
        ids[i] = wanted[i] ? braid_atom_id(self, in.store, wanted[i]) : BRAID_ANY_TERM;
    spend(self, 4);
    return braid_graph_match(in.store, (braid_quad){ids[SUBJECT], ids[PREDICATE], ids[OBJECT], in.id});
}

static void open_source(runner *self, triple_scan *scan, size_t index)
{
    scan->source_index = index;
    scan->source = source_at(self, index);
    scan->matches = match_in(self, scan->source, scan->wanted);
}

size_t braid_dataset_scan(runner *self, triple_scan *scan)
{
    const size_t count = source_count(self);
    scan->matches = (braid_matches){0};
    size_t total = 0;
    for (size_t i = count; i > 0; i--) {
        open_source(self, scan, i - 1);
        total += scan->matches.left;
    }
    return total;
}

atom *braid_dataset_part(runner *self, const triple_scan *scan, size_t part)
{
    const braid_quad *quad = &scan->matches.quad;
    const braid_term_id ids[] = {quad->subject, quad->predicate, quad->object};
    return scan->wanted[part] ? scan->wanted[part] : braid_atom_of_id(self, scan->source.store, ids[part]);
}

atom_quad braid_dataset_triple(runner *self, const triple_scan *scan)
{
    atom_quad triple = {0};
    for (size_t part = 0; part < TRIPLE_PARTS; part++)
        triple.parts[part] = braid_dataset_part(self, scan, part);
    return triple;
}

static bool is_in_earlier_source(runner *self, const triple_scan *scan)
{
    for (size_t i = 0; i < scan->source_index; i++) {
        const atom_quad triple = braid_dataset_triple(self, scan);
        if (match_in(self, source_at(self, i), triple.parts).left)
            return true;
    }
    return false;
}

bool braid_dataset_next(runner *self, triple_scan *scan)
{
    for (;;) {
        spend(self, 1);
        if (scan->matches.left && braid_matches_next(&scan->matches)) {
            if (!is_in_earlier_source(self, scan))
                return true;
        } else if (scan->source_index + 1 < source_count(self)) {
            open_source(self, scan, scan->source_index + 1);
        } else {
            return false;
        }
    }
}
