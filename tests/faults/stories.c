#include "stories.h"

#include <zlib.h>

#define STREAM(name, file, columns) \
    "CREATE STREAM " name " (ts TIMESTAMP, " columns ", WATERMARK FOR ts AS ts) WITH (path = '" file "', speed = 1);"
#define A STREAM("a", "a.csv", "k TEXT, v DOUBLE")
#define B STREAM("b", "b.json", "k TEXT, list JSON")
#define GPS STREAM("gps", "gps.csv", "lon DOUBLE, lat DOUBLE")
#define SINK(name) "CREATE SINK " name "_out FROM " name " WITH (path = 'out/" name ".csv');"
#define QUERY(name, select) "CREATE QUERY " name " AS " select ";" SINK(name)
#define SECONDS(count) "INTERVAL '" #count "' SECOND"
#define TUMBLE "TUMBLE(a, ts, " SECONDS(20) ")"
#define NEAR "ST_DWithin(r.geom, ST_Point(gps.lon, gps.lat), 500)"
#define SERIES "(a, series => k, value => v, step => " SECONDS(10) ", points => 4, every => 2"
#define SAMPLES BRAID_SOURCE_DIR "/tests/samples/"
#define NS "PREFIX : <urn:x:> "

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long statements are written in pieces.
// clang-format off
static const char *const durable_steps[] = {
    "CREATE STREAM IF NOT EXISTS s (ts TIMESTAMP, n BIGINT, WATERMARK FOR ts AS ts) WITH (durable = true)",
    "CREATE TABLE IF NOT EXISTS t (n BIGINT PRIMARY KEY, name TEXT)",
    "INSERT INTO t VALUES (1, 'one'), (3, 'three'), (4, 'four')",
    // A row that was not acknowledged is sent again, and may have arrived.
    "CREATE QUERY IF NOT EXISTS fresh AS SELECT * FROM "
    "(SELECT n, lag(n) OVER (ORDER BY ts) AS before FROM s) WHERE n IS DISTINCT FROM before",
    "CREATE QUERY IF NOT EXISTS q AS SELECT f.n, before, name FROM fresh f LEFT JOIN t ON t.n = f.n WHERE f.n < 99",
    "CREATE SINK IF NOT EXISTS o FROM q WITH (path = 'out/q.json')",
    "push 1", "INSERT INTO s VALUES (to_timestamp(2), 2)", "CHECKPOINT", "push 3", "kill",
    "DELETE FROM t WHERE n = 4", "push 4",
    "SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate 'f.n <> 5' } "
    "WHERE { ?f a braid:Filter ; braid:query query:q ; braid:predicate ?old } }",
    "push 5", "stop", "push 6", "PAUSE QUERY q", "push 7", "kill", "RESUME QUERY q", "push 8",
    "DROP SINK IF EXISTS o", "DROP QUERY IF EXISTS q", "push 9", "stop", NULL};

