/// The inside of the runtime. All of it belongs to the holder of `lock`, unless a field says otherwise.
#pragma once

#include "choice/choice.h"
#include "durable/inside.h"
#include "engine.h"
#include "hosting/inside.h"
#include "links.h"
#include "map/inside.h"
#include "plan/plan.h"
#include "plugin/inside.h"
#include "rewrite/inside.h"

#include <time.h>

/// How rows get into a stream, or into a table that no stream feeds.
typedef struct {
    braid_unit *source;
    braid_source_spec spec;
    braid_shape shape;
    braid_schema read;          ///< The columns that are read or pushed.
    braid_read_request request; ///< Its `path` is NULL if rows are pushed.
    const char *shown_path;     ///< As it was written, with any ${NAME}.
    braid_reader *reader;
    double speed;
    bool started;
    bool is_wanted; ///< A SELECT has asked for it, so it starts even with no listener.
    size_t writers;
    const char *declaration; ///< Of an overlay stream; or NULL.
    braid_overlay_attributes overlay;
} braid_input;

/// A compiled plan and its place in the flow.
struct braid_program {
    braid_compiled compiled;
    braid_unit *unit;
    braid_mirror_plan *mirror_plan;     ///< What the unit runs instead, if the entry is hosted elsewhere.
    BRAID_ARRAY(braid_entry *) sources; ///< What its wires read.
    braid_entry_list maps;              ///< Those that it reads, in its circuit's arena.
    braid_entry_link *readings;         ///< Of a query: its place among the readers of each source, and then each map.
    bool takes_snapshots;
};

/// What is known of an entry while programs are prepared. Zero at other times.
typedef struct {
    bool is_changed, is_leaving;
    bool is_visited, is_on_path;
    bool unsettles_readers; ///< They have to be compiled again, and so have theirs.
} braid_entry_marks;

/// A stream, table, map, query or sink.
struct braid_entry {
    braid_arena arena;
    braid_runtime *runtime;
    braid_relation relation; ///< For a query or sink, only its kind and name.
    uint64_t order;
    bool is_named;     ///< It is in the runtime's `names`.
    bool is_remote;    ///< This stream, table or sink was made as one that another engine hosts.
    bool is_file_name; ///< It was declared for a FROM 'path'.

    braid_input *input;
    braid_endpoint *endpoint; ///< If it has a url.
    braid_entry *feeder;      ///< What a table or a sink is FROM.
    braid_settings settings;  ///< Of a table.
    braid_memory memory;      ///< What the programs of a query or table are charged to.
    braid_program *program;
    uint64_t store_hash;   ///< Of a map: of the options that say where its rows are, as they were written.
    braid_outlet *outlet;  ///< Of a sink, or a bare SELECT.
    braid_outlet *outlets; ///< Those that read it.
    const char *sink_path, *shown_sink_path;
    uint64_t file_keys[2]; ///< Under which it is in the runtime's `files`; or 0.
    const char *title;     ///< What failures call a bare SELECT.
    braid_script script;   ///< Where a bare SELECT's rows and figures go.
    bool owes_analysis;    ///< EXPLAIN ANALYZE reports on it when its input has been read.
    bool awaits_snapshots; ///< Its program has not been given the tables that it reads whole.
    braid_entry_links links;
    braid_entry_keeping keeping;

    // During a statement.
    braid_entry_marks marks;
    braid_program *next_program;
    braid_entry *stand_in; ///< A copy for one SELECT that reads a file again.
    uint64_t search;       ///< The last of the runtime's `searches` that has reached it.
};

/// The running statement's change, beside the runtime's `edit` and `sealed`.
struct braid_transaction {
    uint64_t first_order; ///< Of the first entry that it may make.
    braid_arena arena;
    const char *said; ///< What the history shows of it; NULL to leave it out.
    size_t said_length;
    braid_difference difference; ///< From `graph` to `sealed`.
    braid_touches touched;       ///< By that difference.
};

struct braid_runtime {
    braid_memory memory;
    braid_runtime_options options;
    braid_scheduler *scheduler;
    braid_flow *flow;
    pthread_mutex_t lock;

