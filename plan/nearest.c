// NearestJoin: each row of its input with the nearest row of a map, a table or a stream of inserts and deletes.
#include "flow.h"

enum { READS_LEFT = 1, READS_RIGHT = 2 };

// The conjuncts of ON. The columns from `left_count` on are the right side's.
typedef struct {
    const braid_expr *const *items;
    size_t count, left_count;
    unsigned reads;
} conjuncts;

static void note_side(const braid_expr *leaf, void *user)
{
    conjuncts *on = user;
    on->reads |= leaf->index < on->left_count ? READS_LEFT : READS_RIGHT;
}

static unsigned sides_of(conjuncts on, const braid_expr *expr)
{
    on.reads = 0;
    braid_expr_each_leaf(expr, note_side, &on);
    return on.reads;
}

// Whether it is an ST_DWithin between something of the right side's alone and something that is not.
static bool is_measure(conjuncts on, const braid_expr *part)
{
    if (part->kind != BRAID_EXPR_CALL || !part->name || !braid_name_equal(part->name, "st_dwithin"))
        return false;
    const unsigned first = sides_of(on, part->arguments[0]), second = sides_of(on, part->arguments[1]);
    return (first == READS_RIGHT && !(second & READS_RIGHT)) || (second == READS_RIGHT && !(first & READS_RIGHT));
}

// The AND of those of the first `end` that read no other sides than `allowed`, leaving out `except`.
static const braid_expr *gather(braid_binder *binder, conjuncts on, size_t end, unsigned allowed,
                                const braid_expr *except)
{
    const braid_expr **parts = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, on.count);
    size_t count = 0;
    for (size_t i = 0; parts && i < end; i++)
        if (on.items[i] != except && !(sides_of(on, on.items[i]) & ~allowed))
            parts[count++] = on.items[i];
    return parts ? braid_build_and(&binder->builder, parts, count) : NULL;
}

// A radius that depends on the right row bounds no search, so the ST_DWithin then stays in the condition.
static braid_status split_condition(braid_binder *binder, const braid_plan_node *node, braid_nearest_spec *spec)
{
    const bool is_and = node->condition->kind == BRAID_EXPR_AND;
    const conjuncts on = {is_and ? node->condition->arguments : &node->condition,
                          is_and ? node->condition->argument_count : 1, node->input->scope.count, 0};
    size_t at = 0;
    while (at < on.count && !is_measure(on, on.items[at]))
        at++;
    if (at == on.count)
        return braid_refuse(
            binder, node->position,
            "Write ON ST_DWithin(r.geom, ST_Point(v.lon, v.lat), 25), and add any other condition with AND.",
            "NEAREST JOIN needs an ST_DWithin in ON, between a geometry of each side");
    const braid_expr *measure = on.items[at], *const *arguments = measure->arguments;
    const bool right_first = sides_of(on, arguments[0]) == READS_RIGHT;
    spec->left_side = (braid_nearest_side){arguments[right_first], gather(binder, on, at, READS_LEFT, NULL)};
    spec->right_side = (braid_nearest_side){arguments[!right_first], gather(binder, on, at, READS_RIGHT, NULL)};
    spec->radius = sides_of(on, arguments[2]) & READS_RIGHT ? NULL : arguments[2];
    spec->condition = gather(binder, on, on.count, READS_LEFT | READS_RIGHT, spec->radius ? measure : NULL);
    BRAID_NEED(binder, spec->left_side.guard && spec->right_side.guard && spec->condition);
    if (spec->radius && on.count == 1)
        spec->condition = NULL;
    return BRAID_OK;
}

static braid_status check_sides(braid_binder *binder, const braid_plan_node *node)
{
    const braid_traits right = node->table->traits;
    if (node->input->traits.deletes)
        return braid_refuse(binder, node->position, "Put it on the right: positions NEAREST JOIN features.",
                            "the left side of this NEAREST JOIN has deletes, which it cannot take");
    if (braid_node_is_table(node->table))
        return BRAID_OK;
    if (right.live && !right.deletes)
        return braid_refuse(
            binder, node->position,
            "Keep the latest row of each key with CREATE TABLE t (id BIGINT PRIMARY KEY, ...) FROM "
            "stream, and join that.",
            "this NEAREST JOIN would keep the rows of its right side for ever, since none is ever deleted");
    if (right.snapshot && !right.streamed && node->input->traits.streamed)
        return braid_refuse(
            binder, node->position, "Name the table or the map itself, with at most a WHERE and a list of columns.",
            "this NEAREST JOIN cannot look up \"%s\" as it is when each row of the stream arrives", right.snapshot);
    return BRAID_OK;
}

