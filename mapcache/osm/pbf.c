// The PBF format: blobs of protocol buffers. Every length and index is checked, so damage is an error and no crash.
#include "osm.h"

#include <endian.h>

enum { LARGEST_HEADER_BYTES = 64 << 10, LARGEST_BLOB_BYTES = 32 << 20 };

// The numbers of the fields that are read, by message.
enum { HEADER_TYPE = 1, HEADER_BLOB_SIZE = 3 };
enum { BLOB_RAW = 1, BLOB_RAW_SIZE, BLOB_ZLIB };
enum { FILE_REQUIRED_FEATURE = 4 };
enum { BLOCK_STRINGS = 1, BLOCK_GROUP, BLOCK_GRANULARITY = 17, BLOCK_LATITUDE_OFFSET = 19, BLOCK_LONGITUDE_OFFSET };
enum { GROUP_NODE = 1, GROUP_DENSE_NODES, GROUP_WAY };
enum { ID = 1, KEYS, VALUES, LATITUDE = 8, LONGITUDE, DENSE_TAGS, WAY_NODES = 8, MOST_FIELDS = 21 };

typedef struct {
    uint64_t number, value;
    braid_scan bytes; // Of a string, a message or a packed list.
} field;

// The last occurrence of each field of a message.
typedef struct {
    field fields[MOST_FIELDS];
} message;

// Reading past the end of anything sets `is_damaged` and gives zeros.
typedef struct {
    braid_osm_pass *pass;
    braid_memory *memory;
    braid_buffer header, blob, unpacked;
    BRAID_ARRAY(braid_value) strings;
    int64_t granularity, latitude_offset, longitude_offset;
    bool is_damaged;
} reader;

// ---- Protocol buffers -----------------------------------------------------------------------------------------------

static bool has_more(const reader *r, const braid_scan *in)
{
    return in->next != in->end && !r->is_damaged;
}

static uint64_t take_number(reader *r, braid_scan *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->next != in->end; shift += 7) {
        const unsigned char byte = (unsigned char)*in->next++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    r->is_damaged = true;
    return 0;
}

// Unsigned, so that a sum of them wraps.
static uint64_t unfold_sign(uint64_t folded)
{
    return folded >> 1 ^ -(folded & 1);
}

static bool take_field(reader *r, braid_scan *in, field *out)
{
    enum { NUMBER, EIGHT_BYTES, COUNTED, FOUR_BYTES = 5 };
    if (!has_more(r, in))
        return false;
    const uint64_t tag = take_number(r, in), form = tag & 7;
    *out = (field){.number = tag >> 3, .value = form == NUMBER || form == COUNTED ? take_number(r, in) : 0};
    const uint64_t length = form == COUNTED ? out->value : form == EIGHT_BYTES ? 8 : form == FOUR_BYTES ? 4 : 0;
    r->is_damaged |= (form > COUNTED && form != FOUR_BYTES) || length > (uint64_t)(in->end - in->next);
    if (r->is_damaged)
        return false;
    out->bytes = (braid_scan){in->next, in->next + length};
    in->next += length;
    return true;
}

static message take_message(reader *r, braid_scan in)
{
    message whole = {0};
    for (field next; take_field(r, &in, &next);)
        if (next.number < MOST_FIELDS)
            whole.fields[next.number] = next;
    return whole;
}

static size_t length_of(braid_scan bytes)
{
    return (size_t)(bytes.end - bytes.next);
}

static bool spells(braid_scan bytes, const char *word)
{
    return length_of(bytes) == strlen(word) && memcmp(bytes.next, word, strlen(word)) == 0;
}

// ---- Elements -------------------------------------------------------------------------------------------------------

static braid_status add_tag(reader *r, uint64_t key, uint64_t value)
{
    r->is_damaged |= key >= r->strings.count || value >= r->strings.count;
    if (r->is_damaged || braid_array_push(r->memory, &r->pass->element.tags,
                                          (braid_osm_tag){r->strings.items[key], r->strings.items[value]}))
        return BRAID_OK;
    return BRAID_ERR_NO_MEMORY;
}

