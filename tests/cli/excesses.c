#include "excesses.h"

#define SCRIPT "braid run --memory 128M in"
#define READ(options) "braid run --memory 128M --strict -e \"CREATE STREAM s " options "; SELECT count(*) FROM s\""
#define REQUEST "braid sparql --data /dev/null in"
#define TURTLE "braid sparql --data in -e 'ASK {}'"
#define NESTING "limit of 200"

const excess excesses[] = {
    {"a statement", "printf \"SELECT '\"; bytes 20M; echo \"'\"", SCRIPT, "limit of 1 MiB", false},
    {"a statement of many words", "printf 'SELECT 1 IN (0'; copies 1000000 ,1; echo ')'", SCRIPT, "limit of 1 MiB",
     false},
    {"a SPARQL statement", "printf 'ASK { ?s ?p \"'; bytes 20M; echo '\" }'", REQUEST, "limit of 1048576", false},

    {"brackets in SQL", "printf 'SELECT '; copies 100000 '('; printf 1; copies 100000 ')'", SCRIPT, NESTING, false},
    {"subqueries", "copies 20000 'SELECT * FROM ('; printf 'SELECT 1'; copies 20000 ') a'", SCRIPT, NESTING, false},
    {"groups in SPARQL", "printf 'ASK '; copies 100000 '{'; copies 100000 '}'", REQUEST, NESTING, false},
    {"brackets in SPARQL", "printf 'ASK { FILTER '; copies 100000 '('; printf 1; copies 100000 ')'; echo '}'", REQUEST,
     NESTING, false},
    {"blank nodes in Turtle", "printf '<a:s> <a:p> '; copies 100000 '[ <a:p> '; printf 1; copies 100000 ']'; echo .",
     TURTLE, NESTING, false},
    {"lists in Turtle", "printf '<a:s> <a:p> '; copies 100000 '('; copies 100000 ')'; echo .", TURTLE, NESTING, false},
    {"arrays in JSON", "printf '{\"a\":'; copies 100000 '['; copies 100000 ']'; echo '}'",
     READ("(a JSON) WITH (path = 'in', format = 'json')"), NESTING, false},

    {"a row of CSV", "echo a; bytes 40M; echo", READ("(a TEXT) WITH (path = 'in', format = 'csv')"), "limit of 16 MiB",
     false},
    {"a quote that never closes", "printf 'a\\n\"'; yes | head -c 40M",
     READ("(a TEXT) WITH (path = 'in', format = 'csv')"), "limit of 16 MiB", false},
    {"a row of JSON", "printf '{\"a\":\"'; bytes 40M; echo '\"}'", READ("(a TEXT) WITH (path = 'in', format = 'json')"),
     "limit of 16 MiB", false},
    {"a computed value", "echo \"SELECT repeat('x', 4000000000)\"", SCRIPT " --strict", "limit of 16 MiB", false},

    {"declared columns", "printf 'CREATE STREAM s ('; numbered 50000 'c%g INT,'; echo 'c INT)'", SCRIPT,
     "limit of 8192", false},
    {"selected columns", "printf 'SELECT '; numbered 50000 '1 c%g,'; echo 1", SCRIPT, "limit of 8192", false},
    {"columns from stars",
     "printf 'CREATE STREAM s ('; numbered 8000 'c%g INT,'; printf 'c INT); SELECT '; copies 8000 '*,'; echo '* FROM "
     "s'",
     SCRIPT, "limit of 8192", false},
    {"columns of CSV", "numbered 500000 'c%g,'; echo c; copies 500000 1,; echo 1",
     READ("WITH (path = 'in', format = 'csv')"), "limit of 8192", false},
    {"members of JSON", "printf '{'; numbered 500000 '\"c%g\":1,'; echo '\"c\":1}'",
     READ("WITH (path = 'in', format = 'json')"), "limit of 8192", false},

    {"inputs of a join",
     "printf 'CREATE STREAM s (k INT); SELECT a.k FROM s [ROWS 1] a'; numbered 20000 ', s [ROWS 1] a%g'", SCRIPT,
     "limit of 32", false},

    {"memory", "echo k; seq 2000000",
     "braid run --memory 16M -e \"CREATE STREAM s (k BIGINT) WITH (path = 'in', format = 'csv');"
     "SELECT k, count(*) FROM s GROUP BY k\"",
     "memory limit of 16384 KiB", false},
    {"time for SPARQL", "numbered 1000 '<a:s> <a:p> %g . '",
     "braid sparql --data in -e 'SELECT (count(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }'", "limit of 10",
     true},
    {0},
};
