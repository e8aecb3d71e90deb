#pragma once

#include "services/cli/command.h"
#include "services/server/options.h"

// The flags that several commands share.
namespace trainledger::cli {

struct NamespaceFlag {
  std::string ns;

  void add_namespace(CLI::App& app);
  std::string namespace_or_default() const { return ns.empty() ? "default" : ns; }
};

// How to reach a service.
struct ClientFlags : NamespaceFlag {
  std::string server;
  std::string token;
  std::string certificate_authority;
  std::string kubeconfig;
  std::string context;

  void add_client(CLI::App& app);
};

// Which jobs or studies are meant. A command declares those of the filters that it takes.
struct ChoiceFlags : ClientFlags {
  std::vector<std::string> words;  // [KIND] NAME..., or KIND/NAME.
  std::string selector;
  bool all_namespaces = false;
  std::string uid;
  std::string at;

  // Names or a selector.
  void add_choice(CLI::App& app);
  CLI::Option* add_names(CLI::App& app);
  void add_selector(CLI::App& app);
  void add_history(CLI::App& app);
};

// Manifests that a command reads by itself.
struct ManifestFlags : NamespaceFlag {
  std::vector<std::string> files;
  std::string output;

  void add_to(CLI::App& app);
};

CLI::Option* add_kubeconfig(CLI::App& app, std::string& kubeconfig, std::string& context);
CLI::Option* add_files(CLI::App& app, std::vector<std::string>& files);
void add_output(CLI::App& app, std::string& format);
void add_table_output(CLI::App& app, std::string& format, std::optional<int64_t>& limit);
void add_store(CLI::App& app, server::StoreOptions& storage);
void add_data_directory(CLI::App& app, server::StoreOptions& storage);
void add_cluster(CLI::App& app, server::ClusterAccess& cluster);
void add_running(CLI::App& app, server::Options& options);

}  // namespace trainledger::cli
