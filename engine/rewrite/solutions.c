// The answer to a SPARQL query, as rows. A column has the type that all of its terms fit, which at worst is TEXT.
#include "../inside.h"

static braid_type type_named_by(const char *datatype)
{
    static const braid_field types[] = {
        {"integer", BRAID_TYPE_BIGINT},  {"long", BRAID_TYPE_BIGINT},        {"int", BRAID_TYPE_BIGINT},
        {"decimal", BRAID_TYPE_DOUBLE},  {"double", BRAID_TYPE_DOUBLE},      {"float", BRAID_TYPE_DOUBLE},
        {"boolean", BRAID_TYPE_BOOLEAN}, {"dateTime", BRAID_TYPE_TIMESTAMP},
    };
    const size_t prefix = strlen(BRAID_NS_XSD);
    for (size_t i = 0; datatype && i < BRAID_COUNT(types); i++)
        if (strncmp(datatype, BRAID_NS_XSD, prefix) == 0 && strcmp(datatype + prefix, types[i].name) == 0)
            return types[i].type;
    return BRAID_TYPE_TEXT;
}

static braid_status convert(const braid_term *term, braid_type type, braid_arena *arena, braid_value *out)
{
    if (term && type != BRAID_TYPE_TEXT)
        return braid_value_parse(type, term->text, term->length, NULL, arena, out, NULL);
    if (term && term->kind == BRAID_TERM_BLANK) {
        *out = braid_string(braid_arena_print(arena, "_:%s", term->text));
        return out->is_null ? BRAID_ERR_NO_MEMORY : BRAID_OK;
    }
    *out = term ? braid_bytes(term->text, term->length) : braid_null();
    return BRAID_OK;
}

static bool is_number(braid_type type)
{
    return type == BRAID_TYPE_BIGINT || type == BRAID_TYPE_DOUBLE;
}

static braid_type type_of_column(const braid_sparql_answer *answer, size_t column, braid_arena *arena)
{
    braid_type common = BRAID_TYPE_NULL;
    for (size_t row = 0; row < answer->row_count; row++) {
        const braid_term *term = answer->cells[row * answer->column_count + column];
        if (!term)
            continue;
        const braid_type own = type_named_by(term->datatype);
        const bool agrees = common == BRAID_TYPE_NULL || common == own;
        braid_value value;
        if (own == BRAID_TYPE_TEXT || !(agrees || (is_number(common) && is_number(own))) ||
            convert(term, own, arena, &value) != BRAID_OK)
            return BRAID_TYPE_TEXT;
        common = agrees ? own : BRAID_TYPE_DOUBLE;
    }
    return common == BRAID_TYPE_NULL ? BRAID_TYPE_TEXT : common;
}

static braid_status reply_with_table(braid_runtime *runtime, const braid_script *script,
                                     const braid_sparql_answer *answer, braid_arena *arena, braid_error *error)
{
    const size_t width = answer->column_count;
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, width);
    braid_value *row = BRAID_ARENA_NEW(arena, braid_value, width);
    if (!fields || !row)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < width; i++)
        fields[i] = (braid_field){answer->columns[i], type_of_column(answer, i, arena)};
    const braid_arena_mark start = braid_arena_here(arena);
    braid_reply reply = braid_reply_begin(runtime, script, (braid_schema){fields, width}, error);
    for (size_t at = 0; at < answer->row_count && reply.status == BRAID_OK; at++) {
        for (size_t i = 0; i < width && reply.status == BRAID_OK; i++)
            reply.status = convert(answer->cells[at * width + i], fields[i].type, arena, &row[i]);
        braid_reply_add(&reply, row);
        braid_arena_rewind(arena, start);
    }
    return braid_reply_end(&reply);
}

static braid_status tabulate_triples(braid_sparql_answer *answer, braid_arena *arena)
{
    static const char *const columns[] = {"subject", "predicate", "object"};
    const braid_quad all = braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM);
    answer->columns = columns;
    answer->column_count = BRAID_COUNT(columns);
    answer->row_count = braid_graph_count(answer->graph, all);
    const braid_term **cell = BRAID_ARENA_NEW(arena, const braid_term *, answer->row_count * answer->column_count);
    answer->cells = cell;
    if (!cell)
        return BRAID_ERR_NO_MEMORY;
    BRAID_GRAPH_EACH(match, answer->graph, all) {
        *cell++ = braid_graph_term(answer->graph, match.quad.subject);
        *cell++ = braid_graph_term(answer->graph, match.quad.predicate);
        *cell++ = braid_graph_term(answer->graph, match.quad.object);
    }
    return BRAID_OK;
}

braid_status braid_solutions_reply(braid_runtime *runtime, const braid_script *script,
                                   const braid_sparql_answer *answer, braid_error *error)
{
    static const char *const ask = "ask";
    const braid_term truth = braid_term_literal(answer->truth ? "true" : "false", BRAID_NS_XSD "boolean");
    const braid_term *cell = &truth;
    braid_sparql_answer table = *answer;
    braid_arena arena = {.memory = &runtime->memory};
    if (answer->kind == BRAID_SPARQL_ASK)
        table = (braid_sparql_answer){.columns = &ask, .column_count = 1, .row_count = 1, .cells = &cell};
    braid_status status = answer->kind == BRAID_SPARQL_CONSTRUCT ? tabulate_triples(&table, &arena) : BRAID_OK;
    if (status == BRAID_OK)
        status = reply_with_table(runtime, script, &table, &arena, error);
    braid_arena_fini(&arena);
    return status;
}
