#include "services/server/options.h"

#include <fmt/core.h>

#include "services/model/error.h"
#include "services/model/strings.h"
#include "storage/open.h"

namespace trainledger::server {

Millis read_duration(const std::string& value, const char* flag_name) {
  const auto duration = parse_duration(value);
  if (!duration)
    throw Error(Code::kBadRequest,
                fmt::format("{}: \"{}\" is not a duration such as 90s, 15m or 1h30m", flag_name, value));
  return *duration;
}

std::string StoreOptions::location() const {
  if (contains(store, "://") && !storage::is_postgres(store))
    throw Error(Code::kBadRequest, "--store: must be the path of a SQLite file, or a postgresql:// URL");
  return store.empty() ? (system::state_directory() / "ledger.db").string() : store;
}

std::string StoreOptions::display_name() const {
  const std::string place = location();
  return storage::is_postgres(place) ? storage::display_name(place) : std::filesystem::absolute(place).string();
}

system::Path StoreOptions::directory() const {
  if (!data_directory.empty()) return std::filesystem::absolute(data_directory);
  const std::string place = location();
  if (!storage::is_postgres(place))
    return std::filesystem::weakly_canonical(std::filesystem::absolute(place)).string() + ".d";
  return system::state_directory() / fmt::format("postgres-{:016x}", stable_hash(storage::identity(place)));
}

}  // namespace trainledger::server
