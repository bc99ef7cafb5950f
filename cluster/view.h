/// The view: all that the nodes agree on. It is one value in the store, so compare-and-set puts its changes in one
/// order.
#pragma once

#include "cluster.h"
#include "codec.h"

typedef struct {
    const char *name;
    uint64_t identity;
    uint64_t run;         ///< Random, from the node's start to its end. It is its address, and signs its lease.
    uint64_t incarnation; ///< Random, and new each time that it joins.
    uint64_t since;       ///< The epoch in which it joined.
    bool is_leaving;
} braid_cluster_member;

typedef struct {
    uint64_t id; ///< Random, so a stream that is declared again is another one.
    braid_cluster_declaration declaration;
    braid_regions *regions;
} braid_view_stream;

/// Invariant: each map has a region for each member that is not leaving, and no other. Strings are borrowed.
typedef struct {
    uint64_t lineage; ///< The run of the node that made the first view.
    uint64_t epoch;   ///< One more with each change.
    uint64_t stamp;   ///< Random. It tells apart views that got one epoch because the store forgot the first.
    uint64_t breaks;  ///< Changes by which rows may have been lost.
    size_t member_count;
    braid_cluster_member members[BRAID_CLUSTER_MAX_NODES];
    BRAID_ARRAY(braid_view_stream) streams;
    char *bytes; ///< What it was decoded from.
    size_t length;
} braid_view;

/// Leaves it empty.
void braid_view_fini(braid_view *view);

/// False if memory ran out.
bool braid_view_encode(const braid_view *view, braid_buffer *out);

/// Fails with BRAID_ERR_DATA for what is no view, and BRAID_ERR_INVALID for one of another version.
braid_status braid_view_decode(braid_memory *memory, const char *bytes, size_t length, braid_view *view);

/// These give NULL if there is none.
const braid_cluster_member *braid_view_member_named(const braid_view *view, const char *name);
const braid_cluster_member *braid_view_member(const braid_view *view, uint64_t incarnation);
const braid_view_stream *braid_view_stream_named(const braid_view *view, const char *name);

void braid_view_remove_member(braid_view *view, const braid_cluster_member *member);
braid_status braid_view_add_stream(braid_memory *memory, braid_view *view, uint64_t id,
                                   const braid_cluster_declaration *declaration);
void braid_view_remove_stream(braid_view *view, const braid_view_stream *stream);

/// Make the invariant true again after members or streams have changed.
braid_status braid_view_share_out(braid_view *view);

bool braid_declarations_agree(const braid_cluster_declaration *a, const braid_cluster_declaration *b);

/// Copy a declaration, and return the block that holds its strings. NULL if memory ran out.
char *braid_declaration_copy(braid_memory *memory, const braid_cluster_declaration *from,
                             braid_cluster_declaration *to);
