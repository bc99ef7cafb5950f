// Against Mosquitto, with its own clients at the other end.
#include "scene.h"

#include <stdlib.h>

#define OPEN "allow_anonymous true\nlog_type subscribe\n"
#define AT "-h 127.0.0.1 -p $PORT -q 1"

static void publish(const char *topic, const char *message)
{
    expect_run(text_of("mosquitto_pub " AT " -t '%s' -m '%s'", topic, message), 0, "");
}

static void await_subscription(const char *topic)
{
    until(text_of("grep -qF ' %s' broker.log", topic));
}

static shell_job *subscribe(const char *topic, const char *flags)
{
    shell_job *job = start_tied(text_of("mosquitto_sub " AT " -t '%s' %s", topic, flags));
    await_subscription(topic);
    return job;
}

static void test_overlapping_topics_each_get_a_message_once_and_a_bad_one_costs_only_itself(BRAID_UNUSED void **state)
{
    start_broker(OPEN);
    shell_job *job = start_script(
        "",
        "CREATE STREAM wide (n INT, topic TEXT METADATA) WITH (url = '${URL}', topic = 'a/#');"
        "CREATE STREAM narrow (n INT, qos INT METADATA) WITH (url = '${URL}', topic = 'a/b', version = '5', qos = 2);"
        "CREATE SINK w FROM wide WITH (path = 'wide.json'); SELECT * FROM narrow");
    await_subscription("a/#");
    await_subscription("a/b");
    publish("a/b", "{\"n\":1}");
    publish("a/c", "{\"n\":");
    publish("a/b", "[{\"n\":2},{\"n\":3}]");
    shell_await(job, &job->out, "3");
    until("grep -q 3 wide.json");
    assert_string_equal(stop_job(job, SIGTERM)->out.text,
                        "{\"n\":1,\"qos\":1}\n{\"n\":2,\"qos\":1}\n{\"n\":3,\"qos\":1}\n");
    assert_string_equal(get_file(scratch_path("wide.json")),
                        "{\"n\":1,\"topic\":\"a/b\"}\n{\"n\":2,\"topic\":\"a/b\"}\n{\"n\":3,\"topic\":\"a/b\"}\n");
    assert_contains(job->err.text, "row 2 of \"wide\": rejected (malformed): invalid JSON");
}

static void test_rows_flow_again_when_the_broker_comes_back_without_its_sessions(BRAID_UNUSED void **state)
{
    shell_job *job = start_script("--dir restarts", "CREATE STREAM s (site TEXT) WITH (url = '${URL}', topic = 'in');"
                                                    "CREATE SINK k FROM s WITH (url = '${URL}', topic = 'out/{site}')");
    for (int round = 0; round < 2; round++) {
        await_notice(job, "s", "is not connected, and keeps trying");
        start_broker(OPEN);
        await_notice(job, "s", "is connected");
        forget_notices(job);
        shell_job *listener = subscribe("out/+", "-v -C 1");
        publish("in", "{\"site\":\"a/b #\"}");
        shell_await(listener, &listener->out, "\n");
        assert_string_equal(shell_finish(listener)->out.text, "out/a_b__ {\"site\":\"a/b #\"}\n");
        if (!round)
            broker_stop(&the_broker);
    }
    stop_job(job, SIGTERM);
}

static void test_a_session_keeps_messages_while_braid_is_away_and_retained_ones_come_once(BRAID_UNUSED void **state)
{
    static const char *const versions[] = {"3.1.1", "5"};
    start_broker(OPEN);
    for (size_t i = 0; i < BRAID_COUNT(versions); i++) {
        const char *topic = text_of("kept%zu", i), *flags = text_of("--dir %s", topic);
        const char *sql = text_of("CREATE STREAM s (n INT) WITH (url = '${URL}', topic = '%s', retained = true, "
                                  "version = '%s'); SELECT * FROM s",
                                  topic, versions[i]);
        expect_run(text_of("mosquitto_pub " AT " -t %s -r -m '{\"n\":1}'", topic), 0, "");
        shell_job *job = start_script(flags, sql);
        shell_await(job, &job->out, "{\"n\":1}\n");
        stop_job(job, SIGTERM);
        publish(topic, "{\"n\":2}");
        job = start_script(flags, sql);
        shell_await(job, &job->out, "2");
        publish(topic, "{\"n\":3}");
        shell_await(job, &job->out, "3");
        assert_string_equal(stop_job(job, SIGTERM)->out.text, "{\"n\":2}\n{\"n\":3}\n");
    }
}

