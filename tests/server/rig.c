#include "rig.h"

#include "tests/support/served.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define MINUTE_NS INT64_C(60000000000)

static braid_memory memory;
static braid_arena lasting = {.memory = &memory};

void pause_between_looks(int64_t began_ns, const char *condition)
{
    if (braid_steady_clock_ns() - began_ns > MINUTE_NS)
        stop_test("this has not come true: %s", condition);
    poll(NULL, 0, 5);
}

bool has_text(const char *text, const char *part)
{
    return text && strstr(text, part);
}

void freeze(pid_t process)
{
    assert_int_equal(kill(process, SIGSTOP), 0);
    await_true(shell_run(text_of("grep -qv ') T ' /proc/%d/task/*/stat", (int)process))->status == 1);
}

// ---- Rows as text

static void spell_row(const braid_row *row, void *buffer)
{
    for (size_t i = 0, length; i < braid_column_count(row); i++) {
        const char *bytes = braid_get_text(row, i, &length);
        braid_buffer_add_string(buffer, i ? "," : "");
        if (bytes)
            braid_buffer_add(buffer, bytes, length);
        else if (!braid_is_null(row, i))
            braid_buffer_print(buffer, "%" PRId64, braid_get_int(row, i));
    }
    braid_buffer_add_char(buffer, '\n');
}

static void spell_notice(const char *text, void *buffer)
{
    braid_buffer_print(buffer, "note: %s\n", text);
}

static const char *take_text(braid_buffer *buffer)
{
    const char *text = text_of("%s", braid_buffer_string(buffer));
    braid_buffer_fini(buffer);
    *buffer = (braid_buffer){.memory = &memory};
    return text;
}

const char *sql(const server *self, const char *statements)
{
    braid_buffer rows = {.memory = &memory};
    braid_error error;
    const braid_listener listener = {sizeof listener, spell_row, spell_notice, &rows};
    if (braid_exec_with(self->engine, statements, &listener, &error) != BRAID_OK)
        stop_test("%s: %s", statements, error.message);
    return take_text(&rows);
}

const char *sql_refusal(const server *self, const char *statements)
{
    braid_error error;
    if (braid_exec(self->engine, statements, &error) == BRAID_OK)
        stop_test("this was not refused: %s", statements);
    return text_of("%" PRIu32 ":%" PRIu32 ": %s", error.line, error.column, error.message);
}

void await_rows(const server *self, const char *statement, const char *rows)
{
    const int64_t began_ns = braid_steady_clock_ns();
    for (const char *got; strcmp(got = sql(self, statement), rows) != 0;)
        pause_between_looks(began_ns, text_of("%s gives:\n%sand not:\n%s", statement, rows, got));
}

void flush(const server *self)
{
    braid_error error;
    assert_ok(braid_flush(self->engine, &error), error);
}

braid_writer *open_writer(const server *self, const char *stream)
{
    braid_writer *writer;
    braid_error error;
    assert_ok(braid_writer_open(self->engine, stream, &writer, &error), error);
    return writer;
}

void push_numbers(braid_writer *writer, int64_t first, int64_t last)
{
    braid_error error;
    for (int64_t n = first; n <= last; n++) {
        braid_set_int(writer, 0, n);
        assert_ok(braid_push(writer, &error), error);
    }
}

static void collect_row(const braid_row *row, void *user)
{
    collector *rows = user;
    pthread_mutex_lock(&rows->lock);
    rows->missed += braid_missed(row);
    spell_row(row, &rows->text);
    pthread_mutex_unlock(&rows->lock);
}

collector *collect(const server *self, const char *name)
{
    collector *rows = must(BRAID_ARENA_NEW(&lasting, collector, 1));
    braid_subscription *subscription;
    braid_error error;
    *rows = (collector){.lock = PTHREAD_MUTEX_INITIALIZER, .text.memory = &memory};
    assert_ok(braid_subscribe(self->engine, name, collect_row, rows, &subscription, &error), error);
    return rows;
}

