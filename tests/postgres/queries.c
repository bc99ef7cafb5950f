// Random queries. Those that add or compare doubles use the tame columns, so that no answer hangs on rounding.
#include "grammar.h"

/// PostgreSQL computes each row alone, so that one failure does not end the query.
#define EACH_ROW(expression, type)                                                                            \
    "{SELECT id, " expression " FROM a;SELECT * FROM each_row($$SELECT id, " expression "$$) AS (id BIGINT, " \
    "value " type ")}"

#define ENDS(input, starts) \
    "(SELECT *, window_start + $Size AS window_end FROM " input " input, " starts " window_start)"
/// The origin is before every row, and a whole number of each stride before 1970.
#define BIN(stride) "date_bin(" stride ", ts, '1960-01-01 00:00Z')"
#define TUMBLE(input) "{TUMBLE(" input ", ts, $Size);" ENDS(input, BIN("$Size")) "}"
#define HOP(input)                              \
    "{HOP(" input ", ts, $Slide, $Size);" ENDS( \
        input, "generate_series(" BIN("$Slide") ", ts - $Size + INTERVAL '1 microsecond', -$Slide)") "}"
#define SESSION(input, partition, key)                                                                         \
    "{SESSION(" input " " partition ", ts, $Size);"                                                            \
    "(SELECT *, min(ts) OVER whole AS window_start, max(ts) OVER whole + $Size AS window_end FROM "            \
    "(SELECT *, count(*) FILTER (WHERE starts) OVER (" partition " ORDER BY ts)"                               \
    " AS session FROM (SELECT *, ts - lag(ts) OVER (" partition " ORDER BY ts) >= $Size AS starts FROM " input \
    " input) marked) numbered WINDOW whole AS (PARTITION BY " key "session))}"

/// Braid keeps ties in order of arrival.
#define IN_ORDER "$partition ORDER BY ts{;, id}"
#define BY_TIME(direction) "(array_agg(v ORDER BY ts " direction ", id " direction ") FILTER (WHERE v IS NOT NULL))[1]"
#define WINDOW_COUNTS(input) "(SELECT window_end, k, count(*) AS total FROM " TUMBLE(input) " r GROUP BY window_end, k)"
#define AGE(input) "greatest(a.ts, b.ts, c.ts) - " input ".ts"

/// Of the rows of `input`, fewer than `$Count` came between its own and the other input's.
#define RECENT(input)                                                           \
    "(SELECT count(*) FROM places WHERE input = '" input "' AND place > " input \
    ".place AND place <= greatest(a.place, b.place)) < $Count"
