// Rows into and out of a backlog.
#include "blocks.h"

enum {
    BLOCK_BYTES = 1 << 20,
    KEPT_BYTES = 64 << 10, // An idle sink gives back a larger buffer.
    INTERRUPT_CHECK_US = 50 * 1000,
};

static void drop(braid_backlog *self, uint64_t rows, const char *cause)
{
    self->fates[BRAID_FATE_DROPPED] += rows;
    if (!self->is_dropping)
        braid_runtime_tell_of(self->runtime, "sink", self->name, "drops rows, and counts them: %s", cause);
    self->is_dropping = true;
}

// ---- Spilled blocks

bool braid_backlog_note_spilled(braid_backlog *self, braid_spilled_block one)
{
    if (!braid_array_push(&self->runtime->memory, &self->blocks, one))
        return false;
    self->spilled_rows += one.rows;
    self->spilled_bytes += one.length;
    return true;
}

static braid_spilled_block pop_spilled(braid_backlog *self)
{
    const braid_spilled_block oldest = self->blocks.items[self->first_block++];
    self->spilled_rows -= oldest.rows;
    self->spilled_bytes -= oldest.length;
    if (2 * self->first_block >= self->blocks.count) {
        self->blocks.count -= self->first_block;
        memmove(self->blocks.items, self->blocks.items + self->first_block, self->blocks.count * sizeof oldest);
        self->first_block = 0;
    }
    return oldest;
}

// Deleting a file waits for any sync of the log, so the lock is let go meanwhile. A block that a checkpoint has only in
// the log must stay there until it has been sent.
void braid_backlog_trim(braid_backlog *self)
{
    const uint64_t waiting =
        braid_backlog_has_spilled(self) ? self->blocks.items[self->first_block].number : self->spill_end;
    const uint64_t first =
        self->sends_spilled && self->sending.rows && !self->is_dropping ? self->cursor.next - 1 : waiting;
    pthread_mutex_unlock(&self->lock);
    braid_log_trim(self->log, first);
    pthread_mutex_lock(&self->lock);
}

static void spill(braid_backlog *self)
{
    braid_buffer *bytes = &self->filling.bytes;
    const braid_spilled_block one = {self->spill_end, self->filling.rows, bytes->length};
    braid_error error;
    bytes->length = 0;
    braid_save_word(bytes, one.rows);
    bytes->length = self->filling.rows = 0;
    if (braid_log_append(self->log, bytes->bytes, one.length, &error) != BRAID_OK) {
        drop(self, one.rows, error.message);
        return;
    }
    self->spill_end++;
    if (!braid_backlog_note_spilled(self, one))
        drop(self, one.rows, "out of memory");
    if (self->spilled_bytes <= self->policy.spill_limit_bytes)
        return;
    while (self->spilled_bytes > self->policy.spill_limit_bytes)
        drop(self, pop_spilled(self).rows, "its spill files have reached spill_limit, so the oldest go");
    braid_backlog_trim(self);
}

braid_status braid_backlog_read_spilled(braid_backlog *self, uint64_t number, braid_error *error)
{
    if (self->cursor.next != number)
        self->cursor = (braid_log_cursor){number, self->cursor.record, 0, 0};
    self->cursor.record.failed = false;
    const braid_status status = braid_log_read(self->log, &self->cursor, error);
    if (status == BRAID_ERR_NOT_FOUND || (status == BRAID_OK && self->cursor.record.length < BRAID_BLOCK_HEAD_BYTES))
        return braid_fail(error, BRAID_ERR_DATA, "a block is missing from \"%s\"", self->folder);
    return status;
}

static void swap_buffers(braid_buffer *a, braid_buffer *b)
{
    const braid_buffer first = *a;
    *a = *b;
    *b = first;
}

// False if the block may be readable later.
static bool unspill(braid_backlog *self)
{
    braid_error error;
    const braid_status status = braid_backlog_read_spilled(self, self->blocks.items[self->first_block].number, &error);
    if (status != BRAID_OK && status != BRAID_ERR_DATA)
        return false;
    const uint64_t rows = pop_spilled(self).rows;
    if (status == BRAID_OK) {
        swap_buffers(&self->sending.bytes, &self->cursor.record);
        self->sending.rows = rows;
    } else {
        self->is_dropping = false;
        drop(self, rows, error.message);
    }
    self->sends_spilled = true;
    return true;
}

// ---- Adding

static bool is_full(const braid_backlog *self, size_t length)
{
    const bool spills = self->policy.overflow == BRAID_OVERFLOW_SPILL;
    const size_t most = spills ? BRAID_MIN(self->policy.spill_limit_bytes / 4, BLOCK_BYTES) : BLOCK_BYTES;
    return self->filling.rows && self->filling.bytes.length + length > most;
}

static void wait_for_change(braid_backlog *self, int64_t wait_us)
{
    const struct timespec deadline = braid_deadline_after(CLOCK_MONOTONIC, wait_us);
    pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &deadline);
}

// False if the rows are to be dropped.
static bool make_room(braid_backlog *self, size_t length)
{
    while (is_full(self, length)) {
        if (self->policy.overflow == BRAID_OVERFLOW_DROP)
            return false;
        if (self->policy.overflow == BRAID_OVERFLOW_SPILL)
            spill(self);
        else if (self->loosenings || atomic_load(&self->runtime->interrupted) ||
                 atomic_load(&self->runtime->leaving_sink))
            break;
        else
            wait_for_change(self, INTERRUPT_CHECK_US);
    }
    return true;
}

