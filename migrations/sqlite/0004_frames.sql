-- These are made anew from the log, and first make room for its copy.
DROP TABLE snapshots;
DROP TABLE timeline;
DROP TABLE curves;

-- A stream's `id` is the position of its first event. An event's checksum still covers the `uid`.
CREATE TABLE streams (id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE);
INSERT INTO streams SELECT min(position), stream FROM events GROUP BY stream ORDER BY 1;

ALTER TABLE events RENAME TO named_events;
DROP INDEX events_by_stream;
CREATE TABLE events (
  position INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  stream INTEGER NOT NULL,
  type TEXT NOT NULL,
  version INTEGER NOT NULL,
  actor TEXT NOT NULL,
  body TEXT NOT NULL,
  checksum INTEGER NOT NULL
);
INSERT INTO events SELECT position, time, id, type, version, actor, body, checksum
  FROM named_events CROSS JOIN streams ON uid = stream;
DROP TABLE named_events;
CREATE INDEX events_by_stream ON events (stream);

-- Events of one stream that have left `events`, as one compressed value.
CREATE TABLE frames (stream INTEGER NOT NULL, last_position INTEGER NOT NULL, events TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE UNIQUE INDEX frames_by_stream ON frames (stream, last_position);

-- The streams whose frames hold a position of each block of 256, by which the log is read in order.
CREATE TABLE frame_blocks (block INTEGER NOT NULL, stream INTEGER NOT NULL, PRIMARY KEY (block, stream)) WITHOUT ROWID;

-- `stream` is 0 for an object that has a stream of its own.
ALTER TABLE routes RENAME TO named_routes;
DROP INDEX present_routes;
DROP INDEX routes_by_stream;
CREATE TABLE routes (
  uid TEXT PRIMARY KEY,
  stream INTEGER NOT NULL,
  kind TEXT NOT NULL,
  namespace TEXT NOT NULL,
  version INTEGER NOT NULL,
  gone INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO routes SELECT named.uid, CASE WHEN stream = named.uid THEN 0 ELSE id END, kind, namespace, version, gone
  FROM named_routes AS named LEFT JOIN streams ON streams.uid = stream WHERE stream = named.uid OR id IS NOT NULL;
DROP TABLE named_routes;
CREATE INDEX present_routes ON routes (kind, namespace) WHERE gone = 0;
CREATE INDEX routes_by_stream ON routes (stream) WHERE stream > 0;

CREATE TABLE snapshots (
  stream INTEGER NOT NULL,
  position INTEGER NOT NULL,
  time INTEGER NOT NULL,
  reducer_version INTEGER NOT NULL,
  of_study INTEGER NOT NULL,
  checksum INTEGER NOT NULL,
  state TEXT NOT NULL,
  UNIQUE (stream, position)
);

-- These two hold a stream's history up to its last snapshot. What follows that is folded when it is read.
CREATE TABLE timeline (
  stream INTEGER NOT NULL,
  position INTEGER NOT NULL,
  entries TEXT NOT NULL,
  PRIMARY KEY (stream, position)
) WITHOUT ROWID;

CREATE TABLE curves (
  stream INTEGER NOT NULL,
  position INTEGER NOT NULL,
  level INTEGER NOT NULL,
  name TEXT NOT NULL,
  source TEXT NOT NULL,
  points TEXT NOT NULL,
  UNIQUE (stream, level, name, source, position)
);

-- What pods on a cluster have printed. It cannot be rebuilt from the log.
CREATE TABLE output (
  stream INTEGER NOT NULL,
  pod TEXT NOT NULL,
  container TEXT NOT NULL,
  start INTEGER NOT NULL,
  size INTEGER NOT NULL,
  ended INTEGER NOT NULL,
  cursor TEXT NOT NULL,
  lines TEXT NOT NULL,
  UNIQUE (stream, pod, container, start)
);
