/// A publisher's rows. They travel in shipments, which pass through these stages in the order that they were begun:
/// waiting; dispatched to the owners; released to the homes, once every owner has sent a receipt; and gone, once the
/// homes have delivered. No home delivers a row before its release, so until then it can be sent again by other routes.
#include "node.h"

#include <math.h>

enum {
    SHIPMENT_BYTES = 128 << 10,
    MOST_UNDER_WAY = 16,
    ROOM_BYTES = 4 << 20,
    ROOM_SHIPMENTS = 1024,
};

typedef enum { WAITING, DISPATCHED, RELEASED } stage;

/// The rows that one owner has forwarded to one home.
typedef struct {
    uint64_t owner, count;
    const braid_peer *home;
} share;

struct braid_shipment {
    braid_shipment *next;
    braid_cluster_stream *stream; ///< NULL if it has been dropped.
    braid_buffer rows;
    uint32_t count;
    stage stage;
    uint64_t first_mark, epoch, ticket;
    braid_peer_set awaited; ///< Owners while it is dispatched, and then homes.
    BRAID_ARRAY(share) shares;
};

static size_t point_bytes(const braid_cluster_stream *stream)
{
    return stream->declaration.attribute_count * sizeof(double);
}

static void free_shipments(braid_shipment *list)
{
    for (braid_shipment *next; list; list = next) {
        next = list->next;
        braid_buffer_fini(&list->rows);
        braid_free(list->shares.items);
        braid_free(list);
    }
}

void braid_outbox_trim(braid_cluster *node)
{
    free_shipments(node->outbox.spare);
    node->outbox.spare = NULL;
}

void braid_outbox_fini(braid_cluster *node)
{
    free_shipments(node->outbox.first);
    free_shipments(node->outbox.spare);
}

// ---- Taking rows

bool braid_cluster_has_room(const braid_cluster *node)
{
    return node->outbox.bytes < ROOM_BYTES && node->outbox.count < ROOM_SHIPMENTS && braid_leases_is_trusted(node);
}

bool braid_outbox_has_passed(const braid_cluster *node, uint64_t mark)
{
    return !node->outbox.first || node->outbox.first->first_mark > mark;
}

static bool open_shipment(braid_cluster *node, braid_cluster_stream *stream)
{
    braid_shipment *shipment = node->outbox.spare ? node->outbox.spare : BRAID_NEW(node->memory, braid_shipment, 1);
    if (!shipment)
        return false;
    node->outbox.spare = shipment->next;
    shipment->next = NULL;
    shipment->stream = stream;
    shipment->rows.memory = node->memory;
    shipment->rows.length = shipment->count = 0;
    shipment->stage = WAITING;
    shipment->first_mark = node->operations + 1;
    *(node->outbox.first ? &node->outbox.last->next : &node->outbox.first) = shipment;
    node->outbox.last = stream->open = shipment;
    node->outbox.count++;
    return true;
}

static void write_row(char *room, size_t size, braid_row_head head, const double *point, size_t attribute_count,
                      const void *bytes)
{
    memset(room + size - BRAID_WORD_BYTES, 0, BRAID_WORD_BYTES);
    memcpy(room, &head, sizeof head);
    double *coordinates = (double *)(void *)(room + sizeof head);
    for (size_t i = 0; i < attribute_count; i++)
        coordinates[i] = isnan(point[i]) ? INFINITY : point[i];
    if (head.length)
        memcpy(coordinates + attribute_count, bytes, head.length);
}

