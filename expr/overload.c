#include "overload.h"

#include <stdio.h>

// What it costs to pass an argument. An untyped one leans to the type of its neighbour, then to TEXT, then to DOUBLE,
// as in PostgreSQL. A candidate that costs NEEDS_CAST or more does not fit.
enum {
    EXACT,
    LIKE_NEIGHBOUR,
    UNTYPED_AS_TEXT,
    UNTYPED_AS_DOUBLE,
    UNTYPED_AS_OTHER,
    WIDENED = 8,
    GENERIC = 16,
    NEEDS_CAST = 1 << 24,
    NO_CAST = 1 << 25,
    HOPELESS = 1 << 30,
};

typedef struct braid_mismatch {
    braid_nearest nearest;
    char forms[400]; ///< The signatures of the name that was called.
} braid_mismatch;

braid_signature braid_signature_of(const char *name, const braid_type *parameters)
{
    size_t count = 0;
    while (count < MOST_PARAMETERS && parameters[count])
        count++;
    return (braid_signature){name, parameters, .count = count};
}

static braid_type parameter_at(const braid_signature *signature, size_t i)
{
    return signature->parameters[BRAID_MIN(i, signature->count - 1)];
}

static bool is_operator(const char *name)
{
    return name[0] && strchr("=<>!+-*/%^|&#~", name[0]);
}

static unsigned cost_of_argument(const braid_overloads *choice, size_t i, braid_type type)
{
    const braid_expr *argument = choice->arguments[i], *neighbour = choice->arguments[choice->count - 1 - i];
    if (type > GEOMETRY)
        return GENERIC;
    if (braid_expr_is_untyped(argument)) {
        if (!braid_expr_is_untyped(neighbour) && neighbour->type == type)
            return LIKE_NEIGHBOUR;
        return type == TEXT ? UNTYPED_AS_TEXT : type == DOUBLE ? UNTYPED_AS_DOUBLE : UNTYPED_AS_OTHER;
    }
    if (argument->type == type)
        return EXACT;
    if (argument->type == BIGINT && type == DOUBLE)
        return WIDENED;
    // The rest only steers the hint. The first argument is likelier right than a later one, a number left in TEXT or
    // JSON is the likeliest slip, and DOUBLE holds any number.
    if (!braid_cast_exists(argument->type, type))
        return i ? NO_CAST : NO_CAST + GENERIC;
    return NEEDS_CAST + (braid_type_has_bytes(argument->type) ? 0U : 2U * GENERIC) +
           (type == DOUBLE ? 0U : 1U * GENERIC);
}

static unsigned cost_of(const braid_overloads *choice, const braid_signature *signature)
{
    if (choice->count + signature->optional < signature->count ||
        (choice->count > signature->count && !signature->repeats))
        return HOPELESS;
    unsigned cost = 0;
    for (size_t i = 0; i < choice->count && cost < HOPELESS; i++)
        cost += cost_of_argument(choice, i, parameter_at(signature, i));
    return cost;
}

static void append(char *text, size_t size, const char *more)
{
    const size_t length = strlen(text);
    (void)snprintf(text + length, size - length, "%s", more);
}

static void describe(braid_mismatch *mismatch, const braid_signature *signature)
{
    char *forms = mismatch->forms;
    append(forms, sizeof mismatch->forms, forms[0] ? " or (" : "(");
    for (size_t i = 0; i < signature->count; i++) {
        const braid_type type = signature->parameters[i];
        const bool optional = i + signature->optional >= signature->count;
        append(forms, sizeof mismatch->forms, i ? ", " : "");
        append(forms, sizeof mismatch->forms, optional ? "[" : "");
        append(forms, sizeof mismatch->forms, type > GEOMETRY ? "any" : braid_type_name(type));
        append(forms, sizeof mismatch->forms, optional ? "]" : "");
    }
    append(forms, sizeof mismatch->forms, signature->repeats ? ", ...)" : ")");
}

void braid_overloads_offer(braid_overloads *choice, braid_signature signature, const void *candidate)
{
    if (choice->mismatch && !is_operator(signature.name))
        braid_nearest_offer(&choice->mismatch->nearest, signature.name);
    if (!braid_name_equal(choice->name, signature.name))
        return;
    if (choice->mismatch)
        describe(choice->mismatch, &signature);
    const unsigned cost = cost_of(choice, &signature);
    if (!choice->best || cost < choice->cost) {
        choice->best = candidate;
        choice->signature = signature;
        choice->cost = cost;
    }
}

