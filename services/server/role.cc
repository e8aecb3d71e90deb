#include "services/server/role.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "services/kubernetes/cluster_platform.h"
#include "services/kubernetes/templates.h"
#include "services/local/local_platform.h"
#include "services/local/origin.h"
#include "services/maintenance/rebuild.h"
#include "services/projections/marks.h"
#include "services/render/render.h"
#include "services/system/crypto.h"

namespace trainledger::server {
namespace {

// Stands in the rendered JobSet; each pod is given the real address when it starts.
constexpr const char* kLocalProgressUrl = "http://trainledger.local";

// Why the store must not be written from here; empty if it may.
std::string refusal_for(const Context& context) {
  const std::string owner = engine::origin_of(context.store);
  if (owner.empty() || owner == context.origin) return "";
  std::string refusal =
      fmt::format("the store is read-only here: it belongs to {}, and this is {}", owner, context.origin);
  spdlog::warn("{}", refusal);
  return refusal;
}

// The same for every replica and run of one store, and another for a copy of its file.
std::string installation_id(const Context& context) {
  const auto first = context.store.events(0, 1);
  return system::hmac_hex(context.store_file, std::to_string(first.at(0).time)).substr(0, 12);
}

}  // namespace

Role::Role(const Context& context, bool leads) : context_(context) {
  const Configuration& configuration = context.configuration;
  storage::Store& store = context.store;
  const std::string refusal = refusal_for(context);
  const bool runs = leads && refusal.empty();
  try {
    store.has_stale_rows = !leads && !projections::has_current_tables(store);
    if (leads) maintenance::rebuild_stale_tables(store, configuration.metric_labels);
    context.client != nullptr ? start_on_cluster(runs, refusal) : start_locally(runs, refusal);
  } catch (...) {
    stop(/*hand_back=*/false);
    throw;
  }
  if (runs && (configuration.retention.age || configuration.retention.store_bytes)) {
    retention_.emplace(store, *loop_, configuration.retention,
                       [machine = context.machine](const maintenance::Prunable& job) {
                         if (machine != nullptr)
                           machine->directory.remove_job(job.row.stream, std::ssize(job.usage), job.pods);
                       });
  }
  // A cluster has only the runtimes that were applied to it, and wants a token whatever the Host.
  const bool local = context.client == nullptr;
  api_.emplace(
      api::Backing{store, *platform_, loop_ ? &*loop_ : nullptr,
                   local ? render::builtin_runtimes() : render::Runtimes(), configuration.metric_labels,
                   context.requests,
                   leads || !refusal.empty() ? nullptr : std::make_shared<api::Forwarder>(*store.leadership()),
                   /*needs_no_network=*/local && store.leadership() == nullptr, configuration.settings.namespaces},
      local && context.on_loopback);
}

void Role::stop(bool hand_back) {
  retention_.reset();
  notifiers_.clear();
  if (cluster_backend_) cluster_backend_->stop(hand_back);
  if (loop_) loop_->stop();
  advice_.stop();
}

void Role::start_engine(engine::Backend& backend, engine::Options options) {
  options.metric_labels = context_.configuration.metric_labels;
  if (context_.store.leadership() == nullptr) options.limits.report_pause = engine::kReportPause;
  options.offload = [this](const std::string& key, std::function<engine::Inputs()> work) {
    advice_.add(key, [this, work = std::move(work)](const std::stop_token&) { loop_->submit(work()); });
  };
  engine_.emplace(context_.store, clock_, &backend, std::move(options));
  if (context_.machine != nullptr) local::hold_copied_jobs(*engine_, context_.machine->directory);
  engine_->commit();
  const Position head = engine_->position();
  loop_.emplace(*engine_, context_.on_fatal);
  for (const Webhook& webhook : context_.configuration.webhooks)
    notifiers_.emplace_back(context_.store, *loop_, webhook, head);
}

void Role::start_locally(bool runs, const std::string& refusal) {
  Settings settings = context_.configuration.settings;
  settings.manage = true;
  settings.other_kinds = kinds_where(is_other_kind);
  settings.progress_url = kLocalProgressUrl;
  if (runs) {
    start_engine(local_backend_.emplace(*context_.machine, context_.configuration.patterns),
                 {context_.origin, std::move(settings), render::builtin_runtimes()});
  }
  platform_ =
      std::make_unique<local::LocalPlatform>(*context_.machine, context_.token, loop_ ? &*loop_ : nullptr, refusal);
}

void Role::start_on_cluster(bool runs, const std::string& refusal) {
  const Configuration& configuration = context_.configuration;
  kubernetes::Client& client = *context_.client;
  Settings settings = configuration.settings;
  kubernetes::ClusterOptions options = configuration.cluster;
  // Replicas share the key, and so agree on it.
  std::function<std::string()> hook_secret;
  if (context_.certificates != nullptr)
    hook_secret = [this] {
      return system::hmac_hex(context_.certificates->current(clock_.now()).key, "admission").substr(0, 32);
    };
  if (options.manage) {
    options.manage->claim.id = [this] { return installation_id(context_); };
    if (context_.certificates != nullptr) {
      options.manage->hooks.secret = hook_secret;
      options.manage->hooks.authority = [this] { return context_.certificates->current(clock_.now()).authority; };
      settings.progress_ca = options.manage->hooks.authority();
    }
    // The manager changes these once it has seen the cluster. Until then a restart is no change of controller.
    const Settings last = engine::settings_of(context_.store);
    settings.manage = last.manage && options.manage->train_jobs;
    settings.other_kinds = last.other_kinds;
  }
  if (runs) {
    start_engine(cluster_backend_.emplace(client, context_.store, configuration.patterns, std::move(options)),
                 {.origin = context_.origin,
                  .settings = std::move(settings),
                  .read_template = kubernetes::template_reader(client),
                  .limits = kubernetes::kClusterLimits});
    cluster_backend_->start(*loop_);
  }
  platform_ = std::make_unique<kubernetes::ClusterPlatform>(client, context_.store,
                                                            cluster_backend_ ? &*cluster_backend_ : nullptr,
                                                            configuration.access_cache, refusal, hook_secret);
}

}  // namespace trainledger::server
