#include "services/cli/client.h"
#include "services/cli/folder.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {
namespace {

struct ApplyFlags : ClientFlags {
  std::vector<std::string> files;
  bool dry_run = false;
  std::string output;

  void add_to(CLI::App& app) {
    add_client(app);
    add_files(app, files)->required();
    app.add_flag("--dry-run", dry_run, "Only check");
    add_output(app, output);
  }
};

int apply(const ApplyFlags& flags) {
  const auto files = read_files(flags.files);
  // Read here too, since bytes that are not UTF-8 would not survive the journey.
  const auto documents = render::read_manifests(files, flags.namespace_or_default());
  const Client client(flags);
  const auto snapshot = upload_named_code(client, documents);
  // A service that was started by hand has the environment that its jobs are meant to have.
  const bool brings_launch = client.is_on_demand() || (snapshot && client.is_here());
  const Json result = client.apply(files, flags.ns, flags.dry_run, brings_launch ? launch_here(snapshot) : Json());
  if (!flags.output.empty()) {
    print_value(result, flags.output);
    return kDone;
  }
  for (const Json& item : result["items"])
    print_action(kind_of(item), text(item["name"]), text(item["action"]) + (flags.dry_run ? " (dry run)" : ""));
  return kDone;
}

}  // namespace

Command apply_command() {
  return make_command("apply", "Create or update jobs, studies, runtimes, ConfigMaps and Secrets", "-f job.yaml",
                      apply);
}

}  // namespace trainledger::cli
