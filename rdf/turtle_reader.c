// Turtle into an edit, through serd.
//
// serd is fed one byte at a time. That gives every failure a place, and lets one end the input at once, which is what
// stops serd's recursion when nesting goes too deep.
#include "graph.h"

#include <limits.h>
#include <serd/serd.h>
#include <stdlib.h>

// What a prefix or a blank node's label stands for in this document.
typedef struct {
    const char *name;
    const char *iri; // Of a prefix.
    braid_term_id blank;
    unsigned depth; // The brackets and parentheses that are open at a blank node.
} binding;

typedef struct {
    braid_graph *edit;
    braid_term_id into;
    const char *text, *base;
    size_t length, fed;
    bool ended;
    int64_t deadline_ns;
    braid_arena arena;
    braid_dict prefixes, labels;
    braid_buffer iri;
    braid_status status;
    braid_error *error;
} reader;

// ---- Failing --------------------------------------------------------------------------------------------------------

static braid_position position_at(const reader *self, size_t offset)
{
    return braid_position_after((braid_position){.line = 1, .column = 1}, self->text, offset);
}

// Of the byte that serd is looking at.
static braid_position current_position(const reader *self)
{
    return position_at(self, self->ended || !self->fed ? self->fed : self->fed - 1);
}

// A term is handed over only with its triple, so look back for it.
static braid_position position_of(const reader *self, const char *spelling)
{
    const size_t length = strlen(spelling);
    for (size_t end = self->fed; end >= length && end > 0; end--)
        if (memcmp(self->text + end - length, spelling, length) == 0)
            return position_at(self, end - length);
    return current_position(self);
}

// Only the first failure is kept: the others follow from it.
static SerdStatus finish_step(reader *self, braid_status status)
{
    if (self->status == BRAID_OK)
        self->status = status;
    return self->status == BRAID_OK ? SERD_SUCCESS : SERD_ERR_BAD_SYNTAX;
}

static SerdStatus on_error(void *handle, const SerdError *complaint)
{
    reader *self = handle;
    if (self->status != BRAID_OK)
        return SERD_SUCCESS;
    char cause[200];
    (void)vsnprintf(cause, sizeof cause, complaint->fmt, *complaint->args);
    size_t length = strlen(cause);
    length -= length && cause[length - 1] == '\n';
    cause[length] = '\0';
    for (size_t i = 0; i < length; i++) // serd quotes single bytes, which need not be text.
        cause[i] = (char)(cause[i] < ' ' || cause[i] > '~' ? '?' : cause[i]);
    self->status = braid_fail_at(self->error, BRAID_ERR_SYNTAX, current_position(self), "invalid Turtle: %s",
                                 self->ended ? "the text ends in the middle of a statement" : cause);
    return SERD_SUCCESS;
}

// ---- Names ----------------------------------------------------------------------------------------------------------

// The binding of a name, which starts empty. NULL if memory ran out.
static binding *bind(reader *self, braid_dict *dict, const char *name, size_t length)
{
    const uint64_t hash = braid_hash_bytes(0, name, length);
    BRAID_DICT_EACH_MATCH(slot, dict, hash) {
        binding *known = slot->item;
        if (strncmp(known->name, name, length) == 0 && !known->name[length])
            return known;
    }
    binding *added = BRAID_ARENA_NEW(&self->arena, binding, 1);
    if (added)
        added->name = braid_arena_string(&self->arena, name, length);
    return added && added->name && braid_dict_add(dict, hash, added) ? added : NULL;
}

static const char *text_of(const SerdNode *node)
{
    return (const char *)node->buf;
}

