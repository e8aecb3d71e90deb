#include "services/server/presence.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "services/json/json.h"
#include "services/model/error.h"
#include "services/system/command.h"
#include "storage/open.h"

namespace trainledger::server {
namespace {

constexpr std::chrono::milliseconds kPresencePoll{2};
// For a service that has the store, but is still starting or already stopping.
constexpr std::chrono::seconds kStoreWait{5};

// That of the default data directory, which a client can work out from the store alone.
system::Path meeting_place(const StoreOptions& store) { return StoreOptions{store.store}.directory(); }

system::File locked(const system::Path& path, int how) {
  system::make_private_directory(path.parent_path());
  system::File file(path, O_RDWR | O_CREAT);
  if (!file) throw Error(Code::kUnavailable, fmt::format("cannot open {}: {}", path.string(), std::strerror(errno)));
  return ::flock(file.get(), how) == 0 ? std::move(file) : system::File();
}

// Nothing if it ended instead.
std::optional<Presence> start_on_demand(const StoreOptions& store, const system::Path& log) {
  StringMap environment = system::environment();
  // It is for all of this user's clients, and these are the first one's own.
  environment.erase("TRAINLEDGER_TOKEN");
  environment.erase("CUDA_VISIBLE_DEVICES");
  const system::File nowhere("/dev/null", O_RDWR), errors(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  const std::string location = std::filesystem::weakly_canonical(std::filesystem::absolute(store.location()));
  const pid_t pid =
      system::spawn_self({"trainledger", "serve", "--store", location, "--listen", "127.0.0.1:0", "--on-demand"},
                         std::move(environment), {nowhere.get(), nowhere.get(), errors.get()});
  while (::waitpid(pid, nullptr, WNOHANG) == 0) {
    if (auto presence = presence_of(store)) return presence;
    std::this_thread::sleep_for(kPresencePoll);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Presence> presence_of(const StoreOptions& store) {
  const system::File lock(meeting_place(store) / "service.lock", O_RDONLY);
  if (!lock || ::flock(lock.get(), LOCK_SH | LOCK_NB) == 0) return std::nullopt;
  const Json told = parse_json(system::read_file(meeting_place(store) / "service.json").value_or("{}"), "service.json");
  return Presence{text(field(told, "url")), flag(field(told, "onDemand"))};
}

system::File announce(const StoreOptions& store, const Presence& presence) {
  system::make_private_directory(meeting_place(store));
  system::File(meeting_place(store) / "service.json", O_WRONLY | O_CREAT | O_TRUNC)
      .write(dump({{"pid", ::getpid()}, {"url", presence.url}, {"onDemand", presence.on_demand}}));
  return locked(meeting_place(store) / "service.lock", LOCK_EX);
}

Hold::Hold(const StoreOptions& store) : store_(store) {
  if (storage::is_postgres(store.location()))
    throw Error(Code::kBadRequest, "--store: only a SQLite store gets a service on demand; use `serve`");
  share_ = locked(meeting_place(store) / "users.lock", LOCK_SH);
  service_ = find_or_start();
}

Presence Hold::find_or_start() const {
  const system::Path log = meeting_place(store_) / "serve.log";
  const system::File starting = locked(meeting_place(store_) / "start.lock", LOCK_EX);
  for (const auto deadline = std::chrono::steady_clock::now() + kStoreWait;;
       std::this_thread::sleep_for(50 * kPresencePoll)) {
    if (const auto found = presence_of(store_)) return *found;
    if (const auto started = start_on_demand(store_, log)) return *started;
    const std::string complaint(trim(system::read_file(log).value_or("")));
    if (!contains(complaint, "is in use") || std::chrono::steady_clock::now() >= deadline)
      throw Error(Code::kUnavailable, "the local service did not start: " + complaint);
  }
}

system::File shut_out_clients(const StoreOptions& store) {
  return locked(meeting_place(store) / "users.lock", LOCK_EX | LOCK_NB);
}

}  // namespace trainledger::server
