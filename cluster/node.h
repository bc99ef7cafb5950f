/// What the files of a node share. A node has three parts in a row's way: publisher, owner of a region, and home of a
/// subscription. It plays them all through channels, even towards itself.
#pragma once

#include "channel.h"
#include "view.h"

#define BRAID_VIEW_KEY "view"

/// A lease is renewed this often in its time.
enum { BRAID_LEASE_BEATS = 8 };

/// What goes through a channel. A row is a word with its place in its batch and its length, then its point if it is on
/// its way to the owner, then its padded bytes. The sequence number of a batch's first row is the batch's ticket.
typedef enum {
    BRAID_RECORD_EPOCH = 1, ///< The epoch that the sender has adopted. What follows waits until the receiver has too.
    BRAID_RECORD_KEEP,      ///< Home to owner: stream, subscription, box.
    BRAID_RECORD_FORGET,    ///< Home to owner: stream, subscription.
    BRAID_RECORD_PLACED,    ///< Home to all: the stamp of a view whose owners keep all its subscriptions.
    BRAID_RECORD_ROUTING,   ///< Publisher to all: the stamp of the only view by which it has rows on their way.
    BRAID_RECORD_READINGS,  ///< Publisher to owner: stream, epoch, ticket, rows.
    BRAID_RECORD_MATCHES,   ///< Owner to home: publisher, ticket, rows.
    BRAID_RECORD_RECEIPT,   ///< Owner to publisher: ticket, and each home with the number of rows that it was sent.
    BRAID_RECORD_RELEASE,   ///< Publisher to home: stream, ticket, and each owner with the number of rows that it sent.
    BRAID_RECORD_DELIVERED, ///< Home to publisher: the last ticket that it has delivered.
    BRAID_RECORD_SURVEY,    ///< Leader to owner: stream, survey.
    BRAID_RECORD_LOAD,      ///< Owner to leader: stream, survey, load.
    BRAID_RECORD_KINDS,
} braid_bus_record_kind;

/// A set of peers, by their slots.
typedef uint64_t braid_peer_set;

typedef struct braid_bus_parcel braid_bus_parcel;
typedef struct braid_shipment braid_shipment;
typedef struct braid_kept_box braid_kept_box;

/// An incarnation in the adopted view.
typedef struct {
    braid_peer_set bit;
    braid_bus_address address;
    braid_bus_channel channel;
    uint64_t placed, routing;  ///< The stamps that it has last sent.
    uint64_t awaited;          ///< The position that ends the round of placing.
    uint64_t delivered;        ///< The last of this node's tickets that it has acknowledged.
    uint64_t unacknowledged;   ///< The last of its tickets that was delivered here, or 0 once it has been told.
    braid_bus_parcel *parcels; ///< Its rows, from their owners, that it has yet to release.
} braid_peer;

/// A map, with the slot of each region's owner.
typedef struct {
    braid_regions *regions;
    uint8_t slots[BRAID_CLUSTER_MAX_NODES];
} braid_routes;

struct braid_cluster_subscription {
    braid_cluster_stream *stream;
    uint64_t id;
    size_t at; ///< In its stream's array.
    braid_peer_set keepers;
    braid_extent box[];
};

struct braid_cluster_stream {
    uint64_t id;
    braid_cluster_declaration declaration;
    char *strings;
    void *context;
    braid_routes latest; ///< Of the adopted view.

    // As publisher.
    braid_routes in_use;
    braid_shipment *open; ///< Still takes rows.

    // As home.
    BRAID_ARRAY(braid_cluster_subscription *) subscriptions;

    // As owner.
    BRAID_ARRAY(braid_kept_box *) kept;
    braid_dict kept_by_id;
    braid_box_index *index; ///< Its items are the homes' peers.
    uint64_t readings, changes;

    // As leader.
    uint64_t survey;
    braid_peer_set unreported;
    braid_load *reports[BRAID_CLUSTER_MAX_NODES]; ///< By slot.
    braid_regions *balanced;                      ///< To be proposed.
};

