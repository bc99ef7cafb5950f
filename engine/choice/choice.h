/// Keeping the queries whose sources are chosen by data in step with the graph. It is a part of "../inside.h", and all
/// of it belongs to the holder of the runtime's lock.
#pragma once

#include "../engine.h"
#include "plan/plan.h"

typedef struct braid_follower braid_follower;

/// Zero is valid.
typedef struct {
    BRAID_ARRAY(braid_follower *) followers; ///< The queries that may have a search.
    const braid_graph *graph;                ///< The version that they all follow; NULL if some may be behind.
    braid_script script;                     ///< Whom to tell of what is passed over once a script has run.
    bool is_refreshing, may_wait;
} braid_choosing;

extern const braid_search_host braid_choosing_host;

void braid_choosing_fini(braid_choosing *choosing);

/// Between transactions: have every search follow the runtime's graph, compiling a query again if its candidates have
/// changed, and report what has been passed over. A query that cannot follow is reported, and tried again next time.
void braid_choosing_refresh(braid_runtime *runtime);

/// Before each statement of a script, and with NULL after the last. Refreshes are put off through a run of statements
/// that declare and describe streams, so that the run does not take quadratic time.
void braid_choosing_expect(braid_runtime *runtime, const braid_sql_statement *next);

/// Before an entry is dropped or replaced: if it is read only as a candidate, compile its readers without it.
braid_status braid_choosing_let_go(braid_entry *entry, braid_error *error);

/// A reference to the runtime's graph with the present choices added as braid:source, for readers. NULL if it is empty.
braid_status braid_choosing_show(braid_runtime *runtime, const braid_graph **out);
