/// What the files of a chosen Scan share.
#pragma once

#include "../flow.h"
#include "../lower.h"

#define BRAID_SOURCE_COLUMN "_source"

/// In braid:metadata, the whole of a VALUES block whose SQL has become one of the Scan's braid:values.
#define BRAID_VALUES_STAND_IN "SELECT ..."

#define BRAID_NO_CELL SIZE_MAX

// ---- survey.c: what the SPARQL could pick ---------------------------------------------------------------------------

/// A solution that it could have.
typedef struct {
    const braid_relation *stream;
    const braid_term *const *cells;
} braid_offer;

typedef struct {
    const char *text;
    const braid_sparql *request;
    const char *variable; ///< Without its `?`.
    size_t cell;          ///< Of the variable, in a solution.
} braid_pattern;

/// Zero is one that can be finished.
typedef struct {
    braid_sparql_runner *runner; ///< It owns the answer, unless an inquiry does.
    braid_sparql_answer answer;
    BRAID_ARRAY(braid_offer) offers; ///< Streams in the order in which they were made, and then queries.
    braid_name_list complaints;      ///< Of what is offered and cannot be read.
    bool is_open;                    ///< VALUES may name any stream, so all are on offer.
} braid_survey;

/// Parse a Scan's SPARQL, which starts at `start`. The caller frees `out->request`, also after a failure.
braid_status braid_pattern_parse(braid_binder *binder, const char *text, braid_position start, const char *variable,
                                 braid_pattern *out);

/// The place of a variable in a solution, or BRAID_NO_CELL. `variable` has no `?`.
size_t braid_pattern_find(const braid_pattern *pattern, const char *variable);

/// Survey for the binder's query. The caller finishes `*out`, also after a failure.
braid_status braid_survey_take(braid_binder *binder, const braid_pattern *pattern, braid_survey *out);
void braid_survey_fini(braid_survey *survey);

/// Whether an offer is the first of its stream.
static inline bool braid_survey_starts_stream(const braid_survey *survey, size_t i)
{
    return i == 0 || survey->offers.items[i].stream != survey->offers.items[i - 1].stream;
}

/// The stream or query that a term names. Fails with BRAID_ERR_INVALID if it names neither.
braid_status braid_term_name_stream(const braid_term *term, braid_arena *arena, braid_reference *out, braid_error *why);

/// Fail with BRAID_ERR_INVALID, saying that a term is passed over and why.
braid_status braid_term_pass_over(const braid_term *term, const char *reason, braid_arena *arena, braid_error *why);

// ---- inquiry.c: a review's run of the SPARQL, kept for the compilation that follows it ------------------------------

typedef struct braid_inquiry {
    const char *text;
    const braid_sparql *request;
    braid_sparql_runner *runner; ///< NULL once a search has taken it and the request.
    braid_sparql_answer answer;
} braid_inquiry;

/// Move a survey's runner and its pattern's request to the host's inquiries, if it keeps any and memory allows.
void braid_inquiry_keep(braid_binder *binder, braid_pattern *pattern, braid_survey *survey);

/// The inquiry of the binder's query with this SPARQL, if it has not been taken; or NULL.
braid_inquiry *braid_inquiry_find(const braid_binder *binder, const char *text);

/// A runner for the pattern: an inquiry's, whose request then replaces the pattern's, or a new one. NULL if memory ran
/// out.
braid_sparql_runner *braid_inquiry_take_runner(braid_binder *binder, braid_pattern *pattern);

// ---- fit.c: whether a stream has what a Scan needs ------------------------------------------------------------------

typedef struct {
    const char *name;
    braid_type type;
    size_t cell;  ///< If a variable holds its name; else BRAID_NO_CELL.
    bool is_time; ///< It holds the time of the Scan's rows.
} braid_need;

typedef struct {
    BRAID_ARRAY(braid_need) needs;
    bool needs_watermark; ///< Of a live stream.
} braid_requirements;

/// Find a stream's column by name, `_row` and `_time` too. False if it has none.
bool braid_stream_find_column(const braid_relation *stream, const char *name, size_t *place, braid_type *type);

/// The name of the stream's column that an offer has for a need. NULL if its variable is unbound or holds no string.
const char *braid_need_name(const braid_need *need, braid_offer offer);

bool braid_stream_is_timed_by(const braid_relation *stream, size_t place);
bool braid_is_hidden_field(const char *name);

/// Fill in how an offer is read, with a column for each need. With no cells, it checks only what they have no part in.
/// `pick->columns` may be NULL. Fails with BRAID_ERR_INVALID if it does not fit. `why` may be NULL.
braid_status braid_requirements_fit(const braid_requirements *required, braid_offer offer, braid_pick *pick,
                                    braid_error *why);

// ---- node.c and search.c --------------------------------------------------------------------------------------------

/// What a Scan's column needs. `item` is one of its braid:column entries.
braid_status braid_need_of(braid_binder *binder, const braid_plan_node *scan, const braid_pattern *pattern,
                           const braid_item *item, braid_need *out);

typedef struct {
    const char *text, *variable, *scan;
    braid_requirements required; ///< The switch's columns come first. In the circuit's arena.
    const braid_relation *const *candidates;
    size_t candidate_count;
    const braid_control *controls; ///< In the circuit's arena.
    bool is_open, is_watermarked;
} braid_search_spec;

/// The chooser for a switch. It has chosen nothing until braid_searches_start().
braid_status braid_search_new(braid_compiler *compiler, const braid_search_spec *spec, braid_chooser **out);

// ---- columns.c: the columns of a Scan that is written in SQL --------------------------------------------------------

/// Fill in the columns, time and watermark of the Scan for `source`, from what it declares and what is on offer.
braid_status braid_scan_infer(braid_binder *binder, const braid_sql_source *source, const braid_pattern *pattern,
                              const braid_survey *survey, braid_plan_node *scan);