#define PLACED(input) "(SELECT * FROM " input " JOIN places USING (id) WHERE input = '" input "') " input

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a long query is written in several pieces.
const rule query_rules[] = {
    RULE("expression_query", EACH_ROW("$Int", "BIGINT"), EACH_ROW("$Real", "float8"), EACH_ROW("$Text", "TEXT"),
         EACH_ROW("$Bool", "BOOLEAN"), EACH_ROW("$Time", "timestamptz"), EACH_ROW("$Span", "INTERVAL"),
         "{SELECT id FROM a WHERE $Bool;SELECT id FROM each_row($$SELECT id, $Bool$$) "
         "AS (id BIGINT, keep BOOLEAN) WHERE keep}",
         "SELECT k, count(*), max({$Int;value}) FROM {a;each_row($$SELECT k, $Int$$) AS (k TEXT, value BIGINT)} GROUP "
         "BY k",
         "SELECT id, lag({$Text;value}) OVER (ORDER BY ts{;, id}) FROM "
         "{a;each_row($$SELECT id, ts, $Text$$) AS (id BIGINT, ts timestamptz, value TEXT)}"),

    RULE("test", "p", "NOT p", "v > 10", "n <> 7", "k <> 'north'", "g IS NOT NULL", "(p OR v < 1)", "id % 3 = 0",
         "false"),
    RULE("where", "", "WHERE $test"),
    RULE("filter", "", "", "FILTER (WHERE $test)"),
    RULE("distinct", "", "", "DISTINCT"),
    RULE("any_column", "k", "g", "v", "i", "x", "s", "w", "d"),
    RULE("key", "k", "g", "p", "k, g", "s", "x", "i", "n % 3", "d, p"),
    RULE("extreme", "min", "max"),
    RULE("moment", "avg", "sum", "var_pop", "var_samp", "stddev_pop", "stddev_samp"),
    RULE("framed", "count(*) $filter", "count($any_column) $filter", "$extreme($any_column) $filter",
         "$moment(v) $filter", "sum(n * 1.5{;::float8})", "bool_and(p) $filter", "bool_or(v > 10)", "covar_pop(v, n)",
         "covar_samp(v, g) $filter", "sum(d)"),
    RULE("aggregate", "($framed)", "($framed)", "count(DISTINCT $any_column) $filter", "$moment($distinct v) $filter",
         "sum($distinct n) $filter{;::BIGINT}", "avg($distinct n) $filter{;::float8}", "corr(v, n)",
         "{median(v);percentile_cont(0.5) WITHIN GROUP (ORDER BY v)} $filter",
         "percentile_cont(0.$digit) WITHIN GROUP (ORDER BY n $direction) $filter"),
    RULE("aggregates", "count(*), $aggregate, $aggregate, $aggregate"),
    RULE("timed", "{first(v);" BY_TIME("ASC") "}", "{last(v);" BY_TIME("DESC") "}"),
    RULE("having", "", "", "HAVING count(*) > 1", "HAVING max(v) > 10 OR bool_and(p)"),
    RULE("input", "a", "a", "(SELECT * FROM a WHERE $test)", "(SELECT * FROM a UNION ALL SELECT * FROM b $where)",
         "(SELECT a.* FROM a $lookup sites ON a.k = sites.k)", "(SELECT a.* FROM a $join b ON $on_b WHERE a.id > 0)",
         "(SELECT b.* FROM a JOIN b ON $on_b)",
         "(SELECT $merge(a.ts, b.ts) AS ts, a.id, k, b.g, a.n, b.v, a.p, a.i, b.x, a.s, b.w, a.d FROM a $join b USING "
         "(k, ts))",
         "(SELECT $merge(a.ts, b.ts) AS ts, a.id, a.k, b.g, a.n, b.v, a.p, a.i, b.x, a.s, b.w, a.d FROM a $join b ON "
         "$on_b)"),
    RULE("merge", "coalesce", "greatest", "least"),
    RULE("group_query", "SELECT $Key, $aggregates FROM $input r $where GROUP BY $Key $having",
         "SELECT $aggregates, $timed FROM a $where $having", "SELECT k, $timed FROM a GROUP BY 1",
         "SELECT $Key, $framed {;OVER (PARTITION BY $Key ORDER BY id)} FROM a $where {GROUP BY $Key EMIT CHANGES;}",
         "SELECT DISTINCT $key FROM $input r $where",
         "WITH totals AS (SELECT k, g, count(v) AS total FROM a GROUP BY k, g) "
         "SELECT one.k, max(other.total) FROM totals one $join totals other ON one.g = other.total GROUP BY one.k"),

    RULE("size", "INTERVAL '1' SECOND", "INTERVAL '2.5 seconds'", "INTERVAL '4' SECOND", "INTERVAL '10' SECOND"),
    RULE("slide", "INTERVAL '1' SECOND", "INTERVAL '1.5 seconds'", "INTERVAL '5' SECOND"),
    RULE("windows", TUMBLE("$Input"), HOP("$Input"), SESSION("$Input", "PARTITION BY k", "k, "),
         SESSION("$Input", "", "")),
    RULE("plain_windows", TUMBLE("a"), HOP("a"), SESSION("a", "PARTITION BY k", "k, ")),
    RULE("window_query",
         "SELECT window_start, window_end, $Key, $aggregates FROM $windows r $where "
         "GROUP BY window_start, window_end, $Key $having",
         "SELECT window_end, k, $aggregates FROM $windows r GROUP BY window_end, k",
         "SELECT window_start, $aggregates FROM $windows r $where GROUP BY window_start",
         "SELECT window_end, k, $timed FROM $plain_windows r $where GROUP BY k, window_end",
         "SELECT id, window_start, window_end FROM $windows r $where",
         "SELECT {window_start, window_end;date_trunc('day', w), date_trunc('day', w) + INTERVAL '1' DAY}, $aggregates "
         "FROM {TUMBLE(;}(SELECT * FROM a WHERE w IS NOT NULL){, w, INTERVAL '1' DAY);} r GROUP BY 1, 2",
         "SELECT DISTINCT window_end, g FROM $windows r",
         "SELECT window_end, max(window_end - ts), count(*) FROM $windows r GROUP BY window_end",
         "SELECT window_end, site, avg(v) FROM $windows r $lookup sites USING (k) GROUP BY window_end, site",
         "SELECT * FROM (SELECT window_end, k, row_number() OVER (PARTITION BY window_end ORDER BY count(*) DESC, k) "
         "AS place FROM $windows r GROUP BY window_end, k) ranked WHERE place <= 2",
         "SELECT window_end, k, count(*) - lag(count(*)) OVER (PARTITION BY k ORDER BY window_end) FROM $windows r "
         "GROUP BY window_end, k",
         "WITH counts AS (SELECT $edge AS ts, count(*) AS n FROM $plain_windows r GROUP BY window_start, window_end) "
         "SELECT window_end, max(n), count(*) FROM " HOP("counts") " r GROUP BY window_end"),
    RULE("edge", "window_start", "window_end"),

    RULE("partition", "", "PARTITION BY k", "PARTITION BY g, p", "PARTITION BY x"),
    RULE("rows", "UNBOUNDED PRECEDING", "$digit PRECEDING", "BETWEEN 4 PRECEDING AND 2 PRECEDING", "CURRENT ROW",
         "BETWEEN 1 PRECEDING AND $digit FOLLOWING", "BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"),
    RULE("range", "", "RANGE $size PRECEDING", "RANGE CURRENT ROW",
         "RANGE BETWEEN $size PRECEDING AND $slide FOLLOWING",
         "RANGE BETWEEN INTERVAL '6' SECOND PRECEDING AND $slide PRECEDING"),
    RULE("over", "($framed OVER (" IN_ORDER " ROWS $rows))", "$framed OVER ($partition ORDER BY ts $range)",
         "$framed OVER ($partition)", "$framed OVER ($partition ORDER BY n $direction RANGE $digit PRECEDING)",
         "$framed OVER ($partition ORDER BY $any_column $direction $nulls)", "lag($any_column) OVER (" IN_ORDER ")",
         "lag(n, $digit, id) OVER (" IN_ORDER ")", "lead(s, $digit) OVER (" IN_ORDER ")",
         "row_number() OVER (" IN_ORDER ")", "rank() OVER ($partition ORDER BY ts)",
         "dense_rank() OVER ($partition ORDER BY $any_column $direction)",
         "{held($Test);ts - run_start($Test, ts)} OVER (" IN_ORDER ")"),
    RULE("over_query", "SELECT id, $over FROM a $where", "SELECT id, $over, $over FROM a $where",
         "SELECT id, $framed OVER ($partition ORDER BY ts $range) FROM $input r"),

    RULE("direction", "", "ASC", "DESC"),
    RULE("nulls", "", "NULLS FIRST", "NULLS LAST"),
    RULE("order", "$any_column $direction $nulls"),
    RULE("limit", "", "LIMIT $digit", "LIMIT 1$digit OFFSET $digit", "OFFSET 3$digit"),
    RULE("ordered_query", "SELECT id, s FROM a $where ORDER BY $order, $order, id $limit",
         "SELECT k, count(v) AS total FROM $input r GROUP BY k ORDER BY total $direction, 1 $nulls $limit",
         "SELECT id, x FROM a UNION ALL SELECT -id, n FROM b ORDER BY 2 $direction, id $limit",
         "SELECT window_end, k, count(*) FROM $windows r GROUP BY window_end, k "
         "ORDER BY window_end $direction, 3 DESC, k $limit"),

    RULE("join", "JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"),
    RULE("lookup", "JOIN", "LEFT JOIN"),
    RULE("join_key", "k", "k", "g", "x", "s"),
    RULE("near_b", "b.ts BETWEEN a.ts - $size AND a.ts + $slide", "b.ts > a.ts AND b.ts < a.ts + $size", "a.ts = b.ts",
         "a.ts - b.ts BETWEEN INTERVAL '1' SECOND AND $size", "b.ts >= a.ts", "true"),
    RULE("near_c", "c.ts BETWEEN $either.ts - $slide AND $either.ts + $size", "c.ts = $either.ts + $slide", "true"),
    RULE("either", "a", "b"),
    RULE("residue", "", "", "AND a.v < b.v", "AND a.p", "AND b.n <> 7", "AND (a.p OR b.p)", "AND a.n = b.v * 0"),
    RULE("on_b", "a.$Join_key = b.$Join_key AND $near_b $residue"),
    RULE("on_c", "c.k = $either.k AND $near_c"),
    RULE("join_where", "", "", "WHERE b.id IS NULL", "WHERE a.v > 1", "WHERE a.g = b.g", "WHERE coalesce(a.p, b.p)"),
    RULE(
        "join_query", "SELECT a.id, b.id, b.s FROM a $join b ON $on_b $join_where",
        "SELECT a.id, b.id FROM a $lookup b ON $near_b $residue $join_where",
        "SELECT a.id, b.id FROM a $join a b ON $on_b",
        "SELECT a.id, b.id, c.id FROM a $join b ON $on_b $join c ON $on_c $join_where",
        "SELECT a.id, b.id, c.id FROM a, b, c WHERE $on_b AND $on_c",
        "SELECT k, g, a.id, b.id, site FROM a $join b USING (k, g) $join sites USING (k, g)",
        "SELECT a.id, site FROM a $join sites ON a.k = sites.k AND a.g $inequality sites.g",
        "SELECT a.id, site FROM sites $join a ON a.g = sites.g",
        "SELECT a.id, b.id, site FROM a $join b ON $on_b $lookup sites ON sites.k = $either.k $join_where",
        "SELECT a.id, b.id, site FROM a $lookup sites ON sites.k = a.k $join b ON b.g = sites.g AND $near_b",
        "SELECT a.id, b.id, site FROM a CROSS JOIN b JOIN sites ON sites.k = $either.k WHERE $on_b",
        "SELECT a.id, b.id, c.id FROM a {[RANGE $Size];} JOIN b {[RANGE $Slide];} ON a.k = b.k $residue "
        "$between JOIN c {[RANGE $Size];} ON c.g = $either.g "
        "{;AND " AGE("a") " <= $Size AND " AGE("b") " <= $Slide AND " AGE("c") " <= $Size}",
        "SELECT a.id, b.id, c.id, site FROM a {[RANGE $Size];} JOIN b {[RANGE $Size];} ON a.k = b.k "
        "$lookup sites ON sites.k = a.k JOIN c {[RANGE $Size];} ON c.p = a.p AND c.g = sites.g AND c.v > 0 "
        "{;AND greatest(a.ts, b.ts, c.ts) - least(a.ts, b.ts, c.ts) <= $Size}",
        "{;WITH places AS MATERIALIZED (TABLE arrivals)} SELECT a.id, b.id FROM {a [ROWS $Count];" PLACED(
            "a") "} JOIN {b [ROWS $Count];" PLACED("b") "} ON a.k = b.k $residue {;AND " RECENT("a") " AND " RECENT("b") "}",
        "SELECT id, e::TEXT FROM a $lookup {UNNEST;json_array_elements}(CASE g WHEN 0 THEN '[]'::JSON "
        "WHEN 1 THEN json_build_array(n, id) END) AS e ON true",
        "SELECT window_end, count(a.id), count(b.id) FROM " TUMBLE("a") " a $join " TUMBLE(
            "b") " b "
                 "USING (window_end, k) GROUP BY window_end",
        "SELECT a.window_start, b.window_start, a.id, b.id FROM " HOP("a") " a $join " HOP(
            "b") " b "
                 "ON a.window_start = b.window_start AND a.k = b.k",
        "SELECT * FROM " WINDOW_COUNTS("a") " a $join " WINDOW_COUNTS("b") " b USING (window_end, k)"),
    RULE("count", "1", "2", "10"),
    RULE("between", "", "$lookup sites ON sites.k = $either.k", "LEFT JOIN sites ON sites.g = a.g"),
    RULE("inequality", "<", ">=", "<>"),
    {0},
};
// NOLINTEND(bugprone-suspicious-missing-comma)
