/// One connection to a NATS server. The library does not make it again, since it would buffer and lose rows meanwhile.
#pragma once

#include "../net/net.h"

#include <nats/nats.h>

enum { BRAID_NATS_SUBJECT = BRAID_NET_OPTION_COUNT, BRAID_NATS_TOKEN, BRAID_NATS_CREDS, BRAID_NATS_OPTION_COUNT };

// clang-format off
#define BRAID_NATS_OPTIONS(subject_flags)                                 \
    BRAID_NET_OPTIONS,                                                    \
    {.key = "subject", .flags = BRAID_OPTION_REQUIRED | (subject_flags)}, \
    {.key = "token"},                                                     \
    {.key = "creds_file", .flags = BRAID_OPTION_PATH}
// clang-format on

enum { BRAID_NATS_ANSWER_MS = 5000 };

/// The library takes a subject with a space, and then loses the connection. So subjects are checked here.
bool braid_nats_is_subject(const char *subject, bool has_wildcards);
braid_status braid_nats_check(const braid_connector_request *request, bool has_wildcards, size_t *option,
                              braid_error *error);

/// Unless it `is_prompt`, the library gathers what is published for about a millisecond.
braid_status braid_nats_connect(const braid_connector_request *request, bool is_prompt, natsConnection **out,
                                braid_error *error);

/// Wait until the server has seen to all that was sent, and fail if it has complained of any of it.
braid_status braid_nats_confirm(natsConnection *connection, braid_error *error);

/// Set how much the library keeps for a subscription whose reader has fallen behind. It drops the rest.
braid_status braid_nats_limit_pending(natsSubscription *subscription, braid_error *error);

/// Fail with what a call of the library has given, unless that is success.
braid_status braid_nats_judge(natsStatus outcome, braid_error *error);

extern const braid_connector_source braid_nats_source;
extern const braid_connector_sink braid_nats_sink;
