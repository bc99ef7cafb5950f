// A graph's bytes are its quads. Each term is spelled where it first comes, and is a number after that.
#include "image.h"

enum { DEFAULT_GRAPH, NEW_TERM, FIRST_NUMBER };

typedef struct {
    const braid_graph *graph;
    braid_dict numbers; // Of the terms that have been spelled. No two ids have the same hash.
    braid_buffer *out;
} writer;

static void save_term(writer *self, braid_term_id id)
{
    const uint64_t hash = id * UINT64_C(0x9E3779B97F4A7C15);
    if (id == BRAID_DEFAULT_GRAPH) {
        braid_save_word(self->out, DEFAULT_GRAPH);
        return;
    }
    BRAID_DICT_EACH_MATCH(slot, &self->numbers, hash) {
        braid_save_word(self->out, (uintptr_t)slot->item);
        return;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the item is a number.
    self->out->failed |= !braid_dict_add(&self->numbers, hash, (void *)(FIRST_NUMBER + self->numbers.count));
    const braid_term *term = braid_graph_term(self->graph, id);
    braid_save_word(self->out, NEW_TERM);
    braid_save_word(self->out, term->kind);
    braid_save_word(self->out, term->length);
    braid_buffer_add(self->out, term->text, term->length);
    braid_save_text(self->out, term->datatype);
    braid_save_text(self->out, term->language);
}

static void save_quad(writer *self, braid_quad quad)
{
    save_term(self, quad.subject);
    save_term(self, quad.predicate);
    save_term(self, quad.object);
    save_term(self, quad.graph);
}

static void save_quads(writer *self, braid_term_id graph)
{
    BRAID_GRAPH_EACH(match, self->graph, ((braid_quad){BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM, graph}))
        save_quad(self, match.quad);
}

braid_status braid_graph_save(const braid_graph *graph, braid_memory *memory, braid_buffer *out)
{
    writer self = {.graph = graph, .numbers.memory = memory, .out = out};
    const size_t section = braid_section_begin(out);
    save_quads(&self, BRAID_DEFAULT_GRAPH);
    save_quads(&self, BRAID_ANY_TERM);
    braid_section_end(out, section);
    braid_dict_fini(&self.numbers);
    return braid_buffer_status(out);
}

static void save_changes(writer self, braid_difference difference, bool added)
{
    const size_t section = braid_section_begin(self.out);
    for (size_t i = 0; i < difference.count; i++)
        if (difference.items[i].added == added)
            save_quad(&self, difference.items[i].quad);
    braid_section_end(self.out, section);
    braid_dict_fini(&self.numbers);
}

braid_status braid_graph_save_difference(braid_difference difference, const braid_graph *before,
                                         const braid_graph *after, braid_memory *memory, braid_buffer *out)
{
    save_changes((writer){before, {.memory = memory}, out}, difference, false);
    save_changes((writer){after, {.memory = memory}, out}, difference, true);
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

static braid_status load_quads(braid_snapshot *in, braid_graph *edit, braid_memory *memory,
                               void (*take)(braid_graph *edit, braid_quad quad))
{
    reader self = {.edit = edit, .arena.memory = memory, .in = braid_section_load(in), .is_out_of_memory = !edit};
    while (self.in.next < self.in.end && !self.in.damaged && !self.is_out_of_memory) {
        braid_quad quad;
        quad.subject = load_term(&self, false);
        quad.predicate = load_term(&self, false);
        quad.object = load_term(&self, false);
        quad.graph = load_term(&self, true);
        if (!self.in.damaged && !self.is_out_of_memory)
            take(edit, quad);
    }
    braid_arena_fini(&self.arena);
    if (self.is_out_of_memory)
        return BRAID_ERR_NO_MEMORY;
    return self.in.damaged ? BRAID_ERR_DATA : BRAID_OK;
}

static braid_status keep_if_whole(braid_graph *edit, braid_status status, const braid_graph **out)
{
    if (status == BRAID_OK)
        return braid_graph_keep(edit, out);
    braid_graph_release(edit);
    return status;
}

braid_status braid_graph_load(braid_snapshot *in, braid_memory *memory, const braid_graph **out)
{
    braid_graph *edit = braid_graph_edit(memory, NULL);
    return keep_if_whole(edit, load_quads(in, edit, memory, braid_graph_add), out);
}

braid_status braid_graph_load_difference(braid_snapshot *in, const braid_graph *before, braid_memory *memory,
                                         const braid_graph **out)
{
    braid_graph *edit = braid_graph_edit(memory, before);
    const braid_status status = load_quads(in, edit, memory, braid_graph_remove);
    return keep_if_whole(edit, status == BRAID_OK ? load_quads(in, edit, memory, braid_graph_add) : status, out);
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
