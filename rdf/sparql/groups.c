// A group joins its steps by backtracking. The order is chosen as it goes: each time, the step that has the fewest
// solutions with the variables as they are bound then. The store counts the matches of a triple exactly.
#include "runner.h"

enum { MOST_CANDIDATES = 16, ANCHORED_PATH_COST = 16, NESTED_COST = 1000 };

#define LOOSE_PATH_COST (SIZE_MAX - 1)
#define NOT_YET SIZE_MAX

void braid_pattern_hide(runner *self, const step *hider, cursor *at)
{
    need(self, braid_array_reserve(self->memory, &at->atoms, hider->hidden.count));
    spend(self, hider->hidden.count / 8);
    for (size_t i = 0; i < hider->hidden.count; i++) {
        const size_t index = hider->hidden.items[i];
        at->atoms.items[i] = self->frame.bindings[index];
        if (at->atoms.items[i])
            assign(self, &self->frame.bindings[index], self->frame.pinned ? self->frame.pinned[index] : NULL);
    }
}

static bool reveal(runner *self, const step *group, const cursor *at)
{
    for (size_t i = 0; i < group->hidden.count; i++)
        if (!unify(self, group->hidden.items[i], at->atoms.items[i]))
            return false;
    return true;
}

void braid_pattern_open_group(runner *self, const step *group, cursor *at)
{
    braid_pattern_hide(self, group, at);
    need(self, braid_array_reserve(self->memory, &at->order, group->children.count));
    spend(self, group->children.count / 8);
    for (size_t i = 0; i < group->children.count; i++)
        at->order.items[i] = group->children.items[i];
}

// A variable stays as it is bound, so a filter can go as soon as all that it reads is.
static bool is_ready(const runner *self, const step *filter)
{
    for (size_t i = 0; i < filter->columns.count; i++)
        if (!self->frame.bindings[filter->columns.items[i]])
            return false;
    return !filter->is_volatile;
}

static bool opens_to_count(const step *candidate)
{
    return candidate->kind == STEP_TRIPLE || is_table(candidate);
}

static size_t cost_of(runner *self, const step *candidate)
{
    if (opens_to_count(candidate))
        return (is_table(candidate) ? braid_pattern_open_table : braid_pattern_open_triple)(self, candidate,
                                                                                            cursor_of(self, candidate));
    if (candidate->kind == STEP_FILTER)
        return is_ready(self, candidate) ? 0 : NOT_YET;
    if (candidate->kind != STEP_PATH)
        return NESTED_COST;
    const bool is_anchored = atom_at(self, candidate->places[SUBJECT]) || atom_at(self, candidate->places[OBJECT]);
    return is_anchored ? ANCHORED_PATH_COST : LOOSE_PATH_COST;
}

// Move the best of the steps from `order[0]` on to the front, and open it.
static void open_cheapest(runner *self, step **order, size_t count)
{
    size_t best = 0, least = NOT_YET, seen = 0;
    for (size_t weighed = 0; seen < count && order[seen]->kind <= STEP_FILTER && weighed < MOST_CANDIDATES && least > 1;
         seen++) {
        const size_t cost = cost_of(self, order[seen]);
        weighed += cost != NOT_YET;
        if (cost < least) {
            least = cost;
            best = seen;
        }
    }
    spend(self, seen);
    step *chosen = order[best];
    for (; best; best--)
        order[best] = order[best - 1];
    order[0] = chosen;
    if (!opens_to_count(chosen))
        braid_pattern_open(self, chosen);
}

// `position` steps are open. True when all are, and each is at a solution.
static bool advance(runner *self, const step *group, cursor *at)
{
    const size_t count = group->children.count;
    for (bool has_solution = is_first_call(at);;) {
        if (has_solution && at->position == count)
            return true;
        if (has_solution) {
            open_cheapest(self, at->order.items + at->position, count - at->position);
            at->position++;
        } else if (!at->position) {
            return false;
        }
        const step *last = at->order.items[at->position - 1];
        has_solution = braid_pattern_next(self, last);
        at->position -= !has_solution;
        if (last->kind < STEP_FILTER)
            self->solution_blank = 0;
    }
}

bool braid_pattern_next_in_group(runner *self, const step *group, cursor *at)
{
    if (at->is_started)
        undo(self, at->solution_mark);
    while (advance(self, group, at)) {
        at->solution_mark = self->trail.count;
        if (reveal(self, group, at))
            return true;
        undo(self, at->solution_mark);
    }
    undo(self, at->mark);
    return false;
}
