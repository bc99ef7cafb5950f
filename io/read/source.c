#include "source.h"

#include "letters.h"

#include <errno.h>
#include <strings.h>

enum { STAGE_BYTES = 16 << 10 };

typedef braid_status stage_reader(braid_text_source *source, braid_buffer *out, size_t room, braid_error *error);

void braid_text_source_init(braid_text_source *source, braid_file file, const char *encoding, braid_memory *memory)
{
    *source =
        (braid_text_source){.file = file, .encoding = encoding, .packed.memory = memory, .encoded.memory = memory};
}

static void release_stages(braid_text_source *source)
{
    if (source->is_gzip)
        inflateEnd(&source->inflater);
    if (source->converts)
        iconv_close(source->converter);
    braid_buffer_fini(&source->packed);
    braid_buffer_fini(&source->encoded);
}

void braid_text_source_fini(braid_text_source *source)
{
    release_stages(source);
    braid_file_close(&source->file);
}

braid_status braid_text_source_rotate(braid_text_source *source, braid_error *error)
{
    release_stages(source);
    braid_text_source_init(source, source->file, source->encoding, source->packed.memory);
    return braid_file_rotate(&source->file, error);
}

static bool is_waiting(const braid_text_source *source)
{
    return source->file.flow == BRAID_FLOW_WAITING;
}

/// Add to a stage's input from the stage before it.
static braid_status top_up(braid_text_source *source, stage_reader *read, braid_buffer *held, bool *grew,
                           braid_error *error)
{
    const size_t before = held->length;
    if (!braid_buffer_room(held, STAGE_BYTES))
        return braid_fail_memory(error);
    BRAID_TRY(read(source, held, STAGE_BYTES, error));
    *grew = held->length > before;
    return BRAID_OK;
}

/// A stage with nothing to do hands on what it held while deciding that, and then steps aside.
static braid_status pass_on(braid_text_source *source, stage_reader *read, braid_buffer *held, braid_buffer *out,
                            size_t room, braid_error *error)
{
    if (!held->length)
        return read(source, out, room, error);
    const size_t length = BRAID_MIN(room, held->length);
    memcpy(out->bytes + out->length, held->bytes, length);
    out->length += length;
    braid_buffer_drop(held, length);
    return BRAID_OK;
}

static bool starts_with(const braid_buffer *held, const char *mark, size_t length)
{
    return held->length >= length && memcmp(held->bytes, mark, length) == 0;
}

static braid_status read_stored(braid_text_source *source, braid_buffer *out, size_t room, braid_error *error)
{
    return braid_file_read(&source->file, out, room, error);
}

// ---- Inflating

static void *zlib_allocate(void *memory, unsigned count, unsigned size)
{
    return braid_allocate_raw(memory, (size_t)count * size);
}

static void zlib_release(BRAID_UNUSED void *memory, void *block)
{
    braid_free(block);
}

static braid_status learn_packing(braid_text_source *source, braid_error *error)
{
    braid_buffer *held = &source->packed;
    for (bool grew = true; !held->length || (held->length == 1 && held->bytes[0] == 0x1F);) {
        if (!grew && is_waiting(source))
            return BRAID_OK;
        if (!grew)
            break;
        BRAID_TRY(top_up(source, read_stored, held, &grew, error));
    }
    source->knows_packing = true;
    if (!starts_with(held, "\x1F\x8B", 2))
        return BRAID_OK;
    source->inflater = (z_stream){.zalloc = zlib_allocate, .zfree = zlib_release, .opaque = held->memory};
    source->is_gzip = inflateInit2(&source->inflater, 16 + MAX_WBITS) == Z_OK;
    return source->is_gzip ? BRAID_OK : braid_fail_memory(error);
}

static braid_status inflate_held(braid_text_source *source, braid_buffer *out, size_t room, braid_error *error)
{
    braid_buffer *held = &source->packed;
    size_t padding = 0;
    while (!source->inside_member && padding < held->length && !held->bytes[padding])
        padding++;
    braid_buffer_drop(held, padding);
    if (!source->inside_member && !held->length)
        return BRAID_OK;

    z_stream *stream = &source->inflater;
    stream->next_in = (Bytef *)held->bytes;
    stream->avail_in = (uInt)held->length;
    stream->next_out = (Bytef *)out->bytes + out->length;
    stream->avail_out = (uInt)room;
    const int result = inflate(stream, Z_NO_FLUSH);
    out->length += room - stream->avail_out;
    braid_buffer_drop(held, held->length - stream->avail_in);
    source->inside_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(stream);
    else if (result == Z_MEM_ERROR)
        return braid_fail_memory(error);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        return braid_fail(error, BRAID_ERR_DATA, "the gzip data of \"%s\" is damaged: %s", source->file.name,
                          stream->msg ? stream->msg : "it cannot be inflated");
    return BRAID_OK;
}

