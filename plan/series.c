// Correlate and Summarize: windows over many series, which are the values of a column or else the numeric columns.
#include "series.h"

#include "arguments.h"
#include "flow.h"

enum { SERIES, VALUE, STEP, POINTS, EVERY, MAX_GAP, METHOD, THRESHOLD, ARGUMENTS };

static const char *const argument_names[ARGUMENTS] = {"series", "value",   "step",   "points",
                                                      "every",  "max_gap", "method", "threshold"};

static const braid_table_function correlate_signature = {
    "CORRELATE", argument_names, ARGUMENTS,
    "Write CORRELATE(stream, series => sensor, value => temp, step => INTERVAL '1' SECOND, points => 1024, "
    "every => 32, threshold => 0.9). It also takes max_gap and method."};

static const braid_table_function summarize_signature = {
    "SUMMARIZE", argument_names, THRESHOLD,
    "Write SUMMARIZE(stream, series => sensor, value => temp, step => INTERVAL '1' SECOND, points => 1024, "
    "every => 32). It also takes max_gap and method."};

#define METHOD_WORDS "'exact', 'dft' or 'hierarchy'"
static const braid_choices methods = {{"exact", "dft", "hierarchy"}, METHOD_WORDS};

static const braid_table_function *signature_of(const braid_plan_node *node)
{
    return node->class == &braid_summarize_node ? &summarize_signature : &correlate_signature;
}

// ---- Lowering -------------------------------------------------------------------------------------------------------

static braid_status lower_method(braid_binder *binder, const braid_sql_expr *given, braid_plan_node *node)
{
    if (!given)
        return BRAID_OK;
    braid_value word = braid_null();
    if (given->kind != BRAID_SQL_COLUMN)
        BRAID_TRY(braid_argument_bind_constant(binder, given, BRAID_TYPE_TEXT, "method", &word));
    if (word.is_null)
        return braid_refuse(binder, given->position, "Use " METHOD_WORDS ".", "method must be a word in single quotes");
    const char *text = braid_arena_string(binder->scratch, word.length ? word.bytes : "", word.length);
    BRAID_NEED(binder, text);
    unsigned method;
    if (!braid_choices_find(&methods, text, &method))
        return braid_refuse(binder, given->position, "Use " METHOD_WORDS ".", "there is no method \"%s\"", text);
    node->method = (braid_correlation_method)method;
    return BRAID_OK;
}

braid_status braid_lower_series(braid_binder *binder, const braid_sql_source *call, braid_plan_node **top)
{
    const bool summarizes = braid_name_equal(call->name.text, summarize_signature.function);
    const braid_from_view input = {(*top)->scope, false};
    const braid_sql_expr *given[ARGUMENTS] = {0};
    BRAID_TRY(
        braid_lower_push(binder, summarizes ? &braid_summarize_node : &braid_correlate_node, call->position, top));
    braid_plan_node *node = *top;
    BRAID_TRY(braid_arguments_sort(binder, signature_of(node), call, given));
    if (call->arguments.count && !call->arguments.items[0].name.text)
        return braid_refuse(binder, call->arguments.items[0].value->position, signature_of(node)->usage,
                            "the arguments of %s after its first need their names", signature_of(node)->function);
    BRAID_TRY(braid_from_view_resolve(binder, input, &given[SERIES]));
    BRAID_TRY(braid_from_view_resolve(binder, input, &given[VALUE]));
    BRAID_TRY(lower_method(binder, given[METHOD], node));
    node->series = given[SERIES];
    node->value = given[VALUE];
    node->step = given[STEP];
    node->points = given[POINTS];
    node->every = given[EVERY];
    node->max_gap = given[MAX_GAP];
    node->threshold = given[THRESHOLD];
    return braid_node_bind(binder, node);
}

// ---- Arguments ------------------------------------------------------------------------------------------------------

// The first argument that is needed and was not given, or ARGUMENTS.
static size_t find_missing(const braid_plan_node *node)
{
    const bool is_long = node->series || node->value;
    const bool missing[ARGUMENTS] = {[SERIES] = is_long && !node->series,
                                     [VALUE] = is_long && !node->value,
                                     [STEP] = is_long && !node->step,
                                     [POINTS] = !node->points,
                                     [EVERY] = !node->every,
                                     [THRESHOLD] = node->class == &braid_correlate_node && !node->threshold};
    size_t at = 0;
    while (at < ARGUMENTS && !missing[at])
        at++;
    return at;
}

