"""What each route answers."""

import http.client
import json
import re
import unittest
from typing import Any
from urllib.parse import urlencode

from rig import Answer, Server, absent_broker, wait_for

SCRIPT = """CREATE STREAM readings (sensor TEXT, temp DOUBLE);
            CREATE QUERY hot AS SELECT sensor, temp FROM readings WHERE temp > 30;
            SPARQL { INSERT DATA { <urn:a> <urn:p> 0 . GRAPH <urn:one> { <urn:a> <urn:p> 1 }
                                   GRAPH <urn:two> { <urn:a> <urn:p> 2 } } }"""
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
NUMBERS = "SELECT ?n { <urn:a> <urn:p> ?n } ORDER BY ?n"

server: Server


def setUpModule() -> None:
    global server
    server = Server(SCRIPT)
    unittest.addModuleCleanup(server.close)


def next_line(response: http.client.HTTPResponse) -> Any:
    return json.loads(response.readline())


class Sql(unittest.TestCase):
    def test_each_result_has_its_columns_and_rows(self) -> None:
        answer = server.ask("POST", "/sql", "SELECT 9007199254740993 AS n, 'é\"' AS t; SELECT NULL::DOUBLE AS x")
        self.assertEqual((answer.status, answer.headers["Content-Type"]), (200, "application/x-ndjson"))
        self.assertEqual(answer.lines(), [
            {"result": 1, "columns": [{"name": "n", "type": "BIGINT"}, {"name": "t", "type": "TEXT"}], "live": False},
            {"result": 1, "row": {"n": 9007199254740993, "t": 'é"'}},
            {"result": 2, "columns": [{"name": "x", "type": "DOUBLE"}], "live": False},
            {"result": 2, "row": {"x": None}},
            {"done": True}])

    def test_a_refusal_has_its_place_and_follows_the_rows_before_it(self) -> None:
        answer = server.ask("POST", "/sql", "SELECT 1 AS n;\nSELECT tmp FROM readings")
        self.assertEqual((answer.status, answer.rows()), (400, [{"n": 1}]))
        self.assertEqual((answer.error()["line"], answer.error()["column"]), (2, 8))
        self.assertIn('"tmp"', answer.error()["message"])
        self.assertIn("temp", answer.error()["hint"])

    def test_a_notice_is_passed_on(self) -> None:
        query = "CREATE OR REPLACE QUERY totals AS SELECT %s(temp) FROM readings GROUP BY sensor EMIT CHANGES;"
        notices = server.ask("POST", "/sql", query % "sum" + query % "max" + "DROP QUERY totals").lines()
        self.assertRegex(notices[0]["notice"], "reset")

    def test_bytes_that_are_no_text_are_refused(self) -> None:
        for body in (b"SELECT '\xff'", b"SELECT 1\0; DROP QUERY hot"):
            self.assertEqual(server.ask("POST", "/sql", [body]).status, 400)

    def test_a_live_select_streams_until_the_client_leaves(self) -> None:
        server.sql("CREATE STREAM ticks (n BIGINT)")
        with server.open("POST", "/sql", "SELECT n * 2 AS m FROM ticks") as live:
            self.assertTrue(next_line(live)["live"])
            server.publish("ticks", ({"n": n} for n in range(3000)))
            self.assertEqual([next_line(live)["row"]["m"] for _ in range(3000)], list(range(0, 6000, 2)))
            self.assertIn("select", server.children())
        wait_for(lambda: "select" not in server.children(), "the SELECT's process to end")

    def test_a_live_select_ends_at_its_limit(self) -> None:
        with server.open("POST", "/sql", "SELECT sensor FROM readings LIMIT 1") as live:
            server.sql("INSERT INTO readings VALUES ('a', 1), ('b', 2)")
            self.assertEqual([json.loads(line) for line in live][1:],
                             [{"result": 1, "row": {"sensor": "a"}}, {"done": True}])


class Tail(unittest.TestCase):
    def test_it_counts_the_rows_that_it_passes_over(self) -> None:
        server.sql("CREATE STREAM flood (n BIGINT)")
        with server.open("GET", "/tail?" + urlencode({"name": "flood", "where": "n >= 1000"})) as tail:
            self.assertEqual(next_line(tail)["columns"], [{"name": "n", "type": "BIGINT"}])
            server.publish("flood", ({"n": n} for n in range(9000)))
            expected, missed = 1000, 0
            while expected < 9000:
                line = next_line(tail)
                self.assertEqual(line.get("row", {"n": expected}), {"n": expected})
                expected += line.get("missed", 1)
                missed += line.get("missed", 0)
        self.assertEqual(expected, 9000)
        self.assertGreater(missed, 0)

    def test_it_needs_a_name_that_exists(self) -> None:
        self.assertIn('"name"', server.ask("GET", "/tail").error()["message"])
        self.assertIn('"cold"', server.ask("GET", "/tail?name=cold").error()["message"])


