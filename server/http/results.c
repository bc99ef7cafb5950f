// POST /sql and GET /tail: results as JSON Lines. What the statements give is gathered before any of it is sent, so
// that the HTTP status can tell a refusal. Live rows follow as they come.
#include "inside.h"

#include <inttypes.h>

enum { TAIL_ROWS_PER_SECOND = 50, TAIL_PIECE_BYTES = 256 << 10, SECOND_NS = 1000 * 1000 * 1000 };

typedef struct {
    size_t number;
    braid_formatter *formatter;
    braid_ring_reader *ring; // While it is live.
} result;

struct braid_http_results {
    BRAID_ARRAY(result) all;
    braid_watch *watch;
    bool has_ended;

    // A tail passes rows over rather than hold up its query.
    bool is_tail;
    size_t allowance;
    uint64_t skipped;
    int64_t renewal_ns;
};

static void close_ring(braid_http_results *results, result *one)
{
    if (one->ring)
        braid_watch_remove(results->watch, one->ring);
    braid_ring_reader_free(one->ring);
    one->ring = NULL;
}

void braid_http_results_free(braid_http_results *results)
{
    if (!results)
        return;
    for (size_t i = 0; i < results->all.count; i++) {
        close_ring(results, &results->all.items[i]);
        braid_formatter_free(results->all.items[i].formatter);
    }
    braid_watch_free(results->watch);
}

static result *latest(const braid_exchange *self)
{
    return &self->results->all.items[self->results->all.count - 1];
}

// ---- Lines

static braid_status add_result(braid_exchange *self, const braid_heading *heading, bool is_live, braid_error *error)
{
    braid_buffer *out = &self->answer;
    if (!braid_arena_push(&self->arena, &self->results->all, (result){0}) ||
        braid_formatter_new(out->memory, BRAID_OUTPUT_JSON, heading->schema, BRAID_FORMATTER_DEFAULTS,
                            &latest(self)->formatter) != BRAID_OK)
        return braid_fail_memory(error);
    latest(self)->number = self->results->all.count;
    braid_buffer_print(out, "{\"result\":%zu,\"columns\":[", latest(self)->number);
    for (size_t i = 0; i < heading->schema.count; i++) {
        const braid_field *field = &heading->schema.fields[i];
        braid_buffer_add_string(out, i ? ",{\"name\":" : "{\"name\":");
        braid_json_quote(out, field->name, strlen(field->name));
        braid_buffer_print(out, ",\"type\":\"%s\"}", braid_type_name(field->type));
    }
    braid_buffer_print(out, "],\"live\":%s}\n", is_live ? "true" : "false");
    return braid_exchange_check_answer(self, error);
}

static braid_status add_row(braid_exchange *self, const result *one, const braid_batch *batch, size_t at,
                            braid_error *error)
{
    braid_buffer *out = &self->answer;
    braid_buffer_print(out, "{\"result\":%zu,\"row\":", one->number);
    if (braid_formatter_row(one->formatter, batch->columns, at, batch->stamps[at].flags, out) != BRAID_OK)
        return braid_fail_memory(error);
    out->length--; // The end of its line.
    braid_buffer_add_string(out, "}\n");
    return braid_exchange_check_answer(self, error);
}

static braid_status add_rows(braid_exchange *self, const result *one, const braid_batch *batch, braid_error *error)
{
    braid_http_results *results = self->results;
    for (size_t i = 0; i < batch->count; i++) {
        if (results->is_tail && (!results->allowance || self->answer.length > TAIL_PIECE_BYTES)) {
            results->skipped += batch->count - i;
            break;
        }
        results->allowance -= results->is_tail;
        BRAID_TRY(add_row(self, one, batch, braid_batch_at(batch, i), error));
    }
    return BRAID_OK;
}

static void add_gap(braid_buffer *out, const result *one, uint64_t missed)
{
    if (missed)
        braid_buffer_print(out, "{\"result\":%zu,\"missed\":%" PRIu64 "}\n", one->number, missed);
    else
        braid_buffer_print(out, "{\"result\":%zu,\"missed\":null}\n", one->number);
}

// `failure` is NULL for success. Gives the HTTP status.
static unsigned add_ending(braid_exchange *self, const braid_error *failure)
{
    self->results->has_ended = true;
    if (failure)
        return braid_http_add_error(&self->answer, failure);
    braid_buffer_add_string(&self->answer, "{\"done\":true}\n");
    return MHD_HTTP_OK;
}

// ---- Live rows

static braid_status gather_ring(braid_exchange *self, result *one, braid_error *error)
{
    const uint64_t horizon = braid_ring_horizon(one->ring);
    while (one->ring && !braid_ring_has_passed(one->ring, horizon)) {
        braid_record record;
        BRAID_TRY(braid_ring_take(one->ring, &record, error));
        if (record.kind == BRAID_RECORD_NONE)
            break;
        if (record.kind == BRAID_RECORD_ROWS)
            BRAID_TRY(add_rows(self, one, &record.batch, error));
        else if (record.kind == BRAID_RECORD_GAP)
            add_gap(&self->answer, one, record.missed);
        else if (record.kind == BRAID_RECORD_END)
            close_ring(self->results, one);
    }
    return BRAID_OK;
}

