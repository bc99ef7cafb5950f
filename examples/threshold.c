// Embeds Braid: pushes readings into a stream, and prints those that a query finds too hot.
#include <braid/braid.h>

#include <inttypes.h>
#include <stdio.h>

static void on_hot(const braid_row *row, void *user)
{
    (void)user;
    printf("sensor %" PRId64 " is at %g degrees\n", braid_get_int(row, 0), braid_get_double(row, 1));
}

static braid_status push_readings(braid_writer *writer, braid_error *error)
{
    static const double degrees[] = {21.5, 31.5, 29, 35.25};
    braid_status status = BRAID_OK;
    for (int64_t i = 0; status == BRAID_OK && i < 4; i++) {
        braid_set_timestamp(writer, 0, (1717243200 + i) * 1000000);
        braid_set_int(writer, 1, 7 + i);
        braid_set_double(writer, 2, degrees[i]);
        status = braid_push(writer, error);
    }
    return status;
}

int main(void)
{
    braid_engine *engine;
    braid_writer *writer;
    braid_subscription *subscription;
    braid_error error;

    braid_status status = braid_open(&(braid_options){.size = sizeof(braid_options), .cores = 2}, &engine, &error);
    if (status == BRAID_OK)
        status = braid_exec(engine,
                            "CREATE STREAM readings (ts TIMESTAMP, id BIGINT, degrees DOUBLE);"
                            "CREATE QUERY hot AS SELECT id, degrees FROM readings WHERE degrees > 30",
                            &error);
    if (status == BRAID_OK)
        status = braid_subscribe(engine, "hot", on_hot, NULL, &subscription, &error);
    if (status == BRAID_OK)
        status = braid_writer_open(engine, "readings", &writer, &error);
    if (status == BRAID_OK)
        status = push_readings(writer, &error);
    if (status == BRAID_OK)
        status = braid_flush(engine, &error);
    if (status != BRAID_OK)
        (void)fprintf(stderr, "%s\n%s\n", error.message, error.hint);
    braid_close(engine);
    return status == BRAID_OK ? 0 : 1;
}