const char *collected(collector *rows)
{
    pthread_mutex_lock(&rows->lock);
    const char *text = take_text(&rows->text);
    pthread_mutex_unlock(&rows->lock);
    return text;
}

// ---- Status

static braid_status add_text(void *buffer, braid_span text, BRAID_UNUSED braid_error *error)
{
    braid_buffer_add(buffer, text.bytes, text.length);
    return BRAID_OK;
}

static braid_json member(braid_json object, const char *key)
{
    braid_json found;
    if (!braid_json_member(object, key, strlen(key), &found))
        stop_test("there is no \"%s\" in %.*s", key, (int)object.length, object.bytes);
    return found;
}

static const char *ask_for_status(const server *self)
{
    braid_buffer buffer = {.memory = &memory};
    braid_client *client;
    braid_error error;
    assert_ok(braid_client_connect(&memory, self->folder, &client, &error), error);
    assert_ok(braid_client_ask(client, (braid_message){.kind = BRAID_ASK_STATUS},
                               &(braid_answer){.on_text = add_text, .user = &buffer}, &error),
              error);
    braid_client_free(client);
    const char *text = take_text(&buffer);
    assert_true(braid_json_valid(text, strlen(text), NULL));
    return text;
}

// A worker that is late by a second has no figures in that status.
const char *server_status(const server *self)
{
    const char *text;
    await_true(!strstr(text = ask_for_status(self), "\"unresponsive\""));
    return text;
}

static braid_json read_list(const server *self, const char *list)
{
    const char *text = server_status(self);
    return member((braid_json){text, strlen(text)}, list);
}

static const char *spell(braid_json value)
{
    return text_of("%.*s", (int)value.length, value.bytes);
}

const char *server_fact(const server *self, const char *list, const char *name, const char *key)
{
    braid_json_walk walk = braid_json_enter(read_list(self, list));
    for (braid_json object; braid_json_next(&walk, NULL, &object);)
        if (strcmp(spell(member(object, "name")), text_of("\"%s\"", name)) == 0)
            return spell(member(object, key));
    return NULL;
}

pid_t server_pid(const server *self, const char *process)
{
    const char *pid = server_fact(self, "processes", process, "pid");
    int64_t number = 0;
    return pid && braid_integer_parse(pid, strlen(pid), &number) ? (pid_t)number : 0;
}

// ---- The server

int server_set_up(void **state)
{
    server *self = *state = must(BRAID_ARENA_NEW(&lasting, server, 1));
    self->folder = served_new_folder();
    return 0;
}

int server_tear_down(void **state)
{
    server *self = *state;
    const shell_job *job = self->job ? server_end(self, SIGTERM) : NULL;
    if (job && (job->status != 0 || strstr(job->err.text, "Sanitizer") || strstr(job->err.text, "runtime error"))) {
        print_error("the server ended with status %d:\n%s", job->status, job->err.text);
        return -1;
    }
    return 0;
}

void server_reconnect(server *self)
{
    braid_error error;
    braid_close(self->engine);
    assert_ok(braid_connect(self->folder, &self->engine, &error), error);
}

server *server_start(void *state, const char *flags)
{
    server *self = *(server **)state;
    self->flags = flags ? flags : self->flags;
    self->job = shell_start(text_of("ulimit -c 0; exec braid serve --dir %s %s", self->folder, self->flags));
    shell_await(self->job, &self->job->err, "ready");
    server_reconnect(self);
    return self;
}

// The workers hold the supervisor's outputs too, so those end only when every one of them has gone.
shell_job *server_end(server *self, int signal)
{
    shell_job *job = self->job;
    self->job = NULL;
    kill(job->pid, signal);
    shell_finish(job);
    braid_close(self->engine);
    self->engine = NULL;
    return job;
}

void assert_said_once(const char *said, const char *note)
{
    assert_contains(said, note);
    assert_null(strstr(strstr(said, note) + 1, note));
}

void server_kill_worker(server *self, const char *name)
{
    pid_t old, now;
    await_true((old = server_pid(self, name)));
    assert_int_equal(kill(old, SIGKILL), 0);
    await_true((now = server_pid(self, name)) && now != old);
}
