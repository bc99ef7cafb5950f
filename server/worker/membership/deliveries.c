// What the cluster delivers waits in a queue, for a thread that may be held up by a sink or a subscriber.
#include "inside.h"

enum { FULL_BYTES = 1 << 20, BATCH_VALUES = 8192 };

#define GAP SIZE_MAX

// The row follows it.
typedef struct {
    const braid_membership_stream *stream;
    uint64_t edition;
    size_t length; // Or GAP.
} delivery;

static void queue(braid_membership *membership, const braid_membership_stream *stream, const char *bytes, size_t length)
{
    const delivery head = {stream, stream ? stream->edition : 0, length};
    const size_t row_bytes = length == GAP ? 0 : length;
    if (!braid_buffer_room(&membership->deliveries, sizeof head + row_bytes)) {
        membership->owes_gap = true;
        return;
    }
    braid_buffer_add(&membership->deliveries, &head, sizeof head);
    braid_buffer_add(&membership->deliveries, bytes, row_bytes);
    membership->queued++;
    if (membership->deliveries.length > FULL_BYTES)
        braid_cluster_hold(membership->node, true);
}

void braid_membership_queue_row(void *membership, void *stream, const char *bytes, size_t length)
{
    if (stream)
        queue(membership, stream, bytes, length);
}

// A count is of the rows for all readers here, and does not tell how many any one of them has missed.
void braid_membership_queue_gap(void *user, void *context, uint64_t count)
{
    braid_membership *membership = user;
    const braid_membership_stream *stream = context;
    if (stream)
        braid_log_gap(membership->host.log, "cluster", stream->name, count);
    queue(membership, stream, NULL, GAP);
}

// ---- The thread

typedef struct {
    braid_membership *membership;
    const braid_membership_stream *stream; // Whose rows those are.
    size_t count;
    braid_value values[BATCH_VALUES];
} gathering;

_Static_assert((int)BATCH_VALUES >= (int)BRAID_MAX_COLUMNS, "a row must fit");

static void run_gathered(gathering *rows)
{
    if (rows->count)
        (void)braid_source_insert(rows->stream->local.source, rows->values, rows->count);
    rows->count = 0;
}

// The bytes come from another machine, so they are checked as a client's are.
static bool gather(gathering *rows, const braid_membership_stream *stream, const char *bytes, size_t length)
{
    const braid_schema schema = stream->local.schema;
    braid_snapshot in = {bytes, bytes + length, false};
    if (stream != rows->stream || rows->count == BRAID_BATCH_ROWS || (rows->count + 1) * schema.count > BATCH_VALUES)
        run_gathered(rows);
    rows->stream = stream;
    braid_value *row = rows->values + rows->count * schema.count;
    for (size_t i = 0; i < schema.count && !in.damaged; i++) {
        row[i] = braid_load_value(&in, schema.fields[i].type);
        in.damaged = in.damaged || braid_value_fault(schema.fields[i].type, &row[i]);
    }
    const bool is_sound = !in.damaged && in.next == in.end;
    rows->count += is_sound;
    return is_sound;
}

static void run_queue(gathering *rows, const braid_buffer *queue)
{
    const braid_membership_host *host = &rows->membership->host;
    delivery head;
    for (size_t at = 0; at < queue->length; at += sizeof head + (head.length == GAP ? 0 : head.length)) {
        memcpy(&head, queue->bytes + at, sizeof head);
        if (head.stream && (head.edition != head.stream->edition || !head.stream->local.source))
            continue;
        if (head.stream && head.length != GAP &&
            gather(rows, head.stream, queue->bytes + at + sizeof head, head.length))
            continue;
        run_gathered(rows);
        host->on_gap(host->user, head.stream ? head.stream->name : NULL);
    }
    run_gathered(rows);
}

static void take_turn(gathering *rows, braid_buffer *spare)
{
    braid_membership *membership = rows->membership;
    const braid_buffer taken = membership->deliveries;
    const uint64_t queued = membership->queued;
    membership->deliveries = *spare;
    membership->is_delivering = true;
    braid_cluster_hold(membership->node, false);
    if (taken.length > FULL_BYTES)
        braid_membership_unlock_and_step(membership);
    else
        pthread_mutex_unlock(&membership->lock);
    run_queue(rows, &taken);
    *spare = (braid_buffer){taken.memory, taken.bytes, 0, taken.capacity, false};
    pthread_mutex_lock(&membership->lock);
    membership->is_delivering = false;
    membership->delivered = queued;
    braid_membership_finish_errands(membership);
    pthread_cond_broadcast(&membership->changed);
}

void *braid_membership_deliver(void *user)
{
    static gathering rows; // A process has one membership.
    braid_membership *membership = rows.membership = user;
    braid_buffer spare = {.memory = membership->memory};
    pthread_mutex_lock(&membership->lock);
    while (!membership->is_stopping) {
        if (membership->deliveries.length && !membership->pauses)
            take_turn(&rows, &spare);
        else
            pthread_cond_wait(&membership->changed, &membership->lock);
    }
    pthread_mutex_unlock(&membership->lock);
    braid_buffer_fini(&spare);
    return NULL;
}

void braid_membership_pause(braid_membership *membership)
{
    if (!membership)
        return;
    pthread_mutex_lock(&membership->lock);
    membership->pauses++;
    while (membership->is_delivering)
        pthread_cond_wait(&membership->changed, &membership->lock);
    pthread_mutex_unlock(&membership->lock);
}

void braid_membership_resume(braid_membership *membership)
{
    if (!membership)
        return;
    pthread_mutex_lock(&membership->lock);
    membership->pauses--;
    pthread_cond_broadcast(&membership->changed);
    pthread_mutex_unlock(&membership->lock);
}
