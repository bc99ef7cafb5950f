#include "feed.h"

enum { FREE, CUT, PARSING, PARSED };

// Parse the oldest chunk that nobody has started. False if there is none. Threads: any.
static bool parse_one(braid_feed *feed)
{
    const size_t oldest = atomic_load_explicit(&feed->oldest, memory_order_relaxed);
    for (size_t i = 0; i < feed->depth; i++) {
        braid_feed_slot *slot = &feed->slots[(oldest + i) % feed->depth];
        unsigned cut = CUT;
        // A1, pairs with R1 in cut_ahead(): the chunk has been cut.
        if (atomic_compare_exchange_strong_explicit(&slot->state, &cut, PARSING, memory_order_acquire,
                                                    memory_order_relaxed)) {
            braid_chunk_parse(slot->chunk);
            atomic_store_explicit(&slot->state, PARSED, memory_order_release); // R2, pairs with A2 in await_oldest().
            return true;
        }
    }
    return false;
}

static void help(braid_task *task)
{
    braid_feed *feed = BRAID_OWNER(task, braid_feed_helper, task)->feed;
    while (parse_one(feed))
        continue;
}

braid_feed *braid_feed_new(const braid_feed_spec *spec)
{
    const braid_flow_options *options = &spec->source->flow->options;
    braid_feed *feed = BRAID_NEW(options->memory, braid_feed, 1);
    if (!feed)
        return NULL;
    feed->spec = *spec;
    feed->turn.scratch.memory = options->memory;
    feed->helper_count = BRAID_MIN(braid_scheduler_seats(options->scheduler) - 1, BRAID_COUNT(feed->helpers));
    feed->depth = feed->helper_count ? BRAID_MIN(2 * feed->helper_count + 3, BRAID_FEED_CHUNKS) : 1;
    for (size_t i = 0; i < feed->helper_count; i++)
        feed->helpers[i] = (braid_feed_helper){.task.run = help, .feed = feed};
    return feed;
}

void braid_feed_free(braid_feed *feed)
{
    for (size_t i = 0; i < feed->helper_count; i++)
        braid_task_cancel(&feed->helpers[i].task);
    for (size_t i = 0; i < feed->depth; i++)
        braid_chunk_free(feed->slots[i].chunk);
    braid_arena_fini(&feed->turn.scratch);
    braid_free(feed->times);
    braid_free(feed);
}

// The pump takes the oldest chunk itself, so only those behind it are worth a helper.
static void call_helpers(braid_feed *feed)
{
    braid_scheduler *scheduler = feed->spec.source->flow->options.scheduler;
    const size_t behind = feed->newest - feed->oldest;
    const size_t here = behind > 1 ? braid_scheduler_sit(scheduler) : 0;
    for (size_t i = 0; i + 1 < behind && i < feed->helper_count; i++)
        braid_task_post(scheduler, braid_scheduler_neighbour(scheduler, here, i), &feed->helpers[i].task);
}

static void cut_ahead(braid_feed *feed)
{
    while (feed->newest - feed->oldest < feed->depth && feed->last_cut.kind != BRAID_CUT_ENDED) {
        braid_feed_slot *slot = &feed->slots[feed->newest % feed->depth];
        if (!slot->chunk)
            slot->chunk = braid_chunk_new(feed->spec.reader);
        const braid_status status =
            slot->chunk ? braid_reader_cut(feed->spec.reader, slot->chunk, &feed->last_cut, &feed->cut_error)
                        : braid_fail_memory(&feed->cut_error);
        feed->cut_error.status = status;
        if (status != BRAID_OK)
            feed->last_cut.kind = BRAID_CUT_ENDED;
        if (feed->last_cut.kind != BRAID_CUT_CHUNK)
            break;
        atomic_store_explicit(&slot->state, CUT, memory_order_release); // R1.
        feed->newest++;
    }
    call_helpers(feed);
}

static braid_feed_slot *await_oldest(braid_feed *feed)
{
    braid_feed_slot *slot = &feed->slots[feed->oldest % feed->depth];
    for (unsigned turn = 0; atomic_load_explicit(&slot->state, memory_order_acquire) != PARSED;) // A2.
        if (!parse_one(feed))
            braid_back_off(turn++);
    return slot;
}

