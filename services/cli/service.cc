#include "services/cli/service.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "services/cli/inputs.h"
#include "services/engine/rebuild.h"
#include "services/kubernetes/cluster_platform.h"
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

std::pair<std::string, uint16_t> read_address(const std::string& address, const char* flag_name) {
  static const RE2 kAddress(R"(\[?(.*?)\]?:(\d+))");
  std::string host;
  uint16_t port = 0;
  if (!RE2::FullMatch(address, kAddress, &host, &port))
    throw Error(Code::kBadRequest, fmt::format("{}: must be HOST:PORT, such as 127.0.0.1:8080", flag_name));
  return {host.empty() ? "0.0.0.0" : host, port};
}

std::vector<std::string> read_metric_labels(const std::vector<std::string>& given) {
  static const RE2 kLabelKey(R"(([a-z0-9.-]{1,253}/)?[A-Za-z0-9][\w.-]{0,62})");
  std::set<std::string> names;
  for (const auto& label : given) {
    if (!RE2::FullMatch(label, kLabelKey))
      throw Error(Code::kBadRequest,
                  fmt::format("--metric-label: \"{}\" is not the name of a label", shorten(label, 64)));
    if (const std::string name = engine::metric_label_name(label); !names.insert(name).second)
      throw Error(Code::kBadRequest, fmt::format("--metric-label: two of them would both be {}", name));
  }
  if (given.size() > telemetry::kMaxMetricLabels)
    throw Error(Code::kBadRequest, fmt::format("--metric-label: at most {} may be given", telemetry::kMaxMetricLabels));
  const std::set<std::string> sorted(given.begin(), given.end());
  return {sorted.begin(), sorted.end()};
}

bool manages(const Flags& flags, const std::string& kind) {
  return std::ranges::any_of(flags.manage,
                             [&](const std::string& given) { return given == "all" || given == lower(kind) + "s"; });
}

Settings read_settings(const Flags& flags) {
  const bool wants_cluster = !flags.manage.empty() || !flags.namespaces.empty() || flags.follow_output ||
                             !flags.tls_listen.empty() || !flags.context.empty();
  if (wants_cluster && !flags.on_cluster()) {
    throw Error(Code::kBadRequest,
                "--manage, --namespace, --context, --follow-output and --tls-listen need --kubeconfig or --in-cluster");
  }
  if (flags.on_cluster() && flags.cpus > 0)
    throw Error(Code::kBadRequest, "--cpus is for local jobs; a cluster has its own scheduler");
  if (flags.on_cluster() && flags.manage.empty() && !flags.startup_deadline.empty()) {
    throw Error(Code::kBadRequest, "--startup-deadline needs --manage: an observer fails no job");
  }
  const std::set<std::string> namespaces(flags.namespaces.begin(), flags.namespaces.end());
  if (namespaces.contains("")) throw Error(Code::kBadRequest, "--namespace: must not be empty");
  return {.progress_url = flags.tls_url.substr(0, flags.tls_url.find_last_not_of('/') + 1),
          .stall_after = read_duration(flags.stall_after, "--stall-after"),
          .startup_deadline =
              flags.startup_deadline.empty() ? 0 : read_duration(flags.startup_deadline, "--startup-deadline"),
          .namespaces = {namespaces.begin(), namespaces.end()}};
}

}  // namespace

std::unique_ptr<kubernetes::Client> connect_to_cluster(const Flags& flags) {
  return std::make_unique<kubernetes::Client>(
      flags.in_cluster ? kubernetes::Credentials::in_cluster()
                       : kubernetes::Credentials::from_kubeconfig(flags.kubeconfig, flags.context),
      flags.kube_qps);
}

Service::Service(const Flags& flags, const std::string& token, std::function<void(const std::string&)> on_fatal)
    : on_fatal_(std::move(on_fatal)),
      patterns_(read_patterns(flags.failure_patterns)),
      metric_labels_(read_metric_labels(flags.metric_labels)) {
  const Settings settings = read_settings(flags);
  if (flags.on_cluster()) client_ = connect_to_cluster(flags);
  const std::string cluster = client_ ? kubernetes::cluster_origin(*client_) : "";

  const system::Path path = std::filesystem::weakly_canonical(std::filesystem::absolute(store_path(flags)));
  const system::Path directory = path.string() + ".d";
  system::make_private_directory(path.parent_path());
  store_ = storage::open_sqlite(path, storage::Access::kWrite);
  engine::rebuild_stale_tables(*store_, metric_labels_);
  listen(flags.listen, directory / "last-port");
  if (!flags.tls_listen.empty()) listen_with_tls(flags, directory / "tls");
  try {
    client_ ? start_on_cluster(flags, cluster, settings) : start_locally(flags, directory, token, settings);
    // A cluster has only the runtimes that were applied to it, and wants a token whatever the Host.
    api_.emplace(api::Backing{*store_, *platform_, loop_ ? &*loop_ : nullptr,
                              client_ ? render::Runtimes() : render::builtin_runtimes(), metric_labels_},
                 !client_ && server_->on_loopback());
    server_->start(*api_);
    if (tls_server_) tls_server_->start(*api_);
  } catch (...) {
    stop();
    throw;
  }
}

