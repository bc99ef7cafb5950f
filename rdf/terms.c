// The dictionary between terms and their ids.
#include "graph.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct stored_term {
    braid_shared shared;
    uint64_t hash;
    braid_term_id id;
    braid_term term; // Points into `strings`.
    char strings[];
} stored_term;

// A string is the same term with or without xsd:string, and a language implies its own datatype.
braid_term braid_term_normalised(braid_term term)
{
    if (term.language && !*term.language)
        term.language = NULL;
    if (term.language || braid_term_has_datatype(&term, BRAID_NS_XSD "string"))
        term.datatype = NULL;
    if (!term.length)
        term.text = "";
    return term;
}

uint64_t braid_term_hash(const braid_term *term)
{
    const uint64_t hash = braid_hash_bytes(term->kind, term->text, term->length);
    if (term->language)
        return braid_hash_word(hash, braid_name_hash(term->language));
    return term->datatype ? braid_hash_bytes(hash, term->datatype, strlen(term->datatype)) : hash;
}

bool braid_term_same(const braid_term *a, const braid_term *b)
{
    return a->kind == b->kind && a->length == b->length && memcmp(a->text, b->text, a->length) == 0 &&
           (b->datatype ? braid_term_has_datatype(a, b->datatype) : !a->datatype) &&
           (a->language && b->language ? braid_name_equal(a->language, b->language) : a->language == b->language);
}

static stored_term *recall(const _Atomic(stored_term *) *recent, uint64_t key)
{
    return atomic_load_explicit(&recent[key % RECENT_TERMS], memory_order_relaxed);
}

static stored_term *remember(const _Atomic(stored_term *) *recent, uint64_t key, stored_term *stored)
{
    atomic_store_explicit((_Atomic(stored_term *) *)&recent[key % RECENT_TERMS], stored, memory_order_relaxed);
    return stored;
}

static stored_term *stored_with_id(const braid_graph *graph, braid_term_id id)
{
    stored_term *recent = recall(graph->recent.by_id, id);
    if (recent && recent->id == id)
        return recent;
    const braid_tree_key *key = braid_tree_seek(graph->terms_by_id.root, (braid_tree_key){.high = id});
    return key && key->high == id ? remember(graph->recent.by_id, id, BRAID_OWNER(key->block, stored_term, shared))
                                  : NULL;
}

const braid_term *braid_graph_term(const braid_graph *graph, braid_term_id id)
{
    const stored_term *stored = stored_with_id(graph, id);
    return stored ? &stored->term : NULL;
}

braid_term_id braid_graph_find(const braid_graph *graph, braid_term term)
{
    term = braid_term_normalised(term);
    const uint64_t hash = braid_term_hash(&term);
    const stored_term *recent = recall(graph->recent.by_hash, hash);
    if (recent && recent->hash == hash && braid_term_same(&recent->term, &term))
        return recent->id;
    for (braid_tree_key from = {.high = hash};;) {
        const braid_tree_key *key = braid_tree_seek(graph->ids_by_hash.root, from);
        if (!key || key->high != hash)
            return BRAID_NO_TERM;
        stored_term *stored = stored_with_id(graph, (braid_term_id)key->low);
        if (braid_term_same(&stored->term, &term))
            return remember(graph->recent.by_hash, hash, stored)->id;
        from.low = key->low + 1;
    }
}

braid_term_id braid_graph_find_iri(const braid_graph *graph, const char *iri)
{
    return braid_graph_find(graph, braid_term_iri(iri));
}

void braid_language_lower(char *tag)
{
    for (; *tag; tag++)
        *tag = (char)(braid_is_letter(*tag) ? *tag | 0x20 : *tag);
}

bool braid_language_is_valid(const char *tag, size_t length)
{
    bool is_first_part = true;
    for (size_t i = 0; i < length; i++) {
        if (tag[i] == '-' && i > 0 && tag[i - 1] != '-')
            is_first_part = false;
        else if (!braid_is_letter(tag[i]) && (is_first_part || !braid_is_digit(tag[i])))
            return false;
    }
    return length && tag[length - 1] != '-';
}

