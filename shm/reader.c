// The end of a ring that consumes. It copies a slot out before it checks it, so the writer can change nothing after.
#include "inside.h"

enum { GATHERED_WORDS = LONGEST_SLOT_BYTES / sizeof(uint64_t) };

struct braid_ring_reader {
    ring_view ring;
    uint64_t position, released, next_row;
    uint32_t news_seen, losses_told, naps;
    bool has_ended, is_in_parts;
    row_layout layout;
    braid_ring_reader_options options;
    braid_buffer gathered; // The payloads of the rows that are being taken.
    braid_value *values;
    braid_stamp *stamps;
    braid_column columns[];
};

static bool allocate(braid_ring_reader *reader, braid_memory *memory)
{
    const braid_schema schema = reader->options.schema;
    reader->gathered.memory = memory;
    reader->values = braid_allocate_raw(memory, BRAID_MAX(schema.count, GATHERED_WORDS) * sizeof *reader->values);
    reader->stamps = braid_allocate_raw(memory, BRAID_BATCH_ROWS * sizeof *reader->stamps);
    return braid_slots_lay_out(&reader->layout, memory, schema) && reader->values && reader->stamps &&
           braid_buffer_room(&reader->gathered, LONGEST_SLOT_BYTES);
}

static braid_status attach(braid_ring_reader *reader, braid_ring_handles handles, braid_error *error)
{
    BRAID_TRY(braid_ring_map(handles, &reader->ring, error));
    ring_header *header = reader->ring.header;
    reader->position = reader->released = atomic_load_explicit(&header->consumed, memory_order_acquire);
    reader->next_row = atomic_load_explicit(&header->rows_read, memory_order_relaxed);
    reader->losses_told = atomic_load_explicit(&header->losses_told, memory_order_relaxed);
    reader->naps = atomic_load_explicit(&header->naps, memory_order_relaxed);
    reader->news_seen = atomic_load_explicit(&header->news, memory_order_relaxed) - 1;
    if (reader->position % BRAID_CACHE_LINE)
        return braid_ring_fail_damaged("its reader's position is not that of a slot", error);
    braid_ring_set_asleep(reader, false);
    if (reader->options.after_loss)
        atomic_fetch_add_explicit(&header->reader_losses, 1, memory_order_relaxed);
    return BRAID_OK;
}

braid_status braid_ring_reader_open(braid_memory *memory, braid_ring_handles handles,
                                    const braid_ring_reader_options *options, braid_ring_reader **out,
                                    braid_error *error)
{
    braid_ring_reader *reader =
        braid_allocate_lines(memory, sizeof *reader + options->schema.count * sizeof *reader->columns);
    *out = NULL;
    if (!reader)
        return braid_fail_memory(error);
    reader->options = *options;
    const braid_status status = allocate(reader, memory) ? attach(reader, handles, error) : braid_fail_memory(error);
    if (status == BRAID_OK)
        *out = reader;
    else
        braid_ring_reader_free(reader);
    return status;
}

void braid_ring_reader_free(braid_ring_reader *reader)
{
    if (!reader)
        return;
    braid_ring_unmap(&reader->ring);
    braid_buffer_fini(&reader->gathered);
    braid_free(reader->layout.types);
    braid_free(reader->values);
    braid_free(reader->stamps);
    braid_free(reader);
}

// If we die between the two stores, a successor reads the slots again and drops their rows by number.
static inline void release(braid_ring_reader *reader)
{
    const ring_view *ring = &reader->ring;
    const uint64_t changed_bits = reader->position ^ reader->released;
    if (!changed_bits)
        return;
    reader->released = reader->position;
    atomic_store_explicit(&ring->header->rows_read, reader->next_row, memory_order_relaxed);
    atomic_store_explicit(&ring->header->consumed, reader->position, memory_order_release); // R1, pairs with A1.
    if (changed_bits >= ring->capacity / 4)
        braid_ring_free_quarter(ring);
}

