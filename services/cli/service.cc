#include "services/cli/service.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "services/cli/inputs.h"
#include "services/local/local_platform.h"
#include "services/model/strings.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

constexpr Millis kRoleCheck = 25;

std::pair<std::string, uint16_t> read_address(const std::string& address, const char* flag_name) {
  static const RE2 kAddress(R"(\[?(.*?)\]?:(\d+))");
  std::string host;
  uint16_t port = 0;
  if (!RE2::FullMatch(address, kAddress, &host, &port))
    throw Error(Code::kBadRequest, fmt::format("{}: must be HOST:PORT, such as 127.0.0.1:8080", flag_name));
  return {host.empty() ? "0.0.0.0" : host, port};
}

}  // namespace

std::unique_ptr<kubernetes::Client> connect_to_cluster(const Flags& flags) {
  return std::make_unique<kubernetes::Client>(
      flags.in_cluster ? kubernetes::Credentials::in_cluster()
                       : kubernetes::Credentials::from_kubeconfig(flags.kubeconfig, flags.context),
      flags.kube_qps);
}

Service::Service(const Flags& flags, const std::string& token, std::function<void(const std::string&)> on_fatal)
    : configuration_(flags) {
  if (flags.on_cluster()) client_ = connect_to_cluster(flags);
  const std::string origin = client_ ? kubernetes::cluster_origin(*client_) : local::local_origin();

  std::string location = store_path(flags);
  if (!storage::is_postgres(location)) {
    if (!flags.advertise.empty())
      throw Error(Code::kBadRequest, "--advertise is for replicas, which need a PostgreSQL store");
    location = std::filesystem::weakly_canonical(std::filesystem::absolute(location));
    system::make_private_directory(system::Path(location).parent_path());
  }
  if (!flags.advertise.empty() && !flags.advertise.starts_with("http://") && !flags.advertise.starts_with("https://"))
    throw Error(Code::kBadRequest, "--advertise: must be a URL such as http://10.0.0.7:8080");
  const system::Path directory = data_directory(flags);
  store_ = storage::open(location, storage::Access::kWrite);
  listen(flags.listen, directory / "last-port");
  if (!flags.tls_listen.empty()) listen_with_tls(flags, directory / "tls");
  if (client_) {
    client_->guard_writes([this] { return store_->may_act(); });
  } else {
    machine_.emplace(local::Machine{
        local::Directory(directory), url_, std::filesystem::current_path(),
        flags.cpus > 0 ? std::llround(flags.cpus * 1000) : int64_t{std::thread::hardware_concurrency()} * 1000,
        ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE)});
  }
  surroundings_.emplace(Surroundings{configuration_, *store_, origin, client_.get(), machine_ ? &*machine_ : nullptr,
                                     certificates_ ? &*certificates_ : nullptr, token, server_->on_loopback(),
                                     std::make_shared<telemetry::RequestCounts>(), std::move(on_fatal)});
  if (store_->leadership() == nullptr) {
    role_ = std::make_shared<Role>(*surroundings_, /*leads=*/true);
  } else {
    join_replicas(text_or(flags.advertise, url_));
  }
  server_->start(*this);
  if (tls_server_) tls_server_->start(*this);
}

void Service::join_replicas(const std::string& address) {
  storage::Leadership& leadership = *store_->leadership();
  // A store of another origin is only read, and its own service must stay free to lead.
  if (const std::string owner = engine::origin_of(*store_); !owner.empty() && owner != surroundings_->origin)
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
    if (epoch == epoch_) continue;
    try {
      if (epoch_ != 0) {
        spdlog::warn("no longer the leader");
        role()->stop(/*hand_back=*/false);
        take_role(0);
      }
      if (epoch != 0) take_role(epoch);
    } catch (const Error& error) {
      spdlog::error("{}", error.what());
      if (error.code() != Code::kUnavailable) return surroundings_->on_fatal(error.what());
      pause = kSecond;
    }
  }
}

void Service::take_role(int64_t epoch) {
  store_->leadership()->write_as(epoch);
  auto next = std::make_shared<Role>(*surroundings_, /*leads=*/epoch != 0);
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
  server_->stop();
  if (tls_server_) tls_server_->stop();
}

void Service::listen(const std::string& address, const system::Path& last_port_file) {
  auto [host, port] = read_address(address, "--listen");
  // Pods that outlived the last service still report to its port.
  const auto last_port =
      static_cast<uint16_t>(parse_integer(system::read_file(last_port_file).value_or("")).value_or(0));
  try {
    server_.emplace(host, port != 0 ? port : last_port);
  } catch (const Error&) {
    if (port != 0) throw;
    server_.emplace(host, 0);
  }
  if (server_->port() != last_port) system::write_private_file(last_port_file, std::to_string(server_->port()));
  if (host == "0.0.0.0" || host == "::") host = "127.0.0.1";
  url_ = fmt::format("http://{}:{}", contains(host, ":") ? "[" + host + "]" : host, server_->port());
}

void Service::listen_with_tls(const Flags& flags, const system::Path& directory) {
  static const RE2 kUrl(R"(https://(?:([\w.-]+)|\[([\da-fA-F:]+)\])(?::\d+)?/?)");
  std::string name, address;
  if (!RE2::FullMatch(flags.tls_url, kUrl, &name, &address))
    throw Error(Code::kBadRequest, "--tls-url: must be https://HOST or https://HOST:PORT");
  if (flags.tls_cert.empty()) {
    certificates_.emplace(directory, name + address);
  } else {
    certificates_.emplace(system::TlsIdentity{flags.tls_cert, flags.tls_key, flags.tls_ca});
  }
  const auto [host, port] = read_address(flags.tls_listen, "--tls-listen");
  tls_server_.emplace(host, port, [this] { return certificates_->current(engine::wall_time()); });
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

}  // namespace trainledger::cli
