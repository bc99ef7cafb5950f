// A membership's streams: what their readers here are interested in, and the rows that are published to them.
#include "inside.h"

typedef struct {
    uint64_t channel; // 0 for the queries and sinks that have this box.
    uint64_t catalog; // The last in which one of those did.
    braid_cluster_subscription *subscription;
    braid_overlay_box box;
} interest;

// What stands before a row that waits.
typedef struct {
    double point[BRAID_REGIONS_MAX_ATTRIBUTES];
    size_t length;
} row_head;

braid_membership_stream *braid_membership_find_stream(const braid_membership *membership, const char *name)
{
    for (size_t i = 0; i < membership->streams.count; i++)
        if (braid_name_equal(membership->streams.items[i]->name, name))
            return membership->streams.items[i];
    return NULL;
}

static braid_membership_stream *find_or_add_stream(braid_membership *membership, const char *name)
{
    braid_memory *memory = membership->memory;
    braid_membership_stream *stream = braid_membership_find_stream(membership, name);
    if (stream)
        return stream;
    stream = BRAID_ARENA_NEW(&membership->arena, braid_membership_stream, 1);
    if (!stream)
        return NULL;
    *stream = (braid_membership_stream){.name = braid_arena_print(&membership->arena, "%s", name),
                                        .declared.memory = memory,
                                        .arena.memory = memory,
                                        .interests.memory = memory,
                                        .waiting.memory = memory};
    return stream->name && braid_arena_push(&membership->arena, &membership->streams, stream) ? stream : NULL;
}

// ---- Interests

static uint64_t hash_interest(uint64_t channel, const braid_overlay_box *box)
{
    return channel ? braid_hash_word(0, channel) : braid_hash_bytes(0, (const char *)box, sizeof *box);
}

static bool is_same_box(const braid_overlay_box *a, const braid_overlay_box *b)
{
    for (size_t i = 0; i < BRAID_COUNT(a->extents); i++)
        if (braid_real_compare(a->extents[i].low, b->extents[i].low) ||
            braid_real_compare(a->extents[i].high, b->extents[i].high))
            return false;
    return true;
}

static interest *find_interest(const braid_membership_stream *stream, uint64_t channel, const braid_overlay_box *box)
{
    const uint64_t hash = hash_interest(channel, box);
    BRAID_DICT_EACH_MATCH(slot, &stream->interests, hash) {
        interest *found = slot->item;
        if (found->channel == channel && (channel || is_same_box(&found->box, box)))
            return found;
    }
    return NULL;
}

static void subscribe(braid_membership *membership, const braid_membership_stream *stream, interest *wanted)
{
    braid_error ignored;
    if (stream->is_linked && !wanted->subscription &&
        braid_cluster_subscribe(membership->node, stream->shared, wanted->box.extents, &wanted->subscription,
                                &ignored)) {
        wanted->subscription = NULL;
        membership->lacks_memory = true;
    }
}

static bool add_interest(braid_membership *membership, braid_membership_stream *stream, uint64_t channel,
                         const braid_overlay_box *box)
{
    interest *wanted = find_interest(stream, channel, box);
    if (!wanted) {
        wanted = BRAID_NEW(membership->memory, interest, 1);
        if (!wanted || !braid_dict_add(&stream->interests, hash_interest(channel, box), wanted)) {
            braid_free(wanted);
            return false;
        }
        *wanted = (interest){.channel = channel, .box = *box};
    }
    wanted->catalog = membership->catalogs_seen;
    subscribe(membership, stream, wanted);
    return true;
}

static void remove_interest(braid_membership *membership, braid_membership_stream *stream, interest *unwanted)
{
    if (unwanted->subscription)
        braid_cluster_unsubscribe(membership->node, unwanted->subscription);
    braid_dict_remove(&stream->interests, hash_interest(unwanted->channel, &unwanted->box), unwanted);
    braid_free(unwanted);
}

// Taking an item out of a dict may move another into its slot.
static void remove_old_interests(braid_membership *membership, braid_membership_stream *stream, bool of_channels_too)
{
    for (size_t at = 0; stream->interests.slots && at <= stream->interests.mask;) {
        interest *old = stream->interests.slots[at].item;
        if (old && (of_channels_too || (!old->channel && old->catalog != membership->catalogs_seen)))
            remove_interest(membership, stream, old);
        else
            at++;
    }
}

