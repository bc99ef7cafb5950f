// braid sparql: requests on Turtle files, or on a server's graph.
#include "admin/admin.h"

#include <stdlib.h>
#include <unistd.h>

static const char *const formats[] = {[BRAID_SPARQL_TABLE] = "table",
                                      [BRAID_SPARQL_JSON] = "json",
                                      [BRAID_SPARQL_CSV] = "csv",
                                      [BRAID_SPARQL_TURTLE] = "turtle",
                                      NULL};

typedef struct {
    braid_arguments *arguments;
    braid_memory memory;
    const braid_graph *graph; // NULL when the requests go to a server.
    size_t format;
} session;

static int load_file(braid_graph *edit, braid_term_id into, const char *path)
{
    braid_error error;
    if (braid_turtle_read_file(edit, into, path, NULL, &error) == BRAID_OK)
        return EXIT_DONE;
    braid_buffer text = {.memory = &(braid_memory){0}};
    const bool shows_line = error.line && braid_read_file(path, &text, NULL) == BRAID_OK;
    const int status = braid_say_error(&error, error.line ? path : NULL, shows_line ? text.bytes : NULL, text.length);
    braid_buffer_fini(&text);
    return status;
}

// An IRI may hold `=` too, so the file is the longest ending that exists.
static int load_named(braid_graph *edit, const char *argument)
{
    const char *split = strchr(argument, '=');
    while (access(split + 1, F_OK) != 0 && strchr(split + 1, '='))
        split = strchr(split + 1, '=');
    const size_t brackets = *argument == '<' && split[-1] == '>';
    const braid_term name = {BRAID_TERM_IRI, argument + brackets, (size_t)(split - argument) - 2 * brackets, NULL,
                             NULL};
    if (memchr(name.text, ':', name.length))
        return load_file(edit, braid_graph_intern(edit, name), split + 1);
    braid_say("--named takes a whole IRI, as in urn:example:sites=sites.ttl, not \"%s\"", argument);
    return EXIT_REFUSED;
}

static int say_no_memory(void)
{
    braid_say("out of memory");
    return EXIT_FAILED;
}

static int load_dataset(session *self)
{
    const braid_arguments *arguments = self->arguments;
    braid_graph *edit = braid_graph_edit(&self->memory, NULL);
    if (!edit)
        return say_no_memory();
    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < arguments->data.count; i++)
        status = load_file(edit, BRAID_DEFAULT_GRAPH, arguments->data.items[i]);
    for (size_t i = 0; status == EXIT_DONE && i < arguments->named.count; i++)
        status = load_named(edit, arguments->named.items[i]);
    return braid_graph_keep(edit, &self->graph) == BRAID_OK || status != EXIT_DONE ? status : say_no_memory();
}

static braid_status update(session *self, braid_sparql_runner *runner, braid_error *error)
{
    braid_graph *edit = braid_graph_edit(&self->memory, self->graph);
    if (!edit)
        return braid_fail_memory(error);
    const braid_status status = braid_sparql_update(runner, edit, &(braid_sparql_input){0}, error);
    braid_graph_release(self->graph);
    return braid_graph_keep(edit, &self->graph) == BRAID_OK || status != BRAID_OK ? status : braid_fail_memory(error);
}

// Unless a format is asked for, triples are Turtle.
static braid_sparql_format format_for(const session *self, braid_sparql_kind kind)
{
    return !self->arguments->format && kind == BRAID_SPARQL_CONSTRUCT ? BRAID_SPARQL_TURTLE
                                                                      : (braid_sparql_format)self->format;
}

static braid_status query(session *self, braid_sparql_runner *runner, braid_error *error)
{
    braid_sparql_answer answer;
    BRAID_TRY(braid_sparql_query(runner, self->graph, &(braid_sparql_input){0}, &answer, error));
    braid_buffer text = {.memory = &self->memory};
    braid_sparql_write(&text, &answer, format_for(self, answer.kind));
    const braid_status status = braid_write_out(STDOUT_FILENO, "standard output", &text, error);
    braid_buffer_fini(&text);
    return status;
}

static braid_status run_request(session *self, const braid_sparql *request, braid_error *error)
{
    braid_sparql_runner *runner = braid_sparql_runner_new(&self->memory, request);
    if (!runner)
        return braid_fail_memory(error);
    const braid_status status = (request->kind == BRAID_SPARQL_UPDATE ? update : query)(self, runner, error);
    braid_sparql_runner_free(runner);
    return status;
}

