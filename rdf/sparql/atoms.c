// The terms that variables are bound to, and sets of rows of them.
#include "runner.h"

#include <inttypes.h>

atom *braid_atom_of_term(runner *self, braid_term term)
{
    atom *made = take(self, &self->arena, sizeof *made);
    *made = (atom){.term = term};
    made->value = braid_literal_decode(&made->term);
    made->value.is_atom = true;
    return made;
}

static const char *lasting(runner *self, const char *text, size_t length)
{
    const char *copy = braid_arena_string(&self->arena, text, length);
    need(self, copy);
    return copy;
}

atom *braid_atom_of_value(runner *self, const value *of)
{
    if (!of->type)
        return NULL;
    if (of->is_atom)
        return BRAID_OWNER(of->term, atom, term);
    if (!of->term) {
        atom *made = take(self, &self->arena, sizeof *made);
        *made = (atom){.value = *of};
        return made;
    }
    braid_term copy = *of->term;
    copy.text = lasting(self, copy.text, copy.length);
    copy.datatype = copy.datatype ? lasting(self, copy.datatype, strlen(copy.datatype)) : NULL;
    copy.language = copy.language ? lasting(self, copy.language, strlen(copy.language)) : NULL;
    return braid_atom_of_term(self, copy);
}

static atom *find_read(const braid_dict *atoms, uint64_t hash, const braid_graph *store, braid_term_id id)
{
    BRAID_DICT_EACH_MATCH(slot, atoms, hash) {
        atom *known = slot->item;
        if (known->origin == store && known->origin_id == id)
            return known;
    }
    return NULL;
}

atom *braid_atom_of_id(runner *self, const braid_graph *store, braid_term_id id)
{
    const uint64_t hash = braid_hash_word(0, id);
    atom *found = find_read(&self->atoms, hash, store, id);
    if (!found)
        found = find_read(&self->kept_atoms, hash, store, id);
    if (found)
        return found;
    found = braid_atom_of_term(self, *braid_graph_term(store, id));
    found->origin = store;
    found->origin_id = found->id = id;
    found->knows_id = store == self->graph;
    need(self, braid_dict_add(&self->atoms, hash, found));
    return found;
}

atom *braid_atom_new_blank(runner *self)
{
    for (;;) {
        const char *label = braid_arena_print(&self->arena, "n%" PRIu64, ++self->blank_count);
        need(self, label);
        atom *made = braid_atom_of_term(self, (braid_term){BRAID_TERM_BLANK, label, strlen(label), NULL, NULL});
        if (!braid_atom_id(self, self->graph, made))
            return made;
    }
}

const braid_term *braid_atom_term(runner *self, atom *of)
{
    if (!of->value.term) {
        of->term = braid_literal_spell(&of->value, take(self, &self->arena, VALUE_CHARS));
        of->value.term = &of->term;
        of->value.is_atom = true;
    }
    return &of->term;
}

braid_term_id braid_atom_id(runner *self, const braid_graph *store, atom *of)
{
    if (store != self->graph)
        return of->origin == store ? of->origin_id : braid_graph_find(store, *braid_atom_term(self, of));
    if (!of->knows_id) {
        of->id = braid_graph_find(store, *braid_atom_term(self, of));
        of->knows_id = true;
    }
    return of->id;
}

bool braid_atom_same(runner *self, atom *a, atom *b)
{
    if (a == b || !a || !b)
        return a == b;
    if (a->knows_id && b->knows_id && (a->id || b->id))
        return a->id == b->id;
    return a->value.type == b->value.type && braid_term_same(braid_atom_term(self, a), braid_atom_term(self, b));
}

// ---- Sets of rows ---------------------------------------------------------------------------------------------------

static uint64_t hash_of_row(runner *self, atom *const *row, size_t width)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < width; i++) {
        const braid_term_id id = row[i] ? braid_atom_id(self, self->graph, row[i]) : BRAID_NO_TERM;
        hash = braid_hash_word(hash, row[i] && !id ? braid_term_hash(braid_atom_term(self, row[i])) : id);
    }
    spend(self, 1 + width / 8);
    return hash;
}

static set_entry *find_hashed(runner *self, const row_set *set, atom *const *row, uint64_t hash)
{
    set_entry *entry = set->buckets ? set->buckets[hash % set->entries.capacity] : NULL;
    for (; entry; entry = entry->same_bucket) {
        size_t same = 0;
        while (entry->hash == hash && same < set->width && braid_atom_same(self, entry->atoms[same], row[same]))
            same++;
        if (same == set->width)
            break;
    }
    return entry;
}

set_entry *braid_atoms_find(runner *self, const row_set *set, atom *const *row)
{
    return find_hashed(self, set, row, hash_of_row(self, row, set->width));
}

static void link_entries(row_set *set, size_t from)
{
    for (size_t i = from; i < set->entries.count; i++) {
        set_entry *entry = set->entries.items[i], **bucket = &set->buckets[entry->hash % set->entries.capacity];
        entry->same_bucket = *bucket;
        *bucket = entry;
    }
}

set_entry *braid_atoms_enter(runner *self, row_set *set, atom *const *row)
{
    const uint64_t hash = hash_of_row(self, row, set->width);
    set_entry *entry = find_hashed(self, set, row, hash);
    if (entry)
        return entry;
    entry = take(self, set->arena, sizeof *entry + set->width * sizeof(atom *));
    *entry = (set_entry){.hash = hash};
    for (size_t i = 0; i < set->width; i++)
        entry->atoms[i] = row[i];
    const bool is_full = set->entries.count == set->entries.capacity;
    need(self, braid_arena_push(set->arena, &set->entries, entry));
    if (is_full)
        set->buckets = ZEROED(self, set->arena, set_entry *, set->entries.capacity);
    link_entries(set, is_full ? 0 : set->entries.count - 1);
    return entry;
}

bool braid_atoms_add(runner *self, row_set *set, atom *const *row)
{
    const size_t before = set->entries.count;
    braid_atoms_enter(self, set, row);
    return set->entries.count > before;
}