def get_sparql(*parameters: tuple[str, str], accept: str = "") -> Answer:
    return server.ask("GET", "/sparql?" + urlencode(parameters), headers={"Accept": accept})


def post_sparql(kind: str, text: str, *parameters: tuple[str, str]) -> Answer:
    return server.ask("POST", "/sparql?" + urlencode(parameters), text,
                      {"Content-Type": f"application/sparql-{kind}; charset=UTF-8"})


def values(answer: Answer) -> list[str]:
    return [term["value"] for row in json.loads(answer.text)["results"]["bindings"] for term in row.values()]


class Sparql(unittest.TestCase):
    def test_a_query_comes_in_three_ways(self) -> None:
        text = "SELECT ('a+b & é=%' AS ?t) {}"
        for answer in (get_sparql(("query", text)), post_sparql("query", text),
                       server.ask("POST", "/sparql", urlencode({"query": text}), FORM)):
            self.assertEqual(answer.headers["Content-Type"], "application/sparql-results+json")
            self.assertEqual(values(answer), ["a+b & é=%"])

    def test_an_update_comes_only_by_post_and_as_an_update(self) -> None:
        insert = "INSERT DATA { <urn:b> <urn:q> %d }"
        self.assertEqual(post_sparql("update", insert % 1).status, 200)
        self.assertEqual(server.ask("POST", "/sparql", urlencode({"update": insert % 2}), FORM).status, 200)
        self.assertEqual(get_sparql(("update", insert % 3)).status, 405)
        self.assertEqual(get_sparql(("query", insert % 4)).status, 400)
        self.assertEqual(post_sparql("query", insert % 5).status, 400)
        self.assertEqual(post_sparql("update", NUMBERS).status, 400)
        self.assertEqual(values(post_sparql("query", "SELECT ?n { <urn:b> <urn:q> ?n } ORDER BY ?n")), ["1", "2"])

    def test_the_type_is_negotiated(self) -> None:
        triples = "CONSTRUCT WHERE { <urn:a> <urn:p> ?n }"
        for query, accept, chosen, part in (
                (NUMBERS, "text/csv", "text/csv", "n\n0\n"),
                (NUMBERS, "application/sparql-results+xml, */*;q=0.1", "application/sparql-results+json", "bindings"),
                (NUMBERS, "text/csv;q=0.5, TEXT/Turtle ; q=0.9", "text/turtle", "rs:ResultSet"),
                (NUMBERS, "text/*, text/csv;q=0, text/turtle;q=0", "text/plain", "n\n-\n0\n"),
                (triples, "*/*", "text/turtle", "<urn:p> 0 ."),
                (triples, "application/json", "application/json", '"subject"')):
            with self.subTest(accept):
                answer = get_sparql(("query", query), accept=accept)
                self.assertEqual(answer.headers.get_content_type(), chosen)
                self.assertIn(part, answer.text)
        self.assertEqual(get_sparql(("query", NUMBERS), accept="image/png").status, 406)

    def test_dataset_parameters_replace_from(self) -> None:
        one, two = ("default-graph-uri", "urn:one"), ("default-graph-uri", "urn:two")
        self.assertEqual(values(get_sparql(("query", NUMBERS))), ["0"])
        self.assertEqual(values(get_sparql(("query", NUMBERS), one, two)), ["1", "2"])
        self.assertEqual(values(post_sparql("query", "SELECT ?n FROM <urn:one> { ?s <urn:p> ?n }", two)), ["2"])
        graphs = "SELECT ?g { GRAPH ?g { ?s ?p ?o } }"
        self.assertEqual(values(post_sparql("query", graphs, ("named-graph-uri", "urn:two"))), ["urn:two"])
        self.assertEqual(post_sparql("query", NUMBERS, ("default-graph-uri", "urn:one\n+urn:two")).status, 400)

    def test_an_update_reads_the_dataset_that_it_is_given(self) -> None:
        copy, using = "INSERT { <urn:c> <urn:r> ?n } %s WHERE { <urn:a> <urn:p> ?n }", ("using-graph-uri", "urn:two")
        self.assertEqual(post_sparql("update", copy % "", using).status, 200)
        self.assertEqual(post_sparql("update", copy % "USING <urn:one>", using).status, 400)
        self.assertEqual(values(post_sparql("query", "SELECT ?n { <urn:c> <urn:r> ?n }")), ["2"])

    def test_bad_requests_are_named(self) -> None:
        self.assertEqual(get_sparql().status, 400)
        self.assertEqual(get_sparql(("query", NUMBERS), ("query", NUMBERS)).status, 400)
        self.assertEqual(server.ask("POST", "/sparql", NUMBERS, {"Content-Type": "text/plain"}).status, 415)
        self.assertEqual(server.ask("POST", "/sparql", "&=&query&%=%zz%0", FORM).status, 400)
        error = post_sparql("query", "SELECT *\n{ ?s nope:p ?o }").error()
        self.assertEqual((error["line"], error["column"]), (2, 6))
        rewrite = "DELETE { ?f braid:predicate ?p } INSERT { ?f braid:predicate 'tmp' } WHERE { ?f braid:predicate ?p }"
        self.assertIn('no column "tmp"', post_sparql("update", rewrite).error()["message"])


