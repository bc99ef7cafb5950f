// Credentials and TLS from a server's environment to NATS, and the demo, which brings its own NATS.
#include "fleet.h"

#include <stdlib.h>

static void test_a_password_and_certificates_let_nodes_in_and_are_never_shown(BRAID_UNUSED void **state)
{
    make_certificates();
    start_broker(JETSTREAM
                 "authorization { user: ann, password: sesame, timeout: 30 }\n"
                 "tls { cert_file: server.crt, key_file: server.key, ca_file: ca.crt, verify: true, timeout: 30 }");
    setenv("NATS_CA", "ca.crt", true);
    setenv("NATS_CERT", "client.crt", true);
    setenv("NATS_KEY", "client.key", true);
    server_start(&nodes[0], "--cluster nats://ann:sesame@localhost:$PORT --node a " LONG_LEASE);
    setenv("NATS_USER", "ann", true);
    setenv("NATS_PASSWORD", "sesame", true);
    server_start(&nodes[1], "--cluster nats://localhost:$PORT --node b " LONG_LEASE);
    setenv("NATS_PASSWORD", "sesamy", true);
    server_start(&nodes[2], "--cluster nats://localhost:$PORT --node c " LONG_LEASE);

    await_true(node_is(0, "member") && node_is(1, "member"));
    sql(nodes[0], READINGS_STREAM);
    collector *rows = collect(nodes[1], "readings");
    sql(nodes[0], "INSERT INTO readings (n, temp) VALUES (1, 20)");
    flush(nodes[1]);
    assert_string_equal(collected(rows), "1,,,20\n");
    await_true(has_text(server_fact(nodes[2], "cluster", "c", "waiting"), "uthoriz"));
    for (size_t i = 0; i < 3; i++) {
        assert_null(strstr(server_status(nodes[i]), "sesam"));
        assert_null(strstr(server_end(nodes[i], SIGTERM)->err.text, "sesam"));
        assert_int_equal(shell_run(text_of("grep -rq sesam %s", nodes[i]->folder))->status, 1);
    }
}

static void test_the_demo_evens_the_load_out_and_leaves_nothing(BRAID_UNUSED void **state)
{
    const shell_job *job = shell_run("mkdir temporary; TMPDIR=$PWD/temporary braid demo overlay; rmdir temporary");
    assert_string_equal(job->err.text, "");
    assert_int_equal(job->status, 0);
    assert_contains(job->out.text, "Their regions");
    assert_contains(job->out.text, "each exactly as many");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fleet_test(test_a_password_and_certificates_let_nodes_in_and_are_never_shown),
        cmocka_unit_test(test_the_demo_evens_the_load_out_and_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
