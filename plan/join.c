// Join, of streams.
#include "join.h"

static const braid_choices join_kinds = {{"inner", "left", "right", "full"}, "inner, left, right or full"};

braid_status braid_join_add_condition(braid_binder *binder, braid_plan_node *node, const braid_expr *more)
{
    const braid_expr *both[] = {node->condition, more};
    node->condition = node->condition ? braid_build_and(&binder->builder, both, 2) : more;
    BRAID_NEED(binder, node->condition);
    return BRAID_OK;
}

void braid_join_label_conditions(braid_compiler *compiler, const braid_plan_node *node)
{
    braid_label_expr(compiler, " on ", node->predicate);
    braid_label_expr(compiler, " where ", node->filter);
}

// ---- A join's spec, which binding needs for its bounds and emitting for its operator --------------------------------

static const char *operand_name(const braid_operand *operand)
{
    const braid_scope scope = operand->input->scope;
    return scope.count && scope.items[0].qualifier ? scope.items[0].qualifier : "input";
}

static bool is_preserved(const braid_plan_node *join, size_t input)
{
    return join->join == BRAID_SQL_FULL || join->join == (input ? BRAID_SQL_RIGHT : BRAID_SQL_LEFT);
}

/// What the join holds of each input, given what is wished of it.
static braid_status wish_inputs(braid_binder *binder, const braid_wish *above, braid_wish **out)
{
    const braid_plan_node *node = above->node;
    braid_wish used, *held = BRAID_ARENA_NEW(binder->scratch, braid_wish, node->operands.count);
    BRAID_NEED(binder, held);
    BRAID_TRY(braid_wish_init(binder, node, &used));
    braid_wish_add_reads(&used, node->condition);
    braid_wish_add_from(&used, above, 0);
    for (size_t i = 0, first = 0; i < node->operands.count; i++) {
        const braid_operand *operand = &node->operands.items[i];
        BRAID_TRY(braid_wish_to_hold(binder, operand->input, &held[i]));
        braid_wish_add_items(&held[i], operand->partition);
        for (size_t column = 0; column < operand->input->scope.count; column++)
            if (used.has[first++])
                braid_wish_add(&held[i], column);
    }
    *out = held;
    return BRAID_OK;
}

static braid_status specify_input(braid_binder *binder, const braid_operand *operand, const braid_wish *held,
                                  braid_join_input *out)
{
    braid_time_tie *ties = BRAID_ARENA_NEW(binder->builder.arena, braid_time_tie, held->count);
    *out = (braid_join_input){.name = braid_binder_keep(binder, operand_name(operand)), .ties = ties};
    BRAID_NEED(binder, ties && out->name);
    for (size_t i = 0; i < held->count; i++)
        ties[i] = held->node->scope.items[held->order[i]].facts.tie;
    if (operand->range_us != BRAID_ABSENT) {
        out->keep = BRAID_KEEP_RANGE;
        out->range_us = operand->range_us;
    } else if (operand->rows != BRAID_ABSENT) {
        out->keep = BRAID_KEEP_ROWS;
        out->rows = (size_t)operand->rows;
    }
    return braid_wish_schema(binder, held, &out->schema);
}

braid_status braid_join_find_fields(braid_binder *binder, const braid_wish *held, size_t input,
                                    const braid_expr **fields)
{
    for (size_t i = 0; i < held->count; i++) {
        const size_t column = held->order[i];
        fields[column] = braid_build_field(&binder->builder, held->node->scope.items[column].type, input, i);
        BRAID_NEED(binder, fields[column]);
    }
    return BRAID_OK;
}

/// All but the partitions, which are left for the caller to put in `inputs`.
static braid_status specify(braid_binder *binder, const braid_wish *wish, const braid_wish *held,
                            braid_join_input **inputs, braid_join_spec *spec)
{
    const braid_plan_node *node = wish->node;
    const braid_expr **fields = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, node->scope.count);
    braid_join_column *columns = BRAID_ARENA_NEW(binder->builder.arena, braid_join_column, wish->count);
    *inputs = BRAID_ARENA_NEW(binder->builder.arena, braid_join_input, node->operands.count);
    BRAID_NEED(binder, fields && columns && *inputs);
    for (size_t i = 0, first = 0; i < node->operands.count; first += held[i++].node->scope.count) {
        BRAID_TRY(specify_input(binder, &node->operands.items[i], &held[i], &(*inputs)[i]));
        BRAID_TRY(braid_join_find_fields(binder, &held[i], i, fields + first));
        (*inputs)[i].preserved = is_preserved(node, i);
    }
    for (size_t i = 0; i < wish->count; i++)
        columns[i] = (braid_join_column){fields[wish->order[i]]->input, fields[wish->order[i]]->index};
    *spec = (braid_join_spec){*inputs, node->operands.count, NULL, columns, wish->count, node->strategy};
    return braid_substitute(binder, node->condition, fields, &spec->condition);
}

