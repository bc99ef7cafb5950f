// When files are read, and by which thread: the script's own, a statement's, or one in the background.
#include "inside.h"

#include <errno.h>
#include <time.h>

enum { PUMP_PATIENCE_US = 10 * 1000 * 1000, CONNECTION_CHECK_MS = 50 };

void braid_entry_take_snapshots(braid_entry *entry)
{
    if (entry->awaits_snapshots)
        braid_unit_take_snapshots(entry->program->unit);
    entry->awaits_snapshots = false;
}

static braid_status open_file(braid_entry *entry, void *error)
{
    return braid_entry_has_file(entry, false) ? braid_input_open_file(entry, error) : BRAID_OK;
}

// All are opened before any is started, so that a missing file does not use the others up.
static braid_status start_upstream(braid_entry *entry, braid_entry_visitor *start, void *user, braid_error *error)
{
    BRAID_TRY(braid_entry_visit_upstream(entry, open_file, error));
    return braid_entry_visit_upstream(entry, start, user);
}

typedef struct {
    braid_pump *pump;
    braid_error *error;
} starting;

static braid_status start(braid_entry *entry, void *user)
{
    const starting *how = user;
    braid_entry_take_snapshots(entry);
    return braid_entry_has_file(entry, false) ? braid_input_start(entry, how->pump, false, how->error) : BRAID_OK;
}

// ---- Taking turns with the pump

static void lock_pump(braid_runtime *runtime)
{
    atomic_fetch_add(&runtime->pump_waiters, 1);
    pthread_mutex_lock(&runtime->pump_lock);
    atomic_fetch_sub(&runtime->pump_waiters, 1);
}

bool braid_runtime_try_lock_pump(braid_runtime *runtime)
{
    const struct timespec deadline = braid_deadline_after(CLOCK_REALTIME, PUMP_PATIENCE_US);
    atomic_fetch_add(&runtime->pump_waiters, 1);
    const bool is_locked = pthread_mutex_timedlock(&runtime->pump_lock, &deadline) == 0;
    atomic_fetch_sub(&runtime->pump_waiters, 1);
    return is_locked;
}

void braid_runtime_unlock_pump(braid_runtime *runtime)
{
    pthread_mutex_unlock(&runtime->pump_lock);
}

static void lock_pump_for_turn(braid_runtime *runtime)
{
    for (unsigned turn = 0; atomic_load(&runtime->pump_waiters); turn++) // A mutex would not let them in.
        braid_back_off(turn);
    pthread_mutex_lock(&runtime->pump_lock);
}

static braid_status pump_until_idle(braid_runtime *runtime, braid_pump *pump,
                                    void (*on_progress)(void *user, braid_read_progress progress), void *user,
                                    braid_error *error)
{
    int check_ms = 0;
    for (braid_pump_outlook outlook = {0}; !outlook.idle && !atomic_load(&runtime->interrupted);) {
        braid_pump_wait(pump, outlook);
        if (pump == runtime->pump)
            lock_pump_for_turn(runtime);
        const braid_status status = braid_pump_turn(pump, &outlook, error);
        if (pump == runtime->pump)
            braid_runtime_unlock_pump(runtime);
        BRAID_TRY(status);
        if (outlook.idle && pump == runtime->pump && braid_connections_are_busy(runtime)) {
            check_ms = BRAID_MIN(check_ms + 1, CONNECTION_CHECK_MS);
            outlook = (braid_pump_outlook){.timeout_ms = outlook.timeout_ms < 0 ? check_ms : outlook.timeout_ms};
        }
        if (on_progress)
            on_progress(user, braid_pump_progress(pump));
    }
    return BRAID_OK;
}

static braid_status start_here_or_later(braid_entry *entry, void *how)
{
    if (!braid_entry_has_file(entry, false) || !entry->input->request.options.follow)
        return start(entry, how);
    entry->input->is_wanted = true;
    braid_entry_await_start(entry);
    return BRAID_OK;
}

