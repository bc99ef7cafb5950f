// What reading Turtle and reading SPARQL have in common: positions, encoding and relative IRIs.
#include "graph.h"

#include <serd/serd.h>

braid_position braid_position_after(braid_position position, const char *text, size_t length)
{
    position.offset += (uint32_t)length;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n') {
            position.line++;
            position.column = 1;
        } else if (((unsigned char)text[i] & 0xC0) != 0x80) {
            position.column++;
        }
    }
    return position;
}

const char *braid_text_fault(const char *text, const char *end)
{
    for (size_t length; text < end; text += length) {
        length = *text ? braid_utf8_length(text, end) : 0;
        if (!length)
            return text;
    }
    return NULL;
}

bool braid_iri_is_absolute(const char *iri)
{
    return serd_uri_string_has_scheme((const uint8_t *)iri);
}

static size_t add_to_buffer(const void *bytes, size_t length, void *buffer)
{
    braid_buffer_add(buffer, bytes, length);
    return length;
}

void braid_iri_add_resolved(braid_buffer *out, const char *relative, const char *base)
{
    SerdURI parsed_base, parsed_relative, resolved;
    serd_uri_parse((const uint8_t *)base, &parsed_base);
    serd_uri_parse((const uint8_t *)relative, &parsed_relative);
    serd_uri_resolve(&parsed_relative, &parsed_base, &resolved);
    serd_uri_serialise(&resolved, add_to_buffer, out);
}

void braid_iri_add_file(braid_buffer *out, const char *path)
{
    braid_buffer_add_string(out, "file://");
    braid_iri_add_escaped(out, path, "/_-.~!$&'()*+,;=:@");
}