static braid_status take_tags(reader *r, message *element)
{
    braid_scan *keys = &element->fields[KEYS].bytes, *values = &element->fields[VALUES].bytes;
    r->pass->element.tags.count = 0;
    while (has_more(r, keys))
        BRAID_TRY(add_tag(r, take_number(r, keys), take_number(r, values)));
    return BRAID_OK;
}

static double degrees_of(const reader *r, int64_t offset, uint64_t steps)
{
    return ((double)offset + (double)r->granularity * (double)(int64_t)steps) / 1e9;
}

static braid_status give_node(reader *r, uint64_t id, uint64_t longitude, uint64_t latitude)
{
    braid_osm_element *node = &r->pass->element;
    node->id = (int64_t)id;
    node->position =
        (braid_point){degrees_of(r, r->longitude_offset, longitude), degrees_of(r, r->latitude_offset, latitude)};
    return r->is_damaged ? BRAID_OK : r->pass->take_node(r->pass, node);
}

static braid_status read_node(reader *r, message node)
{
    BRAID_TRY(take_tags(r, &node));
    return give_node(r, unfold_sign(node.fields[ID].value), unfold_sign(node.fields[LONGITUDE].value),
                     unfold_sign(node.fields[LATITUDE].value));
}

static braid_status read_dense_nodes(reader *r, message nodes)
{
    braid_scan *ids = &nodes.fields[ID].bytes, *tags = &nodes.fields[DENSE_TAGS].bytes;
    for (uint64_t id = 0, longitude = 0, latitude = 0; has_more(r, ids);) {
        id += unfold_sign(take_number(r, ids));
        longitude += unfold_sign(take_number(r, &nodes.fields[LONGITUDE].bytes));
        latitude += unfold_sign(take_number(r, &nodes.fields[LATITUDE].bytes));
        r->pass->element.tags.count = 0;
        for (uint64_t key; has_more(r, tags) && (key = take_number(r, tags));)
            BRAID_TRY(add_tag(r, key, take_number(r, tags)));
        BRAID_TRY(give_node(r, id, longitude, latitude));
    }
    return BRAID_OK;
}

static braid_status read_way(reader *r, message way)
{
    braid_osm_element *element = &r->pass->element;
    braid_scan *nodes = &way.fields[WAY_NODES].bytes;
    BRAID_TRY(take_tags(r, &way));
    element->id = (int64_t)way.fields[ID].value;
    element->nodes.count = 0;
    for (uint64_t id = 0; has_more(r, nodes);) {
        id += unfold_sign(take_number(r, nodes));
        if (!braid_array_push(r->memory, &element->nodes, (int64_t)id))
            return BRAID_ERR_NO_MEMORY;
    }
    return r->is_damaged ? BRAID_OK : r->pass->take_way(r->pass, element);
}

static braid_status read_group(reader *r, braid_scan group)
{
    for (field next; take_field(r, &group, &next);) {
        if (next.number == GROUP_WAY && r->pass->take_way)
            BRAID_TRY(read_way(r, take_message(r, next.bytes)));
        else if ((next.number == GROUP_NODE || next.number == GROUP_DENSE_NODES) && r->pass->take_node)
            BRAID_TRY((next.number == GROUP_NODE ? read_node : read_dense_nodes)(r, take_message(r, next.bytes)));
    }
    return BRAID_OK;
}

static braid_status read_block(reader *r, braid_scan block)
{
    message whole = take_message(r, block);
    r->granularity = whole.fields[BLOCK_GRANULARITY].number ? (int64_t)whole.fields[BLOCK_GRANULARITY].value : 100;
    r->latitude_offset = (int64_t)whole.fields[BLOCK_LATITUDE_OFFSET].value;
    r->longitude_offset = (int64_t)whole.fields[BLOCK_LONGITUDE_OFFSET].value;
    r->strings.count = 0;
    for (field next; take_field(r, &whole.fields[BLOCK_STRINGS].bytes, &next);)
        if (!braid_array_push(r->memory, &r->strings, braid_bytes(next.bytes.next, length_of(next.bytes))))
            return BRAID_ERR_NO_MEMORY;
    for (field next; take_field(r, &block, &next);)
        if (next.number == BLOCK_GROUP)
            BRAID_TRY(read_group(r, next.bytes));
    return BRAID_OK;
}

// ---- Blobs ----------------------------------------------------------------------------------------------------------

