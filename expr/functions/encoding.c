// BYTES as text and back: encode, decode, and single bytes.
#include "slice.h"

static void spell_base64(braid_buffer *out, braid_value bytes)
{
    braid_value_print(out, BYTES, bytes);
}

static void spell_escaped(braid_buffer *out, braid_value bytes)
{
    for (size_t i = 0; i < bytes.length && !out->failed; i++) {
        const unsigned char byte = (unsigned char)bytes.bytes[i];
        if (!byte || byte >= 0x80)
            braid_buffer_print(out, "\\%03o", byte);
        else if (byte == '\\')
            braid_buffer_add_string(out, "\\\\");
        else
            braid_buffer_add_char(out, (char)byte);
    }
}

// The byte that `digits` digits at `at` stand for, or -1.
static int read_byte(const char *text, size_t length, size_t at, size_t digits, int base)
{
    int byte = 0;
    for (size_t i = at; i < at + digits; i++) {
        const int digit = i < length ? braid_hex_digit(text[i]) : -1;
        if (digit < 0 || digit >= base)
            return -1;
        byte = byte * base + digit;
    }
    return byte < 256 ? byte : -1;
}

static bool read_hex(const char *text, size_t length, char *out, size_t *out_length)
{
    *out_length = 0;
    for (size_t at = 0; at < length; at++) {
        if (text[at] && strchr(" \t\r\n", text[at]))
            continue;
        const int byte = read_byte(text, length, at++, 2, 16);
        if (byte < 0)
            return false;
        out[(*out_length)++] = (char)byte;
    }
    return true;
}

static bool read_escaped(const char *text, size_t length, char *out, size_t *out_length)
{
    *out_length = 0;
    for (size_t at = 0; at < length; at++) {
        int byte = (unsigned char)text[at];
        if (byte == '\\' && at + 1 < length && text[at + 1] == '\\') {
            at++;
        } else if (byte == '\\') {
            byte = read_byte(text, length, at + 1, 3, 8);
            at += 3;
        }
        if (byte < 0)
            return false;
        out[(*out_length)++] = (char)byte;
    }
    return true;
}

typedef struct {
    const char *name;
    void (*spell)(braid_buffer *out, braid_value bytes);
    bool (*read)(const char *text, size_t length, char *out, size_t *out_length); ///< Gives no more than it takes.
} encoding;

static braid_value find_encoding(const braid_call *call)
{
    static const encoding encodings[] = {
        {"hex", braid_hex_spell, read_hex},
        {"base64", spell_base64, braid_base64_decode},
        {"escape", spell_escaped, read_escaped},
    };
    for (size_t i = 0; i < BRAID_COUNT(encodings); i++)
        if (braid_slice_is(call->arguments[1], encodings[i].name))
            return braid_prepared(&encodings[i]);
    return braid_eval_fail(call->eval, "%s takes 'hex', 'base64' or 'escape', not %s", call->expr->name,
                           braid_value_show(TEXT, call->arguments[1]).text);
}

static braid_value encode(const braid_call *call)
{
    const encoding *chosen = call->prepared;
    braid_draft draft;
    chosen->spell(braid_draft_start(&draft, call->eval), call->arguments[0]);
    return braid_draft_finish(&draft, call->expr);
}

static braid_value decode(const braid_call *call)
{
    const encoding *chosen = call->prepared;
    const braid_value text = call->arguments[0];
    char *room;
    size_t length = 0;
    const braid_value result = braid_result_take(call->expr, call->eval, text.length, &room);
    if (!room || !text.length)
        return result;
    return chosen->read(text.bytes, text.length, room, &length) ? braid_bytes(room, length)
                                                                : braid_call_fail(call, "malformed text");
}

static braid_value get_byte(const braid_call *call)
{
    const braid_value bytes = call->arguments[0];
    const int64_t at = call->arguments[1].integer;
    return at >= 0 && at < bytes.length ? braid_integer((unsigned char)bytes.bytes[at])
                                        : braid_call_fail(call, "index out of range");
}

static braid_value to_hex(const braid_call *call)
{
    braid_draft draft;
    braid_buffer_print(braid_draft_start(&draft, call->eval), "%llx", (unsigned long long)call->arguments[0].integer);
    return braid_draft_finish(&draft, call->expr);
}

const braid_builtin braid_encoding_builtins[] = {
    {"encode", TEXT, {BYTES, TEXT}, .body = encode, .prepare = find_encoding, .settings = SETTING(1)},
    {"decode", BYTES, {TEXT, TEXT}, .body = decode, .prepare = find_encoding, .settings = SETTING(1)},
    {"to_hex", TEXT, {BIGINT}, .body = to_hex},
    {"get_byte", BIGINT, {BYTES, BIGINT}, .body = get_byte},
    {0},
};
