// What a Scan's SPARQL could pick, whatever its VALUES come to hold.
#include "../triples.h"
#include "inside.h"

#include <stdlib.h>

// ---- Patterns -------------------------------------------------------------------------------------------------------

size_t braid_pattern_find(const braid_pattern *pattern, const char *variable)
{
    const braid_sparql *request = pattern->request;
    size_t found = BRAID_NO_CELL;
    for (size_t i = 0; i < request->column_count; i++) {
        if (strcmp(request->columns[i], variable) == 0)
            return i;
        if (braid_name_equal(request->columns[i], variable))
            found = i;
    }
    return found;
}

braid_status braid_pattern_parse(braid_binder *binder, const char *text, braid_position start, const char *variable,
                                 braid_pattern *out)
{
    const braid_sparql_options options = {.start = start, .has_parameters = true};
    braid_error *error = binder->builder.error;
    *out = (braid_pattern){.text = text, .variable = variable};
    if (!binder->catalog->search_host)
        return braid_refuse(binder, start, "Name a stream in FROM.", "no source can be chosen here");
    BRAID_TRY(braid_binder_spend(binder, strlen(text) / 4));
    BRAID_TRY(braid_sparql_parse(binder->scratch->memory, text, strlen(text), &options, &out->request, error));
    if (out->request->kind != BRAID_SPARQL_SELECT)
        return braid_refuse(binder, start, "Write METADATA { SELECT ?camera WHERE { ... } }.",
                            "METADATA takes a SPARQL SELECT");
    out->cell = braid_pattern_find(out, variable);
    if (out->cell != BRAID_NO_CELL)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, start, "the SELECT of METADATA does not give ?%s", variable);
    braid_error_hint(error, "Start it with SELECT ?%s, or name in FROM a variable that it gives.", variable);
    return BRAID_ERR_INVALID;
}

// ---- Terms ----------------------------------------------------------------------------------------------------------

braid_status braid_term_pass_over(const braid_term *term, const char *reason, braid_arena *arena, braid_error *why)
{
    braid_buffer text = {.memory = arena->memory};
    braid_term_print(&text, term);
    braid_error_set(why, BRAID_ERR_INVALID, (braid_position){0}, "%.200s is passed over, since %s",
                    braid_buffer_string(&text), reason);
    const braid_status status = text.failed ? braid_fail_memory(why) : BRAID_ERR_INVALID;
    braid_buffer_fini(&text);
    return status;
}

braid_status braid_term_name_stream(const braid_term *term, braid_arena *arena, braid_reference *out, braid_error *why)
{
    const braid_status status = braid_reference_of_term(term, arena, out, why);
    const bool is_stream = status == BRAID_OK && (out->kind == BRAID_SQL_STREAM || out->kind == BRAID_SQL_QUERY);
    if (is_stream || status == BRAID_ERR_NO_MEMORY)
        return status;
    return braid_term_pass_over(term, "it is not the IRI of a stream or a query", arena, why);
}

// ---- Surveys --------------------------------------------------------------------------------------------------------

typedef struct {
    const braid_catalog *catalog;
    const char *query;
    braid_arena *arena;
    braid_survey *survey;
} surveyor;

static braid_status find_stream(const surveyor *s, const braid_term *term, const braid_relation **out, braid_error *why)
{
    const braid_catalog *catalog = s->catalog;
    braid_reference named;
    BRAID_TRY(braid_term_name_stream(term, s->arena, &named, why));
    if (named.kind == BRAID_SQL_QUERY && !catalog->search_host->may_read(catalog->user, s->query, named.name))
        return braid_term_pass_over(term, "the query would read its own rows", s->arena, why);
    *out = catalog->find(catalog->user, named.name);
    if (*out && (*out)->kind == named.kind)
        return BRAID_OK;
    return braid_term_pass_over(term, "it does not exist", s->arena, why);
}

/// A column or an operator, which a pattern such as `?stream braid:name ?name` matches without meaning to.
static bool is_part(const braid_term *term)
{
    return term->kind == BRAID_TERM_IRI && strncmp(term->text, BRAID_NS, strlen(BRAID_NS)) == 0 &&
           strchr(term->text, '/');
}