    braid_entry_list entries; ///< In the order in which they were made.
    braid_dict names, files;
    braid_entry_link awaiting; ///< The head of those that await a start.
    uint64_t next_order, selects, searches;
    braid_registry registry;
    BRAID_ARRAY(braid_connector) connectors; ///< In `arena`.
    braid_arena arena;
    braid_settings settings;
    const braid_zone *zone;

    const braid_graph *graph;
    braid_graph *edit;         ///< The running statement's, once it has asked for one.
    const braid_graph *sealed; ///< What that became, if the statement has sealed it.
    braid_transaction transaction;
    braid_history history;
    braid_choosing choosing;
    braid_connections connections;
    braid_runtime_keeping keeping;
    const braid_script *script;
    bool script_is_whole; ///< Its last statement has run.
    bool input_failed;    ///< The running statement failed for what a file holds.

    braid_pump *pump; ///< A script's, or the background thread's.
    pthread_mutex_t pump_lock;
    _Atomic unsigned pump_waiters;
    pthread_t pump_thread;
    bool has_pump_thread;
    _Atomic bool interrupted;
    _Atomic uint64_t leaving_sink; ///< The hash of its name, or 0: see braid_runtime_expect_to_lose().

    pthread_mutex_t failure_lock;
    braid_error failure; ///< The first since the last flush.
};

/// A statement that is running. If it makes an entry, that takes the arena.
struct braid_statement {
    braid_runtime *runtime;
    const braid_sql_statement *syntax;
    braid_arena *arena;
    braid_error *error;
    braid_entry *replaced; ///< By the entry that it is making; or NULL.
};

// runtime.c

/// Take the lock, from outside any callback. The second also restores what the folder holds, if that is still to do.
braid_status braid_runtime_lock(braid_runtime *runtime, braid_error *error);
braid_status braid_runtime_enter(braid_runtime *runtime, braid_error *error);
void braid_runtime_leave(braid_runtime *runtime);
void braid_runtime_note_failure(void *user, const braid_error *error);
braid_status braid_runtime_take_failure(braid_runtime *runtime, braid_error *error);
braid_builder braid_runtime_builder(braid_runtime *runtime, braid_arena *arena, braid_error *error);

/// Tell the options' `on_notice`.
void braid_runtime_tell(const braid_runtime *runtime, const char *format, ...) BRAID_PRINTF(2, 3);

struct timespec braid_deadline_after(clockid_t clock, int64_t wait_us);

// script.c

/// As SET does.
braid_status braid_runtime_apply_setting(braid_runtime *runtime, const braid_sql_option *option, braid_error *error);

/// Give the running script a notice, unless `text` is NULL.
void braid_runtime_notify(const braid_runtime *runtime, const char *text);

// transaction.c

/// The running statement's edit of the graph. NULL if memory ran out.
braid_graph *braid_runtime_edit(braid_runtime *runtime);

/// The graph as of the last seal.
const braid_graph *braid_runtime_newest_graph(const braid_runtime *runtime);

/// End the edit, so that nothing can fail after a step that cannot be undone.
braid_status braid_runtime_seal(braid_runtime *runtime);

/// Start a statement, and give the order of the first entry that it may make.
uint64_t braid_runtime_begin(braid_runtime *runtime, braid_error *error);

/// Give the words of the running statement. They must last until it has succeeded or failed.
void braid_runtime_note_said(braid_runtime *runtime, const char *text, size_t length);

/// Keep the statement's graph if `status` is BRAID_OK. Otherwise drop it, and the entries from `first_order` on.
braid_status braid_runtime_conclude(braid_runtime *runtime, braid_status status, uint64_t first_order,
                                    braid_error *error);

/// Take the lock and begin a transaction that is no statement of a script; and end both, giving the outcome.
braid_status braid_runtime_open_transaction(braid_runtime *runtime, const braid_script *said, braid_error *error);
braid_status braid_runtime_close_transaction(braid_runtime *runtime, braid_status status, braid_error *error);

