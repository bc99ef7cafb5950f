#include "union.h"

static braid_status union_process(braid_operator *self BRAID_UNUSED, size_t input BRAID_UNUSED,
                                  const braid_batch *batch, braid_step *step)
{
    return braid_step_emit(step, batch);
}

static const braid_operator_class union_class = {.name = "Union", .process = union_process};

braid_status braid_union_new(const braid_site *site, const braid_union_spec *spec, braid_operator **out)
{
    const braid_operator op = {.class = &union_class, .width = spec->width};
    *out = braid_arena_copy(site->arena, &op, sizeof op);
    return *out ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}
