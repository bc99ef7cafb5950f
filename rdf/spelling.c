// Terms as Turtle spells them.
#include "graph.h"

#include <stdio.h>

enum { DESCRIBED_TERM_BYTES = 100 };

const braid_namespace braid_namespaces[NAMESPACE_COUNT] = {
    {"braid", BRAID_NS},   {"stream", BRAID_NS_STREAM}, {"query", BRAID_NS_QUERY},
    {"rdf", BRAID_NS_RDF}, {"rdfs", BRAID_NS_RDFS},     {"xsd", BRAID_NS_XSD},
};

static bool is_simple_local_name(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!braid_is_letter(text[i]) && !braid_is_digit(text[i]) && text[i] != '_' && (text[i] != '-' || i == 0))
            return false;
    return length > 0;
}

static const braid_namespace *namespace_of(const char *iri, size_t length)
{
    for (const braid_namespace *space = braid_namespaces; space < braid_namespaces + NAMESPACE_COUNT; space++) {
        const size_t shared = strlen(space->iri);
        if (length > shared && memcmp(iri, space->iri, shared) == 0 &&
            is_simple_local_name(iri + shared, length - shared))
            return space;
    }
    return NULL;
}

// Whether a literal's text, written alone, reads back as the same literal.
static bool stands_bare(const braid_term *term)
{
    const char *const end = term->text + term->length;
    bool boolean;
    if (braid_term_to_boolean(term, &boolean))
        return term->length > 1;
    const char *c = term->text + (term->length && (*term->text == '-' || *term->text == '+'));
    size_t points = 0;
    for (; c < end && (braid_is_digit(*c) || *c == '.'); c++)
        points += *c == '.';
    return c == end && term->length && braid_is_digit(end[-1]) && points <= 1 &&
           braid_term_has_datatype(term, points ? BRAID_NS_XSD "decimal" : BRAID_NS_XSD "integer");
}

const braid_namespace *braid_term_namespace(const braid_term *term)
{
    if (term->kind == BRAID_TERM_IRI)
        return namespace_of(term->text, term->length);
    return term->datatype && !stands_bare(term) ? namespace_of(term->datatype, strlen(term->datatype)) : NULL;
}

// Byte by byte, so that a buffer which cannot grow is left with the start of the text.
static void add_bytes(braid_buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length && !out->failed; i++)
        braid_buffer_add_char(out, text[i]);
}

static void add(braid_buffer *out, const char *text)
{
    add_bytes(out, text, strlen(text));
}

static void add_escaped(braid_buffer *out, const char *text, size_t length, bool in_iri)
{
    static const char specials[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    for (size_t i = 0; i < length && !out->failed; i++) {
        const unsigned char c = (unsigned char)text[i];
        const char *special = c && !in_iri ? strchr(specials, c) : NULL;
        char piece[8] = {text[i]};
        if (special)
            (void)snprintf(piece, sizeof piece, "\\%c", letters[special - specials]);
        else if (c < ' ' || c == 0x7F || (in_iri && strchr(" <>\"{}|^`\\", c)))
            (void)snprintf(piece, sizeof piece, "\\u%04X", c);
        add(out, piece);
    }
}

static void print_iri(braid_buffer *out, const char *iri, size_t length)
{
    const braid_namespace *space = namespace_of(iri, length);
    if (space) {
        add(out, space->name);
        add(out, ":");
        add_bytes(out, iri + strlen(space->iri), length - strlen(space->iri));
    } else {
        add(out, "<");
        add_escaped(out, iri, length, true);
        add(out, ">");
    }
}

static void print_quoted_literal(braid_buffer *out, const braid_term *term)
{
    add(out, "\"");
    add_escaped(out, term->text, term->length, false);
    add(out, "\"");
    if (term->language) {
        add(out, "@");
        add(out, term->language);
    } else if (term->datatype) {
        add(out, "^^");
        print_iri(out, term->datatype, strlen(term->datatype));
    }
}

void braid_term_print(braid_buffer *out, const braid_term *term)
{
    if (term->kind == BRAID_TERM_IRI) {
        print_iri(out, term->text, term->length);
    } else if (term->kind == BRAID_TERM_BLANK || stands_bare(term)) {
        add(out, term->kind == BRAID_TERM_BLANK ? "_:" : "");
        add_bytes(out, term->text, term->length);
    } else {
        print_quoted_literal(out, term);
    }
}

braid_description braid_term_describe(const braid_term *term)
{
    if (!term)
        return (braid_description){"(nothing)"};
    braid_description description = {""};
    braid_memory no_room = {.limit_bytes = 1};
    braid_buffer out = {.memory = &no_room, .bytes = description.text, .capacity = DESCRIBED_TERM_BYTES};
    braid_term_print(&out, term);
    if (out.failed) {
        while (!braid_utf8_valid(out.bytes, out.length))
            out.length--;
        memcpy(out.bytes + out.length, "...", sizeof "...");
    }
    return description;
}

braid_description braid_graph_describe(const braid_graph *graph, braid_term_id id)
{
    return braid_term_describe(braid_graph_term(graph, id));
}

braid_description braid_graph_describe_triple(const braid_graph *graph, braid_quad quad)
{
    enum { MOST = DESCRIBED_TERM_BYTES + sizeof "..." };
    braid_description description;
    (void)snprintf(description.text, sizeof description.text, "%.*s %.*s %.*s", MOST,
                   braid_graph_describe(graph, quad.subject).text, MOST,
                   braid_graph_describe(graph, quad.predicate).text, MOST,
                   braid_graph_describe(graph, quad.object).text);
    return description;
}
