/// Rewrites and their history, as the rest of the engine sees them. It is a part of "../inside.h".
#pragma once

#include "../engine.h"
#include "plan/plan.h"

typedef struct braid_statement braid_statement;
typedef struct braid_transaction braid_transaction;
typedef BRAID_ARRAY(braid_entry *) braid_entry_list;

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

typedef struct braid_change_record braid_change_record;

/// The latest changes, oldest first. Zero is an empty one.
typedef struct {
    braid_change_record *oldest, *newest;
    braid_change_record *draft; ///< For the running statement, so that recording it cannot fail.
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

// ---- rewrite.c

/// The query of that name, spelled as declared, or a new entry for it. Refused if something else has the name.
braid_status braid_catalog_find_or_add_query(braid_runtime *runtime, const char *name, braid_entry **out,
                                             braid_error *error);

/// Check the running statement's edit, compile the queries that it touches and `forced`, which may be NULL, and swap
/// them in.
braid_status braid_runtime_rewrite(braid_runtime *runtime, braid_entry *forced, braid_error *error);

/// Take away the node that a refusal of the planner begins with, if it does.
void braid_error_drop_subject(braid_error *error);

// ---- request.c, solutions.c, stats.c and pause.c

braid_status braid_run_sparql(const braid_statement *statement);

/// Give a script the answer to a SPARQL query as rows. It needs no lock.
braid_status braid_solutions_reply(braid_runtime *runtime, const braid_script *script,
                                   const braid_sparql_answer *answer, braid_error *error);

/// The graph braid:stats. `is_locked` says whether it will be read with the runtime's lock held.
braid_sparql_view braid_stats_view(braid_runtime *runtime, bool is_locked);

/// PAUSE QUERY and RESUME QUERY.
braid_status braid_run_pause(const braid_statement *statement);
