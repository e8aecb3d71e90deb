#include "services/server/service.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "services/local/gpus.h"
#include "services/local/origin.h"
#include "services/maintenance/rebuild.h"
#include "services/model/strings.h"
#include "services/projections/marks.h"
#include "services/server/options.h"
#include "storage/open.h"

namespace trainledger::server {
namespace {

constexpr Millis kRoleCheck = 25;

}  // namespace

std::unique_ptr<kubernetes::Client> connect_to_cluster(const ClusterAccess& access) {
  return std::make_unique<kubernetes::Client>(
      access.in_cluster ? kubernetes::Credentials::in_cluster()
                        : kubernetes::Credentials::from_kubeconfig(access.kubeconfig, access.context),
      access.kube_qps);
}

std::string owner_token() {
  const std::string given = system::environment_variable("TRAINLEDGER_TOKEN");
  return given.empty() ? system::kept_secret(system::state_directory() / "token") : given;
}

Service::Service(const Options& flags, const std::string& token, std::function<void(const std::string&)> on_fatal)
    : configuration_(flags) {
  if (flags.cluster.is_given()) client_ = connect_to_cluster(flags.cluster);
  std::string origin = client_ ? kubernetes::cluster_origin(*client_) : "";

  std::string location = flags.storage.location();
  if (!storage::is_postgres(location)) {
    if (!flags.listeners.advertise.empty())
      throw Error(Code::kBadRequest, "--advertise is for replicas, which need a PostgreSQL store");
    location = std::filesystem::weakly_canonical(std::filesystem::absolute(location));
    system::make_private_directory(system::Path(location).parent_path());
  }
  const system::Path directory = flags.storage.directory();
  const bool shared = storage::is_postgres(location);
  store_ = storage::open(location, storage::Access::kWrite);
  maintenance::replay_damaged_rows(*store_);
  listeners_.emplace(flags.listeners, directory);
  if (client_) {
    client_->guard_writes([this] { return store_->may_act(); });
  } else {
    origin = local::origin_for(*store_, directory);
    if (const std::string owner = engine::origin_of(*store_); owner.empty() || owner == origin)
      local::mark_origin(directory, origin);
    machine_.emplace(local::Machine{local::Directory(directory), url(), std::filesystem::current_path(),
                                    flags.jobs.cpus > 0 ? std::llround(flags.jobs.cpus * 1000)
                                                        : int64_t{std::thread::hardware_concurrency()} * 1000,
                                    ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE), listeners_->authority_file(),
                                    shared ? location : "", storage::password_in(location),
                                    local::find_gpus(flags.jobs.gpus), flags.on_demand});
  }
  context_.emplace(Context{configuration_, *store_, origin, client_.get(), machine_ ? &*machine_ : nullptr,
                           listeners_->hook_certificates(), shared ? "" : location, token, listeners_->on_loopback(),
                           std::make_shared<telemetry::RequestCounts>(), std::move(on_fatal)});
  if (store_->leadership() == nullptr) {
    role_ = std::make_shared<Role>(*context_, /*leads=*/true);
  } else {
    join_replicas(listeners_->replica_address());
  }
  listeners_->start(*this);
  if (!shared && !client_) presence_ = announce(flags.storage, {url(), flags.on_demand});
}

void Service::join_replicas(const std::string& address) {
  storage::Leadership& leadership = *store_->leadership();
  // A store of another origin is only read, and its own service must stay free to lead.
  if (const std::string owner = engine::origin_of(*store_); !owner.empty() && owner != context_->origin)
    return take_role(0);
  leadership.compete(address);
  // The last leader was this service's own earlier run, whose session the database is about to end.
  for (int tries = 0; tries < 40 && leadership.our_epoch() == 0 && leadership.leader().address == address; ++tries)
    kubernetes::sleep_for(100, {});
  take_role(leadership.our_epoch());
  follower_ = std::jthread([this](const std::stop_token& stop) { follow_leadership(stop); });
}

void Service::follow_leadership(const std::stop_token& stop) {
  for (Millis pause = kRoleCheck; kubernetes::sleep_for(pause, stop);) {
    pause = kRoleCheck;
    const int64_t epoch = store_->leadership()->our_epoch();
    try {
      if (store_->has_stale_rows && projections::has_current_tables(*store_)) store_->has_stale_rows = false;
      if (epoch == epoch_) continue;
      if (epoch_ != 0) {
        spdlog::warn("no longer the leader");
        role()->stop(/*hand_back=*/false);
        take_role(0);
      }
      if (epoch != 0) take_role(epoch);
    } catch (const Error& error) {
      spdlog::error("{}", error.what());
      if (error.code() != Code::kUnavailable) return context_->on_fatal(error.what());
      pause = kSecond;
    }
  }
}

void Service::take_role(int64_t epoch) {
  store_->leadership()->write_as(epoch);
  auto next = std::make_shared<Role>(*context_, /*leads=*/epoch != 0);
  if (epoch != 0) spdlog::info("leading, in epoch {}", epoch);
  const std::lock_guard lock(mutex_);
  role_.swap(next);
  epoch_ = epoch;
}

std::shared_ptr<Role> Service::role() const {
  const std::lock_guard lock(mutex_);
  return role_;
}

api::Response Service::handle(const api::Request& request) {
  const std::shared_ptr<Role> current = role();
  api::Response response = current->api().handle(request);
  // A stream may outlast the role that it reads through.
  if (response.more) response.more = [current, more = std::move(response.more)] { return more(); };
  if (response.later)
    response.later = [current, later = std::move(response.later)](api::Reply reply) { later(std::move(reply)); };
  return response;
}

void Service::stop() {
  follower_ = {};
  // Hooks, reports and forwarded writes are answered for as long as the hand-back takes.
  role()->stop(/*hand_back=*/store_->may_act());
  listeners_->stop();
}

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A file that may not grow is a full disk, not a reason to die.
}

bool StopSignals::wait(Millis duration) const {
  const timespec timeout{duration / kSecond, duration % kSecond * 1'000'000};
  return ::sigtimedwait(&signals_, nullptr, &timeout) > 0;
}

}  // namespace trainledger::server