/// Compile queries again from the graph as it is, in a transaction of their own.
braid_status braid_runtime_recompile(braid_runtime *runtime, braid_entry *const *queries, size_t count,
                                     braid_error *error);

// catalog.c

braid_entry *braid_catalog_find(const braid_runtime *runtime, const char *name);

/// List those of the names that it has. Fails only for memory.
braid_status braid_catalog_find_all(const braid_runtime *runtime, braid_name_list names, braid_arena *arena,
                                    braid_entry_list *out);
const braid_relation *braid_entry_relation(const braid_entry *entry);
braid_unit *braid_entry_unit(const braid_entry *entry);

/// What a note calls an entry: its name between quotes, or its title between nothing.
typedef struct {
    const char *quote, *name;
} braid_mention;

braid_mention braid_entry_mention(const braid_entry *entry);
braid_planner braid_runtime_planner(braid_runtime *runtime, braid_memory *memory);

/// The entry that a statement names, or a refusal with the nearest name.
braid_status braid_catalog_require(braid_runtime *runtime, braid_sql_name name, braid_entry **out, braid_error *error);

/// A new entry that runs nothing yet. If `is_named`, no other has the name. NULL if memory ran out.
braid_entry *braid_entry_new(braid_runtime *runtime, braid_sql_object kind, const char *name, bool is_named);

/// Take an entry's name out of the catalog, or put it back, which cannot fail.
void braid_entry_set_named(braid_entry *entry, bool is_named);

/// Stop an entry that nothing reads, and free it.
void braid_entry_drop(braid_entry *entry);

/// Drop the entries that were made from `first_order` on.
void braid_catalog_drop_from(braid_runtime *runtime, uint64_t first_order);

/// Free an entry that has been stopped, or whose flow is closed.
void braid_entry_free(braid_entry *entry);

/// A copy in `arena`, names included. False if memory ran out.
bool braid_schema_copy(braid_schema schema, braid_arena *arena, braid_schema *out);

// upstream.c

/// Each entry that `entry` reads, for `i` from 0 until it gives NULL. One may come several times.
braid_entry *braid_entry_source(const braid_entry *entry, size_t i);

typedef braid_status braid_entry_visitor(braid_entry *entry, void *user);

/// Call `visit` for each entry that rows reach `entry` from, sources first, and then for itself. It stops at a failure.
braid_status braid_entry_visit_upstream(braid_entry *entry, braid_entry_visitor *visit, void *user);

/// The same as a part of one of the runtime's `searches`, passing over the entries that this has reached before.
braid_status braid_entry_search_upstream(braid_entry *entry, uint64_t search, braid_entry_visitor *visit, void *user);

/// The first of those entries that passes a test; or NULL.
const braid_entry *braid_entry_find_upstream(braid_entry *entry, bool (*test)(const braid_entry *entry));

/// A stream, table or query that has been stopped by a failure, and that `entry` is or depends on; or NULL.
const braid_entry *braid_entry_find_stopped(braid_entry *entry);

/// Whether an entry has a file that has been started, or one that has not; and whether it depends on such a stream.
bool braid_entry_has_file(const braid_entry *entry, bool started);
bool braid_entry_reads_file(braid_entry *entry, bool started);

// options.c

/// A statement's option with that key; or NULL.
const braid_sql_option *braid_option_find(const braid_sql_statement *create, const char *key);

/// An option's value with each ${NAME} replaced from the environment.
braid_status braid_option_expand(const braid_sql_option *option, braid_arena *arena, const char **out,
                                 braid_error *error);

/// A path as the running script means it. NULL if memory ran out.
const char *braid_option_path(const braid_runtime *runtime, const char *path, braid_arena *arena);

/// What messages call that path: it as it was written, if that keeps a ${NAME} out of them.
const char *braid_option_name_path(const braid_sql_option *option, const char *path);

/// Refuse an option's key, hinting the nearest of `keys`, which ends with NULL, and of the readers' if `of_readers`.
braid_status braid_option_refuse(const braid_sql_option *option, const char *owner, const char *const *keys,
                                 bool of_readers, braid_error *error);

