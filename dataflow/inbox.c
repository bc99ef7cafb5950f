// A strand's inbox: the rows and watermarks that were pushed while it was busy.
//
// A record is a packed row, a watermark, or a pointer to a parcel: a row too large for the queue. A callback cannot
// wait for room, since its own thread may be the one to make it, so when the queue is full its parcels go on a list.
#include "inside.h"

enum { ROW, WATERMARK, PARCEL, KIND_MASK = 3 };
enum { INBOX_BYTES = 64 * 1024 };

struct braid_parcel {
    braid_parcel *next;
    braid_unit *source;
    int64_t watermark_us;
    bool is_row;
    alignas(16) braid_value row[];
};

braid_status braid_strand_open_inbox(braid_strand *strand)
{
    if (!atomic_load(&strand->inbox))
        atomic_store(&strand->inbox, braid_queue_new(&strand->memory, INBOX_BYTES));
    return atomic_load(&strand->inbox) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_parcel *new_parcel(braid_unit *source, const braid_value *row, size_t size, int64_t watermark_us)
{
    braid_parcel *parcel = braid_allocate_raw(source->flow->options.memory, sizeof *parcel + size);
    if (!parcel)
        return NULL;
    *parcel = (braid_parcel){NULL, source, watermark_us, row != NULL};
    if (row)
        braid_row_copy(parcel->row, row, source->source->spec.read_width);
    return parcel;
}

// Only the memory limit bounds the list.
static braid_status put_in_overflow(braid_strand *strand, braid_unit *source, const braid_value *row, size_t size,
                                    int64_t watermark_us)
{
    braid_parcel *parcel =
        braid_flow_has_room(strand->flow, sizeof *parcel + size) ? new_parcel(source, row, size, watermark_us) : NULL;
    if (!parcel)
        return BRAID_ERR_NO_MEMORY;
    pthread_mutex_lock(&strand->overflow_lock);
    if (!strand->overflow)
        braid_gate_hold(strand->flow);
    *strand->overflow_end = parcel;
    strand->overflow_end = &parcel->next;
    atomic_store_explicit(&strand->has_overflow, true, memory_order_relaxed);
    pthread_mutex_unlock(&strand->overflow_lock);
    return BRAID_OK;
}

braid_status braid_inbox_put(braid_strand *strand, braid_unit *source, const braid_value *row, int64_t watermark_us,
                             bool may_overflow, bool *queued)
{
    braid_queue *inbox = atomic_load_explicit(&strand->inbox, memory_order_acquire);
    const size_t width = source->source->spec.read_width, size = row ? braid_row_size(row, width) : sizeof watermark_us;
    const size_t largest = braid_queue_largest(inbox); // A parcel takes this much, so that few wait at once.
    const uintptr_t kind = !row ? WATERMARK : size > largest ? PARCEL : ROW;
    void *record = atomic_load_explicit(&strand->has_overflow, memory_order_relaxed)
                       ? NULL
                       : braid_queue_reserve(inbox, BRAID_MIN(size, largest), (uintptr_t)source | kind);
    if (!record) {
        if (may_overflow)
            BRAID_TRY(put_in_overflow(strand, source, row, size, watermark_us));
        *queued = may_overflow;
        return BRAID_OK;
    }
    const braid_parcel *parcel = kind == PARCEL ? new_parcel(source, row, size, 0) : NULL;
    if (kind == ROW)
        braid_row_pack(record, row, width);
    else if (kind == WATERMARK)
        memcpy(record, &watermark_us, sizeof watermark_us);
    else
        memcpy(record, &parcel, sizeof parcel);
    braid_queue_commit(record);
    *queued = true;
    return kind == PARCEL && !parcel ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}

static void admit_parcel(braid_parcel *parcel)
{
    if (parcel && parcel->is_row)
        braid_admit_rows(parcel->source, parcel->row, 0, 1);
    else if (parcel)
        braid_admit_watermark(parcel->source, parcel->watermark_us);
    braid_free(parcel);
}

static void admit_run(const braid_queue_run *run, bool more_behind)
{
    braid_unit *source = (braid_unit *)(run->tag & ~(uintptr_t)KIND_MASK); // NOLINT(performance-no-int-to-ptr): a tag.
    const uintptr_t kind = run->tag & KIND_MASK;
    braid_unit_strand(source)->turn.backlog = more_behind || run->count > 1;
    for (size_t i = 0; i < run->count; i++) {
        void *record = run->first + i * run->stride;
        if (kind == ROW)
            braid_row_open(record, source->source->spec.read_width);
        else if (kind == WATERMARK)
            braid_admit_watermark(source, *(int64_t *)record);
        else
            admit_parcel(*(braid_parcel **)record);
    }
    if (kind == ROW)
        braid_admit_rows(source, (const void *)run->first, run->stride / sizeof(braid_value), run->count);
}

// The list is taken only when the queue is empty, so a writer's rows stay in order. False if it was not.
static bool drain_overflow(braid_strand *strand, const braid_queue *inbox)
{
    pthread_mutex_lock(&strand->overflow_lock);
    const bool is_due = braid_queue_reserved(inbox) == braid_queue_consumed(inbox);
    braid_parcel *parcel = is_due ? strand->overflow : NULL;
    if (parcel) {
        strand->overflow = NULL;
        strand->overflow_end = &strand->overflow;
        atomic_store_explicit(&strand->has_overflow, false, memory_order_relaxed);
    }
    pthread_mutex_unlock(&strand->overflow_lock);
    if (!parcel)
        return is_due;
    for (braid_parcel *next; parcel; parcel = next) {
        next = parcel->next;
        admit_parcel(parcel);
    }
    braid_gate_let_go(strand->flow);
    return true;
}

// False if it has stopped at a row that is being written.
static bool drain_queue(braid_queue *inbox, bool whole)
{
    const uint64_t end = braid_queue_reserved(inbox);
    for (unsigned turn = 0; braid_queue_consumed(inbox) < end;) {
        const braid_queue_run run = braid_queue_peek(inbox, BRAID_BATCH_ROWS);
        if (!run.count && !whole)
            return false;
        if (!run.count) {
            braid_back_off(turn++);
            continue;
        }
        admit_run(&run, braid_queue_consumed(inbox) + run.count * run.stride / BRAID_CACHE_LINE < end);
        braid_queue_consume(inbox, &run);
    }
    return true;
}

// While there is a list the queue takes no rows but those already on their way, so the loop is short.
bool braid_inbox_drain(braid_strand *from, bool whole)
{
    braid_queue *inbox = atomic_load_explicit(&from->inbox, memory_order_acquire);
    if (!inbox)
        return false;
    do {
        if (!drain_queue(inbox, whole))
            return false; // Its writer will leave word.
    } while (atomic_load_explicit(&from->has_overflow, memory_order_relaxed) && !drain_overflow(from, inbox));
    return !braid_inbox_is_empty(from);
}