const story stories[] = {
    {"rows", true, .script = A B
     QUERY("picked", "SELECT upper(k) || '!' AS k, x, list ->> 0 AS head FROM b CROSS JOIN UNNEST(list) AS x WHERE k ~ '^[pq]'")
     QUERY("both", "SELECT DISTINCT k FROM (SELECT k FROM a UNION ALL SELECT k FROM b)")
     QUERY("top", "SELECT k, v FROM a ORDER BY v DESC, k LIMIT 3")
     QUERY("few", "SELECT v FROM a LIMIT 13")
     QUERY("bad", "SELECT source, line, reason FROM braid_rejects")},
    {"windows", true, .script = A
     QUERY("tumbled", "SELECT window_end, k, avg(v), median(v), count(DISTINCT v), max(k), first(k) FROM " TUMBLE " GROUP BY window_end, k")
     QUERY("hopped", "SELECT window_end, sum(v), stddev_pop(v) FROM HOP(a, ts, " SECONDS(10) ", " SECONDS(30) ") GROUP BY window_end")
     QUERY("sessions", "SELECT k, window_start, count(*) FROM SESSION(a PARTITION BY k, ts, " SECONDS(12) ") GROUP BY k, window_start, window_end")
     QUERY("carried", "SELECT window_end, sum(v) FROM (SELECT * FROM HOP((SELECT v FROM a), ts, " SECONDS(10) ", " SECONDS(30) ") "
           "WHERE ts > window_start) GROUP BY window_end")
     QUERY("lasting", "SELECT k, sum(v) FROM SESSION(a PARTITION BY k, ts, " SECONDS(12) ") "
           "WHERE window_end - window_start >= " SECONDS(12) " GROUP BY k, window_end")
     QUERY("assigned", "SELECT window_start, v FROM " TUMBLE)
     QUERY("totals", "SELECT k, sum(v) FROM a GROUP BY k HAVING sum(v) < 20 EMIT CHANGES")},
    {"over", true, .script = A
     QUERY("framed", "SELECT lag(k) OVER (PARTITION BY k ORDER BY ts), held(v > 2) OVER (PARTITION BY k ORDER BY ts), "
           "max(v) OVER (ORDER BY ts RANGE BETWEEN " SECONDS(20) " PRECEDING AND CURRENT ROW) FROM a")
     QUERY("ranked", "SELECT * FROM (SELECT window_end, k, row_number() OVER (PARTITION BY window_end ORDER BY n DESC) AS place "
           "FROM (SELECT window_end, k, sum(v) AS n FROM " TUMBLE " GROUP BY window_end, k)) WHERE place = 1")},
    {"joins", true, .script = A B
     QUERY("outer_join", "SELECT a.v, b.list FROM a FULL JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + " SECONDS(5))
     QUERY("ranges", "SELECT x.v, y.v AS w, b.k FROM a [RANGE 15 SECONDS] x JOIN b [RANGE 15 SECONDS] ON x.k = b.k "
           "JOIN a [RANGE 5 SECONDS] y ON y.v > x.v")
     "SET join_strategy = 'trees';"
     QUERY("counted", "SELECT x.v, y.v AS w, b.k FROM a [ROWS 2] x JOIN b [PARTITION BY k ROWS 1] ON x.k = b.k "
           "JOIN a [ROWS 2] y ON y.v = x.v")
     QUERY("retimed", "SELECT lag(a.v) OVER (ORDER BY a.ts) FROM a JOIN b ON b.ts BETWEEN a.ts AND a.ts + " SECONDS(5))},
    {"tables", true, .script = A B
     "CREATE TABLE sites (k TEXT PRIMARY KEY, site TEXT) WITH (path = 'sites.csv');"
     "INSERT INTO sites VALUES ('r', 'roof'), ('z', 'gone'); DELETE FROM sites WHERE k = 'z';"
     "CREATE TABLE latest (k TEXT PRIMARY KEY, v DOUBLE) FROM a;"
     QUERY("looked", "SELECT site, v FROM b JOIN sites s ON s.k = b.k LEFT JOIN latest l ON l.k = b.k")
     QUERY("whole", "SELECT count(*) FROM sites")},
    {"maps", true, .script = GPS
     "CREATE MAP m WITH (path = '" SAMPLES "map-1.map', refill = 'inline');"
     QUERY("around", "SELECT * FROM MAP_AROUND(m, gps, lon, lat, mesh => 100, span => 3)")
     QUERY("matched", "SELECT r.id, ST_AsGeoJSON(r.geom) FROM gps LEFT NEAREST JOIN around r ON " NEAR)
     QUERY("listed", "SELECT id, kind FROM m")},
    {"extracts", false, .script = GPS
     "CREATE MAP xml WITH (path = '" SAMPLES "map.osm', refill = 'inline');"
     "CREATE MAP pbf WITH (path = '" SAMPLES "map.osm.pbf', refill = 'inline');"
     QUERY("nearest", "SELECT r.id FROM gps NEAREST JOIN xml r ON " NEAR)
     QUERY("listed", "SELECT id, tags FROM pbf")},
    {"series", true, .script = A
     QUERY("exact", "SELECT * FROM CORRELATE" SERIES ", threshold => 0.1)")
     QUERY("dft", "SELECT * FROM CORRELATE" SERIES ", threshold => 0.1, method => 'dft')")
     QUERY("hierarchy", "SELECT * FROM CORRELATE" SERIES ", threshold => 0.1, method => 'hierarchy')")
     QUERY("summary", "SELECT * FROM SUMMARIZE" SERIES ")")},
    {"graph", true, .script = A GPS STREAM("c", "a.csv", "k TEXT")
     "SPARQL { LOAD <places.ttl> };"
     QUERY("chosen", "SELECT _source, ?name AS name FROM ?stream METADATA { " NS "SELECT ?stream ?name { "
           "VALUES (?at) { SELECT lon FROM gps } ?stream :lon ?lon ; :name ?name } ORDER BY (abs(?lon - ?at)) LIMIT 1 }")
     QUERY("warm", "SELECT v FROM a WHERE v > 2")
     "SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate 'v > 4' } "
     "WHERE { ?f a braid:Filter ; braid:query query:warm ; braid:predicate ?old } }"},
    {"formats", true, .script =
     "SET timezone = 'Europe/Berlin';"
     "CREATE STREAM packed WITH (path = 'local.csv.gz', speed = 1);" SINK("packed")
     "CREATE STREAM fixes WITH (path = 'fixes.nmea');" SINK("fixes")
     "CREATE STREAM lines (line TEXT) WITH (path = 'sites.csv', format = 'raw');" SINK("lines")
     QUERY("inferred", "SELECT * FROM 'b.json'")},
    {"changes", false, .revives = true, .script =
     "CREATE STREAM s (ts TIMESTAMP, k TEXT, v BIGINT, WATERMARK FOR ts AS ts);"
     QUERY("pairs", "SELECT x.v, y.k FROM s [ROWS 2] x JOIN s [ROWS 2] y ON x.k = y.k")
     QUERY("sums", "SELECT k, sum(v) AS total FROM TUMBLE(s, ts, " SECONDS(20) ") GROUP BY window_end, k")
     "INSERT INTO s VALUES (to_timestamp(1), 'p', 1), (to_timestamp(2), 'q', 2);"
     "CREATE OR REPLACE QUERY pairs AS SELECT x.v, y.k, y.v AS w FROM s [ROWS 2] x JOIN s [ROWS 2] y ON x.k = y.k;"
     "CREATE OR REPLACE QUERY sums AS SELECT k, sum(v) AS total FROM TUMBLE(s, ts, " SECONDS(20) ") WHERE v < 9 GROUP BY window_end, k;"
     "INSERT INTO s VALUES (to_timestamp(3), 'p', 4), (to_timestamp(30), 'q', 8); DROP SINK pairs_out; DROP QUERY pairs"},
    {"answers", false, .script =
     "CREATE STREAM s (k TEXT); CREATE QUERY q AS SELECT k FROM s WHERE k LIKE 'p%'; DESCRIBE q; EXPLAIN q; SHOW STREAMS;"
     "SPARQL { SELECT ?type (count(*) AS ?n) { ?s a ?type FILTER regex(str(?s), 'q') } GROUP BY ?type ORDER BY ?type };"
     "SPARQL { CONSTRUCT { ?s braid:name ?name } { ?s braid:root/braid:input* [] ; braid:name ?name } };"
     "SELECT * FROM 'sites.csv'"},
    {"durable", true, .steps = durable_steps},
};
// clang-format on
// NOLINTEND(bugprone-suspicious-missing-comma)

