#include <fmt/core.h>
#include <unistd.h>

#include "services/cli/client.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/engine/platform.h"
#include "services/model/strings.h"

// The commands that are one request for each object.
namespace trainledger::cli {
namespace {

void report(const std::string& kind, const std::string& name, const std::string& action) {
  print(fmt::format("{}/{} {}\n", lower(kind), name, action));
}

// That of the job which a write to this name would reach.
std::string kind_of_job(const Client& client, const JobName& job) {
  if (job.kind != kAnyJob) return job.kind;
  try {
    const Json found = client.get(
        "/api/v1/jobs" +
        system::query_string({{"namespace", job.ns}, {"name", job.name}, {"deleted", "false"}, {"order", "newest"}}));
    for (const Json& view : field(found, "items")) {
      if (job.uid.empty() || field(view, "uid") == job.uid) return kind_of(view);
    }
  } catch (const Error& error) {
    if (error.code() != Code::kForbidden) throw;  // Who may write need not be allowed to list.
  }
  return names::kTrainJob;
}

int post_to_jobs(const Flags& flags, const char* verb, const char* done) {
  const Client client(flags);
  for (const JobName& job : client.chosen_jobs(flags)) {
    client.call("POST", job.path(verb));
    report(kind_of_job(client, job), job.name, done);
  }
  return kDone;
}

std::vector<engine::ObjectRef> objects_to_delete(const Client& client, const Flags& flags) {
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
    for (const JobName& job : client.chosen_jobs(flags, /*takes_studies=*/true))
      objects.push_back({named.kind, job.ns, job.name, job.uid});
  } else {
    for (const auto& name : named.names) objects.push_back({named.kind, flags.ns, name});
  }
  return objects;
}

std::string as_text(const std::optional<int64_t>& number) { return number ? std::to_string(*number) : ""; }

}  // namespace

int apply(const Flags& flags) {
  const auto files = read_files(flags.files);
  render::read_manifests(files,
                         flags.namespace_or_default());  // Bytes that are not UTF-8 would not survive the journey.
  const Json result = Client(flags).apply(files, flags.ns, flags.dry_run);
  if (!flags.output.empty()) {
    print_value(result, flags.output);
    return kDone;
  }
  for (const Json& item : result["items"])
    report(kind_of(item), text(item["name"]), text(item["action"]) + (flags.dry_run ? " (dry run)" : ""));
  return kDone;
}

int suspend(const Flags& flags) { return post_to_jobs(flags, "/suspend", "suspended"); }

int resume(const Flags& flags) { return post_to_jobs(flags, "/resume", "resumed"); }

int remove(const Flags& flags) {
  const Client client(flags);
  int status = kDone;
  for (const auto& [kind, ns, name, uid] : objects_to_delete(client, flags)) {
    try {
      const std::string shown = kind_of_job(client, JobName::named(kind, ns, name, uid));
      client.call("DELETE", names_jobs(kind) || names_studies(kind)
                                ? JobName::named(kind, ns, name, uid).path()
                                : fmt::format("/api/v1/resources/{}/{}{}", kind, system::url_encode(name),
                                              system::query_string({{"namespace", ns}})));
      report(shown, name, "deleted");
    } catch (const Error& error) {
      if (error.code() != Code::kNotFound) throw;
      if (flags.ignore_not_found) continue;
      tell(std::string("error: ") + error.what());
      status = kFailed;
    }
  }
  return status;
}

int logs(const Flags& flags) {
  const Client client(flags);
  const bool on_terminal = ::isatty(STDOUT_FILENO) == 1;
  for (const JobName& job : client.chosen_jobs(flags)) {
    if (flags.erase) {
      client.call("DELETE", job.path("/logs"));
      report(kind_of_job(client, job), job.name, "output erased");
      continue;
    }
    const StringMap query = {{"pod", flags.pod},
                             {"container", flags.container},
                             {"rank", as_text(flags.rank)},
                             {"attempt", as_text(flags.attempt)},
                             {"tail", as_text(flags.tail)},
                             {"follow", flags.follow ? "true" : ""},
                             {"at", flags.at}};
    client.stream(job.path("/logs", query), [&](std::string_view bytes) {
      std::string shown(bytes);
      if (on_terminal) std::erase(shown, '\x1b');
      print(shown);
      flush_results();
      return true;
    });
  }
  return kDone;
}

}  // namespace trainledger::cli
