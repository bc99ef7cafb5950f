// GROUP BY and the aggregates. Rows where an aggregate's operand is unbound are passed over; any other error in it
// makes SUM, AVG and GROUP_CONCAT unbound.
#include "runner.h"

typedef struct {
    int64_t count;
    value result;
    BRAID_ARRAY(char) text;
    row_set seen;
    bool has_failed;
} tally;

static tally *new_tallies(runner *self)
{
    const query *grouped = self->frame.query;
    tally *made = ZEROED(self, &self->arena, tally, grouped->aggregates.count);
    for (size_t i = 0; i < grouped->aggregates.count; i++)
        made[i].seen = (row_set){.arena = &self->arena,
                                 .width = grouped->aggregates.items[i].operand ? 1 : grouped->in_scope.count};
    return made;
}

static void add_text(runner *self, tally *so_far, const braid_term *text)
{
    spend(self, text->length / 16);
    for (size_t i = 0; i < text->length; i++)
        need(self, braid_arena_push(&self->arena, &so_far->text, text->text[i]));
}

static bool is_better(aggregate_kind kind, const value *offered, const value *best)
{
    const int order = kind == AGGREGATE_SAMPLE ? 0 : braid_literal_order(offered, best);
    return kind == AGGREGATE_MIN ? order < 0 : order > 0;
}

static void add_value(runner *self, const aggregate *wanted, tally *so_far, value *added)
{
    if (wanted->kind == AGGREGATE_SUM || wanted->kind == AGGREGATE_AVG) {
        const value zero = integer_value(0);
        so_far->result = braid_number_combine('+', so_far->count ? &so_far->result : &zero, added);
    } else if (wanted->kind == AGGREGATE_GROUP_CONCAT) {
        so_far->has_failed |= added->type == VALUE_BLANK;
        if (so_far->count)
            add_text(self, so_far, &wanted->separator);
        add_text(self, so_far, braid_solution_spell(self, added));
    } else if (wanted->kind != AGGREGATE_COUNT && (!so_far->count || is_better(wanted->kind, added, &so_far->result))) {
        so_far->result = added->term ? braid_atom_of_value(self, added)->value : *added;
    }
    so_far->count++;
}

static bool is_new_solution(runner *self, tally *so_far)
{
    const variable_list *named = &self->frame.query->in_scope;
    atom **row = ZEROED(self, &self->scratch, atom *, named->count);
    for (size_t i = 0; i < named->count; i++)
        row[i] = self->frame.bindings[named->items[i]];
    return braid_atoms_add(self, &so_far->seen, row);
}

static void add_solution(runner *self, const aggregate *wanted, tally *so_far)
{
    if (!wanted->operand) {
        so_far->count += !wanted->is_distinct || is_new_solution(self, so_far);
        return;
    }
    value added = braid_solution_evaluate(self, wanted->operand);
    if (!added.type)
        so_far->has_failed |= wanted->operand->kind != EXPRESSION_PLACE;
    else if (!wanted->is_distinct || braid_atoms_add(self, &so_far->seen, &(atom *){braid_atom_of_value(self, &added)}))
        add_value(self, wanted, so_far, &added);
}

static void add_to_group(runner *self, row_set *groups, atom **keys)
{
    const query *grouped = self->frame.query;
    const size_t mark = self->trail.count;
    for (size_t i = 0; i < grouped->group_keys.count; i++) {
        keys[i] = braid_solution_atom(self, grouped->group_keys.items[i].expression);
        assign(self, &self->frame.bindings[grouped->group_keys.items[i].variable], keys[i]);
    }
    set_entry *group = braid_atoms_enter(self, groups, keys);
    if (!group->payload)
        group->payload = new_tallies(self);
    const braid_arena_mark scratch = braid_arena_here(&self->scratch);
    spend(self, grouped->aggregates.count);
    for (size_t i = 0; i < grouped->aggregates.count; i++)
        add_solution(self, &grouped->aggregates.items[i], (tally *)group->payload + i);
    braid_arena_rewind(&self->scratch, scratch);
    undo(self, mark);
}

row_set braid_solutions_group(runner *self)
{
    const query *grouped = self->frame.query;
    row_set groups = {.arena = &self->arena, .width = grouped->group_keys.count};
    atom **keys = ZEROED(self, &self->arena, atom *, groups.width);
    if (!groups.width)
        braid_atoms_enter(self, &groups, keys)->payload = new_tallies(self);
    for (braid_pattern_open(self, grouped->where); braid_pattern_next(self, grouped->where);)
        add_to_group(self, &groups, keys);
    return groups;
}

static value result_of(aggregate_kind kind, const tally *all, braid_term *room)
{
    const value count = integer_value(all->count);
    if (kind == AGGREGATE_COUNT)
        return count;
    if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX || kind == AGGREGATE_SAMPLE)
        return all->result;
    if (all->has_failed)
        return no_value();
    if (kind == AGGREGATE_GROUP_CONCAT) {
        *room = braid_term_normalised((braid_term){BRAID_TERM_LITERAL, all->text.items, all->text.count, NULL, NULL});
        return braid_literal_decode(room);
    }
    if (!all->count)
        return count;
    return kind == AGGREGATE_SUM ? all->result : braid_number_combine('/', &all->result, &count);
}

void braid_solutions_bind_group(runner *self, const set_entry *group)
{
    const query *grouped = self->frame.query;
    self->solution_blank = 0;
    for (size_t i = 0; i < grouped->group_keys.count; i++)
        assign(self, &self->frame.bindings[grouped->group_keys.items[i].variable], group->atoms[i]);
    for (size_t i = 0; i < grouped->aggregates.count; i++) {
        braid_term room;
        const value result = result_of(grouped->aggregates.items[i].kind, (const tally *)group->payload + i, &room);
        assign(self, &self->frame.bindings[grouped->aggregates.items[i].variable], braid_atom_of_value(self, &result));
    }
}