static braid_status bind_count(braid_binder *binder, const braid_sql_expr *given, size_t argument, int64_t least,
                               const char *hint, size_t *out)
{
    braid_value count = braid_integer(0);
    BRAID_TRY(braid_argument_bind_constant(binder, given, BRAID_TYPE_BIGINT, argument_names[argument], &count));
    if (given && (count.is_null || count.integer < least || count.integer > BRAID_MOST_POINTS))
        return braid_refuse(binder, given->position, hint, "%s must be a constant from %d to %d",
                            argument_names[argument], (int)least, BRAID_MOST_POINTS);
    *out = (size_t)count.integer;
    return BRAID_OK;
}

static braid_status bind_window(braid_binder *binder, const braid_plan_node *node, braid_series_spec *spec)
{
    braid_correlation *window = &spec->correlation;
    *window = (braid_correlation){.method = node->method, .summarizes = node->class == &braid_summarize_node};
    BRAID_TRY(
        bind_count(binder, node->points, POINTS, 2, "It is the length of the window, in steps.", &window->points));
    BRAID_TRY(bind_count(binder, node->every, EVERY, 1, "It is the number of steps from one window to the next.",
                         &window->every));
    BRAID_TRY(bind_count(binder, node->max_gap, MAX_GAP, 0,
                         "It is the number of empty steps that take the previous value.", &spec->max_gap));
    if (window->method != BRAID_CORRELATE_EXACT && window->points % window->every)
        return braid_refuse(binder, node->every->position, "Change one of the two, or use method => 'exact'.",
                            "for the method '%s', every (%zu) must divide points (%zu)", methods.words[window->method],
                            window->every, window->points);
    return BRAID_OK;
}

static braid_status bind_threshold(braid_binder *binder, const braid_plan_node *node, braid_series_spec *spec)
{
    braid_value threshold = braid_real(0);
    BRAID_TRY(braid_argument_bind_constant(binder, node->threshold, BRAID_TYPE_DOUBLE, "threshold", &threshold));
    if (node->threshold && (threshold.is_null || !(threshold.real >= 0 && threshold.real <= 1)))
        return braid_refuse(binder, node->threshold->position,
                            "It is compared with abs(r): threshold => 0.9 also finds an r of -0.9.",
                            "threshold must be a constant from 0 to 1");
    spec->threshold = threshold.real;
    return BRAID_OK;
}

static braid_status bind_step(braid_binder *binder, const braid_plan_node *node, braid_series_spec *spec)
{
    if (!node->step)
        return BRAID_OK;
    braid_value step = braid_null();
    BRAID_TRY(braid_argument_bind_constant(binder, node->step, BRAID_TYPE_INTERVAL, "step", &step));
    if (step.is_null || step.integer <= 0 || step.integer > BRAID_LONGEST_WINDOW_US / (int64_t)spec->correlation.points)
        return braid_refuse(binder, node->step->position, "Write step => INTERVAL '1' SECOND.",
                            "step must be a constant of more than zero, and the window at most 10,000 years");
    if (!node->traits.streamed)
        return braid_refuse(binder, node->step->position, "Read a stream, or leave out series, value and step.",
                            "the rows of a table have no time, and so no step");
    if (node->traits.live && !node->traits.watermarked)
        return braid_refuse_unwatermarked(binder, node->input, NULL, signature_of(node)->function);
    spec->step_us = step.integer;
    spec->watermarked = node->traits.watermarked;
    return BRAID_OK;
}

// ---- Series ---------------------------------------------------------------------------------------------------------

static braid_status bind_long(braid_binder *binder, braid_plan_node *node, braid_series_spec *spec)
{
    const braid_scope scope = node->input->scope;
    spec->series = braid_bind(binder, scope, node->series, "series");
    BRAID_NEED(binder, spec->series);
    spec->series = braid_build_cast(&binder->builder, spec->series, BRAID_TYPE_TEXT);
    BRAID_NEED(binder, spec->series);
    spec->value = braid_bind_as(binder, scope, node->value, BRAID_TYPE_DOUBLE, "value");
    BRAID_NEED(binder, spec->value);
    node->traits.lineage =
        braid_hash_word(braid_hash_word(node->traits.lineage, braid_facts_of(scope, spec->series).origin),
                        braid_facts_of(scope, spec->value).origin);
    return BRAID_OK;
}

static size_t fewest_series(const braid_series_spec *spec)
{
    return spec->correlation.summarizes ? 1 : 2;
}

static bool is_series(const braid_attribute *column)
{
    return !column->hidden && (column->type == BRAID_TYPE_BIGINT || column->type == BRAID_TYPE_DOUBLE);
}

