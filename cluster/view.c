#include "view.h"

void braid_view_fini(braid_view *view)
{
    for (size_t i = 0; i < view->streams.count; i++)
        braid_regions_free(view->streams.items[i].regions);
    braid_free(view->streams.items);
    braid_free(view->bytes);
    *view = (braid_view){0};
}

const braid_cluster_member *braid_view_member_named(const braid_view *view, const char *name)
{
    for (size_t i = 0; i < view->member_count; i++)
        if (strcmp(view->members[i].name, name) == 0)
            return &view->members[i];
    return NULL;
}

const braid_cluster_member *braid_view_member(const braid_view *view, uint64_t incarnation)
{
    for (size_t i = 0; i < view->member_count; i++)
        if (view->members[i].incarnation == incarnation)
            return &view->members[i];
    return NULL;
}

const braid_view_stream *braid_view_stream_named(const braid_view *view, const char *name)
{
    for (size_t i = 0; i < view->streams.count; i++)
        if (braid_name_equal(view->streams.items[i].declaration.name, name))
            return &view->streams.items[i];
    return NULL;
}

bool braid_declarations_agree(const braid_cluster_declaration *a, const braid_cluster_declaration *b)
{
    return strcmp(a->text, b->text) == 0 && a->attribute_count == b->attribute_count && a->balancer == b->balancer;
}

char *braid_declaration_copy(braid_memory *memory, const braid_cluster_declaration *from, braid_cluster_declaration *to)
{
    const size_t name_size = strlen(from->name) + 1, text_size = strlen(from->text) + 1;
    char *strings = braid_allocate_raw(memory, name_size + text_size);
    if (!strings)
        return NULL;
    *to = *from;
    to->name = memcpy(strings, from->name, name_size);
    to->text = memcpy(strings + name_size, from->text, text_size);
    return strings;
}

// ---- Changes

void braid_view_remove_member(braid_view *view, const braid_cluster_member *member)
{
    const size_t at = (size_t)(member - view->members);
    memmove(&view->members[at], member + 1, (--view->member_count - at) * sizeof *member);
}

braid_status braid_view_add_stream(braid_memory *memory, braid_view *view, uint64_t id,
                                   const braid_cluster_declaration *declaration)
{
    braid_view_stream stream = {.id = id, .declaration = *declaration};
    if (!braid_array_reserve(memory, &view->streams, view->streams.count + 1))
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_regions_new(memory, declaration->attribute_count, &stream.regions, NULL));
    view->streams.items[view->streams.count++] = stream;
    return BRAID_OK;
}

void braid_view_remove_stream(braid_view *view, const braid_view_stream *stream)
{
    const size_t at = (size_t)(stream - view->streams.items);
    braid_regions_free(stream->regions);
    memmove(&view->streams.items[at], stream + 1, (--view->streams.count - at) * sizeof *stream);
}

/// A region whose owner should have none, or BRAID_REGIONS_NOBODY.
static size_t find_orphan(const braid_view *view, const braid_regions *regions)
{
    for (size_t i = 0; i < braid_regions_count(regions); i++) {
        const braid_cluster_member *owner = braid_view_member_named(view, braid_regions_name(regions, i));
        if (!owner || owner->is_leaving)
            return i;
    }
    return BRAID_REGIONS_NOBODY;
}

static braid_status share_out(const braid_view *view, braid_regions *regions)
{
    for (size_t orphan; (orphan = find_orphan(view, regions)) != BRAID_REGIONS_NOBODY;)
        braid_regions_remove(regions, orphan);
    for (const braid_cluster_member *member = view->members; member < view->members + view->member_count; member++)
        if (!member->is_leaving && braid_regions_find(regions, member->name) == BRAID_REGIONS_NOBODY)
            BRAID_TRY(braid_regions_add(regions, member->name, NULL, NULL));
    return BRAID_OK;
}

braid_status braid_view_share_out(braid_view *view)
{
    for (size_t i = 0; i < view->streams.count; i++)
        BRAID_TRY(share_out(view, view->streams.items[i].regions));
    return BRAID_OK;
}

// ---- Bytes

static void put_member(braid_buffer *out, const braid_cluster_member *member)
{
    braid_string_put(out, member->name);
    braid_save_word(out, member->identity);
    braid_save_word(out, member->run);
    braid_save_word(out, member->incarnation);
    braid_save_word(out, member->since);
    braid_save_word(out, member->is_leaving);
}

