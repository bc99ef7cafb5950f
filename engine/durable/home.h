/// A runtime's folder: `lock`, `checkpoint`, and in `log/` the rows that have been logged since.
#pragma once

#include "image.h"
#include "store/store.h"

/// A statement that a startup script has run.
typedef struct {
    uint64_t earlier, now; ///< How often it stood in the scripts of earlier starts, and so far in this one's.
} braid_remembered;

/// Unless a field says otherwise, it belongs to the holder of the runtime's lock.
struct braid_home {
    braid_runtime *runtime;
    braid_memory memory; ///< Apart from the runtime's, so that a checkpoint stops no query for its size.
    braid_arena arena;
    const char *checkpoint_path, *log_path;
    int lock;

    braid_buffer found;                 ///< The checkpoint that was there, until it has been restored.
    bool is_resumed, is_restored;       ///< That has been tried; it has succeeded.
    braid_error broken;                 ///< Why the runtime is not what the folder holds, and must not be saved there.
    bool is_changed;                    ///< By a statement that is in neither the checkpoint nor the log.
    bool has_checkpoint;                ///< There is one on disk, for amendments to follow.
    bool owes_checkpoint;               ///< None can be logged, for the catalog has changed in a way that was not.
    bool has_inserted;                  ///< Since the last commit.
    const braid_graph *graph;           ///< As it was last saved.
    uint64_t activity;                  ///< A hash of the units' counts then.
    size_t last_bytes, last_used_bytes; ///< Its size, and the runtime's then.

    braid_dict statements;    ///< The braid_remembered.
    braid_dict dropped;       ///< The hashes of the names that the scripts of this start have dropped.
    uint64_t first_new_order; ///< Of the entries that this run has made.

    braid_log *log;
    uint64_t replay_from, replay_end; ///< The records that the state does not hold yet.
    uint64_t amended_end;             ///< The record after the last amendment among them; or 0.
    pthread_mutex_t record_lock;
    braid_buffer record; ///< Under `record_lock`, and so is the next.
    braid_error refusal; ///< Why the log did not take the rows of the stream with this order, which has stopped.
    uint64_t refused_order;

    pthread_mutex_t write_lock; ///< From the capture of a checkpoint until it is on disk. Taken after the runtime's.
    _Atomic bool has_failed;    ///< The last was not written.

    pthread_t keeper;
    bool has_keeper;
    pthread_mutex_t keeper_lock; ///< Guards the rest.
    pthread_cond_t keeper_wake;
    int64_t interval_us;
    _Atomic bool is_closing;
    braid_checkpoint_report report;
};

// ---- home.c

/// Have the next commit save a checkpoint, and log no amendment until then. Accepts NULL.
void braid_home_owe_checkpoint(braid_home *home);

// ---- checkpoint.c

/// Read the checkpoint that is in the folder, if there is one; and later restore it.
braid_status braid_checkpoint_read(braid_home *home, braid_error *error);
braid_status braid_checkpoint_restore(braid_home *home, braid_error *error);

/// Whether the runtime is in a state that may be saved; and whether that differs from what has been.
bool braid_checkpoint_is_possible(const braid_home *home);
bool braid_checkpoint_is_needed(braid_home *home);

/// Capture one and write it. With `lets_go`, the caller's hold on the runtime's lock ends before the writing.
braid_status braid_checkpoint_save(braid_home *home, bool lets_go, braid_error *error);

// ---- keeper.c

braid_status braid_keeper_start(braid_home *home, braid_error *error);
void braid_keeper_follow_interval(braid_home *home);
void braid_keeper_stop(braid_home *home);

// ---- journal.c

braid_status braid_journal_open(braid_home *home, braid_error *error);

/// Mark the inputs that the log shows to have had rows that it lacks.
braid_status braid_journal_survey(braid_home *home, braid_image *image, braid_error *error);

/// Wait until the log is on disk.
braid_status braid_journal_sync(braid_home *home, braid_error *error);

/// Run the logged rows that the state does not hold yet.
braid_status braid_journal_replay(braid_home *home, braid_error *error);

/// The same as far as the last amendment. The rows before that have reached their subscribers.
braid_status braid_journal_replay_amendments(braid_home *home, braid_error *error);

/// Log an amendment that has been made, or else owe a checkpoint. `home` may be NULL.
void braid_journal_amend(braid_home *home, const char *bytes, size_t length);

// ---- startup.c

void braid_startup_save(const braid_home *home, braid_buffer *out);
braid_status braid_startup_load(braid_home *home, braid_snapshot *in);

/// Drop the restored SELECTs that no script has asked for, and the files that only they read.
braid_status braid_startup_drop_unclaimed(braid_runtime *runtime, braid_error *error);
