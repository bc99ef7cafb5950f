// Property paths. From one node at a time, all that a path leads to is listed in `scratch`.
#include "runner.h"

typedef struct {
    runner *runner;
    bool is_backward;
} walk;

static void follow(walk way, const path *route, atom *from, atom_list *out);

static size_t other_end(size_t end)
{
    return end == SUBJECT ? OBJECT : SUBJECT;
}

static void arrive(walk way, atom_list *out, atom *node)
{
    spend(way.runner, 1);
    need(way.runner, braid_arena_push(&way.runner->scratch, out, node));
}

static bool is_excluded(runner *self, const path *route, const triple_scan *scan)
{
    spend(self, route->parts.count);
    for (size_t i = 0; i < route->parts.count; i++)
        if (braid_atom_same(self, atom_at(self, route->parts.items[i]->link),
                            braid_dataset_part(self, scan, PREDICATE)))
            return true;
    return false;
}

static void follow_link(walk way, const path *route, atom *from, atom_list *out)
{
    const size_t far_end = way.is_backward ? SUBJECT : OBJECT;
    triple_scan scan = {.wanted[PREDICATE] = atom_at(way.runner, route->link)};
    scan.wanted[other_end(far_end)] = from;
    for (braid_dataset_scan(way.runner, &scan); braid_dataset_next(way.runner, &scan);)
        if (!is_excluded(way.runner, route, &scan))
            arrive(way, out, braid_dataset_part(way.runner, &scan, far_end));
}

static void follow_sequence(walk way, const path *route, atom *from, atom_list *out)
{
    const size_t count = route->parts.count;
    atom_list reached = {&from, 1, 1};
    for (size_t leg = 0; leg < count; leg++) {
        const path *part = route->parts.items[way.is_backward ? count - 1 - leg : leg];
        atom_list further = {0};
        for (size_t i = 0; i < reached.count; i++)
            follow(way, part, reached.items[i], leg + 1 < count ? &further : out);
        reached = further;
    }
}

// Breadth first, giving each node once.
static void follow_repeatedly(walk way, const path *route, atom *from, atom_list *out)
{
    row_set seen = {.arena = &way.runner->scratch, .width = 1};
    atom_list found = {0};
    if (route->kind != PATH_ONE_OR_MORE)
        arrive(way, &found, from);
    follow(way, route->parts.items[0], from, &found);
    for (size_t i = 0; i < found.count; i++) {
        atom *node = found.items[i];
        if (!braid_atoms_add(way.runner, &seen, &node))
            continue;
        arrive(way, out, node);
        if (route->kind != PATH_ZERO_OR_ONE && node != from)
            follow(way, route->parts.items[0], node, &found);
    }
}

static void follow(walk way, const path *route, atom *from, atom_list *out)
{
    switch (route->kind) {
    case PATH_LINK:
    case PATH_OTHER_LINK:
        follow_link(way, route, from, out);
        break;
    case PATH_INVERSE:
        follow((walk){way.runner, !way.is_backward}, route->parts.items[0], from, out);
        break;
    case PATH_SEQUENCE:
        follow_sequence(way, route, from, out);
        break;
    case PATH_ALTERNATIVE:
        for (size_t i = 0; i < route->parts.count; i++)
            follow(way, route->parts.items[i], from, out);
        break;
    default:
        follow_repeatedly(way, route, from, out);
    }
}

// ---- The step -------------------------------------------------------------------------------------------------------

static bool is_node(runner *self, atom *term)
{
    return braid_dataset_scan(self, &(triple_scan){.wanted[SUBJECT] = term}) ||
           braid_dataset_scan(self, &(triple_scan){.wanted[OBJECT] = term});
}

static void list_nodes(runner *self, atom_list *out)
{
    const braid_arena_mark mark = braid_arena_here(&self->scratch);
    row_set seen = {.arena = &self->scratch, .width = 1};
    triple_scan scan = {0};
    for (braid_dataset_scan(self, &scan); braid_dataset_next(self, &scan);) {
        atom *const ends[] = {braid_dataset_part(self, &scan, SUBJECT), braid_dataset_part(self, &scan, OBJECT)};
        for (size_t i = 0; i < BRAID_COUNT(ends); i++)
            if (braid_atoms_add(self, &seen, &ends[i]))
                need(self, braid_array_push(self->memory, out, ends[i]));
    }
    braid_arena_rewind(&self->scratch, mark);
}

// Between two variables, even a path of no length joins only nodes of the graph.
void braid_pattern_open_path(runner *self, const step *route, cursor *at)
{
    atom *subject = atom_at(self, route->places[SUBJECT]);
    atom *start = subject ? subject : atom_at(self, route->places[OBJECT]);
    const bool has_constant =
        route->places[SUBJECT].kind == PLACE_CONSTANT || route->places[OBJECT].kind == PLACE_CONSTANT;
    at->is_backward = start && !subject;
    at->atoms.count = at->starts.count = 0;
    if (!start)
        list_nodes(self, &at->starts);
    else if (has_constant || is_node(self, start))
        need(self, braid_array_push(self->memory, &at->starts, start));
}

static void follow_from_next_start(runner *self, const step *route, cursor *at)
{
    const braid_arena_mark mark = braid_arena_here(&self->scratch);
    atom_list ends = {0};
    at->start = at->starts.items[--at->starts.count];
    follow((walk){self, at->is_backward}, route->path, at->start, &ends);
    need(self, braid_array_reserve(self->memory, &at->atoms, ends.count));
    for (size_t i = 0; i < ends.count; i++)
        at->atoms.items[i] = ends.items[i];
    at->atoms.count = ends.count;
    at->position = 0;
    braid_arena_rewind(&self->scratch, mark);
}

static bool arrives(runner *self, place end, atom *node)
{
    return end.kind == PLACE_VARIABLE ? unify(self, end.index, node) : braid_atom_same(self, atom_at(self, end), node);
}

bool braid_pattern_next_in_path(runner *self, const step *route, cursor *at)
{
    const size_t near_end = at->is_backward ? OBJECT : SUBJECT;
    for (undo(self, at->mark); at->position < at->atoms.count || at->starts.count; undo(self, at->mark)) {
        if (at->position == at->atoms.count) {
            follow_from_next_start(self, route, at);
            continue;
        }
        atom *end = at->atoms.items[at->position++];
        if (arrives(self, route->places[near_end], at->start) && arrives(self, route->places[other_end(near_end)], end))
            return true;
    }
    return false;
}