// ---- Binding a join -------------------------------------------------------------------------------------------------

static braid_status check_operand(braid_binder *binder, const braid_plan_node *node, const braid_operand *operand)
{
    if (operand->rows == 0 || (operand->partition.count && operand->rows == BRAID_ABSENT))
        return braid_refuse(binder, operand->position, "Write [ROWS 10], or [PARTITION BY key ROWS 1].",
                            "the input \"%s\" needs a count of ROWS, of one or more", operand_name(operand));
    if (operand->range_us > BRAID_LONGEST_WINDOW_US)
        return braid_refuse(binder, operand->position, "Leave it out to keep every row.", "this RANGE is too long");
    if (operand->rows != BRAID_ABSENT && node->join != BRAID_SQL_INNER)
        return braid_refuse(binder, operand->position, "Bound the times in ON, or look the latest row up in a table.",
                            "an outer join cannot use ROWS");
    return braid_items_bind(binder, operand->input->scope, operand->partition, "PARTITION BY");
}

static braid_status check_operands(braid_binder *binder, const braid_plan_node *node)
{
    const size_t count = node->operands.count;
    if (count > BRAID_MAX_JOIN_INPUTS)
        return braid_fail(binder->builder.error, BRAID_ERR_LIMIT, "this join is past the limit of %d inputs",
                          BRAID_MAX_JOIN_INPUTS);
    if (count < 2 || (count > 2 && node->join != BRAID_SQL_INNER))
        return braid_refuse(binder, node->position, "An inner join has two or more, and an outer join has two.",
                            "this join cannot have %zu inputs", count);
    bool ranges = false, rows = false;
    for (size_t i = 0; i < count; i++) {
        const braid_operand *operand = &node->operands.items[i];
        BRAID_TRY(check_operand(binder, node, operand));
        ranges |= operand->range_us != BRAID_ABSENT;
        rows |= operand->rows != BRAID_ABSENT;
        if (ranges && rows)
            return braid_refuse(binder, operand->position, "Use ROWS on every input, or RANGE on every input.",
                                "RANGE and ROWS cannot be used in one join");
    }
    return BRAID_OK;
}

/// A join would see the table as it was when the query started, and not as it is when the stream's row arrives. That is
/// right only for an outer join that keeps the table's rows, over finite input, which is answered as a database would.
static braid_status check_snapshot(braid_binder *binder, const braid_plan_node *node, const braid_operand *operand)
{
    const char *snapshot = operand->input->traits.snapshot;
    const bool is_left = operand == node->operands.items;
    if (is_preserved(node, !is_left) && !node->operands.items[is_left].input->traits.live)
        return BRAID_OK;
    for (size_t i = 0; snapshot && i < node->operands.count; i++)
        if (&node->operands.items[i] != operand && node->operands.items[i].input->traits.streamed)
            return braid_refuse(binder, node->position,
                                "Write stream JOIN table or stream LEFT JOIN table, with at most a WHERE and a list of "
                                "columns on the table, and now() only in ON. For any other join, read its rows as a "
                                "stream.",
                                "this join cannot look up \"%s\" as it is when each row of the stream arrives",
                                snapshot);
    return BRAID_OK;
}

static braid_status bind_join(braid_binder *binder, braid_plan_node *node)
{
    BRAID_TRY(check_operands(binder, node));
    size_t width = 0;
    for (size_t i = 0; i < node->operands.count; i++)
        width += node->operands.items[i].input->scope.count;
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, width, &node->scope));
    braid_attribute *column = node->scope.items;
    for (size_t i = 0; i < node->operands.count; i++) {
        const braid_plan_node *input = node->operands.items[i].input;
        BRAID_TRY(check_snapshot(binder, node, &node->operands.items[i]));
        node->traits = i ? braid_traits_merge(node->traits, input->traits) : input->traits;
        for (size_t j = 0; j < input->scope.count; j++, column++) {
            *column = input->scope.items[j];
            column->facts.origin = braid_hash_word(column->facts.origin, i);
            column->literal = NULL;
        }
    }
    node->open = true;
    return braid_node_bind_predicate(binder, node, "ON");
}

