/// Transactions, rewrites and their history, as the rest of the engine sees them. It is a part of "../inside.h".
#pragma once

#include "../engine.h"
#include "plan/plan.h"

typedef struct braid_statement braid_statement;
typedef struct braid_transaction braid_transaction;
typedef BRAID_ARRAY(braid_entry *) braid_entry_list;

// ---- links.c

/// An entry's place in a ring, or the head of one. Zero is a link in no ring, and the head of an empty one.
typedef struct braid_link {
    struct braid_link *previous, *next;
    braid_entry *entry;
} braid_link;

/// Run the next statement with `link` at each link of a ring, oldest first. It must not change the ring.
#define BRAID_RING_EACH(link, head) \
    for (const braid_link *(link) = (head)->next; (link) && (link) != (head); (link) = (link)->next)

typedef struct {
    braid_link readers;  ///< The head of its readers' ring, in which one may come several times.
    braid_link fed;      ///< Of a table or sink, in its feeder's.
    braid_link awaiting; ///< In the runtime's.
} braid_entry_links;

void braid_link_add(braid_link *head, braid_link *link, braid_entry *entry);
void braid_link_remove(braid_link *link);

/// Take an entry that is being freed out of every ring.
void braid_entry_unlink(braid_entry *entry);

/// Note that an entry has a new listener or program, so that there may be files to start for it.
void braid_entry_await_start(braid_entry *entry);

/// The next such entry, which then awaits nothing; or NULL.
braid_entry *braid_runtime_take_awaiting(braid_runtime *runtime);

// ---- difference.c

/// The quads that one version has and another lacks, each once. The terms of those that are removed are in the older.
typedef BRAID_ARRAY(braid_graph_change) braid_difference;

/// Add what an edit has done to the difference that led to the version that it began as.
braid_status braid_difference_extend(braid_difference *difference, const braid_graph *edit, braid_arena *arena);

/// Make a difference of the changes that a run of edits has made.
void braid_difference_condense(braid_difference *difference);

// ---- touched.c

/// A stream, table, query or sink whose description a difference changes.
typedef struct {
    braid_sql_object kind;
    const char *name;
    braid_graph_change cause; ///< One of the changes that touch it.
    bool was, is;             ///< Whether it has triples of its own in the braid: vocabulary, before and after.
} braid_touch;

typedef BRAID_ARRAY(braid_touch) braid_touches;

/// List them, each once, by kind and name. Fails only for memory.
braid_status braid_touches_find(braid_difference difference, const braid_graph *before, const braid_graph *after,
                                braid_arena *arena, braid_touches *out);

/// Refuse a query that shares a node or an entry with something else, and so could not be replaced without harming it.
braid_status braid_touch_check_unshared(const braid_graph *graph, const char *query, braid_arena *arena,
                                        braid_error *error);

/// Remove what is left of a query that `before` had, unless something else has taken it over.
braid_status braid_touch_sweep(braid_graph *edit, const braid_graph *before, const char *query, braid_arena *arena);

/// Whether a quad is of the default graph and in the braid: vocabulary, by its predicate or its class.
bool braid_quad_describes(const braid_graph *graph, braid_quad quad);

// ---- history.c

typedef struct braid_record braid_record;

/// The latest changes, oldest first. Zero is an empty one.
typedef struct {
    braid_record *oldest, *newest;
    braid_record *draft; ///< For the running statement, so that recording it cannot fail.
    size_t count;
} braid_history;

void braid_history_fini(braid_history *history);

/// Have a draft ready, which the notes need. Fails only for memory.
braid_status braid_history_open_draft(braid_history *history, braid_memory *memory);
void braid_history_blank_draft(braid_history *history);

/// Note a change that no triple shows, such as "paused"; and an operator whose state was reset.
void braid_history_note_change(braid_history *history, const char *verb, braid_sql_object kind, const char *name);
void braid_history_note_reset(braid_history *history, const char *name, const char *state);

/// Record a transaction that is being committed, if it was said and has changed something.
void braid_history_record(braid_history *history, const braid_transaction *transaction, int64_t time_us);

/// That of the newest record, or 0; and forget the records after it.
uint64_t braid_history_last_number(const braid_history *history);
void braid_history_cut_after(braid_history *history, uint64_t number);