// A column's name is its series', and so a part of the state. The order of the columns is not.
static braid_status bind_wide(braid_binder *binder, braid_plan_node *node, braid_series_spec *spec)
{
    braid_scope scope;
    BRAID_TRY(braid_scope_extend(binder, node->input->scope, 0, &scope));
    BRAID_TRY(braid_scope_name_apart(binder, scope, 0));
    braid_series_column *columns = BRAID_ARENA_NEW(binder->scratch, braid_series_column, scope.count);
    BRAID_NEED(binder, columns);
    uint64_t hashes = 0;
    for (size_t i = 0; i < scope.count; i++) {
        const braid_attribute *column = &scope.items[i];
        if (!is_series(column))
            continue;
        columns[spec->column_count++] = (braid_series_column){{column->name, column->type}, i};
        hashes += braid_hash_bytes(column->facts.origin, column->name, strlen(column->name));
    }
    if (spec->column_count < fewest_series(spec))
        return braid_refuse(binder, node->position, "If a column names each row's series, give series, value and step.",
                            "with no series and value, each numeric column is a series, and the input of %s has %s",
                            signature_of(node)->function, spec->column_count ? "only one" : "none");
    spec->columns = columns;
    node->traits.lineage = braid_hash_word(node->traits.lineage, hashes);
    return BRAID_OK;
}

// ---- The node -------------------------------------------------------------------------------------------------------

// With a step it is a window like any other, and so can be grouped and joined by its end.
static braid_status make_columns(braid_binder *binder, braid_plan_node *node, const braid_series_spec *spec)
{
    static const braid_field of_pair[] = {{"a", BRAID_TYPE_TEXT}, {"b", BRAID_TYPE_TEXT}, {"r", BRAID_TYPE_DOUBLE}};
    static const braid_field of_summary[] = {{"series", BRAID_TYPE_TEXT},
                                             {"mean", BRAID_TYPE_DOUBLE},
                                             {"variance", BRAID_TYPE_DOUBLE},
                                             {"trend", BRAID_TYPE_DOUBLE}};
    const bool summarizes = spec->correlation.summarizes;
    const braid_field *fields = summarizes ? of_summary : of_pair;
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, summarizes ? BRAID_SUMMARY_WIDTH : (size_t)BRAID_PAIR_WIDTH,
                                 &node->scope));
    braid_attribute *columns = node->scope.items;
    columns[BRAID_PAIR_END] =
        braid_attribute_of("window_end", spec->step_us ? BRAID_TYPE_TIMESTAMP : BRAID_TYPE_BIGINT);
    columns[BRAID_PAIR_TIME] = braid_attribute_of("window_time", BRAID_TYPE_TIMESTAMP);
    for (size_t i = BRAID_PAIR_A; i < node->scope.count; i++)
        columns[i] = braid_attribute_of(fields[i - BRAID_PAIR_A].name, fields[i - BRAID_PAIR_A].type);
    columns[BRAID_PAIR_TIME].hidden = columns[BRAID_PAIR_TIME].facts.tie.tied = true;
    if (spec->step_us) {
        columns[BRAID_PAIR_END].facts.tie = (braid_time_tie){true, 1, 1};
        columns[BRAID_PAIR_END].facts.role = BRAID_ROLE_END;
        columns[BRAID_PAIR_TIME].facts.role = BRAID_ROLE_TIME;
    }
    return BRAID_OK;
}

static braid_status bind_series(braid_binder *binder, braid_plan_node *node)
{
    const size_t missing = find_missing(node);
    if (missing < ARGUMENTS)
        return braid_refuse(binder, node->position, signature_of(node)->usage, "%s needs the argument \"%s\"",
                            signature_of(node)->function, argument_names[missing]);
    braid_series_spec *spec = node->own = BRAID_ARENA_NEW(binder->scratch, braid_series_spec, 1);
    BRAID_NEED(binder, spec);
    BRAID_TRY(bind_window(binder, node, spec));
    BRAID_TRY(bind_threshold(binder, node, spec));
    BRAID_TRY(bind_step(binder, node, spec));
    BRAID_TRY((node->series ? bind_long : bind_wide)(binder, node, spec));
    node->traits.lineage = braid_series_hash(node->traits.lineage, spec);
    return make_columns(binder, node, spec);
}

