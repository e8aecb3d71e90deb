#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "services/cli/client.h"
#include "services/cli/progress.h"
#include "services/cli/terminal.h"
#include "services/server/service.h"

namespace trainledger::cli {
namespace {

constexpr Millis kIdleCheck = kSecond;
constexpr int kIdleChecks = 3;

void add_managing(CLI::App& app, server::Options& options) {
  std::vector<std::string> choices = kinds_where(is_manageable_kind);
  for (std::string& kind : choices) kind = find_kind(kind)->plural();
  choices.emplace_back("all");
  CLI::Option* manage = app.add_option("--manage", options.managing.manage,
                                       "Be the cluster's controller of these kinds; default: only observe")
                            ->delimiter(',')
                            ->check(CLI::IsMember(choices));
  app.add_option("--gang-scheduler", options.managing.gang_scheduler,
                 "Give PyTorchJobs, TFJobs and their like a PodGroup: volcano, or the name of a coscheduling scheduler")
      ->needs(manage);
  app.add_option("--ttl-after-finished", options.managing.ttl_after_finished,
                 "Delete a finished TrainJob after this long; its history stays")
      ->needs(manage);
  app.add_option("--lease-namespace", options.managing.lease_namespace,
                 "Where to hold our Lease; default: the pod's namespace, else default")
      ->needs(manage);
  CLI::Option* url = app.add_option("--tls-url", options.listeners.tls_url,
                                    "How pods and the API server reach the TLS listener; turns progress reports on");
  CLI::Option* listen =
      app.add_option("--tls-listen", options.listeners.tls_listen, "HOST:PORT for admission hooks and progress reports")
          ->needs(url);
  url->needs(listen);
  app.add_option("--own-image", options.managing.own_image,
                 "The image of this program, with which pods unpack the code of `run` and collect trials' metrics")
      ->needs(manage, url);
  app.add_option("--katib-db-manager", options.managing.katib_db_manager,
                 "HOST:PORT of Katib's DB manager, from which the curves of its finished trials are imported");
  CLI::Option* key = app.add_option("--tls-key", options.listeners.tls_key, "The key of --tls-cert");
  CLI::Option* authority = app.add_option("--tls-ca", options.listeners.tls_ca, "The authority that signed --tls-cert");
  CLI::Option* certificate = app.add_option("--tls-cert", options.listeners.tls_cert,
                                            "A certificate in PEM; default: one that we make and renew")
                                 ->needs(key, authority);
  key->needs(certificate);
  authority->needs(certificate);
  app.add_option("--webhook-configuration", options.managing.webhook_configuration,
                 "Keep the caBundle and secret path of the webhook configurations of this name current")
      ->needs(listen, manage);
}

struct ServeFlags {
  server::Options options;

