// The value of an expression in the present solution.
#include "functions.h"

static const value unbound = {0};

// Most operands are variables and constants, whose values need no copying.
static inline const value *operand_value(runner *self, const expression *operand, value *room)
{
    if (operand->kind != EXPRESSION_PLACE) {
        *room = braid_solution_evaluate(self, operand);
        return room;
    }
    const atom *bound = atom_at(self, operand->place);
    return bound ? &bound->value : &unbound;
}

// Ranking many sources is mostly arithmetic on doubles and integers, which fits in registers. A decimal can only meet a
// double here. Whatever else happens gives VALUE_ERROR, which means that the general way must decide.
typedef struct {
    value_type type;
    double real; // An integer is small enough to be exact.
} quick_number;

static quick_number quick_arithmetic(const runner *self, const expression *chain);

static inline quick_number quick_operand(const runner *self, const expression *operand)
{
    if (operand->kind == EXPRESSION_ARITHMETIC)
        return quick_arithmetic(self, operand);
    const atom *bound = atom_at(self, operand->place);
    return bound ? (quick_number){bound->value.type, bound->value.real} : (quick_number){0};
}

static quick_number quick_arithmetic(const runner *self, const expression *chain)
{
    quick_number left = quick_operand(self, chain->operands);
    for (const expression *operand = chain->operands->next; operand; operand = operand->next) {
        const quick_number right = quick_operand(self, operand);
        const value_type type = BRAID_MAX(left.type, right.type);
        const double result = combine_reals(operand->sign, left.real, right.real);
        const bool holds = type == VALUE_DOUBLE || (type == VALUE_INTEGER && operand->sign != '/' &&
                                                    fabs(left.real) + fabs(right.real) + fabs(result) < 0x1p53);
        if (!holds || BRAID_MIN(left.type, right.type) < VALUE_INTEGER)
            return (quick_number){0};
        left = (quick_number){type, type == VALUE_INTEGER ? result + 0.0 : result}; // No integer is minus zero.
    }
    return left;
}

static value arithmetic(runner *self, const expression *chain)
{
    const quick_number quick = quick_arithmetic(self, chain);
    if (quick.type)
        return quick.type == VALUE_DOUBLE ? real_value(VALUE_DOUBLE, quick.real) : integer_value((int64_t)quick.real);
    value result = braid_solution_evaluate(self, chain->operands), room;
    for (const expression *operand = chain->operands->next; operand; operand = operand->next)
        result = braid_number_combine(operand->sign, &result, operand_value(self, operand, &room));
    return result;
}

static value truth_of(runner *self, const expression *condition)
{
    value room;
    return braid_literal_truth(operand_value(self, condition, &room));
}

// `||` and `&&`: one operand that is `decisive` outweighs any errors.
static value connective(runner *self, const expression *operand, bool decisive)
{
    value result = truth_value(!decisive);
    for (; operand; operand = operand->next) {
        const value truth = truth_of(self, operand);
        if (truth.type && truth.digits == decisive)
            return truth;
        result = truth.type ? result : truth;
    }
    return result;
}

static value membership(runner *self, const expression *first)
{
    value result = truth_value(false), room;
    const value wanted = braid_solution_evaluate(self, first);
    for (const expression *member = first->next; member && !result.digits; member = member->next) {
        const value equal = braid_literal_equal(&wanted, operand_value(self, member, &room));
        result = equal.digits || !equal.type ? equal : result;
    }
    return result;
}

static value choice(runner *self, const expression *condition)
{
    const value truth = truth_of(self, condition);
    return truth.type ? braid_solution_evaluate(self, truth.digits ? condition->next : condition->next->next) : truth;
}

static value first_without_error(runner *self, const expression *operand)
{
    value result = no_value();
    for (; operand && !result.type; operand = operand->next)
        result = braid_solution_evaluate(self, operand);
    return result;
}

static bool fits(const value *argument, char wanted)
{
    switch (wanted) {
    case 'n':
        return is_number(argument);
    case 's':
        return argument->type == VALUE_STRING;
    case 't':
        return is_text(argument);
    case 'd':
        return argument->type == VALUE_DATE_TIME || argument->type == VALUE_DATE;
    case 'l':
        return argument->type > VALUE_IRI;
    default:
        return argument->type != VALUE_ERROR;
    }
}

static value call_function(runner *self, const expression *site)
{
    const sparql_function *function = site->function;
    function_call call = {self, site, take(self, &self->scratch, site->operand_count * sizeof(value)), 0,
                          function->variant};
    for (const expression *operand = site->operands; operand; operand = operand->next) {
        value *argument = &call.arguments[call.count];
        *argument = braid_solution_evaluate(self, operand);
        if (!fits(argument, function->takes[function->traits & TAKES_ANY_NUMBER ? 0 : call.count]))
            return no_value();
        spend(self, argument->term ? argument->term->length / 16 : 0);
        call.count++;
    }
    return function->apply(&call);
}

value braid_solution_evaluate(runner *self, const expression *evaluated)
{
    spend(self, evaluated->operand_count + evaluated->size / 16);
    switch (evaluated->kind) {
    case EXPRESSION_PLACE:
        return *operand_value(self, evaluated, &(value){0});
    case EXPRESSION_ARITHMETIC:
        return arithmetic(self, evaluated);
    case EXPRESSION_CALL:
        return call_function(self, evaluated);
    case EXPRESSION_OR:
    case EXPRESSION_AND:
        return connective(self, evaluated->operands, evaluated->kind == EXPRESSION_OR);
    case EXPRESSION_IN:
        return membership(self, evaluated->operands);
    case EXPRESSION_IF:
        return choice(self, evaluated->operands);
    case EXPRESSION_COALESCE:
        return first_without_error(self, evaluated->operands);
    case EXPRESSION_BOUND:
        return truth_value(atom_at(self, evaluated->operands->place));
    default:
        return truth_value(braid_pattern_exists(self, evaluated->pattern));
    }
}

atom *braid_solution_atom(runner *self, const expression *evaluated)
{
    const braid_arena_mark mark = braid_arena_here(&self->scratch);
    value room;
    atom *made = braid_atom_of_value(self, operand_value(self, evaluated, &room));
    braid_arena_rewind(&self->scratch, mark);
    return made;
}

bool braid_solution_passes(runner *self, const expression *condition)
{
    const braid_arena_mark mark = braid_arena_here(&self->scratch);
    const bool passes = truth_of(self, condition).digits;
    braid_arena_rewind(&self->scratch, mark);
    return passes;
}

const braid_term *braid_solution_spell(runner *self, value *of)
{
    if (!of->term) {
        braid_term *term = take(self, &self->scratch, sizeof *term + VALUE_CHARS);
        *term = braid_literal_spell(of, (char *)(term + 1));
        of->term = term;
    }
    return of->term;
}
