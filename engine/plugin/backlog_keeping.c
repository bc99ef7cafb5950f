// A backlog across checkpoints, restarts and changes of its sink.
#include "../durable/home.h"
#include "blocks.h"

#include <inttypes.h>
#include <unistd.h>

enum { SEGMENT_BYTES = 16 << 20 };

static const braid_store_format spill_format = {"BRAIDSPL", 1, "spill file"};

// ---- Checkpoints

static void save_block(const braid_backlog_block *one, size_t from, braid_buffer *out)
{
    const size_t length = one->rows ? one->bytes.length - from : 0;
    braid_save_word(out, one->rows);
    braid_save_word(out, length);
    if (length)
        braid_buffer_add(out, one->bytes.bytes + from, length);
}

// It starts where a file sink's state has its path, with a text that no path can be.
void braid_backlog_save(braid_backlog *backlog, braid_buffer *out)
{
    pthread_mutex_lock(&backlog->lock);
    braid_save_text(out, "");
    for (size_t i = 0; i < BRAID_FATES; i++)
        braid_save_word(out, backlog->fates[i]);
    save_block(&backlog->sending, backlog->sent_bytes, out);
    save_block(&backlog->filling, BRAID_BLOCK_HEAD_BYTES, out);
    braid_save_word(out, backlog->spill_end);
    for (size_t i = backlog->first_block; i < backlog->blocks.count; i++) {
        braid_save_word(out, backlog->blocks.items[i].number);
        braid_save_word(out, backlog->blocks.items[i].rows);
        braid_save_word(out, backlog->blocks.items[i].length);
    }
    pthread_mutex_unlock(&backlog->lock);
}

static bool load_block(braid_snapshot *in, braid_backlog_block *out)
{
    const uint64_t rows = braid_load_word(in), length = braid_load_word(in);
    in->damaged |= length > (size_t)(in->end - in->next) || !rows != !length;
    if (in->damaged || !rows)
        return true;
    in->next += length;
    return braid_backlog_append(out, in->next - length, length, rows);
}

// These blocks were spilled after the checkpoint. The first of them starts with the rows that were then being filled
// in, unless those had been sent.
static braid_status adopt_later_blocks(braid_backlog *self, uint64_t first, uint64_t end, braid_error *error)
{
    for (uint64_t number = first; number < end; number++) {
        BRAID_TRY(braid_backlog_read_spilled(self, number, error));
        const braid_buffer *record = &self->cursor.record;
        const uint64_t rows =
            braid_load_word(&(braid_snapshot){record->bytes, record->bytes + BRAID_BLOCK_HEAD_BYTES, false});
        if (!braid_backlog_note_spilled(self, (braid_spilled_block){number, rows, record->length}))
            return braid_fail_memory(error);
        self->filling.rows = 0;
    }
    return BRAID_OK;
}

// Blocks that the log no longer has were sent after the checkpoint, or dropped past the limit; which is not known, so
// they count as dropped. Later ones are passed over if their rows will come again.
static braid_status restore(braid_backlog *self, braid_snapshot in, bool follows_gap, braid_error *error)
{
    const braid_log_extent log = braid_log_measure(self->log);
    for (size_t i = 0; i < BRAID_FATES; i++)
        self->fates[i] = braid_load_word(&in);
    bool is_whole = load_block(&in, &self->sending) && load_block(&in, &self->filling);
    const uint64_t saved_end = braid_load_word(&in);
    while (is_whole && !in.damaged && in.next < in.end) {
        braid_spilled_block one = {.number = braid_load_word(&in)};
        one.rows = braid_load_word(&in);
        one.length = braid_load_word(&in);
        if (one.number >= log.first && one.number < log.end)
            is_whole = braid_backlog_note_spilled(self, one);
        else
            self->fates[BRAID_FATE_DROPPED] += one.rows;
    }
    if (!is_whole)
        return braid_fail_memory(error);
    if (in.damaged)
        return braid_fail(error, BRAID_ERR_DATA, "the saved queue of the sink \"%s\" is damaged", self->name);
    self->spill_end = BRAID_MAX(saved_end, log.end);
    return follows_gap ? adopt_later_blocks(self, BRAID_MAX(saved_end, log.first), log.end, error) : BRAID_OK;
}

braid_status braid_connections_sync(braid_runtime *runtime, braid_error *error)
{
    braid_connections *all = &runtime->connections;
    braid_status status = BRAID_OK;
    pthread_mutex_lock(&all->sync_lock);
    for (braid_backlog *backlog = all->backlogs; backlog && status == BRAID_OK; backlog = backlog->next)
        status = backlog->log ? braid_log_sync(backlog->log, error) : BRAID_OK;
    pthread_mutex_unlock(&all->sync_lock);
    return status;
}