braid_status braid_cluster_publish(braid_cluster *node, braid_cluster_stream *stream, const double *point,
                                   const void *bytes, size_t length, braid_error *error)
{
    BRAID_TRY(braid_node_check_open(node, error));
    if (length > 2 * (size_t)BRAID_MAX_ROW_BYTES)
        return braid_fail(error, BRAID_ERR_LIMIT, "a row of %zu bytes is too long for the cluster", length);
    if (!stream->open && !open_shipment(node, stream))
        return braid_fail_memory(error);
    braid_shipment *shipment = stream->open;
    const size_t size = sizeof(braid_row_head) + point_bytes(stream) + braid_round_up(length, BRAID_WORD_BYTES);
    char *room = braid_buffer_room(&shipment->rows, size);
    if (!room) {
        shipment->rows.failed = false;
        return braid_fail_memory(error);
    }
    const braid_row_head head = {.place = shipment->count++, .length = (uint32_t)length};
    write_row(room, size, head, point, stream->declaration.attribute_count, bytes);
    shipment->rows.length += size;
    node->outbox.bytes += size;
    node->operations++;
    node->published++;
    if (shipment->rows.length >= SHIPMENT_BYTES)
        stream->open = NULL;
    return BRAID_OK;
}

// ---- Stages

static braid_buffer *readings_for(braid_shipment *shipment, braid_peer *owner)
{
    if (!(shipment->awaited & owner->bit)) {
        shipment->awaited |= owner->bit;
        const uint64_t words[] = {shipment->stream->id, shipment->epoch, shipment->ticket};
        braid_buffer_add(braid_channel_begin(&owner->channel, BRAID_RECORD_READINGS), words, sizeof words);
    }
    return &owner->channel.out;
}

static void route_rows(braid_cluster *node, braid_shipment *shipment)
{
    const braid_routes *routes = &shipment->stream->in_use;
    const size_t point_size = point_bytes(shipment->stream);
    braid_snapshot rows = {.next = shipment->rows.bytes, .end = shipment->rows.bytes + shipment->rows.length};
    for (const braid_row_head *row; (row = braid_row_take(&rows, point_size));) {
        const size_t region = braid_regions_owner(routes->regions, (const double *)(const void *)(row + 1));
        braid_buffer *out = readings_for(shipment, &node->peers[routes->slots[region]]);
        braid_buffer_add(out, row, (size_t)(rows.next - (const char *)row));
    }
    BRAID_EACH_BIT(slot, shipment->awaited)
        braid_channel_end(&node->peers[slot].channel);
}

static bool can_dispatch(const braid_cluster *node, const braid_shipment *shipment)
{
    const braid_cluster_stream *stream = shipment->stream;
    return node->outbox.epoch && (!stream || (stream->in_use.regions && braid_regions_count(stream->in_use.regions)));
}

static void dispatch(braid_cluster *node, braid_shipment *shipment)
{
    shipment->stage = DISPATCHED;
    shipment->epoch = node->outbox.epoch;
    shipment->ticket = node->outbox.sequence + 1;
    shipment->awaited = shipment->shares.count = 0;
    node->outbox.sequence += shipment->count;
    if (!shipment->stream)
        return;
    if (shipment->stream->open == shipment)
        shipment->stream->open = NULL;
    if (shipment->count)
        route_rows(node, shipment);
}

bool braid_outbox_on_receipt(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    const uint64_t ticket = braid_load_word(body);
    braid_shipment *shipment = node->outbox.first;
    while (shipment &&
           !(shipment->stage == DISPATCHED && shipment->ticket == ticket && shipment->awaited & sender->bit))
        shipment = shipment->stage == WAITING ? NULL : shipment->next;
    if (!shipment)
        return true;
    shipment->awaited &= ~sender->bit;
    while (braid_has_more(body)) {
        share part = {.owner = sender->channel.there, .home = braid_node_peer(node, braid_load_word(body))};
        part.count = braid_load_word(body);
        if (part.home)
            braid_node_got(node, braid_array_push(node->memory, &shipment->shares, part));
    }
    return true;
}

static void release_to(const braid_shipment *shipment, braid_peer *home)
{
    braid_buffer *out = braid_channel_begin(&home->channel, BRAID_RECORD_RELEASE);
    braid_save_word(out, shipment->stream->id);
    braid_save_word(out, shipment->ticket);
    for (size_t i = 0; i < shipment->shares.count; i++) {
        if (shipment->shares.items[i].home != home)
            continue;
        braid_save_word(out, shipment->shares.items[i].owner);
        braid_save_word(out, shipment->shares.items[i].count);
    }
    braid_channel_end(&home->channel);
}

