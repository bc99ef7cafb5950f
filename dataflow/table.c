// Steps that start from the rows that a table holds.
#include "inside.h"

// A step that takes a table's replay somewhere other than to its readers.
typedef struct {
    braid_step step;
    braid_edge *edge;
    const braid_expr *condition;
    braid_row_test *spares;
    void *user;
    size_t width, count;
    BRAID_ARRAY(braid_value) found;
    braid_arena arena;
} diversion;

static braid_status replay(const braid_node *table, diversion *to)
{
    to->step.turn = table->step.turn;
    return table->op ? table->op->class->replay(table->op, &to->step)
                     : braid_fail_for_table(table->unit, &to->step.turn->error);
}

static braid_status to_edge(braid_step *step, const braid_batch *batch)
{
    braid_edge_deliver(BRAID_OWNER(step, diversion, step)->edge, batch, false);
    return BRAID_OK;
}

void braid_edge_replay(braid_edge *edge)
{
    braid_strand *strand = braid_unit_strand(edge->to->unit);
    braid_step_begin_empty(strand, edge->from->unit);
    edge->replayed = true;
    const braid_status status = replay(edge->from, &(diversion){.step.emit = to_edge, .edge = edge});
    if (status != BRAID_OK)
        braid_unit_fail(edge->to->unit, status);
    if (edge->wire->kind == BRAID_WIRE_SNAPSHOT) {
        braid_edge_set_watermark(edge, BRAID_END_OF_TIME);
        braid_node_advance(edge->to);
    }
    braid_strand_settle(strand);
}

void braid_unit_take_snapshots(braid_unit *unit)
{
    braid_strand *strand = braid_unit_enter(unit);
    BRAID_EACH_EDGE(edge, unit)
        if (!braid_edge_is_reader(edge) && !edge->replayed)
            braid_edge_replay(edge);
    braid_strand_leave(strand, false);
}

bool braid_unit_has_had_snapshots(const braid_unit *unit)
{
    BRAID_EACH_EDGE(edge, unit)
        if (!braid_edge_is_reader(edge) && edge->replayed)
            return true;
    return false;
}

void braid_node_forgo_snapshots(braid_node *node)
{
    BRAID_EACH_INPUT(edge, node) {
        const bool is_new = !edge->replayed;
        edge->replayed |= edge->wire->kind == BRAID_WIRE_SNAPSHOT || edge->wire->kind == BRAID_WIRE_PART;
        if (is_new && edge->wire->kind == BRAID_WIRE_PART)
            braid_node_forgo_snapshots(edge->from);
    }
}

static braid_status keep_row(diversion *search, const braid_batch *batch, size_t at)
{
    if (!braid_array_reserve(search->arena.memory, &search->found, search->found.count + search->width + 1) ||
        !braid_batch_keep_row(batch, search->width, at, &search->arena, search->found.items + search->found.count))
        return BRAID_ERR_NO_MEMORY;
    search->found.count += search->width;
    search->count++;
    return BRAID_OK;
}

static braid_status find_matches(braid_step *step, const braid_batch *batch)
{
    diversion *search = BRAID_OWNER(step, diversion, step);
    braid_eval eval = braid_step_eval(step, batch->columns);
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    for (size_t i = 0; i < batch->count; i++) {
        eval.at = braid_batch_at(batch, i);
        const braid_value verdict =
            search->condition ? braid_expr_evaluate(search->condition, &eval) : braid_integer(true);
        braid_arena_rewind(eval.scratch, mark);
        if (braid_failed(verdict))
            return eval.error->status;
        if (braid_is_true(verdict) && !(search->spares && search->spares(search->user, batch->columns, eval.at)))
            BRAID_TRY(keep_row(search, batch, eval.at));
    }
    return BRAID_OK;
}

static braid_status delete_found(braid_node *table, const diversion *search, braid_column *columns)
{
    const braid_stamp stamp = {table->step.turn->sequence, BRAID_NO_TIME, BRAID_ROW_DELETE};
    if (!columns)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < search->count; i++) {
        braid_columns_view(columns, search->width, search->found.items + i * search->width, 0);
        braid_edge_deliver(table->inputs, &(braid_batch){1, NULL, columns, &stamp}, false);
    }
    return BRAID_OK;
}

static braid_status delete_rows(braid_unit *table, diversion search, braid_error *error)
{
    braid_strand *strand = braid_unit_strand(table);
    braid_node *root = braid_unit_root(table);
    search.step.emit = find_matches;
    search.width = root->width;
    search.arena.memory = &strand->memory;
    braid_step_begin_empty(strand, table);
    braid_status status = root->op ? replay(root, &search) : BRAID_ERR_NO_MEMORY; // Nothing else stops a table.
    if (status == BRAID_OK)
        status = delete_found(root, &search, BRAID_ARENA_NEW(&search.arena, braid_column, search.width));
    if (status == BRAID_ERR_NO_MEMORY)
        (void)braid_fail_memory(error);
    else if (status != BRAID_OK)
        *error = strand->turn.error;
    braid_strand_settle(strand);
    braid_free(search.found.items);
    braid_arena_fini(&search.arena);
    return status;
}

braid_status braid_unit_delete_where(braid_unit *table, const braid_expr *condition, braid_error *error)
{
    braid_strand *strand = braid_unit_enter(table);
    const braid_status status = delete_rows(table, (diversion){.condition = condition}, error);
    braid_strand_leave(strand, false);
    return status;
}

// A table is its source's one reader.
braid_status braid_source_prune(braid_unit *source, braid_row_test *spares, void *user, braid_error *error)
{
    return delete_rows(source->nodes->readers.items[0]->to->unit, (diversion){.spares = spares, .user = user}, error);
}
