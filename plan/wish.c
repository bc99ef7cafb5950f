// Which of a node's columns its reader wants, and what an operator that holds them is known by.
#include "flow.h"

braid_status braid_wish_init(braid_binder *binder, const braid_plan_node *node, braid_wish *wish)
{
    *wish = (braid_wish){.node = node,
                         .order = BRAID_ARENA_NEW(binder->scratch, size_t, node->scope.count),
                         .has = BRAID_ARENA_NEW(binder->scratch, bool, node->scope.count)};
    BRAID_NEED(binder, wish->order && wish->has);
    return BRAID_OK;
}

braid_status braid_wish_pass_down(braid_binder *binder, const braid_wish *above, braid_wish *wish)
{
    BRAID_TRY(braid_wish_init(binder, above->node->input, wish));
    braid_wish_add_from(wish, above, 0);
    return BRAID_OK;
}

braid_status braid_wish_to_hold(braid_binder *binder, const braid_plan_node *node, braid_wish *wish)
{
    BRAID_TRY(braid_wish_init(binder, node, wish));
    for (size_t i = 0; i < node->scope.count; i++)
        if (!node->scope.items[i].hidden)
            braid_wish_add(wish, i);
    return BRAID_OK;
}

void braid_wish_add(braid_wish *wish, size_t column)
{
    if (column >= wish->node->scope.count || wish->has[column])
        return;
    wish->has[column] = true;
    wish->order[wish->count++] = column;
}

void braid_wish_add_from(braid_wish *wish, const braid_wish *other, size_t first)
{
    for (size_t i = 0; i < other->count; i++)
        if (other->order[i] >= first)
            braid_wish_add(wish, other->order[i] - first);
}

static void add_leaf(const braid_expr *leaf, void *user)
{
    braid_wish_add(user, leaf->index);
}

void braid_wish_add_reads(braid_wish *wish, const braid_expr *expr)
{
    if (expr)
        braid_expr_each_leaf(expr, add_leaf, wish);
}

void braid_wish_add_items(braid_wish *wish, braid_items items)
{
    for (size_t i = 0; i < items.count; i++)
        braid_wish_add_reads(wish, items.items[i].bound);
}

void braid_wish_add_call(braid_wish *wish, const braid_bound_call *call)
{
    for (size_t i = 0; i < call->argument_count; i++)
        braid_wish_add_reads(wish, call->arguments[i]);
    braid_wish_add_reads(wish, call->filter);
}

braid_status braid_wish_schema(braid_binder *binder, const braid_wish *wish, braid_schema *out)
{
    braid_field *fields = BRAID_ARENA_NEW(binder->builder.arena, braid_field, wish->count);
    BRAID_NEED(binder, fields);
    for (size_t i = 0; i < wish->count; i++) {
        const braid_attribute *column = &wish->node->scope.items[wish->order[i]];
        fields[i] = (braid_field){braid_binder_keep(binder, column->name), column->type};
        BRAID_NEED(binder, fields[i].name);
    }
    *out = (braid_schema){fields, wish->count};
    return BRAID_OK;
}

braid_site braid_wish_site(const braid_compiler *compiler, const braid_wish *wish)
{
    braid_site site = compiler->site;
    site.lineage = wish->node->traits.lineage;
    for (size_t i = 0; i < wish->count; i++)
        site.lineage = braid_hash_word(site.lineage, wish->node->scope.items[wish->order[i]].facts.origin);
    return site;
}

braid_status braid_wish_cargo(braid_binder *binder, const braid_wish *held, size_t count, braid_operator *op)
{
    braid_cargo *cargo = BRAID_ARENA_NEW(binder->builder.arena, braid_cargo, count);
    BRAID_NEED(binder, cargo);
    op->cargo = cargo;
    op->cargo_count = count;
    for (const braid_wish *wish = held; wish < held + count; wish++, cargo++) {
        uint64_t *origins = BRAID_ARENA_NEW(binder->builder.arena, uint64_t, wish->count);
        BRAID_NEED(binder, origins);
        for (size_t i = 0; i < wish->count; i++)
            origins[i] = wish->node->scope.items[wish->order[i]].facts.origin;
        cargo->origins = origins;
        BRAID_TRY(braid_wish_schema(binder, wish, &cargo->schema));
    }
    return BRAID_OK;
}
