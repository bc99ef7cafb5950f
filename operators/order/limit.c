#include "../shape.h"
#include "order.h"

/// It passes the rows numbered from `first` up to, but not including, `end`.
typedef struct {
    braid_operator op;
    uint64_t first, end;
    uint64_t seen;
} limit;

static void set_seen(limit *self, uint64_t seen)
{
    self->seen = seen;
    self->op.finished = BRAID_MAX(seen, self->first) >= self->end;
}

static braid_status limit_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                  braid_step *step)
{
    limit *self = (limit *)op;
    const uint64_t before = self->seen;
    set_seen(self, before + batch->count);
    const uint64_t first = BRAID_MAX(self->first, before), end = BRAID_MIN(self->end, self->seen);
    if (first >= end)
        return BRAID_OK;
    const braid_batch passed = braid_batch_slice(batch, first - before, end - first);
    return braid_step_emit(step, &passed);
}

static braid_status limit_advance(braid_operator *op, const int64_t *watermarks BRAID_UNUSED, int64_t *passed,
                                  braid_step *step BRAID_UNUSED)
{
    if (op->finished)
        *passed = BRAID_END_OF_TIME;
    return BRAID_OK;
}

static braid_status limit_save(braid_operator *op, braid_buffer *out)
{
    braid_save_word(out, ((limit *)op)->seen);
    return braid_buffer_status(out);
}

static braid_status limit_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn BRAID_UNUSED)
{
    set_seen((limit *)op, braid_load_word(in));
    return braid_load_status(in);
}

static bool limit_adopt(braid_operator *op, braid_operator *old)
{
    set_seen((limit *)op, ((limit *)old)->seen);
    return true;
}

static void limit_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    if (analyze)
        braid_buffer_print(out, "has seen %llu rows%s\n", (unsigned long long)((const limit *)op)->seen,
                           op->finished ? ", and is finished" : "");
}

static const braid_operator_class limit_class = {.name = "Limit",
                                                 .process = limit_process,
                                                 .advance = limit_advance,
                                                 .save = limit_save,
                                                 .restore = limit_restore,
                                                 .adopt = limit_adopt,
                                                 .describe = limit_describe};

braid_status braid_limit_new(const braid_site *site, const braid_limit_spec *spec, braid_operator **out)
{
    limit *self = BRAID_ARENA_NEW(site->arena, limit, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->first = spec->offset;
    self->end = spec->offset + BRAID_MIN(spec->limit, BRAID_NO_LIMIT - spec->offset);
    const uint64_t hash = braid_hash_word(braid_hash_word(site->lineage, self->first), self->end);
    self->op = (braid_operator){
        .class = &limit_class, .width = spec->width, .fingerprint = braid_operator_fingerprint(&limit_class, hash)};
    set_seen(self, 0);
    *out = &self->op;
    return BRAID_OK;
}
