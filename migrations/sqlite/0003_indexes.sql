-- From this format on, an event's body, a timeline's entries and a job's view may be a BLOB: the text, compressed by
-- zstd with storage/sqlite/dictionary.txt. That file can therefore never change.

-- The jobs of a node ("@NAME") or a label ("KEY=VALUE"), in the order of a list. A label that was removed stays here.
CREATE TABLE job_tags (
  tag TEXT NOT NULL,
  job_created_at INTEGER NOT NULL,
  job INTEGER NOT NULL,
  PRIMARY KEY (tag, job_created_at, job)
) WITHOUT ROWID;
INSERT INTO job_tags SELECT '@' || node, created_at, job FROM job_nodes JOIN jobs ON job = first_position;
INSERT OR IGNORE INTO job_tags SELECT key || '=' || value, created_at, first_position FROM jobs, json_each(labels);
CREATE INDEX tags_by_job ON job_tags (job);
DROP TABLE job_nodes;

CREATE INDEX jobs_by_kind ON jobs (kind, created_at);
CREATE INDEX jobs_by_runtime ON jobs (runtime, created_at);
DROP INDEX present_jobs;
CREATE INDEX present_jobs ON jobs (created_at) WHERE deleted = 0;
CREATE INDEX present_jobs_by_namespace ON jobs (namespace, created_at) WHERE deleted = 0;
