// A graph as Turtle for people to read: sorted, and with a paragraph for each subject.
#include "graph.h"

#include <stdlib.h>

typedef struct {
    const braid_term *subject, *predicate, *object;
} triple;

static int compare_tags(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_terms(const braid_term *a, const braid_term *b)
{
    int order = (int)a->kind - (int)b->kind;
    if (!order)
        order = braid_value_compare(BRAID_TYPE_TEXT, braid_bytes(a->text, a->length), braid_bytes(b->text, b->length));
    if (!order)
        order = compare_tags(a->datatype, b->datatype);
    return order ? order : compare_tags(a->language, b->language);
}

static bool gives_type(const triple *statement)
{
    return braid_term_is_iri(statement->predicate, BRAID_RDF_TYPE);
}

static int compare_triples(const void *first, const void *second)
{
    const triple *a = first, *b = second;
    int order = compare_terms(a->subject, b->subject);
    if (!order)
        order = gives_type(b) - gives_type(a);
    if (!order)
        order = compare_terms(a->predicate, b->predicate);
    return order ? order : compare_terms(a->object, b->object);
}

// The caller frees them. NULL if memory ran out.
static triple *sorted_triples(braid_memory *memory, const braid_graph *graph, braid_matches match)
{
    const size_t count = match.left;
    triple *triples = BRAID_NEW(memory, triple, count);
    if (!triples)
        return NULL;
    for (triple *next = triples; braid_matches_next(&match); next++)
        *next = (triple){braid_graph_term(graph, match.quad.subject), braid_graph_term(graph, match.quad.predicate),
                         braid_graph_term(graph, match.quad.object)};
    qsort(triples, count, sizeof *triples, compare_triples);
    return triples;
}

// True if there were any.
static bool write_prefixes(braid_buffer *out, const triple *triples, size_t count)
{
    bool used[NAMESPACE_COUNT] = {false}, any = false;
    for (size_t i = 0; i < count; i++) {
        const triple *statement = &triples[i];
        const braid_namespace *spaces[] = {braid_term_namespace(statement->subject),
                                           gives_type(statement) ? NULL : braid_term_namespace(statement->predicate),
                                           braid_term_namespace(statement->object)};
        for (size_t j = 0; j < BRAID_COUNT(spaces); j++)
            if (spaces[j])
                any = used[spaces[j] - braid_namespaces] = true;
    }
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        if (used[i])
            braid_buffer_print(out, "@prefix %s: <%s> .\n", braid_namespaces[i].name, braid_namespaces[i].iri);
    return any;
}

static void write_predicate(braid_buffer *out, const triple *statement)
{
    braid_buffer_add_string(out, gives_type(statement) ? "\n    a" : "\n    ");
    if (!gives_type(statement))
        braid_term_print(out, statement->predicate);
}

// A graph has one copy of each term, so terms are the same when their addresses are.
static void write_triples(braid_buffer *out, const triple *triples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const triple *statement = &triples[i];
        if (i == 0 || statement[-1].subject != statement->subject) {
            braid_buffer_add_string(out, i ? " .\n\n" : "");
            braid_term_print(out, statement->subject);
            write_predicate(out, statement);
        } else if (statement[-1].predicate != statement->predicate) {
            braid_buffer_add_string(out, " ;");
            write_predicate(out, statement);
        } else {
            braid_buffer_add_string(out, " ,\n       ");
        }
        braid_buffer_add_char(out, ' ');
        braid_term_print(out, statement->object);
    }
    braid_buffer_add_string(out, " .\n");
}

void braid_turtle_write(braid_buffer *out, const braid_graph *graph, braid_term_id from)
{
    const braid_matches all = braid_graph_match(graph, braid_all_of_graph(from));
    if (!all.left)
        return;
    triple *triples = sorted_triples(out->memory, graph, all);
    if (!triples) {
        out->failed = true;
        return;
    }
    braid_buffer_add_string(out, write_prefixes(out, triples, all.left) ? "\n" : "");
    write_triples(out, triples, all.left);
    braid_free(triples);
}