braid_status braid_feed_next_piece(braid_feed *feed, braid_error *error)
{
    if (!feed->has_piece && feed->newest == feed->oldest)
        cut_ahead(feed);
    while (!feed->has_piece && feed->newest != feed->oldest) {
        braid_feed_slot *slot = await_oldest(feed);
        BRAID_TRY(braid_reader_next(feed->spec.reader, slot->chunk, &feed->piece, error));
        const char *notice = braid_reader_take_late_notice(feed->spec.reader);
        if (notice && feed->spec.on_notice)
            feed->spec.on_notice(feed->spec.user, notice);
        feed->has_piece = feed->piece.kind != BRAID_PIECE_END;
        feed->next_row = 0;
        feed->has_times = false;
        if (!feed->has_piece) {
            atomic_store_explicit(&slot->state, FREE, memory_order_relaxed);
            atomic_fetch_add_explicit(&feed->oldest, 1, memory_order_relaxed);
            cut_ahead(feed);
        }
    }
    if (feed->has_piece || feed->cut_error.status == BRAID_OK)
        return BRAID_OK;
    *error = feed->cut_error;
    return error->status;
}

static void note_times(braid_feed *feed, const braid_column *column, const braid_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const braid_value time = braid_column_get(column, braid_batch_at(batch, i));
        feed->times[braid_batch_at(batch, i)] = time.is_null ? BRAID_NO_TIME : time.integer;
    }
}

static braid_status note_computed_times(braid_step *step, const braid_batch *batch)
{
    braid_feed *feed = BRAID_OWNER(step->turn, braid_feed, turn);
    note_times(feed, &batch->columns[feed->spec.source->source->spec.time_column], batch);
    return BRAID_OK;
}

// The row will be rejected when it is admitted.
static braid_status ignore_reject(BRAID_UNUSED braid_step *step, BRAID_UNUSED const braid_stamp *stamp,
                                  BRAID_UNUSED braid_reject_reason reason, BRAID_UNUSED const char *detail)
{
    return BRAID_OK;
}

// A time that is computed is computed here and again on admission, which spares holding the computed rows.
static braid_status compute_times(braid_feed *feed)
{
    const braid_source *source = feed->spec.source->source;
    const size_t width = source->spec.read_width, count = feed->piece.count;
    braid_arena *scratch = &feed->turn.scratch;
    braid_arena_rewind(scratch, (braid_arena_mark){0});
    braid_column *columns = BRAID_ARENA_NEW(scratch, braid_column, width + 2);
    braid_value *numbers = BRAID_ARENA_NEW(scratch, braid_value, count);
    const braid_stamp *stamps = BRAID_ARENA_NEW(scratch, braid_stamp, count);
    if (!columns || !numbers || !stamps)
        return BRAID_ERR_NO_MEMORY;
    const braid_value now = braid_integer(feed->turn.now_us = braid_flow_wall_us(feed->spec.source->flow));
    for (size_t i = 0; i < count; i++)
        numbers[i] = braid_integer((int64_t)(source->row_count + 1 + i - feed->next_row));
    memcpy(columns, feed->piece.columns, width * sizeof *columns);
    columns[width] = (braid_column){numbers, 1};
    columns[width + 1] = (braid_column){&now, 0};
    braid_operator *compute = source->spec.compute;
    braid_step step = {&feed->turn, note_computed_times, ignore_reject};
    return compute->class->process(compute, 0, &(braid_batch){count, NULL, columns, stamps}, &step);
}

const int64_t *braid_feed_times(braid_feed *feed)
{
    const braid_source_spec *spec = &feed->spec.source->source->spec;
    if (feed->has_times)
        return feed->times;
    if (!feed->times)
        feed->times = BRAID_NEW(feed->turn.scratch.memory, int64_t, BRAID_BATCH_ROWS);
    if (!feed->times)
        return NULL;
    const size_t count = feed->piece.kind == BRAID_PIECE_ROWS ? feed->piece.count : 1;
    const bool is_timed = feed->piece.kind == BRAID_PIECE_ROWS && spec->time_column < spec->schema.count;
    braid_status status = BRAID_OK;
    for (size_t i = 0; i < count; i++)
        feed->times[i] = BRAID_NO_TIME;
    if (is_timed && feed->spec.read_time_column < spec->read_width)
        note_times(feed, &feed->piece.columns[feed->spec.read_time_column], &(braid_batch){.count = count});
    else if (is_timed)
        status = compute_times(feed);
    feed->has_times = status == BRAID_OK;
    return feed->has_times ? feed->times : NULL;
}
