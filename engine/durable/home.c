// The life of a runtime's folder, from taking its lock to the last checkpoint.
#include "home.h"

#include <unistd.h>

static void init_locks(braid_home *home)
{
    pthread_cond_init(&home->keeper_wake, NULL);
    pthread_mutex_init(&home->keeper_lock, NULL);
    pthread_mutex_init(&home->write_lock, NULL);
    pthread_mutex_init(&home->record_lock, NULL);
}

// The host may change its working directory later.
static const char *path_in(braid_home *home, const char *folder, const char *name)
{
    const char *here = *folder == '/' ? NULL : braid_working_folder(&home->arena);
    return braid_arena_print(&home->arena, "%s%s%s/%s", here ? here : "", here ? "/" : "", folder, name);
}

braid_status braid_home_open(braid_runtime *runtime, braid_error *error)
{
    const char *folder = runtime->options.directory;
    if (!folder || runtime->options.mode == BRAID_PLANNING)
        return BRAID_OK;
    braid_home *home = runtime->keeping.home = BRAID_NEW(&runtime->memory, braid_home, 1);
    if (!home)
        return braid_fail_memory(error);
    *home = (braid_home){.runtime = runtime, .memory.allocator = runtime->memory.allocator, .lock = -1};
    home->arena.memory = home->found.memory = home->record.memory = home->statements.memory = &home->memory;
    home->dropped.memory = &home->memory;
    init_locks(home);
    home->checkpoint_path = path_in(home, folder, "checkpoint");
    home->log_path = path_in(home, folder, "log");
    if (!home->checkpoint_path || !home->log_path)
        return braid_fail_memory(error);
    BRAID_TRY(braid_folder_lock(folder, &home->lock, error));
    BRAID_TRY(braid_journal_open(home, error));
    return braid_checkpoint_read(home, error);
}

// A file that cannot be read now is a failure of its stream, and the rest of the engine goes on.
static void start_files(braid_runtime *runtime)
{
    braid_error error;
    if (braid_runtime_start_listened(runtime, &error) != BRAID_OK)
        braid_runtime_note_failure(runtime, &error);
}

static braid_status resume(braid_home *home, braid_error *error)
{
    braid_runtime *runtime = home->runtime;
    BRAID_TRY(braid_checkpoint_restore(home, error));
    home->is_restored = true;
    home->first_new_order = runtime->next_order;
    if (runtime->options.mode == BRAID_EMBEDDED)
        BRAID_TRY(braid_startup_drop_unclaimed(runtime, error));
    if (!atomic_load(&runtime->keeping.holds_input))
        BRAID_TRY(braid_journal_replay(home, error));
    start_files(runtime);
    return braid_keeper_start(home, error);
}

braid_status braid_home_resume(braid_runtime *runtime, braid_error *error)
{
    braid_home *home = runtime->keeping.home;
    if (!home)
        return BRAID_OK;
    if (!home->is_resumed) {
        braid_error failure;
        home->is_resumed = true;
        if (resume(home, &failure) != BRAID_OK)
            home->broken = failure;
    }
    if (home->broken.status != BRAID_OK && error)
        *error = home->broken;
    return home->broken.status;
}

braid_status braid_runtime_resume(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_runtime_leave(runtime);
    return BRAID_OK;
}

