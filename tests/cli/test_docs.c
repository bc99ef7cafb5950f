// The examples of the README and docs/ do what they show.
//
// A fenced block whose language is followed by a name, as in "```csv readings.csv", is a file for the examples below
// it. A `text`, `json`, `csv` or `turtle` block straight after a `sql` or `sh` block is that one's output, in which "…"
// stands for what varies. Every `sql` block is run, and each `sh` block that has an output.
#include "shell.h"

#include "rdf/rdf.h"

#include <fnmatch.h>

typedef struct {
    const char *language, *file_name, *body;
    const char *after; ///< The rest of the page.
} block;

static char *get_page(const char *name)
{
    return get_file(text_of(BRAID_SOURCE_DIR "/%s", name));
}

static char *replace_all(const char *text, const char *old, const char *new)
{
    char *done = text_of("%s", "");
    for (const char *at = strstr(text, old); at; text = at + strlen(old), at = strstr(text, old))
        done = text_of("%s%.*s%s", done, (int)(at - text), text, new);
    return text_of("%s%s", done, text);
}

static bool find_block(const char *text, block *out)
{
    const char *start = strstr(text, "\n```");
    if (!start)
        return false;
    const char *title = start + strlen("\n```"), *title_end = must(strchr(title, '\n'));
    const char *language_end = title + strcspn(title, " \n"), *end = must(strstr(title_end, "\n```"));
    *out = (block){
        .language = text_of("%.*s", (int)(language_end - title), title),
        .file_name =
            *language_end == ' ' ? text_of("%.*s", (int)(title_end - language_end - 1), language_end + 1) : NULL,
        .body = text_of("%.*s", (int)(end - title_end), title_end + 1),
        .after = end + strlen("\n```"),
    };
    return true;
}

static bool is_in(const block *found, const char *language)
{
    return !found->file_name && strcmp(found->language, language) == 0;
}

static bool find_output(const block *example, block *out)
{
    return strncmp(example->after, "\n\n```", strlen("\n\n```")) == 0 && find_block(example->after, out) &&
           (is_in(out, "text") || is_in(out, "json") || is_in(out, "csv") || is_in(out, "turtle"));
}

// Move `*printed` past its next line, if that is the one shown.
static bool take_line(const char **printed, const char *shown)
{
    const char *end = strchr(*printed, '\n');
    const char *literal = replace_all(replace_all(replace_all(shown, "\\", "\\\\"), "[", "\\["), "*", "\\*");
    const char *pattern = replace_all(replace_all(literal, "?", "\\?"), "…", "*");
    if (!end || fnmatch(pattern, text_of("%.*s", (int)(end - *printed), *printed), 0) != 0)
        return false;
    *printed = end + 1;
    return true;
}

// A page shows both outputs together, as a terminal does.
static bool has_the_lines(const shell_job *job, const char *shown)
{
    const char *out = job->out.text, *err = job->err.text;
    for (const char *end = strchr(shown, '\n'); end; shown = end + 1, end = strchr(shown, '\n')) {
        const char *line = text_of("%.*s", (int)(end - shown), shown);
        if (!take_line(&out, line) && !take_line(&err, line))
            return false;
    }
    return !*out && !*err;
}

static size_t add_triples(braid_graph *graph, const char *turtle)
{
    braid_error error;
    assert_ok(braid_turtle_read(graph, BRAID_DEFAULT_GRAPH, turtle, strlen(turtle), NULL, &error), error);
    return braid_graph_count(graph, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM));
}

// A page may lay triples out in its own way, and leave some out.
static bool has_the_triples(const shell_job *job, const char *shown)
{
    braid_memory memory = {0};
    braid_graph *graph = must(braid_graph_edit(&memory, NULL));
    const size_t printed = add_triples(graph, job->out.text), with_shown = add_triples(graph, shown);
    braid_graph_release(graph);
    return with_shown == printed;
}

static const char *command_of(const block *example, const block *output)
{
    if (is_in(example, "sh"))
        return example->body;
    put_file("example.sql", example->body);
    return text_of("braid run example.sql --format %s", !output || is_in(output, "text") ? "table" : output->language);
}

// Only an example that shows a message may have a status other than 0.
static void check_example(const block *example, const block *output)
{
    const shell_job *job = shell_run(command_of(example, output));
    const bool shows = !output || (is_in(output, "turtle") ? has_the_triples : has_the_lines)(job, output->body);
    if (!shows || (job->status != 0 && !(output && job->err.length && job->status <= 3)))
        stop_test("the example\n%s\ngave status %d and\n%s%s", example->body, job->status, job->out.text,
                  job->err.text);
}

static void test_the_blocks_of_a_page(void **state)
{
    size_t examples = 0;
    for (block found = {.after = get_page(*state)}, output; find_block(found.after, &found);) {
        const bool has_output = find_output(&found, &output);
        if (found.file_name) {
            put_file(found.file_name, found.body);
        } else if (is_in(&found, "sql") || (is_in(&found, "sh") && has_output)) {
            check_example(&found, has_output ? &output : NULL);
            examples++;
        }
    }
    assert_true(examples > 0);
}

