#include "admin/admin.h"

#include <stdio.h>
#include <stdlib.h>

static const braid_command *const commands[] = {
    &braid_run_command,     &braid_explain_command,   &braid_serve_command,  &braid_sql_command,
    &braid_publish_command, &braid_subscribe_command, &braid_status_command, &braid_top_command,
    &braid_sparql_command,  &braid_topology_command,  &braid_map_command,    &braid_demo_command};

static void print_help(FILE *to)
{
    (void)fputs("Braid is a stream engine that uses more cores to answer one row sooner.\n\n"
                "Usage: braid COMMAND [FLAG]...\n\n",
                to);
    for (size_t i = 0; i < BRAID_COUNT(commands); i++)
        (void)fprintf(to, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\n  --help     Show this, or after a command its flags\n"
                "  --version  Show the version\n\n"
                "Exit status: 0 done, 1 failed, 2 bad usage or a refused statement, 3 done but rows were rejected.\n",
                to);
}

static int run(const braid_command *command, char **words)
{
    static braid_memory memory;
    braid_arguments arguments = {.arena.memory = &memory};
    int status = braid_arguments_parse(command, words, &arguments);
    if (status == EXIT_DONE && arguments.help)
        printf("%s.\n\nUsage: braid %s %s\n\n%s", command->summary, command->name, command->usage, command->flags_help);
    else if (status == EXIT_DONE)
        status = command->run(&arguments);
    braid_arena_fini(&arguments.arena);
    return status;
}

static int dispatch(char **words)
{
    if (!words[0] || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 || strcmp(words[0], "help") == 0) {
        print_help(words[0] ? stdout : stderr);
        return words[0] ? EXIT_DONE : EXIT_REFUSED;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("braid " BRAID_VERSION);
        return EXIT_DONE;
    }
    if (strcmp(words[0], braid_worker_command.name) == 0) // These two are not for users, and so in no list.
        return run(&braid_worker_command, words + 1);
    if (strcmp(words[0], braid_http_command.name) == 0)
        return run(&braid_http_command, words + 1);
    braid_nearest nearest = {.wanted = words[0]};
    for (size_t i = 0; i < BRAID_COUNT(commands); i++) {
        if (strcmp(words[0], commands[i]->name) == 0)
            return run(commands[i], words + 1);
        braid_nearest_offer(&nearest, commands[i]->name);
    }
    braid_say("there is no command \"%s\"; try \"braid %s\"", words[0], nearest.best ? nearest.best : "--help");
    return EXIT_REFUSED;
}

int main(int argc, char **argv)
{
    // hwloc's plug-ins look for graphics and PCI devices, and loading them takes longer than most scripts run.
    setenv("HWLOC_PLUGINS_PATH", "", 0);
    const bool asks_about_command = argc > 2 && strcmp(argv[1], "help") == 0;
    const int status = dispatch(asks_about_command ? (char *[]){argv[2], "--help", NULL} : argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    braid_say("cannot write to standard output");
    return EXIT_FAILED;
}