static void test_a_wrong_password_is_named_and_not_shown(BRAID_UNUSED void **state)
{
    expect_run("mosquitto_passwd -b -c passwords ann 'se@cret'", 0, "");
    start_broker("password_file passwords");
    setenv("PASSWORD", "hunter2", true);
    for (int i = 0; i < 2; i++) {
        const char *said = complaint_of(
            text_of("url = '${URL}', topic = 't', username = 'ann', password = '${PASSWORD}', version = '%s'",
                    i ? "5" : "3.1.1"));
        assert_contains(said, "the broker refused the username or password");
        assert_null(strstr(said, "hunter2"));
    }
    const shell_job *job =
        shell_finish(start_script("", "CREATE STREAM s (n INT); INSERT INTO s VALUES (0);"
                                      "CREATE SINK k FROM s WITH (url = 'mqtt://ann:se%40cret@127.0.0.1:${PORT}', "
                                      "topic = 't', retain = true); INSERT INTO s VALUES (1)"));
    assert_int_equal(job->status, 0);
    expect_run("mosquitto_sub " AT " -u ann -P se@cret -t t -C 1", 0, "{\"n\":1}\n");
}

static void test_tls_works_and_a_wrong_certificate_is_named(BRAID_UNUSED void **state)
{
#define SECURE "url = 'mqtts://localhost:${PORT}', topic = 't'"
#define CLIENT ", cert_file = 'client.crt', key_file = 'client.key'"
    make_certificates();
    start_broker(OPEN "cafile ca.crt\ncertfile server.crt\nkeyfile server.key\nrequire_certificate true");
    assert_contains(complaint_of(SECURE CLIENT ", ca_file = 'stranger.crt'"), "certificate verify failed");
    assert_contains(complaint_of(SECURE CLIENT), "certificate verify failed");
    assert_contains(complaint_of("url = 'mqtts://127.0.0.1:${PORT}', topic = 't', ca_file = 'ca.crt'" CLIENT),
                    "host name verification failed");
    assert_contains(complaint_of(SECURE ", ca_file = 'ca.crt'"), "cert_file");
    assert_contains(complaint_of(SECURE ", ca_file = 'absent.crt'"), "absent.crt");
    assert_contains(complaint_of("url = '${URL}', topic = 't'"), "mqtts://");
    shell_job *reader = start_script("", "CREATE STREAM s (n INT) WITH (" SECURE CLIENT
                                         ", ca_file = 'ca.crt'); SELECT n FROM s WHERE _row = 500 LIMIT 1");
    await_subscription("t");
    expect_run("seq 500 >numbers.csv", 0, "");
    assert_int_equal(shell_finish(start_script("", "CREATE STREAM s (n INT) WITH (path = 'numbers.csv');"
                                                   "CREATE SINK k FROM s WITH (" SECURE CLIENT ", ca_file = 'ca.crt')"))
                         ->status,
                     0);
    assert_string_equal(shell_finish(reader)->out.text, "{\"n\":500}\n");
}