static void put_stream(braid_buffer *out, const braid_view_stream *stream)
{
    braid_save_word(out, stream->id);
    braid_string_put(out, stream->declaration.name);
    braid_string_put(out, stream->declaration.text);
    braid_save_word(out, stream->declaration.balancer);
    const size_t start = braid_blob_begin(out);
    braid_regions_encode(stream->regions, out);
    braid_blob_end(out, start);
}

bool braid_view_encode(const braid_view *view, braid_buffer *out)
{
    braid_seal_begin(out, BRAID_SEALED_VIEW);
    braid_save_word(out, view->lineage);
    braid_save_word(out, view->epoch);
    braid_save_word(out, view->stamp);
    braid_save_word(out, view->breaks);
    braid_save_word(out, view->member_count);
    for (size_t i = 0; i < view->member_count; i++)
        put_member(out, &view->members[i]);
    for (size_t i = 0; i < view->streams.count; i++)
        put_stream(out, &view->streams.items[i]);
    return braid_seal_end(out);
}

static braid_status take_member(braid_snapshot *in, braid_view *view)
{
    braid_cluster_member member = {.name = braid_string_take(in)};
    member.identity = braid_load_word(in);
    member.run = braid_load_word(in);
    member.incarnation = braid_load_word(in);
    member.since = braid_load_word(in);
    member.is_leaving = braid_load_word(in) != 0;
    if (in->damaged || view->member_count == BRAID_CLUSTER_MAX_NODES || !*member.name ||
        strlen(member.name) > BRAID_REGIONS_MAX_NAME_BYTES || braid_view_member_named(view, member.name) ||
        braid_view_member(view, member.incarnation))
        return BRAID_ERR_DATA;
    view->members[view->member_count++] = member;
    return BRAID_OK;
}

static size_t count_owners(const braid_view *view)
{
    size_t count = 0;
    for (size_t i = 0; i < view->member_count; i++)
        count += !view->members[i].is_leaving;
    return count;
}

static braid_status take_stream(braid_memory *memory, braid_snapshot *in, braid_view *view)
{
    braid_view_stream stream = {.id = braid_load_word(in)};
    stream.declaration.name = braid_string_take(in);
    stream.declaration.text = braid_string_take(in);
    const uint64_t balancer = braid_load_word(in);
    const braid_snapshot map = braid_blob_take(in);
    if (in->damaged || balancer > BRAID_BALANCE_EQUAL)
        return BRAID_ERR_DATA;
    if (!braid_array_reserve(memory, &view->streams, view->streams.count + 1))
        return BRAID_ERR_NO_MEMORY;
    const braid_status status =
        braid_regions_decode(memory, map.next, (size_t)(map.end - map.next), &stream.regions, NULL);
    if (status != BRAID_OK)
        return status == BRAID_ERR_NO_MEMORY ? status : BRAID_ERR_DATA;
    stream.declaration.balancer = (braid_balancer)balancer;
    stream.declaration.attribute_count = braid_regions_attribute_count(stream.regions);
    view->streams.items[view->streams.count++] = stream;
    const bool is_shared_out = braid_regions_count(stream.regions) == count_owners(view) &&
                               find_orphan(view, stream.regions) == BRAID_REGIONS_NOBODY;
    return is_shared_out ? BRAID_OK : BRAID_ERR_DATA;
}

static braid_status take_view(braid_memory *memory, braid_view *view)
{
    braid_snapshot in;
    const braid_seal seal = braid_seal_open(view->bytes, view->length, BRAID_SEALED_VIEW, &in);
    if (seal != BRAID_SEAL_WHOLE)
        return seal == BRAID_SEAL_BROKEN ? BRAID_ERR_DATA : BRAID_ERR_INVALID;
    view->lineage = braid_load_word(&in);
    view->epoch = braid_load_word(&in);
    view->stamp = braid_load_word(&in);
    view->breaks = braid_load_word(&in);
    for (uint64_t left = braid_load_word(&in); left; left--)
        BRAID_TRY(take_member(&in, view));
    while (braid_has_more(&in))
        BRAID_TRY(take_stream(memory, &in, view));
    return in.damaged || !view->stamp ? BRAID_ERR_DATA : BRAID_OK;
}

braid_status braid_view_decode(braid_memory *memory, const char *bytes, size_t length, braid_view *view)
{
    *view = (braid_view){0};
    if (!length)
        return BRAID_ERR_DATA;
    view->bytes = braid_allocate_raw(memory, length);
    if (!view->bytes)
        return BRAID_ERR_NO_MEMORY;
    view->length = length;
    memcpy(view->bytes, bytes, length);
    const braid_status status = take_view(memory, view);
    if (status != BRAID_OK)
        braid_view_fini(view);
    return status;
}
