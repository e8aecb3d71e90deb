-- The log. `checksum` is the CRC-32 of the other columns.
CREATE TABLE events (
  position INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  stream TEXT NOT NULL,
  type TEXT NOT NULL,
  version INTEGER NOT NULL,
  actor TEXT NOT NULL,
  body TEXT NOT NULL,
  checksum INTEGER NOT NULL
);
CREATE INDEX events_by_stream ON events (stream);

-- One row. Kept apart from the events, so that a lost tail shows.
CREATE TABLE head (position INTEGER NOT NULL, time INTEGER NOT NULL);
INSERT INTO head VALUES (0, 0);

CREATE TABLE cursors (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Everything below follows from the log.

CREATE TABLE snapshots (
  stream TEXT PRIMARY KEY,
  position INTEGER NOT NULL,
  reducer_version INTEGER NOT NULL,
  state TEXT NOT NULL,
  checksum INTEGER NOT NULL
);

CREATE TABLE routes (
  uid TEXT PRIMARY KEY,
  stream TEXT NOT NULL,
  kind TEXT NOT NULL,
  namespace TEXT NOT NULL,
  version INTEGER NOT NULL,
  gone INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX present_routes ON routes (kind, namespace) WHERE gone = 0;

CREATE TABLE resources (key TEXT PRIMARY KEY, object TEXT NOT NULL);

CREATE TABLE jobs (
  first_position INTEGER PRIMARY KEY,
  stream TEXT NOT NULL UNIQUE,
  created_at INTEGER NOT NULL,
  kind TEXT NOT NULL,
  namespace TEXT NOT NULL,
  name TEXT NOT NULL,
  phase TEXT NOT NULL,
  runtime TEXT NOT NULL,
  deleted INTEGER NOT NULL,
  live INTEGER NOT NULL,
  labels TEXT NOT NULL,
  view TEXT NOT NULL
);
CREATE INDEX jobs_by_age ON jobs (created_at);
CREATE INDEX jobs_by_name ON jobs (namespace, name, created_at);
CREATE INDEX jobs_by_namespace ON jobs (namespace, created_at);
CREATE INDEX jobs_by_phase ON jobs (phase, created_at);
CREATE INDEX live_jobs ON jobs (created_at) WHERE live = 1;
CREATE INDEX present_jobs ON jobs (namespace, kind, phase) WHERE deleted = 0;

CREATE TABLE job_nodes (node TEXT NOT NULL, job INTEGER NOT NULL, PRIMARY KEY (node, job)) WITHOUT ROWID;

CREATE TABLE failures (
  job INTEGER NOT NULL,
  attempt INTEGER NOT NULL,
  node TEXT NOT NULL,
  class TEXT NOT NULL,
  reason TEXT NOT NULL,
  time INTEGER NOT NULL,
  PRIMARY KEY (job, attempt)
) WITHOUT ROWID;
CREATE INDEX failures_by_node ON failures (node, time);

CREATE TABLE timeline (
  stream TEXT NOT NULL,
  position INTEGER NOT NULL,
  entries TEXT NOT NULL,
  PRIMARY KEY (stream, position)
) WITHOUT ROWID;

CREATE TABLE curves (
  stream TEXT NOT NULL,
  name TEXT NOT NULL,
  source TEXT NOT NULL,
  position INTEGER NOT NULL,
  points TEXT NOT NULL,
  PRIMARY KEY (stream, name, source, position)
) WITHOUT ROWID;