// The last two cells of a row of a table, if both are code. The line is cut up.
static bool split_example(char *line, const char **example, const char **result)
{
    const size_t length = strlen(line);
    if (length < 3 || strcmp(line + length - 3, "` |") != 0)
        return false;
    line[length - 3] = '\0';
    char *cell = must(strrchr(line, '`'));
    *result = cell + 1;
    cell[-(int)strlen("` | ")] = '\0';
    *example = replace_all((char *)must(strrchr(line, '`')) + 1, "\\|", "|");
    return true;
}

static void test_the_examples_of_functions(BRAID_UNUSED void **state)
{
    const char *script = "CREATE STREAM s (x BIGINT);\n", *answers[512], *example, *result;
    char *page = get_page("docs/functions.md");
    const char *aggregates = must(strstr(page, "\n## Aggregates"));
    size_t count = 0;
    for (char *line; (line = strsep(&page, "\n"));) {
        if (line[0] != '|' || !split_example(line, &example, &result))
            continue;
        assert_true(count < BRAID_COUNT(answers));
        script = text_of("%sSELECT %s AS example%zu%s;\n", script, example, count, line > aggregates ? " FROM s" : "");
        answers[count] = text_of("{\"example%zu\":%s}\n", count, result);
        count++;
    }
    put_file("functions.sql", text_of("%sINSERT INTO s VALUES (4), (1), (NULL), (1)", script));
    const shell_job *job = shell_run("braid run functions.sql");
    assert_string_equal(job->err.text, "");
    assert_true(count > 100);
    for (size_t i = 0; i < count; i++)
        assert_contains(job->out.text, answers[i]);
}

// Those in the last column of its tables, each after the page's script.
static void test_the_statements_for_migrating_run(BRAID_UNUSED void **state)
{
    block script = {0};
    char *page = get_page("docs/migrating.md");
    size_t count = 0;
    assert_true(find_block(page, &script));
    for (char *line; (line = strsep(&page, "\n"));) {
        if (fnmatch("|* | `*` |", line, 0) != 0)
            continue;
        line[strlen(line) - strlen("` |")] = '\0';
        const char *cell = must(strrchr(line, '|'));
        if (cell[2] == '`') {
            check_example(&(block){.language = "sql", .body = text_of("%s%s", script.body, cell + 3)}, NULL);
            count++;
        }
    }
    assert_true(count > 25);
}

static void test_the_spellings_of_times_are_read_as_times(BRAID_UNUSED void **state)
{
    char *table = must(strstr(get_page("docs/formats.md"), "\n## Times"));
    *(char *)must(strstr(table, "\n\n- ")) = '\0';
    size_t count = 0;
    for (; strsep(&table, "`") && table; count++) {
        const char *spelling = strsep(&table, "`");
        put_file("time.csv", text_of("id,ts\n1,\"%s\"\n", spelling));
        expect_run("braid run -e \"SELECT to_char(ts, 'YYYY-MM-DD') AS day FROM 'time.csv'\"", 0,
                   strstr(spelling, "16") ? "{\"day\":\"2006-12-16\"}\n" : "{\"day\":\"2024-12-31\"}\n");
    }
    assert_true(count > 10);
}

// The README's examples run in a checkout, and docs/formats.md names two files that it does not show.
static int set_the_scene(BRAID_UNUSED void **state)
{
    install_build();
    expect_run("mkdir build; ln -s '" BRAID_BINARY_DIR "' build/release; ln -s '" BRAID_SOURCE_DIR "/examples' .;"
               "cp examples/readings.csv .; printf 'ts,kwh\\n2024-06-01 12:00,1.5\\n' | gzip >meter.csv.gz",
               0, "");
    return 0;
}

#define PAGE(path)                                                       \
    {                                                                    \
        path, test_the_blocks_of_a_page, .initial_state = (void *)(path) \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGE("README.md"),
        PAGE("docs/admin.md"),
        PAGE("docs/server.md"),
        PAGE("docs/api.md"),
        PAGE("docs/cli.md"),
        PAGE("docs/cluster.md"),
        PAGE("docs/console.md"),
        PAGE("docs/connectors.md"),
        PAGE("docs/durability.md"),
        PAGE("docs/formats.md"),
        PAGE("docs/install.md"),
        PAGE("docs/maps.md"),
        PAGE("docs/correlation.md"),
        PAGE("docs/plans.md"),
        PAGE("docs/plugins.md"),
        PAGE("docs/recipes.md"),
        PAGE("docs/sparql.md"),
        PAGE("docs/rewriting.md"),
        PAGE("docs/rules.md"),
        PAGE("docs/sources.md"),
        PAGE("docs/sql.md"),
        cmocka_unit_test(test_the_examples_of_functions),
        cmocka_unit_test(test_the_statements_for_migrating_run),
        cmocka_unit_test(test_the_spellings_of_times_are_read_as_times),
    };
    return cmocka_run_group_tests(tests, set_the_scene, NULL);
}
