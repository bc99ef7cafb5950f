// A ring that several subscriptions of one client share. They read one entry, so one strand writes it.
#include "host.h"

struct braid_shared_writer {
    braid_ring_writer *writer;
    size_t users, width;
    uint64_t rows_passed_over;
    braid_value numbers[BRAID_BATCH_ROWS];
    braid_column columns[];
};

braid_status braid_shared_writer_open(braid_memory *memory, braid_ring_handles ring, braid_ring_writer_options options,
                                      braid_shared_writer **out, braid_error *error)
{
    const size_t width = options.schema.count;
    braid_arena arena = {.memory = memory};
    braid_shared_writer *shared = *out =
        braid_allocate(memory, sizeof *shared + (width + BRAID_SHARED_WIDTH) * sizeof *shared->columns);
    if (!shared)
        return braid_fail_memory(error);
    shared->users = 1;
    shared->width = width;
    const braid_status status = braid_schema_share(&arena, options.schema, &options.schema)
                                    ? braid_ring_writer_open(memory, ring, &options, &shared->writer, error)
                                    : braid_fail_memory(error);
    braid_arena_fini(&arena);
    return status;
}

braid_shared_writer *braid_shared_writer_keep(braid_shared_writer *shared)
{
    shared->users++;
    return shared;
}

void braid_shared_writer_release(braid_shared_writer *shared)
{
    if (!shared || --shared->users)
        return;
    braid_ring_writer_free(shared->writer);
    braid_free(shared);
}

braid_ring_writer *braid_shared_writer_ring(const braid_shared_writer *shared)
{
    return shared->writer;
}

braid_status braid_shared_writer_put(braid_shared_writer *shared, braid_sharer *sharer, const braid_batch *batch,
                                     braid_error *error)
{
    const braid_value tag = braid_integer((int64_t)sharer->channel);
    memcpy(shared->columns, batch->columns, shared->width * sizeof *shared->columns);
    shared->columns[shared->width + BRAID_SHARED_CHANNEL] = (braid_column){&tag, 0};
    shared->columns[shared->width + BRAID_SHARED_NUMBER] = (braid_column){shared->numbers, 1};
    for (size_t i = 0; i < batch->count; i++)
        shared->numbers[braid_batch_at(batch, i)].integer = (int64_t)sharer->rows_given++;
    const braid_batch tagged = {batch->count, batch->selection, shared->columns, batch->stamps};
    const braid_status status = braid_ring_put_batch(shared->writer, &tagged, error);
    const uint64_t passed_over = braid_ring_rows_passed_over(shared->writer);
    if (BRAID_UNLIKELY(passed_over != shared->rows_passed_over))
        atomic_fetch_add(&sharer->rows_passed_over, passed_over - shared->rows_passed_over);
    shared->rows_passed_over = passed_over;
    return status;
}
