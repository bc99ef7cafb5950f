// The end of a ring that publishes.
#include "inside.h"

// The first naps are short, since `keep_waiting` may be what lets the reader go on.
enum { SHORTEST_NAP_US = 500, LONGEST_NAP_US = 50 * 1000 };

struct braid_ring_writer {
    ring_view ring;
    uint64_t position, next_row;
    uint64_t consumed; // As last seen, so that the reader's line is fetched only when the ring looks full.
    size_t longest_slot;
    uint32_t nap_rung;
    bool has_woken;
    row_layout layout;
    braid_ring_writer_options options;
    spinner spinner;
    braid_buffer scratch;
    _Atomic bool is_waiting, is_passing_over;
    _Atomic uint64_t rows_passed_over;
    braid_column columns[];
};

// A predecessor may have died after it published a slot and before it noted that.
static braid_status find_place(braid_ring_writer *writer, braid_error *error)
{
    const ring_view *ring = &writer->ring;
    slot_head head;
    BRAID_TRY(braid_ring_check(ring, error));
    writer->position = atomic_load_explicit(&ring->header->written, memory_order_acquire);
    writer->next_row = atomic_load_explicit(&ring->header->rows_written, memory_order_relaxed);
    if (writer->position % BRAID_CACHE_LINE)
        return braid_ring_fail_damaged("its writer's position is not that of a slot", error);
    if (peek_slot(ring, writer->position, &head)) {
        if (head.rows)
            writer->next_row =
                atomic_load_explicit(&slot_at(ring, writer->position)->number, memory_order_relaxed) + head.rows;
        writer->position += slot_bytes(head.words);
    }
    atomic_store_explicit(&ring->header->rows_written, writer->next_row, memory_order_relaxed);
    atomic_store_explicit(&ring->header->written, writer->position, memory_order_release);
    writer->consumed = writer->position - ring->capacity; // As if it were full, so that the first put looks.
    return BRAID_OK;
}

void braid_ring_put_loss(const braid_ring_writer *writer)
{
    ring_header *header = writer->ring.header;
    const uint64_t position = atomic_load_explicit(&header->written, memory_order_relaxed);
    atomic_store_explicit(&header->loss_position, position, memory_order_relaxed);
    atomic_fetch_add_explicit(&header->writer_losses, 1, memory_order_release); // R5, pairs with A5.
    braid_ring_announce(&writer->ring);
}

static braid_status attach(braid_ring_writer *writer, braid_ring_handles handles, braid_error *error)
{
    BRAID_TRY(braid_ring_map(handles, &writer->ring, error));
    BRAID_TRY(find_place(writer, error));
    writer->longest_slot = BRAID_MIN(writer->ring.capacity / 4, LONGEST_SLOT_BYTES);
    if (writer->options.after_loss)
        braid_ring_put_loss(writer);
    braid_ring_announce(&writer->ring); // A predecessor may also have died before it rang.
    return BRAID_OK;
}

braid_status braid_ring_writer_open(braid_memory *memory, braid_ring_handles handles,
                                    const braid_ring_writer_options *options, braid_ring_writer **out,
                                    braid_error *error)
{
    braid_ring_writer *writer =
        braid_allocate_lines(memory, sizeof *writer + options->schema.count * sizeof *writer->columns);
    *out = NULL;
    if (!writer)
        return braid_fail_memory(error);
    writer->options = *options;
    writer->scratch.memory = memory;
    const braid_status status = braid_slots_lay_out(&writer->layout, memory, options->schema)
                                    ? attach(writer, handles, error)
                                    : braid_fail_memory(error);
    if (status == BRAID_OK)
        *out = writer;
    else
        braid_ring_writer_free(writer);
    return status;
}

void braid_ring_writer_free(braid_ring_writer *writer)
{
    if (!writer)
        return;
    braid_ring_unmap(&writer->ring);
    braid_buffer_fini(&writer->scratch);
    braid_free(writer->layout.types);
    braid_free(writer);
}

// ---- Room

static inline size_t free_bytes(const braid_ring_writer *writer)
{
    return writer->ring.capacity - (writer->position - writer->consumed);
}

static inline bool is_passing_over(const braid_ring_writer *writer)
{
    return atomic_load_explicit(&writer->is_passing_over, memory_order_relaxed);
}

