#include "operator.h"

braid_status braid_operator_take_over(braid_operator *self, braid_operator *old, braid_turn *turn)
{
    if (self->class->adopt && self->class->adopt(self, old))
        return BRAID_OK;
    braid_buffer saved = {.memory = turn->scratch.memory};
    braid_status status = old->class->save(old, &saved);
    if (status == BRAID_OK)
        status = braid_buffer_status(&saved);
    if (status == BRAID_OK)
        status = self->class->restore(self, &(braid_snapshot){saved.bytes, saved.bytes + saved.length, false}, turn);
    braid_buffer_fini(&saved);
    return status;
}