/// What Braid has in place of a function of Flink, eKuiper or another database. NULL if that is not known.
static const char *counterpart_of(const char *name)
{
    static const struct {
        const char *names[5], *ours;
    } counterparts[] = {
        {{"first_value", "earliest"}, "first(x)"},
        {{"last_value", "latest"}, "last(x)"},
        {{"ifnull", "nvl"}, "coalesce(x, y)"},
        {{"if", "iif"}, "CASE WHEN condition THEN x ELSE y END"},
        {{"date_format", "format_time", "strftime"}, "to_char(ts, 'YYYY-MM-DD')"},
        {{"from_unixtime", "from_unix_time", "to_timestamp_ltz"}, "to_timestamp(seconds)"},
        {{"unix_timestamp", "epoch"}, "extract(epoch FROM ts)"},
        {{"year", "month", "day", "hour", "minute"}, "extract(hour FROM ts), with the field that you need"},
        {{"time_bucket"}, "date_bin('5 minutes', ts), or FROM TUMBLE(stream, ts, INTERVAL '5' MINUTE)"},
        {{"json_value", "json_extract", "json_path_query"}, "json -> 'name' ->> 'name'"},
        {{"age"}, "a - b, which is an INTERVAL"},
        {{"make_interval"}, "n * INTERVAL '1' SECOND, with the unit that you need"},
        {{"regexp_match", "regexp_matches", "regexp_extract"}, "substring(text FROM 'pattern with a (group)')"},
        {{"json_extract_path", "json_extract_path_text"}, "json #> '{a,b}', or #>> for TEXT"},
        {{"json_array_elements", "jsonb_array_elements"}, "CROSS JOIN UNNEST(array) AS x in FROM"},
        {{"proctime"}, "the column _time"},
        {{"had_changed"}, "x IS DISTINCT FROM lag(x) OVER (PARTITION BY key ORDER BY ts)"},
    };
    for (size_t i = 0; i < BRAID_COUNT(counterparts); i++)
        for (size_t j = 0; j < BRAID_COUNT(counterparts[i].names) && counterparts[i].names[j]; j++)
            if (braid_name_equal(counterparts[i].names[j], name))
                return counterparts[i].ours;
    return NULL;
}

static void refuse_name(const braid_overloads *choice, braid_error *error)
{
    (void)braid_fail(error, BRAID_ERR_NOT_FOUND, "there is no %s \"%s\"",
                     is_operator(choice->name) ? "operator" : "function", choice->name);
    const char *counterpart = counterpart_of(choice->name);
    if (counterpart)
        braid_error_hint(error, "Write %s.", counterpart);
    else if (choice->mismatch->nearest.best && !is_operator(choice->name))
        braid_error_hint(error, "Try the function \"%s\".", choice->mismatch->nearest.best);
}

// Name the first argument that keeps the nearest candidate from fitting.
static void hint_cast(const braid_overloads *choice, braid_error *error)
{
    for (size_t i = 0; i < choice->count; i++) {
        const braid_type from = choice->arguments[i]->type, to = parameter_at(&choice->signature, i);
        if (cost_of_argument(choice, i, to) < NEEDS_CAST)
            continue;
        if (!braid_cast_exists(from, to))
            braid_cast_hint(error, from, to);
        else if (is_operator(choice->name))
            braid_error_hint(error, "Add CAST(... AS %s) around the %s.", braid_type_name(to), braid_type_name(from));
        else
            braid_error_hint(error, "Add CAST(... AS %s) around argument %zu; %s takes %s.", braid_type_name(to), i + 1,
                             choice->signature.name, choice->mismatch->forms);
        return;
    }
}

static void refuse_types(const braid_overloads *choice, braid_error *error)
{
    const char *name = choice->signature.name;
    char types[200] = "";
    for (size_t i = 0; i < choice->count; i++) {
        append(types, sizeof types, !i ? "" : is_operator(name) ? " and " : ", ");
        append(types, sizeof types, braid_type_name(choice->arguments[i]->type));
    }
    if (is_operator(name))
        (void)braid_fail(error, BRAID_ERR_INVALID, "operator %s does not take %s", name, types);
    else
        (void)braid_fail(error, BRAID_ERR_INVALID, "function %s does not take (%s)", name, types);
    braid_error_hint(error, "It takes %s.", choice->mismatch->forms);
    if (choice->cost < HOPELESS)
        hint_cast(choice, error);
}

static void refuse(braid_overloads choice, const braid_builder *builder, braid_offerer *offer)
{
    braid_mismatch mismatch = {.nearest.wanted = choice.name};
    choice.mismatch = &mismatch;
    offer(&choice, builder);
    if (choice.best) {
        refuse_types(&choice, builder->error);
    } else {
        braid_aggregates_offer(&choice, builder);
        refuse_name(&choice, builder->error);
    }
}

const braid_expr **braid_overloads_choose(braid_overloads *choice, const braid_builder *builder, braid_offerer *offer)
{
    const braid_expr **arguments = braid_build_list(builder, choice->arguments, choice->count);
    if (!arguments)
        return NULL;
    offer(choice, builder);
    choice->is_unknown = !choice->best;
    if (choice->is_unknown || choice->cost >= NEEDS_CAST) {
        refuse(*choice, builder, offer);
        return NULL;
    }
    for (size_t i = 0; i < choice->count; i++) {
        const braid_type type = parameter_at(&choice->signature, i);
        if (type == COMMON)
            return braid_build_unify(builder, arguments, choice->count, choice->signature.name) ? arguments : NULL;
        arguments[i] = type == ANY ? braid_build_settled(builder, arguments[i])
                                   : braid_build_cast(builder, arguments[i], type == SPELLED ? TEXT : type);
        if (!arguments[i])
            return NULL;
    }
    return arguments;
}
