// The queue is a ring of cache lines. A record takes whole lines, and starts with a header whose `lines` is zero until
// the record is committed. Any line may start a record on the next lap, so the consumer zeroes that word in each line
// that it consumes. A record that would wrap starts the ring again, behind a filler. tests/models/queue.pml is a model.
#include "queue.h"

enum { FILLER = 1U << 30 };

typedef struct {
    _Atomic uint32_t lines;
    uint32_t reserved_lines; // What the producer will commit.
    uintptr_t tag;
    alignas(16) char bytes[BRAID_CACHE_LINE - 16];
} line;

struct braid_queue {
    alignas(BRAID_CACHE_LINE) _Atomic uint64_t reserved; // Advanced by producers.
    alignas(BRAID_CACHE_LINE) _Atomic uint64_t consumed; // Stored by the consumer only.
    alignas(BRAID_CACHE_LINE) size_t capacity;           // In lines, as are the two above.
    alignas(BRAID_CACHE_LINE) line ring[];
};

braid_queue *braid_queue_new(braid_memory *memory, size_t capacity)
{
    braid_queue *queue = braid_allocate_lines(memory, sizeof *queue + capacity);
    if (queue)
        queue->capacity = capacity / sizeof(line);
    return queue;
}

size_t braid_queue_largest(const braid_queue *queue)
{
    return queue->capacity * sizeof(line) / 4 - offsetof(line, bytes);
}

static line *line_at(braid_queue *queue, uint64_t position)
{
    return &queue->ring[position & (queue->capacity - 1)];
}

void *braid_queue_reserve(braid_queue *queue, size_t size, uintptr_t tag)
{
    const size_t lines = (offsetof(line, bytes) + size + sizeof(line) - 1) / sizeof(line);
    uint64_t start = atomic_load_explicit(&queue->reserved, memory_order_relaxed);
    size_t filler;
    do {
        const size_t to_end = queue->capacity - (start & (queue->capacity - 1));
        filler = lines > to_end ? to_end : 0;
        // A1, pairs with R1 in release(): the consumer is done with the lines that we will write.
        if (start + filler + lines > atomic_load_explicit(&queue->consumed, memory_order_acquire) + queue->capacity)
            return NULL;
    } while (!atomic_compare_exchange_weak_explicit(&queue->reserved, &start, start + filler + lines,
                                                    memory_order_relaxed, memory_order_relaxed));
    if (filler)
        atomic_store_explicit(&line_at(queue, start)->lines, FILLER | (uint32_t)filler, memory_order_release);
    line *head = line_at(queue, start + filler);
    head->reserved_lines = (uint32_t)lines;
    head->tag = tag;
    return (char *)head + offsetof(line, bytes);
}

void braid_queue_commit(void *record)
{
    line *head = BRAID_OWNER(record, line, bytes);
    // R2, pairs with A2 in committed_lines(): whoever sees the size sees the whole record.
    atomic_store_explicit(&head->lines, head->reserved_lines, memory_order_release);
}

static uint32_t committed_lines(const line *head)
{
    return atomic_load_explicit(&head->lines, memory_order_acquire); // A2.
}

static void release(braid_queue *queue, size_t lines)
{
    const uint64_t start = braid_queue_consumed(queue);
    for (size_t i = 0; i < lines; i++)
        atomic_store_explicit(&line_at(queue, start + i)->lines, 0, memory_order_relaxed);
    atomic_store_explicit(&queue->consumed, start + lines, memory_order_release); // R1.
}

braid_queue_run braid_queue_peek(braid_queue *queue, size_t most)
{
    line *first = line_at(queue, braid_queue_consumed(queue));
    uint32_t lines = committed_lines(first);
    if (lines & FILLER) {
        release(queue, lines & ~(uint32_t)FILLER);
        first = queue->ring;
        lines = committed_lines(first);
    }
    if (!lines)
        return (braid_queue_run){0};
    braid_queue_run run = {(char *)first + offsetof(line, bytes), lines * sizeof(line), 1, first->tag};
    for (const line *next = first + lines; run.count < most && next < queue->ring + queue->capacity; next += lines) {
        if (committed_lines(next) != lines || next->tag != run.tag)
            break;
        run.count++;
    }
    return run;
}

void braid_queue_consume(braid_queue *queue, const braid_queue_run *run)
{
    release(queue, run->count * run->stride / sizeof(line));
}

uint64_t braid_queue_reserved(const braid_queue *queue)
{
    return atomic_load_explicit(&queue->reserved, memory_order_relaxed);
}

uint64_t braid_queue_consumed(const braid_queue *queue)
{
    return atomic_load_explicit(&queue->consumed, memory_order_relaxed);
}
