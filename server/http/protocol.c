// /sparql: the W3C's SPARQL 1.1 Protocol.
#include "inside.h"

#include <strings.h>

// ---- Media types

// Up to the next separator, without the spaces around it.
static braid_span take_item(braid_scan *scan, const char *separators)
{
    braid_scan_spaces(scan);
    braid_span item = {scan->next, strcspn(scan->next, separators)};
    scan->next += item.length;
    while (item.length && braid_is_space(item.bytes[item.length - 1]))
        item.length--;
    return item;
}

static braid_scan scan_of(const char *text)
{
    return (braid_scan){text, text + strlen(text)};
}

static bool is_type(braid_span item, const char *type)
{
    return braid_name_matches(type, item.bytes, item.length);
}

// How closely a range of Accept fits: 3 for the type itself, 2 for text/*, 1 for */*, and 0 if it does not.
static int closeness(braid_span range, const char *type)
{
    const size_t family = strcspn(type, "/") + 1;
    if (braid_name_matches("*/*", range.bytes, range.length))
        return 1;
    if (range.length == family + 1 && range.bytes[family] == '*' && strncasecmp(range.bytes, type, family) == 0)
        return 2;
    return is_type(range, type) ? 3 : 0;
}

static double take_quality(braid_scan *scan)
{
    double quality = 1;
    while (braid_scan_char(scan, ';')) {
        const braid_span parameter = take_item(scan, ";,");
        if (strncasecmp(parameter.bytes, "q=", 2) == 0 &&
            !braid_real_parse(parameter.bytes + 2, parameter.length - 2, &quality))
            quality = 0;
    }
    return quality;
}

static double quality_of(const char *accept, const char *type)
{
    braid_scan scan = scan_of(accept);
    double found = 0;
    int closest = 0;
    do {
        const int fit = closeness(take_item(&scan, ";,"), type);
        const double quality = take_quality(&scan);
        found = fit > closest ? quality : found;
        closest = BRAID_MAX(closest, fit);
    } while (braid_scan_char(&scan, ','));
    return found;
}

typedef struct {
    const char *name, *type, *content_type;
} format;

#define TEXT_FORMAT(name, type)            \
    {                                      \
        name, type, type "; charset=utf-8" \
    }

static const format turtle = TEXT_FORMAT("turtle", "text/turtle"),
                    json = {"json", "application/sparql-results+json", "application/sparql-results+json"},
                    plain_json = {"json", "application/json", "application/json"}, csv = TEXT_FORMAT("csv", "text/csv"),
                    table = TEXT_FORMAT("table", "text/plain");

// NULL if the client takes none. Of equals, the first.
static const format *negotiate(const char *accept, braid_sparql_kind kind)
{
    const format *const offers[] = {
        kind == BRAID_SPARQL_CONSTRUCT ? &turtle : &json, &json, &plain_json, &csv, &turtle, &table};
    const format *best = NULL;
    double best_quality = 0;
    for (size_t i = 0; i < BRAID_COUNT(offers); i++) {
        const double quality = quality_of(accept && *accept ? accept : "*/*", offers[i]->type);
        if (quality > best_quality) {
            best = offers[i];
            best_quality = quality;
        }
    }
    return best;
}

// ---- The request. Each step that returns false has answered.

typedef struct {
    braid_span text;
    bool is_update;
    size_t count;
    braid_sparql_kind kind;
    braid_buffer dataset; // As braid_sparql_options has it.
} operation;

static bool read_body(braid_exchange *self, operation *out)
{
    const char *header = braid_exchange_header(self, "Content-Type");
    braid_scan scan = scan_of(header ? header : "");
    const braid_span type = take_item(&scan, ";");
    out->is_update = is_type(type, "application/sparql-update");
    if (out->is_update || is_type(type, "application/sparql-query")) {
        out->text = (braid_span){self->body.bytes, self->body.length};
        out->count++;
    } else if (!is_type(type, "application/x-www-form-urlencoded")) {
        braid_exchange_refuse(
            self, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
            "Use application/sparql-query, application/sparql-update or application/x-www-form-urlencoded.",
            "/sparql cannot read the Content-Type \"%.100s\"", header ? header : "");
    } else if (!braid_exchange_read_form(self)) {
        braid_exchange_refuse(self, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL, "out of memory");
    }
    return !self->code;
}

