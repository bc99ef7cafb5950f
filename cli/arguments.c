// The command line's flags.
#include "cli.h"

#include "server/server.h"

typedef struct {
    const char *name;
    unsigned group;
    const char *wants; // What its value is, or NULL if it has none.
    bool (*take)(braid_arguments *arguments, const char *value);
} flag;

static bool take_sql(braid_arguments *arguments, const char *value)
{
    return braid_arena_push(&arguments->arena, &arguments->scripts, (braid_script_argument){value, true});
}

static bool take_setting(braid_arguments *arguments, const char *value)
{
    const char *equals = strchr(value, '=');
    const char *key = equals ? braid_arena_string(&arguments->arena, value, (size_t)(equals - value)) : NULL;
    return key && braid_arena_push(&arguments->arena, &arguments->settings, (braid_setting_argument){key, equals + 1});
}

static bool read_core_count(const char *value, size_t *out)
{
    int64_t count = 0;
    const bool fits = braid_integer_parse(value, strlen(value), &count) && count >= 1 && count <= BRAID_MAX_CORES;
    *out = (size_t)count;
    return fits;
}

static bool take_cores(braid_arguments *arguments, const char *value)
{
    return read_core_count(value, &arguments->cores);
}

static bool take_processes(braid_arguments *arguments, const char *value)
{
    return read_core_count(value, &arguments->processes);
}

static bool take_limit(braid_arguments *arguments, const char *value)
{
    int64_t limit = 0;
    arguments->has_limit = braid_integer_parse(value, strlen(value), &limit) && limit >= 0;
    arguments->limit = (uint64_t)limit;
    return arguments->has_limit;
}

static bool take_plugin(braid_arguments *arguments, const char *value)
{
    return *value && braid_arena_push(&arguments->arena, &arguments->plugins, value);
}

static bool take_data(braid_arguments *arguments, const char *value)
{
    return braid_arena_push(&arguments->arena, &arguments->data, value);
}

static bool take_named(braid_arguments *arguments, const char *value)
{
    return strchr(value, '=') && braid_arena_push(&arguments->arena, &arguments->named, value);
}

static bool take_dir(braid_arguments *arguments, const char *value)
{
    arguments->dir = value;
    return *value;
}

static bool take_http(braid_arguments *arguments, const char *value)
{
    arguments->http = value;
    return braid_http_is_address(value);
}

// It may hold a password, so whatever is wrong with it is left to those who do not quote it.
static bool take_cluster(braid_arguments *arguments, const char *value)
{
    arguments->cluster = value;
    return true;
}

static bool take_node(braid_arguments *arguments, const char *value)
{
    arguments->node = value;
    return braid_node_name_is_valid(value);
}

static bool take_table(braid_arguments *arguments, const char *value)
{
    arguments->table = value;
    return *value;
}

static bool take_where(braid_arguments *arguments, const char *value)
{
    arguments->where = value;
    return true;
}

static bool take_memory(braid_arguments *arguments, const char *value)
{
    return braid_size_parse(value, &arguments->memory_bytes) && arguments->memory_bytes >= 1 << 20;
}

static bool take_format(braid_arguments *arguments, const char *value)
{
    arguments->format = value;
    return true;
}

static bool take_strict(braid_arguments *arguments, BRAID_UNUSED const char *value)
{
    return arguments->strict = true;
}

static bool take_spin(braid_arguments *arguments, BRAID_UNUSED const char *value)
{
    return arguments->spin = true;
}

static bool take_analyze(braid_arguments *arguments, BRAID_UNUSED const char *value)
{
    return arguments->analyze = true;
}

static bool take_help(braid_arguments *arguments, BRAID_UNUSED const char *value)
{
    return arguments->help = true;
}