typedef struct {
    uint64_t stream, subscriptions, readings, changes;
} braid_lease_line;

/// What this node has seen of a lease in the store, its own too.
typedef struct {
    uint64_t run, incarnation, beat;
    unsigned renewals;
    unsigned missed; ///< This node's own renewals that have come back since this one's last.
    BRAID_ARRAY(braid_lease_line) lines;
} braid_lease;

typedef struct {
    braid_cluster_declaration declaration;
    char *strings;
    void *token;
    bool is_drop, is_in_view;
} braid_cluster_request;

struct braid_cluster {
    braid_memory *memory;
    braid_bus bus;
    braid_cluster_host host;
    char name[BRAID_REGIONS_MAX_NAME_BYTES + 1];
    uint64_t random, identity, run, incarnation;
    int64_t now_us, lease_us, balance_interval_us, balance_at_us;
    braid_buffer scratch;
    braid_cluster_state state; ///< Never BRAID_CLUSTER_LEAVING: see `wants_to_leave`.
    braid_error refusal;
    bool wants_to_leave, has_asked_to_join, has_been_member, is_held;
    bool is_out_of_memory; ///< The step ends by giving up the node's place.
    uint64_t operations;   ///< Numbers the subscriptions and the rows.
    uint64_t published, delivered, gaps, resends, ignored;

    struct {
        bool is_current; ///< The watch has caught up.
        bool has_view;   ///< Else the view is to be written back.
        bool is_strange; ///< The view does not follow from the one whose streams this node has.
        bool should_propose;
        uint64_t revision;
        int64_t propose_at_us;
    } store;
    braid_view view; ///< The last one seen. While the node is a member it is also the adopted one.
    BRAID_ARRAY(braid_cluster_request) requests;

    struct {
        uint64_t beat; ///< Of the renewal that has not come back yet, or 0.
        int64_t written_us, renew_at_us, trusted_until_us, rewatch_at_us;
    } lease;
    BRAID_ARRAY(braid_lease) leases;

    braid_peer_set peer_set;
    braid_peer peers[BRAID_CLUSTER_MAX_NODES];
    BRAID_ARRAY(braid_cluster_stream *) streams;

    /// A round of placing ends when the peers have acted on all that was sent before it. Marks count operations.
    struct {
        bool is_in_round, is_placed, is_settled, owes_gap;
        uint64_t last_mark, round_mark, placed_mark, effective_mark;
    } home;

    struct {
        braid_shipment *first, *last, *spare;
        size_t count, bytes;
        uint64_t sequence;
        uint64_t epoch; ///< Of the routes in use, or 0 while there are none.
        bool has_confirmed;
    } outbox;

    BRAID_ARRAY(void *) found; ///< Room for the items of the largest index.
    braid_pool parcels;
};

/// Acts on a record. False if that has to wait, and with it the rest of the channel.
typedef bool braid_record_handler(braid_cluster *node, braid_peer *sender, braid_snapshot *body);

typedef struct {
    uint32_t place, length;
} braid_row_head;

/// The next row of a record, from its head on, or NULL at the end. `point_bytes` lie between the head and the bytes.
static inline const braid_row_head *braid_row_take(braid_snapshot *rows, size_t point_bytes)
{
    const braid_row_head *head = braid_has_more(rows) ? (const void *)braid_take_bytes(rows, sizeof *head) : NULL;
    return head && braid_take_bytes(rows, point_bytes + braid_round_up(head->length, BRAID_WORD_BYTES)) ? head : NULL;
}

// ---- node.c

/// Never 0.
uint64_t braid_node_random(braid_cluster *node);

/// Pass on whether an allocation has succeeded, and remember if not.
bool braid_node_got(braid_cluster *node, bool has_memory);

/// These give NULL if there is none.
braid_peer *braid_node_peer(braid_cluster *node, uint64_t incarnation);
braid_cluster_stream *braid_node_stream(const braid_cluster *node, uint64_t id);

