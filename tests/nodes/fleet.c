#include "fleet.h"

#include <poll.h>
#include <stdlib.h>

enum { SLOW_ROWS = 10, SLOW_PAUSE_MS = 5 };

server *nodes[MOST_NODES];

static publisher the_publisher;

static const char *name_of(size_t node)
{
    return text_of("%c", (char)('a' + node));
}

int fleet_set_up(void **state)
{
    static const char *const secrets[] = {"NATS_USER", "NATS_PASSWORD", "NATS_TOKEN", "NATS_CREDS",
                                          "NATS_CA",   "NATS_CERT",     "NATS_KEY"};
    for (size_t i = 0; i < BRAID_COUNT(secrets); i++)
        unsetenv(secrets[i]);
    for (size_t i = 0; i < MOST_NODES; i++)
        server_set_up((void **)&nodes[i]);
    expect_run("rm -rf stored", 0, "");
    return set_up_nats(state);
}

static void join_publisher(void)
{
    the_publisher.should_stop = true;
    if (the_publisher.writer_count)
        pthread_join(the_publisher.thread, NULL);
    the_publisher.writer_count = 0;
}

int fleet_tear_down(void **state)
{
    int result = 0;
    for (size_t i = 0; i < MOST_NODES; i++)
        if (nodes[i]->job)
            shell_run(text_of("kill -CONT %1$d $(cat /proc/%1$d/task/*/children)", (int)nodes[i]->job->pid));
    for (size_t i = 0; the_publisher.writer_count && i < MOST_NODES; i++) // It may be waiting for one of them.
        if (nodes[i]->job)
            kill(nodes[i]->job->pid, SIGKILL);
    join_publisher();
    for (size_t i = 0; i < MOST_NODES; i++)
        result |= server_tear_down((void **)&nodes[i]);
    return result | stop_broker(state);
}

server *node_start(size_t node, const char *flags)
{
    return server_start(&nodes[node], text_of("--cores 1 --cluster $URL --node %s %s", name_of(node), flags));
}

void fleet_start(size_t count, const char *flags)
{
    start_broker(JETSTREAM);
    for (size_t i = 0; i < count; i++)
        node_start(i, flags);
    for (size_t i = 0; i < count; i++)
        await_true(node_figure(i, "nodes") == (int64_t)count && node_is(i, "member"));
}

int64_t node_figure(size_t node, const char *key)
{
    const char *text = server_fact(nodes[node], "cluster", name_of(node), key);
    int64_t number;
    return text && braid_integer_parse(text, strlen(text), &number) ? number : -1;
}

bool node_is(size_t node, const char *state)
{
    return has_text(server_fact(nodes[node], "cluster", name_of(node), "state"), text_of("\"%s\"", state));
}

shell_job *node_run(size_t node, const char *command)
{
    return shell_run(text_of("export BRAID_DIR=%s; braid %s", nodes[node]->folder, command));
}

const char *node_await_status(size_t node, const char *text)
{
    const char *status;
    await_true(has_text(status = node_run(node, "status")->out.text, text));
    return status;
}

shell_job *node_subscribe(size_t node, const char *words)
{
    shell_job *job = start_tied(text_of("braid subscribe --dir %s %s", nodes[node]->folder, words));
    shell_await(job, &job->err, "subscribed\n");
    return job;
}

// ---- Readings

void locate_reading(uint64_t n, int32_t point[ATTRIBUTES])
{
    for (size_t i = 0; i < ATTRIBUTES; i++) {
        const uint64_t bits = braid_hash_word(i + 1, n);
        point[i] = (int32_t)((uint32_t)bits % 5000 + (bits >> 32) % 5001);
    }
}

static void *publish(void *user)
{
    publisher *self = user;
    int32_t point[ATTRIBUTES];
    for (uint64_t n = 0; !self->should_stop; self->pushed = ++n) {
        braid_writer *writer = self->writers[n / 64 % self->writer_count];
        if (n >= self->rush_to && n % SLOW_ROWS == 0)
            poll(NULL, 0, SLOW_PAUSE_MS);
        locate_reading(n, point);
        braid_set_int(writer, 0, (int64_t)n);
        for (size_t i = 0; i < ATTRIBUTES; i++)
            braid_set_int(writer, i + 1, point[i]);
        if (braid_push(writer, &self->failure) != BRAID_OK)
            break;
    }
    return NULL;
}

publisher *publisher_start(size_t node_count)
{
    the_publisher = (publisher){0};
    for (size_t i = 0; i < node_count; i++)
        the_publisher.writers[i] = open_writer(nodes[i], "readings");
    the_publisher.writer_count = node_count;
    assert_int_equal(pthread_create(&the_publisher.thread, NULL, publish, &the_publisher), 0);
    return &the_publisher;
}

void publisher_stop(void)
{
    join_publisher();
    assert_ok(the_publisher.failure.status, the_publisher.failure);
}