  void add_to(CLI::App& app) {
    add_store(app, options.storage);
    app.add_option("--listen", options.listeners.listen,
                   "HOST:PORT, with TLS unless on loopback; port 0 picks a free one")
        ->capture_default_str();
    app.add_flag("--plain-http", options.listeners.plain_http,
                 "No TLS on --listen, for a mesh or proxy that adds its own");
    app.add_option("--advertise", options.listeners.advertise,
                   "The URL or IP address at which other replicas reach this one; default: that of --listen");
    app.add_option("--retain-for", options.retain_for,
                   "Prune deleted jobs and studies this long after their last event; default: never")
        ->envname("TRAINLEDGER_RETAIN_FOR");
    app.add_option("--retain-size", options.retain_size,
                   "Prune the oldest deleted ones while the store uses more than this, such as 20Gi");
    add_running(app, options);
    app.add_option("--gpus", options.jobs.gpus, "The GPUs that local jobs share; default: all")
        ->check(CLI::Range(0, 1024));
    app.add_flag("--on-demand", options.on_demand)->group("");
    app.add_option("--startup-deadline", options.jobs.startup_deadline,
                   "Fail a job whose pods have not all started after this long");
    app.add_option("--metric-label", options.metric_labels,
                   "Job labels, such as team, that become labels of the metrics")
        ->delimiter(',');
    app.add_option("--notify-url", options.notify_urls,
                   "POST each failure, recovery, stall and quarantine here; default $TRAINLEDGER_NOTIFY_URL")
        ->envname("TRAINLEDGER_NOTIFY_URL");
    add_cluster(app, options.cluster);
    app.add_flag("--follow-output,!--no-follow-output", options.jobs.follow_output,
                 "On a cluster, keep the pods' output and take curves from the first rank's; default: on");
    app.add_option("--output-size", options.jobs.output_size, "On a cluster, how much output the store keeps")
        ->capture_default_str();
    app.add_option("--job-output-size", options.jobs.job_output_size, "How much of that one job may have")
        ->capture_default_str();
    app.add_option("--access-cache", options.access_cache, "How long Kubernetes's decisions on access are remembered")
        ->capture_default_str();
    add_managing(app, options);
  }
};

// What is stuck before it starts waits for a user, and so is no work.
bool has_work(const Client& client) {
  ChoiceFlags everywhere;
  everywhere.all_namespaces = true;
  for (const char* kind : {kAnyJob, kAnyStudy}) {
    for (const char* phase : {"Running", "Pending"}) {
      for (const Json& view : client.list_jobs(everywhere, kind, {{"phase", phase}})) {
        if (!flag(field(view, "stuck")) || has_live_pods(view)) return true;
      }
    }
  }
  // The pods of a job that has just ended may still have to be killed.
  const Json recent = client.get("/api/v1/jobs?order=newest&limit=100")["items"];
  return std::any_of(recent.begin(), recent.end(), has_live_pods);
}

// Returns at a signal, or with the clients shut out once the service has had none, and no work, for a while.
system::File wait_until_unneeded(const server::Options& options, const Client& client,
                                 const server::StopSignals& signals) {
  for (int idle_checks = 0; !signals.wait(kIdleCheck);) {
    // Somebody has removed the store's directory.
    if (!std::filesystem::exists(options.storage.location())) break;
    try {
      system::File shut_out = server::shut_out_clients(options.storage);
      idle_checks = shut_out && !has_work(client) ? idle_checks + 1 : 0;
      if (idle_checks == kIdleChecks) return shut_out;
    } catch (const Error& error) {
      spdlog::warn("cannot tell whether there is work: {}", error.what());
    }
  }
  return system::File();
}

// One that was started on demand is about to stop, unless it is at work.
void let_service_on_demand_stop(const server::StoreOptions& store) {
  for (Millis waited = 0;; waited += 50) {
    const auto running = server::presence_of(store);
    if (!running || !running->on_demand) return;
    if (waited > kIdleCheck * kIdleChecks * 2)
      throw Error(Code::kConflict, fmt::format("the store {} is in use by a service at {}, which was started on demand "
                                               "and stops once it has no jobs or clients",
                                               store.display_name(), running->url));
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

int serve(const ServeFlags& flags) {
  system::File shut_out;  // Until the service has let go of its store.
  let_service_on_demand_stop(flags.options.storage);
  const server::StopSignals signals;
  const std::string token = flags.options.cluster.is_given() ? "" : server::owner_token();

  std::atomic<bool> failed = false;
  const server::Service service(flags.options, token, [&](const std::string&) {
    failed = true;
    ::kill(::getpid(), SIGTERM);
  });
  spdlog::info("listening on {}", service.url());
  print(service.url() + "\n");
  if (!token.empty()) print(fmt::format("{}/#token={}\n", service.url(), system::url_encode(token)));
  flush_results();
  if (flags.options.on_demand) shut_out = wait_until_unneeded(flags.options, Client(service.url(), token), signals);
  while (!flags.options.on_demand && !signals.wait(kHour)) {
  }
  spdlog::info("stopping; running pods go on");
  return failed ? kFailed : kDone;
}

}  // namespace

Command serve_command() {
  return make_command("serve", "Run the service", "--store ledger.db --listen 127.0.0.1:8080", serve);
}

}  // namespace trainledger::cli
