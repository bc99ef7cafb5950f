/// SPARQL 1.1 Query and Update, without SERVICE. Other folders get this through "rdf/rdf.h".
///
/// A request is parsed once and never changes, so any number of threads may share it. Each runs it with a runner of its
/// own, which owns the answer and keeps its memory from one run to the next.
///
///     BRAID_TRY(braid_sparql_parse(memory, text, length, &(braid_sparql_options){0}, &request, error));
///     braid_sparql_runner *runner = braid_sparql_runner_new(memory, request);
///     if (!runner) ...
///     BRAID_TRY(braid_sparql_query(runner, version, &(braid_sparql_input){0}, &answer, error));
#pragma once

#include "../rdf.h"

#define BRAID_SPARQL_TIME_LIMIT_US (10 * BRAID_SECOND_US)

// ---- Requests -------------------------------------------------------------------------------------------------------

/// Zero is valid. The strings are copied.
typedef struct {
    const char *base_iri; ///< What relative IRIs resolve against. If NULL, `folder` as a file: IRI.
    const char *folder;   ///< Where `LOAD <file>` looks. NULL for the working directory.
    braid_position start; ///< Where the text begins in a larger one, for every position given out. Zero for 1:1.
    /// The protocol's dataset, which replaces FROM; or NULL. Each line is a graph's IRI, after `+` for a named one.
    const char *dataset;
    bool has_parameters; ///< Read `VALUES (?a ?b) { SELECT ... }` as a parameter. Otherwise it is refused.
} braid_sparql_options;

typedef enum {
    BRAID_SPARQL_SELECT,
    BRAID_SPARQL_ASK,
    BRAID_SPARQL_CONSTRUCT, ///< Or DESCRIBE.
    BRAID_SPARQL_UPDATE,
} braid_sparql_kind;

/// A VALUES block whose row the caller gives at each run.
typedef struct {
    const char *sql;              ///< What stands between the braces, terminated. It means nothing here.
    braid_position position;      ///< Of its first byte.
    const char *const *variables; ///< Without their `?`.
    size_t variable_count;
} braid_sparql_parameter;

typedef struct {
    braid_sparql_kind kind;
    const char *const *columns; ///< The variables that a SELECT gives, without their `?`.
    size_t column_count;
    const braid_sparql_parameter *parameters; ///< In the order of the text.
    size_t parameter_count;
} braid_sparql;

/// Parse a query, or a sequence of update operations. The predeclared prefixes need no declaration, and the text is not
/// kept. A failure is BRAID_ERR_SYNTAX or BRAID_ERR_LIMIT, with a position, or for memory. `*out` is then NULL.
braid_status braid_sparql_parse(braid_memory *memory, const char *text, size_t length,
                                const braid_sparql_options *options, const braid_sparql **out, braid_error *error);

/// Accepts NULL. Its runners must be gone.
void braid_sparql_free(const braid_sparql *request);

// ---- Running --------------------------------------------------------------------------------------------------------

/// The present row of a parameter, with a type and a value for each of its variables. NULL is UNDEF. BOOLEAN, BIGINT,
/// DOUBLE and TIMESTAMP become xsd:boolean, integer, double and dateTime, and the rest strings.
typedef struct {
    const braid_type *types;
    const braid_value *values; ///< NULL if there is no row: the block then has no solution.
} braid_sparql_argument;

/// A named graph that is not stored, and that an update may read but not change.
typedef struct {
    const char *iri; ///< NULL for none.
    /// Add its triples to the *default* graph of an empty edit. Called at most once a run, if the run reads the graph.
    braid_status (*fill)(void *user, braid_graph *edit, braid_error *error);
    void *user;
} braid_sparql_view;

/// Zero is valid for a request without parameters.
typedef struct {
    braid_sparql_view view;
    const braid_sparql_argument *arguments; ///< One for each parameter.
    /// Answer "what could this give, for any arguments?" instead. The parameters' variables stay unbound, and the
    /// filters, binds, MINUS and limits that depend on them are left out. No `arguments` are read.
    bool any_arguments;
    int64_t time_limit_us; ///< 0 for BRAID_SPARQL_TIME_LIMIT_US.
} braid_sparql_input;

/// The runner's, and valid until its next run or its end.
typedef struct {
    braid_sparql_kind kind;
    const char *const *columns;
    size_t column_count, row_count;
    const braid_term *const *cells; ///< SELECT: row after row; NULL where a variable is unbound. Texts are terminated.
    bool truth;                     ///< ASK.
    const braid_graph *graph;       ///< CONSTRUCT: a version with the triples in its default graph.
} braid_sparql_answer;

/// Threads: one at a time.
typedef struct braid_sparql_runner braid_sparql_runner;

/// All that its runs need is charged to `memory`. NULL if that ran out.
braid_sparql_runner *braid_sparql_runner_new(braid_memory *memory, const braid_sparql *request);
void braid_sparql_runner_free(braid_sparql_runner *self);

/// Run a query on a version, never an edit. The runner holds a reference to it until its next run or its end, and while
/// it is given the same one, keeps what does not depend on the arguments and allocates nothing new.
/// Fails with BRAID_ERR_LIMIT when the time is up, or for memory. The runner can be used again after a failure.
braid_status braid_sparql_query(braid_sparql_runner *self, const braid_graph *version, const braid_sparql_input *input,
                                braid_sparql_answer *out, braid_error *error);

/// Run an update on an edit. After a failure the edit may hold some of the changes, and should be released.
braid_status braid_sparql_update(braid_sparql_runner *self, braid_graph *edit, const braid_sparql_input *input,
                                 braid_error *error);

// ---- Answers as text ------------------------------------------------------------------------------------------------

typedef enum {
    BRAID_SPARQL_TABLE,
    BRAID_SPARQL_JSON, ///< The W3C results format.
    BRAID_SPARQL_CSV,  ///< Text that a spreadsheet would run as a formula gets a leading apostrophe.
    BRAID_SPARQL_TURTLE,
} braid_sparql_format;

/// Append an answer. Every kind has every format: triples are rows of `subject`, `predicate` and `object`, and rows in
/// Turtle use the W3C's result-set vocabulary. Running out of memory sets `out->failed`.
void braid_sparql_write(braid_buffer *out, const braid_sparql_answer *answer, braid_sparql_format format);
