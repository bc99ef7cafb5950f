/// The loop of an operator that takes its input a row at a time.
#pragma once

#include "outbox.h"

/// Takes the row that `eval` is on.
typedef braid_status braid_row_taker(braid_operator *self, braid_eval *eval, const braid_stamp *stamp,
                                     braid_step *step);

/// Call `take` for each row, and then flush `outbox`, which may be NULL. Scratch memory lasts until `take` returns, and
/// after that for as long as rows wait in the outbox.
BRAID_INLINE braid_status braid_rowwise_process(braid_operator *self, const braid_batch *batch, braid_step *step,
                                                braid_outbox *outbox, braid_row_taker *take)
{
    braid_eval eval = braid_step_eval(step, batch->columns);
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    for (size_t i = 0; i < batch->count; i++) {
        eval.at = braid_batch_at(batch, i);
        BRAID_TRY(take(self, &eval, &batch->stamps[eval.at], step));
        if (!outbox || !outbox->count)
            braid_arena_rewind(eval.scratch, mark);
    }
    if (outbox)
        BRAID_TRY(braid_outbox_flush(outbox, step));
    braid_arena_rewind(eval.scratch, mark);
    return BRAID_OK;
}

/// Whether a row was late at its source, or is behind an operator's own watermark.
static inline bool braid_stamp_is_late(const braid_stamp *stamp, int64_t watermark_us)
{
    return stamp->flags & BRAID_ROW_LATE || stamp->time_us < watermark_us;
}
