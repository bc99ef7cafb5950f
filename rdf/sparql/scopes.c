// Which variables each step binds and reads, and what follows from that.
#include "functions.h"
#include "parser.h"

typedef struct {
    parser *parser;
    query *query;
    size_t words;             // In a set of variables.
    uint64_t *from_arguments; // The variables whose values may come from a parameter.
    bool is_volatile;
} analysis;

// Sets of variables, a bit for each.
typedef struct {
    uint64_t *certain;   // Bound in every solution.
    uint64_t *possible;  // Bound in some.
    uint64_t *mentioned; // Bound or read.
    bool has_parameter;
} usage;

static uint64_t *new_set(const analysis *self)
{
    return checked(self->parser, BRAID_ARENA_NEW(&self->parser->stack, uint64_t, self->words));
}

static usage new_usage(const analysis *self)
{
    return (usage){new_set(self), new_set(self), new_set(self), false};
}

static void include(uint64_t *set, size_t index)
{
    set[index / 64] |= UINT64_C(1) << index % 64;
}

static bool includes(const uint64_t *set, size_t index)
{
    return set[index / 64] >> index % 64 & 1;
}

// `except` may be NULL.
static void include_all(const analysis *self, uint64_t *set, const uint64_t *added, const uint64_t *except)
{
    for (size_t i = 0; i < self->words; i++)
        set[i] |= added[i] & (except ? ~except[i] : UINT64_MAX);
}

static void list_set(const analysis *self, const uint64_t *set, const uint64_t *except, variable_list *out)
{
    out->count = 0;
    for (size_t i = 0; i < self->words; i++)
        BRAID_EACH_BIT(bit, set[i] & (except ? ~except[i] : UINT64_MAX))
            APPEND(self->parser, out, i * 64 + bit);
}

static void note_binding(usage *out, size_t index, bool is_certain)
{
    include(out->mentioned, index);
    include(out->possible, index);
    if (is_certain)
        include(out->certain, index);
}

static bool needs_arguments(const analysis *self, const usage *used)
{
    uint64_t shared = 0;
    for (size_t i = 0; i < self->words; i++)
        shared |= used->mentioned[i] & self->from_arguments[i];
    return shared || used->has_parameter;
}

static void note_mentions(const analysis *self, usage *out, const usage *inner)
{
    include_all(self, out->mentioned, inner->mentioned, NULL);
    out->has_parameter |= inner->has_parameter;
}

// ---- Steps ----------------------------------------------------------------------------------------------------------

// `out` starts empty.
static void analyse_step(analysis *self, step *analysed, usage *out);

static void analyse_expression(analysis *self, const expression *analysed, usage *out)
{
    if (analysed->place.kind == PLACE_VARIABLE)
        include(out->mentioned, analysed->place.index);
    for (const expression *operand = analysed->operands; operand; operand = operand->next)
        analyse_expression(self, operand, out);
    if (analysed->pattern) {
        const bool was_volatile = self->is_volatile;
        const braid_arena_mark mark = braid_arena_here(&self->parser->stack);
        usage inner = new_usage(self);
        analyse_step(self, analysed->pattern, &inner);
        note_mentions(self, out, &inner);
        braid_arena_rewind(&self->parser->stack, mark);
        self->is_volatile |= was_volatile;
    }
    self->is_volatile |= analysed->function && analysed->function->traits & IS_VOLATILE;
}

static void note_child(const analysis *self, const step *parent, size_t index, const usage *child, usage *out)
{
    note_mentions(self, out, child);
    if (parent->kind != STEP_MINUS)
        include_all(self, out->possible, child->possible, NULL);
    if (parent->kind == STEP_UNION && index > 0) {
        for (size_t i = 0; i < self->words; i++)
            out->certain[i] &= child->certain[i];
    } else if (parent->kind != STEP_MINUS && parent->kind != STEP_OPTIONAL) {
        include_all(self, out->certain, child->certain, NULL);
    }
}

static void analyse_children(analysis *self, step *parent, usage *out)
{
    uint64_t *hidden = new_set(self);
    for (size_t i = 0; i < parent->children.count; i++) {
        const braid_arena_mark mark = braid_arena_here(&self->parser->stack);
        step *child = parent->children.items[i];
        usage used = new_usage(self);
        analyse_step(self, child, &used);
        if (child->kind >= STEP_FILTER)
            include_all(self, hidden, used.mentioned, out->certain);
        if (parent->kind == STEP_MINUS) {
            list_set(self, used.certain, NULL, &parent->columns);
            list_set(self, used.possible, used.certain, &parent->hidden);
        }
        note_child(self, parent, i, &used, out);
        braid_arena_rewind(&self->parser->stack, mark);
    }
    if (parent->kind == STEP_GROUP && !parent->sees_all)
        list_set(self, hidden, NULL, &parent->hidden);
}

