/// What the tests against brokers share. Commands find the broker's URL in $URL, and its port in $PORT.
#pragma once

#include "broker.h"
#include "tests/cli/shell.h"

#include <signal.h>

#define JETSTREAM "jetstream { store_dir: stored }\n"

extern broker the_broker;

/// For cmocka: choose a port, and afterwards stop the broker.
int set_up_mqtt(void **state);
int set_up_nats(void **state);
int stop_broker(void **state);

void start_broker(const char *settings);

/// Start a command that the kernel ends if this program dies.
shell_job *start_tied(const char *command);

/// Start `braid run` on a script, with these flags.
shell_job *start_script(const char *flags, const char *sql);

/// Wait until a script has said that a stream or sink "is connected", or something else. What it has said is forgotten
/// by the second.
void await_notice(shell_job *job, const char *name, const char *text);
void forget_notices(shell_job *job);

shell_job *stop_job(shell_job *job, int signal);

/// Run a command again and again until it succeeds.
void until(const char *command);

/// The first complaint of a script whose stream has these options.
const char *complaint_of(const char *options);

/// Make ca.crt, and server and client .crt and .key files that it has signed; the server's is for "localhost". Also
/// make stranger.crt, which has signed neither.
void make_certificates(void);
