// The rows with which a statement answers at once.
#include "inside.h"

static _Thread_local const braid_runtime *replying;

braid_reply braid_reply_begin(braid_runtime *runtime, const braid_script *script, braid_schema schema,
                              braid_error *error)
{
    braid_receiver_maker *make = script->open_rows ? script->open_rows : braid_open_nowhere;
    braid_reply reply = {.columns = BRAID_NEW(&runtime->memory, braid_column, schema.count),
                         .width = schema.count,
                         .error = error,
                         .outer = replying};
    replying = runtime;
    reply.status = reply.columns ? make(script->user, schema, false, &reply.receiver, error) : braid_fail_memory(error);
    return reply;
}

void braid_reply_add(braid_reply *reply, const braid_value *row)
{
    if (reply->status != BRAID_OK)
        return;
    braid_columns_view(reply->columns, reply->width, row, 0);
    const braid_batch batch = {1, NULL, reply->columns, &(braid_stamp){0}};
    reply->status = reply->receiver.write(reply->receiver.user, &batch, reply->error);
}

braid_status braid_reply_end(braid_reply *reply)
{
    if (reply->status == BRAID_OK && reply->receiver.rest)
        reply->status = reply->receiver.rest(reply->receiver.user, reply->error);
    if (reply->receiver.close)
        reply->receiver.close(reply->receiver.user);
    braid_free(reply->columns);
    replying = reply->outer;
    return reply->status;
}

bool braid_reply_is_open(const braid_runtime *runtime)
{
    return replying == runtime;
}
