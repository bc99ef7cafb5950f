// A whole request: its declarations, and a query or a sequence of updates.
#include "parser.h"

static void declare_prefix(parser *self)
{
    const token name = self->token;
    if (name.kind != TOKEN_PREFIXED || memchr(name.start, ':', (size_t)token_length(self)) != name.end - 1)
        braid_syntax_expected(self, "a prefix with its colon");
    meaning *prefix = braid_syntax_meaning(self, NAME_PREFIX, name.start, (size_t)token_length(self) - 1);
    braid_syntax_advance(self);
    prefix->iri = braid_syntax_iri(self);
}

static void prologue(parser *self)
{
    for (;;) {
        if (braid_syntax_accept(self, "PREFIX")) {
            declare_prefix(self);
        } else if (braid_syntax_accept(self, "BASE")) {
            self->base = braid_syntax_iri(self);
            self->has_declared_base = true;
        } else if (self->token.kind == TOKEN_LANGUAGE) {
            braid_syntax_fail(self, self->token.start, "Write PREFIX name: <iri>, with no @ and no full stop.",
                              "\"%.*s\" is not SPARQL", token_length(self), self->token.start);
        } else {
            return;
        }
    }
}

static void impose_dataset(parser *self, const char *start, operation *out)
{
    if (out->kind == OPERATION_MODIFY && (out->dataset.is_given || out->dataset.defaults.count))
        braid_syntax_fail(self, start, NULL, "an update with USING or WITH cannot be given a dataset as well");
    out->dataset = (dataset){.is_given = true};
    for (const char *line = self->options->dataset, *end; (end = strchr(line, '\n')); line = end + 1) {
        const bool is_named = *line == '+';
        const char *iri =
            checked(self, braid_arena_string(&self->request->arena, line + is_named, (size_t)(end - line) - is_named));
        place_list *graphs = is_named ? &out->dataset.named : &out->dataset.defaults;
        const place name = braid_syntax_iri_constant(self, iri);
        APPEND(self, graphs, name);
    }
}

static void add_operation(parser *self, void (*read)(parser *self, operation *out))
{
    operation *made = MAKE(self, operation);
    const char *start = self->token.start;
    made->position = braid_syntax_position(self, start);
    made->first_constant = self->request->constants.count;
    read(self, made);
    if (self->options->dataset && made->query)
        impose_dataset(self, start, made);
    made->end_constant = self->request->constants.count;
    if (made->query)
        braid_syntax_analyse(self, made->query);
    APPEND(self, &self->request->operations, made);
}

static void check_text(parser *self)
{
    if (self->end - self->text > BRAID_MAX_STATEMENT_BYTES)
        braid_syntax_fail_limit(self, "the request has more bytes", BRAID_MAX_STATEMENT_BYTES);
    const char *fault = braid_text_fault(self->text, self->end);
    if (fault)
        braid_syntax_fail(self, fault, NULL, "the text here is not UTF-8, or has a zero byte");
}

static void start(parser *self)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    self->token = (token){TOKEN_END, self->text, self->text};
    check_text(self);
    if (self->end - self->text >= 3 && memcmp(self->text, byte_order_mark, 3) == 0)
        self->token.end += 3;
    for (const braid_namespace *space = braid_namespaces; space < braid_namespaces + NAMESPACE_COUNT; space++)
        braid_syntax_meaning(self, NAME_PREFIX, space->name, strlen(space->name))->iri = space->iri;
    braid_syntax_advance(self);
}

static bool at_query(const parser *self)
{
    return braid_syntax_at(self, "SELECT") || braid_syntax_at(self, "ASK") || braid_syntax_at(self, "CONSTRUCT") ||
           braid_syntax_at(self, "DESCRIBE");
}

static void updates(parser *self)
{
    self->request->face.kind = BRAID_SPARQL_UPDATE;
    while (self->token.kind != TOKEN_END) {
        if (at_query(self))
            braid_syntax_fail(self, self->token.start, "Send it as a request of its own.",
                              "a query cannot follow an update");
        add_operation(self, braid_syntax_update);
        if (self->token.kind != TOKEN_END)
            braid_syntax_expect(self, ";");
        prologue(self);
    }
}

static void whole_request(parser *self)
{
    parsed_request *request = self->request;
    start(self);
    prologue(self);
    if (at_query(self)) {
        add_operation(self, braid_syntax_query);
        if (!request->operations.items[0]->dataset.is_given)
            braid_syntax_keep_patterns(self, request->operations.items[0]->query);
    } else {
        updates(self);
    }
    if (self->token.kind != TOKEN_END)
        braid_syntax_expected(self, "the end of the request");
    request->face.parameters = request->parameters.items;
    request->face.parameter_count = request->parameters.count;
}

static braid_status attempt(parser *self)
{
    if (!setjmp(self->escape))
        whole_request(self);
    return self->status;
}

braid_status braid_sparql_parse(braid_memory *memory, const char *text, size_t length,
                                const braid_sparql_options *options, const braid_sparql **out, braid_error *error)
{
    *out = NULL;
    parsed_request *request = BRAID_NEW(memory, parsed_request, 1);
    if (!request)
        return braid_fail_memory(error);
    request->arena.memory = memory;
    parser self = {.request = request, .options = options, .text = length ? text : "", .error = error};
    self.end = self.text + length;
    self.scratch.memory = self.stack.memory = self.names.memory = self.spelling.memory = memory;
    const braid_status status = attempt(&self);
    braid_buffer_fini(&self.spelling);
    braid_dict_fini(&self.names);
    braid_arena_fini(&self.stack);
    braid_arena_fini(&self.scratch);
    if (status == BRAID_OK)
        *out = &request->face;
    else
        braid_sparql_free(&request->face);
    return status;
}

void braid_sparql_free(const braid_sparql *request)
{
    if (!request)
        return;
    parsed_request *whole = BRAID_OWNER(request, parsed_request, face);
    braid_arena_fini(&whole->arena);
    braid_free(whole);
}
