/// What a ring's segment holds, and what its two ends and the watch share.
///
/// A segment is a header and then slots. A position counts bytes since the ring was made, and a slot starts on a cache
/// line and never wraps. Its first word holds a mark that follows from its position, and is stored last: so the reader
/// polls the very line that brings it a small row, and a writer that dies before that store has published nothing.
#pragma once

#include "shm.h"

#define RING_MAGIC UINT64_C(0x31474e4952445242) // "BRDRING1": the digit is the version.

enum {
    HEADER_BYTES = 1024,
    LONGEST_SLOT_BYTES = 16 * 1024,
    LARGEST_RING_BYTES = 1 << 30,
};

typedef struct {
    // What the reader must hear of even when the ring is full. `news` is raised after each change.
    alignas(BRAID_CACHE_LINE) _Atomic uint64_t magic;
    _Atomic uint64_t passed_to;     // The number after the last row that was passed over.
    _Atomic uint64_t loss_position; // Where the last writer that came after a loss began.
    _Atomic uint32_t news, writer_losses, ended, shut;

    // Stored by the writer, and read only by its successor.
    alignas(2 * BRAID_CACHE_LINE) _Atomic uint64_t written;
    _Atomic uint64_t rows_written;

    // Stored by the writer.
    alignas(2 * BRAID_CACHE_LINE) _Atomic uint32_t writer_waits;
    _Atomic uint32_t writer_flag;

    // Stored by the reader, seldom. `naps` is odd while it sleeps.
    alignas(2 * BRAID_CACHE_LINE) _Atomic uint32_t naps;
    _Atomic uint32_t reader_losses, reader_flag;

    // Stored by the reader. `quarters` is raised each time that it has freed a quarter of the ring, and is a futex.
    alignas(2 * BRAID_CACHE_LINE) _Atomic uint64_t consumed;
    _Atomic uint64_t rows_read;
    _Atomic uint32_t quarters, losses_told;

    alignas(2 * BRAID_CACHE_LINE) char reason[256]; // Why it is shut.
} ring_header;

_Static_assert(sizeof(ring_header) <= HEADER_BYTES, "the header must end before the slots");

/// A row that no slot can hold goes in parts. A first part abandons an unfinished row.
typedef enum { SLOT_ROWS, SLOT_FIRST_PART, SLOT_PART, SLOT_LAST_PART, SLOT_WATERMARK, SLOT_MARK } slot_kind;

typedef union {
    struct {
        uint32_t mark;
        uint16_t words; // Of the payload.
        uint16_t kind : 4, rows : 12;
    };
    uint64_t word;
} slot_head;

typedef struct {
    _Atomic uint64_t head;
    _Atomic uint64_t number; // Of its first row; or the watermark, or the mark.
    uint64_t payload[];
} ring_slot;

/// One process's view of a ring. `capacity` comes from the sealed size, so the peer cannot change it.
typedef struct {
    ring_header *header;
    size_t capacity;
    int bell;
} ring_view;

braid_status braid_ring_map(braid_ring_handles handles, ring_view *out, braid_error *error);
void braid_ring_unmap(ring_view *ring); ///< Accepts one that is zero.
void braid_ring_announce(const ring_view *ring);
void braid_bell_ring(int bell);
braid_status braid_ring_fail_damaged(const char *cause, braid_error *error);

/// A failure if the ring is shut, or if its header has been overwritten.
braid_status braid_ring_check(const ring_view *ring, braid_error *error);

/// For the writer, to sleep until `quarters` is no longer `seen`; and for the reader, to raise it.
void braid_ring_await_quarter(const ring_view *ring, uint32_t seen, int64_t timeout_us);
void braid_ring_free_quarter(const ring_view *ring);

static inline ring_slot *slot_at(const ring_view *ring, uint64_t position)
{
    return (ring_slot *)(void *)((char *)ring->header + HEADER_BYTES + (position & (ring->capacity - 1)));
}

static inline size_t bytes_to_end(const ring_view *ring, uint64_t position)
{
    return ring->capacity - (position & (ring->capacity - 1));
}

/// Never zero, which is what a new segment holds.
static inline uint32_t mark_for(uint64_t position)
{
    return (uint32_t)(position / BRAID_CACHE_LINE) << 1 | 1;
}

static inline size_t slot_bytes(size_t payload_words)
{
    return braid_round_up(sizeof(ring_slot) + payload_words * sizeof(uint64_t), BRAID_CACHE_LINE);
}

/// Whether the slot at `position` has been published. A2, pairs with R2 in publish(): its payload is then whole. It is
/// sequentially consistent for the reader's last look before it sleeps.
static inline bool peek_slot(const ring_view *ring, uint64_t position, slot_head *head)
{
    head->word = atomic_load_explicit(&slot_at(ring, position)->head, memory_order_seq_cst);
    return head->mark == mark_for(position);
}

// ---- Rows

/// A row is words: its bits (the stamp's flags, then a NULL bit for each column), a word for each column that is its
/// value or else its length, and then the bytes of all columns, padded to a word.
typedef struct {
    braid_type *types;
    size_t width, bit_words, fixed_words;
    bool has_bytes;
} row_layout;

bool braid_slots_lay_out(row_layout *layout, braid_memory *memory, braid_schema schema);
size_t braid_slots_measure(const row_layout *layout, const braid_batch *batch, size_t row);

/// Encode the batch's rows from `first` on, as many as fit in `*words`, which is set to those used. Returns how many.
size_t braid_slots_encode(const row_layout *layout, const braid_batch *batch, size_t first, uint64_t *out,
                          size_t *words);

/// False unless the words are exactly `count` rows. Values point into them.
bool braid_slots_decode(const row_layout *layout, const uint64_t *in, size_t words, size_t count, braid_value *values,
                        braid_stamp *stamps);

/// Empty a buffer, and give its memory back if a very large row has grown it.
void braid_scratch_reset(braid_buffer *scratch);

// ---- For the watch

const ring_view *braid_ring_view_of(const braid_ring_reader *reader);
bool braid_ring_is_ready(const braid_ring_reader *reader);
void braid_ring_set_asleep(braid_ring_reader *reader, bool asleep);

/// Spinning that gives way when cores are short. Zero is a valid one.
typedef struct {
    int64_t yield_after_ns;  // In the present wait.
    int64_t hogged_until_ns; // A yield has cost a time slice, so until then it is quicker to sleep.
    bool is_crowded;         // The last yield let another thread run.
} spinner;

enum { SPIN_NS = 60 * 1000 };

/// Begin a wait, and return until when it is worth spinning.
int64_t braid_spinner_start(spinner *self, int64_t now_ns);

/// Pause after a look that found nothing. `*now_ns` is brought up to date.
void braid_spinner_pause(spinner *self, int64_t *now_ns);