def read_metrics(text: str) -> dict[tuple[str, ...], float]:
    """Each sample by its name and its labels' values, from text that keeps strictly to the exposition format."""
    label = r'[a-z_]+="((?:[^"\\\n]|\\[\\"n])*)"'
    samples: dict[tuple[str, ...], float] = {}
    families = re.split(r"(?m)^# HELP (\w+) .+\n# TYPE \1 (counter|gauge)\n", text)
    assert not families[0] and text.endswith("\n") and len(set(families[1::3])) == len(families[1::3])
    for name, kind, lines in zip(families[1::3], families[2::3], families[3::3]):
        assert name.endswith("_total") == (kind == "counter"), name
        for line in lines.splitlines():
            assert re.fullmatch(rf"{name}\{{{label}(,{label})*\}} \S+", line), line
            key = (name, *(json.loads(f'"{value}"') for value in re.findall(label, line)))
            assert key not in samples, line
            samples[key] = float(line.split()[-1])
    return samples


class Figures(unittest.TestCase):
    def test_status_lists_the_operators_of_a_query(self) -> None:
        server.sql("""CREATE STREAM a (k BIGINT); CREATE STREAM b (k BIGINT);
                      CREATE QUERY pairs AS SELECT a.k + 1 AS k FROM a [ROWS 5] JOIN b [ROWS 5] ON a.k = b.k;
                      INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (2); SHOW QUERIES""")
        self.assertNotIn("operators", server.ask("GET", "/status").lines()[0])
        status = server.ask("GET", "/status?query=pairs").lines()[0]
        self.assertEqual(status["processes"][0]["pid"], server.process.pid)
        self.assertEqual([(each["inputs"], each["rows_in"], each["rows"]) for each in status["operators"]],
                         [(["a", "b"], 3, 1), ([0], 1, 1)])
        self.assertIsInstance(status["operators"][0]["core"], int)

    def test_metrics_keep_to_the_format_whatever_the_names(self) -> None:
        name = 'a"b\\c\n} é'
        quoted = '"' + name.replace('"', '""') + '"'
        server.sql(f"""CREATE STREAM odd (n BIGINT); CREATE QUERY {quoted} AS SELECT 6 / n AS m FROM odd;
                       INSERT INTO odd VALUES (1), (0), (2); SHOW QUERIES""")
        answer = server.ask("GET", "/metrics")
        samples = read_metrics(answer.text)
        self.assertIn("version=0.0.4", answer.headers["Content-Type"])
        self.assertEqual(samples["braid_source_rows_total", "odd"], 3)
        self.assertEqual(samples["braid_query_rows_total", name], 2)
        self.assertEqual(samples["braid_query_rejected_rows_total", name], 1)
        self.assertEqual(samples["braid_query_state", name, "running"], 1)

    def test_metrics_count_what_waits_for_a_broker(self) -> None:
        with absent_broker() as address:
            server.sql(f"""CREATE STREAM outgoing (n BIGINT);
                           CREATE SINK uplink FROM outgoing WITH (url = 'mqtt://{address}', topic = 'up');
                           INSERT INTO outgoing VALUES (1), (2), (3); SHOW SINKS""")
            wait_for(lambda: 'sink="uplink",state="retrying"' in server.ask("GET", "/metrics").text, "a first try")
            samples = read_metrics(server.ask("GET", "/metrics").text)
            server.sql("DROP SINK uplink")
        figures = ["rows_total", "queued_rows", "sent_rows_total", "refused_rows_total", "dropped_rows_total"]
        self.assertEqual([samples[f"braid_sink_{figure}", "uplink"] for figure in figures], [3, 3, 0, 0, 0])


if __name__ == "__main__":
    unittest.main()