static braid_status refuse_form(const reader *r, const char *what, braid_scan name)
{
    braid_error *error = r->pass->error;
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "\"%s\" needs %s%.*s, which Braid does not read",
                    r->pass->request->path, what, (int)BRAID_MIN(length_of(name), 64), name.next);
    braid_error_hint(error, "Write it again as a plain extract, as with \"osmium cat\" or \"osmium time-filter\".");
    return BRAID_ERR_DATA;
}

static braid_status check_features(reader *r, braid_scan header)
{
    for (field next; take_field(r, &header, &next);)
        if (next.number == FILE_REQUIRED_FEATURE && !spells(next.bytes, "OsmSchema-V0.6") &&
            !spells(next.bytes, "DenseNodes"))
            return refuse_form(r, "the feature ", next.bytes);
    return BRAID_OK;
}

static braid_status read_bytes(reader *r, braid_buffer *to, uint64_t size, size_t limit, message *out)
{
    if (size > limit)
        return braid_osm_pass_fail(r->pass, "a block claims %llu bytes", (unsigned long long)size);
    size_t length;
    char *room = braid_buffer_room(to, size);
    if (!room)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_osm_pass_read(r->pass, room, size, &length));
    *out = take_message(r, (braid_scan){room, room + length});
    return length == size ? BRAID_OK : braid_osm_pass_fail(r->pass, "it is cut short");
}

static braid_status unpack(reader *r, const message *blob, braid_scan *out)
{
    const braid_scan packed = blob->fields[BLOB_ZLIB].bytes;
    uLongf size = blob->fields[BLOB_RAW_SIZE].value;
    *out = blob->fields[BLOB_RAW].bytes;
    r->is_damaged |= size > LARGEST_BLOB_BYTES;
    if (blob->fields[BLOB_RAW].number || r->is_damaged)
        return BRAID_OK;
    if (!packed.next)
        return refuse_form(r, "a compression other than zlib", (braid_scan){"", ""});
    char *room = braid_buffer_room(&r->unpacked, size);
    const int code =
        room ? uncompress((Bytef *)room, &size, (const Bytef *)packed.next, length_of(packed)) : Z_MEM_ERROR;
    if (code == Z_MEM_ERROR)
        return BRAID_ERR_NO_MEMORY;
    r->is_damaged = code != Z_OK;
    *out = (braid_scan){room, room + size};
    return BRAID_OK;
}

static braid_status read_blob(reader *r, uint32_t header_size)
{
    message header = {0}, blob = {0};
    braid_scan content = {0};
    BRAID_TRY(read_bytes(r, &r->header, header_size, LARGEST_HEADER_BYTES, &header));
    const braid_scan type = header.fields[HEADER_TYPE].bytes;
    r->is_damaged |= !spells(type, "OSMHeader") && !spells(type, "OSMData");
    if (r->is_damaged)
        return BRAID_OK;
    BRAID_TRY(read_bytes(r, &r->blob, header.fields[HEADER_BLOB_SIZE].value, LARGEST_BLOB_BYTES, &blob));
    BRAID_TRY(unpack(r, &blob, &content));
    return spells(type, "OSMData") ? read_block(r, content) : check_features(r, content);
}

static braid_status read_blobs(reader *r)
{
    for (size_t count = 1;; count++) {
        uint32_t size;
        size_t length;
        BRAID_TRY(braid_osm_pass_read(r->pass, &size, sizeof size, &length));
        if (length < sizeof size)
            return length ? braid_osm_pass_fail(r->pass, "it is cut short") : BRAID_OK;
        BRAID_TRY(read_blob(r, be32toh(size)));
        if (r->is_damaged)
            return braid_osm_pass_fail(r->pass, "block %zu cannot be decoded", count);
    }
}

braid_status braid_osm_read_pbf(braid_osm_pass *pass)
{
    braid_memory *memory = pass->request->memory;
    reader r = {pass, memory, .header.memory = memory, .blob.memory = memory, .unpacked.memory = memory};
    const braid_status status = read_blobs(&r);
    braid_buffer_fini(&r.header);
    braid_buffer_fini(&r.blob);
    braid_buffer_fini(&r.unpacked);
    braid_free(r.strings.items);
    return status;
}
