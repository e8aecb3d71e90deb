#include "services/cli/flags.h"
#include "services/cli/terminal.h"
#include "services/kubernetes/user_token.h"

namespace trainledger::cli {
namespace {

struct TokenFlags : NamespaceFlag {
  std::string kubeconfig;
  std::string context;

  void add_to(CLI::App& app) {
    add_kubeconfig(app, kubeconfig, context);
    add_namespace(app);
  }
};

int print_token(const TokenFlags& flags) {
  auto credentials = kubernetes::Credentials::from_kubeconfig(flags.kubeconfig, flags.context);
  const std::string own = credentials->context_namespace;
  const std::string token = kubernetes::user_token(std::move(credentials), or_else(flags.ns, or_else(own, "default")));
  print_value({{"token", token}, {"namespace", own}}, "json");
  return kDone;
}

}  // namespace

Command token_command() {
  return make_command("token", "Print the Kubernetes token that a kubeconfig's user would send",
                      "--context prod -n team", print_token);
}

}  // namespace trainledger::cli