const size_t story_count = BRAID_COUNT(stories);

static void write_text(const char *name, const char *text)
{
    scratch_file(name, text, strlen(text));
}

void write_story_files(void)
{
    write_text("a.csv", "ts,k,v\n0,p,1\n1,q,2\n10,p,3\n11,q,5\n12,q,x\n20,p,2\n21,q,1\n5,p,9\n30,p,6\n31,q,7\n"
                        "40,p,4\n41,q,3\n50,p,5\n51,q,8\n70,p,1\n");
    write_text("b.json", "{\"ts\":2,\"k\":\"p\",\"list\":[1,2]}\n{\"ts\":29,\"k\":\"q\",\"list\":[\"\\u00e9\"]}\n"
                         "{\"ts\":42,\"k\":\"r\",\"list\":[]}\n{\"ts\":53,\"k\":\"q\",\"list\":[3]}\n");
    write_text("gps.csv", "ts,lon,lat\n0,0,51.5\n25,0.002,51.5\n40,0.01,51.51\n60,0,51.5\n");
    write_text("sites.csv", "k;site\np;porch\nq;quay\n");
    write_text("places.ttl", "@prefix : <urn:x:> .\n<urn:braid:stream:a> :lon 0 ; :name 'k' .\n"
                             "<urn:braid:stream:c> :lon 0.01 ; :name 'k' .\n");
    write_text("fixes.nmea", "$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*6A\n");
    gzFile packed = must(gzopen(scratch_path("local.csv.gz"), "wb"));
    gzputs(packed, "Zeit;Wert\n31.12.2023 23:45:00;1,5\n31.12.2023 23:45:40;2,25\n31.12.2023 23:46:10;3\n");
    assert_int_equal(gzclose(packed), Z_OK);
}