static braid_status consider(const surveyor *s, const braid_term *term, const braid_term *const *cells)
{
    braid_offer offer = {.cells = cells};
    braid_error why;
    const braid_status status = find_stream(s, term, &offer.stream, &why);
    if (status == BRAID_OK)
        return braid_arena_push(s->arena, &s->survey->offers, offer) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    if (status != BRAID_ERR_NO_MEMORY && is_part(term))
        return BRAID_OK;
    const char *complaint = status == BRAID_ERR_NO_MEMORY ? NULL : braid_arena_print(s->arena, "%s", why.message);
    return complaint && braid_arena_push(s->arena, &s->survey->complaints, complaint) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status consider_all(const surveyor *s, const braid_graph *graph, const braid_term *const *cells)
{
    const braid_term_id class = braid_graph_find_iri(graph, braid_object_class(BRAID_SQL_STREAM));
    s->survey->is_open = true;
    BRAID_GRAPH_EACH(match, graph, braid_graph_subjects(graph, BRAID_RDF_TYPE, class))
        BRAID_TRY(consider(s, braid_graph_term(graph, match.quad.subject), cells));
    return BRAID_OK;
}

// A stream's lineage is its place in the order of making.
static int by_stream(const void *left, const void *right)
{
    const braid_offer *a = left, *b = right;
    if (a->stream == b->stream)
        return (a->cells > b->cells) - (a->cells < b->cells);
    if (a->stream->kind != b->stream->kind)
        return a->stream->kind == BRAID_SQL_STREAM ? -1 : 1;
    if (a->stream->kind == BRAID_SQL_STREAM && a->stream->lineage != b->stream->lineage)
        return a->stream->lineage < b->stream->lineage ? -1 : 1;
    return strcmp(a->stream->name, b->stream->name);
}

static braid_status gather(const surveyor *s, const braid_pattern *pattern, const braid_graph *graph,
                           const braid_sparql_answer *answer)
{
    for (size_t i = 0; i < answer->row_count; i++) {
        const braid_term *const *cells = answer->cells + i * answer->column_count;
        if (cells[pattern->cell])
            BRAID_TRY(consider(s, cells[pattern->cell], cells));
        else if (pattern->request->parameter_count && !s->survey->is_open)
            BRAID_TRY(consider_all(s, graph, cells));
    }
    if (s->survey->offers.count)
        qsort(s->survey->offers.items, s->survey->offers.count, sizeof(braid_offer), by_stream);
    return BRAID_OK;
}

static braid_status ask(braid_binder *binder, const braid_pattern *pattern, const braid_graph *graph, braid_survey *out)
{
    const braid_inquiry *known = braid_inquiry_find(binder, pattern->text);
    if (known) {
        out->answer = known->answer;
        return BRAID_OK;
    }
    out->runner = braid_sparql_runner_new(binder->scratch->memory, pattern->request);
    if (!out->runner)
        return braid_fail_memory(binder->builder.error);
    return braid_sparql_query(out->runner, graph, &(braid_sparql_input){.any_arguments = true}, &out->answer,
                              binder->builder.error);
}

braid_status braid_survey_take(braid_binder *binder, const braid_pattern *pattern, braid_survey *out)
{
    const braid_catalog *catalog = binder->catalog;
    const braid_graph *graph = catalog->search_host->version(catalog->user);
    *out = (braid_survey){0};
    if (!graph)
        return BRAID_OK;
    BRAID_TRY(ask(binder, pattern, graph, out));
    return braid_explained(
        gather(&(surveyor){catalog, binder->query, binder->scratch, out}, pattern, graph, &out->answer),
        binder->builder.error);
}

void braid_survey_fini(braid_survey *survey)
{
    braid_sparql_runner_free(survey->runner);
    *survey = (braid_survey){0};
}

// ---- A whole query's offers -----------------------------------------------------------------------------------------

static braid_status list_names(braid_binder *binder, const braid_pattern *pattern, braid_name_list *names)
{
    braid_survey survey;
    braid_status status = braid_survey_take(binder, pattern, &survey);
    for (size_t i = 0; status == BRAID_OK && i < survey.offers.count; i++) {
        const char *name = braid_arena_print(binder->scratch, "%s", survey.offers.items[i].stream->name);
        status = name && braid_arena_push(binder->scratch, names, name) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    braid_survey_fini(&survey);
    return status;
}

static braid_status list_offers(braid_binder *binder, const braid_graph *graph, braid_term_id node,
                                braid_name_list *names)
{
    const char *text = NULL, *variable = NULL;
    braid_pattern pattern;
    BRAID_TRY(braid_graph_get_text(graph, node, BRAID_NS "metadata", &text, binder->builder.error));
    BRAID_TRY(braid_graph_get_text(graph, node, BRAID_NS "variable", &variable, binder->builder.error));
    if (!text || !variable)
        return BRAID_OK;
    braid_status status = braid_pattern_parse(binder, text, (braid_position){0}, variable, &pattern);
    if (status == BRAID_OK)
        status = list_names(binder, &pattern, names);
    braid_sparql_free(pattern.request);
    return status;
}

braid_status braid_plan_list_offers(const braid_planner *planner, const braid_graph *graph, const char *query,
                                    braid_arena *arena, braid_name_list *names, braid_error *error)
{
    braid_binder binder = braid_binder_for(planner, query, arena, arena, error);
    const char *iri = braid_plan_iri(arena, BRAID_SQL_QUERY, query);
    BRAID_NEED(&binder, iri);
    BRAID_GRAPH_EACH(node, graph, braid_graph_subjects(graph, BRAID_QUERY_PROPERTY, braid_graph_find_iri(graph, iri)))
        BRAID_TRY(braid_explained(list_offers(&binder, graph, node.quad.subject, names), error));
    return BRAID_OK;
}
