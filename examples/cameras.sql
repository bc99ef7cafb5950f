-- Follow a walker past a row of cameras, always reading the nearest one.
--
--     braid run examples/cameras.sql

CREATE STREAM gps (ts TIMESTAMP, x DOUBLE, y DOUBLE);

-- The cameras are of different makes, so the picture is in a different column of each.
CREATE STREAM gate (ts TIMESTAMP, picture TEXT);
CREATE STREAM yard (ts TIMESTAMP, lux DOUBLE, image TEXT);
CREATE STREAM dock (ts TIMESTAMP, thumbnail TEXT, jpeg TEXT);

SPARQL {
  PREFIX ns: <http://example.org/ns#>
  INSERT DATA {
    stream:gate ns:locationX   0 ; ns:locationY 5 ; ns:video "picture" .
    stream:yard ns:locationX  50 ; ns:locationY 5 ; ns:video "image" .
    stream:dock ns:locationX 100 ; ns:locationY 5 ; ns:video "jpeg" .
  }
};

CREATE QUERY follow AS
SELECT ts, _source AS camera, ?video AS frame FROM ?camera
METADATA {
  PREFIX ns: <http://example.org/ns#>
  SELECT ?camera ?video WHERE {
    VALUES (?tx ?ty) { SELECT x, y FROM gps }
    ?camera ns:locationX ?x ; ns:locationY ?y ; ns:video ?video .
  } ORDER BY ((?x - ?tx) * (?x - ?tx) + (?y - ?ty) * (?y - ?ty)) LIMIT 1
};

SELECT * FROM follow;

-- Every camera films all the time. The walker starts at the gate ...
INSERT INTO gps  VALUES ('2024-06-01 12:00:00', 10, 0);
INSERT INTO gate VALUES ('2024-06-01 12:00:01', 'gate-1.jpg');
INSERT INTO yard VALUES ('2024-06-01 12:00:01', 410, 'yard-1.jpg');
INSERT INTO dock VALUES ('2024-06-01 12:00:01', 'dock-1-small.jpg', 'dock-1.jpg');

-- ... crosses the yard ...
INSERT INTO gps  VALUES ('2024-06-01 12:00:30', 45, 0);
INSERT INTO gate VALUES ('2024-06-01 12:00:31', 'gate-2.jpg');
INSERT INTO yard VALUES ('2024-06-01 12:00:31', 395, 'yard-2.jpg');
INSERT INTO dock VALUES ('2024-06-01 12:00:31', 'dock-2-small.jpg', 'dock-2.jpg');

-- ... and stops short of the dock.
INSERT INTO gps  VALUES ('2024-06-01 12:01:00', 80, 0);
INSERT INTO yard VALUES ('2024-06-01 12:01:01', 402, 'yard-3.jpg');
INSERT INTO dock VALUES ('2024-06-01 12:01:01', 'dock-3-small.jpg', 'dock-3.jpg');

-- A drone arrives overhead. The running query takes it up with no new position.
CREATE STREAM drone (ts TIMESTAMP, shot TEXT);
SPARQL {
  PREFIX ns: <http://example.org/ns#>
  INSERT DATA { stream:drone ns:locationX 80 ; ns:locationY 1 ; ns:video "shot" }
};
INSERT INTO dock  VALUES ('2024-06-01 12:01:31', 'dock-4-small.jpg', 'dock-4.jpg');
INSERT INTO drone VALUES ('2024-06-01 12:01:31', 'drone-4.jpg');
