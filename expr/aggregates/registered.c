// Aggregates that a plug-in brings. Their state is plain words, so only adding, merging and reading are their own.
#include "aggregate.h"

#include "../build.h"

static braid_status add(const braid_aggregate *self, void *state, const braid_value *arguments,
                        BRAID_UNUSED const braid_stamp *stamp, BRAID_UNUSED braid_pool *pool)
{
    const braid_aggregate_function *function = self->data;
    if (!arguments[0].is_null && !arguments[self->argument_count - 1].is_null)
        function->add(state, arguments, function->user);
    return BRAID_OK;
}

static braid_status merge(const braid_aggregate *self, void *state, const void *other, BRAID_UNUSED braid_pool *pool)
{
    const braid_aggregate_function *function = self->data;
    function->merge(state, other, function->user);
    return BRAID_OK;
}

static braid_value read_result(const braid_aggregate *self, void *state, braid_eval *eval)
{
    const braid_aggregate_function *function = self->data;
    braid_value result = braid_null();
    braid_error error;
    error.message[0] = '\0';
    const braid_status status = function->result(state, &result, function->user, &error);
    return braid_accept_answer(&(braid_expr){.name = self->name, .type = self->type}, eval, status, result, &error);
}

braid_aggregate braid_aggregate_methods_of(const braid_aggregate_function *function)
{
    return (braid_aggregate){.state_size = braid_round_up(function->state_size, sizeof(uint64_t)),
                             .fingerprint = braid_hash_word(function->version, function->state_size),
                             .add = add,
                             .merge = merge,
                             .result = read_result,
                             .data = function};
}