braid_status braid_join_take_filter(braid_binder *binder, braid_plan_node *join, braid_plan_node *filter)
{
    if (join->join != BRAID_SQL_INNER)
        return BRAID_OK;
    join->filter = filter->predicate;
    filter->folded = true;
    return braid_join_add_condition(binder, join,
                                    braid_bind_as(binder, join->scope, filter->predicate, BRAID_TYPE_BOOLEAN, "WHERE"));
}

typedef struct {
    braid_scope scope;
    size_t count;
} time_count;

static void count_time(const braid_expr *leaf, void *user)
{
    time_count *times = user;
    times->count += times->scope.items[leaf->index].facts.tie.tied;
}

/// Whether the condition of a join of two inputs looks like an attempt at a bound.
static bool compares_times(const braid_plan_node *join)
{
    time_count times = {.scope = join->scope};
    if (join->condition)
        braid_expr_each_leaf(join->condition, count_time, &times);
    return times.count >= 2 && join->operands.count == 2;
}

static const char *time_name(const braid_operand *operand)
{
    const char *name = braid_scope_time_name(operand->input->scope);
    return name ? name : "ts";
}

static braid_status refuse_unbounded(braid_binder *binder, const braid_plan_node *join, const braid_operand *kept,
                                     const braid_operand *other)
{
    const char *a = operand_name(kept), *b = operand_name(other);
    braid_error *error = binder->builder.error;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                    "this join of live streams would keep the rows of \"%s\" for ever, since nothing bounds how much "
                    "later those of \"%s\" can be",
                    a, b);
    const braid_typed_name input = braid_name_as_typed(a), time = braid_name_as_typed(time_name(kept));
    braid_error_hint(
        error, "%s %s.%s BETWEEN %s.%s - INTERVAL '1' MINUTE AND %s.%s + INTERVAL '1' MINUTE to ON.",
        compares_times(join)
            ? "Times bound a join only if they are compared on both sides, outside any function (such as abs) or OR. "
              "Add AND"
            : "Add [RANGE 1 MINUTE] or [ROWS 100] after each stream; or, with their WATERMARK columns, add AND",
        braid_name_as_typed(b).text, braid_name_as_typed(time_name(other)).text, input.text, time.text, input.text,
        time.text);
    return BRAID_ERR_INVALID;
}

/// A live input's rows can be let go only once every other live input has moved out of their reach.
static braid_status check_pair(braid_binder *binder, const braid_plan_node *join, const braid_operand *kept,
                               const braid_operand *other, int64_t after_us)
{
    if (kept == other || kept->rows != BRAID_ABSENT || !kept->input->traits.live || !other->input->traits.live)
        return BRAID_OK;
    if (after_us == BRAID_UNBOUNDED)
        return refuse_unbounded(binder, join, kept, other);
    return other->input->traits.watermarked ? BRAID_OK
                                            : braid_refuse_unwatermarked(binder, other->input, NULL, "this join");
}

/// A result's time is its newest row's, which can be `lag_us` after that of the column's own row.
static void loosen(braid_column_facts *facts, const braid_plan_node *join, size_t input, int64_t lag_us)
{
    facts->tie = braid_tie_widen(facts->tie, -lag_us, 0);
    facts->role_if_present = join->join == BRAID_SQL_FULL && !lag_us ? facts->role : BRAID_NO_ROLE;
    facts->right_side = input != 0;
    if (lag_us || is_preserved(join, !input))
        facts->role = BRAID_NO_ROLE;
}

static braid_status find_bounds(braid_binder *binder, const braid_plan_node *node, braid_join_bounds *bounds)
{
    braid_wish nothing, *held;
    braid_join_input *inputs;
    braid_join_spec spec;
    BRAID_TRY(braid_wish_init(binder, node, &nothing));
    BRAID_TRY(wish_inputs(binder, &nothing, &held));
    BRAID_TRY(specify(binder, &nothing, held, &inputs, &spec));
    braid_join_find_bounds(&spec, bounds);
    return BRAID_OK;
}