braid_status braid_membership_want(braid_membership *membership, const char *name, uint64_t channel,
                                   const braid_overlay_box *box, bool after_loss, braid_error *error)
{
    pthread_mutex_lock(&membership->lock);
    braid_membership_stream *stream = find_or_add_stream(membership, name);
    const bool is_added = stream && add_interest(membership, stream, channel, box);
    membership->owes_gap |= after_loss;
    braid_membership_unlock_and_step(membership);
    return is_added ? BRAID_OK : braid_fail_memory(error);
}

void braid_membership_unwant(braid_membership *membership, const char *name, uint64_t channel)
{
    if (!membership)
        return;
    pthread_mutex_lock(&membership->lock);
    braid_membership_stream *stream = braid_membership_find_stream(membership, name);
    interest *unwanted = stream ? find_interest(stream, channel, NULL) : NULL;
    if (unwanted)
        remove_interest(membership, stream, unwanted);
    braid_membership_unlock_and_step(membership);
}

// ---- As the cluster has them

void *braid_membership_note_declared(void *user, braid_cluster_stream *shared,
                                     const braid_cluster_declaration *declaration)
{
    braid_membership *membership = user;
    braid_membership_stream *stream = find_or_add_stream(membership, declaration->name);
    membership->edition += membership->has_joined;
    if (!stream)
        return NULL;
    stream->declared.length = 0;
    stream->declared.failed = false;
    braid_buffer_add_string(&stream->declared, declaration->text);
    stream->shared = shared;
    stream->attribute_count = declaration->attribute_count;
    return stream;
}

void braid_membership_note_dropped(void *user, void *context)
{
    braid_membership *membership = user;
    braid_membership_stream *stream = context;
    membership->edition += membership->has_joined;
    if (!stream)
        return;
    stream->shared = NULL;
    stream->is_linked = false;
    BRAID_DICT_EACH(slot, &stream->interests)
        ((interest *)slot->item)->subscription = NULL;
}

static void publish_waiting(braid_membership *membership, braid_membership_stream *stream)
{
    braid_error error;
    row_head head;
    for (size_t at = 0; at < stream->waiting.length; at += sizeof head + head.length) {
        memcpy(&head, stream->waiting.bytes + at, sizeof head);
        if (braid_cluster_publish(membership->node, stream->shared, head.point,
                                  stream->waiting.bytes + at + sizeof head, head.length, &error) != BRAID_OK)
            braid_log_failure(membership->host.log, "cluster: a row was lost", &error);
    }
    braid_buffer_fini(&stream->waiting);
    stream->waiting = (braid_buffer){.memory = membership->memory};
}

static bool agrees(braid_membership_stream *stream)
{
    return stream->shared && stream->local.source && stream->attribute_count == stream->local.attributes.count &&
           braid_overlay_spellings_agree(braid_buffer_string(&stream->declared), stream->local.declaration);
}

void braid_membership_link_streams(braid_membership *membership)
{
    const bool lacked_memory = membership->lacks_memory;
    membership->lacks_memory = false;
    for (size_t i = 0; i < membership->streams.count; i++) {
        braid_membership_stream *stream = membership->streams.items[i];
        if (stream->is_linked ? !lacked_memory : !agrees(stream))
            continue;
        membership->owes_gap |= stream->was_linked && stream->interests.count;
        stream->is_linked = stream->was_linked = true;
        BRAID_DICT_EACH(slot, &stream->interests)
            subscribe(membership, stream, slot->item);
        publish_waiting(membership, stream);
    }
}

static bool may_be_linked(const braid_membership *membership, const braid_membership_stream *stream)
{
    return stream->local.source && !stream->is_linked && (!membership->has_joined || stream->is_proposed);
}

bool braid_membership_is_up_to_date(const braid_membership *membership)
{
    for (size_t i = 0; i < membership->streams.count; i++)
        if (may_be_linked(membership, membership->streams.items[i]))
            return false;
    return !membership->lacks_memory;
}

bool braid_membership_has_handed_over(const braid_membership *membership)
{
    for (size_t i = 0; i < membership->streams.count; i++) {
        const braid_membership_stream *stream = membership->streams.items[i];
        if (may_be_linked(membership, stream) && (stream->interests.count || stream->waiting.length))
            return false;
    }
    return !membership->lacks_memory;
}

// ---- As the catalog has them

static void forget_local(braid_membership *membership, braid_membership_stream *stream)
{
    remove_old_interests(membership, stream, true);
    braid_arena_rewind(&stream->arena, (braid_arena_mark){0});
    stream->local = (braid_overlay){0};
    stream->is_linked = stream->was_linked = false;
    stream->waiting.length = 0;
    stream->edition++;
}

