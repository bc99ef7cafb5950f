"""The console, as a user drives it. Chromium is slow to start, so the tests share one."""

import re
import unittest

from browser import Browser
from rig import Server, absent_broker, wait_for

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
ODD_NAME = '<i>odd</i> " } #'
SCRIPT = """CREATE STREAM readings (sensor TEXT, temp DOUBLE);
            CREATE QUERY hot AS SELECT sensor, temp FROM readings WHERE temp > 30;
            CREATE QUERY "<i>odd</i> "" } #" AS SELECT 1 / temp AS inverse FROM readings WHERE temp < 5"""


class Console(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def setUp(self) -> None:
        self.server = Server(SCRIPT)
        self.addCleanup(self.server.close)
        self.addCleanup(self.browser.leave)
        self.browser.sign_in(self.server)
        self.browser.see("#rows-note", "live")
        self.browser.see("#rejects-note", "live")

    def tearDown(self) -> None:
        urls = [event["request"]["url"] for event in self.browser.heard("Network.requestWillBeSent")]
        history = [entry["url"] for entry in self.browser.call("Page.getNavigationHistory")["entries"]]
        complaints = [event["entry"] for event in self.browser.heard("Log.entryAdded")]
        self.assertEqual([url for url in urls if not url.startswith((self.server.url, "data:"))], [])
        self.assertNotIn(self.server.token, " ".join(urls + history))
        self.assertEqual([entry for entry in complaints if entry["source"] == "security"], [])
        self.assertEqual(self.browser.heard("Runtime.exceptionThrown"), [])

    def apply(self, predicate: str) -> None:
        self.browser.type("#condition-0", predicate)
        self.browser.click(".condition button")

    def predicates(self) -> list[str]:
        return [row["p"] for row in self.server.sql("SPARQL { SELECT ?p { ?f braid:predicate ?p } ORDER BY ?f }")]

    def test_a_new_threshold_changes_the_rows(self) -> None:
        self.browser.see("#plan .box", "temp > 30")
        self.browser.see("#waiting", '"readings" has had no rows')
        self.server.sql("INSERT INTO readings VALUES ('a', 25), ('b', 35)")
        self.browser.see("#rows td", "b")
        wait_for(lambda: re.search(r"core \d", " ".join(self.browser.texts("#plan .box"))), "a core")
        self.apply("temp > 20")
        self.browser.see(".condition .notice", "Applied")
        self.browser.see("#plan .box", "temp > 20")
        self.server.sql("INSERT INTO readings VALUES ('c', 15), ('d', 25)")
        self.browser.see("#rows td", "d")
        self.assertEqual(self.browser.texts("#rows td"), ["d", "25", "b", "35"])
        self.browser.see_exactly("#plan .source code", ["readings"])
        wait_for(lambda: list(self.browser.each("#latency-chart polyline", "(e) => e.points.length > 0"))
                 == [True, True], "a plot")

        self.apply("tmp > 20")
        self.browser.see(".condition .refusal", 'no column "tmp"')
        self.assertEqual(self.predicates(), ["temp < 5", "temp > 20"])

    def test_text_stays_text(self) -> None:
        self.server.publish("readings", [{"sensor": MARKUP, "temp": 40}])
        self.server.sql("INSERT INTO readings VALUES ('zero', 0)")
        self.browser.see("#rows td", MARKUP)
        self.browser.see("#rejects td", "division by zero")
        self.browser.click("#catalog button", ODD_NAME)
        self.browser.see("#plan .box", "temp < 5")
        predicate = "sensor <> '\\u0022 \" } WHERE {} ; DROP ALL # <b>\\'"
        self.apply(predicate)
        self.browser.see(".condition .notice", "Applied")
        self.assertEqual(self.predicates(), [predicate, "temp > 30"])
        self.browser.see("#plan .box", "<b>")
        self.assertEqual(self.browser.texts("#subject-name"), [ODD_NAME])
        self.assertEqual(self.browser.evaluate("document.title"), "Braid")
        self.assertEqual(self.browser.evaluate("document.querySelectorAll('img, b, i').length"), 0)

    def test_the_editor_runs_sql_and_sparql(self) -> None:
        self.browser.click("#show-editor")
        self.browser.click("#run")
        self.browser.see("#results td", "example_hot")
        self.browser.type("#script", "SELECT 9007199254740993 AS n;\nSELECT tmp FROM readings")
        self.browser.click("#run")
        self.browser.see("#results td", "9007199254740993")
        self.browser.see_exactly(".refusal pre", ["line 2: SELECT tmp FROM readings\n" + " " * 15 + "^"])
        self.browser.type("#script", "SELECT sensor FROM hot")
        self.browser.click("#run")
        self.browser.see("#results th", "sensor")
        self.server.sql("INSERT INTO readings VALUES ('oven', 99)")
        self.browser.see("#results td", "oven")
        self.browser.click("#stop")
        wait_for(lambda: self.server.ask("POST", "/sql", "DROP QUERY hot").status == 200, "its readers to go")
        self.browser.each("#language", "(e) => { e.value = 'SPARQL'; e.dispatchEvent(new Event('change')); }")
        self.browser.click("#run")
        self.browser.see("#results td", "temp < 5")

    def test_a_look_starts_no_file(self) -> None:
        (self.server.folder / "old.csv").write_text("n\n7\n")
        self.server.sql("CREATE STREAM old WITH (path = 'old.csv')")
        self.browser.click("#catalog button", "old")
        self.browser.see("#rows-note", "would start")
        self.browser.click("#toggle-rows")
        self.browser.see("#rows td", "7")

    def test_a_look_connects_no_stream(self) -> None:
        address = self.enterContext(absent_broker())
        self.server.sql(f"CREATE STREAM far (n BIGINT) WITH (url = 'mqtt://{address}', topic = 'down')")
        self.browser.click("#catalog button", "far")
        self.browser.see("#rows-note", "would connect")
        self.browser.click("#catalog button", "hot")
        self.browser.see("#rows-note", "live")
        self.browser.click("#catalog button", "far")
        self.browser.see("#rows-note", "would connect")
        self.browser.see("#subject-state", "idle")
        self.assertEqual([row["state"] for row in self.server.sql("SHOW STREAMS") if row["name"] == "far"], ["idle"])
        self.browser.click("#toggle-rows")
        self.browser.see("#subject-state", "retrying")

    def test_a_sink_shows_what_waits_for_its_broker(self) -> None:
        address = self.enterContext(absent_broker())
        self.server.sql(f"""CREATE SINK uplink FROM hot WITH (url = 'mqtt://{address}', topic = 'up');
                            INSERT INTO readings VALUES ('a', 35), ('b', 25), ('c', 45)""")
        self.browser.click("#catalog button", "uplink")
        self.browser.see("#waiting", "refused")
        wait_for(lambda: self.browser.texts("#subject-figures div")[3:6] == ["Sent0", "Queued2", "Dropped0"],
                 "two queued rows")
        self.server.sql("DROP SINK uplink")

    def test_a_wrong_token_is_refused(self) -> None:
        self.browser.click("#sign-out")
        self.browser.type("#token", "0" * 64)
        self.browser.click("#sign-in button")
        self.browser.see("#sign-in .refusal", "wrong")
        self.assertEqual(self.browser.texts("#catalog"), [])


if __name__ == "__main__":
    unittest.main()
