// Answers as a table, JSON, CSV or Turtle.
#include "../graph.h"

#define RESULT_SET "http://www.w3.org/2001/sw/DataAccess/tests/result-set#"

static const braid_term *cell_at(const braid_sparql_answer *rows, size_t row, size_t column)
{
    return rows->cells[row * rows->column_count + column];
}

// ---- JSON -----------------------------------------------------------------------------------------------------------

static void add_member(braid_buffer *out, const char *name, const char *text)
{
    if (!text)
        return;
    braid_buffer_print(out, ",\"%s\":", name);
    braid_json_quote(out, text, strlen(text));
}

static void add_json_term(braid_buffer *out, const braid_term *term)
{
    static const char *const kinds[] = {
        [BRAID_TERM_IRI] = "uri", [BRAID_TERM_BLANK] = "bnode", [BRAID_TERM_LITERAL] = "literal"};
    braid_buffer_print(out, "{\"type\":\"%s\",\"value\":", kinds[term->kind]);
    braid_json_quote(out, term->text, term->length);
    add_member(out, "xml:lang", term->language);
    add_member(out, "datatype", term->datatype);
    braid_buffer_add_char(out, '}');
}

static void write_json(braid_buffer *out, const braid_sparql_answer *rows)
{
    braid_buffer_add_string(out, "{\"head\":{\"vars\":[");
    for (size_t column = 0; column < rows->column_count; column++)
        braid_buffer_print(out, "%s\"%s\"", column ? "," : "", rows->columns[column]);
    braid_buffer_add_string(out, "]},\"results\":{\"bindings\":[");
    for (size_t row = 0; row < rows->row_count; row++) {
        braid_buffer_add_string(out, row ? ",{" : "{");
        for (size_t column = 0, written = 0; column < rows->column_count; column++) {
            if (cell_at(rows, row, column)) {
                braid_buffer_print(out, "%s\"%s\":", written++ ? "," : "", rows->columns[column]);
                add_json_term(out, cell_at(rows, row, column));
            }
        }
        braid_buffer_add_char(out, '}');
    }
    braid_buffer_add_string(out, "]}}\n");
}

// ---- CSV ------------------------------------------------------------------------------------------------------------

static void add_csv_term(braid_buffer *out, const braid_term *term)
{
    const size_t start = out->length;
    braid_buffer_add_string(out, term->kind == BRAID_TERM_BLANK ? "_:" : "");
    if (braid_csv_is_formula(braid_bytes(term->text, term->length)))
        braid_buffer_add_char(out, '\'');
    braid_buffer_add(out, term->text, term->length);
    braid_csv_quote_since(out, start, ',');
}

static void write_csv(braid_buffer *out, const braid_sparql_answer *rows)
{
    for (size_t column = 0; column < rows->column_count; column++)
        braid_buffer_print(out, "%s%s", column ? "," : "", rows->columns[column]);
    braid_buffer_add_char(out, '\n');
    for (size_t row = 0; row < rows->row_count; row++) {
        for (size_t column = 0; column < rows->column_count; column++) {
            braid_buffer_add_string(out, column ? "," : "");
            if (cell_at(rows, row, column))
                add_csv_term(out, cell_at(rows, row, column));
        }
        braid_buffer_add_char(out, '\n');
    }
}

// ---- Turtle ---------------------------------------------------------------------------------------------------------

static void add_turtle_solution(braid_buffer *out, const braid_sparql_answer *rows, size_t row)
{
    braid_buffer_print(out, " ;\n    rs:solution [\n        rs:index %zu", row + 1);
    for (size_t column = 0; column < rows->column_count; column++) {
        if (cell_at(rows, row, column)) {
            braid_buffer_print(out, " ;\n        rs:binding [ rs:variable \"%s\" ; rs:value ", rows->columns[column]);
            braid_term_print(out, cell_at(rows, row, column));
            braid_buffer_add_string(out, " ]");
        }
    }
    braid_buffer_add_string(out, "\n    ]");
}