static braid_status look_at_reader(braid_ring_writer *writer, braid_error *error)
{
    BRAID_TRY(braid_ring_check(&writer->ring, error));
    // A1, pairs with R1 in release(): the reader is done with the slots that we will overwrite.
    const uint64_t consumed = atomic_load_explicit(&writer->ring.header->consumed, memory_order_acquire);
    if (writer->position - consumed > writer->ring.capacity || consumed % BRAID_CACHE_LINE)
        return braid_ring_fail_damaged("its reader's position is not that of a slot", error);
    if (consumed != writer->consumed)
        atomic_store_explicit(&writer->is_passing_over, false, memory_order_relaxed);
    writer->consumed = consumed;
    return BRAID_OK;
}

// At least three quarters of the ring are unread, so a reader that goes on will free a quarter.
static braid_status nap(braid_ring_writer *writer, size_t bytes, int64_t timeout_us, braid_error *error)
{
    ring_header *header = writer->ring.header;
    atomic_store_explicit(&header->writer_waits, 1, memory_order_seq_cst);
    const uint32_t seen = atomic_load_explicit(&header->quarters, memory_order_seq_cst);
    const braid_status status = look_at_reader(writer, error);
    if (status == BRAID_OK && free_bytes(writer) < bytes)
        braid_ring_await_quarter(&writer->ring, seen, timeout_us);
    atomic_store_explicit(&header->writer_waits, 0, memory_order_relaxed);
    return status;
}

static braid_status wait_for_room(braid_ring_writer *writer, size_t bytes, braid_error *error)
{
    const braid_ring_writer_options *options = &writer->options;
    int64_t now_ns = braid_steady_clock_ns(), nap_us = SHORTEST_NAP_US;
    const int64_t spin_until_ns = braid_spinner_start(&writer->spinner, now_ns);
    const int64_t give_up_ns = options->stall_us ? now_ns + options->stall_us * 1000 : INT64_MAX;
    while (free_bytes(writer) < bytes && now_ns < give_up_ns) {
        if (options->keep_waiting && !options->keep_waiting(options->user))
            return braid_fail(error, BRAID_ERR_LIMIT, "the ring is full");
        if (now_ns < spin_until_ns) {
            braid_spinner_pause(&writer->spinner, &now_ns);
        } else {
            BRAID_TRY(nap(writer, bytes, BRAID_MIN((give_up_ns - now_ns) / 1000 + 1, nap_us), error));
            nap_us = BRAID_MIN(2 * nap_us, LONGEST_NAP_US);
            now_ns = braid_steady_clock_ns();
        }
        BRAID_TRY(look_at_reader(writer, error));
    }
    atomic_store_explicit(&writer->is_passing_over, free_bytes(writer) < bytes, memory_order_relaxed);
    return BRAID_OK;
}

static BRAID_NOINLINE braid_status find_room_slowly(braid_ring_writer *writer, size_t bytes, braid_error *error)
{
    BRAID_TRY(look_at_reader(writer, error));
    if (free_bytes(writer) >= bytes || is_passing_over(writer))
        return BRAID_OK;
    atomic_store_explicit(&writer->is_waiting, true, memory_order_relaxed);
    const braid_status status = wait_for_room(writer, bytes, error);
    atomic_store_explicit(&writer->is_waiting, false, memory_order_relaxed);
    return status;
}

// On success there is room for a slot with this payload, unless the reader is being passed over.
static inline braid_status find_room(braid_ring_writer *writer, size_t words, braid_error *error)
{
    const bool is_shut = atomic_load_explicit(&writer->ring.header->shut, memory_order_relaxed);
    if (BRAID_UNLIKELY(is_shut || free_bytes(writer) < slot_bytes(words) || is_passing_over(writer)))
        return find_room_slowly(writer, slot_bytes(words), error);
    return BRAID_OK;
}

// The largest payload that the next slot can have, in `bytes` of room.
static inline size_t words_within(const braid_ring_writer *writer, size_t bytes)
{
    bytes = BRAID_MIN(bytes, bytes_to_end(&writer->ring, writer->position));
    return (bytes - sizeof(ring_slot)) / sizeof(uint64_t);
}

// ---- Publishing

