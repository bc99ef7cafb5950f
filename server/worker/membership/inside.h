/// The inside of a membership. All of it belongs to the holder of `lock`, unless a field says otherwise.
#pragma once

#include "membership.h"

#include "cluster/cluster.h"

/// An overlay stream's name, as the cluster has it and as this worker does. It lasts as long as the membership.
typedef struct {
    const char *name;
    braid_cluster_stream *shared; ///< NULL unless it is declared.
    braid_buffer declared;        ///< Its text there.
    size_t attribute_count;
    bool is_proposed; ///< This node is declaring it again, in a cluster that it has founded.

    /// These change only while deliveries are paused, so the delivering thread reads them without the lock.
    braid_overlay local; ///< Its `source` is NULL unless the catalog has it. It has no name or boxes.
    braid_arena arena;
    uint64_t edition;

    bool is_linked, was_linked; ///< Both have it, with one text.
    braid_dict interests;
    braid_buffer waiting; ///< Rows that were published before it was linked, each after its point and length.
} braid_membership_stream;

typedef struct braid_membership_errand braid_membership_errand;

struct braid_membership {
    braid_memory *memory;
    braid_membership_host host;
    braid_node_terms terms;
    braid_arena arena;
    const char *name;

    pthread_mutex_t lock;
    braid_bus_link link;
    braid_cluster *node;
    braid_cluster_figures figures; ///< As of the last step.
    braid_error fault;             ///< Why it has no place in the cluster; its status is BRAID_OK if it has.
    int64_t faulted_ns;            ///< Since when it has had none.
    int64_t explained_ns;          ///< Since when that has had a message.
    bool has_joined, has_started, is_stopping, is_awake, is_room_awaited;
    int bell;
    pthread_t stepper;
    pthread_cond_t changed;

    BRAID_ARRAY(braid_membership_stream *) streams;
    uint64_t edition; ///< Counts the changes to the cluster's declarations, from when it joined; before that 0.
    uint64_t catalogs_seen;
    bool lacks_memory; ///< Memory has run out for a stream or a subscription, which is tried again.
    braid_buffer row;
    braid_membership_errand *errands;
    bool owes_gap;

    braid_buffer deliveries;
    uint64_t queued, delivered; ///< Counts of those.
    unsigned pauses;
    bool is_delivering, has_deliverer;
    pthread_t deliverer;
};

// membership.c

/// Let go of the lock, and have the node make a step.
void braid_membership_unlock_and_step(braid_membership *membership);

// streams.c

/// As a braid_cluster_host's.
void *braid_membership_note_declared(void *user, braid_cluster_stream *shared,
                                     const braid_cluster_declaration *declaration);
void braid_membership_note_dropped(void *user, void *context);

/// NULL if there is none.
braid_membership_stream *braid_membership_find_stream(const braid_membership *membership, const char *name);

/// Make the local streams, and the boxes of their queries, those of a catalog. False if memory ran out.
bool braid_membership_take_streams(braid_membership *membership, const braid_overlays *overlays);

/// Subscribe and publish for the streams that have come to be linked.
void braid_membership_link_streams(braid_membership *membership);

/// Whether every stream is linked that ever can be; and whether the node has all the rows and boxes that it ever can.
bool braid_membership_is_up_to_date(const braid_membership *membership);
bool braid_membership_has_handed_over(const braid_membership *membership);
void braid_membership_free_streams(braid_membership *membership);

// deliveries.c

/// As a braid_cluster_host's. A gap's `context` may be NULL for all streams.
void braid_membership_queue_row(void *membership, void *stream, const char *bytes, size_t length);
void braid_membership_queue_gap(void *user, void *context, uint64_t count);
void *braid_membership_deliver(void *user);

// errands.c

/// As a braid_cluster_host's.
void braid_membership_note_answer(void *user, void *request, const braid_error *refusal);

/// Declare the streams of the catalog, in a cluster that has never heard of them.
void braid_membership_propose_streams(braid_membership *membership);

/// Begin and answer the errands that can be. True if that has left work for a step.
bool braid_membership_run_errands(braid_membership *membership);

/// Answer those that have only waited for deliveries.
void braid_membership_finish_errands(braid_membership *membership);
void braid_membership_free_errands(braid_membership *membership);