static bool take_stream(braid_membership *membership, const braid_overlay *overlay)
{
    braid_membership_stream *stream = find_or_add_stream(membership, overlay->name);
    if (!stream)
        return false;
    braid_overlay *local = &stream->local;
    if (!local->source && (!(local->declaration = braid_arena_print(&stream->arena, "%s", overlay->declaration)) ||
                           !braid_schema_keep(&stream->arena, overlay->schema, &local->schema)))
        return false;
    local->attributes = overlay->attributes;
    local->source = overlay->source;
    for (size_t i = 0; i < overlay->boxes.count; i++)
        if (!add_interest(membership, stream, 0, &overlay->boxes.items[i]))
            return false;
    remove_old_interests(membership, stream, false);
    return true;
}

static bool is_listed(const braid_membership_stream *stream, const braid_overlays *overlays)
{
    for (size_t i = 0; i < overlays->count; i++)
        if (strcmp(overlays->items[i].declaration, stream->local.declaration) == 0)
            return true;
    return false;
}

bool braid_membership_take_streams(braid_membership *membership, const braid_overlays *overlays)
{
    bool is_whole = true;
    membership->catalogs_seen++;
    for (size_t i = 0; i < membership->streams.count; i++)
        if (membership->streams.items[i]->local.source && !is_listed(membership->streams.items[i], overlays))
            forget_local(membership, membership->streams.items[i]);
    for (size_t i = 0; i < overlays->count; i++)
        is_whole &= take_stream(membership, &overlays->items[i]);
    braid_membership_link_streams(membership);
    return is_whole;
}

void braid_membership_free_streams(braid_membership *membership)
{
    for (size_t i = 0; i < membership->streams.count; i++) {
        braid_membership_stream *stream = membership->streams.items[i];
        BRAID_DICT_EACH(slot, &stream->interests)
            braid_free(slot->item);
        braid_dict_fini(&stream->interests);
        braid_buffer_fini(&stream->declared);
        braid_buffer_fini(&stream->waiting);
        braid_arena_fini(&stream->arena);
    }
}

// ---- Publishing

static void locate(const braid_overlay *overlay, const braid_value *row, double *point)
{
    for (size_t i = 0; i < overlay->attributes.count; i++) {
        const size_t column = overlay->attributes.columns[i];
        const bool is_real = overlay->schema.fields[column].type == BRAID_TYPE_DOUBLE;
        point[i] = row[column].is_null ? NAN : is_real ? row[column].real : (double)row[column].integer;
    }
}

static braid_status publish_row(braid_membership *membership, braid_membership_stream *stream, const braid_value *row,
                                braid_error *error)
{
    const braid_schema schema = stream->local.schema;
    braid_buffer *bytes = &membership->row;
    row_head head = {0};
    bytes->length = 0;
    bytes->failed = false;
    for (size_t i = 0; i < schema.count; i++)
        braid_save_value(bytes, schema.fields[i].type, row[i]);
    locate(&stream->local, row, head.point);
    head.length = bytes->length;
    if (bytes->failed || (!stream->is_linked && !braid_buffer_room(&stream->waiting, sizeof head + head.length)))
        return braid_fail_memory(error);
    if (stream->is_linked)
        return braid_cluster_publish(membership->node, stream->shared, head.point, bytes->bytes, head.length, error);
    braid_buffer_add(&stream->waiting, &head, sizeof head);
    braid_buffer_add(&stream->waiting, bytes->bytes, head.length);
    return BRAID_OK;
}

braid_status braid_membership_publish(braid_membership *membership, const char *name, const braid_value *rows,
                                      size_t count, braid_error *error)
{
    braid_status status = BRAID_OK;
    pthread_mutex_lock(&membership->lock);
    braid_membership_stream *stream = braid_membership_find_stream(membership, name);
    if (!stream || !(stream->is_linked || may_be_linked(membership, stream)))
        status = braid_fail_undeclared(name, error);
    for (size_t i = 0; stream && status == BRAID_OK && i < count; i++)
        status = publish_row(membership, stream, rows + i * stream->local.schema.count, error);
    braid_membership_unlock_and_step(membership);
    return status;
}

bool braid_membership_has_room(braid_membership *membership)
{
    pthread_mutex_lock(&membership->lock);
    const bool has_room = braid_membership_is_up_to_date(membership) && braid_cluster_has_room(membership->node);
    membership->is_room_awaited |= !has_room;
    pthread_mutex_unlock(&membership->lock);
    return has_room;
}