static inline void publish(braid_ring_writer *writer, slot_kind kind, uint64_t number, size_t words, size_t rows)
{
    const ring_view *ring = &writer->ring;
    ring_slot *slot = slot_at(ring, writer->position);
    const slot_head head = {{mark_for(writer->position), (uint16_t)words, kind & 0xFU, rows & 0xFFFU}};
    slot_head stale;
    writer->position += slot_bytes(words);
    writer->next_row += rows;
    if (BRAID_UNLIKELY(peek_slot(ring, writer->position, &stale))) // An old payload looks like the next slot's mark.
        atomic_store_explicit(&slot_at(ring, writer->position)->head, 0, memory_order_relaxed);
    atomic_store_explicit(&slot->number, number, memory_order_relaxed);
    // R2, pairs with A2 in peek_slot(). Either the reader's last look before it sleeps sees this, or we see its nap.
    atomic_store_explicit(&slot->head, head.word, memory_order_seq_cst);
    const uint32_t naps = atomic_load_explicit(&ring->header->naps, memory_order_seq_cst);
    if (naps % 2 && naps != writer->nap_rung) {
        writer->nap_rung = naps;
        writer->has_woken = true;
        braid_bell_ring(ring->bell);
    }
    atomic_store_explicit(&ring->header->rows_written, writer->next_row, memory_order_relaxed);
    atomic_store_explicit(&ring->header->written, writer->position, memory_order_release);
}

static BRAID_NOINLINE void pass_over(braid_ring_writer *writer, size_t rows)
{
    braid_ring_number_from(writer, writer->next_row + rows);
    atomic_fetch_add_explicit(&writer->rows_passed_over, rows, memory_order_relaxed);
    atomic_store_explicit(&writer->ring.header->passed_to, writer->next_row, memory_order_release); // R6.
    atomic_fetch_add_explicit(&writer->ring.header->news, 1, memory_order_seq_cst);
    if (atomic_load_explicit(&writer->ring.header->naps, memory_order_seq_cst) % 2)
        braid_bell_ring(writer->ring.bell);
}

static braid_status put_parts(braid_ring_writer *writer, const uint64_t *row, size_t words, braid_error *error)
{
    for (size_t done = 0, part; done < words; done += part) {
        part = BRAID_MIN(words - done, words_within(writer, writer->longest_slot));
        BRAID_TRY(find_room(writer, part, error));
        if (is_passing_over(writer))
            break;
        const bool is_last = done + part == words;
        memcpy(slot_at(&writer->ring, writer->position)->payload, row + done, part * sizeof *row);
        publish(writer, is_last ? SLOT_LAST_PART : done ? SLOT_PART : SLOT_FIRST_PART, writer->next_row, part, is_last);
    }
    return BRAID_OK;
}

static BRAID_NOINLINE braid_status put_in_parts(braid_ring_writer *writer, const braid_batch *batch, size_t row,
                                                size_t words, braid_error *error)
{
    if (words - writer->layout.fixed_words > BRAID_MAX_ROW_BYTES / sizeof(uint64_t))
        return braid_fail(error, BRAID_ERR_LIMIT, "a row is larger than the limit of 16 MiB");
    uint64_t *whole = (uint64_t *)(void *)braid_buffer_room(&writer->scratch, words * sizeof *whole);
    if (whole)
        braid_slots_encode(&writer->layout, batch, row, whole, &words);
    const braid_status status = whole ? put_parts(writer, whole, words, error) : braid_fail_memory(error);
    braid_scratch_reset(&writer->scratch);
    return status;
}

// Publish the rows from `first` on that one slot holds, or one row in parts.
static inline braid_status put_some(braid_ring_writer *writer, const braid_batch *batch, size_t first,
                                    braid_error *error)
{
    size_t words = braid_slots_measure(&writer->layout, batch, first);
    if (BRAID_UNLIKELY(words > words_within(writer, writer->longest_slot)))
        return put_in_parts(writer, batch, first, words, error);
    BRAID_TRY(find_room(writer, words, error));
    if (BRAID_UNLIKELY(is_passing_over(writer)))
        return BRAID_OK;
    words = words_within(writer, BRAID_MIN(writer->longest_slot, free_bytes(writer)));
    uint64_t *payload = slot_at(&writer->ring, writer->position)->payload;
    const size_t rows = braid_slots_encode(&writer->layout, batch, first, payload, &words);
    publish(writer, SLOT_ROWS, writer->next_row, words, rows);
    return BRAID_OK;
}

