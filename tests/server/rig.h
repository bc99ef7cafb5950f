/// A real server in the scratch folder, and a client of it.
#pragma once

#include "tests/cli/shell.h"
#include "wire/wire.h"

#include <braid/braid.h>
#include <pthread.h>

typedef struct {
    const char *folder, *flags;
    shell_job *job; ///< NULL while it does not run.
    braid_engine *engine;
} server;

/// A cmocka set-up whose state is a server that has a folder of its own and does not run yet; and its tear-down.
int server_set_up(void **state);
int server_tear_down(void **state);
#define server_test(test) cmocka_unit_test_setup_teardown(test, server_set_up, server_tear_down)

/// Start it with these words after `braid serve --dir FOLDER`, or with NULL the same as before, and connect.
server *server_start(void *state, const char *flags);
void server_reconnect(server *self);

/// Send the supervisor a signal, wait until every process has gone, and give its job.
shell_job *server_end(server *self, int signal);
void assert_said_once(const char *said, const char *note);

/// Kill a worker, and wait until another has its place.
void server_kill_worker(server *self, const char *name);

const char *server_status(const server *self); ///< As JSON, once every worker that runs has answered.

/// A member of the object of that name in a list of `braid status`, as JSON; NULL if there is no such object.
const char *server_fact(const server *self, const char *list, const char *name, const char *key);
pid_t server_pid(const server *self, const char *process);

/// The rows of statements, a line for each with commas between its values; and the message that refuses them.
const char *sql(const server *self, const char *statements);
const char *sql_refusal(const server *self, const char *statements);
void flush(const server *self);

/// Wait until a read gives exactly these rows. What it says of a worker that is late to answer is old or missing.
void await_rows(const server *self, const char *statement, const char *rows);

/// Push the rows `first` to `last` of a stream whose only column is a BIGINT.
void push_numbers(braid_writer *writer, int64_t first, int64_t last);
braid_writer *open_writer(const server *self, const char *stream);

typedef struct {
    pthread_mutex_t lock;
    braid_buffer text;
    uint64_t missed;
} collector;

/// A subscription that lasts as long as the connection; and its rows since the last look, as sql() gives them.
collector *collect(const server *self, const char *name);
const char *collected(collector *rows);

/// Wait until a condition holds. The test fails if it has not after a minute.
#define await_true(condition)                                             \
    for (const int64_t began_ns = braid_steady_clock_ns(); !(condition);) \
    pause_between_looks(began_ns, #condition)
void pause_between_looks(int64_t began_ns, const char *condition);

/// Send SIGSTOP, and wait until it has acted.
void freeze(pid_t process);

bool has_text(const char *text, const char *part); ///< False for NULL.
