#include "outbox.h"

// Small enough to stay in the first cache, and for a thousand queries to have one each.
enum { OUTBOX_BYTES = 8 * 1024 };

braid_status braid_outbox_init(braid_outbox *outbox, braid_arena *arena, size_t width)
{
    const size_t capacity = OUTBOX_BYTES / (width * sizeof(braid_value) + sizeof(braid_stamp)) + 1;
    *outbox = (braid_outbox){.values = braid_arena_lines(arena, capacity * width * sizeof(braid_value)),
                             .stamps = braid_arena_lines(arena, capacity * sizeof(braid_stamp)),
                             .columns = braid_arena_take(arena, width * sizeof(braid_column)),
                             .width = width,
                             .capacity = capacity};
    if (!outbox->values || !outbox->stamps || !outbox->columns)
        return BRAID_ERR_NO_MEMORY;
    braid_columns_view(outbox->columns, width, outbox->values, width);
    return BRAID_OK;
}
