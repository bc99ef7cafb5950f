#include "batch.h"

#define FOUR(n) (n), (n) + 1, (n) + 2, (n) + 3
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)
#define QUARTER(n) SIXTY_FOUR(n), SIXTY_FOUR((n) + 64), SIXTY_FOUR((n) + 128), SIXTY_FOUR((n) + 192)

static const uint16_t every_position[BRAID_BATCH_ROWS] = {QUARTER(0), QUARTER(256), QUARTER(512), QUARTER(768)};

braid_batch braid_batch_slice(const braid_batch *batch, size_t first, size_t count)
{
    braid_batch slice = *batch;
    slice.count = count;
    if (first)
        slice.selection = (batch->selection ? batch->selection : every_position) + first;
    return slice;
}
