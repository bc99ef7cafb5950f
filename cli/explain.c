#include "cli.h"

#include <unistd.h>

typedef struct {
    braid_plans_format format;
    braid_buffer text;
} plans;

static void describe(braid_runtime *runtime, void *user)
{
    plans *out = user;
    braid_runtime_describe_plans(runtime, out->format, &out->text);
}

static int run(braid_arguments *arguments)
{
    static const char *const names[] = {"text", "turtle", "dot", NULL};
    static const braid_plans_format formats[] = {BRAID_PLANS_TEXT, BRAID_PLANS_TURTLE, BRAID_PLANS_DOT};
    size_t chosen = 0;
    if (braid_arguments_format(arguments, names, &chosen) != EXIT_DONE)
        return EXIT_REFUSED;
    if (arguments->analyze && chosen) {
        braid_say("--analyze gives text, not %s", names[chosen]);
        return EXIT_REFUSED;
    }
    plans out = {arguments->analyze ? BRAID_PLANS_ANALYZED : formats[chosen], {.memory = arguments->arena.memory}};
    braid_error error;
    int status =
        braid_run_scripts(arguments, arguments->analyze ? BRAID_SCRIPTED : BRAID_PLANNING, NULL, describe, &out);
    if (status == EXIT_DONE && !out.text.length && !out.text.failed)
        braid_say("the script has no query");
    if (braid_write_out(STDOUT_FILENO, "standard output", &out.text, &error) != BRAID_OK)
        status = braid_say_error(&error, NULL, NULL, 0);
    braid_buffer_fini(&out.text);
    return status;
}

const braid_command braid_explain_command = {
    .name = "explain",
    .summary = "Print the plans of a script's queries, and their placement",
    .usage = "(FILE.sql | PLANS.ttl | -e SQL)... [FLAG]...",
    .flags_help = "  --format F       text (the default), turtle (the triples) or dot (for Graphviz)\n"
                  "  --analyze        Run the script, sinks included, and add rows, times, state and fork decisions\n"
                  "  --cores N, --memory SIZE, --set KEY=VALUE, --plugin FILE  As for run\n",
    .takes = TAKES_SCRIPTS | NEEDS_SCRIPT | TAKES_ENGINE | TAKES_CORES | TAKES_FORMAT | TAKES_ANALYZE,
    .run = run,
};
