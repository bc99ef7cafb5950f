// The solutions of each kind of step, other than groups, tables and paths.
#include "runner.h"

// Whether the step is left out, to find all that any arguments could give.
static bool is_waived(const runner *self, const step *taken)
{
    return taken->needs_arguments && self->input->any_arguments;
}

size_t braid_pattern_open_triple(runner *self, const step *triple, cursor *at)
{
    restart(self, at);
    for (size_t i = 0; i < TRIPLE_PARTS; i++)
        at->scan.wanted[i] = atom_at(self, triple->places[i]);
    return braid_dataset_scan(self, &at->scan);
}

static bool next_triple(runner *self, const step *triple, cursor *at)
{
    for (;;) {
        undo(self, at->mark);
        if (!braid_dataset_next(self, &at->scan))
            return false;
        bool agrees = true;
        for (size_t i = 0; i < TRIPLE_PARTS && agrees; i++)
            agrees = at->scan.wanted[i] || unify(self, triple->places[i].index, braid_dataset_part(self, &at->scan, i));
        if (agrees)
            return true;
    }
}

static bool next_in_union(runner *self, const step *either, cursor *at)
{
    for (; at->position < either->children.count; at->position++, at->is_started = false) {
        const step *branch = either->children.items[at->position];
        if (is_first_call(at))
            braid_pattern_open(self, branch);
        if (braid_pattern_next(self, branch))
            return true;
    }
    return false;
}

static void open_graph(runner *self, const step *named, cursor *at)
{
    atom *name = atom_at(self, named->name);
    at->atoms.count = 0;
    if (!name)
        braid_dataset_list(self, &at->atoms);
    else if (braid_dataset_has(self, name))
        need(self, braid_array_push(self->memory, &at->atoms, name));
    at->outer_graph = self->active_graph;
}

static bool next_in_graph(runner *self, const step *named, cursor *at)
{
    for (; at->position < at->atoms.count; at->position++, at->is_started = false) {
        if (is_first_call(at)) {
            assign(self, &self->active_graph, at->atoms.items[at->position]);
            if (named->name.kind == PLACE_VARIABLE)
                unify(self, named->name.index, self->active_graph);
            braid_pattern_open(self, named->children.items[0]);
        } else {
            undo(self, at->solution_mark);
        }
        if (braid_pattern_next(self, named->children.items[0])) {
            at->solution_mark = self->trail.count;
            assign(self, &self->active_graph, at->outer_graph);
            return true;
        }
        undo(self, at->mark);
    }
    return false;
}

static bool next_optional(runner *self, const step *optional, cursor *at)
{
    if (at->position)
        return false;
    if (is_first_call(at))
        braid_pattern_open(self, optional->children.items[0]);
    if (braid_pattern_next(self, optional->children.items[0]))
        return at->has_matched = true;
    at->position++;
    return !at->has_matched || is_waived(self, optional);
}

static bool is_any_bound(const runner *self, const variable_list *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        if (self->frame.bindings[variables->items[i]])
            return true;
    return false;
}

// Whether the right side's solution agrees with what was hidden from it, and has some variable in common with the left.
static bool removes(runner *self, const step *minus, const cursor *at, bool shares)
{
    for (size_t i = 0; i < minus->hidden.count; i++) {
        atom *left = at->atoms.items[i], *right = self->frame.bindings[minus->hidden.items[i]];
        if (left && right && !braid_atom_same(self, left, right))
            return false;
        shares |= left && right;
    }
    return shares;
}

static bool is_subtracted(runner *self, const step *minus, cursor *at)
{
    const bool shares = is_any_bound(self, &minus->columns);
    if (!shares && !is_any_bound(self, &minus->hidden))
        return false;
    braid_pattern_hide(self, minus, at);
    braid_pattern_open(self, minus->children.items[0]);
    bool is_removed = false;
    while (!is_removed && braid_pattern_next(self, minus->children.items[0]))
        is_removed = removes(self, minus, at, shares);
    undo(self, at->mark);
    return is_removed;
}

// A step that has one solution or none.
static bool holds(runner *self, const step *taken, cursor *at)
{
    if (is_waived(self, taken))
        return true;
    if (taken->kind == STEP_BIND)
        return unify(self, taken->name.index, braid_solution_atom(self, taken->expression));
    return taken->kind == STEP_FILTER ? braid_solution_passes(self, taken->expression)
                                      : !is_subtracted(self, taken, at);
}

void braid_pattern_open(runner *self, const step *opened)
{
    cursor *at = cursor_of(self, opened);
    if (opened->kind == STEP_TRIPLE)
        braid_pattern_open_triple(self, opened, at);
    else if (is_table(opened))
        braid_pattern_open_table(self, opened, at);
    else
        restart(self, at);
    if (opened->kind == STEP_GROUP)
        braid_pattern_open_group(self, opened, at);
    else if (opened->kind == STEP_GRAPH)
        open_graph(self, opened, at);
    else if (opened->kind == STEP_PATH)
        braid_pattern_open_path(self, opened, at);
}

bool braid_pattern_next(runner *self, const step *opened)
{
    cursor *at = cursor_of(self, opened);
    spend(self, 1);
    switch (opened->kind) {
    case STEP_TRIPLE:
        return next_triple(self, opened, at);
    case STEP_PATH:
        return braid_pattern_next_in_path(self, opened, at);
    case STEP_GROUP:
        return braid_pattern_next_in_group(self, opened, at);
    case STEP_UNION:
        return next_in_union(self, opened, at);
    case STEP_GRAPH:
        return next_in_graph(self, opened, at);
    case STEP_OPTIONAL:
        return next_optional(self, opened, at);
    case STEP_FILTER:
    case STEP_MINUS:
    case STEP_BIND:
        undo(self, at->mark);
        return is_first_call(at) && holds(self, opened, at);
    default:
        return braid_pattern_next_in_table(self, opened, at);
    }
}

bool braid_pattern_exists(runner *self, const step *pattern)
{
    const size_t mark = self->trail.count, width = self->frame.query->variables.count;
    atom **pinned = self->frame.pinned;
    self->frame.pinned =
        memcpy(take(self, &self->scratch, width * sizeof(atom *)), self->frame.bindings, width * sizeof(atom *));
    spend(self, width / 64);
    braid_pattern_open(self, pattern);
    const bool found = braid_pattern_next(self, pattern);
    undo(self, mark);
    self->frame.pinned = pinned;
    return found;
}
