-- The tables of SQLite's format 3. Text is compared by its bytes, as it is there.
CREATE TABLE trainledger_format (version BIGINT NOT NULL);
INSERT INTO trainledger_format VALUES (0);

-- The log. `checksum` is the CRC-32 of the other columns.
CREATE TABLE events (
  position BIGINT PRIMARY KEY,
  time BIGINT NOT NULL,
  stream TEXT COLLATE "C" NOT NULL,
  type TEXT COLLATE "C" NOT NULL,
  version BIGINT NOT NULL,
  actor TEXT COLLATE "C" NOT NULL,
  body TEXT COLLATE "C" NOT NULL,
  checksum BIGINT NOT NULL
);
CREATE INDEX events_by_stream ON events (stream, position);

-- One row, locked by each append. It is kept apart from the events, so that a lost tail shows.
-- `epoch` is that of the only leader who may append; `bytes` is the size of the events' bodies.
CREATE TABLE head (position BIGINT NOT NULL, time BIGINT NOT NULL, bytes BIGINT NOT NULL, epoch BIGINT NOT NULL);
INSERT INTO head VALUES (0, 0, 0, 0);

-- One row, apart from the head so that a long append does not hold up the renewal.
CREATE TABLE leader (epoch BIGINT NOT NULL, address TEXT COLLATE "C" NOT NULL, renewed TIMESTAMPTZ NOT NULL);
INSERT INTO leader VALUES (0, '', now());

CREATE TABLE cursors (name TEXT COLLATE "C" PRIMARY KEY, value TEXT COLLATE "C" NOT NULL);

-- Everything below follows from the log.

CREATE TABLE snapshots (
  stream TEXT COLLATE "C" PRIMARY KEY,
  position BIGINT NOT NULL,
  reducer_version BIGINT NOT NULL,
  state TEXT COLLATE "C" NOT NULL,
  checksum BIGINT NOT NULL
);

CREATE TABLE routes (
  uid TEXT COLLATE "C" PRIMARY KEY,
  stream TEXT COLLATE "C" NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,
  namespace TEXT COLLATE "C" NOT NULL,
  version BIGINT NOT NULL,
  gone BIGINT NOT NULL
);
CREATE INDEX present_routes ON routes (kind, namespace) WHERE gone = 0;

CREATE TABLE resources (key TEXT COLLATE "C" PRIMARY KEY, object TEXT COLLATE "C" NOT NULL);

CREATE TABLE jobs (
  first_position BIGINT PRIMARY KEY,
  stream TEXT COLLATE "C" NOT NULL UNIQUE,
  created_at BIGINT NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,
  namespace TEXT COLLATE "C" NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  phase TEXT COLLATE "C" NOT NULL,
  runtime TEXT COLLATE "C" NOT NULL,
  deleted BIGINT NOT NULL,
  live BIGINT NOT NULL,
  labels TEXT COLLATE "C" NOT NULL,
  view TEXT COLLATE "C" NOT NULL,
  changed_at BIGINT NOT NULL
);
CREATE INDEX jobs_by_age ON jobs (created_at, first_position);
CREATE INDEX jobs_by_name ON jobs (namespace, name, created_at, first_position);
CREATE INDEX jobs_by_namespace ON jobs (namespace, created_at, first_position);
CREATE INDEX jobs_by_phase ON jobs (phase, created_at, first_position);
CREATE INDEX live_jobs ON jobs (created_at, first_position) WHERE live = 1;
CREATE INDEX jobs_by_kind ON jobs (kind, created_at, first_position);
CREATE INDEX jobs_by_runtime ON jobs (runtime, created_at, first_position);
CREATE INDEX present_jobs ON jobs (created_at, first_position) WHERE deleted = 0;
CREATE INDEX present_jobs_by_namespace ON jobs (namespace, created_at, first_position) WHERE deleted = 0;

-- The jobs of a node ("@NAME") or a label ("KEY=VALUE"), in the order of a list. A label that was removed stays here.
CREATE TABLE job_tags (
  tag TEXT COLLATE "C" NOT NULL,
  job_created_at BIGINT NOT NULL,
  job BIGINT NOT NULL,
  PRIMARY KEY (tag, job_created_at, job)
);

CREATE TABLE failures (
  job BIGINT NOT NULL,
  attempt BIGINT NOT NULL,
  node TEXT COLLATE "C" NOT NULL,
  class TEXT COLLATE "C" NOT NULL,
  reason TEXT COLLATE "C" NOT NULL,
  time BIGINT NOT NULL,
  PRIMARY KEY (job, attempt)
);
CREATE INDEX failures_by_node ON failures (node, time);

CREATE TABLE timeline (
  stream TEXT COLLATE "C" NOT NULL,
  position BIGINT NOT NULL,
  entries TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (stream, position)
);

CREATE TABLE curves (
  stream TEXT COLLATE "C" NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  source TEXT COLLATE "C" NOT NULL,
  position BIGINT NOT NULL,
  points TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (stream, name, source, position)
);

CREATE INDEX routes_by_stream ON routes (stream);
CREATE INDEX tags_by_job ON job_tags (job);

CREATE INDEX resting_jobs ON jobs (changed_at) WHERE live = 0;

CREATE TABLE studies (
  first_position BIGINT PRIMARY KEY,
  stream TEXT COLLATE "C" NOT NULL UNIQUE,
  created_at BIGINT NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,
  namespace TEXT COLLATE "C" NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  phase TEXT COLLATE "C" NOT NULL,
  runtime TEXT COLLATE "C" NOT NULL,
  deleted BIGINT NOT NULL,
  live BIGINT NOT NULL,
  labels TEXT COLLATE "C" NOT NULL,
  view TEXT COLLATE "C" NOT NULL,
  changed_at BIGINT NOT NULL
);
CREATE INDEX studies_by_age ON studies (created_at, first_position);
CREATE INDEX studies_by_name ON studies (namespace, name, created_at, first_position);

CREATE TABLE trials (
  study TEXT COLLATE "C" NOT NULL,
  number BIGINT NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  position BIGINT NOT NULL,
  view TEXT COLLATE "C" NOT NULL,
  UNIQUE (study, number)
);
CREATE INDEX trials_by_name ON trials (study, name);
CREATE INDEX trials_by_change ON trials (study, position);

CREATE TABLE usage (
  stream TEXT COLLATE "C" NOT NULL,
  attempt BIGINT NOT NULL,
  namespace TEXT COLLATE "C" NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,
  created_at BIGINT NOT NULL,
  began BIGINT NOT NULL,
  ended BIGINT NOT NULL,
  record TEXT COLLATE "C" NOT NULL,
  UNIQUE (stream, attempt)
);
CREATE INDEX usage_by_end ON usage (ended);
CREATE INDEX usage_by_namespace ON usage (namespace);

CREATE TABLE tallies (key TEXT COLLATE "C" PRIMARY KEY, value BIGINT NOT NULL);
