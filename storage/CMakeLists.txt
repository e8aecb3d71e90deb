trainledger_library(storage USES model PostgreSQL::PostgreSQL SQLite::SQLite3 Threads::Threads ZLIB::ZLIB)
trainledger_embed(storage sqlite_migrations migrations/sqlite/*.sql)
trainledger_embed(storage postgres_migrations migrations/postgres/*.sql)