// The full stop that ends a statement may still follow the name, past its length.
static braid_status expand_prefixed(reader *self, const char *name, size_t length)
{
    const size_t prefix_length = strcspn(name, ":");
    const binding *prefix = bind(self, &self->prefixes, name, prefix_length);
    if (!prefix)
        return braid_fail_memory(self->error);
    if (!prefix->iri || prefix_length >= length) {
        braid_error_set(self->error, BRAID_ERR_SYNTAX, position_of(self, name), "\"%s\" has no declared prefix", name);
        braid_error_hint(self->error, "Declare it first, as in @prefix %s: <http://example.org/> .", prefix->name);
        return BRAID_ERR_SYNTAX;
    }
    braid_buffer_add_string(&self->iri, prefix->iri);
    braid_buffer_add(&self->iri, name + prefix_length + 1, length - prefix_length - 1);
    return BRAID_OK;
}

static braid_status resolve_relative(reader *self, const SerdNode *node)
{
    if (!self->base) {
        braid_error_set(self->error, BRAID_ERR_SYNTAX, position_of(self, text_of(node)),
                        "the IRI <%s> is relative, and there is no base", text_of(node));
        braid_error_hint(self->error, "Write the whole IRI, or declare @base.");
        return BRAID_ERR_SYNTAX;
    }
    braid_iri_add_resolved(&self->iri, text_of(node), self->base);
    return BRAID_OK;
}

// The whole IRI that a node stands for, valid until the next call.
static braid_status expand(reader *self, const SerdNode *node, const char **out)
{
    self->iri.length = 0;
    if (node->type == SERD_CURIE)
        BRAID_TRY(expand_prefixed(self, text_of(node), node->n_bytes));
    else if (!braid_iri_is_absolute(text_of(node)))
        BRAID_TRY(resolve_relative(self, node));
    else
        braid_buffer_add_string(&self->iri, text_of(node));
    *out = braid_buffer_string(&self->iri);
    return self->iri.failed ? braid_fail_memory(self->error) : BRAID_OK;
}

// Store a lasting copy of the IRI in `*slot`, which is NULL if memory ran out.
static braid_status declare(reader *self, const char **slot, const SerdNode *node)
{
    const char *iri;
    BRAID_TRY(self->status);
    BRAID_TRY(expand(self, node, &iri));
    const char *copy = slot ? braid_arena_string(&self->arena, iri, strlen(iri)) : NULL;
    if (!copy)
        return braid_fail_memory(self->error);
    *slot = copy;
    return BRAID_OK;
}

static SerdStatus on_base(void *handle, const SerdNode *iri)
{
    reader *self = handle;
    return finish_step(self, declare(self, &self->base, iri));
}

static SerdStatus on_prefix(void *handle, const SerdNode *name, const SerdNode *iri)
{
    reader *self = handle;
    binding *prefix = bind(self, &self->prefixes, text_of(name), name->n_bytes);
    return finish_step(self, declare(self, prefix ? &prefix->iri : NULL, iri));
}

// ---- Triples --------------------------------------------------------------------------------------------------------

// A node of a triple as serd gives it, and then as the graph has it.
typedef struct {
    const SerdNode *node, *datatype, *language;
    binding *label; // Of a blank node.
    braid_term_id id;
} part;

static braid_status intern_blank(reader *self, part *blank)
{
    blank->label = bind(self, &self->labels, text_of(blank->node), blank->node->n_bytes);
    if (!blank->label)
        return braid_fail_memory(self->error);
    if (!blank->label->blank)
        blank->label->blank = braid_graph_new_blank(self->edit);
    blank->id = blank->label->blank;
    return BRAID_OK;
}

static braid_status intern(reader *self, part *given)
{
    if (given->node->type == SERD_BLANK)
        return intern_blank(self, given);
    braid_term term = {.kind = BRAID_TERM_LITERAL, .text = text_of(given->node), .length = given->node->n_bytes};
    if (given->node->type != SERD_LITERAL) {
        BRAID_TRY(expand(self, given->node, &term.text));
        term = braid_term_iri(term.text);
    } else if (given->language && given->language->buf) {
        term.language = text_of(given->language);
    } else if (given->datatype && given->datatype->buf) {
        BRAID_TRY(expand(self, given->datatype, &term.datatype));
    }
    if (!braid_utf8_valid(term.text, term.length))
        return braid_fail_at(self->error, BRAID_ERR_SYNTAX, current_position(self), "an escape is not a character");
    given->id = braid_graph_intern(self->edit, term);
    return BRAID_OK;
}