static void release(braid_cluster *node, braid_shipment *shipment)
{
    shipment->stage = RELEASED;
    for (size_t i = 0; shipment->stream && i < shipment->shares.count; i++)
        shipment->awaited |= shipment->shares.items[i].home->bit;
    BRAID_EACH_BIT(slot, shipment->awaited)
        release_to(shipment, &node->peers[slot]);
}

bool braid_outbox_on_delivered(braid_cluster *node BRAID_UNUSED, braid_peer *sender, braid_snapshot *body)
{
    sender->delivered = braid_load_word(body);
    return true;
}

static bool is_delivered(const braid_cluster *node, const braid_shipment *shipment)
{
    if (shipment->stage != RELEASED)
        return false;
    BRAID_EACH_BIT(slot, shipment->awaited)
        if (node->peers[slot].delivered < shipment->ticket)
            return false;
    return true;
}

static void retire_first(braid_cluster *node)
{
    braid_shipment *shipment = node->outbox.first;
    node->outbox.first = shipment->next;
    node->outbox.count--;
    node->outbox.bytes -= shipment->rows.length;
    shipment->next = node->outbox.spare;
    node->outbox.spare = shipment;
}

/// Returns the first shipment that is not released, or NULL.
static const braid_shipment *move_shipments(braid_cluster *node)
{
    const braid_shipment *unreleased = NULL;
    size_t under_way = 0;
    for (braid_shipment *shipment = node->outbox.first, *next; shipment; shipment = next) {
        next = shipment->next;
        if (shipment->stage == WAITING && (under_way >= MOST_UNDER_WAY || !can_dispatch(node, shipment)))
            return unreleased ? unreleased : shipment;
        if (shipment->stage == WAITING)
            dispatch(node, shipment);
        if (shipment->stage == DISPATCHED && !shipment->awaited && !unreleased)
            release(node, shipment);
        if (shipment->stage == DISPATCHED && !unreleased)
            unreleased = shipment;
        if (shipment == node->outbox.first && is_delivered(node, shipment))
            retire_first(node);
        else
            under_way++;
    }
    return unreleased;
}

// ---- Routes

static bool is_placed_by_all(const braid_cluster *node)
{
    BRAID_EACH_BIT(slot, node->peer_set)
        if (node->peers[slot].placed != node->view.stamp)
            return false;
    return true;
}

static bool switch_routes(braid_cluster *node)
{
    for (size_t i = 0; i < node->streams.count; i++) {
        braid_cluster_stream *stream = node->streams.items[i];
        braid_regions_free(stream->in_use.regions);
        stream->in_use = stream->latest;
        stream->in_use.regions = NULL;
        if (braid_regions_copy(stream->latest.regions, &stream->in_use.regions, NULL) != BRAID_OK)
            return false;
    }
    node->outbox.epoch = node->view.epoch;
    return true;
}

void braid_outbox_advance(braid_cluster *node)
{
    if (node->outbox.epoch != node->view.epoch && is_placed_by_all(node) && !braid_node_got(node, switch_routes(node)))
        return;
    const braid_shipment *oldest = move_shipments(node);
    if (node->outbox.has_confirmed || node->outbox.epoch != node->view.epoch ||
        (oldest && oldest->stage == DISPATCHED && oldest->epoch != node->view.epoch))
        return;
    node->outbox.has_confirmed = true;
    braid_node_broadcast(node, BRAID_RECORD_ROUTING, node->view.stamp);
}

void braid_outbox_recall(braid_cluster *node, braid_peer_set gone)
{
    node->outbox.epoch = 0;
    for (braid_shipment *shipment = node->outbox.first; shipment; shipment = shipment->next) {
        shipment->awaited &= ~gone;
        if (shipment->stage == DISPATCHED)
            shipment->stage = WAITING;
    }
}

void braid_outbox_forget_stream(braid_cluster *node, const braid_cluster_stream *stream)
{
    for (braid_shipment *shipment = node->outbox.first; shipment; shipment = shipment->next)
        if (shipment->stream == stream)
            shipment->stream = NULL;
}