braid_status braid_ring_put_batch(braid_ring_writer *writer, const braid_batch *batch, braid_error *error)
{
    const uint64_t first_row = writer->next_row, end_row = first_row + batch->count;
    while (writer->next_row != end_row) {
        BRAID_TRY(put_some(writer, batch, writer->next_row - first_row, error));
        if (BRAID_UNLIKELY(is_passing_over(writer)))
            pass_over(writer, end_row - writer->next_row);
    }
    return BRAID_OK;
}

braid_status braid_ring_put_rows(braid_ring_writer *writer, const braid_value *rows, size_t count, braid_error *error)
{
    const size_t width = writer->layout.width;
    for (size_t done = 0; done < count; done += BRAID_BATCH_ROWS) {
        const braid_batch batch = {.count = BRAID_MIN(count - done, BRAID_BATCH_ROWS), .columns = writer->columns};
        braid_columns_view(writer->columns, width, rows + done * width, width);
        BRAID_TRY(braid_ring_put_batch(writer, &batch, error));
    }
    return BRAID_OK;
}

static braid_status put_number(braid_ring_writer *writer, slot_kind kind, uint64_t number, braid_error *error)
{
    BRAID_TRY(find_room(writer, 0, error));
    if (!is_passing_over(writer))
        publish(writer, kind, number, 0, 0);
    return BRAID_OK;
}

braid_status braid_ring_put_watermark(braid_ring_writer *writer, int64_t watermark_us, braid_error *error)
{
    return put_number(writer, SLOT_WATERMARK, (uint64_t)watermark_us, error);
}

braid_status braid_ring_put_mark(braid_ring_writer *writer, uint64_t mark, braid_error *error)
{
    return put_number(writer, SLOT_MARK, mark, error);
}

bool braid_ring_has_woken(braid_ring_writer *writer)
{
    const bool has_woken = writer->has_woken;
    writer->has_woken = false;
    return has_woken;
}

void braid_ring_put_end(braid_ring_writer *writer)
{
    atomic_store_explicit(&writer->ring.header->ended, 1, memory_order_release); // R6.
    braid_ring_announce(&writer->ring);
}

uint64_t braid_ring_rows_written(const braid_ring_writer *writer)
{
    return writer->next_row;
}

void braid_ring_number_from(braid_ring_writer *writer, uint64_t next_row)
{
    writer->next_row = next_row;
    atomic_store_explicit(&writer->ring.header->rows_written, next_row, memory_order_relaxed);
}

braid_status braid_ring_check_delivery(const braid_ring_writer *writer, braid_error *error)
{
    braid_error cause;
    const braid_status status = braid_ring_check(&writer->ring, &cause);
    const braid_ring_writer_state state = braid_ring_writer_look(writer);
    if (status == BRAID_OK || (status == BRAID_ERR_STATE && state.rows_read == state.rows_written))
        return BRAID_OK;
    return braid_fail(error, status, "some rows have not been accepted: %s", cause.message);
}

uint64_t braid_ring_rows_passed_over(const braid_ring_writer *writer)
{
    return atomic_load_explicit(&writer->rows_passed_over, memory_order_relaxed);
}

braid_ring_writer_state braid_ring_writer_look(const braid_ring_writer *writer)
{
    ring_header *header = writer->ring.header;
    return (braid_ring_writer_state){atomic_load_explicit(&writer->is_waiting, memory_order_relaxed),
                                     is_passing_over(writer),
                                     braid_ring_rows_passed_over(writer),
                                     atomic_load_explicit(&header->rows_written, memory_order_relaxed),
                                     atomic_load_explicit(&header->rows_read, memory_order_relaxed),
                                     atomic_load_explicit(&header->reader_losses, memory_order_relaxed)};
}

void braid_ring_set_writer_flag(const braid_ring_writer *writer, bool is_up)
{
    atomic_store_explicit(&writer->ring.header->writer_flag, is_up, memory_order_relaxed);
}

bool braid_ring_reader_flag(const braid_ring_writer *writer)
{
    return atomic_load_explicit(&writer->ring.header->reader_flag, memory_order_relaxed);
}
