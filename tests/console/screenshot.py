"""Takes docs/console.png: `python3 tests/console/screenshot.py > docs/console.png`. It needs a minute."""

import contextlib
import json
import math
import random
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone

from browser import Browser
from rig import Server

SCRIPT = """
CREATE STREAM readings (ts TIMESTAMP, sensor TEXT, temp DOUBLE, WATERMARK FOR ts AS ts);
CREATE TABLE sites (sensor TEXT PRIMARY KEY, site TEXT);
INSERT INTO sites VALUES ('s0', 'kiln'), ('s1', 'dryer'), ('s2', 'boiler'), ('s3', 'press');
CREATE QUERY hot_sites AS
SELECT window_end, site, round(avg(temp), 1) AS mean
FROM TUMBLE(readings, ts, INTERVAL '1' SECOND) r JOIN sites s ON s.sensor = r.sensor
GROUP BY window_end, site HAVING avg(temp) > 30;
CREATE QUERY overheated AS
SELECT ts, site, temp FROM (SELECT * FROM readings WHERE temp > 35) r JOIN sites s ON s.sensor = r.sensor;
CREATE SINK alarms FROM overheated WITH (path = 'alarms.csv')"""


def make_rows(tick: int) -> str:
    now = datetime.now(timezone.utc)
    rows: list[dict[str, object]] = [
        {"ts": now.isoformat(), "sensor": f"s{n % 4}",
         "temp": round(random.gauss(31 + 3 * math.sin(tick / 50), 4), 1)}
        for n in range(120)]
    if tick % 130 == 7:
        rows.append({"ts": (now - timedelta(seconds=5)).isoformat(), "sensor": "s2", "temp": 20})
    return "".join(json.dumps(row) + "\n" for row in rows)


def main() -> None:
    with contextlib.closing(Server(SCRIPT)) as server, contextlib.closing(Browser(height=870)) as browser:
        browser.sign_in(server)
        browser.click("#catalog button", "overheated")
        with subprocess.Popen(server.command("publish", "readings"), stdin=subprocess.PIPE, text=True) as publisher:
            assert publisher.stdin
            for tick in range(600):
                print(make_rows(tick), end="", file=publisher.stdin, flush=True)
                time.sleep(0.1)
            sys.stdout.buffer.write(browser.screenshot())


if __name__ == "__main__":
    main()