/// Write the records after a number. Replace all with what was written: damaged bytes give BRAID_ERR_DATA, and change
/// nothing. Or add those of them that are new, if there are any bytes.
void braid_history_save(const braid_history *history, uint64_t after, braid_buffer *out);
braid_status braid_history_restore(braid_history *history, braid_memory *memory, braid_snapshot *in);
braid_status braid_history_extend(braid_history *history, braid_memory *memory, braid_snapshot *in);

braid_status braid_run_show_history(const braid_statement *statement);

// ---- ../transaction.c

/// The running statement's change, beside the runtime's `edit` and `sealed`.
struct braid_transaction {
    uint64_t first_order; ///< Of the first entry that it may make.
    braid_arena arena;
    const char *said; ///< What the history shows of it; NULL to leave it out.
    size_t said_length;
    braid_difference difference; ///< From `graph` to `sealed`.
    braid_touches touched;       ///< By that difference.
};

/// Give the words of the running statement. They must last until it has succeeded or failed.
void braid_runtime_note_said(braid_runtime *runtime, const char *text, size_t length);

/// The graph as of the last seal.
const braid_graph *braid_runtime_newest_graph(const braid_runtime *runtime);

/// Take the lock and begin a transaction that is no statement of a script; and end both, giving the outcome.
braid_status braid_runtime_open_transaction(braid_runtime *runtime, const braid_script *said, braid_error *error);
braid_status braid_runtime_close_transaction(braid_runtime *runtime, braid_status status, braid_error *error);

// ---- ../programs.c

/// What is known of an entry while programs are prepared. Zero at other times.
typedef struct {
    bool is_changed, is_leaving;
    bool is_visited, is_on_path;
    bool unsettles_readers; ///< They have to be compiled again, and so have theirs.
} braid_entry_marks;

/// As braid_runtime_install(), and drop the queries that are `leaving` between the same two rows.
braid_status braid_runtime_exchange(braid_runtime *runtime, braid_entry_list changed, braid_entry_list leaving,
                                    braid_error *error);

/// Describe the failure, if it is one, of a change to the flow.
braid_status braid_runtime_explain_wait(braid_status status, braid_error *error);

// ---- rewrite.c

/// The query of that name, spelled as declared, or a new entry for it. Refused if something else has the name.
braid_status braid_catalog_find_or_add_query(braid_runtime *runtime, const char *name, braid_entry **out,
                                             braid_error *error);

/// Check the running statement's edit, compile the queries that it touches and `forced`, which may be NULL, and swap
/// them in.
braid_status braid_runtime_rewrite(braid_runtime *runtime, braid_entry *forced, braid_error *error);

/// Take away the node that a refusal of the planner begins with, if it does.
void braid_error_drop_subject(braid_error *error);

// ---- ../select.c

/// Make a running query of a bare SELECT, with files of its own in place of those that have been read.
braid_status braid_select_install(const braid_statement *statement, braid_entry **out);

// ---- ../outlet.c

/// Fit an entry's outlets to the rows of its next program, or refuse if one would lose a column.
braid_status braid_outlets_prepare(braid_entry *entry, braid_error *error);

/// The changes that this takes, in `out` unless that is NULL. Gives their number.
size_t braid_outlets_list_changes(const braid_entry *entry, braid_change *out);

/// Free the old routes if the changes were made, and otherwise the new ones.
void braid_outlets_settle(braid_entry *entry, bool swapped);

/// The columns that it was opened for, which it keeps whatever its query gains.
braid_schema braid_outlet_schema(const braid_outlet *outlet);

// ---- reply.c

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

// ---- request.c, solutions.c, stats.c and pause.c

braid_status braid_run_sparql(const braid_statement *statement);

/// Give a script the answer to a SPARQL query as rows. It needs no lock.
braid_status braid_solutions_reply(braid_runtime *runtime, const braid_script *script,
                                   const braid_sparql_answer *answer, braid_error *error);

/// The graph braid:stats. `is_locked` says whether it will be read with the runtime's lock held.
braid_sparql_view braid_stats_view(braid_runtime *runtime, bool is_locked);

/// PAUSE QUERY and RESUME QUERY.
braid_status braid_run_pause(const braid_statement *statement);

// ---- ../show.c

/// The figures of a stream, table, query or sink, in `arena`, and its state in a word. It waits for no row.
braid_status braid_entry_look(const braid_entry *entry, braid_arena *arena, braid_figures *figures, const char **state);
