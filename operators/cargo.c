#include "cargo.h"

void braid_transfer_row(const braid_transfer *transfer, const braid_value *from, braid_value *to)
{
    for (size_t i = 0; i < transfer->count; i++)
        to[i] = transfer->places[i] == SIZE_MAX ? braid_null() : from[transfer->places[i]];
    if (transfer->lacking)
        transfer->heir->unfilled = transfer->lacking;
}

uint64_t braid_cargo_hash(const braid_cargo *cargo, uint64_t seed, const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_COLUMN || expr->kind == BRAID_EXPR_FIELD)
        return braid_hash_word(seed, cargo->origins[expr->index]);
    seed = braid_expr_hash_top(seed, expr);
    for (size_t i = 0; i < expr->argument_count; i++)
        seed = braid_cargo_hash(cargo, seed, expr->arguments[i]);
    return seed;
}

// A column that is made in the same way is the best stand-in, and failing that one of the same name.
enum { SAME_NAME = 1, SAME_ORIGIN = 2 };

static int likeness(const braid_cargo *next, size_t column, const braid_cargo *old, size_t place)
{
    const braid_field *wanted = &next->schema.fields[column], *held = &old->schema.fields[place];
    if (wanted->type != held->type)
        return 0;
    return (next->origins[column] == old->origins[place] ? SAME_ORIGIN : 0) |
           (braid_name_equal(wanted->name, held->name) ? SAME_NAME : 0);
}

// Most columns keep their neighbours, so the search starts at `guess`.
static size_t find_place(const braid_cargo *next, size_t column, const braid_cargo *old, size_t guess)
{
    size_t found = SIZE_MAX;
    int best = 0;
    for (size_t i = 0; i < old->schema.count && best != (SAME_NAME | SAME_ORIGIN); i++) {
        const size_t place = (guess + i) % old->schema.count;
        const int score = likeness(next, column, old, place);
        found = score > best ? place : found;
        best = BRAID_MAX(best, score);
    }
    return found;
}

static bool plan_transfer(braid_operator *heir, const braid_cargo *next, const braid_cargo *old, braid_arena *scratch,
                          braid_transfer *out)
{
    *out = (braid_transfer){heir, BRAID_ARENA_NEW(scratch, size_t, next->schema.count), next->schema.count, NULL};
    for (size_t i = 0; out->places && i < out->count; i++) {
        out->places[i] = find_place(next, i, old, i ? out->places[i - 1] + 1 : 0);
        if (out->places[i] == SIZE_MAX && !out->lacking)
            out->lacking = next->schema.fields[i].name;
    }
    return out->places;
}

braid_status braid_operator_inherit(braid_operator *self, braid_operator *old, braid_turn *turn)
{
    const braid_arena_mark mark = braid_arena_here(&turn->scratch);
    braid_transfer transfers[BRAID_MAX_JOIN_INPUTS];
    bool whole = true;
    for (size_t i = 0; whole && i < self->cargo_count; i++)
        whole = plan_transfer(self, &self->cargo[i], &old->cargo[i], &turn->scratch, &transfers[i]);
    const braid_status status = whole ? self->class->inherit(self, old, transfers, turn) : BRAID_ERR_NO_MEMORY;
    braid_arena_rewind(&turn->scratch, mark);
    return status;
}
