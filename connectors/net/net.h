/// What the connectors for brokers share: their URLs, credentials and certificates, and finding that a host is there.
#pragma once

#include "base/base.h"

#include <braid/plugin.h>

/// The first options of each such source and sink.
enum { BRAID_NET_USERNAME, BRAID_NET_PASSWORD, BRAID_NET_CA, BRAID_NET_CERT, BRAID_NET_KEY, BRAID_NET_OPTION_COUNT };

// clang-format off
#define BRAID_NET_OPTIONS                              \
    {.key = "username"},                               \
    {.key = "password"},                               \
    {.key = "ca_file", .flags = BRAID_OPTION_PATH},    \
    {.key = "cert_file", .flags = BRAID_OPTION_PATH},  \
    {.key = "key_file", .flags = BRAID_OPTION_PATH}
// clang-format on

typedef struct {
    char host[256]; ///< Without the brackets of an IPv6 address.
    int port;
    const char *username, *password; ///< From the options, or else the URL; or NULL.
    char credentials[1024];          ///< The URL's, which those may point into.
} braid_net_target;

/// Read `scheme://[user[:password]@]host[:port]`. No message shows any of it.
braid_status braid_net_parse(const braid_connector_request *request, int usual_port, braid_net_target *out,
                             braid_error *error);

/// For a connector's `check`: the URL, and that a certificate comes with its key.
braid_status braid_net_check(const braid_connector_request *request, size_t *option, braid_error *error);

/// Fail unless the files that the options name can be read and some address of the host takes a connection. Unlike the
/// libraries' own attempts, this gives up in seconds, heeds `stop_descriptor`, and tells the cause.
braid_status braid_net_reach(const braid_connector_request *request, const braid_net_target *target,
                             braid_error *error);

/// Wait for `events` on a descriptor. Gives those that came, 0 after the time, or -1 if the engine wants a return.
int braid_net_wait(const braid_connector_request *request, int descriptor, short events, int timeout_ms);

/// The libraries set SIGPIPE to be ignored, which is the host's to decide. Make such calls between these two, which
/// also keep them apart from each other.
void braid_net_guard_signals(void);
void braid_net_restore_signals(void);

/// Zeroed memory from the request's allocator, or NULL.
void *braid_net_allocate(const braid_connector_request *request, size_t size);
void braid_net_release(const braid_connector_request *request, void *block, size_t size);
