/// Engines that share one catalog, as the processes of a server do. Each entry runs in one of them, and is a mirror in
/// the others. Other folders get this through "engine/engine.h".
#pragma once

#include "../engine.h"
#include "sql/sql.h"

// ---- Statements that are run by way of a server

/// A statement that has been handed to a script's `delegate`, which is called without the runtime's lock.
struct braid_referral {
    const braid_sql_statement *syntax; ///< Valid until it is run here.
    const braid_script *script;
    const struct braid_statement *statement;
    braid_status (*run)(const struct braid_statement *statement);
};

/// Run it in this engine after all, at most once. A failure is in the error that the delegate was given.
braid_status braid_referral_run_here(const braid_referral *referral);

/// Whether it makes a stream that has no options, or makes, changes or drops a query that asks for no process: so that
/// no other engine has cause to refuse it. `*replaces` is set if there is such a query already.
bool braid_referral_is_routine(const braid_referral *referral, bool *replaces);

// ---- What there is to place

/// A stream, table, query or sink, as far as placing it goes.
typedef struct {
    const char *name;
    braid_sql_object kind;
    const char *process; ///< That a query asks for; or NULL.
    uint64_t shape;      ///< A hash of its columns, and of when it was made.
    uint64_t edits;      ///< By startup scripts, of it and of all that it reads. Each takes it down and makes it again.
    int64_t grain_us;    ///< That it and all that read it need of their input; or 0.
    bool is_wanted;      ///< Its rows reach a listener, or a script has started it.
    bool awaits_listener; ///< It is a stream whose file nothing wants yet.
    bool is_replayable;   ///< After a crash it gives the same rows again.
    bool is_overlay;
    bool follows_overlay;                ///< It is one, or its rows come from one.
    const struct braid_overlay_box *box; ///< Of a selection's mirror of an overlay stream: the rows that it needs.
    const size_t *sources;
    size_t source_count;
} braid_outline;

typedef BRAID_ARRAY(braid_outline) braid_outline_list;

/// Each comes after its sources, which it names by their places here. Zero but for `places.memory` is an empty one.
typedef struct {
    braid_outline *items;
    size_t count, capacity;
    braid_dict places; ///< By name.
} braid_outlines;

void braid_outlines_fini(braid_outlines *outlines);

/// The place of that name, or their count.
size_t braid_outlines_find(const braid_outlines *outlines, const char *name);

/// Append one, and pass what it needs upstream. False if memory ran out.
bool braid_outlines_add(braid_outlines *outlines, const braid_outline *outline);

/// Note that the rows of one reach a listener.
void braid_outlines_want(const braid_outlines *outlines, size_t at);

/// Outline every entry. What the outlines point to is in `arena`.
braid_status braid_runtime_outline(braid_runtime *runtime, braid_arena *arena, braid_outlines *out, braid_error *error);

/// Outline the entries that the ledger names, each as if nothing read it. The caller frees `out->items`. False unless
/// they are all queries that read only what is `known`, or if memory ran out.
bool braid_runtime_outline_changes(braid_runtime *runtime, const braid_outlines *known, braid_arena *arena,
                                   braid_outline_list *out);

/// Have the files that lead to what a script creates start without waiting for a listener.
braid_status braid_runtime_want_scripted(braid_runtime *runtime, const braid_script *script, braid_error *error);

/// The same for what leads to one entry. `*is_news` is set if that has a file which was not wanted before.
braid_status braid_runtime_want(braid_runtime *runtime, const char *name, bool *is_news, braid_error *error);

/// As braid_runtime_import(), and then each entry runs here or not as the hosting says now. A query that comes here
/// starts afresh, until it is given its state. A stream can come here only while nothing reads it.
braid_status braid_runtime_adopt(braid_runtime *runtime, const char *bytes, size_t length, braid_error *error);

/// Append the state of a query that is about to leave; and give it to the query where it has arrived, before any row.
/// That saves a checkpoint. What no operator there can take is told as a notice.
braid_status braid_runtime_pack_state(braid_runtime *runtime, const char *query, braid_buffer *out, braid_error *error);
braid_status braid_runtime_unpack_state(braid_runtime *runtime, const char *query, const char *bytes, size_t length,
                                        braid_error *error);

/// Start the files and take the snapshots of some entries, and of those with listeners here. Each of the `names` is
/// followed by its terminator.
braid_status braid_runtime_start_wanted(braid_runtime *runtime, const char *names, size_t length, braid_error *error);

/// Say that a sink is about to be dropped or replaced, or with NULL that none is. The statement must get past it even
/// if it is blocked: so until then sinks overfill their queues, and that one gives up on a pipe. Threads: any.
void braid_runtime_expect_to_lose(braid_runtime *runtime, const char *sink);

// ---- Rows from one engine to another

typedef struct braid_relay braid_relay;

/// Where a relay sends. Its rows are those that a mirror takes.
typedef struct {
    void (*start)(void *user, uint64_t rows_so_far); ///< Before any row, with the count of those that it comes after.
    void (*rows)(void *user, const braid_batch *batch);
    void (*watermark)(void *user, int64_t watermark_us);
    void (*connection)(void *user, bool is_connected); ///< Of a `url` stream: at the start, and at each change.
    void *user;
} braid_relay_target;

/// What an entry's rows are like between engines, and where they go in this one.
typedef struct {
    braid_schema schema;     ///< Of a mirror's rows.
    braid_unit *unit;        ///< What its readers read.
    braid_unit *mirror;      ///< NULL if it runs here, but for braid_rejects. Both units last until the next change.
    braid_entry *url_stream; ///< The entry, if it is connected only while it is read; or NULL. It lasts as long.
    bool is_table;
} braid_crossing;

braid_status braid_crossing_find(braid_runtime *runtime, const char *name, braid_arena *arena, braid_crossing *out,
                                 braid_error *error);

/// Between two rows, tell the mirror of a `url` stream what its relay has said of the connection. The hosting's `want`
/// is then called, whether or not that is news.
void braid_crossing_set_connected(const braid_crossing *crossing, bool is_connected);

/// Send an entry's later rows, or a table's present ones and then its changes. A relay is no listener, and starts no
/// file. Close it before the entry is dropped or edited, or changes its columns.
braid_status braid_relay_open(braid_runtime *runtime, const char *name, int64_t grain_us, braid_relay_target target,
                              braid_relay **out, braid_error *error);
void braid_relay_close(braid_relay *relay);

/// The relay of a `url` stream keeps it connected only while its mirror is said to be read, which at first it is not.
/// It sends what rows there are all the same. This waits for no row. Threads: any, one at a time.
void braid_relay_set_wanted(braid_relay *relay, bool is_wanted);

// ---- A bare SELECT, in an engine that is there for nothing else

typedef struct {
    const char *name; ///< Of the query that it has become, which lasts as long as the engine.
    braid_schema schema;
    bool deletes, is_live;
    int64_t grain_us;
    braid_outline_list mirrors; ///< Those that it reads, with only their names, shapes and boxes.
} braid_selection;

/// Make a query of the one SELECT or EXPLAIN ANALYZE in a script. It reads its files itself, from their starts, once it
/// has a listener. Fill its mirrors of tables before that.
braid_status braid_runtime_select(braid_runtime *runtime, const braid_script *script, braid_arena *arena,
                                  braid_selection *out, braid_error *error);

/// Run one that is not live to its end, and give the script its rows, or with `analyze` its plan.
braid_status braid_selection_finish(braid_runtime *runtime, const braid_selection *selection,
                                    const braid_script *script, bool analyze, braid_error *error);