static void
test_a_message_that_the_broker_will_never_take_is_rejected_and_no_other_comes_twice(BRAID_UNUSED void **state)
{
    put_file("rights", "topic readwrite open/#\n");
    start_broker(OPEN "acl_file rights\nmax_packet_size 300");
    shell_job *listener = subscribe("open/#", "-F %t -C 3");
    const shell_job *job = shell_finish(start_script(
        "",
        "CREATE STREAM s (a TEXT, b TEXT);"
        "CREATE SINK k FROM s WITH (url = '${URL}', topic = '{a}/{b}', version = '5');"
        "INSERT INTO s VALUES ('open', '1'), ('shut', '2'), ('open', '3'), ('open', repeat('x', 400)), ('open', '5')"));
    assert_int_equal(job->status, 3);
    assert_contains(
        job->err.text,
        "row 2 of \"k\": rejected (error): the broker does not take the message for \"shut/2\": Not authorized");
    assert_contains(job->err.text, "Packet too large");
    assert_string_equal(shell_finish(listener)->out.text, "open/1\nopen/3\nopen/5\n");
}

// The subscriber's session is made first and saved, so that it misses nothing when the broker is back.
static void test_a_killed_server_delivers_a_durable_stream_in_order_when_the_uplink_comes_up(BRAID_UNUSED void **state)
{
    static const char listen[] = "mosquitto_sub " AT " -t up -c -i listener";
    start_broker(OPEN "persistence true");
    expect_run(text_of("%s -E; kill %d", listen, the_broker.pid), 0, "");
    until("grep -qa listener mosquitto.db");
    broker_stop(&the_broker);
    put_file("uplink.sql",
             "CREATE STREAM s (n INT) WITH (durable = true); CREATE QUERY q AS SELECT n FROM s WHERE n % 2 = 0;"
             "CREATE SINK k FROM q WITH (url = '${URL}', topic = 'up', format = 'csv', spill_limit = '256K')");
    shell_job *server = NULL;
    for (int round = 0; round < 2; round++) {
        server = start_tied("braid serve --dir uplink uplink.sql");
        until("braid sql --dir uplink -e 'SHOW SINKS' | grep -q retrying");
        expect_run(text_of("seq %d %d | sed 's/.*/{\"n\":&}/' | braid publish --dir uplink s", round * 5000 + 1,
                           round * 5000 + 5000),
                   0, "");
        if (round)
            break;
        expect_run(text_of("kill -KILL $(cat /proc/%d/task/*/children) %d", server->pid, server->pid), 0, "");
        shell_finish(server);
    }
    start_broker(OPEN "persistence true");
    expect_run(text_of("%s -C 5000 | cmp - <(seq 2 2 10000)", listen), 0, "");
    assert_int_equal(stop_job(server, SIGTERM)->status, 0);
}

static void test_a_server_with_an_edited_stream_gets_what_its_session_kept(BRAID_UNUSED void **state)
{
    start_broker(OPEN);
    for (int round = 0; round < 2; round++) {
        put_file("edited.sql", text_of("CREATE STREAM s (n INT%s) WITH (url = '${URL}', topic = 'edited');"
                                       "CREATE QUERY q AS SELECT sum(n) AS total FROM s EMIT CHANGES;"
                                       "CREATE SINK k FROM q WITH (path = 'edited.csv')",
                                       round ? ", more TEXT" : ""));
        shell_job *server = start_tied("braid serve --dir edited edited.sql");
        until("braid sql --dir edited -e 'SHOW STREAMS' | grep -q connected");
        publish("edited", "{\"n\":1}");
        until(text_of("grep -qx '%s' edited.csv", round ? ".*2" : "1"));
        assert_int_equal(stop_job(server, SIGTERM)->status, 0);
        publish("edited", "{\"n\":100}");
    }
    expect_run("cat edited.csv", 0, "total\n1\n101\n102\n");
}

