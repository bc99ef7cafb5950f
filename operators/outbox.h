/// Gathers the rows that an operator makes one by one, and emits them in batches.
#pragma once

#include "operator.h"

/// The bytes that its rows point to must last until they have been emitted.
typedef struct {
    braid_value *values;
    braid_stamp *stamps;
    braid_column *columns;
    size_t width, count, capacity;
} braid_outbox;

/// Its arrays live in `arena`.
braid_status braid_outbox_init(braid_outbox *outbox, braid_arena *arena, size_t width);

/// Where to write the next row. It counts once it is committed.
static inline braid_value *braid_outbox_row(const braid_outbox *outbox)
{
    return outbox->values + outbox->count * outbox->width;
}

static inline braid_status braid_outbox_flush(braid_outbox *outbox, braid_step *step)
{
    const braid_batch batch = {.count = outbox->count, .columns = outbox->columns, .stamps = outbox->stamps};
    outbox->count = 0;
    return braid_step_emit(step, &batch);
}

/// Count the row, and emit all if that fills the outbox.
static inline braid_status braid_outbox_commit(braid_outbox *outbox, braid_stamp stamp, braid_step *step)
{
    outbox->stamps[outbox->count++] = stamp;
    return outbox->count == outbox->capacity ? braid_outbox_flush(outbox, step) : BRAID_OK;
}