/// Refuse an option's value. `wanted` completes "Give ...".
braid_status braid_option_refuse_value(const braid_sql_option *option, const char *wanted, braid_error *error);

/// Read an expanded value, or refuse it.
braid_status braid_option_read_flag(const braid_sql_option *option, const char *value, bool *out, braid_error *error);
braid_status braid_option_read_format(const braid_sql_option *option, const char *value, braid_output_format *out,
                                      braid_error *error);

// input.c

/// The entry of that name, if rows can be added to it.
braid_status braid_input_require(braid_runtime *runtime, braid_sql_name name, braid_entry **out, braid_error *error);

/// Fail if an input has been stopped, so that rows which it was given may be lost. Unless its log has
/// refused them, that was for memory.
braid_status braid_input_check_running(const braid_entry *entry, braid_error *error);

/// Give a stream or table its input, as its CREATE describes it.
braid_status braid_input_make(braid_entry *entry, const braid_sql_statement *create, braid_error *error);

/// Open an entry's file, unless it is open.
braid_status braid_input_open_file(braid_entry *entry, braid_error *error);

/// Start a pump on an entry's file. With `only_wanted`, no reader may be added to it afterwards.
braid_status braid_input_start(braid_entry *entry, braid_pump *pump, bool only_wanted, braid_error *error);

// create.c

braid_status braid_run_create(const braid_statement *statement);
braid_status braid_catalog_make(const braid_statement *statement); ///< A CREATE of a name that is free.
braid_status braid_run_drop(const braid_statement *statement);
braid_status braid_catalog_open_file(void *runtime, const char *path, const braid_relation **out, braid_error *error);

braid_status braid_catalog_add_one_row_table(braid_runtime *runtime, braid_error *error);

/// Refuse to do without an entry that is read, written or subscribed to.
braid_status braid_entry_check_unused(const braid_entry *entry, braid_position position, braid_error *error);
bool braid_name_is_reserved(const char *name);

// programs.c

/// Compile these queries and tables, and the readers that need it, and put them in the flow. It seals the edit.
braid_status braid_runtime_install(braid_runtime *runtime, braid_entry *const *changed, size_t count,
                                   braid_error *error);

/// The same, and drop the queries that are `leaving` between the same two rows.
braid_status braid_runtime_exchange(braid_runtime *runtime, braid_entry_list changed, braid_entry_list leaving,
                                    braid_error *error);
void braid_program_free(braid_program *program);

/// Each of a program's sources and then each of its maps, for `i` from 0 until it gives NULL.
braid_entry *braid_program_read(const braid_program *program, size_t i);

/// Describe the failure, if it is one, of a change to the flow.
braid_status braid_runtime_explain_wait(braid_status status, braid_error *error);

/// Lower a SELECT as the plan of a query entry, in the statement's edit.
braid_status braid_entry_lower(braid_entry *entry, const braid_sql_query *query, const braid_settings *settings,
                               braid_error *error);

// outlet.c

typedef struct {
    const char *kind, *name; ///< For messages. They last as long as the outlet.
    braid_receiver_maker *make;
    void *user;
    braid_outlet *replaced; ///< On success it has stopped where the new one starts, and is freed. May be NULL.
    const char *condition;  ///< This and the next are as in braid_outlet_open_where().
    void (*on_end)(void *user);
} braid_outlet_spec;

braid_status braid_outlet_attach(braid_entry *entry, const braid_outlet_spec *spec, braid_outlet **out,
                                 braid_error *error);

braid_unit *braid_outlet_unit(const braid_outlet *outlet);

/// The columns that it was opened for, which it keeps whatever its query gains.
braid_schema braid_outlet_schema(const braid_outlet *outlet);

/// Fit an entry's outlets to the rows of its next program, or refuse if one would lose a column.
braid_status braid_outlets_prepare(braid_entry *entry, braid_error *error);

/// The changes that this takes, in `out` unless that is NULL. Gives their number.
size_t braid_outlets_list_changes(const braid_entry *entry, braid_change *out);

/// Free the old routes if the changes were made, and otherwise the new ones.
void braid_outlets_settle(braid_entry *entry, bool swapped);