static const flag flags[] = {
    {"-e", TAKES_SCRIPTS, "SQL text", take_sql},
    {"--set", TAKES_ENGINE, "KEY=VALUE", take_setting},
    {"--with", TAKES_WITH, "KEY=VALUE", take_setting},
    {"--table", TAKES_TABLE, "the name of a table", take_table},
    {"--memory", TAKES_ENGINE, "a size of at least 1M, such as 256M or 2G", take_memory},
    {"--cores", TAKES_CORES, "a number from 1 to 1024", take_cores},
    {"--plugin", TAKES_ENGINE, "a shared library", take_plugin},
    {"--dir", TAKES_DIR, "a directory", take_dir},
    {"--http", TAKES_HTTP, "PORT or HOST:PORT", take_http},
    {"--cluster", TAKES_CLUSTER, "a URL such as nats://localhost:4222", take_cluster},
    {"--node", TAKES_CLUSTER, "a name of up to 63 letters, digits, dots, dashes and underscores", take_node},
    {"--processes", TAKES_PROCESSES, "a number from 1 to 1024", take_processes},
    {"--where", TAKES_SELECTION, "a condition", take_where},
    {"--limit", TAKES_SELECTION, "a number of rows", take_limit},
    {"--data", TAKES_DATASET, "a Turtle file", take_data},
    {"--named", TAKES_DATASET, "IRI=FILE.ttl", take_named},
    {"--format", TAKES_FORMAT, "a format", take_format},
    {"--strict", TAKES_STRICT, NULL, take_strict},
    {"--spin", TAKES_SPIN, NULL, take_spin},
    {"--analyze", TAKES_ANALYZE, NULL, take_analyze},
    {"--help", ~0U, NULL, take_help},
    {"-h", ~0U, NULL, take_help},
};

static const flag *find_flag(const braid_command *command, const char *word, braid_arena *arena)
{
    const char *name = braid_arena_string(arena, word, word[1] == '-' ? strcspn(word, "=") : strlen(word));
    braid_nearest nearest = {.wanted = name = name ? name : word};
    for (const flag *known = flags; known < flags + BRAID_COUNT(flags); known++) {
        if (!(known->group & command->takes))
            continue;
        if (strcmp(known->name, name) == 0)
            return known;
        braid_nearest_offer(&nearest, known->name);
    }
    braid_say("%s has no flag \"%s\"; try %s", command->name, name, nearest.best ? nearest.best : "--help");
    return NULL;
}

// `*words` is moved to the flag's last word.
static int parse_flag(const braid_command *command, char ***words, braid_arguments *out)
{
    const flag *found = find_flag(command, **words, &out->arena);
    if (!found)
        return EXIT_REFUSED;
    const char *value = strchr(**words, '=');
    value = value ? value + 1 : NULL;
    if (!value && found->wants && (*words)[1])
        value = *++*words;
    if (!value == !found->wants && found->take(out, value))
        return EXIT_DONE;
    if (value && found->wants)
        braid_say("%s takes %s, not \"%s\"", found->name, found->wants, value);
    else
        braid_say("%s takes %s", found->name, found->wants ? found->wants : "no value");
    return EXIT_REFUSED;
}

static int parse_word(const braid_command *command, const char *word, braid_arguments *out)
{
    if (command->takes & TAKES_SCRIPTS)
        return braid_arena_push(&out->arena, &out->scripts, (braid_script_argument){word, false}) ? EXIT_DONE
                                                                                                  : EXIT_FAILED;
    if (command->takes & TAKES_NAME && !out->name) {
        out->name = word;
        return EXIT_DONE;
    }
    if (command->takes & TAKES_FILES)
        return braid_arena_push(&out->arena, &out->files, word) ? EXIT_DONE : EXIT_FAILED;
    braid_say("%s does not take \"%s\"; try \"braid %s --help\"", command->name, word, command->name);
    return EXIT_REFUSED;
}

int braid_arguments_parse(const braid_command *command, char **words, braid_arguments *out)
{
    int status = EXIT_DONE;
    for (; *words && status == EXIT_DONE; words++)
        status =
            (*words)[0] == '-' && (*words)[1] ? parse_flag(command, &words, out) : parse_word(command, *words, out);
    if (status != EXIT_DONE || out->help || out->scripts.count || !(command->takes & NEEDS_SCRIPT))
        return status;
    braid_say("%s needs a script: give FILE.sql, or -e 'SQL'", command->name);
    return EXIT_REFUSED;
}

int braid_arguments_format(const braid_arguments *arguments, const char *const *names, size_t *out)
{
    for (size_t i = 0; arguments->format && names[i]; i++) {
        if (strcmp(arguments->format, names[i]) == 0) {
            *out = i;
            return EXIT_DONE;
        }
    }
    if (!arguments->format)
        return EXIT_DONE;
    braid_buffer list = {.memory = arguments->arena.memory};
    for (size_t i = 0; names[i]; i++)
        braid_buffer_print(&list, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    braid_say("--format takes %s, not \"%s\"", braid_buffer_string(&list), arguments->format);
    braid_buffer_fini(&list);
    return EXIT_REFUSED;
}