// ---- Gaps and ends

static bool take_gap_before(braid_ring_reader *reader, uint64_t row, braid_record *out)
{
    if (BRAID_LIKELY(row <= reader->next_row))
        return false;
    out->kind = BRAID_RECORD_GAP;
    out->missed = row - reader->next_row;
    reader->next_row = row;
    return true;
}

static inline bool has_untold_loss(const braid_ring_reader *reader)
{
    ring_header *header = reader->ring.header;
    return atomic_load_explicit(&header->writer_losses, memory_order_acquire) != reader->losses_told && // A5.
           atomic_load_explicit(&header->loss_position, memory_order_relaxed) <= reader->position;
}

static bool take_loss(braid_ring_reader *reader, braid_record *out)
{
    ring_header *header = reader->ring.header;
    if (BRAID_LIKELY(!has_untold_loss(reader)))
        return false;
    reader->losses_told = atomic_load_explicit(&header->writer_losses, memory_order_relaxed);
    atomic_store_explicit(&header->losses_told, reader->losses_told, memory_order_relaxed);
    out->kind = BRAID_RECORD_GAP;
    out->missed = 0;
    return true;
}

static inline bool has_news(const braid_ring_reader *reader)
{
    ring_header *header = reader->ring.header;
    return atomic_load_explicit(&header->news, memory_order_seq_cst) != reader->news_seen ||
           atomic_load_explicit(&header->magic, memory_order_relaxed) != RING_MAGIC;
}

// News comes after all that was published before it, so the ring must still be empty once it has been read.
static BRAID_NOINLINE braid_status take_news(braid_ring_reader *reader, braid_record *out, bool *is_empty,
                                             braid_error *error)
{
    ring_header *header = reader->ring.header;
    const uint32_t news = atomic_load_explicit(&header->news, memory_order_acquire); // A3.
    const braid_status status = braid_ring_check(&reader->ring, error);
    const uint32_t ended = atomic_load_explicit(&header->ended, memory_order_acquire);         // A6, pairs with R6.
    const uint64_t passed_to = atomic_load_explicit(&header->passed_to, memory_order_acquire); // A6.
    *is_empty = !peek_slot(&reader->ring, reader->position, &(slot_head){0});
    if (status == BRAID_ERR_DATA)
        return status;
    if (!*is_empty || take_loss(reader, out) || take_gap_before(reader, passed_to, out))
        return BRAID_OK;
    if (ended && !reader->has_ended) {
        reader->has_ended = true;
        out->kind = BRAID_RECORD_END;
        return BRAID_OK;
    }
    if (status == BRAID_OK)
        reader->news_seen = news;
    return status;
}

// ---- Rows

static inline uint64_t number_of_slot(const braid_ring_reader *reader)
{
    return atomic_load_explicit(&slot_at(&reader->ring, reader->position)->number, memory_order_relaxed);
}

static inline bool is_within_ring(const braid_ring_reader *reader, slot_head head)
{
    const size_t room = bytes_to_end(&reader->ring, reader->position);
    return slot_bytes(head.words) <= BRAID_MIN(room, LONGEST_SLOT_BYTES) && head.rows <= BRAID_BATCH_ROWS;
}

static inline void gather(braid_ring_reader *reader, slot_head head)
{
    const ring_slot *slot = slot_at(&reader->ring, reader->position);
    braid_buffer_add(&reader->gathered, slot->payload, head.words * sizeof *slot->payload);
    atomic_signal_fence(memory_order_seq_cst); // The compiler must not read the slot in place of the copy.
    reader->position += slot_bytes(head.words);
}

