// The supervisor, in this process and with real workers, while its own allocations fail.
#include "rig.h"
#include "server/server.h"

static void ignore_line(BRAID_UNUSED const char *line)
{
}

static braid_status ignore_part(BRAID_UNUSED void *user, BRAID_UNUSED const braid_message *part,
                                BRAID_UNUSED braid_error *error)
{
    return BRAID_OK;
}

static braid_status ask(braid_session *session, braid_message_kind kind, const char *name, const char *text,
                        braid_error *error)
{
    const braid_message request = {.kind = kind, .name = braid_span_of(name), .text = braid_span_of(text)};
    uint64_t number;
    return braid_session_ask(session, &request, &number, error);
}

static braid_status visit(braid_server *supervisor, braid_error *error)
{
    braid_session *session = braid_session_new(supervisor, (braid_caller){.say = ignore_part});
    braid_status status =
        session ? ask(session, BRAID_ASK_EXEC, "", "CREATE STREAM s (n BIGINT)", error) : braid_fail_memory(error);
    if (status == BRAID_OK)
        status = ask(session, BRAID_ASK_WRITER, "s", "", error);
    if (status == BRAID_OK)
        status = ask(session, BRAID_ASK_STATUS, "", "", error);
    braid_session_free(session);
    return status;
}

// A link that has no memory for a message is given up, so the failure may also be that a worker has gone.
static braid_status attempt(braid_memory *memory, void *count)
{
    const braid_server_options options = {.folder = scratch_path(text_of("home%u", ++*(unsigned *)count)),
                                          .program = BRAID_BINARY_DIR "/braid",
                                          .cores = 1,
                                          .log = ignore_line};
    braid_server *supervisor;
    braid_error error = {0}, later;
    braid_status status = braid_server_new(memory, &options, &supervisor, &error);
    if (status == BRAID_OK)
        status = visit(supervisor, &error);
    (void)braid_server_close(supervisor, &later);
    if (status == BRAID_ERR_IO)
        assert_contains(error.message, "the process \"main\"");
    return status == BRAID_ERR_IO ? BRAID_ERR_NO_MEMORY : status;
}

static void test_every_allocation_of_the_supervisor_may_fail(BRAID_UNUSED void **state)
{
    fail_each_allocation(attempt, &(unsigned){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_every_allocation_of_the_supervisor_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