static int run_locally(session *self, const braid_script_text *script, bool is_file)
{
    braid_buffer base = {.memory = &self->memory};
    char *path = is_file ? realpath(script->name, NULL) : NULL;
    if (path)
        braid_iri_add_file(&base, path);
    const braid_sparql_options options = {.base_iri = path ? braid_buffer_string(&base) : NULL,
                                          .folder = script->folder};
    free(path);
    const braid_sparql *request = NULL;
    braid_error error;
    braid_status status =
        base.failed ? braid_fail_memory(&error)
                    : braid_sparql_parse(&self->memory, script->text, script->length, &options, &request, &error);
    if (status == BRAID_OK)
        status = run_request(self, request, &error);
    braid_sparql_free(request);
    braid_buffer_fini(&base);
    return status == BRAID_OK ? EXIT_DONE : braid_say_error(&error, script->name, script->text, script->length);
}

// What is wrong with a request is for the server to say.
static braid_sparql_kind kind_of(session *self, const braid_script_text *script)
{
    const braid_sparql_options options = {.folder = script->folder};
    const braid_sparql *request = NULL;
    braid_error ignored;
    const braid_status status =
        braid_sparql_parse(&self->memory, script->text, script->length, &options, &request, &ignored);
    const braid_sparql_kind kind = status == BRAID_OK ? request->kind : BRAID_SPARQL_SELECT;
    braid_sparql_free(request);
    return kind;
}

static int run_in_server(session *self, const braid_script_text *script)
{
    const braid_message request = {.kind = BRAID_ASK_SPARQL,
                                   .name = braid_span_of(formats[format_for(self, kind_of(self, script))]),
                                   .folder = braid_span_of(script->folder),
                                   .text = {script->text, script->length}};
    braid_visit visit = {.arguments = self->arguments};
    braid_buffer answer = {.memory = self->arguments->arena.memory};
    braid_error error;
    int status = braid_visit_attach(&visit);
    if (status == EXIT_DONE && (braid_visit_ask_text(&visit, request, &answer, &error) != BRAID_OK ||
                                braid_write_out(STDOUT_FILENO, "standard output", &answer, &error) != BRAID_OK))
        status = braid_say_error(&error, script->name, script->text, script->length);
    braid_buffer_fini(&answer);
    braid_visit_detach(&visit);
    return status;
}

static int run_script(session *self, braid_script_argument argument)
{
    braid_script_text script;
    const int status = braid_script_load(self->arguments, argument, &script);
    if (status != EXIT_DONE)
        return status;
    return self->graph ? run_locally(self, &script, !argument.is_inline) : run_in_server(self, &script);
}

static int run(braid_arguments *arguments)
{
    session self = {arguments, .format = isatty(STDOUT_FILENO) ? BRAID_SPARQL_TABLE : BRAID_SPARQL_JSON};
    self.memory.limit_bytes = braid_default_memory_limit("");
    int status = braid_arguments_format(arguments, formats, &self.format);
    if (status == EXIT_DONE && !arguments->scripts.count) {
        braid_say("sparql needs a request: give FILE.rq, or -e 'SELECT ...'");
        status = EXIT_REFUSED;
    }
    if (status == EXIT_DONE && (arguments->data.count || arguments->named.count))
        status = load_dataset(&self);
    for (size_t i = 0; status == EXIT_DONE && i < arguments->scripts.count; i++)
        status = run_script(&self, arguments->scripts.items[i]);
    braid_graph_release(self.graph);
    return status;
}

const braid_command braid_sparql_command = {
    .name = "sparql",
    .summary = "Query or update a server's graph, or Turtle files, with SPARQL",
    .usage = "(FILE | -e TEXT)... [FLAG]...",
    .flags_help = "  --data FILE.ttl       Use this file, not a server. Repeatable; the file is never changed\n"
                  "  --named IRI=FILE.ttl  The same, as a named graph\n"
                  "  --format F            table (on a terminal), json (the W3C results format), csv or turtle\n"
                  "  --dir DIR             The server's home\n",
    .takes = TAKES_SCRIPTS | TAKES_FORMAT | TAKES_DATASET | TAKES_DIR,
    .run = run,
};
