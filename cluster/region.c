/// An owner's part: it keeps the boxes that homes give it, and forwards each reading once to each home that wants it.
/// It does not look at its region for that, since publishers and homes see to it that the right boxes are here.
#include "node.h"

#include <math.h>

struct braid_kept_box {
    braid_box_entry *entry;
    const braid_peer *home;
    uint64_t id;
    size_t at; ///< In its stream's array.
    braid_extent box[];
};

static uint64_t hash_of(const braid_peer *home, uint64_t id)
{
    return braid_hash_word(home->bit, id);
}

static braid_box_entry *add_to_index(braid_cluster_stream *stream, const braid_extent *box, braid_peer *home)
{
    braid_range ranges[BRAID_REGIONS_MAX_ATTRIBUTES];
    size_t count = 0;
    for (uint32_t i = 0; i < stream->declaration.attribute_count; i++) {
        const braid_range range = {.attribute = i,
                                   .type = BRAID_TYPE_DOUBLE,
                                   .low = box[i].low == -INFINITY ? braid_null() : braid_real(box[i].low),
                                   .high = box[i].high == INFINITY ? braid_null() : braid_real(box[i].high)};
        if (!range.low.is_null || !range.high.is_null)
            ranges[count++] = range;
    }
    return braid_box_index_add(stream->index, (braid_range_box){ranges, count}, home);
}

static bool keep(braid_cluster *node, braid_cluster_stream *stream, braid_peer *home, uint64_t id, const void *box)
{
    const size_t size = stream->declaration.attribute_count * sizeof(braid_extent), count = stream->kept.count;
    if (!braid_array_reserve(node->memory, &stream->kept, count + 1) ||
        !braid_array_reserve(node->memory, &node->found, count + 1))
        return false;
    braid_kept_box *kept = braid_allocate_raw(node->memory, sizeof *kept + size);
    if (!kept)
        return false;
    *kept = (braid_kept_box){.entry = add_to_index(stream, box, home), .home = home, .id = id, .at = count};
    memcpy(kept->box, box, size);
    if (!kept->entry || !braid_dict_add(&stream->kept_by_id, hash_of(home, id), kept)) {
        if (kept->entry)
            braid_box_index_remove(stream->index, kept->entry);
        braid_free(kept);
        return false;
    }
    stream->kept.items[stream->kept.count++] = kept;
    stream->changes++;
    return true;
}

static void forget(braid_cluster_stream *stream, braid_kept_box *kept)
{
    braid_kept_box *last = stream->kept.items[--stream->kept.count];
    last->at = kept->at;
    stream->kept.items[last->at] = last;
    braid_dict_remove(&stream->kept_by_id, hash_of(kept->home, kept->id), kept);
    braid_box_index_remove(stream->index, kept->entry);
    braid_free(kept);
    stream->changes++;
}

bool braid_region_on_keep(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    braid_cluster_stream *stream = braid_node_stream(node, braid_load_word(body));
    const uint64_t id = braid_load_word(body);
    const char *box =
        stream ? braid_take_bytes(body, stream->declaration.attribute_count * sizeof(braid_extent)) : NULL;
    return !box || braid_node_got(node, keep(node, stream, sender, id, box));
}

bool braid_region_on_forget(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    braid_cluster_stream *stream = braid_node_stream(node, braid_load_word(body));
    const uint64_t id = braid_load_word(body), hash = hash_of(sender, id);
    if (!stream)
        return true;
    BRAID_DICT_EACH_MATCH(slot, &stream->kept_by_id, hash) {
        braid_kept_box *kept = slot->item;
        if (kept->home == sender && kept->id == id) {
            forget(stream, kept);
            break;
        }
    }
    return true;
}

void braid_region_forget_homes(braid_cluster_stream *stream, braid_peer_set homes)
{
    for (size_t i = stream->kept.count; i--;)
        if (stream->kept.items[i]->home->bit & homes)
            forget(stream, stream->kept.items[i]);
}

void braid_region_measure(const braid_cluster_stream *stream, const braid_extent *region, braid_load *load)
{
    braid_load_init(load, stream->declaration.attribute_count);
    for (size_t i = 0; i < stream->kept.count; i++)
        if (braid_extents_overlap(stream->kept.items[i]->box, region, stream->declaration.attribute_count))
            braid_load_add(load, stream->kept.items[i]->box);
}

// ---- Readings

typedef struct {
    uint64_t publisher, ticket;
    braid_peer_set homes;
    uint64_t counts[BRAID_CLUSTER_MAX_NODES];
} forwarding;

static braid_peer_set match(const braid_cluster *node, const braid_cluster_stream *stream, const double *point)
{
    braid_value values[BRAID_REGIONS_MAX_ATTRIBUTES];
    for (size_t i = 0; i < stream->declaration.attribute_count; i++)
        values[i] = braid_real(point[i]);
    braid_peer_set homes = 0;
    for (size_t i = braid_box_index_stab(stream->index, values, node->found.items); i--;)
        homes |= ((const braid_peer *)node->found.items[i])->bit;
    return homes;
}

static braid_buffer *matches_for(forwarding *batch, braid_peer *home)
{
    if (!(batch->homes & home->bit)) {
        batch->homes |= home->bit;
        const uint64_t words[] = {batch->publisher, batch->ticket};
        braid_buffer_add(braid_channel_begin(&home->channel, BRAID_RECORD_MATCHES), words, sizeof words);
    }
    return &home->channel.out;
}

static void forward_rows(braid_cluster *node, braid_cluster_stream *stream, forwarding *batch, braid_snapshot *rows)
{
    const size_t attribute_count = stream->declaration.attribute_count;
    for (const braid_row_head *row; (row = braid_row_take(rows, attribute_count * sizeof(double)));) {
        const double *point = (const double *)(const void *)(row + 1);
        const char *bytes = (const char *)(point + attribute_count);
        stream->readings++;
        BRAID_EACH_BIT(slot, stream->kept.count ? match(node, stream, point) : 0) {
            braid_buffer *out = matches_for(batch, &node->peers[slot]);
            braid_buffer_add(out, row, sizeof *row);
            braid_buffer_add(out, bytes, (size_t)(rows->next - bytes));
            batch->counts[slot]++;
        }
    }
    BRAID_EACH_BIT(slot, batch->homes)
        braid_channel_end(&node->peers[slot].channel);
}

static void send_receipt(const braid_cluster *node, const forwarding *batch, braid_peer *publisher)
{
    braid_buffer *out = braid_channel_begin(&publisher->channel, BRAID_RECORD_RECEIPT);
    braid_save_word(out, batch->ticket);
    BRAID_EACH_BIT(slot, batch->homes) {
        braid_save_word(out, node->peers[slot].channel.there);
        braid_save_word(out, batch->counts[slot]);
    }
    braid_channel_end(&publisher->channel);
}

bool braid_region_on_readings(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    braid_cluster_stream *stream = braid_node_stream(node, braid_load_word(body));
    const uint64_t epoch = braid_load_word(body);
    forwarding batch = {.publisher = sender->channel.there, .ticket = braid_load_word(body)};
    body->damaged |= epoch > node->view.epoch;
    if (stream)
        forward_rows(node, stream, &batch, body);
    send_receipt(node, &batch, sender);
    return true;
}
