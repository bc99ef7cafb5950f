// What the cluster delivers waits in a queue, for a thread that may be held up by a sink or a subscriber.
#include "inside.h"

enum { FULL_BYTES = 1 << 20, BATCH_VALUES = 8192 };

#define GAP SIZE_MAX

// The row follows it.
typedef struct {
    const braid_member_stream *stream;
    uint64_t edition;
    size_t length; // Or GAP.
} delivery;

static void queue(braid_member *member, const braid_member_stream *stream, const char *bytes, size_t length)
{
    const delivery head = {stream, stream ? stream->edition : 0, length};
    const size_t row_bytes = length == GAP ? 0 : length;
    if (!braid_buffer_room(&member->deliveries, sizeof head + row_bytes)) {
        member->owes_gap = true;
        return;
    }
    braid_buffer_add(&member->deliveries, &head, sizeof head);
    braid_buffer_add(&member->deliveries, bytes, row_bytes);
    member->queued++;
    if (member->deliveries.length > FULL_BYTES)
        braid_cluster_hold(member->node, true);
}

void braid_member_queue_row(void *member, void *stream, const char *bytes, size_t length)
{
    if (stream)
        queue(member, stream, bytes, length);
}

// A count is of the rows for all readers here, and does not tell how many any one of them has missed.
void braid_member_queue_gap(void *user, void *context, uint64_t count)
{
    braid_member *member = user;
    const braid_member_stream *stream = context;
    if (stream)
        braid_log_gap(member->host.log, "cluster", stream->name, count);
    queue(member, stream, NULL, GAP);
}

// ---- The thread

typedef struct {
    braid_member *member;
    const braid_member_stream *stream; // Whose rows those are.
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
static bool gather(gathering *rows, const braid_member_stream *stream, const char *bytes, size_t length)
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
    const braid_member_host *host = &rows->member->host;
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
    braid_member *member = rows->member;
    const braid_buffer taken = member->deliveries;
    const uint64_t queued = member->queued;
    member->deliveries = *spare;
    member->is_delivering = true;
    braid_cluster_hold(member->node, false);
    if (taken.length > FULL_BYTES)
        braid_member_unlock_and_step(member);
    else
        pthread_mutex_unlock(&member->lock);
    run_queue(rows, &taken);
    *spare = (braid_buffer){taken.memory, taken.bytes, 0, taken.capacity, false};
    pthread_mutex_lock(&member->lock);
    member->is_delivering = false;
    member->delivered = queued;
    braid_member_finish_errands(member);
    pthread_cond_broadcast(&member->changed);
}

void *braid_member_deliver(void *user)
{
    static gathering rows; // A process has one member.
    braid_member *member = rows.member = user;
    braid_buffer spare = {.memory = member->memory};
    pthread_mutex_lock(&member->lock);
    while (!member->is_stopping) {
        if (member->deliveries.length && !member->pauses)
            take_turn(&rows, &spare);
        else
            pthread_cond_wait(&member->changed, &member->lock);
    }
    pthread_mutex_unlock(&member->lock);
    braid_buffer_fini(&spare);
    return NULL;
}

void braid_member_pause(braid_member *member)
{
    if (!member)
        return;
    pthread_mutex_lock(&member->lock);
    member->pauses++;
    while (member->is_delivering)
        pthread_cond_wait(&member->changed, &member->lock);
    pthread_mutex_unlock(&member->lock);
}

void braid_member_resume(braid_member *member)
{
    if (!member)
        return;
    pthread_mutex_lock(&member->lock);
    member->pauses--;
    pthread_cond_broadcast(&member->changed);
    pthread_mutex_unlock(&member->lock);
}