// A map that is searched in any other way than by its own geometry is read whole, like a table.
static braid_atlas *atlas_to_search(const braid_plan_node *node, const braid_nearest_spec *spec)
{
    const braid_plan_node *right = node->table;
    const bool is_plain = right->class == &braid_scan_node && spec->right_side.geometry->kind == BRAID_EXPR_COLUMN;
    return is_plain && right->relation && spec->radius ? right->relation->atlas : NULL;
}

static braid_status bind_nearest(braid_binder *binder, braid_plan_node *node)
{
    const braid_plan_node *right = node->table;
    BRAID_TRY(check_sides(binder, node));
    BRAID_TRY(braid_scope_concatenate(binder, node->input->scope, right->scope, &node->scope));
    for (size_t i = node->input->scope.count; i < node->scope.count; i++) {
        braid_attribute *column = &node->scope.items[i];
        column->facts = (braid_column_facts){.origin = ~braid_hash_word(column->facts.origin, right->traits.lineage)};
        column->literal = NULL;
    }
    node->traits.lineage = braid_traits_merge(node->traits, right->traits).lineage;
    BRAID_TRY(braid_node_bind_predicate(binder, node, "ON"));
    braid_nearest_spec *spec = node->own = BRAID_ARENA_NEW(binder->scratch, braid_nearest_spec, 1);
    BRAID_NEED(binder, spec);
    BRAID_TRY(split_condition(binder, node, spec));
    spec->keep_unmatched = node->join == BRAID_SQL_LEFT;
    spec->atlas = atlas_to_search(node, spec);
    spec->follows_table = !spec->atlas && braid_node_is_table(right);
    return BRAID_OK;
}

// Put the spec's expressions over the left wire's columns and the right row's fields.
static braid_status rebind(braid_binder *binder, const braid_plan_node *node, braid_plan_flow *flow,
                           braid_nearest_spec *spec)
{
    const size_t left_count = node->input->scope.count;
    const braid_expr **exprs[] = {&spec->left_side.geometry, &spec->left_side.guard, &spec->right_side.geometry,
                                  &spec->right_side.guard,   &spec->radius,          &spec->condition};
    BRAID_TRY(braid_flow_widen(binder, flow, node, left_count));
    for (size_t i = left_count; i < node->scope.count; i++) {
        flow->columns[i] = braid_build_field(&binder->builder, node->scope.items[i].type, 0, i - left_count);
        BRAID_NEED(binder, flow->columns[i]);
    }
    for (size_t i = 0; i < BRAID_COUNT(exprs); i++)
        BRAID_TRY(braid_substitute(binder, *exprs[i], flow->columns, exprs[i]));
    return BRAID_OK;
}

static braid_status emit_nearest(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                                 braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_nearest_spec spec = *(const braid_nearest_spec *)node->own;
    braid_wish passed, below, rows;
    BRAID_TRY(braid_wish_pass_down(binder, wish, &passed));
    BRAID_TRY(braid_wish_pass_down(binder, wish, &below));
    braid_wish_add_reads(&below, node->condition);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    braid_wire wires[2] = {flow->wire};
    spec.left_width = braid_flow_extent(flow, &passed);

    BRAID_TRY(braid_wish_init(binder, node->table, &rows));
    for (size_t i = 0; i < node->table->scope.count; i++)
        braid_wish_add(&rows, i);
    BRAID_TRY(braid_wish_schema(binder, &rows, &spec.right));
    if (!spec.atlas)
        BRAID_TRY(braid_flow_emit_side(compiler, &rows, spec.follows_table, &wires[1]));
    wires[1].goes_first = true;
    BRAID_TRY(rebind(binder, node, flow, &spec));

    const braid_site site = braid_wish_site(compiler, &rows);
    braid_operator *op;
    BRAID_TRY(braid_nearest_join_new(&site, &spec, &op));
    braid_label_text(compiler, spec.keep_unmatched ? "Left nearest join" : "Nearest join");
    braid_label_text(compiler, spec.atlas ? " to the map " : "");
    braid_label_text(compiler, spec.atlas ? node->table->relation->name : "");
    braid_label_expr(compiler, " on ", node->predicate);
    BRAID_TRY(braid_flow_merge(compiler, op, wires, spec.atlas ? 1 : 2, flow));
    return braid_flow_append(binder, flow, node, spec.left_width);
}

static const braid_property nearest_properties[] = {
    BRAID_INPUT,
    BRAID_REQUIRED("candidates", NODE, table, ),
    BRAID_REQUIRED("condition", EXPRESSION, predicate, ),
    BRAID_OPTIONAL("kind", CHOICE, join, .choices = &braid_extension_kinds),
    {0},
};
const braid_node_class braid_nearest_join_node = {"NearestJoin", nearest_properties, true, bind_nearest, emit_nearest};
