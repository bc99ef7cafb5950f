/// What a version or an edit is made of. All of it is trees, so starting an edit copies only their roots.
#pragma once

#include "rdf.h"
#include "tree.h"

/// The parts of a quad, wherever they are kept in an array.
enum { SUBJECT, PREDICATE, OBJECT, GRAPH, QUAD_PARTS, TRIPLE_PARTS = GRAPH };

/// The orders in which quads are kept. Every pattern fixes a leading part of one of them. All quads are in the first
/// three; the others serve patterns over any named graph, and leave the default graph out.
typedef enum { GSPO, GPOS, GOSP, SPOG, POSG, OSPG, INDEX_COUNT } braid_index;

enum { RECENT_TERMS = 256 };

/// The terms that were last found, each at a place that follows from its hash and at one that follows from its id. They
/// are all in the graph, so any reader may put one here, and needs no ordering to use what another has put.
typedef struct {
    _Atomic(struct stored_term *) by_hash[RECENT_TERMS], by_id[RECENT_TERMS];
} braid_recent_terms;

struct braid_graph {
    braid_shared shared;
    braid_memory *memory;
    braid_tree indexes[INDEX_COUNT];
    braid_tree terms_by_id;  ///< (id, the term's block)
    braid_tree ids_by_hash;  ///< (the term's hash, id)
    braid_term_id newest_id; ///< Ids count up and wrap round, so a forgotten one is not soon used again.
    uint64_t blank_count;
    braid_recent_terms recent;

    // Of an edit only.
    BRAID_ARRAY(braid_graph_change) changes;
    BRAID_ARRAY(braid_term_id) new_terms;
    bool failed;
};

/// Whether any part of any quad is this term.
bool braid_graph_uses(const braid_graph *graph, braid_term_id id);

/// Take a term out of an edit, if it is there and no quad uses it.
void braid_graph_forget_if_unused(braid_graph *edit, braid_term_id id);

/// The predeclared prefixes, in the order in which they are written.
typedef struct {
    const char *name, *iri;
} braid_namespace;

enum { NAMESPACE_COUNT = 6 };
extern const braid_namespace braid_namespaces[NAMESPACE_COUNT];

/// The prefix that braid_term_print() writes in a term or its datatype, or NULL.
const braid_namespace *braid_term_namespace(const braid_term *term);

/// As braid_graph_describe(), for a term that may be in no graph, or be NULL.
braid_description braid_term_describe(const braid_term *term);

/// A term as a graph keeps it, but for the case of its language. The other two take such terms.
braid_term braid_term_normalised(braid_term term);
uint64_t braid_term_hash(const braid_term *term);
bool braid_term_same(const braid_term *a, const braid_term *b);
void braid_language_lower(char *tag);

/// Whether Turtle could hold the tag: letters, and then any parts of letters and digits, each after a hyphen.
bool braid_language_is_valid(const char *tag, size_t length);

bool braid_iri_is_absolute(const char *iri);
void braid_iri_add_resolved(braid_buffer *out, const char *relative, const char *base);

/// The position that follows `length` bytes of text, which start at `position`.
braid_position braid_position_after(braid_position position, const char *text, size_t length);

/// The first byte that is zero or not UTF-8, or NULL.
const char *braid_text_fault(const char *text, const char *end);

static inline braid_quad braid_all_of_graph(braid_term_id graph)
{
    return (braid_quad){BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM, graph};
}

static inline bool braid_term_is_iri(const braid_term *term, const char *iri)
{
    return term->kind == BRAID_TERM_IRI && term->length == strlen(iri) && memcmp(term->text, iri, term->length) == 0;
}

static inline bool braid_term_has_datatype(const braid_term *term, const char *datatype)
{
    return term->datatype && strcmp(term->datatype, datatype) == 0;
}