static void analyse_table(analysis *self, const step *rows, usage *out)
{
    query *inner = rows->subquery;
    if (inner && !inner->is_analysed)
        braid_syntax_analyse(self->parser, inner);
    out->has_parameter = rows->kind == STEP_PARAMETER || (inner && inner->has_parameters);
    for (size_t i = 0; i < rows->columns.count; i++) {
        bool is_certain = rows->kind == STEP_VALUES;
        for (size_t row = 0; row < rows->row_count; row++)
            is_certain &= rows->cells.items[row * rows->columns.count + i].kind != PLACE_EMPTY;
        note_binding(out, rows->columns.items[i], is_certain);
        if (inner ? inner->variables.items[inner->columns.items[i]]->is_from_arguments : out->has_parameter)
            include(self->from_arguments, rows->columns.items[i]);
    }
}

static void analyse_step(analysis *self, step *analysed, usage *out)
{
    if (analysed->children.count)
        analyse_children(self, analysed, out);
    if (is_table(analysed))
        analyse_table(self, analysed, out);
    if (analysed->expression) {
        self->is_volatile = false;
        analyse_expression(self, analysed->expression, out);
        analysed->is_volatile = self->is_volatile;
        list_set(self, out->mentioned, NULL, &analysed->columns);
    }
    for (size_t i = 0; i < BRAID_COUNT(analysed->places); i++)
        if (analysed->places[i].kind == PLACE_VARIABLE)
            note_binding(out, analysed->places[i].index, true);
    if (analysed->name.kind == PLACE_VARIABLE)
        note_binding(out, analysed->name.index, analysed->kind != STEP_BIND);
    analysed->needs_arguments = needs_arguments(self, out);
    if (analysed->kind == STEP_BIND && analysed->needs_arguments)
        include(self->from_arguments, analysed->name.index);
}

// ---- Queries --------------------------------------------------------------------------------------------------------

static void analyse_result(analysis *self, const expression *analysed, size_t result, usage *whole)
{
    if (analysed)
        analyse_expression(self, analysed, whole);
    if (whole->has_parameter)
        include(self->from_arguments, result);
}

static void analyse_clauses(analysis *self)
{
    query *whole = self->query;
    usage pattern = new_usage(self), finish = new_usage(self);
    analyse_step(self, whole->where, &pattern);
    for (size_t i = 0; i < whole->group_keys.count; i++)
        analyse_result(self, whole->group_keys.items[i].expression, whole->group_keys.items[i].variable, &pattern);
    for (size_t i = 0; i < whole->aggregates.count; i++)
        analyse_result(self, whole->aggregates.items[i].operand, whole->aggregates.items[i].variable, &pattern);
    analyse_step(self, whole->finish, &finish);
    for (size_t i = 0; i < whole->order_keys.count; i++)
        analyse_expression(self, whole->order_keys.items[i].expression, &finish);
    whole->has_parameters = pattern.has_parameter || finish.has_parameter;
}

void braid_syntax_analyse(parser *self, query *whole)
{
    const braid_arena_mark mark = braid_arena_here(&self->stack);
    analysis state = {.parser = self, .query = whole, .words = whole->variables.count / 64 + 1};
    state.from_arguments = new_set(&state);
    analyse_clauses(&state);
    if (whole->has_parameters) // A variable can be read before the parameter that binds it is written.
        analyse_clauses(&state);
    for (size_t i = 0; i < whole->variables.count; i++)
        whole->variables.items[i]->is_from_arguments = includes(state.from_arguments, i);
    whole->is_analysed = true;
    braid_arena_rewind(&self->stack, mark);
}

// ---- Keeping --------------------------------------------------------------------------------------------------------

static bool is_pattern(const step *one)
{
    return one->kind == STEP_TRIPLE || one->kind == STEP_PATH;
}

// How many steps at the start of a group may be taken in any order; 0 if they include no pattern, or one that the
// arguments narrow, for which the indexes are better.
static size_t keepable_span(const step *group)
{
    size_t span = 0, patterns = 0;
    for (; span < group->children.count && group->children.items[span]->kind < STEP_FILTER; span++) {
        const step *child = group->children.items[span];
        if (is_pattern(child) ? child->needs_arguments : child->kind != STEP_PARAMETER)
            return 0;
        patterns += is_pattern(child);
    }
    return patterns ? span : 0;
}

void braid_syntax_keep_patterns(parser *self, query *whole)
{
    const size_t span = whole->has_parameters ? keepable_span(whole->where) : 0;
    if (!span)
        return;
    step *kept = self->request->kept = braid_syntax_step(self, STEP_KEPT, NULL);
    step *patterns = braid_syntax_step(self, STEP_GROUP, kept);
    const step_list children = whole->where->children;
    whole->where->children = (step_list){0};
    for (size_t i = 0; i < children.count; i++) {
        step *parent = i < span && is_pattern(children.items[i]) ? patterns : whole->where;
        APPEND(self, &parent->children, children.items[i]);
        if (i + 1 == span)
            APPEND(self, &whole->where->children, kept);
    }
    analysis state = {.parser = self, .query = whole, .words = whole->variables.count / 64 + 1};
    state.from_arguments = new_set(&state);
    usage used = new_usage(&state);
    analyse_step(&state, patterns, &used);
    list_set(&state, used.possible, NULL, &kept->columns);
}