braid_status braid_runtime_replay(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = runtime->keeping.home ? braid_journal_replay(runtime->keeping.home, error) : BRAID_OK;
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_runtime_hold_input(braid_runtime *runtime, bool holds, braid_error *error)
{
    if (holds) {
        atomic_store(&runtime->keeping.holds_input, true);
        if (!braid_runtime_try_lock_pump(runtime)) // Its last turn has then ended.
            return braid_runtime_explain_wait(BRAID_ERR_STATE, error);
        braid_runtime_unlock_pump(runtime);
        return BRAID_OK;
    }
    BRAID_TRY(braid_runtime_replay(runtime, error));
    BRAID_TRY(braid_runtime_enter(runtime, error));
    atomic_store(&runtime->keeping.holds_input, false);
    const braid_status status = braid_runtime_start_listened(runtime, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_home_commit(braid_runtime *runtime, braid_error *error)
{
    braid_home *home = runtime->keeping.home;
    if (!home)
        return BRAID_OK;
    braid_keeper_follow_interval(home);
    if (!braid_checkpoint_is_possible(home))
        return BRAID_OK;
    const bool builds_on_unsaved = home->has_inserted && atomic_load(&home->has_failed);
    home->has_inserted = false;
    const bool has_new_graph = home->graph != runtime->graph && !runtime->keeping.ledger.graph;
    const bool is_due = home->is_changed || home->owes_checkpoint || has_new_graph || builds_on_unsaved;
    const braid_status status = is_due ? braid_checkpoint_save(home, false, error) : BRAID_OK;
    if (status == BRAID_OK)
        return braid_journal_sync(home, error);
    braid_error_hint(error,
                     "The change has taken effect, but is lost if the engine stops before a CHECKPOINT succeeds.");
    return status;
}

braid_status braid_runtime_commit(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = braid_home_commit(runtime, error);
    braid_runtime_leave(runtime);
    return status;
}

void braid_home_owe_checkpoint(braid_home *home)
{
    if (home)
        home->owes_checkpoint = true;
}

braid_status braid_home_retry(braid_runtime *runtime, braid_error *error)
{
    braid_home *home = runtime->keeping.home;
    if (home && atomic_load(&home->has_failed) && braid_checkpoint_is_possible(home))
        return braid_checkpoint_save(home, false, error);
    return BRAID_OK;
}

static braid_status checkpoint(braid_runtime *runtime, braid_error *error)
{
    if (runtime->keeping.home)
        return braid_checkpoint_save(runtime->keeping.home, false, error);
    braid_runtime_notify(runtime, "nothing was saved, for this engine has no folder: give it one with --dir");
    return BRAID_OK;
}

braid_status braid_run_checkpoint(const braid_statement *statement)
{
    return checkpoint(statement->runtime, statement->error);
}

braid_status braid_runtime_checkpoint(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = checkpoint(runtime, error);
    braid_runtime_leave(runtime);
    return status;
}

braid_checkpoint_report braid_runtime_checkpoint_report(braid_runtime *runtime)
{
    braid_home *home = runtime->keeping.home;
    if (!home)
        return (braid_checkpoint_report){0};
    pthread_mutex_lock(&home->keeper_lock);
    const braid_checkpoint_report report = home->report;
    pthread_mutex_unlock(&home->keeper_lock);
    return report;
}

braid_status braid_home_set_interval(braid_runtime *runtime, const braid_sql_option *option, braid_error *error)
{
    int64_t interval_us;
    if (!braid_interval_parse(option->value.text, strlen(option->value.text), &interval_us) || interval_us < 1000)
        return braid_option_refuse_value(option, "a length of time from 1 ms up, such as '5s' or '1 minute'", error);
    runtime->keeping.checkpoint_interval_us = interval_us;
    return BRAID_OK;
}

void braid_home_finish(braid_runtime *runtime)
{
    braid_home *home = runtime->keeping.home;
    braid_error error;
    if (!home)
        return;
    braid_keeper_stop(home);
    if (braid_checkpoint_is_possible(home) && braid_checkpoint_save(home, false, &error) != BRAID_OK)
        braid_runtime_note_failure(runtime, &error);
}

void braid_home_free(braid_runtime *runtime)
{
    braid_home *home = runtime->keeping.home;
    if (!home)
        return;
    runtime->keeping.home = NULL;
    braid_log_close(home->log);
    if (home->lock >= 0)
        close(home->lock);
    braid_graph_release(home->graph);
    braid_dict_fini(&home->statements);
    braid_dict_fini(&home->dropped);
    braid_buffer_fini(&home->found);
    braid_buffer_fini(&home->record);
    braid_arena_fini(&home->arena);
    pthread_cond_destroy(&home->keeper_wake);
    pthread_mutex_destroy(&home->keeper_lock);
    pthread_mutex_destroy(&home->write_lock);
    pthread_mutex_destroy(&home->record_lock);
    braid_free(home);
}
