/// A bounded lock-free queue of records, from many threads to one. All its memory is taken when it is made.
#pragma once

#include "base/base.h"

typedef struct braid_queue braid_queue;

/// `capacity` is a power of two, in bytes. NULL if memory ran out; braid_free() releases it.
braid_queue *braid_queue_new(braid_memory *memory, size_t capacity);

/// The largest record that it takes.
size_t braid_queue_largest(const braid_queue *queue);

/// Room for a record, aligned to 16, or NULL if the queue is full. The record has its place in the order from now on,
/// and holds up those behind it until it is committed. Threads: any.
void *braid_queue_reserve(braid_queue *queue, size_t size, uintptr_t tag);
void braid_queue_commit(void *record);

/// Neighbouring records with one tag and one size.
typedef struct {
    char *first;
    size_t stride, count;
    uintptr_t tag;
} braid_queue_run;

/// Up to `most` of the oldest records, which the consumer may change until it consumes them. Threads: the consumer.
braid_queue_run braid_queue_peek(braid_queue *queue, size_t most);
void braid_queue_consume(braid_queue *queue, const braid_queue_run *run);

/// How far records have been reserved, and consumed. They are equal when the queue is empty.
uint64_t braid_queue_reserved(const braid_queue *queue);
uint64_t braid_queue_consumed(const braid_queue *queue);