static void write_result_set(braid_buffer *out, const braid_sparql_answer *answer)
{
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        braid_buffer_print(out, "@prefix %s: <%s> .\n", braid_namespaces[i].name, braid_namespaces[i].iri);
    braid_buffer_add_string(out, "@prefix rs: <" RESULT_SET "> .\n\n[] a rs:ResultSet");
    if (answer->kind == BRAID_SPARQL_ASK)
        braid_buffer_print(out, " ;\n    rs:boolean %s", answer->truth ? "true" : "false");
    for (size_t column = 0; column < answer->column_count; column++)
        braid_buffer_print(out, " ;\n    rs:resultVariable \"%s\"", answer->columns[column]);
    for (size_t row = 0; row < answer->row_count; row++)
        add_turtle_solution(out, answer, row);
    braid_buffer_add_string(out, " .\n");
}

// ---- Tables ---------------------------------------------------------------------------------------------------------

static void fill_table(braid_text_table *table, const braid_sparql_answer *rows, braid_buffer *spelling)
{
    for (size_t column = 0; column < rows->column_count; column++)
        braid_text_table_add(table, rows->columns[column], strlen(rows->columns[column]));
    for (size_t cell = 0; cell < rows->row_count * rows->column_count; cell++) {
        spelling->length = 0;
        if (rows->cells[cell])
            braid_term_print(spelling, rows->cells[cell]);
        const char *text = braid_buffer_string(spelling);
        braid_text_table_add(table, text, spelling->failed ? 0 : spelling->length);
    }
}

static void write_table(braid_buffer *out, const braid_sparql_answer *rows)
{
    braid_buffer spelling = {.memory = out->memory};
    braid_text_table table = {.columns = BRAID_NEW(out->memory, braid_text_column, rows->column_count),
                              .column_count = rows->column_count,
                              .text.memory = out->memory,
                              .holds_header = true};
    if (table.columns)
        fill_table(&table, rows, &spelling);
    out->failed |= !table.columns || table.text.failed || spelling.failed;
    if (!out->failed)
        braid_text_table_draw(&table, out);
    braid_text_table_fini(&table);
    braid_free(table.columns);
    braid_buffer_fini(&spelling);
}

// ---- Each kind of answer --------------------------------------------------------------------------------------------

static void (*const row_writers[])(braid_buffer *out, const braid_sparql_answer *rows) = {
    [BRAID_SPARQL_TABLE] = write_table,
    [BRAID_SPARQL_JSON] = write_json,
    [BRAID_SPARQL_CSV] = write_csv,
    [BRAID_SPARQL_TURTLE] = write_result_set,
};

static void write_triples(braid_buffer *out, const braid_graph *graph, braid_sparql_format format)
{
    static const char *const columns[] = {"subject", "predicate", "object"};
    const braid_quad all = braid_all_of_graph(BRAID_DEFAULT_GRAPH);
    const size_t count = braid_graph_count(graph, all);
    const braid_term **cells = BRAID_NEW(out->memory, const braid_term *, 3 * count), **cell = cells;
    if (!cells) {
        out->failed = true;
        return;
    }
    BRAID_GRAPH_EACH(match, graph, all) {
        *cell++ = braid_graph_term(graph, match.quad.subject);
        *cell++ = braid_graph_term(graph, match.quad.predicate);
        *cell++ = braid_graph_term(graph, match.quad.object);
    }
    row_writers[format](
        out, &(braid_sparql_answer){.columns = columns, .column_count = 3, .row_count = count, .cells = cells});
    braid_free(cells);
}

void braid_sparql_write(braid_buffer *out, const braid_sparql_answer *answer, braid_sparql_format format)
{
    const char *truth = answer->truth ? "true" : "false";
    if (answer->kind == BRAID_SPARQL_CONSTRUCT && format == BRAID_SPARQL_TURTLE)
        braid_turtle_write(out, answer->graph, BRAID_DEFAULT_GRAPH);
    else if (answer->kind == BRAID_SPARQL_CONSTRUCT)
        write_triples(out, answer->graph, format);
    else if (answer->kind == BRAID_SPARQL_ASK && format != BRAID_SPARQL_TURTLE)
        braid_buffer_print(out, format == BRAID_SPARQL_JSON ? "{\"head\":{},\"boolean\":%s}\n" : "%s\n", truth);
    else if (answer->kind != BRAID_SPARQL_UPDATE)
        row_writers[format](out, answer);
}
