// Publishing. Rows count as delivered when the server has answered a ping that followed them.
#include "client.h"

// The server's limit is for the whole line that holds it, and past that it closes the connection.
enum { MOST_SUBJECT_BYTES = 4000 };

static const braid_connector_option options[] = {BRAID_NATS_OPTIONS(BRAID_OPTION_ADDRESS), {0}};

static braid_status check(const braid_connector_request *request, size_t *option, braid_error *error)
{
    return braid_nats_check(request, false, option, error);
}

static braid_status open_sink(const braid_connector_request *request, void **out, braid_error *error)
{
    natsConnection *connection;
    BRAID_TRY(braid_nats_connect(request, false, &connection, error));
    *out = connection;
    return BRAID_OK;
}

static braid_status write_sink(void *connection, const braid_outgoing *rows, size_t count, size_t *taken,
                               braid_error *error)
{
    const int64_t most_bytes = natsConnection_GetMaxPayload(connection);
    size_t sent = 0;
    for (const braid_outgoing *row = rows;
         sent < count && row->payload.length <= most_bytes && row->address.length <= MOST_SUBJECT_BYTES; row++, sent++)
        BRAID_TRY(braid_nats_judge(
            natsConnection_Publish(connection, row->address.bytes, row->payload.bytes, (int)row->payload.length),
            error));
    BRAID_TRY(braid_nats_confirm(connection, error));
    *taken = sent;
    if (sent == count)
        return BRAID_OK;
    if (rows[sent].address.length > MOST_SUBJECT_BYTES)
        return braid_fail(error, BRAID_ERR_DATA, "the subject is longer than the limit of %d bytes",
                          MOST_SUBJECT_BYTES);
    return braid_fail(error, BRAID_ERR_DATA, "the message is larger than the server's limit of %lld bytes",
                      (long long)most_bytes);
}

static braid_status idle(void *connection, braid_error *error)
{
    return braid_nats_judge(natsConnection_IsClosed(connection) ? NATS_CONNECTION_CLOSED : NATS_OK, error);
}

static void close_sink(void *connection)
{
    natsConnection_Destroy(connection);
}

const braid_connector_sink braid_nats_sink = {.size = sizeof braid_nats_sink,
                                              .options = options,
                                              .separators = ".*>$",
                                              .check = check,
                                              .open = open_sink,
                                              .write = write_sink,
                                              .idle = idle,
                                              .close = close_sink};
