/// The planner: syntax tree to triples, and triples to a circuit. It is the one place that resolves names and types.
///
/// No `error` here may be NULL. A refusal of SQL has its position in the script; a refusal of triples has none, and
/// names the node or the triple. Nothing keeps a pointer into a syntax tree, a graph or the catalog. After a failure an
/// edit may hold part of a change, and should be released. Threads: any, each with its own arguments.
#pragma once

#include "operators/operators.h"
#include "rdf/rdf.h"
#include "sql/sql.h"

// ---- What can be read -----------------------------------------------------------------------------------------------

/// The columns that follow a stream's own on a wire: `_row`, a BIGINT, and `_time`, a TIMESTAMP.
enum { BRAID_HIDDEN_ROW, BRAID_HIDDEN_TIME, BRAID_HIDDEN_COLUMNS };

/// The table that a SELECT with no FROM reads. The catalog gives one of this name, with any columns and one row.
#define BRAID_ONE_ROW_TABLE "braid_one_row"

/// What is known of a query's column: its tie to the row's time, whether it names a window, and where it comes from.
typedef struct braid_column_facts braid_column_facts;

/// The time that rows carry, whether or not a column holds it.
typedef struct {
    const char *name; ///< Of the last column that held it; NULL if the rows have no time.
    uint64_t origin;  ///< As in that column's facts.
} braid_carried_time;

/// A stream, query or table. The engine fills one for a stream or a table, and braid_plan_compile() for a query.
typedef struct {
    braid_sql_object kind;
    const char *name;    ///< As declared.
    braid_schema schema; ///< Without the hidden columns.
    bool live;           ///< It may never end. Ignored for a table.
    bool watermarked;    ///< Its watermark moves before its end.
    bool deletes;        ///< Its rows may be deletes. Ignored for a table.
    uint64_t lineage;    ///< Changes when its rows come from somewhere else. The planner folds the name in itself.

    size_t time_column;              ///< Of a stream: the one that holds the row's time, counting the hidden ones.
    const braid_column_facts *facts; ///< Of a query: one for each column.
    braid_carried_time time;         ///< Of a query.
    bool streamed, snapshot;         ///< Of a query: it has rows from a stream; from a table, read once.
    const size_t *key;               ///< Of a table: the columns of its primary key.
    size_t key_count;
    braid_atlas *atlas;         ///< Of a map.
    braid_readiness *readiness; ///< Of a stream that is connected only while it is read; else NULL.
} braid_relation;

/// Whether a reader's plan would be the same for two relations of a query.
bool braid_relation_same(const braid_relation *a, const braid_relation *b);

typedef struct braid_search_host braid_search_host;

/// The relations that it gives stay valid until the planner's call returns.
typedef struct {
    /// The stream, query or table of that name, in any letter case. NULL if there is none.
    const braid_relation *(*find)(void *user, const char *name);
    /// Offer each such name to braid_nearest_offer(), for a hint. May be NULL.
    void (*offer_names)(void *user, braid_nearest *nearest);
    /// The stream for `FROM 'path'`, which `find` gives from then on. Called only while lowering, perhaps several times
    /// for one path. The planner gives a failure its position. May be NULL.
    braid_status (*open_file)(void *user, const char *path, const braid_relation **out, braid_error *error);
    void *user;
    const braid_search_host *search_host; ///< For sources that are chosen by data. May be NULL.
} braid_catalog;

typedef struct {
    braid_catalog catalog;
    const braid_registry *registry; ///< May be NULL.
    braid_scheduler *scheduler;     ///< May be NULL.
    braid_memory *memory;           ///< The query's account: for its circuit, its state, and the planner's own work.
} braid_planner;

// ---- Settings -------------------------------------------------------------------------------------------------------

/// What SET and CREATE QUERY ... WITH choose for a query. Zero is the default.
typedef struct {
    const char *timezone; ///< An IANA name; NULL for UTC.
    const char *process;  ///< May be NULL.
    braid_parallel parallel;
    braid_join_strategy join_strategy;
} braid_settings;

/// Apply `timezone`, `process`, `parallel` or `join_strategy`, copying text into `arena`. A bad value is refused with
/// BRAID_ERR_INVALID or the zone's own failure; any other key with BRAID_ERR_NOT_FOUND. Each has a position and a hint.
braid_status braid_settings_apply(braid_settings *settings, const braid_sql_option *option, braid_arena *arena,
                                  braid_error *error);

// ---- Queries --------------------------------------------------------------------------------------------------------

/// Check a SELECT, and add its plan to `edit` as the query `name`. To replace a query, remove it first.
braid_status braid_plan_lower(const braid_planner *planner, const braid_sql_query *query, const char *name,
                              const braid_settings *settings, braid_graph *edit, braid_error *error);

typedef BRAID_ARRAY(const char *) braid_name_list;
typedef struct braid_stream_search braid_stream_search;
typedef BRAID_ARRAY(braid_stream_search *) braid_searches;

/// A compiled query or table. All of it lives in the circuit's arena, and braid_circuit_fini() releases it.
typedef struct {
    braid_circuit circuit;
    braid_relation relation; ///< What its readers see.
    braid_settings settings; ///< As the triples have them. Each join has its own strategy, so that one is zero here.
    braid_searches searches; ///< One for each source that is chosen by data.
    braid_name_list maps;    ///< Those that it reads, from which no wire leads. One may come several times.
} braid_compiled;

