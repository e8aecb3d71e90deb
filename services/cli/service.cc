#include "services/cli/service.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "services/cli/inputs.h"
#include "services/local/local_platform.h"
#include "services/model/strings.h"
#include "services/render/render.h"
#include "storage/sqlite/sqlite_store.h"

namespace trainledger::cli {
namespace {

// Stands in the rendered JobSet; each pod is given the real address when it starts.
constexpr const char* kLocalProgressUrl = "http://trainledger.local";

reduce::FailurePatterns read_patterns(const std::string& file) {
  return reduce::FailurePatterns(file.empty() ? "" : system::read_user_file(file, render::kMaxManifestBytes), file);
}

}  // namespace

Service::Service(const Flags& flags, const std::string& token, std::function<void(const std::string&)> on_fatal)
    : patterns_(read_patterns(flags.failure_patterns)) {
  const Settings settings{.manage = true,
                          .progress_url = kLocalProgressUrl,
                          .stall_after = read_duration(flags.stall_after, "--stall-after")};
  const system::Path path = std::filesystem::weakly_canonical(std::filesystem::absolute(store_path(flags)));
  system::make_private_directory(path.parent_path());
  store_ = storage::open_sqlite(path, storage::Access::kWrite);

  const local::Directory directory(path.string() + ".d");
  listen(flags.listen, directory.last_port());
  machine_.emplace(local::Machine{
      directory, url_, std::filesystem::current_path(),
      flags.cpus > 0 ? std::llround(flags.cpus * 1000) : int64_t{std::thread::hardware_concurrency()} * 1000,
      ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE)});

  std::string refusal;
  if (const std::string origin = engine::origin_of(*store_); !origin.empty() && origin != local::local_origin()) {
    refusal =
        fmt::format("the store is read-only here: it belongs to {}, and this is {}", origin, local::local_origin());
    spdlog::warn("{}", refusal);
  } else {
    backend_ = std::make_unique<local::LocalBackend>(*machine_, patterns_);
    engine_.emplace(*store_, clock_, backend_.get(),
                    engine::Options{local::local_origin(), settings, render::builtin_runtimes()});
    engine_->commit();
    loop_.emplace(*engine_, std::move(on_fatal));
  }
  engine::Loop* loop = loop_ ? &*loop_ : nullptr;
  platform_ = std::make_unique<local::LocalPlatform>(*machine_, local::AccessRules{token, server_->on_loopback()}, loop,
                                                     refusal);
  server_->start(
      api_.emplace(api::Backing{*store_, *platform_, loop, render::builtin_runtimes()}, server_->on_loopback()));
}

Service::~Service() {
  server_->stop();
  if (loop_) loop_->stop();
}

void Service::listen(const std::string& address, const system::Path& last_port_file) {
  static const RE2 kAddress(R"(\[?(.*?)\]?:(\d+))");
  std::string host;
  uint16_t port = 0;
  if (!RE2::FullMatch(address, kAddress, &host, &port))
    throw Error(Code::kBadRequest, "--listen: must be HOST:PORT, such as 127.0.0.1:8080");
  if (host.empty()) host = "0.0.0.0";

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