void braid_node_broadcast(braid_cluster *node, braid_bus_record_kind kind, uint64_t word);

/// Fails if the node is leaving or has stopped.
braid_status braid_node_check_open(const braid_cluster *node, braid_error *error);

// ---- adoption.c: following the view

void braid_adoption_see(braid_cluster *node, const braid_bus_event *entry);

/// Forget the peers and all that was on its way to them, and go on as a new incarnation in `state`.
void braid_adoption_resign(braid_cluster *node, braid_cluster_state state);
void braid_adoption_fini(braid_cluster *node);
braid_record_handler braid_adoption_on_epoch;

// ---- proposal.c: changing the view

void braid_proposal_advance(braid_cluster *node);

// ---- requests.c: declarations and drops

/// Make the next request true in a draft. Sets `*is_changed` if there is one.
braid_status braid_requests_draft(braid_cluster *node, braid_view *draft, bool *is_changed);
void braid_requests_advance(braid_cluster *node);
void braid_requests_fini(braid_cluster *node);

// ---- leases.c

void braid_leases_see(braid_cluster *node, const braid_bus_event *entry);

/// Start counting for the view's new members.
void braid_leases_follow_view(braid_cluster *node);

/// Silence before an outage says nothing about the silent.
void braid_leases_forgive(braid_cluster *node);

/// True if it was time to renew.
bool braid_leases_renew(braid_cluster *node);
void braid_leases_give_up(braid_cluster *node);
bool braid_leases_is_trusted(const braid_cluster *node);
bool braid_leases_has_lapsed(const braid_cluster *node, uint64_t run);
bool braid_leases_is_alive(const braid_cluster *node, uint64_t run);

/// What a member has last said about a stream; zeros if nothing.
braid_lease_line braid_leases_line(const braid_cluster *node, uint64_t run, uint64_t stream);
void braid_leases_fini(braid_cluster *node);

// ---- placement.c: a home's subscriptions, and the hand-over from one view to the next

void braid_placement_begin(braid_cluster *node);
void braid_placement_advance(braid_cluster *node);
braid_record_handler braid_placement_on_placed, braid_placement_on_routing;

// ---- outbox.c: a publisher's rows

void braid_outbox_advance(braid_cluster *node);

/// Take back the rows that have not been released, to send them again by the next routes, since `gone` have gone.
void braid_outbox_recall(braid_cluster *node, braid_peer_set gone);
void braid_outbox_forget_stream(braid_cluster *node, const braid_cluster_stream *stream);

/// Whether every row up to `mark` is out of the outbox.
bool braid_outbox_has_passed(const braid_cluster *node, uint64_t mark);
void braid_outbox_trim(braid_cluster *node);
void braid_outbox_fini(braid_cluster *node);
braid_record_handler braid_outbox_on_receipt, braid_outbox_on_delivered;

// ---- region.c: an owner's boxes, and matching

void braid_region_forget_homes(braid_cluster_stream *stream, braid_peer_set homes);

/// The load of the kept boxes that overlap `region`.
void braid_region_measure(const braid_cluster_stream *stream, const braid_extent *region, braid_load *load);
braid_record_handler braid_region_on_keep, braid_region_on_forget, braid_region_on_readings;

// ---- delivery.c: a home's rows

/// Drop a publisher's parcels up to and with a ticket.
void braid_delivery_discard(braid_cluster *node, braid_peer *publisher, uint64_t ticket);
void braid_delivery_acknowledge(braid_cluster *node);
void braid_delivery_report_gap(braid_cluster *node, const braid_cluster_stream *stream, uint64_t count);
braid_record_handler braid_delivery_on_matches, braid_delivery_on_release;

// ---- survey.c: balancing

/// As leader, ask for the loads that may have changed.
void braid_survey_start(braid_cluster *node);
void braid_survey_abandon(braid_cluster_stream *stream);
braid_record_handler braid_survey_on_survey, braid_survey_on_load;
