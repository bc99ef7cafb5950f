// Binding an aggregate to its arguments, and the methods that it has unless it brings its own.
#include "aggregate.h"

#include "../overload.h"

static const braid_aggregate_form *const families[] = {braid_sum_forms, braid_extreme_forms, braid_moment_forms,
                                                       braid_percentile_forms};

bool braid_pool_own(braid_pool *pool, braid_value *value)
{
    char *bytes = value->length ? braid_pool_take(pool, value->length) : NULL;
    if (bytes)
        value->bytes = memcpy(bytes, value->bytes, value->length);
    return bytes || !value->length;
}

void braid_pool_disown(braid_pool *pool, braid_value value)
{
    if (value.length)
        braid_pool_give(pool, (char *)value.bytes, value.length);
}

void *braid_pool_enlarge(braid_pool *pool, void *piece, size_t size, size_t larger)
{
    void *moved = braid_pool_take(pool, larger);
    if (moved && size) {
        memcpy(moved, piece, size);
        braid_pool_give(pool, piece, size);
    }
    return moved;
}

static braid_status add_one_by_one(const braid_aggregate *self, char *const *groups, size_t offset,
                                   const braid_batch *batch, braid_pool *pool)
{
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        braid_value arguments[MOST_PARAMETERS];
        braid_columns_gather(batch->columns, self->argument_count, at, arguments);
        BRAID_TRY(self->add(self, groups[i] + offset, arguments, &batch->stamps[at], pool));
    }
    return BRAID_OK;
}

static void clear_words(const braid_aggregate *self, void *state, BRAID_UNUSED braid_pool *pool)
{
    memset(state, 0, self->state_size);
}

static void save_words(const braid_aggregate *self, const void *state, braid_buffer *out)
{
    for (size_t at = 0; at < self->state_size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)state + at, sizeof word);
        braid_save_word(out, word);
    }
}

static braid_status restore_words(const braid_aggregate *self, void *state, braid_snapshot *in,
                                  BRAID_UNUSED braid_pool *pool)
{
    for (size_t at = 0; at < self->state_size; at += sizeof(uint64_t)) {
        const uint64_t word = braid_load_word(in);
        memcpy((char *)state + at, &word, sizeof word);
    }
    return braid_aggregate_restored(in);
}

bool braid_aggregate_exists(const braid_registry *registry, const char *name)
{
    braid_overloads choice = {.name = name};
    braid_aggregates_offer(&choice, &(braid_builder){.registry = registry});
    return choice.best != NULL;
}

void braid_aggregates_offer(braid_overloads *choice, const braid_builder *builder)
{
    for (size_t i = 0; i < BRAID_COUNT(families); i++)
        for (const braid_aggregate_form *form = families[i]; form->name; form++)
            braid_overloads_offer(choice, braid_signature_of(form->name, form->parameters), form);
    for (size_t i = 0; builder->registry && i < builder->registry->aggregates.count; i++) {
        const braid_aggregate_function *function = &builder->registry->aggregates.items[i];
        const braid_signature signature = {function->name, function->argument_types, .count = function->argument_count,
                                           .is_registered = true};
        braid_overloads_offer(choice, signature, function);
    }
}

static braid_aggregate instance_of(const braid_aggregate_form *form, const braid_expr *const *arguments, size_t count)
{
    static const double half = 0.5;
    braid_aggregate made = *form->methods;
    made.name = form->name;
    made.type = form->result == ANY ? arguments[0]->type : form->result;
    made.arguments = arguments;
    made.argument_count = count - form->takes_fraction;
    made.result = form->read;
    if (!made.data)
        made.data = form->takes_fraction ? &arguments[count - 1]->constant.real : &half;
    if (!made.clear) {
        made.clear = clear_words;
        made.save = save_words;
        made.restore = restore_words;
    }
    made.fingerprint ^= braid_name_hash(form->name);
    for (size_t i = 0; i < count; i++)
        made.fingerprint = braid_expr_hash(made.fingerprint, arguments[i]);
    return made;
}

// NULL if memory ran out.
static const braid_aggregate_form *form_of_registered(braid_arena *arena, const braid_aggregate_function *registered)
{
    const braid_aggregate_function *function = braid_arena_copy(arena, registered, sizeof *registered);
    braid_aggregate *methods = BRAID_ARENA_NEW(arena, braid_aggregate, 1);
    if (!function || !methods)
        return NULL;
    *methods = braid_aggregate_methods_of(function);
    const braid_aggregate_form form = {function->name, function->result_type, .methods = methods,
                                       .read = methods->result};
    return braid_arena_copy(arena, &form, sizeof form);
}

static bool is_fraction(const braid_expr *expr)
{
    const braid_value value = expr->constant;
    return expr->kind == BRAID_EXPR_CONSTANT && !value.is_null && value.real >= 0 && value.real <= 1;
}

const braid_aggregate *braid_build_aggregate(const braid_builder *builder, const char *name,
                                             const braid_expr *const *arguments, size_t count, bool distinct)
{
    braid_overloads choice = {name, arguments, .count = count};
    arguments = braid_overloads_choose(&choice, builder, braid_aggregates_offer);
    if (!arguments)
        return NULL;
    const braid_aggregate_form *form =
        choice.signature.is_registered ? form_of_registered(builder->arena, choice.best) : choice.best;
    if (!form)
        return braid_build_check(builder, NULL);
    if (form->takes_fraction && !is_fraction(arguments[count - 1]))
        return braid_build_fail(builder, BRAID_ERR_INVALID, "the fraction of %s must be a constant from 0 to 1",
                                form->name);
    if (distinct && !count)
        return braid_build_fail(builder, BRAID_ERR_INVALID, "DISTINCT needs an argument in %s", form->name);
    braid_aggregate made = instance_of(form, arguments, count);
    if (distinct && !form->ignores_repeats && !braid_aggregate_make_distinct(builder->arena, &made))
        return braid_build_check(builder, NULL);
    if (!made.add_batch)
        made.add_batch = add_one_by_one;
    return braid_build_check(builder, braid_arena_copy(builder->arena, &made, sizeof made));
}
