-- Snapshots of jobs' code, which cannot be rebuilt from the log. A root or a part is compressed, then in base64.
CREATE TABLE code (
  namespace TEXT NOT NULL,
  digest TEXT NOT NULL,
  content TEXT NOT NULL,
  UNIQUE (namespace, digest)
);

-- What each snapshot is made of, its own root included.
CREATE TABLE code_parts (
  namespace TEXT NOT NULL,
  snapshot TEXT NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (namespace, snapshot, digest)
) WITHOUT ROWID;
CREATE INDEX code_parts_by_digest ON code_parts (namespace, digest);