braid_status braid_entry_read_files(braid_entry *entry, braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    starting how = {braid_pump_new(runtime->flow), error};
    braid_status status = how.pump ? start_upstream(entry, start_here_or_later, &how, error) : BRAID_ERR_NO_MEMORY;
    if (status == BRAID_OK) {
        status = pump_until_idle(runtime, how.pump, NULL, NULL, error);
        runtime->input_failed |= status != BRAID_OK;
    }
    braid_pump_free(how.pump);
    return status;
}

// ---- A script's files

static bool reads_table_from_file(const braid_entry *entry)
{
    for (size_t i = 0; braid_entry_source(entry, i); i++)
        if (braid_entry_source(entry, i)->relation.kind == BRAID_SQL_TABLE &&
            braid_entry_reads_file(braid_entry_source(entry, i), true))
            return true;
    return false;
}

static braid_status pump_unlocked(braid_runtime *runtime, void (*on_progress)(void *user, braid_read_progress progress),
                                  void *user, braid_error *error)
{
    braid_runtime_leave(runtime); // Checkpoints are taken between the pump's turns.
    const braid_status status = pump_until_idle(runtime, runtime->pump, on_progress, user, error);
    pthread_mutex_lock(&runtime->lock);
    return status;
}

// A sink with a url delivers later, and may then reject a row.
static braid_status await_sinks(braid_runtime *runtime, braid_error *error)
{
    return braid_connections_are_busy(runtime) ? pump_unlocked(runtime, NULL, NULL, error) : BRAID_OK;
}

// Nothing waits for the end of a table that a user has made, and an edited script may yet insert into it.
static bool ends_with_script(const braid_entry *entry)
{
    const bool stays_open = entry->relation.kind == BRAID_SQL_TABLE && !braid_name_is_reserved(entry->relation.name);
    return entry->input && !entry->input->request.path && !entry->endpoint && !stays_open;
}

static braid_status run_script(braid_runtime *runtime, void (*on_progress)(void *user, braid_read_progress progress),
                               void *user, braid_error *error)
{
    runtime->script_is_whole = true;
    BRAID_TRY(braid_startup_finish(runtime, error));
    for (size_t i = 0; i < runtime->entries.count; i++)
        if (braid_entry_has_file(runtime->entries.items[i], false))
            BRAID_TRY(braid_input_start(runtime->entries.items[i], runtime->pump, true, error));
    for (size_t i = 0; i < runtime->entries.count; i++) {
        braid_entry *entry = runtime->entries.items[i];
        if (!reads_table_from_file(entry))
            braid_entry_take_snapshots(entry);
    }
    for (size_t i = 0; i < runtime->entries.count; i++)
        if (ends_with_script(runtime->entries.items[i]))
            braid_source_end(runtime->entries.items[i]->input->source);
    BRAID_TRY(pump_unlocked(runtime, on_progress, user, error));
    if (atomic_load(&runtime->interrupted))
        return BRAID_OK;
    for (size_t i = 0; i < runtime->entries.count; i++) // Of the tables that files have been filling.
        braid_entry_take_snapshots(runtime->entries.items[i]);
    BRAID_TRY(await_sinks(runtime, error));
    if (!atomic_load(&runtime->interrupted))
        braid_source_end(braid_flow_rejects(runtime->flow));
    return await_sinks(runtime, error);
}

braid_status braid_runtime_run(braid_runtime *runtime, void (*on_progress)(void *user, braid_read_progress progress),
                               void *user, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_status status = atomic_load(&runtime->interrupted) ? BRAID_OK : run_script(runtime, on_progress, user, error);
    braid_flow_flush(runtime->flow);
    if (status == BRAID_OK)
        status = braid_runtime_pay_analyses(runtime, error);
    braid_runtime_leave(runtime);
    return status;
}

void braid_runtime_interrupt(braid_runtime *runtime)
{
    const int saved = errno;
    atomic_store(&runtime->interrupted, true);
    if (runtime->pump)
        braid_pump_wake(runtime->pump);
    errno = saved;
}

// ---- The background thread

static bool admits_input(const braid_runtime *runtime)
{
    return !atomic_load(&runtime->keeping.holds_input) && !atomic_load(&runtime->keeping.is_starting);
}