static void test_a_durable_topic_outlasts_a_killed_run(BRAID_UNUSED void **state)
{
    static const char sql[] =
        "SET checkpoint_interval = '1 hour'; CREATE STREAM s (n INT) WITH (url = '${URL}', topic = 'logged', durable = "
        "true);"
        "CREATE QUERY q AS SELECT sum(n) AS total FROM s EMIT CHANGES; CREATE SINK k FROM q WITH (path = 'totals.csv')";
    start_broker(OPEN);
    shell_job *job = start_script("--dir logged", sql);
    await_subscription("logged");
    publish("logged", "[{\"n\":1},{\"n\":2}]");
    until("grep -q 3 totals.csv");
    stop_job(job, SIGKILL);
    publish("logged", "{\"n\":4}");
    job = start_script("--dir logged", sql);
    until("grep -q 7 totals.csv");
    assert_null(strstr(stop_job(job, SIGTERM)->err.text, "gap"));
    assert_string_equal(get_file(scratch_path("totals.csv")), "total\n1\n3\n7\n");
}

static void test_a_recorded_feed_gives_the_same_rows_through_the_broker(BRAID_UNUSED void **state)
{
    static const char sql[] =
        "CREATE STREAM s (veh INT PATH '$.VP.veh', desi TEXT PATH '$.VP.desi', ts TIMESTAMP PATH '$.VP.tst',"
        " lat DOUBLE PATH '$.VP.lat', whole JSON PATH '$.VP') WITH (%s); SELECT * FROM s LIMIT 5000";
    expect_run(text_of("sed 's/^[^{]*//' '%s' >feed.json", shared_path("data/maps/helsinki-hfp-5000.txt")), 0, "");
    start_broker(OPEN);
    shell_job *job = start_script(">from_broker", text_of(sql, "url = '${URL}', topic = 'hfp'"));
    await_subscription("hfp");
    expect_run("mosquitto_pub " AT " -t hfp -l <feed.json", 0, "");
    assert_int_equal(shell_finish(job)->status, 0);
    assert_int_equal(shell_finish(start_script(">from_file", text_of(sql, "path = 'feed.json'")))->status, 0);
    expect_run("cmp from_file from_broker; wc -l <from_broker", 0, "5000\n");
}

static void test_bad_options_are_refused_before_anything_connects(BRAID_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"url = 'mqtt://', topic = 't'", "names no host"},
        {"url = 'mqtt://localhost:0', topic = 't'", "port"},
        {"url = 'mqtt://localhost/t', topic = 't'", "goes on after"},
        {"url = '${URL}'", "has no topic"},
        {"url = '${URL}', topic = 'a/#/b'", "not a topic"},
        {"url = '${URL}', topic = 't', qos = 3", "0|1|2"},
        {"url = '${URL}', topic = 't', password = 'p'", "needs a username"},
        {"url = '${URL}', topic = 't', ca_file = 'ca.crt'", "mqtts://"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        put_file("bad.sql", text_of("CREATE STREAM s (n INT) WITH (%s)", cases[i][0]));
        assert_contains(expect_run("braid explain bad.sql", 2, ""), cases[i][1]);
    }
}

#define mqtt_test(test) cmocka_unit_test_setup_teardown(test, set_up_mqtt, stop_broker)

int main(void)
{
    const struct CMUnitTest tests[] = {
        mqtt_test(test_overlapping_topics_each_get_a_message_once_and_a_bad_one_costs_only_itself),
        mqtt_test(test_rows_flow_again_when_the_broker_comes_back_without_its_sessions),
        mqtt_test(test_a_session_keeps_messages_while_braid_is_away_and_retained_ones_come_once),
        mqtt_test(test_a_wrong_password_is_named_and_not_shown),
        mqtt_test(test_tls_works_and_a_wrong_certificate_is_named),
        mqtt_test(test_a_message_that_the_broker_will_never_take_is_rejected_and_no_other_comes_twice),
        mqtt_test(test_a_killed_server_delivers_a_durable_stream_in_order_when_the_uplink_comes_up),
        mqtt_test(test_a_server_with_an_edited_stream_gets_what_its_session_kept),
        mqtt_test(test_a_durable_topic_outlasts_a_killed_run),
        mqtt_test(test_a_recorded_feed_gives_the_same_rows_through_the_broker),
        mqtt_test(test_bad_options_are_refused_before_anything_connects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