static bool find_text(braid_exchange *self, operation *out)
{
    const bool is_post = strcmp(self->method, "POST") == 0;
    if (is_post && !read_body(self, out))
        return false;
    for (size_t i = 0; i < self->parameters.count; i++) {
        const braid_http_parameter *given = &self->parameters.items[i];
        if (strcmp(given->name, "query") == 0 || strcmp(given->name, "update") == 0) {
            out->text = given->value;
            out->is_update = strcmp(given->name, "update") == 0;
            out->count++;
        }
    }
    if (out->count != 1) {
        braid_exchange_refuse(self, MHD_HTTP_BAD_REQUEST, "Give the parameter \"query\" or \"update\", once.",
                              "the request has %zu queries and updates", out->count);
    } else if (out->is_update && !is_post) {
        braid_exchange_refuse(self, MHD_HTTP_METHOD_NOT_ALLOWED, NULL, "an update must come by POST");
        braid_exchange_add_header(self, "Allow", "POST");
    }
    return !self->code;
}

// The server runs whatever it is sent, so an update that calls itself a query must be found out here.
static bool check_kind(braid_exchange *self, operation *asked)
{
    const braid_sparql *parsed;
    braid_error error;
    if (braid_sparql_parse(self->site->memory, asked->text.bytes, asked->text.length, &(braid_sparql_options){0},
                           &parsed, &error) != BRAID_OK) {
        braid_exchange_fail(self, &error);
        return false;
    }
    asked->kind = parsed->kind;
    braid_sparql_free(parsed);
    if (asked->is_update && asked->kind != BRAID_SPARQL_UPDATE)
        braid_exchange_refuse(self, MHD_HTTP_BAD_REQUEST, "Send it as \"query\".", "this is a query, not an update");
    else if (!asked->is_update && asked->kind == BRAID_SPARQL_UPDATE)
        braid_exchange_refuse(self, MHD_HTTP_BAD_REQUEST, "POST it as \"update\".", "this is not a query");
    return !self->code;
}

static bool is_whole_iri(braid_span text)
{
    for (size_t i = 0; i < text.length; i++)
        if ((unsigned char)text.bytes[i] <= ' ' || strchr("<>\"{}|^`\\", text.bytes[i]))
            return false;
    return braid_is_letter(*text.bytes) && strchr(text.bytes, ':') && braid_utf8_valid(text.bytes, text.length);
}

static bool find_dataset(braid_exchange *self, operation *asked)
{
    const char *plain = asked->is_update ? "using-graph-uri" : "default-graph-uri",
               *named = asked->is_update ? "using-named-graph-uri" : "named-graph-uri";
    for (size_t i = 0; i < self->parameters.count && !self->code; i++) {
        const braid_http_parameter *given = &self->parameters.items[i];
        const bool is_named = strcmp(given->name, named) == 0;
        if (!given->value.length || (!is_named && strcmp(given->name, plain) != 0)) // Forms send their empty fields.
            continue;
        if (is_whole_iri(given->value))
            braid_buffer_print(&asked->dataset, "%s%s\n", is_named ? "+" : "", given->value.bytes);
        else
            braid_exchange_refuse(self, MHD_HTTP_BAD_REQUEST, NULL, "%s takes a whole IRI, not \"%.100s\"", given->name,
                                  given->value.bytes);
    }
    if (asked->dataset.failed)
        braid_exchange_refuse(self, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL, "out of memory");
    return !self->code;
}

static void add_notice(void *user, const char *text)
{
    braid_buffer_print(&((braid_exchange *)user)->answer, "%s\n", text);
}

// An update is answered with its notices, a line for each.
static void send_on(braid_exchange *self, const operation *asked, const format *chosen)
{
    const braid_message request = {.kind = BRAID_ASK_SPARQL,
                                   .name = braid_span_of(chosen->name),
                                   .text = asked->text,
                                   .body = {asked->dataset.bytes, asked->dataset.length}};
    const braid_answer callbacks = {.on_notice = asked->is_update ? add_notice : NULL};
    braid_error error;
    if (braid_exchange_ask(self, request, callbacks, &error) == BRAID_OK)
        braid_exchange_answer(self, MHD_HTTP_OK, chosen->content_type);
    else
        braid_exchange_fail(self, &error);
}

void braid_http_run_sparql(braid_exchange *self)
{
    operation asked = {.dataset.memory = self->site->memory};
    if (find_text(self, &asked) && check_kind(self, &asked) && find_dataset(self, &asked)) {
        const format *chosen = asked.is_update ? &table : negotiate(braid_exchange_header(self, "Accept"), asked.kind);
        if (!chosen)
            braid_exchange_refuse(self, MHD_HTTP_NOT_ACCEPTABLE,
                                  "Accept application/sparql-results+json, text/csv, text/turtle or text/plain.",
                                  "the answer cannot be given in any type that the request accepts");
        else if (braid_exchange_connect(self))
            send_on(self, &asked, chosen);
    }
    braid_buffer_fini(&asked.dataset);
}
