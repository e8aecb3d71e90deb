trainledger_library(storage USES model SQLite::SQLite3 ZLIB::ZLIB)
trainledger_embed(storage sqlite_migrations migrations/sqlite/*.sql)
