/// The public calls as tests make them: each fails the test if it fails.
#pragma once

#include "tests/support/served.h"

#include <braid/braid.h>

/// As the options' `directory`: connect to a new server, which takes the place of the last one.
extern const char on_a_server[];

/// The folder and the supervisor of the last such server. A test that stops it sets `server` to 0.
extern const char *server_folder;
extern pid_t server;

/// An engine that has run `sql`. The options' size is filled in.
braid_engine *start(braid_options options, const char *sql);
void exec(braid_engine *engine, const char *sql);
void flush(braid_engine *engine);
braid_engine *attach(void); ///< Another connection to the last server.
braid_writer *writer_of(braid_engine *engine, const char *name);
braid_subscription *subscribe(braid_engine *engine, const char *name, braid_row_callback *callback, void *user);

/// Push a row whose first two columns are BIGINTs. It asserts nothing, so any thread may call it.
braid_status push_pair(braid_writer *writer, int64_t first, int64_t second);

/// A callback that counts rows in the size_t at `count`.
void count_row(const braid_row *row, void *count);
