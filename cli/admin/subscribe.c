#include "admin.h"

#include <stdio.h>

static int subscribe(braid_visit *visit)
{
    const char *where = visit->arguments->where;
    const braid_message request = {
        .kind = BRAID_ASK_SUBSCRIBE, .name = braid_span_of(visit->arguments->name), .text = braid_span_of(where)};
    braid_answer answer = {.on_channel = braid_channels_add,
                           .on_notice = braid_say_notice,
                           .on_idle = braid_channels_print_waiting,
                           .user = visit};
    braid_error error;
    braid_visit_catch_signals(visit);
    if (braid_client_ask(visit->client, request, &answer, &error) != BRAID_OK)
        return braid_say_error(&error, where && error.line ? "--where" : NULL, where, request.text.length);
    (void)fputs("subscribed\n", stderr);
    return braid_channels_print(visit);
}

static int run(braid_arguments *arguments)
{
    if (arguments->name)
        return braid_visit_run(arguments, subscribe);
    braid_say("subscribe needs the name of a stream or query");
    return EXIT_REFUSED;
}

const braid_command braid_subscribe_command = {
    .name = "subscribe",
    .summary = "Print the rows of a server's stream or query as they come",
    .usage = "NAME [FLAG]...",
    .flags_help = "  --where EXPR     Only the rows that meet this condition\n"
                  "  --limit N        Stop after this many rows\n" FORMAT_HELP DIR_HELP "\n"
                  "It writes \"subscribed\" to standard error once no later row can be missed.\n"
                  "If rows were missed all the same, it says how many, and ends with status 3.\n\n"
                  "Example: braid subscribe readings --where 'temp > 30' --limit 10\n",
    .takes = TAKES_NAME | TAKES_SELECTION | TAKES_FORMAT | TAKES_DIR,
    .run = run,
};
