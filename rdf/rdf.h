/// The triple store that plans live in, Turtle, and SPARQL.
///
/// A graph holds quads: the triples of a default graph and of any named ones. A `const braid_graph *` is a version. It
/// never changes, any number of threads may read it, and it lives until its last reference is released. A plain
/// `braid_graph *` is an edit: it starts as a version, belongs to one thread at a time, can be read as it stands, and
/// is either kept as a new version or released. Versions share all that they have in common, their terms included, and
/// nothing here takes a lock.
///
///     braid_graph *edit = braid_graph_edit(memory, current);
///     if (!edit) ...
///     braid_graph_add_text(edit, "urn:braid:stream:s", BRAID_NS "name", "s");
///     BRAID_TRY(braid_graph_keep(edit, &next));
#pragma once

#include "base/base.h"

/// The predeclared prefixes: braid:, stream:, query:, rdf:, rdfs: and xsd:.
#define BRAID_NS "urn:braid:"
#define BRAID_NS_STREAM "urn:braid:stream:"
#define BRAID_NS_QUERY "urn:braid:query:"
#define BRAID_NS_RDF "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
#define BRAID_NS_RDFS "http://www.w3.org/2000/01/rdf-schema#"
#define BRAID_NS_XSD "http://www.w3.org/2001/XMLSchema#"
#define BRAID_RDF_TYPE BRAID_NS_RDF "type"

typedef struct braid_graph braid_graph;

// ---- Versions and edits ---------------------------------------------------------------------------------------------

/// Start an edit from `base`, or from nothing if that is NULL, in constant time. NULL if memory ran out. The account
/// must outlive every version that descends from the edit.
braid_graph *braid_graph_edit(braid_memory *memory, const braid_graph *base);

/// An edit remembers a failed allocation, and ignores all later changes. So a writer checks once, here or by keeping.
braid_status braid_graph_status(const braid_graph *edit);

/// Turn an edit into a version with one reference, forgetting the terms that no quad uses. The edit is gone either way:
/// on BRAID_ERR_NO_MEMORY it is released, and `*out` is NULL.
braid_status braid_graph_keep(braid_graph *edit, const braid_graph **out);

/// Take another reference to a version, and return it. Threads: any that holds one.
const braid_graph *braid_graph_retain(const braid_graph *version);

/// Give up a reference to a version, or drop an edit. Accepts NULL. Threads: any.
void braid_graph_release(const braid_graph *graph);

// ---- Terms ----------------------------------------------------------------------------------------------------------

typedef enum { BRAID_TERM_IRI, BRAID_TERM_BLANK, BRAID_TERM_LITERAL } braid_term_kind;

typedef struct {
    braid_term_kind kind;
    const char *text; ///< The IRI, label or lexical form, in UTF-8. Terminated in a term that a graph gives out.
    size_t length;
    const char *datatype; ///< A literal's IRI. NULL for xsd:string, and with a language.
    const char *language; ///< A literal's tag, which a graph keeps in lower case; or NULL.
} braid_term;

/// Stands for a term in one graph, and in its descendants for as long as some quad there uses the term.
typedef uint32_t braid_term_id;

#define BRAID_NO_TERM ((braid_term_id)0)           ///< Matches nothing.
#define BRAID_DEFAULT_GRAPH ((braid_term_id)1)     ///< In a quad's `graph`.
#define BRAID_ANY_TERM ((braid_term_id)UINT32_MAX) ///< In a pattern. As its `graph`, any named graph.

static inline braid_term braid_term_iri(const char *iri)
{
    return (braid_term){.kind = BRAID_TERM_IRI, .text = iri, .length = strlen(iri)};
}

/// `datatype` is NULL for a plain string.
static inline braid_term braid_term_literal(const char *text, const char *datatype)
{
    return (braid_term){.kind = BRAID_TERM_LITERAL, .text = text, .length = strlen(text), .datatype = datatype};
}

