#pragma once

#include <filesystem>
#include "storage/sqlite/sqlite_store.h"

// A store by its location: the path of a SQLite file, or a postgresql:// URL.
namespace trainledger::storage {

bool is_postgres(std::string_view location);

// The location without any password.
std::string display_name(const std::string& location);
// What tells one store from another, whoever connects to it.
std::string identity(const std::string& location);

std::string password_in(const std::string& location);

std::unique_ptr<Store> open(const std::string& location, Access access);

// Makes a new store, which appears only if `fill` returns.
void create(const std::string& location, const std::function<void(Store&)>& fill);

// Makes a new store of one state of another, whose log is checked on the way. Its writer may be at work.
// A file that goes into PostgreSQL is migrated first, and then given to `upgrade`.
void copy(const std::string& from, const std::string& to, const std::function<void(Store&)>& upgrade = {});

// As `copy`, into a file that also holds these files from below `root`.
void back_up(const std::string& from, const std::string& to, const std::filesystem::path& root,
             const std::vector<std::filesystem::path>& files);

}  // namespace trainledger::storage
