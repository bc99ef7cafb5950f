// Maps and loads as bytes: a magic number, a version, little-endian words, and a checksum of all those.
#include "map_inside.h"

enum { VERSION = 1, WORD = sizeof(uint64_t) };

typedef struct {
    char magic[WORD + 1];
    const char *noun;
} format;

static const format map_format = {"BRAIDSUB", "subscription map"}, load_format = {"BRAIDLOD", "load report"};

// FNV-1a, which unlike the hashes of tables may never change.
static uint64_t checksum(const char *bytes, size_t length)
{
    uint64_t sum = 0xCBF29CE484222325ULL;
    for (size_t i = 0; i < length; i++)
        sum = (sum ^ (unsigned char)bytes[i]) * 0x100000001B3ULL;
    return sum;
}

static size_t begin(braid_buffer *out, const format *kind)
{
    const size_t start = out->length;
    braid_buffer_add(out, kind->magic, WORD);
    braid_save_word(out, VERSION);
    return start;
}

static void seal(braid_buffer *out, size_t start)
{
    if (!out->failed)
        braid_save_word(out, checksum(out->bytes + start, out->length - start));
}

static braid_status fail_damaged(const format *kind, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_DATA, "the %s is damaged", kind->noun);
}

static braid_status unseal(const format *kind, const char *bytes, size_t length, braid_snapshot *in, braid_error *error)
{
    if (length < (size_t)3 * WORD || memcmp(bytes, kind->magic, WORD) != 0)
        return braid_fail(error, BRAID_ERR_DATA, "this is not a %s", kind->noun);
    *in = (braid_snapshot){.next = bytes + WORD, .end = bytes + length - WORD};
    const uint64_t version = braid_load_word(in);
    if (braid_load_word(&(braid_snapshot){.next = in->end, .end = bytes + length}) != checksum(bytes, length - WORD))
        return fail_damaged(kind, error);
    if (version == VERSION)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_DATA, (braid_position){0}, "the %s has version %llu, and this Braid reads %d",
                    kind->noun, (unsigned long long)version, VERSION);
    braid_error_hint(error, "Run the same release of Braid on every node.");
    return BRAID_ERR_DATA;
}

static void save_real(braid_buffer *out, double real)
{
    braid_save_word(out, (uint64_t)braid_real(real).integer);
}

static double load_real(braid_snapshot *in)
{
    const double real = braid_integer((int64_t)braid_load_word(in)).real;
    in->damaged |= isnan(real) != 0;
    return real;
}

static size_t load_number(braid_snapshot *in, size_t least, size_t most)
{
    const uint64_t number = braid_load_word(in);
    in->damaged |= number < least || number > most;
    return in->damaged ? least : (size_t)number;
}

// ---- Maps

void braid_regions_encode(const braid_regions *map, braid_buffer *out)
{
    const size_t start = begin(out, &map_format);
    braid_save_word(out, map->attribute_count);
    braid_save_word(out, map->nodes.count);
    for (size_t i = 0; i < map->nodes.count; i++) {
        if (i > 0) {
            const braid_region_cut *cut = &map->cuts.items[i - 1];
            braid_save_word(out, cut->depth);
            braid_save_word(out, cut->attribute);
            save_real(out, cut->at);
        }
        braid_save_value(out, BRAID_TYPE_TEXT, braid_string(map->nodes.items[i].name));
    }
    seal(out, start);
}

static braid_status load_node(braid_snapshot *in, braid_regions *map, braid_error *error)
{
    braid_region_cut cut = {0};
    char name[BRAID_REGIONS_MAX_NAME_BYTES + 1] = {0};
    if (map->nodes.count) {
        cut.depth = (uint32_t)load_number(in, 0, BRAID_REGIONS_MAX_NODES);
        cut.attribute = (uint32_t)load_number(in, 0, map->attribute_count - 1);
        cut.at = load_real(in);
    }
    const braid_value text = braid_load_value(in, BRAID_TYPE_TEXT);
    if (in->damaged || !isfinite(cut.at) || !text.length || text.length >= sizeof name)
        return fail_damaged(&map_format, error);
    memcpy(name, text.bytes, text.length);
    const braid_status status = braid_regions_split(map, map->cuts.count, name, cut, error);
    return status == BRAID_ERR_INVALID ? fail_damaged(&map_format, error) : status;
}

static braid_status load_nodes(braid_snapshot *in, braid_regions *map, braid_error *error)
{
    for (size_t left = load_number(in, 0, BRAID_REGIONS_MAX_NODES); left; left--)
        BRAID_TRY(load_node(in, map, error));
    braid_regions_link(map);
    return in->damaged || in->next != in->end ? fail_damaged(&map_format, error) : BRAID_OK;
}

braid_status braid_regions_decode(braid_memory *memory, const void *bytes, size_t length, braid_regions **out,
                                  braid_error *error)
{
    braid_snapshot in;
    *out = NULL;
    BRAID_TRY(unseal(&map_format, bytes, length, &in, error));
    BRAID_TRY(braid_regions_new(memory, load_number(&in, 1, BRAID_REGIONS_MAX_ATTRIBUTES), out, error));
    const braid_status status = load_nodes(&in, *out, error);
    if (status != BRAID_OK) {
        braid_regions_free(*out);
        *out = NULL;
    }
    return status;
}

// ---- Loads

static void save_extent(braid_buffer *out, braid_extent extent)
{
    save_real(out, extent.low);
    save_real(out, extent.high);
}

static braid_extent load_extent(braid_snapshot *in)
{
    const double low = load_real(in);
    return (braid_extent){low, load_real(in)};
}

void braid_load_encode(const braid_load *load, braid_buffer *out)
{
    const size_t start = begin(out, &load_format);
    braid_save_word(out, load->attribute_count);
    braid_save_word(out, load->count);
    save_extent(out, load->ends);
    for (size_t i = 0; i < braid_load_sample_count(load) * load->attribute_count; i++)
        save_extent(out, load->samples[i]);
    seal(out, start);
}

braid_status braid_load_decode(const void *bytes, size_t length, braid_load *out, braid_error *error)
{
    braid_snapshot in;
    BRAID_TRY(unseal(&load_format, bytes, length, &in, error));
    out->attribute_count = load_number(&in, 1, BRAID_REGIONS_MAX_ATTRIBUTES);
    out->count = braid_load_word(&in);
    out->ends = load_extent(&in);
    for (size_t i = 0; i < braid_load_sample_count(out) * out->attribute_count; i++)
        out->samples[i] = load_extent(&in);
    return in.damaged || in.next != in.end ? fail_damaged(&load_format, error) : BRAID_OK;
}
