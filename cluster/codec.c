#include "codec.h"

enum { SEAL_BYTES = 2 * BRAID_WORD_BYTES };

static const char magic[6] = {'B', 'R', 'A', 'I', 'D', 'C'};

static uint64_t checksum(const char *sealed, size_t length)
{
    const uint64_t head = braid_hash_bytes(0, sealed, BRAID_WORD_BYTES);
    return braid_hash_bytes(head, sealed + SEAL_BYTES, length - SEAL_BYTES);
}

void braid_seal_begin(braid_buffer *out, braid_sealed kind)
{
    out->length = 0;
    out->failed = false;
    braid_buffer_add(out, magic, sizeof magic);
    braid_buffer_add_char(out, (char)kind);
    braid_buffer_add_char(out, BRAID_CLUSTER_VERSION);
    braid_save_word(out, 0);
}

bool braid_seal_end(braid_buffer *out)
{
    if (out->failed)
        return false;
    const uint64_t sum = checksum(out->bytes, out->length);
    memcpy(out->bytes + BRAID_WORD_BYTES, &sum, sizeof sum);
    return true;
}

braid_seal braid_seal_open(const char *bytes, size_t length, braid_sealed kind, braid_snapshot *body)
{
    if (length < SEAL_BYTES || memcmp(bytes, magic, sizeof magic) != 0 || bytes[sizeof magic] != (char)kind)
        return BRAID_SEAL_BROKEN;
    *body = (braid_snapshot){.next = bytes + BRAID_WORD_BYTES, .end = bytes + length};
    if (braid_load_word(body) != checksum(bytes, length))
        return BRAID_SEAL_BROKEN;
    return bytes[sizeof magic + 1] == BRAID_CLUSTER_VERSION ? BRAID_SEAL_WHOLE : BRAID_SEAL_OTHER_VERSION;
}

size_t braid_blob_begin(braid_buffer *out)
{
    braid_save_word(out, 0);
    return out->length;
}

void braid_blob_end(braid_buffer *out, size_t start)
{
    static const char zeros[BRAID_WORD_BYTES];
    if (out->failed)
        return;
    const uint64_t length = out->length - start;
    memcpy(out->bytes + start - sizeof length, &length, sizeof length);
    braid_buffer_add(out, zeros, braid_round_up(length, BRAID_WORD_BYTES) - length);
}

braid_snapshot braid_blob_take(braid_snapshot *in)
{
    const uint64_t length = braid_load_word(in);
    const char *bytes = braid_take_bytes(in, length);
    braid_take_bytes(in, braid_round_up(length, BRAID_WORD_BYTES) - length);
    if (in->damaged)
        return (braid_snapshot){.next = in->end, .end = in->end, .damaged = true};
    return (braid_snapshot){.next = bytes, .end = bytes + length};
}

void braid_string_put(braid_buffer *out, const char *string)
{
    const size_t start = braid_blob_begin(out);
    braid_buffer_add(out, string, strlen(string) + 1);
    braid_blob_end(out, start);
}

const char *braid_string_take(braid_snapshot *in)
{
    const braid_snapshot blob = braid_blob_take(in);
    in->damaged |= !braid_has_more(&blob) || blob.end[-1] != '\0';
    return in->damaged ? "" : blob.next;
}