/// Read an xsd:integer, or an xsd:boolean. False if the term is anything else.
bool braid_term_to_integer(const braid_term *term, int64_t *out);
bool braid_term_to_boolean(const braid_term *term, bool *out);

/// The term that an id stands for, valid as long as the version or edit; NULL if there is none.
const braid_term *braid_graph_term(const braid_graph *graph, braid_term_id id);

/// The id of a term, or BRAID_NO_TERM if the graph does not have it.
braid_term_id braid_graph_find(const braid_graph *graph, braid_term term);
braid_term_id braid_graph_find_iri(const braid_graph *graph, const char *iri);

/// The id of a term, which is copied in if it is new. BRAID_NO_TERM if the edit has failed.
braid_term_id braid_graph_intern(braid_graph *edit, braid_term term);

/// A blank node that the graph has not had before.
braid_term_id braid_graph_new_blank(braid_graph *edit);

// ---- Matching -------------------------------------------------------------------------------------------------------

/// A quad; or a pattern, in which any part may be BRAID_ANY_TERM.
typedef struct {
    braid_term_id subject, predicate, object, graph;
} braid_quad;

static inline braid_quad braid_triple(braid_term_id subject, braid_term_id predicate, braid_term_id object)
{
    return (braid_quad){subject, predicate, object, BRAID_DEFAULT_GRAPH};
}

/// A walk over the matches of a pattern. It needs no clean-up, and adding or removing a quad ends its validity.
typedef struct {
    braid_quad quad; ///< The match that braid_matches_next() moved to.
    size_t left;     ///< How many are still to come.

    // The store's own.
    const struct braid_tree_node *root;
    const struct braid_tree_key *run, *run_end;
    size_t rank;
    unsigned index;
} braid_matches;

/// Every pattern is one range of an index, found in O(log n). The same edits give the same order.
braid_matches braid_graph_match(const braid_graph *graph, braid_quad pattern);
bool braid_matches_next(braid_matches *matches);

/// Run the next statement with `match.quad` at each match.
#define BRAID_GRAPH_EACH(match, graph, pattern) \
    for (braid_matches match = braid_graph_match(graph, pattern); braid_matches_next(&(match));)

/// The exact number of matches, in O(log n).
size_t braid_graph_count(const braid_graph *graph, braid_quad pattern);

/// The named graph with the least id above `after`, or BRAID_NO_TERM. Start from BRAID_NO_TERM.
braid_term_id braid_graph_next_named(const braid_graph *graph, braid_term_id after);

// ---- Changing -------------------------------------------------------------------------------------------------------

/// Each takes O(log n) a quad. Adding what is there, or removing what is not, does nothing.
void braid_graph_add(braid_graph *edit, braid_quad quad);
void braid_graph_remove(braid_graph *edit, braid_quad pattern);

typedef struct {
    braid_quad quad;
    bool added; ///< Else removed.
} braid_graph_change;

/// What an edit has done so far, in order, valid until its next change. The terms of removed quads can still be read.
const braid_graph_change *braid_graph_changes(const braid_graph *edit, size_t *count);

// ---- Properties: the default graph by C strings, which are whole IRIs -----------------------------------------------

void braid_graph_add_iri(braid_graph *edit, const char *subject, const char *predicate, const char *object);
void braid_graph_add_text(braid_graph *edit, const char *subject, const char *predicate, const char *text);
void braid_graph_add_integer(braid_graph *edit, const char *subject, const char *predicate, int64_t integer);
void braid_graph_add_boolean(braid_graph *edit, const char *subject, const char *predicate, bool boolean);

/// Remove every triple that has this subject.
void braid_graph_remove_subject(braid_graph *edit, braid_term_id subject);

/// The patterns (subject, predicate, any) and (any, predicate, object), for BRAID_GRAPH_EACH and the like.
braid_quad braid_graph_objects(const braid_graph *graph, braid_term_id subject, const char *predicate);
braid_quad braid_graph_subjects(const braid_graph *graph, const char *predicate, braid_term_id object);

