// A member's streams: what their readers here are interested in, and the rows that are published to them.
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

braid_member_stream *braid_member_find_stream(const braid_member *member, const char *name)
{
    for (size_t i = 0; i < member->streams.count; i++)
        if (braid_name_equal(member->streams.items[i]->name, name))
            return member->streams.items[i];
    return NULL;
}

static braid_member_stream *find_or_add_stream(braid_member *member, const char *name)
{
    braid_memory *memory = member->memory;
    braid_member_stream *stream = braid_member_find_stream(member, name);
    if (stream)
        return stream;
    stream = BRAID_ARENA_NEW(&member->arena, braid_member_stream, 1);
    if (!stream)
        return NULL;
    *stream = (braid_member_stream){.name = braid_arena_print(&member->arena, "%s", name),
                                    .declared.memory = memory,
                                    .arena.memory = memory,
                                    .interests.memory = memory,
                                    .waiting.memory = memory};
    return stream->name && braid_arena_push(&member->arena, &member->streams, stream) ? stream : NULL;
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

static interest *find_interest(const braid_member_stream *stream, uint64_t channel, const braid_overlay_box *box)
{
    const uint64_t hash = hash_interest(channel, box);
    BRAID_MAP_EACH_MATCH(slot, &stream->interests, hash) {
        interest *found = slot->item;
        if (found->channel == channel && (channel || is_same_box(&found->box, box)))
            return found;
    }
    return NULL;
}

static void subscribe(braid_member *member, const braid_member_stream *stream, interest *wanted)
{
    braid_error ignored;
    if (stream->is_linked && !wanted->subscription &&
        braid_cluster_subscribe(member->node, stream->shared, wanted->box.extents, &wanted->subscription, &ignored)) {
        wanted->subscription = NULL;
        member->lacks_memory = true;
    }
}

static bool add_interest(braid_member *member, braid_member_stream *stream, uint64_t channel,
                         const braid_overlay_box *box)
{
    interest *wanted = find_interest(stream, channel, box);
    if (!wanted) {
        wanted = BRAID_NEW(member->memory, interest, 1);
        if (!wanted || !braid_map_add(&stream->interests, hash_interest(channel, box), wanted)) {
            braid_free(wanted);
            return false;
        }
        *wanted = (interest){.channel = channel, .box = *box};
    }
    wanted->catalog = member->catalogs_seen;
    subscribe(member, stream, wanted);
    return true;
}

static void remove_interest(braid_member *member, braid_member_stream *stream, interest *unwanted)
{
    if (unwanted->subscription)
        braid_cluster_unsubscribe(member->node, unwanted->subscription);
    braid_map_remove(&stream->interests, hash_interest(unwanted->channel, &unwanted->box), unwanted);
    braid_free(unwanted);
}

// Taking an item out of a map may move another into its slot.
static void remove_old_interests(braid_member *member, braid_member_stream *stream, bool of_channels_too)
{
    for (size_t at = 0; stream->interests.slots && at <= stream->interests.mask;) {
        interest *old = stream->interests.slots[at].item;
        if (old && (of_channels_too || (!old->channel && old->catalog != member->catalogs_seen)))
            remove_interest(member, stream, old);
        else
            at++;
    }
}

braid_status braid_member_want(braid_member *member, const char *name, uint64_t channel, const braid_overlay_box *box,
                               bool after_loss, braid_error *error)
{
    pthread_mutex_lock(&member->lock);
    braid_member_stream *stream = find_or_add_stream(member, name);
    const bool is_added = stream && add_interest(member, stream, channel, box);
    member->owes_gap |= after_loss;
    braid_member_unlock_and_step(member);
    return is_added ? BRAID_OK : braid_fail_memory(error);
}

void braid_member_unwant(braid_member *member, const char *name, uint64_t channel)
{
    if (!member)
        return;
    pthread_mutex_lock(&member->lock);
    braid_member_stream *stream = braid_member_find_stream(member, name);
    interest *unwanted = stream ? find_interest(stream, channel, NULL) : NULL;
    if (unwanted)
        remove_interest(member, stream, unwanted);
    braid_member_unlock_and_step(member);
}

// ---- As the cluster has them

void *braid_member_note_declared(void *user, braid_cluster_stream *shared, const braid_cluster_declaration *declaration)
{
    braid_member *member = user;
    braid_member_stream *stream = find_or_add_stream(member, declaration->name);
    member->edition += member->has_joined;
    if (!stream)
        return NULL;
    stream->declared.length = 0;
    stream->declared.failed = false;
    braid_buffer_add_string(&stream->declared, declaration->text);
    stream->shared = shared;
    stream->attribute_count = declaration->attribute_count;
    return stream;
}

void braid_member_note_dropped(void *user, void *context)
{
    braid_member *member = user;
    braid_member_stream *stream = context;
    member->edition += member->has_joined;
    if (!stream)
        return;
    stream->shared = NULL;
    stream->is_linked = false;
    BRAID_MAP_EACH(slot, &stream->interests)
        ((interest *)slot->item)->subscription = NULL;
}

static void publish_waiting(braid_member *member, braid_member_stream *stream)
{
    braid_error error;
    row_head head;
    for (size_t at = 0; at < stream->waiting.length; at += sizeof head + head.length) {
        memcpy(&head, stream->waiting.bytes + at, sizeof head);
        if (braid_cluster_publish(member->node, stream->shared, head.point, stream->waiting.bytes + at + sizeof head,
                                  head.length, &error) != BRAID_OK)
            braid_log_failure(member->host.log, "cluster: a row was lost", &error);
    }
    braid_buffer_fini(&stream->waiting);
    stream->waiting = (braid_buffer){.memory = member->memory};
}

static bool agrees(braid_member_stream *stream)
{
    return stream->shared && stream->local.source && stream->attribute_count == stream->local.attributes.count &&
           braid_overlay_spellings_agree(braid_buffer_string(&stream->declared), stream->local.declaration);
}

void braid_member_link_streams(braid_member *member)
{
    const bool lacked_memory = member->lacks_memory;
    member->lacks_memory = false;
    for (size_t i = 0; i < member->streams.count; i++) {
        braid_member_stream *stream = member->streams.items[i];
        if (stream->is_linked ? !lacked_memory : !agrees(stream))
            continue;
        member->owes_gap |= stream->was_linked && stream->interests.count;
        stream->is_linked = stream->was_linked = true;
        BRAID_MAP_EACH(slot, &stream->interests)
            subscribe(member, stream, slot->item);
        publish_waiting(member, stream);
    }
}

static bool may_be_linked(const braid_member *member, const braid_member_stream *stream)
{
    return stream->local.source && !stream->is_linked && (!member->has_joined || stream->is_proposed);
}

bool braid_member_is_up_to_date(const braid_member *member)
{
    for (size_t i = 0; i < member->streams.count; i++)
        if (may_be_linked(member, member->streams.items[i]))
            return false;
    return !member->lacks_memory;
}

bool braid_member_has_handed_over(const braid_member *member)
{
    for (size_t i = 0; i < member->streams.count; i++) {
        const braid_member_stream *stream = member->streams.items[i];
        if (may_be_linked(member, stream) && (stream->interests.count || stream->waiting.length))
            return false;
    }
    return !member->lacks_memory;
}

// ---- As the catalog has them

static void forget_local(braid_member *member, braid_member_stream *stream)
{
    remove_old_interests(member, stream, true);
    braid_arena_rewind(&stream->arena, (braid_arena_mark){0});
    stream->local = (braid_overlay){0};
    stream->is_linked = stream->was_linked = false;
    stream->waiting.length = 0;
    stream->edition++;
}

static bool take_stream(braid_member *member, const braid_overlay *overlay)
{
    braid_member_stream *stream = find_or_add_stream(member, overlay->name);
    if (!stream)
        return false;
    braid_overlay *local = &stream->local;
    if (!local->source && (!(local->declaration = braid_arena_print(&stream->arena, "%s", overlay->declaration)) ||
                           !braid_schema_keep(&stream->arena, overlay->schema, &local->schema)))
        return false;
    local->attributes = overlay->attributes;
    local->source = overlay->source;
    for (size_t i = 0; i < overlay->boxes.count; i++)
        if (!add_interest(member, stream, 0, &overlay->boxes.items[i]))
            return false;
    remove_old_interests(member, stream, false);
    return true;
}

static bool is_listed(const braid_member_stream *stream, const braid_overlays *overlays)
{
    for (size_t i = 0; i < overlays->count; i++)
        if (strcmp(overlays->items[i].declaration, stream->local.declaration) == 0)
            return true;
    return false;
}

bool braid_member_take_streams(braid_member *member, const braid_overlays *overlays)
{
    bool is_whole = true;
    member->catalogs_seen++;
    for (size_t i = 0; i < member->streams.count; i++)
        if (member->streams.items[i]->local.source && !is_listed(member->streams.items[i], overlays))
            forget_local(member, member->streams.items[i]);
    for (size_t i = 0; i < overlays->count; i++)
        is_whole &= take_stream(member, &overlays->items[i]);
    braid_member_link_streams(member);
    return is_whole;
}

void braid_member_free_streams(braid_member *member)
{
    for (size_t i = 0; i < member->streams.count; i++) {
        braid_member_stream *stream = member->streams.items[i];
        BRAID_MAP_EACH(slot, &stream->interests)
            braid_free(slot->item);
        braid_map_fini(&stream->interests);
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

static braid_status publish_row(braid_member *member, braid_member_stream *stream, const braid_value *row,
                                braid_error *error)
{
    const braid_schema schema = stream->local.schema;
    braid_buffer *bytes = &member->row;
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
        return braid_cluster_publish(member->node, stream->shared, head.point, bytes->bytes, head.length, error);
    braid_buffer_add(&stream->waiting, &head, sizeof head);
    braid_buffer_add(&stream->waiting, bytes->bytes, head.length);
    return BRAID_OK;
}

braid_status braid_member_publish(braid_member *member, const char *name, const braid_value *rows, size_t count,
                                  braid_error *error)
{
    braid_status status = BRAID_OK;
    pthread_mutex_lock(&member->lock);
    braid_member_stream *stream = braid_member_find_stream(member, name);
    if (!stream || !(stream->is_linked || may_be_linked(member, stream)))
        status = braid_fail_undeclared(name, error);
    for (size_t i = 0; stream && status == BRAID_OK && i < count; i++)
        status = publish_row(member, stream, rows + i * stream->local.schema.count, error);
    braid_member_unlock_and_step(member);
    return status;
}

bool braid_member_has_room(braid_member *member)
{
    pthread_mutex_lock(&member->lock);
    const bool has_room = braid_member_is_up_to_date(member) && braid_cluster_has_room(member->node);
    member->is_room_awaited |= !has_room;
    pthread_mutex_unlock(&member->lock);
    return has_room;
}
