/// What a runtime keeps in its folder (`directory` in its options), and the catalog as bytes.
///
/// braid_runtime_new() takes the folder's lock and checks its files. The first call after that, but for those that
/// add functions, plug-ins and settings, restores the checkpoint and replays the log. From then on:
///
/// - braid_runtime_exec() returns when its statements are on disk, and braid_runtime_flush() when the rows that were
///   pushed into durable streams are;
/// - a thread saves a checkpoint every `checkpoint_interval` if anything has changed, and braid_runtime_stop() a last;
/// - a script that `is_startup` skips the statements that an earlier start has run, and replaces what a changed
///   CREATE describes. Files are not read until braid_runtime_finish_startup() or braid_runtime_run().
///
/// What a restart has to tell (a gap, a file that was replaced) goes to the options' `on_notice`, and a checkpoint that
/// fails in the background to `on_failure` and the next flush. Without a folder the calls that save do nothing.
#pragma once

#include "base/base.h"

typedef struct braid_runtime braid_runtime;

/// Restore what the folder holds, unless that has been done.
braid_status braid_runtime_resume(braid_runtime *runtime, braid_error *error);

/// Say that the startup scripts have all been run. What they have changed is saved, and files are read on.
braid_status braid_runtime_finish_startup(braid_runtime *runtime, braid_error *error);

/// While input is held no file is read, no watermark follows the clock, and the log is not replayed. Letting go sees to
/// all three. It works without a folder too.
braid_status braid_runtime_hold_input(braid_runtime *runtime, bool holds, braid_error *error);

/// Replay the log now, although input is held.
braid_status braid_runtime_replay(braid_runtime *runtime, braid_error *error);

/// Whether a file that will end is still being read. It does not wait for statements.
bool braid_runtime_is_reading_files(braid_runtime *runtime);

/// As CHECKPOINT does.
braid_status braid_runtime_checkpoint(braid_runtime *runtime, braid_error *error);

/// Wait until the rows that durable streams have admitted so far are on disk. Threads: any outside a strand.
braid_status braid_runtime_sync(braid_runtime *runtime, braid_error *error);

typedef struct {
    uint64_t count;     ///< Of the checkpoints that this run has written.
    int64_t written_us; ///< When the last was, on the wall clock; 0 if there is none.
    uint64_t bytes;     ///< Its size.
    int64_t pause_us;   ///< How long it held the rows up.
    braid_error error;  ///< Why the last attempt failed; its status is BRAID_OK if it did not.
} braid_checkpoint_report;

/// Threads: any.
braid_checkpoint_report braid_runtime_checkpoint_report(braid_runtime *runtime);

// ---- The catalog as bytes. These work with or without a folder.

/// Append the settings, the graph, and what each stream, table, query and sink was made from. No rows and no state.
braid_status braid_runtime_export(braid_runtime *runtime, braid_buffer *out, braid_error *error);

/// Make the catalog equal to an exported one: drop what that lacks, make what is new, and swap in the plans that
/// differ, which keep their state as in any rewrite. It is saved before this returns. After a failure part of it may
/// have been done, and another import can finish it.
braid_status braid_runtime_import(braid_runtime *runtime, const char *bytes, size_t length, braid_error *error);

// ---- Changes to it as bytes. An *amendment* is what one catalog has that the one before it lacks, and the reverse.

/// Keep a ledger of the changes from here on. They become durable at the first commit after they have been ratified,
/// though a checkpoint that falls due meanwhile holds them too.
braid_status braid_runtime_open_ledger(braid_runtime *runtime, braid_error *error);

/// Append the amendment that the ledger amounts to.
braid_status braid_runtime_draft_amendment(braid_runtime *runtime, braid_buffer *out, braid_error *error);

/// These empty the ledger. The first logs its draft, and the second undoes what it holds.
braid_status braid_runtime_ratify(braid_runtime *runtime, const char *bytes, size_t length, braid_error *error);
braid_status braid_runtime_take_back(braid_runtime *runtime, braid_error *error);

/// As braid_runtime_import(), for an engine that has the catalog which the amendment starts from. It never waits for
/// the disk: it is logged if a restart can replay it, and otherwise `*owes_checkpoint` is set until the next commit.
/// Unless it changes more than queries, no row may be pushed into a durable stream meanwhile.
braid_status braid_runtime_amend(braid_runtime *runtime, const char *bytes, size_t length, bool *owes_checkpoint,
                                 braid_error *error);

/// Put the changes so far on disk, as the end of a script does.
braid_status braid_runtime_commit(braid_runtime *runtime, braid_error *error);