// serd hands over the triple that opens a bracket or a list before it descends into it.
static braid_status follow_nesting(reader *self, SerdStatementFlags flags, binding *subject, binding *object)
{
    if (subject && !subject->depth && (flags & (SERD_ANON_S_BEGIN | SERD_LIST_S_BEGIN)))
        subject->depth = 1;
    const bool opens = flags & (SERD_ANON_O_BEGIN | SERD_LIST_O_BEGIN);
    // The later cells of a list are as deep as its first. Like all that serd names, they have labels that start with b.
    if (!object || !(opens || (object->name[0] == 'b' && braid_is_digit(object->name[1]))))
        return BRAID_OK;
    object->depth = (subject ? subject->depth : 0) + opens;
    if (object->depth <= BRAID_MAX_NESTING)
        return BRAID_OK;
    braid_error_set(self->error, BRAID_ERR_LIMIT, current_position(self), "nesting is deeper than the limit of %d",
                    BRAID_MAX_NESTING);
    braid_error_hint(self->error, "Give the inner nodes labels, such as _:x, and describe them apart.");
    return BRAID_ERR_LIMIT;
}

static braid_status add_triple(reader *self, SerdStatementFlags flags, part parts[TRIPLE_PARTS])
{
    BRAID_TRY(self->status);
    for (size_t i = 0; i < TRIPLE_PARTS; i++)
        BRAID_TRY(intern(self, &parts[i]));
    BRAID_TRY(follow_nesting(self, flags, parts[SUBJECT].label, parts[OBJECT].label));
    braid_graph_add(self->edit, (braid_quad){parts[SUBJECT].id, parts[PREDICATE].id, parts[OBJECT].id, self->into});
    return self->edit->failed ? braid_fail_memory(self->error) : BRAID_OK;
}

static SerdStatus on_statement(void *handle, SerdStatementFlags flags, BRAID_UNUSED const SerdNode *graph,
                               const SerdNode *subject, const SerdNode *predicate, const SerdNode *object,
                               const SerdNode *datatype, const SerdNode *language)
{
    part parts[] = {
        {.node = subject}, {.node = predicate}, {.node = object, .datatype = datatype, .language = language}};
    return finish_step(handle, add_triple(handle, flags, parts));
}

// ---- Documents ------------------------------------------------------------------------------------------------------

static size_t feed_byte(void *byte, BRAID_UNUSED size_t size, BRAID_UNUSED size_t count, void *handle)
{
    enum { BYTES_BETWEEN_CLOCKS = 64 * 1024 };
    reader *self = handle;
    if (self->fed % BYTES_BETWEEN_CLOCKS == 0 && self->status == BRAID_OK &&
        braid_steady_clock_ns() > self->deadline_ns)
        self->status = braid_fail_at(self->error, BRAID_ERR_LIMIT, current_position(self), "the time ran out here");
    self->ended = self->fed == self->length || self->status != BRAID_OK;
    if (!self->ended)
        *(char *)byte = self->text[self->fed++];
    return !self->ended;
}

static int feed_error(BRAID_UNUSED void *handle)
{
    return 0;
}

static braid_status check_encoding(const reader *self)
{
    const char *fault = braid_text_fault(self->text, self->text + self->length);
    if (fault)
        return braid_fail_at(self->error, BRAID_ERR_SYNTAX, position_at(self, (size_t)(fault - self->text)),
                             "the text here is not UTF-8, or has a zero byte");
    return BRAID_OK;
}

