// One run of the command line's scripts, with its signals, rejects and exit status.
#include "cli.h"

#include <inttypes.h>
#include <signal.h>

enum { SHOWN_REJECTS = 10 };

typedef struct {
    braid_arguments *arguments;
    braid_runtime *runtime;
    braid_printer *printer;
    unsigned shown_rejects;
    bool failed;
} session;

static _Atomic(braid_runtime *) running;
static volatile sig_atomic_t signalled;

static void on_signal(BRAID_UNUSED int number)
{
    braid_runtime *runtime = atomic_load(&running);
    signalled = 1;
    if (runtime)
        braid_runtime_interrupt(runtime); // NOLINT(bugprone-signal-handler): it only sets a flag and writes.
}

// A second signal ends the program at once, in case its output is stuck.
static void catch_signals(braid_runtime *runtime)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    atomic_store(&running, runtime);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void on_reject(void *user, const braid_reject *reject)
{
    session *self = user;
    const char *reason = braid_reject_reason_name(reject->reason);
    if (self->shown_rejects == SHOWN_REJECTS)
        return;
    self->shown_rejects++;
    if (reject->path)
        braid_say("%s:%" PRIu64 ": rejected (%s): %s", reject->path, reject->line, reason, reject->detail);
    else if (!reject->line) // It was a table's, or a SELECT's without FROM.
        braid_say("rejected (%s): %s", reason, reject->detail);
    else
        braid_say("row %" PRIu64 " of \"%s\": rejected (%s): %s", reject->line, reject->source, reason, reject->detail);
}

static void on_failure(void *user, const braid_error *error)
{
    ((session *)user)->failed = true;
    braid_say_error(error, NULL, NULL, 0);
}

static void on_notice(const char *text, void *user)
{
    braid_say_notice(user, text);
}

static int run_script(session *self, braid_script_argument argument)
{
    braid_script_text loaded;
    if (braid_script_load(self->arguments, argument, &loaded) != EXIT_DONE)
        return EXIT_REFUSED;
    const braid_script script = {.text = loaded.text,
                                 .length = loaded.length,
                                 .folder = loaded.folder,
                                 .open_rows = self->printer ? braid_printer_open : NULL,
                                 .on_notice = on_notice,
                                 .user = self->printer,
                                 .is_startup = true};
    braid_error error;
    const braid_status status = braid_name_ends_with(loaded.name, ".ttl")
                                    ? braid_runtime_load_plans(self->runtime, loaded.text, loaded.length, &error)
                                    : braid_runtime_exec(self->runtime, &script, &error);
    return status == BRAID_OK || signalled ? EXIT_DONE
                                           : braid_say_error(&error, loaded.name, loaded.text, loaded.length);
}

static int apply_setting(session *self, braid_setting_argument setting)
{
    braid_error error;
    if (braid_runtime_set(self->runtime, setting.key, setting.value, &error) == BRAID_OK)
        return EXIT_DONE;
    braid_say_error(&error, "--set", NULL, 0);
    return EXIT_REFUSED;
}

static int load_plugin(session *self, const char *path)
{
    braid_error error;
    if (braid_runtime_load_plugin(self->runtime, path, &error) == BRAID_OK)
        return EXIT_DONE;
    braid_say_error(&error, "--plugin", NULL, 0);
    return EXIT_REFUSED;
}

static int run_statements(session *self)
{
    const braid_arguments *arguments = self->arguments;
    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < arguments->plugins.count; i++)
        status = load_plugin(self, arguments->plugins.items[i]);
    for (size_t i = 0; status == EXIT_DONE && i < arguments->settings.count; i++)
        status = apply_setting(self, arguments->settings.items[i]);
    for (size_t i = 0; status == EXIT_DONE && i < arguments->scripts.count; i++) {
        const braid_script_argument script = arguments->scripts.items[i];
        if (signalled || braid_flow_halted(braid_runtime_flow(self->runtime)))
            break;
        status = run_script(self, script);
    }
    return status;
}

static int report_rejects(const session *self)
{
    const uint64_t count = braid_flow_reject_count(braid_runtime_flow(self->runtime));
    if (!count)
        return EXIT_DONE;
    if (self->arguments->strict)
        braid_say("stopped at the first rejected row, as --strict asks");
    else
        braid_say("%" PRIu64 " row%s rejected%s", count, count == 1 ? " was" : "s were",
                  count > SHOWN_REJECTS ? "; SELECT * FROM braid_rejects lists them all" : "");
    braid_buffer lateness = {.memory = self->arguments->arena.memory};
    braid_runtime_describe_lateness(self->runtime, &lateness);
    const char *line = braid_buffer_string(&lateness);
    for (const char *end = strchr(line, '\n'); end; line = end + 1, end = strchr(line, '\n'))
        braid_say("%.*s", (int)(end - line), line);
    braid_buffer_fini(&lateness);
    return self->arguments->strict ? EXIT_FAILED : EXIT_REJECTS;
}

int braid_run_scripts(braid_arguments *arguments, braid_runtime_mode mode, braid_printer *printer,
                      void (*after)(braid_runtime *runtime, void *user), void *user)
{
    session self = {.arguments = arguments, .printer = printer};
    const braid_runtime_options options = {.mode = mode,
                                           .scheduler = {.cores = arguments->cores, .spin = arguments->spin},
                                           .memory_limit_bytes = arguments->memory_bytes,
                                           .directory = arguments->dir,
                                           .strict = arguments->strict,
                                           .on_reject = on_reject,
                                           .on_failure = on_failure,
                                           .on_notice = braid_say_notice,
                                           .user = &self};
    braid_error error;
    if (braid_runtime_new(&options, &self.runtime, &error) != BRAID_OK)
        return braid_say_failure(&error);
    catch_signals(self.runtime);
    int status = run_statements(&self);
    if (status == EXIT_DONE && mode == BRAID_SCRIPTED &&
        braid_runtime_run(self.runtime, braid_progress_show, NULL, &error) != BRAID_OK)
        status = braid_say_failure(&error);
    braid_progress_clear();
    if (signalled && arguments->dir)
        braid_say("stopped by a signal, before the end of the input; the same command goes on from here");
    else if (signalled)
        braid_say("stopped by a signal, before the end of the input; open windows and totals were not answered");
    if (status == EXIT_DONE && after)
        after(self.runtime, user);
    const int rejects = report_rejects(&self);
    if (printer)
        printer->was_cut_short = status != EXIT_DONE || signalled || self.failed || rejects == EXIT_FAILED;
    atomic_store(&running, NULL);
    braid_runtime_free(self.runtime);
    if (status != EXIT_DONE)
        return status;
    return self.failed ? EXIT_FAILED : rejects;
}