braid_status braid_join_close(braid_binder *binder, braid_plan_node *join)
{
    braid_join_bounds bounds;
    BRAID_TRY(find_bounds(binder, join, &bounds));
    const braid_operands operands = join->operands;
    braid_attribute *column = join->scope.items;
    for (size_t i = 0; i < operands.count; i++) {
        int64_t lag_us = 0;
        for (size_t j = 0; j < operands.count; j++) {
            BRAID_TRY(check_pair(binder, join, &operands.items[i], &operands.items[j], bounds.after[i][j]));
            lag_us = BRAID_MAX(lag_us, i == j ? 0 : bounds.after[i][j]);
        }
        for (size_t j = 0; j < operands.items[i].input->scope.count; j++)
            loosen(&column++->facts, join, i, lag_us);
    }
    return BRAID_OK;
}

// ---- Emitting a join ------------------------------------------------------------------------------------------------

static void label_join(braid_compiler *compiler, const braid_plan_node *node)
{
    static const char *const leads[] = {"Join ", "Left join ", "Right join ", "Full join "};
    for (size_t i = 0; i < node->operands.count; i++) {
        const braid_operand *operand = &node->operands.items[i];
        const bool bracket = braid_operand_has_bracket(operand);
        braid_label_text(compiler, i ? ", " : leads[node->join]);
        braid_label_text(compiler, operand_name(operand));
        braid_label_text(compiler, bracket ? " [" : "");
        braid_label_items(compiler, "PARTITION BY ", operand->partition);
        braid_label_count(compiler, operand->partition.count ? " ROWS " : "ROWS ", operand->rows);
        braid_label_interval(compiler, "RANGE ", operand->range_us);
        braid_label_text(compiler, bracket ? "]" : "");
    }
    braid_join_label_conditions(compiler, node);
}

static braid_status emit_join(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                              braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_wire *wires = BRAID_ARENA_NEW(binder->scratch, braid_wire, node->operands.count);
    BRAID_NEED(binder, wires);
    braid_wish *held;
    braid_join_input *inputs;
    braid_join_spec spec;
    braid_site site = compiler->site;
    BRAID_TRY(wish_inputs(binder, wish, &held));
    BRAID_TRY(specify(binder, wish, held, &inputs, &spec));
    for (size_t i = 0; i < spec.input_count; i++) {
        const braid_items partition = node->operands.items[i].partition;
        BRAID_TRY(braid_flow_emit(compiler, &held[i], BRAID_FLOW_ARRANGED, flow));
        BRAID_TRY(braid_flow_items(binder, flow, partition, &inputs[i].partition));
        inputs[i].partition_count = partition.count;
        wires[i] = flow->wire;
        site.lineage = braid_hash_word(site.lineage, braid_wish_site(compiler, &held[i]).lineage);
    }
    braid_operator *op;
    BRAID_TRY(braid_join_new(&site, &spec, &op));
    label_join(compiler, node);
    flow->grain_us = 0;
    BRAID_TRY(braid_flow_merge(compiler, op, wires, spec.input_count, flow));
    BRAID_TRY(braid_wish_cargo(binder, held, spec.input_count, op));
    op->kinship = braid_join_kinship(op, node->traits.lineage);
    return braid_flow_place_wished(binder, flow, wish);
}

static const braid_property join_entry[] = {
    BRAID_PROPERTY(braid_operand, "input", NODE, input, .required = true),
    BRAID_PROPERTY(braid_operand, "range", INTERVAL, range_us, ),
    BRAID_PROPERTY(braid_operand, "rows", COUNT, rows, ),
    BRAID_PROPERTY(braid_operand, "partition", ITEMS, partition, .entry = braid_plain_entry),
    {0},
};
static const braid_property join_properties[] = {
    BRAID_REQUIRED("operand", OPERANDS, operands, .entry = join_entry),
    BRAID_OPTIONAL("condition", EXPRESSION, predicate, ),
    BRAID_OPTIONAL("kind", CHOICE, join, .choices = &join_kinds),
    BRAID_OPTIONAL("strategy", CHOICE, strategy, .choices = &braid_strategy_choices),
    {0},
};
const braid_node_class braid_join_node = {"Join", join_properties, false, bind_join, emit_join};
