-- The tables of SQLite's format 4, whose migration explains them.
DROP TABLE snapshots, timeline, curves;

CREATE TABLE streams (id BIGINT PRIMARY KEY, uid TEXT COLLATE "C" NOT NULL UNIQUE);
INSERT INTO streams SELECT min(position), stream FROM events GROUP BY stream;

-- A column's new value may call a function, but may not hold a query.
CREATE FUNCTION stream_id(TEXT) RETURNS BIGINT LANGUAGE SQL STABLE AS 'SELECT id FROM streams WHERE uid = $1';
ALTER TABLE events ALTER stream TYPE BIGINT USING stream_id(stream);
DELETE FROM routes WHERE stream <> uid AND stream_id(stream) IS NULL;
DROP INDEX routes_by_stream;
ALTER TABLE routes ALTER stream TYPE BIGINT USING CASE WHEN stream = uid THEN 0 ELSE stream_id(stream) END;
CREATE INDEX routes_by_stream ON routes (stream);
DROP FUNCTION stream_id;

CREATE TABLE frames (
  stream BIGINT NOT NULL,
  last_position BIGINT NOT NULL,
  events TEXT COLLATE "C" NOT NULL,
  checksum BIGINT NOT NULL,
  PRIMARY KEY (stream, last_position)
);

CREATE TABLE frame_blocks (block BIGINT NOT NULL, stream BIGINT NOT NULL, PRIMARY KEY (block, stream));

CREATE TABLE snapshots (
  stream BIGINT NOT NULL,
  position BIGINT NOT NULL,
  time BIGINT NOT NULL,
  reducer_version BIGINT NOT NULL,
  of_study BIGINT NOT NULL,
  checksum BIGINT NOT NULL,
  state TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (stream, position)
);

CREATE TABLE timeline (
  stream BIGINT NOT NULL,
  position BIGINT NOT NULL,
  entries TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (stream, position)
);

CREATE TABLE curves (
  stream BIGINT NOT NULL,
  position BIGINT NOT NULL,
  level BIGINT NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  source TEXT COLLATE "C" NOT NULL,
  points TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (stream, level, name, source, position)
);

-- What pods on a cluster have printed. It cannot be rebuilt from the log.
CREATE TABLE output (
  stream BIGINT NOT NULL,
  pod TEXT COLLATE "C" NOT NULL,
  container TEXT COLLATE "C" NOT NULL,
  start BIGINT NOT NULL,
  size BIGINT NOT NULL,
  ended BIGINT NOT NULL,
  cursor TEXT COLLATE "C" NOT NULL,
  lines TEXT COLLATE "C" NOT NULL,
  UNIQUE (stream, pod, container, start)
);