static braid_status check_values(const braid_ring_reader *reader, size_t count, braid_error *error)
{
    const row_layout *layout = &reader->layout;
    for (size_t column = 0; column < layout->width; column++) {
        const braid_value *values = reader->values + column;
        const size_t row = braid_column_find_fault(layout->types[column], values, layout->width, count);
        if (BRAID_UNLIKELY(row < count))
            return braid_fail(error, BRAID_ERR_DATA, "a ring in shared memory is damaged: a value of column %zu %s",
                              column, braid_value_fault(layout->types[column], &values[row * layout->width]));
    }
    return BRAID_OK;
}

// Hand out the gathered rows, less those that have been taken before. `first_row` is not after the next one expected.
static inline braid_status give_rows(braid_ring_reader *reader, uint64_t first_row, size_t count, braid_record *out,
                                     braid_error *error)
{
    const size_t width = reader->layout.width, words = reader->gathered.length / sizeof(uint64_t);
    if (BRAID_UNLIKELY(reader->gathered.failed))
        return braid_fail_memory(error);
    if (!braid_slots_decode(&reader->layout, (const uint64_t *)(void *)reader->gathered.bytes, words, count,
                            reader->values, reader->stamps))
        return braid_ring_fail_damaged("the lengths in a slot do not add up", error);
    if (!reader->options.trusting)
        BRAID_TRY(check_values(reader, count, error));
    const size_t repeated = reader->next_row - first_row;
    if (BRAID_UNLIKELY(repeated >= count))
        return BRAID_OK;
    for (size_t i = 0; i < count; i++)
        reader->stamps[i].sequence = first_row + i;
    reader->next_row = first_row + count;
    out->kind = BRAID_RECORD_ROWS;
    out->rows = reader->values + repeated * width;
    out->batch = (braid_batch){count - repeated, NULL, reader->columns, reader->stamps + repeated};
    braid_columns_view(reader->columns, width, out->rows, width);
    return BRAID_OK;
}

static inline bool can_join(const braid_ring_reader *reader, slot_head head, uint64_t first_row, size_t count)
{
    return head.kind == SLOT_ROWS && head.rows && is_within_ring(reader, head) &&
           count + head.rows <= BRAID_BATCH_ROWS &&
           reader->gathered.length / sizeof(uint64_t) + head.words <= GATHERED_WORDS &&
           number_of_slot(reader) == first_row + count && !has_untold_loss(reader);
}

// A batch is whatever is waiting. No more words are gathered than `values` has places.
static inline braid_status take_rows(braid_ring_reader *reader, slot_head head, uint64_t first_row, braid_record *out,
                                     braid_error *error)
{
    size_t count = 0;
    reader->is_in_parts = false;
    braid_scratch_reset(&reader->gathered);
    do {
        gather(reader, head);
        count += head.rows;
    } while (peek_slot(&reader->ring, reader->position, &head) && can_join(reader, head, first_row, count));
    return give_rows(reader, first_row, count, out, error);
}

// The parts of a row whose start a predecessor took are skipped, and the row shows as a gap.
static BRAID_NOINLINE braid_status take_part(braid_ring_reader *reader, slot_head head, uint64_t row, braid_record *out,
                                             braid_error *error)
{
    const size_t longest_row = BRAID_MAX_ROW_BYTES + reader->layout.fixed_words * sizeof(uint64_t);
    if (head.kind == SLOT_FIRST_PART) {
        reader->is_in_parts = true;
        braid_scratch_reset(&reader->gathered);
    }
    if (!reader->is_in_parts) {
        reader->position += slot_bytes(head.words);
        if (head.kind == SLOT_LAST_PART)
            take_gap_before(reader, row + 1, out);
        return BRAID_OK;
    }
    if (reader->gathered.length + head.words * sizeof(uint64_t) > longest_row)
        return braid_ring_fail_damaged("a row is larger than the limit of 16 MiB", error);
    gather(reader, head);
    reader->is_in_parts = head.kind != SLOT_LAST_PART;
    return reader->is_in_parts ? BRAID_OK : give_rows(reader, row, 1, out, error);
}

