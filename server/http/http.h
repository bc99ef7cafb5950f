/// `braid serve --http`. Other folders get this through "server/server.h".
///
/// HTTP is spoken by a process of its own, which is a client of the server like any other. So the supervisor neither
/// loads libmicrohttpd, nor reads what the network sends, nor touches the rows of a live SELECT.
#pragma once

#include "../server.h"

/// The supervisor's side: it holds the port, and starts that process again whenever it dies.
typedef struct braid_http braid_http;

/// Whether it is PORT, HOST:PORT or [IPV6]:PORT.
bool braid_http_is_address(const char *address);

/// Listen, and make DIR/token if there is none. The caller owns the folder, and `options` outlives `*out`, which is
/// NULL on failure. Run as `braid http`, the program must call braid_http_run().
braid_status braid_http_start(braid_memory *memory, const braid_server_options *options, const char *address,
                              braid_http **out, braid_error *error);

/// Call it after braid_server_close(), which ends the requests that are under way. Accepts NULL.
void braid_http_stop(braid_http *http);

/// Be that process, until its supervisor says stop or dies. This takes over the process's signals.
braid_status braid_http_run(braid_memory *memory, braid_error *error);