static stored_term *store(braid_memory *memory, braid_term term)
{
    const char *tag = term.language ? term.language : term.datatype;
    const size_t tag_length = tag ? strlen(tag) : 0;
    stored_term *stored = braid_allocate(memory, sizeof *stored + term.length + 1 + tag_length + 1);
    if (!stored)
        return NULL;
    char *tag_copy = stored->strings + term.length + 1;
    if (tag)
        memcpy(tag_copy, tag, tag_length + 1);
    if (term.language)
        braid_language_lower(tag_copy);
    stored->hash = braid_term_hash(&term);
    stored->term = (braid_term){
        .kind = term.kind,
        .text = memcpy(stored->strings, term.text, term.length),
        .length = term.length,
        .datatype = term.datatype ? tag_copy : NULL,
        .language = term.language ? tag_copy : NULL,
    };
    return stored;
}

static braid_term_id take_free_id(braid_graph *edit)
{
    do
        edit->newest_id++;
    while (edit->newest_id <= BRAID_DEFAULT_GRAPH || edit->newest_id == BRAID_ANY_TERM ||
           stored_with_id(edit, edit->newest_id));
    return edit->newest_id;
}

// An id is in `ids_by_hash` only while it is in `terms_by_id`, so that even a failed edit can be read.
static bool add_term(braid_graph *edit, braid_term term, braid_term_id id)
{
    stored_term *stored = store(edit->memory, braid_term_normalised(term));
    if (!stored)
        return false;
    stored->id = id;
    if (!braid_tree_insert(&edit->terms_by_id, edit->memory, (braid_tree_key){.high = id, .block = &stored->shared})) {
        braid_free(stored);
        return false;
    }
    (void)remember(edit->recent.by_hash, stored->hash, remember(edit->recent.by_id, id, stored));
    return braid_tree_insert(&edit->ids_by_hash, edit->memory, (braid_tree_key){.high = stored->hash, .low = id}) &&
           braid_array_push(edit->memory, &edit->new_terms, id);
}

braid_term_id braid_graph_intern(braid_graph *edit, braid_term term)
{
    braid_term_id id = braid_graph_find(edit, term);
    if (!id && !edit->failed) {
        id = take_free_id(edit);
        edit->failed = !add_term(edit, term, id);
    }
    return edit->failed ? BRAID_NO_TERM : id;
}

braid_term_id braid_graph_new_blank(braid_graph *edit)
{
    char label[BRAID_NUMBER_CHARS];
    braid_term blank = {.kind = BRAID_TERM_BLANK, .text = label};
    do
        blank.length = (size_t)snprintf(label, sizeof label, "n%" PRIu64, ++edit->blank_count);
    while (braid_graph_find(edit, blank));
    return braid_graph_intern(edit, blank);
}

void braid_graph_forget_if_unused(braid_graph *edit, braid_term_id id)
{
    stored_term *stored = stored_with_id(edit, id);
    if (edit->failed || !stored || braid_graph_uses(edit, id))
        return;
    const braid_tree_key by_hash = {.high = stored->hash, .low = id}, by_id = {.high = id, .block = &stored->shared};
    (void)remember(edit->recent.by_hash, stored->hash, remember(edit->recent.by_id, id, NULL));
    edit->failed = !braid_tree_erase(&edit->ids_by_hash, edit->memory, by_hash) ||
                   !braid_tree_erase(&edit->terms_by_id, edit->memory, by_id);
}

bool braid_term_to_integer(const braid_term *term, int64_t *out)
{
    return braid_term_has_datatype(term, BRAID_NS_XSD "integer") && braid_integer_parse(term->text, term->length, out);
}

bool braid_term_to_boolean(const braid_term *term, bool *out)
{
    static const char *const spellings[] = {"false", "true", "0", "1"};
    for (size_t i = 0; i < BRAID_COUNT(spellings); i++) {
        const braid_term spelled = braid_term_literal(spellings[i], BRAID_NS_XSD "boolean");
        if (braid_term_same(term, &spelled)) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}
