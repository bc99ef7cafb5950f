/// What is kept across restarts, as the rest of the engine sees it. It is a part of "../inside.h".
#pragma once

#include "../engine.h"
#include "../rewrite/inside.h"
#include "plan/plan.h"

typedef struct braid_home braid_home;
typedef struct braid_image braid_image;
typedef struct braid_file_sink braid_file_sink;

/// What an entry is made from again. A query's plan is in the graph, so it has no text.
typedef struct {
    const char *text;           ///< Its CREATE.
    const char *folder;         ///< That of its script, or NULL.
    const char *working_folder; ///< What that was relative to.
    braid_settings settings;
    uint64_t edition; ///< How often an edited startup script has changed it.
    uint64_t select;  ///< Of a startup script's bare SELECT, the hash of its words; else 0.
} braid_origin;

typedef struct {
    braid_origin origin;
    braid_file_sink *sink;
    braid_snapshot place;   ///< Where its file had been read to, until that is opened again.
    bool is_durable;        ///< Its rows are logged.
    bool has_unlogged_rows; ///< It may get rows that a crash would lose.
    bool is_plan_in_doubt;  ///< The graph has been replaced, and its program has not.
    bool was_read;          ///< By a query, at any time.
    bool is_edited;         ///< This start's script has changed it.
    bool is_emptied;        ///< It is a table that has lost its rows by that.

    // The strand's.
    int64_t unlogged_watermark_us;
    bool owes_watermark;
} braid_entry_keeping;

/// The changes to the catalog since a mark.
typedef struct {
    const braid_graph *graph; ///< As it was at the mark, like the next three. NULL if no ledger is kept.
    braid_settings settings;
    int64_t checkpoint_interval_us;
    uint64_t last_record; ///< Of the history.

    braid_arena arena;
    braid_name_list names; ///< Of the entries that may have been made, changed or dropped.
    braid_dict noted;      ///< The same.
    braid_buffer recipes;  ///< Of those that there were, as they were.
    braid_difference quads;
    bool has_gaps; ///< Memory ran out.
} braid_ledger;

typedef struct {
    braid_ledger ledger;
    braid_home *home;               ///< NULL without a folder.
    braid_image *image;             ///< That entries are being made from; else NULL.
    int64_t checkpoint_interval_us; ///< 0 for the default.
    _Atomic bool is_starting, holds_input, reads_files;
} braid_runtime_keeping;

// ---- home.c

/// Take the folder that the options name, if they do, and check its files.
braid_status braid_home_open(braid_runtime *runtime, braid_error *error);

/// These are for the holder of the runtime's lock. The first restores what the folder holds, once. The second puts on
/// disk what statements have done. The third, once the pump has stopped, saves a last checkpoint.
braid_status braid_home_resume(braid_runtime *runtime, braid_error *error);
braid_status braid_home_commit(braid_runtime *runtime, braid_error *error);
void braid_home_finish(braid_runtime *runtime);

/// If the last checkpoint failed, try again.
braid_status braid_home_retry(braid_runtime *runtime, braid_error *error);

/// Release it, once the flow has closed.
void braid_home_free(braid_runtime *runtime);

braid_status braid_run_checkpoint(const braid_statement *statement);
braid_status braid_home_set_interval(braid_runtime *runtime, const braid_sql_option *option, braid_error *error);

// ---- catalog.c

/// Note what a new entry is made from.
braid_status braid_entry_note_origin(braid_entry *entry, const braid_sql_statement *create);

// ---- ledger.c. These do nothing unless a ledger is kept.

/// Before the entry of that name is made, changed or dropped.
void braid_ledger_note_entry(braid_runtime *runtime, const char *name);
void braid_ledger_note_quads(braid_runtime *runtime, const braid_graph_change *changes, size_t count);
void braid_ledger_close(braid_runtime *runtime);

// ---- inputs.c

/// The columns that were once inferred for an input that is being made again; or none.
braid_schema braid_input_recall_columns(const braid_entry *entry);

/// Whether the table that is being made will get its rows from a checkpoint, and not from its file.
bool braid_table_awaits_saved_rows(const braid_entry *entry);

/// Open an entry's file, with the columns that it has and at the place where it had stopped.
braid_status braid_input_open_reader(braid_entry *entry, braid_error *error);

/// Whether an input gives the same rows again after a crash.
bool braid_input_is_replayed(const braid_entry *entry);

// ---- journal.c

/// Have a new input's rows logged, if it is durable.
braid_status braid_journal_watch(braid_entry *entry, braid_error *error);

/// Before an input gets a writer.
braid_status braid_journal_note_writer(braid_entry *entry, braid_error *error);

/// As braid_source_insert(), but the rows are logged.
braid_status braid_journal_insert(braid_entry *entry, const braid_value *rows, size_t count, braid_error *error);

// ---- startup.c

/// Before a script's call takes the lock.
void braid_startup_announce(braid_runtime *runtime, const braid_script *script);

/// Have `run` run a statement, unless it is a startup script's that an earlier start has run or that edits an entry.
braid_status braid_startup_review(const braid_statement *statement, braid_status (*run)(const braid_statement *));

/// As braid_runtime_finish_startup(), for the holder of the lock. It starts no file.
braid_status braid_startup_finish(braid_runtime *runtime, braid_error *error);
