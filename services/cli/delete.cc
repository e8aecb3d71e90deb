#include <fmt/core.h>
#include "services/cli/client.h"
#include "services/cli/terminal.h"
#include "services/engine/platform.h"

namespace trainledger::cli {
namespace {

struct DeleteFlags : ChoiceFlags {
  std::vector<std::string> files;
  bool ignore_not_found = false;

  void add_to(CLI::App& app) {
    add_choice(app);
    add_files(app, files);
    app.add_flag("--ignore-not-found", ignore_not_found, "An object that is not there is no error");
  }
};

std::vector<engine::ObjectRef> objects_to_delete(const Client& client, const DeleteFlags& flags) {
  std::vector<engine::ObjectRef> objects;
  const Names named = read_names(flags.words, !flags.selector.empty());
  if (!flags.files.empty()) {
    if (!flags.words.empty() || !flags.selector.empty())
      throw Error(Code::kBadRequest, "give either -f, or names, or -l");
    for (const auto& document : render::read_manifests(read_files(flags.files), flags.namespace_or_default())) {
      const Json& object = document.value;
      if (kind_of(object) != "Namespace") objects.push_back({kind_of(object), namespace_of(object), name_of(object)});
    }
  } else if (names_jobs(named.kind) || names_studies(named.kind) || named.names.empty()) {
    for (const JobName& job : client.chosen_jobs(flags, /*takes_studies=*/true, flags.ignore_not_found))
      objects.push_back({named.kind, job.ns, job.name, job.uid});
  } else {
    for (const auto& name : named.names) objects.push_back({named.kind, flags.ns, name});
  }
  return objects;
}

int delete_objects(const DeleteFlags& flags) {
  const Client client(flags);
  int status = kDone;
  for (const auto& [kind, ns, name, uid] : objects_to_delete(client, flags)) {
    try {
      const std::string shown = client.kind_of_job(JobName::named(kind, ns, name, uid));
      client.call("DELETE", names_jobs(kind) || names_studies(kind)
                                ? JobName::named(kind, ns, name, uid).path()
                                : fmt::format("/api/v1/resources/{}/{}{}", kind, system::url_encode(name),
                                              system::query_string({{"namespace", ns}})));
      print_action(shown, name, "deleted");
    } catch (const Error& error) {
      if (error.code() != Code::kNotFound) throw;
      if (flags.ignore_not_found) continue;
      tell(std::string("error: ") + error.what());
      status = kFailed;
    }
  }
  return status;
}

}  // namespace

Command delete_command() {
  return make_command("delete", "Stop and delete jobs or studies, whose history stays; or delete other objects",
                      "train", delete_objects);
}

}  // namespace trainledger::cli
