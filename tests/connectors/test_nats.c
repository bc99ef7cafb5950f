// Against a NATS server. The other end speaks its protocol by hand.
#include "scene.h"

#include <stdlib.h>

// Send lines of the protocol, and then read up to a line that holds `awaited`.
static const char *talk(const char *lines, const char *awaited)
{
    put_file("lines", text_of("CONNECT {\"verbose\":false}\r\n%sPING\r\n", lines));
    const shell_job *job =
        shell_run(text_of("exec 3<>/dev/tcp/127.0.0.1/$PORT; cat lines >&3; sed -n '1d; p; /%s/q' <&3", awaited));
    assert_contains(job->out.text, awaited);
    return job->out.text;
}

static void publish(const char *subject, const char *message)
{
    talk(text_of("PUB %s %zu\r\n%s\r\n", subject, strlen(message), message), "PONG");
}

static void request(const char *subject, const char *message, const char *awaited)
{
    talk(text_of("SUB reply 1\r\nPUB %s reply %zu\r\n%s\r\n", subject, strlen(message), message), awaited);
}

static void store(int n)
{
    request("kept.n", text_of("{\"n\":%d}", n), "seq");
}

static void make_stream(void)
{
    request("$JS.API.STREAM.CREATE.kept", "{\"name\":\"kept\",\"subjects\":[\"kept.*\"]}", "created");
}

static void test_rows_flow_both_ways_and_again_after_a_restart(BRAID_UNUSED void **state)
{
    shell_job *job = start_script("", "CREATE STREAM s (site TEXT) WITH (url = '${URL}', subject = 'in.*');"
                                      "CREATE SINK k FROM s WITH (url = '${URL}', subject = 'out.{site}');"
                                      "CREATE STREAM back (site TEXT, subject TEXT METADATA) WITH (url = '${URL}', "
                                      "subject = 'out.>'); SELECT * FROM back");
    for (int round = 0; round < 2; round++) {
        await_notice(job, "s", "is not connected");
        await_notice(job, "back", "is not connected");
        start_broker("");
        await_notice(job, "s", "is connected");
        await_notice(job, "back", "is connected");
        forget_notices(job);
        publish("in.a", "nonsense");
        publish("in.a", text_of("{\"site\":\"a.b *%d\"}", round));
        shell_await(job, &job->out, text_of("{\"site\":\"a.b *%d\",\"subject\":\"out.a_b__%d\"}\n", round, round));
        if (!round)
            broker_stop(&the_broker);
    }
    assert_contains(stop_job(job, SIGTERM)->err.text, "2 rows");
}

static void test_jetstream_is_written_to_a_file_exactly_once_through_crashes(BRAID_UNUSED void **state)
{
    static const char sql[] =
        "SET checkpoint_interval = '50ms';"
        "CREATE STREAM s (n INT, sequence INT METADATA) WITH (url = '${URL}', subject = 'kept.n', jetstream = true);"
        "CREATE SINK k FROM s WITH (path = 'kept.csv')";
    start_broker(JETSTREAM);
    assert_contains(complaint_of("url = '${URL}', subject = 'kept.n', jetstream = true"),
                    "no JetStream stream for \"kept.n\"");
    make_stream();
    store(10);
    shell_job *job = start_script("--dir home", sql);
    until("grep -q 10 kept.csv");
    store(20);
    until("grep -q 20 kept.csv");
    stop_job(job, SIGKILL);
    store(30);
    job = start_script("--dir home", sql);
    until("grep -q 30 kept.csv");
    assert_null(strstr(stop_job(job, SIGTERM)->err.text, "gap"));

    store(40);
    request("$JS.API.STREAM.PURGE.kept", "", "success");
    store(50);
    job = start_script("--dir home", sql);
    until("grep -q 50 kept.csv");
    assert_contains(stop_job(job, SIGTERM)->err.text, "JetStream has discarded up to 1 messages");

    request("$JS.API.STREAM.DELETE.kept", "", "success");
    make_stream();
    store(60);
    job = start_script("--dir home", sql);
    until("grep -q 60 kept.csv");
    stop_job(job, SIGTERM);
    assert_string_equal(get_file(scratch_path("kept.csv")), "n,sequence\n10,1\n20,2\n30,3\n50,5\n60,1\n");
}

