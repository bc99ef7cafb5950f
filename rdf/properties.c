// The default graph as subjects with properties, which is how plans are written and read.
#include "graph.h"

static void add_property(braid_graph *edit, const char *subject, const char *predicate, braid_term object)
{
    braid_quad triple = {.graph = BRAID_DEFAULT_GRAPH};
    triple.subject = braid_graph_intern(edit, braid_term_iri(subject));
    triple.predicate = braid_graph_intern(edit, braid_term_iri(predicate));
    triple.object = braid_graph_intern(edit, object);
    braid_graph_add(edit, triple);
}

void braid_graph_add_iri(braid_graph *edit, const char *subject, const char *predicate, const char *object)
{
    add_property(edit, subject, predicate, braid_term_iri(object));
}

void braid_graph_add_text(braid_graph *edit, const char *subject, const char *predicate, const char *text)
{
    add_property(edit, subject, predicate, braid_term_literal(text, NULL));
}

void braid_graph_add_integer(braid_graph *edit, const char *subject, const char *predicate, int64_t integer)
{
    char text[BRAID_NUMBER_CHARS + 1];
    text[braid_integer_print(integer, text)] = '\0';
    add_property(edit, subject, predicate, braid_term_literal(text, BRAID_NS_XSD "integer"));
}

void braid_graph_add_boolean(braid_graph *edit, const char *subject, const char *predicate, bool boolean)
{
    add_property(edit, subject, predicate, braid_term_literal(boolean ? "true" : "false", BRAID_NS_XSD "boolean"));
}

void braid_graph_remove_subject(braid_graph *edit, braid_term_id subject)
{
    braid_graph_remove(edit, braid_triple(subject, BRAID_ANY_TERM, BRAID_ANY_TERM));
}

braid_quad braid_graph_objects(const braid_graph *graph, braid_term_id subject, const char *predicate)
{
    return braid_triple(subject, braid_graph_find_iri(graph, predicate), BRAID_ANY_TERM);
}

braid_quad braid_graph_subjects(const braid_graph *graph, const char *predicate, braid_term_id object)
{
    return braid_triple(BRAID_ANY_TERM, braid_graph_find_iri(graph, predicate), object);
}

bool braid_graph_is_a(const braid_graph *graph, braid_term_id subject, const char *class_iri)
{
    const braid_term_id type = braid_graph_find_iri(graph, BRAID_RDF_TYPE);
    return braid_graph_count(graph, braid_triple(subject, type, braid_graph_find_iri(graph, class_iri))) > 0;
}

// The triple's object is BRAID_NO_TERM if there is none.
static braid_status find_only(const braid_graph *graph, braid_term_id subject, const char *predicate,
                              braid_quad *triple, braid_error *error)
{
    braid_matches matches = braid_graph_match(graph, braid_graph_objects(graph, subject, predicate));
    *triple = braid_matches_next(&matches) ? matches.quad : (braid_quad){0};
    if (!braid_matches_next(&matches))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "the triple %s has a rival with the object %s",
                    braid_graph_describe_triple(graph, *triple).text,
                    braid_graph_describe(graph, matches.quad.object).text);
    braid_error_hint(error, "Only one is allowed. Delete the old triple when you insert the new one.");
    return BRAID_ERR_INVALID;
}

static braid_status fail_kind(const braid_graph *graph, braid_quad triple, const char *wanted, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_INVALID, "the object of the triple %s must be %s",
                      braid_graph_describe_triple(graph, triple).text, wanted);
}

braid_status braid_graph_get(const braid_graph *graph, braid_term_id subject, const char *predicate, braid_term_id *out,
                             braid_error *error)
{
    braid_quad triple;
    BRAID_TRY(find_only(graph, subject, predicate, &triple, error));
    if (triple.object)
        *out = triple.object;
    return BRAID_OK;
}

braid_status braid_graph_get_text(const braid_graph *graph, braid_term_id subject, const char *predicate,
                                  const char **out, braid_error *error)
{
    braid_quad triple;
    BRAID_TRY(find_only(graph, subject, predicate, &triple, error));
    const braid_term *term = braid_graph_term(graph, triple.object);
    if (!term)
        return BRAID_OK;
    if (term->kind != BRAID_TERM_LITERAL || term->datatype || term->language || strlen(term->text) != term->length)
        return fail_kind(graph, triple, "a plain string", error);
    *out = term->text;
    return BRAID_OK;
}

braid_status braid_graph_get_integer(const braid_graph *graph, braid_term_id subject, const char *predicate,
                                     int64_t *out, braid_error *error)
{
    braid_quad triple;
    BRAID_TRY(find_only(graph, subject, predicate, &triple, error));
    const braid_term *term = braid_graph_term(graph, triple.object);
    return !term || braid_term_to_integer(term, out) ? BRAID_OK : fail_kind(graph, triple, "a 64-bit integer", error);
}

braid_status braid_graph_get_boolean(const braid_graph *graph, braid_term_id subject, const char *predicate, bool *out,
                                     braid_error *error)
{
    braid_quad triple;
    BRAID_TRY(find_only(graph, subject, predicate, &triple, error));
    const braid_term *term = braid_graph_term(graph, triple.object);
    return !term || braid_term_to_boolean(term, out) ? BRAID_OK : fail_kind(graph, triple, "true or false", error);
}

braid_status braid_graph_require(const braid_graph *graph, braid_term_id subject, const char *predicate,
                                 braid_error *error)
{
    if (braid_graph_count(graph, braid_graph_objects(graph, subject, predicate)))
        return BRAID_OK;
    const braid_term missing = braid_term_iri(predicate);
    return braid_fail(error, BRAID_ERR_INVALID, "%s has no %s", braid_graph_describe(graph, subject).text,
                      braid_term_describe(&missing).text);
}
