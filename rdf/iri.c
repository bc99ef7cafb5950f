// Resolving IRIs, and making them from names and paths.
#include "graph.h"

#include <serd/serd.h>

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

// With %XX for each ASCII character other than a letter, a digit and those in `kept`.
static void add_escaped(braid_buffer *out, const char *text, const char *kept)
{
    for (; *text; text++) {
        if (braid_is_letter(*text) || braid_is_digit(*text) || (unsigned char)*text >= 0x80 || strchr(kept, *text))
            braid_buffer_add_char(out, *text);
        else
            braid_buffer_print(out, "%%%02X", (unsigned char)*text);
    }
}

void braid_iri_add_name(braid_buffer *out, const char *name)
{
    add_escaped(out, name, "_-");
}

void braid_iri_add_file(braid_buffer *out, const char *path)
{
    braid_buffer_add_string(out, "file://");
    add_escaped(out, path, "/_-.~!$&'()*+,;=:@");
}
