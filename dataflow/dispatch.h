/// A node with many filters among its readers keeps their conditions in a box index, and gives each only the rows that
/// it may want. Nothing shows but the time that is saved: any row may as well go to all readers, and does so when the
/// index would be slower or memory is short.
#pragma once

#include "graph.h"

// readers.c

/// Readers get a row in the order in which their queries were made.
static inline bool braid_edge_precedes(const braid_edge *a, const braid_edge *b)
{
    return a->order != b->order ? a->order < b->order : a->ticket < b->ticket;
}

/// Put an edge into a list that has room for it, or take it out; neither does harm twice. Gives its place.
size_t braid_edges_set(braid_edges *list, braid_edge *edge, bool is_member);

/// Find out which rows an edge's reader has no use for. False if memory ran out.
bool braid_edge_find_filter(braid_edge *edge, braid_arena *arena);

/// Make an edge one of its node's readers, for which there is room, or no longer one. Gives its place among them.
size_t braid_edge_set_attached(braid_edge *edge, bool is_attached);

/// Give all of a node's readers to one that has none, and room for them.
void braid_node_hand_over_readers(braid_node *node, braid_node *heir);

/// Call this when an edge has been paused or resumed, or its reader has failed.
void braid_edge_follow_state(braid_edge *edge);

/// The rows that have come to an edge's reader, with those that the index has spared it; and those that a filter has
/// missed while it was paused. The caller holds the token or the roster lock.
uint64_t braid_edge_rows(const braid_edge *edge);
uint64_t braid_edge_rows_skipped(const braid_edge *edge);

// trail.c

/// Start to fetch into the cache what a row will touch behind a filter.
void braid_edge_fetch_trail(braid_edge *edge);

// dispatch.c

/// Call these when an edge has been attached or detached, and when its demand has changed.
void braid_dispatch_follow_edge(braid_edge *edge);
void braid_dispatch_follow_demand(braid_edge *edge);

/// Accepts NULL.
void braid_dispatch_free(braid_dispatch *dispatch);

/// Give the node's readers a batch. False, with nothing done, if it is better given to all of them.
bool braid_dispatch_rows(const braid_node *node, const braid_batch *batch);

/// The readers that have to hear of a watermark, which is not the end.
const braid_edges *braid_dispatch_watchers(braid_dispatch *dispatch, int64_t watermark_us);

/// Append a line for EXPLAIN, if the edge is in an index.
void braid_edge_describe_index(const braid_edge *edge, bool analyze, braid_buffer *out);