static void renew_allowance(braid_exchange *self)
{
    braid_http_results *results = self->results;
    if (results->skipped)
        add_gap(&self->answer, latest(self), results->skipped);
    results->skipped = 0;
    results->allowance = TAIL_ROWS_PER_SECOND;
    results->renewal_ns = braid_steady_clock_ns() + SECOND_NS;
}

braid_status braid_http_results_gather(braid_exchange *self, braid_error *error)
{
    braid_http_results *results = self->results;
    if (results && results->is_tail && braid_steady_clock_ns() >= results->renewal_ns)
        renew_allowance(self);
    for (size_t i = 0; results && i < results->all.count; i++)
        if (results->all.items[i].ring)
            BRAID_TRY(gather_ring(self, &results->all.items[i], error));
    return BRAID_OK;
}

static bool has_ring(const braid_http_results *results)
{
    for (size_t i = 0; i < results->all.count; i++)
        if (results->all.items[i].ring)
            return true;
    return false;
}

bool braid_http_results_are_live(const braid_exchange *self)
{
    return self->results && !self->results->has_ended;
}

// The client has nothing more to say, so whatever stirs on its socket is its leaving.
void braid_http_results_await(braid_exchange *self)
{
    braid_http_results *results = self->results;
    while (!results->has_ended && !self->answer.length && !self->answer.failed) {
        const unsigned woken = braid_watch_wait(results->watch, results->skipped ? BRAID_SECOND_US / 4 : -1);
        braid_error error;
        braid_status status = braid_http_results_gather(self, &error);
        if (status == BRAID_OK && braid_client_is_cut_off(self->client))
            status = braid_client_fail_cut_off(self->client, &error);
        if (status != BRAID_OK || !has_ring(results)) {
            renew_allowance(self);
            (void)add_ending(self, status == BRAID_OK ? NULL : &error);
        }
        results->has_ended |= (woken & BRAID_WOKEN_BY_DESCRIPTOR) != 0;
    }
}

// ---- The server's answer

static braid_status on_heading(void *user, const braid_heading *heading, braid_error *error)
{
    return add_result(user, heading, false, error);
}

static braid_status on_rows(void *user, const braid_batch *batch, braid_error *error)
{
    return add_rows(user, latest(user), batch, error);
}

static braid_status open_watch(braid_exchange *self, braid_error *error)
{
    BRAID_TRY(braid_watch_new(self->site->memory, false, &self->results->watch, error));
    BRAID_TRY(braid_watch_add_descriptor(self->results->watch, self->socket, error));
    return braid_watch_add_descriptor(self->results->watch, braid_client_lifeline(self->client), error);
}

static braid_status on_channel(void *user, const braid_channel *channel, braid_error *error)
{
    braid_exchange *self = user;
    const braid_ring_reader_options options = {.schema = channel->heading.schema, .trusting = true};
    if (!self->results->watch)
        BRAID_TRY(open_watch(self, error));
    BRAID_TRY(add_result(self, &channel->heading, true, error));
    BRAID_TRY(braid_ring_reader_open(self->site->memory, channel->ring, &options, &latest(self)->ring, error));
    return braid_watch_add(self->results->watch, latest(self)->ring, error);
}

static void on_notice(void *user, const char *text)
{
    braid_buffer *out = &((braid_exchange *)user)->answer;
    braid_buffer_add_string(out, "{\"notice\":");
    braid_json_quote(out, text, strlen(text));
    braid_buffer_add_string(out, "}\n");
}

static void run(braid_exchange *self, braid_message request)
{
    const braid_answer callbacks = {
        .on_heading = on_heading, .on_rows = on_rows, .on_channel = on_channel, .on_notice = on_notice};
    braid_error error;
    if (!braid_exchange_connect(self))
        return;
    self->results = BRAID_ARENA_NEW(&self->arena, braid_http_results, 1);
    if (!self->results) {
        self->answer.failed = true;
        return;
    }
    self->results->is_tail = request.kind == BRAID_ASK_SUBSCRIBE;
    const braid_status status = braid_exchange_ask(self, request, callbacks, &error);
    const bool goes_on = status == BRAID_OK && has_ring(self->results);
    braid_exchange_answer(self, goes_on ? MHD_HTTP_OK : add_ending(self, status == BRAID_OK ? NULL : &error),
                          "application/x-ndjson");
}

void braid_http_run_sql(braid_exchange *self)
{
    run(self, (braid_message){
                  .kind = BRAID_ASK_EXEC, .flags = BRAID_ALLOWS_LIVE, .text = {self->body.bytes, self->body.length}});
}

void braid_http_tail(braid_exchange *self)
{
    const char *name = braid_exchange_parameter(self, "name"), *condition = braid_exchange_parameter(self, "where");
    if (name)
        run(self, (braid_message){
                      .kind = BRAID_ASK_SUBSCRIBE, .name = braid_span_of(name), .text = braid_span_of(condition)});
    else
        braid_exchange_refuse(self, MHD_HTTP_BAD_REQUEST, "Try /tail?name=braid_rejects.",
                              "the parameter \"name\" is missing");
}