// ---- Coming and going

static void free_backlog(braid_backlog *self)
{
    braid_log_close(self->log);
    braid_buffer_fini(&self->sending.bytes);
    braid_buffer_fini(&self->filling.bytes);
    braid_buffer_fini(&self->cursor.record);
    braid_free(self->blocks.items);
    braid_arena_fini(&self->arena);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    braid_free(self);
}

static void discard(braid_connections *all, braid_backlog **place)
{
    braid_backlog *self = *place;
    pthread_mutex_lock(&all->sync_lock);
    *place = self->next;
    pthread_mutex_unlock(&all->sync_lock);
    if (braid_backlog_queued(self))
        braid_runtime_tell_of(self->runtime, "sink", self->name,
                              "has gone, with %" PRIu64 " rows that it had not delivered", braid_backlog_queued(self));
    if (self->log) {
        braid_log_trim(self->log, self->spill_end);
        rmdir(self->folder);
    }
    free_backlog(self);
}

void braid_backlogs_sweep(braid_connections *all)
{
    for (braid_backlog **place = &all->backlogs; *place;)
        if ((*place)->claims)
            place = &(*place)->next;
        else
            discard(all, place);
}

void braid_backlogs_free(braid_connections *all)
{
    for (braid_backlog *first; (first = all->backlogs); free_backlog(first))
        all->backlogs = first->next;
}

static braid_status open_log(braid_backlog *self, braid_entry *sink, size_t limit_bytes, braid_error *error)
{
    const braid_recipe *recipe = braid_entry_recipe(sink);
    braid_snapshot in = recipe ? recipe->state.sink : (braid_snapshot){0};
    const char *mark = braid_load_text(&in);
    const char *beside = self->runtime->keeping.home->log_path;
    self->folder = braid_arena_print(&self->arena, "%.*sspill/%016" PRIx64, (int)(strrchr(beside, '/') + 1 - beside),
                                     beside, braid_name_hash(self->name));
    if (!self->folder)
        return braid_fail_memory(error);
    BRAID_TRY(braid_log_open(&self->runtime->memory, self->folder, &spill_format,
                             BRAID_MIN(limit_bytes / 16, SEGMENT_BYTES), &self->log, error));
    self->spill_end = braid_log_measure(self->log).end;
    if (mark && !*mark)
        BRAID_TRY(restore(self, in, braid_entry_follows_gap(sink), error));
    pthread_mutex_lock(&self->lock);
    braid_backlog_trim(self);
    pthread_mutex_unlock(&self->lock);
    return BRAID_OK;
}

static braid_status make(braid_entry *sink, braid_backlog_policy policy, braid_backlog **out, braid_error *error)
{
    braid_memory *memory = &sink->runtime->memory;
    braid_backlog *self = BRAID_NEW(memory, braid_backlog, 1);
    if (!self)
        return braid_fail_memory(error);
    *self = (braid_backlog){sink->runtime, .policy = policy, .sent_bytes = BRAID_BLOCK_HEAD_BYTES};
    self->arena.memory = self->sending.bytes.memory = self->filling.bytes.memory = self->cursor.record.memory = memory;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->name = braid_arena_print(&self->arena, "%s", sink->relation.name);
    braid_status status = self->name ? BRAID_OK : braid_fail_memory(error);
    if (status == BRAID_OK && sink->runtime->keeping.home)
        status = open_log(self, sink, policy.spill_limit_bytes, error);
    if (status == BRAID_OK)
        *out = self;
    else
        free_backlog(self);
    return status;
}

braid_status braid_backlog_claim(braid_entry *sink, bool replaces, braid_backlog_policy policy, braid_backlog **out,
                                 braid_error *error)
{
    braid_connections *all = &sink->runtime->connections;
    braid_backlog **place = &all->backlogs;
    while (*place && !braid_name_equal((*place)->name, sink->relation.name))
        place = &(*place)->next;
    if (*place && !(*place)->claims && !replaces && !sink->runtime->keeping.image)
        discard(all, place);
    else
        *out = *place;
    if (!*out) {
        BRAID_TRY(make(sink, policy, out, error));
        pthread_mutex_lock(&all->sync_lock);
        (*out)->next = all->backlogs;
        all->backlogs = *out;
        pthread_mutex_unlock(&all->sync_lock);
    }
    (*out)->claims++;
    return BRAID_OK;
}

void braid_backlog_disclaim(braid_backlog *backlog)
{
    if (backlog)
        backlog->claims--;
}