void Service::stop() {
  server_->stop();
  if (cluster_backend_) cluster_backend_->stop();
  if (tls_server_) tls_server_->stop();
  if (loop_) loop_->stop();
  advice_.stop();
}

std::string Service::refusal_for(const std::string& origin) const {
  const std::string owner = engine::origin_of(*store_);
  if (owner.empty() || owner == origin) return "";
  std::string refusal = fmt::format("the store is read-only here: it belongs to {}, and this is {}", owner, origin);
  spdlog::warn("{}", refusal);
  return refusal;
}

void Service::start_engine(engine::Backend& backend, engine::Options options) {
  options.metric_labels = metric_labels_;
  if (client_) options.read_template = kubernetes::template_reader(*client_);
  options.offload = [this](const std::string& key, std::function<engine::Inputs()> work) {
    advice_.add(key, [this, work = std::move(work)](const std::stop_token&) { loop_->submit(work()); });
  };
  engine_.emplace(*store_, clock_, &backend, std::move(options)).commit();
  loop_.emplace(*engine_, on_fatal_);
}

void Service::start_locally(const Flags& flags, const system::Path& directory, const std::string& token,
                            Settings settings) {
  machine_.emplace(local::Machine{
      local::Directory(directory), url_, std::filesystem::current_path(),
      flags.cpus > 0 ? std::llround(flags.cpus * 1000) : int64_t{std::thread::hardware_concurrency()} * 1000,
      ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE)});
  settings.manage = true;
  settings.study_kinds = {names::kExperiment, names::kOptimizationJob};
  settings.progress_url = kLocalProgressUrl;
  const std::string refusal = refusal_for(local::local_origin());
  if (refusal.empty())
    start_engine(local_backend_.emplace(*machine_, patterns_),
                 {local::local_origin(), std::move(settings), render::builtin_runtimes()});
  platform_ = std::make_unique<local::LocalPlatform>(*machine_, local::AccessRules{token, server_->on_loopback()},
                                                     loop_ ? &*loop_ : nullptr, refusal);
}

void Service::start_on_cluster(const Flags& flags, const std::string& origin, Settings settings) {
  const Millis access_cache = read_duration(flags.access_cache, "--access-cache");
  kubernetes::ClusterOptions options{settings.namespaces, flags.follow_output};
  if (!flags.manage.empty()) {
    kubernetes::ManagerOptions& manage = options.manage.emplace();
    manage.train_jobs = manages(flags, names::kTrainJob);
    for (const char* kind : {names::kExperiment, names::kOptimizationJob}) {
      if (manages(flags, kind)) manage.study_kinds.emplace_back(kind);
    }
    manage.webhook_configuration = flags.webhook_configuration;
    if (!flags.ttl_after_finished.empty())
      manage.ttl_after_finished = read_duration(flags.ttl_after_finished, "--ttl-after-finished");
    if (certificates_) {
      manage.authority = [this] { return certificates_->current(clock_.now()).authority; };
      settings.progress_ca = manage.authority();
    }
    // The manager changes this once it has seen the cluster. Until then a restart is no change of controller.
    const Settings last = Json::parse(store_->resources()[engine::kSettingsKey], nullptr, /*allow_exceptions=*/false);
    settings.manage = last.manage && manage.train_jobs;
    settings.study_kinds = last.study_kinds;
  }
  const std::string refusal = refusal_for(origin);
  if (refusal.empty()) {
    start_engine(cluster_backend_.emplace(*client_, *store_, patterns_, std::move(options)),
                 {origin, std::move(settings)});
    cluster_backend_->start(*loop_);
  }
  platform_ = std::make_unique<kubernetes::ClusterPlatform>(
      *client_, *store_, cluster_backend_ ? &*cluster_backend_ : nullptr, access_cache, refusal);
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
  tls_server_.emplace(host, port, [this] { return certificates_->current(clock_.now()); });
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