/// A braid_receiver_maker whose receiver discards the rows.
braid_status braid_open_nowhere(void *user, braid_schema schema, bool deletes, braid_receiver *out, braid_error *error);

/// Stop an outlet and free it; or only free it, once its flow is closed.
void braid_outlet_detach(braid_outlet *outlet);
void braid_outlet_free(braid_outlet *outlet);

// sink.c

braid_status braid_sink_make(braid_entry *entry, const braid_statement *statement);

/// While the flow is held: append how far a sink has written. Gives its file, which has yet to be synced, or -1.
int braid_sink_save(const braid_file_sink *sink, braid_buffer *out);

// files.c

/// Note the file that an entry reads or writes, until it is freed.
braid_status braid_entry_list_file(braid_entry *entry, const char *path, braid_error *error);
void braid_entry_unlist_file(braid_entry *entry);

/// Refuse to read a file that a sink writes; and to write one that is read or written. `name` is for the message.
braid_status braid_file_check_unwritten(const braid_runtime *runtime, const char *path, const char *name,
                                        braid_error *error);
braid_status braid_file_check_unused(const braid_runtime *runtime, const char *path, const char *name,
                                     braid_error *error);

// select.c

braid_status braid_run_select(const braid_statement *statement);
braid_status braid_run_explain(const braid_statement *statement);

/// Make a running query of a bare SELECT, with files of its own in place of those that have been read.
braid_status braid_select_install(const braid_statement *statement, braid_entry **out);

/// Send the rows of a bare SELECT to a script, or unless it `wants_rows` nowhere.
braid_status braid_select_listen(braid_entry *entry, const braid_script *script, bool wants_rows, braid_error *error);

/// Give the figures that EXPLAIN ANALYZE has left until now.
braid_status braid_runtime_pay_analyses(braid_runtime *runtime, braid_error *error);

// rows.c

braid_status braid_run_insert(const braid_statement *statement);
braid_status braid_run_delete(const braid_statement *statement);

// reply.c

/// The rows that a statement answers with. The first failure is kept, and ends the reply.
typedef struct {
    braid_receiver receiver;
    braid_column *columns;
    size_t width;
    braid_status status;
    braid_error *error;
    const braid_runtime *outer; ///< Whose reply this thread was giving already.
} braid_reply;

braid_reply braid_reply_begin(braid_runtime *runtime, const braid_script *script, braid_schema schema,
                              braid_error *error);
void braid_reply_add(braid_reply *reply, const braid_value *row);
braid_status braid_reply_end(braid_reply *reply);

/// Whether this thread is between those calls, and so perhaps in a callback, with or without the runtime's lock.
bool braid_reply_is_open(const braid_runtime *runtime);

// show.c

braid_status braid_run_show(const braid_statement *statement);
braid_status braid_run_describe(const braid_statement *statement);

/// The figures of a stream, table, query or sink, in `arena`, and its state in a word. It waits for no row.
braid_status braid_entry_look(const braid_entry *entry, braid_arena *arena, braid_figures *figures, const char **state);

/// Give a script a query's plan, a line to a row.
braid_status braid_entry_explain(braid_entry *entry, const braid_script *script, bool analyze, braid_error *error);

// pumping.c

/// Read the files that `entry` depends on, and that have not been started, on this thread and to their ends.
/// One that is followed has no end, and goes to the background.
braid_status braid_entry_read_files(braid_entry *entry, braid_error *error);

/// Give a query the tables that it reads whole, now and not when its files start.
void braid_entry_take_snapshots(braid_entry *entry);

/// In an embedded engine: have a background thread read the files that now have listeners, and tick if need be.
braid_status braid_runtime_start_listened(braid_runtime *runtime, braid_error *error);
void braid_runtime_stop_feed(braid_runtime *runtime, const braid_unit *source);
void braid_runtime_stop_pumping(braid_runtime *runtime);

/// Keep the pump between two turns; and let it go on. The first gives up, with false, if a turn takes seconds.
bool braid_runtime_try_lock_pump(braid_runtime *runtime);
void braid_runtime_unlock_pump(braid_runtime *runtime);