bool braid_backlog_append(braid_backlog_block *to, const char *bytes, size_t length, uint64_t rows)
{
    to->bytes.failed = false;
    to->bytes.length = to->rows ? to->bytes.length : 0;
    if (!braid_buffer_room(&to->bytes, BRAID_BLOCK_HEAD_BYTES + length))
        return false;
    if (!to->rows)
        braid_save_word(&to->bytes, 0);
    braid_buffer_add(&to->bytes, bytes, length);
    to->rows += rows;
    return true;
}

braid_status braid_backlog_add(braid_backlog *backlog, const char *bytes, size_t length, size_t rows)
{
    bool is_kept = true;
    pthread_mutex_lock(&backlog->lock);
    if (make_room(backlog, length))
        is_kept = braid_backlog_append(&backlog->filling, bytes, length, rows);
    else
        drop(backlog, rows, "its queue is full, and overflow is 'drop'");
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_broadcast(&backlog->changed);
    return is_kept ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

void braid_backlog_loosen(braid_backlog *backlog, bool is_loose)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->loosenings = is_loose ? backlog->loosenings + 1 : backlog->loosenings - 1;
    pthread_cond_broadcast(&backlog->changed);
    pthread_mutex_unlock(&backlog->lock);
}

void braid_backlog_set_policy(braid_backlog *backlog, braid_backlog_policy policy)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->policy = policy;
    pthread_mutex_unlock(&backlog->lock);
}

// ---- Sending

static void take_next_block(braid_backlog *self)
{
    self->sent_bytes = BRAID_BLOCK_HEAD_BYTES;
    if (self->sends_spilled) {
        self->sends_spilled = false;
        braid_backlog_trim(self);
    }
    while (braid_backlog_has_spilled(self) && !self->sending.rows)
        if (!unspill(self))
            return;
    if (self->sending.rows || !self->filling.rows)
        return;
    swap_buffers(&self->sending.bytes, &self->filling.bytes);
    self->sending.rows = self->filling.rows;
    self->filling.rows = 0;
    pthread_cond_broadcast(&self->changed);
}

static void shrink(braid_buffer *buffer)
{
    if (buffer->capacity > KEPT_BYTES)
        braid_buffer_fini(buffer);
}

braid_snapshot braid_backlog_peek(braid_backlog *backlog, int64_t wait_us, const _Atomic bool *stops)
{
    braid_backlog_block *sending = &backlog->sending;
    const struct timespec deadline = braid_deadline_after(CLOCK_MONOTONIC, wait_us);
    pthread_mutex_lock(&backlog->lock);
    for (int outcome = 0; !sending->rows;) {
        take_next_block(backlog);
        if (sending->rows || outcome || atomic_load(stops))
            break;
        outcome = pthread_cond_clockwait(&backlog->changed, &backlog->lock, CLOCK_MONOTONIC, &deadline);
    }
    braid_snapshot rows = {0};
    if (sending->rows) {
        rows = (braid_snapshot){sending->bytes.bytes + backlog->sent_bytes,
                                sending->bytes.bytes + sending->bytes.length, false};
    } else if (!braid_backlog_queued(backlog)) {
        backlog->is_dropping = false;
        shrink(&sending->bytes);
        shrink(&backlog->filling.bytes);
        shrink(&backlog->cursor.record);
    }
    pthread_mutex_unlock(&backlog->lock);
    return rows;
}

void braid_backlog_wake(braid_backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    pthread_cond_broadcast(&backlog->changed);
    pthread_mutex_unlock(&backlog->lock);
}

uint64_t braid_backlog_settle(braid_backlog *backlog, size_t length, size_t rows, braid_fate fate)
{
    braid_backlog_block *sending = &backlog->sending;
    pthread_mutex_lock(&backlog->lock);
    backlog->sent_bytes += length;
    rows = backlog->sent_bytes == sending->bytes.length ? sending->rows : BRAID_MIN(rows, sending->rows);
    sending->rows -= rows;
    if (fate == BRAID_FATE_DROPPED)
        drop(backlog, rows, "they were queued for other columns than it has now");
    else
        backlog->fates[fate] += rows;
    const uint64_t settled =
        backlog->fates[BRAID_FATE_SENT] + backlog->fates[BRAID_FATE_REJECTED] + backlog->fates[BRAID_FATE_DROPPED];
    if (!braid_backlog_queued(backlog))
        pthread_cond_broadcast(&backlog->changed);
    pthread_mutex_unlock(&backlog->lock);
    return settled;
}

void braid_backlog_count(braid_backlog *backlog, braid_connection_figures *out)
{
    pthread_mutex_lock(&backlog->lock);
    out->sent = backlog->fates[BRAID_FATE_SENT];
    out->rejected = backlog->fates[BRAID_FATE_REJECTED];
    out->dropped = backlog->fates[BRAID_FATE_DROPPED];
    out->queued = braid_backlog_queued(backlog);
    out->spilled_bytes = backlog->spilled_bytes;
    pthread_mutex_unlock(&backlog->lock);
}

bool braid_backlog_await_empty(braid_backlog *backlog, int64_t wait_us)
{
    const struct timespec deadline = braid_deadline_after(CLOCK_MONOTONIC, wait_us);
    pthread_mutex_lock(&backlog->lock);
    while (wait_us && braid_backlog_queued(backlog) &&
           pthread_cond_clockwait(&backlog->changed, &backlog->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    const bool is_empty = !braid_backlog_queued(backlog);
    pthread_mutex_unlock(&backlog->lock);
    return is_empty;
}
