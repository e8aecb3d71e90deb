-- Snapshots of jobs' code, which cannot be rebuilt from the log. A root or a part is compressed, then in base64.
CREATE TABLE code (
  namespace TEXT COLLATE "C" NOT NULL,
  digest TEXT COLLATE "C" NOT NULL,
  content TEXT COLLATE "C" NOT NULL,
  UNIQUE (namespace, digest)
);

-- What each snapshot is made of, its own root included.
CREATE TABLE code_parts (
  namespace TEXT COLLATE "C" NOT NULL,
  snapshot TEXT COLLATE "C" NOT NULL,
  digest TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (namespace, snapshot, digest)
);
CREATE INDEX code_parts_by_digest ON code_parts (namespace, digest);
