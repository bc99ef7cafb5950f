// A statement's rows and notices as the parts of an answer.
#include "orders.h"

typedef struct {
    const braid_audience *audience;
    braid_schema schema;
    braid_buffer body;
} result;

static braid_status say_body(const braid_audience *audience, braid_message part, const braid_buffer *body,
                             braid_error *error)
{
    part.body = braid_span_in(body);
    return body->failed ? braid_fail_memory(error) : audience->say(audience->user, &part, error);
}

braid_status braid_audience_say_heading(const braid_audience *audience, braid_message part,
                                        const braid_heading *heading, braid_error *error)
{
    braid_buffer body = {.memory = audience->memory};
    braid_heading_pack(&body, heading);
    const braid_status status = say_body(audience, part, &body, error);
    braid_buffer_fini(&body);
    return status;
}

static braid_status say_rows(void *user, const braid_batch *batch, braid_error *error)
{
    result *self = user;
    for (size_t next = 0; next < batch->count;) {
        self->body.length = 0;
        next = braid_rows_pack(&self->body, self->schema, batch, next);
        BRAID_TRY(say_body(self->audience, (braid_message){.kind = BRAID_SAY_ROWS}, &self->body, error));
    }
    return BRAID_OK;
}

static void close_rows(void *user)
{
    braid_buffer_fini(&((result *)user)->body);
    braid_free(user);
}

static braid_status open_rows(void *user, braid_schema schema, bool deletes, braid_receiver *out, braid_error *error)
{
    const braid_audience *audience = user;
    result *self = BRAID_NEW(audience->memory, result, 1);
    if (!self)
        return braid_fail_memory(error);
    *self = (result){audience, schema, {.memory = audience->memory}};
    *out = (braid_receiver){.write = say_rows, .close = close_rows, .user = self};
    return braid_audience_say_heading(audience, (braid_message){.kind = BRAID_SAY_HEADING},
                                      &(braid_heading){.schema = schema, .deletes = deletes}, error);
}

void braid_audience_notify(const char *text, void *user)
{
    const braid_audience *audience = user;
    braid_error ignored;
    (void)audience->say(audience->user, &(braid_message){.kind = BRAID_SAY_NOTICE, .text = braid_span_of(text)},
                        &ignored);
}

braid_script braid_audience_script(braid_audience *audience, const braid_message *message)
{
    return (braid_script){.text = message->text.bytes,
                          .length = message->text.length,
                          .folder = message->folder.length ? message->folder.bytes : NULL,
                          .open_rows = open_rows,
                          .on_notice = braid_audience_notify,
                          .user = audience};
}

braid_status braid_fail_undeclared(const char *stream, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_STATE, "the overlay stream \"%s\" has been dropped from the cluster", stream);
}
