#include "unnest.h"

#include "rowwise.h"

typedef struct {
    braid_operator op;
    braid_unnest_spec spec;
    braid_outbox outbox;
} unnest;

/// The character that tells which kind of value valid JSON text is.
static char first_token(braid_value json)
{
    const char *next = json.bytes;
    while (*next <= ' ')
        next++;
    return *next;
}

static const char *complaint_about(char token)
{
    switch (token) {
    case '{':
        return "UNNEST needs a JSON array, not an object";
    case '"':
        return "UNNEST needs a JSON array, not a string";
    case 't':
    case 'f':
        return "UNNEST needs a JSON array, not a boolean";
    default:
        return "UNNEST needs a JSON array, not a number";
    }
}

static braid_status emit(unnest *self, const braid_eval *eval, braid_value element, const braid_stamp *stamp,
                         braid_step *step)
{
    braid_value *row = braid_outbox_row(&self->outbox);
    braid_columns_gather(eval->columns, self->spec.input_width, eval->at, row);
    row[self->spec.input_width] = element;
    return braid_outbox_commit(&self->outbox, *stamp, step);
}

static braid_status emit_empty(unnest *self, const braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    return self->spec.keep_empty ? emit(self, eval, braid_null(), stamp, step) : BRAID_OK;
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    unnest *self = (unnest *)op;
    const braid_value array = braid_expr_evaluate(self->spec.array, eval);
    if (braid_failed(array))
        return braid_step_reject_failed(step, stamp);
    if (array.is_null || first_token(array) == 'n')
        return emit_empty(self, eval, stamp, step);
    if (first_token(array) != '[')
        return step->reject(step, stamp, BRAID_REJECT_ERROR, complaint_about(first_token(array)));

    braid_json_walk walk = braid_json_enter((braid_json){array.bytes, array.length});
    bool empty = true;
    for (braid_json element; braid_json_next(&walk, NULL, &element); empty = false)
        BRAID_TRY(emit(self, eval, braid_bytes(element.bytes, element.length), stamp, step));
    return empty ? emit_empty(self, eval, stamp, step) : BRAID_OK;
}

static braid_status unnest_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                   braid_step *step)
{
    return braid_rowwise_process(op, batch, step, &((unnest *)op)->outbox, take_row);
}

static const braid_operator_class unnest_class = {.name = "Unnest", .process = unnest_process};

braid_status braid_unnest_new(const braid_site *site, const braid_unnest_spec *spec, braid_operator **out)
{
    unnest *self = BRAID_ARENA_NEW(site->arena, unnest, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->op = (braid_operator){
        .class = &unnest_class, .width = spec->input_width + 1, .reads_clock = braid_expr_reads_clock(spec->array)};
    self->spec = *spec;
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, self->op.width));
    *out = &self->op;
    return BRAID_OK;
}