/// Whether the subject has the rdf:type `class_iri`.
bool braid_graph_is_a(const braid_graph *graph, braid_term_id subject, const char *class_iri);

/// Read the one object of a subject and predicate. If there is none these succeed and leave `*out` as it is, so set it
/// to the default first. If there are several, or the one is of the wrong kind, they fail with BRAID_ERR_INVALID and
/// quote the triple. Text is a plain string with no zero byte.
braid_status braid_graph_get(const braid_graph *graph, braid_term_id subject, const char *predicate, braid_term_id *out,
                             braid_error *error);
braid_status braid_graph_get_text(const braid_graph *graph, braid_term_id subject, const char *predicate,
                                  const char **out, braid_error *error);
braid_status braid_graph_get_integer(const braid_graph *graph, braid_term_id subject, const char *predicate,
                                     int64_t *out, braid_error *error);
braid_status braid_graph_get_boolean(const braid_graph *graph, braid_term_id subject, const char *predicate, bool *out,
                                     braid_error *error);

/// Fail with BRAID_ERR_INVALID, naming both, unless the subject has the predicate.
braid_status braid_graph_require(const braid_graph *graph, braid_term_id subject, const char *predicate,
                                 braid_error *error);

// ---- Text -----------------------------------------------------------------------------------------------------------

/// Append a term as Turtle spells it with the predeclared prefixes: `query:warm`, `<urn:x>`, `"temp > 30"`, `7`.
void braid_term_print(braid_buffer *out, const braid_term *term);

/// Append a name as part of an IRI, with %XX for each ASCII character other than a letter, a digit, `_` and `-`.
void braid_iri_add_name(braid_buffer *out, const char *name);

/// Append the file: IRI of an absolute path.
void braid_iri_add_file(braid_buffer *out, const char *path);

/// A term or a triple for a message, as Turtle spells it, and cut short if it is long. It allocates nothing:
/// `braid_fail(error, status, "%s has no input", braid_graph_describe(graph, id).text)`.
typedef struct {
    char text[320];
} braid_description;

braid_description braid_graph_describe(const braid_graph *graph, braid_term_id id);
braid_description braid_graph_describe_triple(const braid_graph *graph, braid_quad quad);

/// Add the triples of a Turtle document to the graph `into`: BRAID_DEFAULT_GRAPH or the id of a name. The predeclared
/// prefixes need no declaration, and its blank nodes are new ones. Relative IRIs resolve against `base_iri`; if that is
/// NULL, a file's resolve against the file, and a text's are refused.
///
/// Fails with BRAID_ERR_SYNTAX or BRAID_ERR_LIMIT and a line and column, with BRAID_ERR_IO, or for memory. The edit may
/// then hold some of the triples, and should be released.
braid_status braid_turtle_read(braid_graph *edit, braid_term_id into, const char *text, size_t length,
                               const char *base_iri, braid_error *error);

/// The same for a file. It gives up with BRAID_ERR_LIMIT once the steady clock is past the deadline.
braid_status braid_turtle_read_file_until(braid_graph *edit, braid_term_id into, const char *path, const char *base_iri,
                                          int64_t deadline_ns, braid_error *error);

static inline braid_status braid_turtle_read_file(braid_graph *edit, braid_term_id into, const char *path,
                                                  const char *base_iri, braid_error *error)
{
    return braid_turtle_read_file_until(edit, into, path, base_iri, INT64_MAX, error);
}

/// Append one graph as Turtle: the prefixes that it uses, then a paragraph for each subject, with its type first. All
/// is sorted by its text, so the same triples give the same bytes. Running out of memory sets `out->failed`.
void braid_turtle_write(braid_buffer *out, const braid_graph *graph, braid_term_id from);

#include "sparql/sparql.h"
