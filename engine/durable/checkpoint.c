// A checkpoint is the catalog, the statements that startup scripts have run, the state of each entry, and last the
// number of the first record in the log that it does not hold.
#include "home.h"

#include <unistd.h>

enum { WORD_BYTES = 8 };

static const braid_store_format checkpoint_format = {"BRAIDCKP", 1, "checkpoint"};

static braid_status fail_for_log(const braid_home *home, const char *fault, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "the log \"%s\" %s \"%s\"", home->log_path, fault,
                    home->checkpoint_path);
    braid_error_hint(error, "Nothing has been changed. Restore the folder from a copy, or move it away to start anew.");
    return BRAID_ERR_DATA;
}

braid_status braid_checkpoint_read(braid_home *home, braid_error *error)
{
    const braid_log_extent log = braid_log_measure(home->log);
    const braid_status status = braid_store_read(home->checkpoint_path, &checkpoint_format, &home->found, error);
    if (status == BRAID_ERR_NOT_FOUND)
        return log.first ? fail_for_log(home, "goes on from a checkpoint that is missing:", error) : BRAID_OK;
    BRAID_TRY(status);
    const char *end = home->found.bytes + home->found.length;
    home->replay_from = braid_load_word(&(braid_snapshot){end - BRAID_MIN(home->found.length, WORD_BYTES), end, false});
    home->replay_end = BRAID_MAX(log.end, home->replay_from);
    return log.first > home->replay_from ? fail_for_log(home, "lacks the records that follow", error) : BRAID_OK;
}

// A script's settings are those that it and its command line set, and it has no others.
static braid_status restore(braid_home *home, braid_snapshot *in, braid_image *image, braid_error *error)
{
    braid_runtime *runtime = home->runtime;
    if (braid_startup_load(home, in) != BRAID_OK)
        return braid_fail_memory(error);
    for (size_t i = 0; i < image->recipes.count; i++)
        image->recipes.items[i].state = braid_state_load(in);
    if (in->damaged || in->end - in->next != WORD_BYTES)
        return braid_fail(error, BRAID_ERR_DATA, "the saved state is damaged");
    BRAID_TRY(braid_journal_survey(home, image, error));
    return braid_image_apply(runtime, image, runtime->options.mode == BRAID_EMBEDDED, error);
}

typedef struct {
    uint64_t hash; // It changes whenever a row moves, and so not with the clock alone.
    bool has_failure;
} activity;

static void add_activity(void *user, const braid_figures *unit)
{
    activity *all = user;
    const uint64_t rows = braid_hash_word(unit->order, unit->rows_in + unit->rows_out + unit->skipped);
    all->hash += braid_hash_word(braid_hash_word(rows, unit->state), unit->connection.queued);
    all->has_failure |= unit->state == BRAID_UNIT_FAILED;
}

static activity measure_activity(braid_home *home)
{
    activity all = {.hash = braid_log_measure(home->log).end};
    braid_flow_visit_counts(home->runtime->flow, add_activity, &all);
    return all;
}

static void note_saved(braid_home *home)
{
    braid_graph_release(home->graph);
    home->graph = braid_graph_retain(home->runtime->graph);
    home->is_changed = false;
    home->activity = measure_activity(home).hash;
}

// Without a checkpoint, all that the log can hold is rows of statements that were never answered.
braid_status braid_checkpoint_restore(braid_home *home, braid_error *error)
{
    braid_status status = BRAID_OK;
    if (home->found.bytes) {
        braid_image image;
        braid_snapshot in = {home->found.bytes, home->found.bytes + home->found.length, false};
        status = braid_image_load(home->runtime, &in, &image, error);
        if (status == BRAID_OK)
            status = restore(home, &in, &image, error);
        braid_image_fini(&image);
    }
    home->last_bytes = home->found.length;
    braid_buffer_fini(&home->found);
    home->has_checkpoint = home->last_bytes;
    const uint64_t log_start = home->replay_from;
    if (status == BRAID_OK)
        status = braid_journal_replay_amendments(home, error);
    if (status != BRAID_OK) {
        braid_error_prefix(error, "cannot resume from \"%s\"", home->checkpoint_path);
        return status;
    }
    if (home->has_checkpoint)
        braid_log_trim(home->log, log_start);
    note_saved(home);
    return BRAID_OK;
}

// ---- Saving

bool braid_checkpoint_is_possible(const braid_home *home)
{
    const braid_runtime *runtime = home->runtime;
    return home->is_resumed && home->broken.status == BRAID_OK && !braid_flow_halted(runtime->flow) &&
           (runtime->options.mode == BRAID_EMBEDDED || runtime->script_is_whole);
}

// An engine with a ledger runs no rows, and its log holds all its changes. So a checkpoint only keeps that short.
bool braid_checkpoint_is_needed(braid_home *home)
{
    if (home->is_changed || atomic_load(&home->has_failed))
        return true;
    if (home->runtime->keeping.ledger.graph)
        return braid_log_measure(home->log).bytes > home->last_bytes;
    return home->graph != home->runtime->graph || home->activity != measure_activity(home).hash;
}

