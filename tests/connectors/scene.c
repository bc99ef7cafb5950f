#include "scene.h"

#include <stdlib.h>

broker the_broker;

static int set_up(bool is_nats)
{
    the_broker = (broker){is_nats, scratch_path(""), 0, 0};
    setenv("PORT", text_of("%d", broker_port(&the_broker)), true);
    return setenv("URL", text_of("%s://127.0.0.1:%d", is_nats ? "nats" : "mqtt", the_broker.port), true);
}

int set_up_mqtt(BRAID_UNUSED void **state)
{
    return set_up(false);
}

int set_up_nats(BRAID_UNUSED void **state)
{
    return set_up(true);
}

int stop_broker(BRAID_UNUSED void **state)
{
    broker_stop(&the_broker);
    return 0;
}

void start_broker(const char *settings)
{
    const char *failure = broker_start(&the_broker, settings);
    if (failure)
        stop_test("%s\n%s", failure, get_file(scratch_path("broker.log")));
}

shell_job *start_tied(const char *command)
{
    return shell_start(text_of("exec setpriv --pdeathsig KILL %s", command));
}

shell_job *start_script(const char *flags, const char *sql)
{
    static unsigned count;
    return start_tied(text_of("braid run %s %s", flags, put_file(text_of("script%u.sql", ++count), sql)));
}

void await_notice(shell_job *job, const char *name, const char *text)
{
    shell_await(job, &job->err, text_of("\"%s\" %s", name, text));
}

void forget_notices(shell_job *job)
{
    job->err.text = "";
}

shell_job *stop_job(shell_job *job, int signal)
{
    assert_int_equal(kill(job->pid, signal), 0);
    return shell_finish(job);
}

void until(const char *command)
{
    const shell_job *job =
        shell_run(text_of("for _ in {1..1200}; do { %s; } && exit; sleep 0.05; done; exit 1", command));
    if (job->status)
        stop_test("it never succeeded: %s\n%s", command, job->err.text);
}

const char *complaint_of(const char *options)
{
    shell_job *job = start_script("", text_of("CREATE STREAM s (n INT) WITH (%s); SELECT * FROM s", options));
    shell_await(job, &job->err, "\n");
    return stop_job(job, SIGTERM)->err.text;
}

void make_certificates(void)
{
    expect_run("make() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
               " -keyout $1.key -out $1.crt -subj /CN=$1 \"${@:2}\" 2>/dev/null; }; make ca; make stranger;"
               "for name in server client; do make $name -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost"
               " -addext basicConstraints=CA:FALSE; done",
               0, "");
}
