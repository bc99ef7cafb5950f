// Answering a request, and asking the server on its behalf.
#include "inside.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

const char *braid_exchange_parameter(const braid_exchange *self, const char *name)
{
    for (size_t i = 0; i < self->parameters.count; i++)
        if (strcmp(self->parameters.items[i].name, name) == 0)
            return self->parameters.items[i].value.bytes;
    return NULL;
}

void braid_exchange_answer(braid_exchange *self, unsigned code, const char *type)
{
    self->code = code;
    self->type = type;
}

void braid_exchange_add_header(braid_exchange *self, const char *name, const char *value)
{
    self->answer.failed |=
        !value || !braid_arena_push(&self->arena, &self->headers, (braid_http_parameter){name, braid_span_of(value)});
}

// ---- Failures

unsigned braid_http_add_error(braid_buffer *out, const braid_error *error)
{
    braid_buffer_add_string(out, "{\"error\":{\"message\":");
    braid_json_quote(out, error->message, strlen(error->message));
    if (*error->hint) {
        braid_buffer_add_string(out, ",\"hint\":");
        braid_json_quote(out, error->hint, strlen(error->hint));
    }
    if (error->line)
        braid_buffer_print(out, ",\"line\":%" PRIu32 ",\"column\":%" PRIu32, error->line, error->column);
    braid_buffer_add_string(out, "}}\n");
    const bool is_ours = error->status == BRAID_ERR_NO_MEMORY || (error->status == BRAID_ERR_IO && !error->line);
    return is_ours ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_BAD_REQUEST;
}

void braid_exchange_fail(braid_exchange *self, const braid_error *error)
{
    braid_buffer_fini(&self->answer);
    self->answer = (braid_buffer){.memory = self->site->memory};
    braid_exchange_answer(self, braid_http_add_error(&self->answer, error), "application/json");
}

void braid_exchange_refuse(braid_exchange *self, unsigned code, const char *hint, const char *format, ...)
{
    braid_error error = {0};
    va_list values;
    va_start(values, format);
    (void)vsnprintf(error.message, sizeof error.message, format, values);
    va_end(values);
    braid_error_hint(&error, "%s", hint ? hint : "");
    braid_exchange_fail(self, &error);
    self->code = code;
}

// ---- The server

// The cause would tell the folder to a client that may have no token.
bool braid_exchange_connect(braid_exchange *self)
{
    if (braid_client_connect(self->site->memory, self->site->folder, &self->client, &(braid_error){0}) != BRAID_OK)
        braid_exchange_refuse(self, MHD_HTTP_SERVICE_UNAVAILABLE, "It may be starting or stopping. Try again.",
                              "the server does not answer");
    return self->client;
}

braid_status braid_exchange_check_answer(const braid_exchange *self, braid_error *error)
{
    if (self->answer.failed)
        return braid_fail_memory(error);
    if (self->answer.length <= BRAID_HTTP_MOST_ANSWER_BYTES)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_LIMIT, (braid_position){0}, "the answer is larger than the limit of %d MiB",
                    BRAID_HTTP_MOST_ANSWER_BYTES >> 20);
    braid_error_hint(error, "Add a LIMIT, or use the command line, which has no such limit.");
    return BRAID_ERR_LIMIT;
}

static braid_status keep_text(void *user, braid_span text, braid_error *error)
{
    braid_exchange *self = user;
    braid_buffer_add(&self->answer, text.bytes, text.length);
    return braid_exchange_check_answer(self, error);
}

static braid_status check_patience(braid_exchange *self, braid_error *error)
{
    if (poll(&(struct pollfd){self->socket, POLLRDHUP, 0}, 1, 0) > 0)
        return braid_fail(error, BRAID_ERR_IO, "the client has left");
    if (braid_steady_clock_ns() - self->asked_ns > BRAID_HTTP_ANSWER_SECONDS * 1000000000LL)
        return braid_fail(error, BRAID_ERR_LIMIT, "the request has taken longer than the limit of %d seconds",
                          BRAID_HTTP_ANSWER_SECONDS);
    return braid_http_results_gather(self, error);
}

static void on_idle(void *user)
{
    braid_exchange *self = user;
    if (self->failure.status == BRAID_OK && check_patience(self, &self->failure) != BRAID_OK)
        braid_client_cancel(self->client);
}

braid_status braid_exchange_ask(braid_exchange *self, braid_message request, braid_answer callbacks, braid_error *error)
{
    callbacks.on_text = keep_text;
    callbacks.on_idle = on_idle;
    callbacks.user = self;
    self->asked_ns = braid_steady_clock_ns();
    const braid_status status = braid_client_ask(self->client, request, &callbacks, error);
    if (self->failure.status == BRAID_OK)
        return status;
    *error = self->failure;
    return error->status;
}
