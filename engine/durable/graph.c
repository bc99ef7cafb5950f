// A graph's bytes are its quads. Each term is spelled where it first comes, and is a number after that.
#include "image.h"

enum { DEFAULT_GRAPH, NEW_TERM, FIRST_NUMBER };

typedef struct {
    const braid_graph *graph;
    braid_memory *memory;
    BRAID_ARRAY(uint32_t) numbers; // By id; 0 until the term has been spelled.
    uint32_t count;
    braid_buffer *out;
} writer;

static void save_term(writer *self, braid_term_id id)
{
    while (self->numbers.count <= id && !self->out->failed)
        self->out->failed = !braid_array_push(self->memory, &self->numbers, 0);
    if (self->out->failed)
        return;
    if (id == BRAID_DEFAULT_GRAPH || self->numbers.items[id]) {
        braid_save_word(self->out, self->numbers.items[id]);
        return;
    }
    const braid_term *term = braid_graph_term(self->graph, id);
    self->numbers.items[id] = FIRST_NUMBER + self->count++;
    braid_save_word(self->out, NEW_TERM);
    braid_save_word(self->out, term->kind);
    braid_save_word(self->out, term->length);
    braid_buffer_add(self->out, term->text, term->length);
    braid_save_text(self->out, term->datatype);
    braid_save_text(self->out, term->language);
}

static void save_quads(writer *self, braid_term_id graph)
{
    BRAID_GRAPH_EACH(match, self->graph, ((braid_quad){BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM, graph})) {
        save_term(self, match.quad.subject);
        save_term(self, match.quad.predicate);
        save_term(self, match.quad.object);
        save_term(self, match.quad.graph);
    }
}

braid_status braid_graph_save(const braid_graph *graph, braid_memory *memory, braid_buffer *out)
{
    writer self = {.graph = graph, .memory = memory, .out = out};
    const size_t section = braid_section_begin(out);
    save_quads(&self, BRAID_DEFAULT_GRAPH);
    save_quads(&self, BRAID_ANY_TERM);
    braid_section_end(out, section);
    braid_free(self.numbers.items);
    return braid_buffer_status(out);
}

typedef struct {
    braid_graph *edit;
    braid_arena arena;
    braid_term_list ids;
    braid_snapshot in;
    bool is_out_of_memory;
} reader;

static braid_term_id load_new_term(reader *self)
{
    const uint64_t kind = braid_load_word(&self->in);
    const braid_snapshot text = braid_section_load(&self->in);
    braid_term term = {.kind = (braid_term_kind)kind, .text = text.next, .length = (size_t)(text.end - text.next)};
    term.datatype = braid_load_text(&self->in);
    term.language = braid_load_text(&self->in);
    self->in.damaged |= kind > BRAID_TERM_LITERAL;
    const braid_term_id id = self->in.damaged ? BRAID_NO_TERM : braid_graph_intern(self->edit, term);
    self->is_out_of_memory |= !self->in.damaged && (!id || !braid_arena_push(&self->arena, &self->ids, id));
    return id;
}

static braid_term_id load_term(reader *self, bool is_graph)
{
    const uint64_t number = braid_load_word(&self->in);
    if (number == NEW_TERM)
        return load_new_term(self);
    if (number == DEFAULT_GRAPH && is_graph)
        return BRAID_DEFAULT_GRAPH;
    self->in.damaged |= number - FIRST_NUMBER >= self->ids.count;
    return self->in.damaged ? BRAID_NO_TERM : self->ids.items[number - FIRST_NUMBER];
}

braid_status braid_graph_load(braid_snapshot *in, braid_memory *memory, const braid_graph **out)
{
    reader self = {.edit = braid_graph_edit(memory, NULL), .arena.memory = memory, .in = braid_section_load(in)};
    if (!self.edit)
        return BRAID_ERR_NO_MEMORY;
    while (self.in.next < self.in.end && !self.in.damaged && !self.is_out_of_memory) {
        braid_quad quad;
        quad.subject = load_term(&self, false);
        quad.predicate = load_term(&self, false);
        quad.object = load_term(&self, false);
        quad.graph = load_term(&self, true);
        if (!self.in.damaged && !self.is_out_of_memory)
            braid_graph_add(self.edit, quad);
    }
    braid_arena_fini(&self.arena);
    if (!self.in.damaged && !self.is_out_of_memory)
        return braid_graph_keep(self.edit, out);
    braid_graph_release(self.edit);
    return self.is_out_of_memory ? BRAID_ERR_NO_MEMORY : BRAID_ERR_DATA;
}

static uint64_t hash_term(uint64_t seed, const braid_graph *graph, braid_term_id id)
{
    const braid_term *term = braid_graph_term(graph, id);
    const char *sort = term->datatype ? term->datatype : "";
    return braid_hash_bytes(braid_hash_bytes(seed + term->kind, sort, strlen(sort)), term->text, term->length);
}

braid_status braid_graph_hash_plan(const braid_graph *graph, const char *query, braid_memory *memory, uint64_t *out)
{
    braid_arena arena = {.memory = memory};
    braid_term_list subjects = {0};
    const braid_status status = braid_plan_list_subjects(graph, BRAID_SQL_QUERY, query, &arena, &subjects);
    *out = 0;
    for (size_t i = 0; status == BRAID_OK && i < subjects.count; i++)
        BRAID_GRAPH_EACH(match, graph, braid_triple(subjects.items[i], BRAID_ANY_TERM, BRAID_ANY_TERM))
            *out += hash_term(hash_term(hash_term(0, graph, match.quad.subject), graph, match.quad.predicate), graph,
                              match.quad.object);
    braid_arena_fini(&arena);
    return status;
}