static braid_status check_memory(const braid_compiler *compiler, const braid_plan_node *node,
                                 const braid_series_spec *spec)
{
    const size_t count = spec->series ? fewest_series(spec) : spec->column_count;
    const size_t needed = braid_correlation_bytes(&spec->correlation, count),
                 limit = compiler->site.memory->limit_bytes;
    if (!limit || needed <= limit)
        return BRAID_OK;
    braid_error *error = compiler->binder->builder.error;
    braid_error_set(error, BRAID_ERR_LIMIT, node->points->position,
                    "%zu series of %zu points need %zu MiB, which is past the memory limit of %zu MiB", count,
                    spec->correlation.points, ((needed - 1) >> 20) + 1, limit >> 20);
    braid_error_hint(error, "Raise --memory, or use fewer points with a longer step, or method => 'hierarchy', whose "
                            "state hardly grows with the window.");
    return BRAID_ERR_LIMIT;
}

// Make the spec's expressions and columns those of the wire, in the circuit's arena.
static braid_status emit_input(braid_compiler *compiler, const braid_plan_node *node, braid_series_spec *spec,
                               braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_wish below;
    BRAID_TRY(braid_wish_init(binder, node->input, &below));
    braid_wish_add_reads(&below, spec->series);
    braid_wish_add_reads(&below, spec->value);
    for (size_t i = 0; i < spec->column_count; i++)
        braid_wish_add(&below, spec->columns[i].at);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    BRAID_TRY(braid_substitute(binder, spec->series, flow->columns, &spec->series));
    BRAID_TRY(braid_substitute(binder, spec->value, flow->columns, &spec->value));
    braid_series_column *columns = BRAID_ARENA_NEW(compiler->site.arena, braid_series_column, spec->column_count);
    BRAID_NEED(binder, columns);
    for (size_t i = 0; i < spec->column_count; i++) {
        const braid_field field = spec->columns[i].field;
        columns[i] = (braid_series_column){{braid_binder_keep(binder, field.name), field.type},
                                           flow->columns[spec->columns[i].at]->index};
        BRAID_NEED(binder, columns[i].field.name);
    }
    spec->columns = columns;
    return BRAID_OK;
}

static void label(braid_compiler *compiler, const braid_plan_node *node, const braid_series_spec *spec)
{
    braid_label_text(compiler, node->class->name);
    braid_label_expr(compiler, " ", node->value);
    braid_label_expr(compiler, " for each ", node->series);
    if (!node->series)
        braid_buffer_print(&compiler->label, " %zu column%s", spec->column_count, spec->column_count == 1 ? "" : "s");
    braid_label_count(compiler, " over ", (int64_t)spec->correlation.points);
    braid_label_text(compiler, node->step ? " steps" : " rows");
    braid_label_interval(compiler, " of ", node->step ? spec->step_us : BRAID_ABSENT);
    braid_label_count(compiler, " every ", (int64_t)spec->correlation.every);
    braid_label_expr(compiler, " where abs(r) >= ", node->threshold);
}

static braid_status emit_series(braid_compiler *compiler, const braid_plan_node *node,
                                const braid_wish *wish BRAID_UNUSED, braid_plan_flow *flow)
{
    braid_series_spec spec = *(const braid_series_spec *)node->own;
    BRAID_TRY(check_memory(compiler, node, &spec));
    BRAID_TRY(emit_input(compiler, node, &spec, flow));
    braid_site site = compiler->site;
    site.lineage = node->traits.lineage;
    braid_operator *op;
    BRAID_TRY(braid_series_new(&site, &spec, &op));
    label(compiler, node, &spec);
    flow->grain_us = op->grain_us;
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    return braid_flow_place_all(compiler->binder, flow, node);
}

#define SERIES_PROPERTIES                                                                                      \
    BRAID_INPUT, BRAID_OPTIONAL("series", EXPRESSION, series, ), BRAID_OPTIONAL("value", EXPRESSION, value, ), \
        BRAID_OPTIONAL("step", EXPRESSION, step, ), BRAID_REQUIRED("points", EXPRESSION, points, ),            \
        BRAID_REQUIRED("every", EXPRESSION, every, ), BRAID_OPTIONAL("maxGap", EXPRESSION, max_gap, ),         \
        BRAID_OPTIONAL("method", CHOICE, method, .choices = &methods)

static const braid_property correlate_properties[] = {
    SERIES_PROPERTIES, BRAID_REQUIRED("threshold", EXPRESSION, threshold, ), {0}};
static const braid_property summarize_properties[] = {SERIES_PROPERTIES, {0}};

const braid_node_class braid_correlate_node = {"Correlate", correlate_properties, false, bind_series, emit_series};
const braid_node_class braid_summarize_node = {"Summarize", summarize_properties, false, bind_series, emit_series};
