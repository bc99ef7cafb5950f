// Who may ask what, and the routes that need no file of their own.
#include "inside.h"

#include <strings.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

// The files of server/console/, embedded by the build.
extern const char braid_console_page[], braid_console_style[], braid_console_script[];

// The page is whole in one answer, because a browser would not send the token for its parts. Only what bears the nonce
// is run, it can talk to this server alone, and no text can be turned into markup.
static void show_console(braid_exchange *self)
{
    const char *end_of_head = strstr(braid_console_page, "</head>");
    braid_http_secret nonce;
    braid_error error;
    if (braid_secret_make(&nonce, &error) != BRAID_OK) {
        braid_exchange_fail(self, &error);
        return;
    }
    braid_buffer_print(&self->answer,
                       "%.*s<style nonce=\"%s\">\n%s</style>\n<script type=\"module\" nonce=\"%s\">\n%s</script>\n%s",
                       (int)(end_of_head - braid_console_page), braid_console_page, nonce.text, braid_console_style,
                       nonce.text, braid_console_script, end_of_head);
    braid_exchange_add_header(
        self, "Content-Security-Policy",
        braid_arena_print(&self->arena,
                          "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; "
                          "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
                          "frame-ancestors 'none'; require-trusted-types-for 'script'",
                          nonce.text, nonce.text));
    braid_exchange_answer(self, MHD_HTTP_OK, "text/html; charset=utf-8");
}

// ---- The server's status, in three forms

static bool fetch_status(braid_exchange *self, const char *query)
{
    const braid_message request = {.kind = BRAID_ASK_STATUS, .name = braid_span_of(query)};
    braid_error error;
    if (braid_exchange_connect(self) && braid_exchange_ask(self, request, (braid_answer){0}, &error) != BRAID_OK)
        braid_exchange_fail(self, &error);
    return !self->code;
}

static void show_status(braid_exchange *self)
{
    if (fetch_status(self, braid_exchange_parameter(self, "query")))
        braid_exchange_answer(self, MHD_HTTP_OK, "application/json");
}

// The status moves to the arena, and leaves the answer empty.
static bool take_status(braid_exchange *self, braid_json *out)
{
    if (!fetch_status(self, NULL))
        return false;
    *out = (braid_json){braid_arena_copy(&self->arena, self->answer.bytes, self->answer.length), self->answer.length};
    self->answer.length = 0;
    self->answer.failed |= !out->bytes;
    return out->bytes;
}

static void show_metrics(braid_exchange *self)
{
    braid_json status;
    if (!take_status(self, &status))
        return;
    braid_http_write_metrics(status, &self->answer);
    braid_exchange_answer(self, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
}

static void show_health(braid_exchange *self)
{
    braid_json status;
    if (take_status(self, &status))
        braid_exchange_answer(
            self, braid_http_write_health(status, &self->answer) ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE,
            PLAIN_TEXT);
}

// ---- Access

typedef struct {
    const char *path, *methods;
    bool is_public;
    void (*answer)(braid_exchange *self);
} route;

static const route routes[] = {
    {"/", "GET, HEAD", false, show_console},       {"/health", "GET, HEAD", true, show_health},
    {"/metrics", "GET, HEAD", true, show_metrics}, {"/status", "GET, HEAD", false, show_status},
    {"/sql", "POST", false, braid_http_run_sql},   {"/sparql", "GET, POST", false, braid_http_run_sparql},
    {"/tail", "GET", false, braid_http_tail},
};

static const route *find_route(const char *path)
{
    for (size_t i = 0; i < BRAID_COUNT(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}

static bool takes_method(const route *way, const char *method)
{
    for (const char *next = way->methods; *next; next += strspn(next, ", ")) {
        const size_t length = strcspn(next, ",");
        if (strncmp(next, method, length) == 0 && !method[length])
            return true;
        next += length;
    }
    return false;
}

// Behind a proxy the page comes by HTTPS.
static bool is_same_origin(const char *origin, const char *host)
{
    braid_scan scan = {origin, origin + strlen(origin)};
    return (braid_scan_word(&scan, "http") || braid_scan_word(&scan, "https")) && strncmp(scan.next, "://", 3) == 0 &&
           strcasecmp(scan.next + 3, host) == 0;
}

static bool has_token(const braid_exchange *self)
{
    const char *offer = braid_exchange_header(self, "Authorization");
    if (!offer || strncasecmp(offer, "Bearer ", strlen("Bearer ")) != 0)
        return false;
    offer += strlen("Bearer ");
    return braid_secret_matches(&self->site->terms.token, offer + strspn(offer, " "));
}

// At the root the refusal is the page, which holds nothing of this server's, and asks for the token.
static void ask_for_token(braid_exchange *self, const route *way)
{
    if (way && way->answer == show_console)
        show_console(self);
    else
        braid_exchange_refuse(self, MHD_HTTP_UNAUTHORIZED,
                              "Send the header \"Authorization: Bearer\" with what is in DIR/token.",
                              "the token is missing or wrong");
    self->code = MHD_HTTP_UNAUTHORIZED;
    braid_exchange_add_header(self, "WWW-Authenticate", "Bearer realm=\"braid\"");
}

void braid_exchange_screen(braid_exchange *self)
{
    const char *host = braid_exchange_header(self, "Host"), *origin = braid_exchange_header(self, "Origin");
    const route *way = find_route(self->path);
    if (!host || !braid_http_is_own_host(self->site->address, self->site->terms.is_loopback, host)) {
        braid_exchange_refuse(self, MHD_HTTP_FORBIDDEN, "Use the address that --http was given.",
                              "the Host \"%.100s\" is not this server", host ? host : "");
    } else if (origin && !is_same_origin(origin, host)) {
        braid_exchange_refuse(self, MHD_HTTP_FORBIDDEN, NULL, "pages of the Origin \"%.100s\" may not use this server",
                              origin);
    } else if (!(way && way->is_public) && !has_token(self)) {
        ask_for_token(self, way);
    } else if (!way) {
        braid_exchange_refuse(self, MHD_HTTP_NOT_FOUND, "Try /, /status, /sql, /sparql, /tail, /metrics or /health.",
                              "there is nothing at \"%.100s\"", self->path);
    } else if (!takes_method(way, self->method)) {
        braid_exchange_refuse(self, MHD_HTTP_METHOD_NOT_ALLOWED, NULL, "%s takes only %s", way->path, way->methods);
        braid_exchange_add_header(self, "Allow", way->methods);
    }
}

void braid_exchange_route(braid_exchange *self)
{
    find_route(self->path)->answer(self);
}