static braid_status predeclare(reader *self)
{
    for (size_t i = 0; i < NAMESPACE_COUNT; i++) {
        binding *prefix = bind(self, &self->prefixes, braid_namespaces[i].name, strlen(braid_namespaces[i].name));
        if (!prefix)
            return braid_fail_memory(self->error);
        prefix->iri = braid_namespaces[i].iri;
    }
    return BRAID_OK;
}

static braid_status read_document(reader *self)
{
    BRAID_TRY(check_encoding(self));
    BRAID_TRY(predeclare(self));
    SerdReader *serd = serd_reader_new(SERD_TURTLE, self, NULL, on_base, on_prefix, on_statement, NULL);
    if (!serd)
        return braid_fail_memory(self->error);
    serd_reader_set_strict(serd, true);
    serd_reader_set_error_sink(serd, on_error, self);
    const SerdStatus outcome = serd_reader_read_source(serd, feed_byte, feed_error, self, (const uint8_t *)"", 1);
    serd_reader_free(serd);
    if (self->status == BRAID_OK && (outcome > SERD_FAILURE || !self->ended))
        return braid_fail_at(self->error, BRAID_ERR_SYNTAX, current_position(self), "invalid Turtle: %s",
                             self->ended ? "the text ends in the middle of a statement" : "unexpected text");
    return self->status;
}

static braid_status read_text(braid_graph *edit, braid_term_id into, const char *text, size_t length,
                              const char *base_iri, int64_t deadline_ns, braid_error *error)
{
    braid_memory *memory = edit->memory;
    reader self = {
        .edit = edit,
        .into = into,
        .text = length ? text : "",
        .length = length,
        .base = base_iri,
        .deadline_ns = deadline_ns,
        .arena.memory = memory,
        .prefixes.memory = memory,
        .labels.memory = memory,
        .iri.memory = memory,
        .error = error,
    };
    const braid_status status = read_document(&self);
    braid_buffer_fini(&self.iri);
    braid_dict_fini(&self.labels);
    braid_dict_fini(&self.prefixes);
    braid_arena_fini(&self.arena);
    return status;
}

braid_status braid_turtle_read(braid_graph *edit, braid_term_id into, const char *text, size_t length,
                               const char *base_iri, braid_error *error)
{
    return read_text(edit, into, text, length, base_iri, INT64_MAX, error);
}

// Stops early at a zero byte, which is refused anyway, so that an endless device is not read for ever.
static braid_status load(const char *path, braid_buffer *out, braid_error *error)
{
    enum { PIECE_BYTES = 64 * 1024 };
    FILE *file = fopen(path, "rbe");
    if (!file)
        return braid_fail_system(error, "open", path);
    for (char *room; (room = braid_buffer_room(out, PIECE_BYTES));) {
        const size_t got = fread(room, 1, PIECE_BYTES, file);
        out->length += got;
        if (got < PIECE_BYTES || memchr(room, 0, got))
            break;
    }
    const braid_status status = ferror(file) ? braid_fail_system(error, "read", path) : BRAID_OK;
    (void)fclose(file);
    return status;
}

braid_status braid_turtle_read_file_until(braid_graph *edit, braid_term_id into, const char *path, const char *base_iri,
                                          int64_t deadline_ns, braid_error *error)
{
    braid_buffer text = {.memory = edit->memory}, file_iri = {.memory = edit->memory};
    char absolute[PATH_MAX];
    if (!base_iri && realpath(path, absolute)) {
        braid_iri_add_file(&file_iri, absolute);
        base_iri = braid_buffer_string(&file_iri);
    }
    braid_status status = load(path, &text, error);
    if (status == BRAID_OK && (text.failed || file_iri.failed))
        status = braid_fail_memory(error);
    if (status == BRAID_OK)
        status = read_text(edit, into, text.bytes, text.length, base_iri, deadline_ns, error);
    braid_buffer_fini(&text);
    braid_buffer_fini(&file_iri);
    return status;
}