static void test_a_message_past_the_servers_limit_is_rejected_alone(BRAID_UNUSED void **state)
{
    start_broker("max_payload: 1000\njetstream { store_dir: limited }");
    make_stream();
    const shell_job *job = shell_finish(
        start_script("", "CREATE STREAM s (t TEXT); CREATE SINK k FROM s WITH (url = '${URL}', subject = 'kept.t');"
                         "INSERT INTO s VALUES ('a'), (repeat('x', 1000)), ('b')"));
    assert_int_equal(job->status, 3);
    assert_contains(job->err.text, "larger than the server's limit of 1000 bytes");
    job = shell_finish(start_script("", "CREATE STREAM s (t TEXT) WITH (url = '${URL}', subject = 'kept.*', jetstream "
                                        "= true); SELECT * FROM s LIMIT 2"));
    assert_string_equal(job->out.text, "{\"t\":\"a\"}\n{\"t\":\"b\"}\n");
}

static void test_tls_and_passwords_work_and_wrong_ones_are_named(BRAID_UNUSED void **state)
{
#define SECURE "url = 'nats://ann:${PASSWORD}@localhost:${PORT}', subject = 't'"
    make_certificates();
    start_broker("tls { cert_file: server.crt, key_file: server.key, timeout: 30 }\n"
                 "authorization { timeout: 30, users: [{user: ann, password: sesame, permissions: {subscribe: {deny: "
                 "shut}}}] }");
    setenv("PASSWORD", "hunter2", true);
    assert_contains(complaint_of(SECURE ", ca_file = 'ca.crt'"), "refused the username, password or token");
    setenv("PASSWORD", "sesame", true);
    assert_contains(complaint_of(SECURE ", ca_file = 'stranger.crt'"), "wrong certificate");
    assert_contains(complaint_of(SECURE), "wrong certificate");
    assert_contains(complaint_of("url = 'nats://ann:sesame@127.0.0.1:${PORT}', subject = 't', ca_file = 'ca.crt'"),
                    "wrong certificate");
    assert_contains(complaint_of("url = 'nats://ann:sesame@localhost:${PORT}', subject = 'shut', ca_file = 'ca.crt'"),
                    "Permissions Violation");
    const shell_job *job = shell_finish(start_script("", "CREATE STREAM s (n INT); CREATE SINK k FROM s WITH (" SECURE
                                                         ", ca_file = 'ca.crt'); INSERT INTO s VALUES (1)"));
    assert_string_equal(job->err.text, "");
    assert_int_equal(job->status, 0);
}

static void test_a_subject_that_would_lose_the_connection_is_refused(BRAID_UNUSED void **state)
{
    static const char *const subjects[] = {"a b", "a..b", "", "a.*"};
    for (size_t i = 0; i < BRAID_COUNT(subjects); i++) {
        put_file("bad.sql",
                 text_of("CREATE STREAM s (n INT); CREATE SINK k FROM s WITH (url = '${URL}', subject = '%s')",
                         subjects[i]));
        assert_contains(expect_run("braid explain bad.sql", 2, ""), "is not a subject to publish to");
    }
}

#define nats_test(test) cmocka_unit_test_setup_teardown(test, set_up_nats, stop_broker)

int main(void)
{
    const struct CMUnitTest tests[] = {
        nats_test(test_rows_flow_both_ways_and_again_after_a_restart),
        nats_test(test_jetstream_is_written_to_a_file_exactly_once_through_crashes),
        nats_test(test_a_message_past_the_servers_limit_is_rejected_alone),
        nats_test(test_tls_and_passwords_work_and_wrong_ones_are_named),
        nats_test(test_a_subject_that_would_lose_the_connection_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