static braid_status take_number(braid_ring_reader *reader, slot_head head, uint64_t number, braid_record *out,
                                braid_error *error)
{
    const int64_t time_us = (int64_t)number;
    const bool is_time = time_us == BRAID_END_OF_TIME || braid_time_is_in_range(time_us);
    if (head.kind == SLOT_WATERMARK && !is_time && !reader->options.trusting)
        return braid_ring_fail_damaged("a watermark is outside the years 1 to 9999", error);
    reader->position += slot_bytes(head.words);
    out->kind = head.kind == SLOT_WATERMARK ? BRAID_RECORD_WATERMARK : BRAID_RECORD_MARK;
    out->mark = number;
    return BRAID_OK;
}

static inline braid_status take_slot(braid_ring_reader *reader, slot_head head, braid_record *out, braid_error *error)
{
    const uint64_t number = number_of_slot(reader);
    if (BRAID_UNLIKELY(!is_within_ring(reader, head) || head.kind > SLOT_MARK))
        return braid_ring_fail_damaged("a slot has a length or kind that none can have", error);
    if (take_loss(reader, out))
        return BRAID_OK;
    if (head.kind >= SLOT_WATERMARK)
        return take_number(reader, head, number, out, error);
    if (take_gap_before(reader, number, out))
        return BRAID_OK;
    return head.kind == SLOT_ROWS ? take_rows(reader, head, number, out, error)
                                  : take_part(reader, head, number, out, error);
}

// It looks at no more than a ring's worth, so a writer cannot keep it here with slots that yield nothing.
braid_status braid_ring_take(braid_ring_reader *reader, braid_record *out, braid_error *error)
{
    const uint64_t horizon = braid_ring_horizon(reader);
    bool is_empty = false;
    out->kind = BRAID_RECORD_NONE;
    while (out->kind == BRAID_RECORD_NONE && !is_empty && !braid_ring_has_passed(reader, horizon)) {
        slot_head head;
        release(reader);
        if (peek_slot(&reader->ring, reader->position, &head))
            BRAID_TRY(take_slot(reader, head, out, error));
        else if (has_news(reader))
            BRAID_TRY(take_news(reader, out, &is_empty, error));
        else
            is_empty = true;
    }
    if (!reader->options.keep_until_done)
        release(reader);
    return BRAID_OK;
}

// One more than a ring's worth, so that the news after a full ring is within it.
uint64_t braid_ring_horizon(const braid_ring_reader *reader)
{
    return reader->position + reader->ring.capacity + 1;
}

bool braid_ring_has_passed(const braid_ring_reader *reader, uint64_t horizon)
{
    return (int64_t)(reader->position - horizon) >= 0;
}

uint64_t braid_ring_rows_read(const braid_ring_reader *reader)
{
    return reader->next_row;
}

void braid_ring_expect(braid_ring_reader *reader, uint64_t next_row)
{
    reader->next_row = next_row;
}

const ring_view *braid_ring_view_of(const braid_ring_reader *reader)
{
    return &reader->ring;
}

// A record that is being kept may be what the writer waits for, and the next take releases it.
bool braid_ring_is_ready(const braid_ring_reader *reader)
{
    return peek_slot(&reader->ring, reader->position, &(slot_head){0}) || has_news(reader) ||
           reader->released != reader->position;
}

void braid_ring_set_asleep(braid_ring_reader *reader, bool asleep)
{
    reader->naps += reader->naps % 2 != asleep;
    atomic_store_explicit(&reader->ring.header->naps, reader->naps, memory_order_seq_cst);
}

void braid_ring_set_reader_flag(const braid_ring_reader *reader, bool is_up)
{
    atomic_store_explicit(&reader->ring.header->reader_flag, is_up, memory_order_relaxed);
}

bool braid_ring_writer_flag(const braid_ring_reader *reader)
{
    return atomic_load_explicit(&reader->ring.header->writer_flag, memory_order_relaxed);
}
