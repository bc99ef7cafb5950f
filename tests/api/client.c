#include "client.h"

#include <signal.h>

const char on_a_server[] = "";
const char *server_folder;
pid_t server;

braid_engine *attach(void)
{
    braid_engine *engine;
    braid_error error;
    assert_ok(braid_connect(server_folder, &engine, &error), error);
    return engine;
}

braid_engine *start(braid_options options, const char *sql)
{
    braid_engine *engine;
    braid_error error;
    options.size = sizeof options;
    if (options.directory == on_a_server) {
        if (server)
            served_stop(server, SIGTERM);
        server = served_start(server_folder = served_new_folder());
        engine = attach();
    } else {
        assert_ok(braid_open(&options, &engine, &error), error);
    }
    exec(engine, sql);
    return engine;
}

void exec(braid_engine *engine, const char *sql)
{
    braid_error error;
    assert_ok(braid_exec(engine, sql, &error), error);
}

void flush(braid_engine *engine)
{
    braid_error error;
    assert_ok(braid_flush(engine, &error), error);
}

braid_writer *writer_of(braid_engine *engine, const char *name)
{
    braid_writer *writer;
    braid_error error;
    assert_ok(braid_writer_open(engine, name, &writer, &error), error);
    return writer;
}

braid_subscription *subscribe(braid_engine *engine, const char *name, braid_row_callback *callback, void *user)
{
    braid_subscription *subscription;
    braid_error error;
    assert_ok(braid_subscribe(engine, name, callback, user, &subscription, &error), error);
    return subscription;
}

braid_status push_pair(braid_writer *writer, int64_t first, int64_t second)
{
    braid_set_int(writer, 0, first);
    braid_set_int(writer, 1, second);
    return braid_push(writer, NULL);
}

void count_row(BRAID_UNUSED const braid_row *row, void *count)
{
    ++*(size_t *)count;
}