static void *pump_in_background(void *user)
{
    braid_runtime *runtime = user;
    while (!atomic_load(&runtime->interrupted)) {
        braid_pump_outlook outlook = {.timeout_ms = BRAID_CUT_RETRY_MS, .is_held = true};
        braid_error error;
        lock_pump_for_turn(runtime);
        if (admits_input(runtime) && braid_pump_turn(runtime->pump, &outlook, &error) != BRAID_OK) {
            braid_runtime_note_failure(runtime, &error);
            outlook.timeout_ms = 0;
        }
        atomic_store(&runtime->keeping.reads_files, braid_pump_has_finite_feeds(runtime->pump));
        braid_runtime_unlock_pump(runtime);
        braid_pump_wait(runtime->pump, outlook);
    }
    return NULL;
}

static braid_status start_thread(braid_runtime *runtime, braid_error *error)
{
    if (!runtime->pump)
        runtime->pump = braid_pump_new(runtime->flow);
    if (!runtime->pump)
        return braid_fail_memory(error);
    if (!runtime->has_pump_thread)
        BRAID_TRY(braid_thread_start(&runtime->pump_thread, "braid-pump", pump_in_background, runtime, error));
    runtime->has_pump_thread = true;
    return BRAID_OK;
}

static braid_status start_in_background(braid_entry *entry, void *error)
{
    braid_runtime *runtime = entry->runtime;
    braid_entry_take_snapshots(entry);
    if (!braid_entry_has_file(entry, false))
        return BRAID_OK;
    BRAID_TRY(start_thread(runtime, error));
    atomic_store(&runtime->keeping.reads_files, true);
    return braid_input_start(entry, runtime->pump, false, error);
}

static braid_status start_if_listened(braid_entry *entry, braid_error *error)
{
    const bool is_due = entry->outlets || (entry->input && entry->input->is_wanted);
    return is_due ? start_upstream(entry, start_in_background, error, error) : BRAID_OK;
}

// The files start together, under one lock, so that they are merged from their first rows. One that fails is reported
// once, holds no other listener up, and is tried again for its next listener.
braid_status braid_runtime_start_listened(braid_runtime *runtime, braid_error *error)
{
    if (runtime->options.mode != BRAID_EMBEDDED || atomic_load(&runtime->keeping.is_starting))
        return BRAID_OK;
    braid_error later;
    braid_status status = BRAID_OK;
    lock_pump(runtime);
    for (braid_entry *entry; (entry = braid_runtime_take_awaiting(runtime));) {
        const braid_status started = start_if_listened(entry, status == BRAID_OK ? error : &later);
        status = status == BRAID_OK ? started : status;
    }
    if (status == BRAID_OK && !runtime->has_pump_thread && braid_flow_needs_ticks(runtime->flow))
        status = start_thread(runtime, error);
    braid_runtime_unlock_pump(runtime);
    if (runtime->pump)
        braid_pump_wake(runtime->pump);
    return status;
}

void braid_runtime_stop_feed(braid_runtime *runtime, const braid_unit *source)
{
    lock_pump(runtime);
    if (runtime->pump)
        braid_pump_remove(runtime->pump, source);
    braid_runtime_unlock_pump(runtime);
}

void braid_runtime_stop_pumping(braid_runtime *runtime)
{
    braid_runtime_interrupt(runtime);
    if (runtime->has_pump_thread)
        pthread_join(runtime->pump_thread, NULL);
    braid_pump_free(runtime->pump);
    runtime->pump = NULL;
}

bool braid_runtime_is_reading_files(braid_runtime *runtime)
{
    return atomic_load(&runtime->keeping.reads_files);
}

braid_status braid_runtime_wait_for_files(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_resume(runtime, error));
    while (braid_runtime_is_reading_files(runtime) && !atomic_load(&runtime->interrupted))
        nanosleep(&(struct timespec){.tv_nsec = 1000 * 1000}, NULL);
    return braid_runtime_flush(runtime, error);
}
