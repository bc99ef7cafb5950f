// Matching, adding and removing quads.
#include "graph.h"

#include <assert.h>

static const unsigned char orders[INDEX_COUNT][QUAD_PARTS] = {
    [GSPO] = {GRAPH, SUBJECT, PREDICATE, OBJECT}, [GPOS] = {GRAPH, PREDICATE, OBJECT, SUBJECT},
    [GOSP] = {GRAPH, OBJECT, SUBJECT, PREDICATE}, [SPOG] = {SUBJECT, PREDICATE, OBJECT, GRAPH},
    [POSG] = {PREDICATE, OBJECT, SUBJECT, GRAPH}, [OSPG] = {OBJECT, SUBJECT, PREDICATE, GRAPH},
};

// With `any` in place of each wildcard.
static braid_tree_key key_of(braid_quad quad, braid_index index, braid_term_id any)
{
    uint64_t parts[QUAD_PARTS] = {quad.subject, quad.predicate, quad.object, quad.graph};
    for (size_t i = 0; i < QUAD_PARTS; i++)
        parts[i] = parts[i] == BRAID_ANY_TERM ? any : parts[i];
    const unsigned char *order = orders[index];
    return (braid_tree_key){.high = parts[order[0]] << 32 | parts[order[1]],
                            .low = parts[order[2]] << 32 | parts[order[3]]};
}

static braid_quad quad_of(braid_tree_key key, braid_index index)
{
    const unsigned char *order = orders[index];
    braid_term_id parts[QUAD_PARTS] = {0};
    parts[order[0]] = (braid_term_id)(key.high >> 32);
    parts[order[1]] = (braid_term_id)key.high;
    parts[order[2]] = (braid_term_id)(key.low >> 32);
    parts[order[3]] = (braid_term_id)key.low;
    return (braid_quad){parts[SUBJECT], parts[PREDICATE], parts[OBJECT], parts[GRAPH]};
}

// The index in which the fixed parts of a pattern come first.
static braid_index index_for(braid_quad pattern)
{
    const bool subject = pattern.subject != BRAID_ANY_TERM, predicate = pattern.predicate != BRAID_ANY_TERM;
    const bool object = pattern.object != BRAID_ANY_TERM, graph = pattern.graph != BRAID_ANY_TERM;
    if (predicate && !subject)
        return graph ? GPOS : POSG;
    if (object && !predicate)
        return graph ? GOSP : OSPG;
    return graph ? GSPO : SPOG;
}

static size_t index_count_for(braid_quad quad)
{
    return quad.graph == BRAID_DEFAULT_GRAPH ? SPOG : INDEX_COUNT;
}

// No term has the least id or the greatest, so the keys made with those enclose exactly the matches.
braid_matches braid_graph_match(const braid_graph *graph, braid_quad pattern)
{
    const braid_index index = index_for(pattern);
    const braid_tree_node *root = graph->indexes[index].root;
    braid_tree_key beyond = key_of(pattern, index, BRAID_ANY_TERM);
    beyond.low += (braid_term_id)beyond.low != BRAID_ANY_TERM;
    const braid_tree_range range = braid_tree_find_range(root, key_of(pattern, index, BRAID_NO_TERM), beyond);
    return (braid_matches){.left = range.count, .root = range.root, .rank = range.rank, .index = index};
}

bool braid_matches_next(braid_matches *matches)
{
    if (!matches->left)
        return false;
    if (matches->run == matches->run_end)
        matches->run = braid_tree_run(matches->root, matches->rank, &matches->run_end);
    matches->quad = quad_of(*matches->run++, matches->index);
    matches->rank++;
    matches->left--;
    return true;
}

size_t braid_graph_count(const braid_graph *graph, braid_quad pattern)
{
    return braid_graph_match(graph, pattern).left;
}

braid_term_id braid_graph_next_named(const braid_graph *graph, braid_term_id after)
{
    const braid_quad past = {BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_MAX(after, BRAID_DEFAULT_GRAPH)};
    const braid_tree_key *next = braid_tree_seek(graph->indexes[GSPO].root, key_of(past, GSPO, BRAID_ANY_TERM));
    return next ? quad_of(*next, GSPO).graph : BRAID_NO_TERM;
}

bool braid_graph_uses(const braid_graph *graph, braid_term_id id)
{
    const braid_term_id any = BRAID_ANY_TERM, plain = BRAID_DEFAULT_GRAPH;
    const braid_quad patterns[] = {
        {any, any, id, plain}, {id, any, any, plain}, {any, id, any, plain}, {any, any, id, any},
        {id, any, any, any},   {any, id, any, any},   {any, any, any, id},
    };
    for (size_t i = 0; i < BRAID_COUNT(patterns); i++)
        if (braid_graph_count(graph, patterns[i]))
            return true;
    return false;
}

static void apply(braid_graph *edit, braid_graph_change change)
{
    bool applied = braid_array_push(edit->memory, &edit->changes, change);
    for (braid_index index = 0; applied && index < index_count_for(change.quad); index++) {
        const braid_tree_key key = key_of(change.quad, index, BRAID_NO_TERM);
        applied = (change.added ? braid_tree_insert : braid_tree_erase)(&edit->indexes[index], edit->memory, key);
    }
    edit->failed = !applied;
}

void braid_graph_add(braid_graph *edit, braid_quad quad)
{
    if (edit->failed || braid_graph_count(edit, quad))
        return;
    assert(braid_graph_term(edit, quad.subject) && braid_graph_term(edit, quad.predicate));
    assert(braid_graph_term(edit, quad.object));
    assert(quad.graph == BRAID_DEFAULT_GRAPH || braid_graph_term(edit, quad.graph));
    apply(edit, (braid_graph_change){quad, .added = true});
}

void braid_graph_remove(braid_graph *edit, braid_quad pattern)
{
    while (!edit->failed) {
        braid_matches matches = braid_graph_match(edit, pattern);
        if (!braid_matches_next(&matches))
            return;
        apply(edit, (braid_graph_change){matches.quad, .added = false});
    }
}