/// Compile the query `name`, spelled as declared, from its triples and the catalog alone. The queries that it reads
/// must be in the catalog already. `*out` is overwritten; on failure it holds nothing.
braid_status braid_plan_compile(const braid_planner *planner, const braid_graph *graph, const char *name,
                                braid_compiled *out, braid_error *error);

// ---- The graph ------------------------------------------------------------------------------------------------------

#define BRAID_NS_TABLE "urn:braid:table:"
#define BRAID_NS_MAP "urn:braid:map:"
#define BRAID_NS_SINK "urn:braid:sink:"

/// The IRI of a stream, table, query or sink. NULL if memory ran out.
const char *braid_plan_iri(braid_arena *arena, braid_sql_object kind, const char *name);

/// The reverse. `*name` is NULL if braid_plan_iri() gives no such term. Fails only for memory.
braid_status braid_plan_read_iri(braid_arena *arena, const braid_term *term, braid_sql_object *kind, const char **name);

/// "urn:braid:Stream".
const char *braid_object_class(braid_sql_object kind);

/// Append the name of one braid:Query, or of each. One whose IRI is not `query:` and its braid:name is refused.
braid_status braid_plan_list_query(const braid_graph *graph, braid_term_id query, braid_arena *arena,
                                   braid_name_list *names, braid_error *error);
braid_status braid_plan_list_queries(const braid_graph *graph, braid_arena *arena, braid_name_list *names,
                                     braid_error *error);

/// Append the names of the streams, queries and tables that a query reads, each once, without asking the catalog.
braid_status braid_plan_list_sources(const braid_graph *graph, const char *query, braid_arena *arena,
                                     braid_name_list *names, braid_error *error);

typedef BRAID_ARRAY(braid_term_id) braid_term_list;

/// Append the subjects that describe a stream, table, query or sink, itself first.
/// Fails only for memory.
braid_status braid_plan_list_subjects(const braid_graph *graph, braid_sql_object kind, const char *name,
                                      braid_arena *arena, braid_term_list *subjects);

/// Remove the triples that describe a stream, table, query or sink. What users have said of the thing itself, outside
/// the braid: vocabulary, stays. `memory` is for its own work. Fails only for memory.
braid_status braid_plan_remove(braid_graph *edit, braid_sql_object kind, const char *name, braid_memory *memory);

/// Add the triples for the CREATE of a stream, table or sink: class, name, options as given, watermark, primary key,
/// and the columns of `schema`, which may be empty. `from` is what feeds it, or NULL. Fails only for memory.
braid_status braid_plan_describe(braid_graph *edit, const braid_sql_statement *create, braid_schema schema,
                                 const braid_relation *from, braid_memory *memory);

// ---- The other statements -------------------------------------------------------------------------------------------
// What these make is in the builder's arena, and their failures are in its error.

/// How the rows that are read or pushed become those of a stream, or of a table.
typedef struct {
    braid_schema schema; ///< All of its own columns: in declared order, or the inferred and then the computed.
    /// From [read columns, _row, _time] to [schema, _row, _time]. It has no state and needs no clean-up, and it rejects
    /// a row whose expression fails. NULL if no column is computed, for then the two are the same.
    braid_operator *compute;
    const size_t *places; ///< For each read column, its place in `schema`.
    const bool *needed;   ///< For each read column, whether `compute` or the row's time needs it, wanted or not.
    size_t time_column;   ///< As in braid_relation: that of the WATERMARK, else the first TIMESTAMP, else `_time`.
    int64_t delay_us;     ///< Of the WATERMARK.
} braid_shape;

/// Bind the computed columns and the WATERMARK of a CREATE STREAM or TABLE. `read` is its columns that are not
/// computed, in declared order; or, if it declares none, those that were inferred.
braid_status braid_plan_shape(const braid_builder *builder, const braid_sql_statement *create, braid_schema read,
                              braid_shape *out);

/// The value that an INSERT's expression gives a column. Its bytes are in the builder's arena, or in the syntax tree.
braid_status braid_plan_value(const braid_builder *builder, const braid_sql_expr *expr, braid_field column,
                              int64_t now_us, braid_value *out);

/// The place of a column that a statement names, as in an INSERT's list or a primary key. `owner` is for the message.
braid_status braid_plan_find_column(braid_schema schema, const char *owner, braid_sql_name column, size_t *out,
                                    braid_error *error);

/// Bind a WHERE, such as DELETE's, over COLUMN leaves of the relation's schema. A NULL `where` gives TRUE.
braid_status braid_plan_condition(const braid_builder *builder, const braid_sql_expr *where,
                                  const braid_relation *relation, const braid_expr **out);

/// Find a relation that a statement names, or refuse with the nearest name.
braid_status braid_plan_find_relation(const braid_catalog *catalog, braid_sql_name name, const braid_relation **out,
                                      braid_error *error);

/// The circuit that keeps `table` from the rows of the stream or query `source`, whose columns are matched by name and
/// converted as by INSERT. Its last part is the table operator. A refusal has no position. `*out` is overwritten; on
/// failure it holds nothing.
braid_status braid_plan_table(const braid_planner *planner, const braid_relation *table, const braid_relation *source,
                              const braid_settings *settings, braid_compiled *out, braid_error *error);

#include "choice.h"
