#include "services/cli/flags.h"

namespace trainledger::cli {

CLI::Option* add_kubeconfig(CLI::App& app, std::string& kubeconfig, std::string& context) {
  app.add_option("--context", context, "A context of the kubeconfig; default: its current one");
  return app.add_option("--kubeconfig", kubeconfig, "A kubeconfig file");
}

void NamespaceFlag::add_namespace(CLI::App& app) {
  app.add_option("-n,--namespace", ns, "The namespace; default \"default\"");
}

void ClientFlags::add_client(CLI::App& app) {
  app.add_option("--server", server, "The service's URL; default $TRAINLEDGER_SERVER, else your local one");
  app.add_option("--token", token,
                 "A bearer token; default $TRAINLEDGER_TOKEN, else a local service's or the kubeconfig's");
  app.add_option("--certificate-authority", certificate_authority,
                 "Trust this PEM file, and nothing else, for an https server");
  add_kubeconfig(app, kubeconfig, context);
  add_namespace(app);
}

void ChoiceFlags::add_choice(CLI::App& app) {
  add_client(app);
  add_names(app);
  add_selector(app);
}

CLI::Option* ChoiceFlags::add_names(CLI::App& app) {
  return app.add_option("name", words, "NAME..., KIND NAME... or KIND/NAME");
}

void ChoiceFlags::add_selector(CLI::App& app) {
  app.add_option("-l,--selector", selector, "Jobs whose labels match, such as team=vision");
  app.add_flag("-A,--all-namespaces", all_namespaces, "In every namespace");
}

void ChoiceFlags::add_history(CLI::App& app) {
  app.add_option("--uid", uid, "An earlier job of the same name");
  app.add_option("--at", at, "As it was at this position or time");
}

void ManifestFlags::add_to(CLI::App& app) {
  add_files(app, files)->required();
  add_namespace(app);
  add_output(app, output);
}

CLI::Option* add_files(CLI::App& app, std::vector<std::string>& files) {
  return app.add_option("-f,--filename", files, "YAML or JSON files, directories of them, or - for stdin");
}

void add_output(CLI::App& app, std::string& format) {
  app.add_option("-o,--output", format, "Output format")->check(CLI::IsMember({"json", "yaml"}));
}

void add_table_output(CLI::App& app, std::string& format, std::optional<int64_t>& limit) {
  app.add_option("-o,--output", format, "Output format; default: a table")
      ->check(CLI::IsMember({"json", "yaml", "csv"}));
  app.add_option("--limit", limit, "At most this many rows")->check(CLI::PositiveNumber);
}

void add_store(CLI::App& app, server::StoreOptions& storage) {
  app.add_option("--store", storage.store,
                 "A SQLite file or a postgresql:// URL; default $XDG_STATE_HOME/trainledger/ledger.db");
}

void add_data_directory(CLI::App& app, server::StoreOptions& storage) {
  app.add_option(
      "--data-dir", storage.data_directory,
      "For pods' files, Secrets and certificates; default: beside a SQLite store, else under $XDG_STATE_HOME");
}

void add_cluster(CLI::App& app, server::ClusterAccess& cluster) {
  CLI::Option* kubeconfig = add_kubeconfig(app, cluster.kubeconfig, cluster.context);
  app.add_flag("--in-cluster", cluster.in_cluster, "Use the pod's service account")->excludes(kubeconfig);
  app.add_option("-n,--namespace", cluster.namespaces, "Only these namespaces; default: all")->delimiter(',');
  app.add_option("--kube-qps", cluster.kube_qps, "The most requests a second to the API server")
      ->check(CLI::Range(0.1, 1e6))
      ->capture_default_str();
}

void add_running(CLI::App& app, server::Options& options) {
  add_data_directory(app, options.storage);
  app.add_option("--cpus", options.jobs.cpus, "The CPUs that local jobs share; default: all")
      ->check(CLI::Range(0.001, 1e6));
  app.add_option("--stall-after", options.jobs.stall_after,
                 "A job whose progress stops for this long is stalled; auto goes by each job's rhythm, and 0 is never")
      ->capture_default_str();
  app.add_flag("--recovery", options.jobs.recovery,
               "Restart jobs that fail or hang, unless their annotation trainledger/recovery says no");
  app.add_option("--failure-patterns", options.jobs.failure_patterns,
                 "A YAML file of further output patterns that class a failure");
}

}  // namespace trainledger::cli
