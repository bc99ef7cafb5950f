/// The endpoint of a sink. Its strand packs rows into the backlog, and its thread hands them to the connector.
///
/// A packed row is a word with its shape in the high half and its length, doubled, plus 1 for a delete in the low;
/// and then its values. For a message those are the address, with a zero byte, and the payload. Rows of another shape
/// were packed by an earlier sink of that name.
#pragma once

#include "backlog.h"
#include "endpoint.h"

typedef struct {
    braid_endpoint base;
    braid_connector_sink sink;
    braid_backlog_policy policy;
    braid_output_format format;
    braid_formatter_options options;
    braid_schema schema;
    uint32_t shape;
    bool reads_rejects;
    braid_backlog *backlog;
    bool is_open; ///< Under the lock: it has taken over from any forerunner.
    bool is_loose;

    // The strand's.
    braid_address address;
    braid_formatter *formatter;
    braid_buffer packed;
} braid_sender;

/// The thread, in sending.c.
void *braid_sender_run(void *sender);
