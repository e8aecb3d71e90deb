trainledger_library(storage USES codec Boost::headers PostgreSQL::PostgreSQL SQLite::SQLite3 Threads::Threads ZLIB::ZLIB
                                 PkgConfig::zstd)
trainledger_embed(storage sqlite_dictionary storage/sqlite/dictionary.txt)
trainledger_embed(storage sqlite_migrations migrations/sqlite/*.sql)
trainledger_embed(storage postgres_migrations migrations/postgres/*.sql)
