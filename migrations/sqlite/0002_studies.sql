-- The size of the events' bodies, which retention goes by.
ALTER TABLE head ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
UPDATE head SET bytes = (SELECT coalesce(sum(length(CAST(body AS BLOB))), 0) FROM events);

-- Everything below follows from the log. A store of format 1 has its tables rebuilt when a service first opens it.

CREATE INDEX routes_by_stream ON routes (stream);
CREATE INDEX nodes_by_job ON job_nodes (job);

ALTER TABLE jobs ADD COLUMN changed_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX resting_jobs ON jobs (changed_at) WHERE live = 0;

CREATE TABLE studies (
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
  view TEXT NOT NULL,
  changed_at INTEGER NOT NULL
);
CREATE INDEX studies_by_age ON studies (created_at);
CREATE INDEX studies_by_name ON studies (namespace, name, created_at);

CREATE TABLE trials (
  study TEXT NOT NULL,
  number INTEGER NOT NULL,
  name TEXT NOT NULL,
  position INTEGER NOT NULL,
  view TEXT NOT NULL,
  UNIQUE (study, number)
);
CREATE INDEX trials_by_name ON trials (study, name);
CREATE INDEX trials_by_change ON trials (study, position);

CREATE TABLE usage (
  stream TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  namespace TEXT NOT NULL,
  kind TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  began INTEGER NOT NULL,
  ended INTEGER NOT NULL,
  record TEXT NOT NULL,
  UNIQUE (stream, attempt)
);
CREATE INDEX usage_by_end ON usage (ended);
CREATE INDEX usage_by_namespace ON usage (namespace);

CREATE TABLE tallies (key TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