typedef struct {
    braid_home *home;
    braid_buffer bytes;
    braid_descriptors files;
    uint64_t log_start;
    int64_t pause_us;
} checkpoint;

static void cut_log(void *user)
{
    checkpoint *self = user;
    const braid_home *home = self->home;
    self->log_start = home->replay_from < home->replay_end ? home->replay_from : braid_log_cut(home->log);
}

// Pages that the system has yet to supply would take longer than the copying does, while the rows wait.
static void touch_room(braid_buffer *bytes, size_t size)
{
    char *room = braid_buffer_room(bytes, size);
    if (room)
        memset(room, 0, size);
}

static size_t guess_size(const braid_home *home, size_t used_bytes)
{
    const size_t growth = used_bytes - BRAID_MIN(used_bytes, home->last_used_bytes);
    return home->last_bytes + home->last_bytes / 8 + growth;
}

static braid_status capture(checkpoint *self, braid_arena *arena, braid_error *error)
{
    braid_home *home = self->home;
    braid_runtime *runtime = home->runtime;
    braid_capture state = {
        .out = &self->bytes, .is_last = home->is_closing, .files = &self->files, .meanwhile = cut_log, .user = self};
    if (braid_catalog_save(runtime, arena, &state.entries, &self->bytes) != BRAID_OK)
        return braid_fail_memory(error);
    braid_startup_save(home, &self->bytes);
    const size_t used_bytes = atomic_load(&runtime->memory.used_bytes);
    touch_room(&self->bytes, guess_size(home, used_bytes));
    note_saved(home);
    BRAID_TRY(braid_state_capture(runtime, &state, error));
    braid_save_word(&self->bytes, self->log_start);
    self->pause_us = state.pause_us;
    home->last_bytes = self->bytes.length;
    home->last_used_bytes = used_bytes;
    return self->bytes.failed ? braid_fail_memory(error) : BRAID_OK;
}

// What the sinks have written must be on disk, and what was relayed must have arrived, before a checkpoint says so.
static braid_status write_out(const checkpoint *self, braid_error *error)
{
    braid_home *home = self->home;
    const braid_hosting *hosting = &home->runtime->options.hosting;
    BRAID_TRY(braid_connections_sync(home->runtime, error));
    if (hosting->await_delivery)
        hosting->await_delivery(hosting->user);
    for (size_t i = 0; i < self->files.count; i++)
        if (fdatasync(self->files.items[i]) != 0)
            return braid_fail_system(error, "sync a sink's file for", home->checkpoint_path);
    BRAID_TRY(
        braid_store_write(home->checkpoint_path, &checkpoint_format, self->bytes.bytes, self->bytes.length, error));
    braid_log_trim(home->log, self->log_start);
    return BRAID_OK;
}

static void report(const checkpoint *self, braid_status status, braid_error *error)
{
    braid_home *home = self->home;
    atomic_store(&home->has_failed, status != BRAID_OK);
    pthread_mutex_lock(&home->keeper_lock);
    if (status == BRAID_OK) {
        home->report = (braid_checkpoint_report){
            home->report.count + 1, braid_flow_wall_us(home->runtime->flow), self->bytes.length, self->pause_us, {0}};
    } else {
        braid_error_prefix(error, "the checkpoint failed");
        braid_error_hint(error, "The last good one stays. What has happened since holds, but a restart would lose it.");
        home->report.error = *error;
    }
    pthread_mutex_unlock(&home->keeper_lock);
}

// When a script's query or sink has failed, the last checkpoint is one from which a second run gives all the rows.
static bool spoils_script(braid_home *home)
{
    return (home->runtime->options.mode == BRAID_SCRIPTED && measure_activity(home).has_failure) ||
           braid_flow_halted(home->runtime->flow);
}

braid_status braid_checkpoint_save(braid_home *home, bool lets_go, braid_error *error)
{
    checkpoint self = {.home = home, .bytes.memory = &home->memory};
    braid_arena arena = {.memory = &home->memory};
    pthread_mutex_lock(&home->write_lock);
    braid_status status = capture(&self, &arena, error);
    const bool is_spoilt = status == BRAID_OK && spoils_script(home);
    if (lets_go)
        braid_runtime_leave(home->runtime);
    if (status == BRAID_OK && !is_spoilt)
        status = write_out(&self, error);
    if (status == BRAID_OK && !lets_go) {
        home->has_checkpoint = true;
        home->owes_checkpoint = false;
    }
    if (!is_spoilt)
        report(&self, status, error);
    pthread_mutex_unlock(&home->write_lock);
    for (size_t i = 0; i < self.files.count; i++)
        close(self.files.items[i]);
    braid_free(self.files.items);
    braid_buffer_fini(&self.bytes);
    braid_arena_fini(&arena);
    return status;
}
