/// What the files of server/http/ share.
#pragma once

#include "http.h"

#include <microhttpd.h>
#include <netinet/in.h>

enum {
    BRAID_HTTP_MOST_CONNECTIONS = 64,
    BRAID_HTTP_MOST_BODY_BYTES = 4 << 20,
    BRAID_HTTP_MOST_ANSWER_BYTES = 64 << 20, ///< Of what is gathered before any of it is sent.
    BRAID_HTTP_PATIENCE_SECONDS = 10,        ///< For a whole request to come, and for each piece of an answer to go.
    BRAID_HTTP_ANSWER_SECONDS = 60,
};

// address.c

/// `*out` does not block. `url` gets the address that people can open.
braid_status braid_http_listen(const char *address, int *out, bool *is_loopback, braid_buffer *url, braid_error *error);

/// Whether a request's Host is a name that its sender cannot have made up to lead here.
bool braid_http_is_own_host(const char *address, bool is_loopback, const char *host);

// token.c

/// Terminated.
typedef struct {
    char text[256];
} braid_http_secret;

/// 64 random hexadecimal digits.
braid_status braid_secret_make(braid_http_secret *out, braid_error *error);

/// Read DIR/token, which is made if it is not there.
braid_status braid_secret_load(const char *folder, braid_http_secret *out, braid_error *error);

/// Its time tells nothing of the token.
bool braid_secret_matches(const braid_http_secret *token, const char *offered);

// daemon.c

/// What the supervisor tells the process, as the `body` of a message with the folder, the address as `name`, and the
/// listening socket. The answer is a BRAID_SAY_DONE.
typedef struct {
    braid_http_secret token;
    bool is_loopback;
} braid_http_terms;

typedef struct {
    braid_memory *memory;
    const char *folder, *address;
    braid_http_terms terms;
} braid_http_site;

typedef struct {
    const char *name;
    braid_span value; ///< Terminated.
} braid_http_parameter;

typedef struct braid_http_results braid_http_results;

/// A request and its answer. Threads: that of its connection.
typedef struct {
    const braid_http_site *site;
    struct MHD_Connection *connection;
    int socket; ///< To learn that the client has left.
    const char *method, *path;
    braid_arena arena;
    BRAID_ARRAY(braid_http_parameter) parameters;
    braid_buffer body;

    unsigned code; ///< 0 until there is an answer.
    const char *type;
    BRAID_ARRAY(braid_http_parameter) headers;
    braid_buffer answer;
    size_t sent;

    braid_client *client;        ///< Once it has asked the server something.
    braid_http_results *results; ///< May have more rows for the answer.
    int64_t asked_ns;
    braid_error failure; ///< Why the server was told to give up.
} braid_exchange;

/// NULL if the request has no such header.
const char *braid_exchange_header(const braid_exchange *self, const char *name);

/// Add the parameters of a body in application/x-www-form-urlencoded to those of the URL. False if memory ran out.
bool braid_exchange_read_form(braid_exchange *self);

// exchange.c

/// The first parameter of that name, or NULL.
const char *braid_exchange_parameter(const braid_exchange *self, const char *name);

/// The strings must last as long as the exchange.
void braid_exchange_answer(braid_exchange *self, unsigned code, const char *type);
void braid_exchange_add_header(braid_exchange *self, const char *name, const char *value);

/// Append a line with the failure as JSON, and give the HTTP status that suits it.
unsigned braid_http_add_error(braid_buffer *out, const braid_error *error);

/// Answer with nothing but a failure. `hint` may be NULL.
void braid_exchange_fail(braid_exchange *self, const braid_error *error);
void braid_exchange_refuse(braid_exchange *self, unsigned code, const char *hint, const char *format, ...)
    BRAID_PRINTF(4, 5);

/// Connect to the server, or answer that it is not there.
bool braid_exchange_connect(braid_exchange *self);

/// Ask the server, and give up if the client leaves or it takes too long. TEXT is appended to the answer. The `user` of
/// the callbacks is the exchange.
braid_status braid_exchange_ask(braid_exchange *self, braid_message request, braid_answer callbacks,
                                braid_error *error);

/// Fail if the answer has run out of memory or is too large.
braid_status braid_exchange_check_answer(const braid_exchange *self, braid_error *error);

// routes.c

/// Look at the headers, and answer if they are enough to refuse the request.
void braid_exchange_screen(braid_exchange *self);

/// Answer a whole request that has passed that.
void braid_exchange_route(braid_exchange *self);

// results.c

void braid_http_run_sql(braid_exchange *self);
void braid_http_tail(braid_exchange *self);

/// Append the live rows that are waiting, if there are any.
braid_status braid_http_results_gather(braid_exchange *self, braid_error *error);

/// Whether more is to come; and wait for it, which appends nothing once the client has left.
bool braid_http_results_are_live(const braid_exchange *self);
void braid_http_results_await(braid_exchange *self);

void braid_http_results_free(braid_http_results *results); ///< Accepts NULL.

// protocol.c

void braid_http_run_sparql(braid_exchange *self);

// metrics.c. `status` is the server's answer to BRAID_ASK_STATUS.

void braid_http_write_metrics(braid_json status, braid_buffer *out);

/// Append a line for each process that does not run, or else "ok". True for the latter.
bool braid_http_write_health(braid_json status, braid_buffer *out);