static braid_status read_unpacked(braid_text_source *source, braid_buffer *out, size_t room, braid_error *error)
{
    if (!source->knows_packing)
        BRAID_TRY(learn_packing(source, error));
    if (!source->knows_packing)
        return BRAID_OK;
    if (!source->is_gzip)
        return pass_on(source, read_stored, &source->packed, out, room, error);
    const size_t before = out->length;
    for (bool grew = true; grew;) {
        BRAID_TRY(inflate_held(source, out, room, error));
        if (out->length > before)
            return BRAID_OK;
        if (!source->packed.length)
            BRAID_TRY(top_up(source, read_stored, &source->packed, &grew, error));
    }
    if (source->inside_member && !is_waiting(source))
        return braid_fail(error, BRAID_ERR_DATA, "the gzip data of \"%s\" is truncated", source->file.name);
    return BRAID_OK;
}

// ---- Converting

typedef struct {
    const char *encoding, *mark;
    size_t mark_bytes, unit_bytes;
} unicode_form;

static const unicode_form unicode_forms[] = {
    {"UTF-8", "\xEF\xBB\xBF", 3, 1}, {"UTF-32LE", "\xFF\xFE\0\0", 4, 4}, {"UTF-32BE", "\0\0\xFE\xFF", 4, 4},
    {"UTF-16LE", "\xFF\xFE", 2, 2},  {"UTF-16BE", "\xFE\xFF", 2, 2},
};

bool braid_converter_open(const char *encoding, iconv_t *out)
{
    *out = iconv_open("UTF-8", encoding);
    return (intptr_t)*out != -1;
}

/// A byte-order mark is believed before the option. Without either, UTF-16 shows by the zero in its first character.
static unicode_form form_of(const braid_buffer *held, const char *option)
{
    if (option && !*option)
        return (unicode_form){"UTF-8", "", 0, 1};
    for (size_t i = 0; i < BRAID_COUNT(unicode_forms); i++)
        if (starts_with(held, unicode_forms[i].mark, unicode_forms[i].mark_bytes))
            return unicode_forms[i];
    const bool says_utf16 = option && strcasecmp(option, "UTF-16") == 0;
    const bool has_zero = held->length >= 2 && !held->bytes[0] != !held->bytes[1];
    if (says_utf16 || (!option && has_zero))
        return (unicode_form){has_zero && held->bytes[0] ? "UTF-16LE" : "UTF-16BE", "", 0, 2};
    return (unicode_form){option ? option : "UTF-8", "", 0, option && strncasecmp(option, "UTF-16", 6) == 0 ? 2 : 1};
}

static braid_status learn_encoding(braid_text_source *source, braid_error *error)
{
    braid_buffer *held = &source->encoded;
    for (bool grew = true; held->length < 4 && !braid_whole_lines(held->bytes, held->length);) {
        if (!grew && is_waiting(source))
            return BRAID_OK;
        if (!grew)
            break;
        BRAID_TRY(top_up(source, read_unpacked, held, &grew, error));
    }
    const unicode_form form = form_of(held, source->encoding);
    braid_buffer_drop(held, form.mark_bytes);
    source->mark_bytes = form.mark_bytes;
    source->unit_bytes = form.unit_bytes;
    source->knows_encoding = true;
    if (strcasecmp(form.encoding, "UTF-8") == 0)
        return BRAID_OK;
    source->converts = braid_converter_open(form.encoding, &source->converter);
    if (!source->converts)
        return braid_fail_system(error, "convert from", form.encoding);
    return BRAID_OK;
}

static void convert_held(braid_text_source *source, braid_buffer *out, size_t room)
{
    braid_buffer *held = &source->encoded;
    char *from = held->bytes, *to = out->bytes + out->length;
    size_t left = held->length;
    while (left && iconv(source->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ && room) {
        const size_t skipped = BRAID_MIN(left, source->unit_bytes);
        from += skipped;
        left -= skipped;
        *to++ = '\xFF';
        room--;
    }
    out->length = (size_t)(to - out->bytes);
    braid_buffer_drop(held, held->length - left);
}

braid_status braid_text_source_read(braid_text_source *source, braid_buffer *out, size_t room, braid_error *error)
{
    if (!source->knows_encoding)
        BRAID_TRY(learn_encoding(source, error));
    if (!source->knows_encoding)
        return BRAID_OK;
    if (!source->converts)
        return pass_on(source, read_unpacked, &source->encoded, out, room, error);
    const size_t before = out->length;
    for (bool grew = true; grew;) {
        convert_held(source, out, room);
        if (out->length > before)
            return BRAID_OK;
        BRAID_TRY(top_up(source, read_unpacked, &source->encoded, &grew, error));
    }
    if (source->encoded.length && !is_waiting(source)) {
        source->encoded.length = 0;
        out->bytes[out->length++] = '\xFF';
    }
    return BRAID_OK;
}
