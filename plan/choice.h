/// Sources chosen by data: a Scan whose braid:metadata picks its streams. Other folders get this through "plan/plan.h".
///
/// Such a Scan is compiled to a switch (operators/choice/) that is wired to its *candidates*: the streams that the
/// SPARQL could pick, whatever its VALUES hold, and whose columns fit. The switch's chooser is a *search*.
#pragma once

#include "plan.h"

/// The SPARQL runs of one query's reviews. A compilation on the same version of the graph takes their answers, and its
/// searches the runners, in place of running each twice more. Zero is valid.
typedef BRAID_ARRAY(struct braid_inquiry) braid_inquiries;

/// Free what has not been taken. The list itself is in the reviews' arena.
void braid_inquiries_fini(braid_inquiries *inquiries);

/// What the engine adds to its catalog for them. Each call gets the catalog's `user`.
struct braid_search_host {
    /// The version of the graph to search. NULL if it is empty.
    const braid_graph *(*version)(void *user);
    /// Whether `query` may read another query: not if that would make a cycle.
    bool (*may_read)(void *user, const char *query, const char *other);
    /// Whether streams that are yet to be made may be live.
    bool (*is_open_ended)(void *user);
    /// Told of each query that gets a search, perhaps more than once. Fails only for memory.
    braid_status (*enlist)(void *user, const char *query);
    /// Those of `query` while it is reviewed and compiled again; otherwise NULL.
    braid_inquiries *(*inquiries)(void *user, const char *query);
};

// A search lives as long as its circuit, also if the query is stopped. Unless one says otherwise, these calls are for
// the thread that compiles, and hold no row up.

/// Its switch, for braid_switch_list_chosen(); and the place of that among the parts.
const braid_operator *braid_search_switch(const braid_stream_search *search);
size_t braid_search_part(const braid_stream_search *search);

/// The IRI of its Scan.
const char *braid_search_scan_iri(const braid_stream_search *search);

/// The candidate of that name, of which only the kind and the name are of use; or NULL.
const braid_relation *braid_search_find(const braid_stream_search *search, const char *name);

/// Find what the host's graph and the catalog now offer, and append a sentence for each offer that is passed over.
/// `*is_outdated` is set if the candidates are no longer those that are wired, so that the query has to be compiled
/// again. A search that has been stopped finds nothing. `arena` is charged to the query, as its searches are.
braid_status braid_search_review(const braid_stream_search *search, const braid_planner *planner, braid_arena *arena,
                                 braid_name_list *complaints, bool *is_outdated, braid_error *error);

/// The next such sentence that it has come upon while choosing, or NULL. VALUES can pick what no review foresees.
const char *braid_search_take_complaint(braid_stream_search *search);

/// Whether it runs, and goes by another version of the graph than this.
bool braid_search_is_behind(const braid_stream_search *search, const braid_graph *version);

/// Give the search of a switch another version of the graph, and choose again. For the holder of its strand's token.
braid_status braid_search_move_to(braid_operator *op, const braid_graph *version, braid_error *error);

/// Append the names of the streams and queries that a query's Scans could pick, as braid_plan_list_sources() does for
/// those that they name. One may come several times.
braid_status braid_plan_list_offers(const braid_planner *planner, const braid_graph *graph, const char *query,
                                    braid_arena *arena, braid_name_list *names, braid_error *error);
