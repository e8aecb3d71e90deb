#include "services/cli/artifacts.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "services/cli/terminal.h"
#include "services/system/crypto.h"

namespace trainledger::cli {
namespace {

constexpr size_t kArtifactsTold = 3;

struct ArtifactsFlags : ClientFlags {
  std::string name;
  std::vector<std::string> paths;
  std::string uid;
  std::string directory;
  std::string output;

  void add_to(CLI::App& app) {
    add_client(app);
    app.add_option("name", name, "A job or trial; a study stands for its best trial")->required();
    app.add_option("path", paths, "Only these files or directories");
    app.add_option("--uid", uid, "An earlier job of the same name");
    app.add_option("--download", directory, "Copy them into this directory");
    add_output(app, output);
  }
};

Json chosen_artifacts(const Json& all, const std::vector<std::string>& paths) {
  if (paths.empty()) return all;
  Json chosen = Json::array();
  for (const std::string& given : paths) {
    const std::string wanted = (system::Path(given).lexically_normal() / "").native();
    const size_t before = chosen.size();
    for (const Json& artifact : all) {
      if ((text(artifact["path"]) + "/").starts_with(wanted)) chosen.push_back(artifact);
    }
    if (chosen.size() == before) throw Error(Code::kNotFound, fmt::format("the job has no artifact \"{}\"", given));
  }
  return chosen;
}

// A file gets its name only once it is whole, and none is written through a link.
void download(const Client& client, const JobName& job, const Json& artifact, const system::Path& directory) {
  const system::Path path = text(artifact["path"]);
  if (!artifact.contains("bytes"))
    throw Error(Code::kConflict, fmt::format("{} cannot be downloaded from here; it is at {}", path.string(),
                                             text(artifact["address"])));
  const auto fail = [&] {
    return Error(Code::kUnavailable,
                 fmt::format("cannot write {}: {}", (directory / path).string(), std::strerror(errno)));
  };
  std::filesystem::create_directories(directory);
  const system::File root(directory, O_RDONLY | O_DIRECTORY);
  const system::Path draft = path.parent_path() / (".draft-" + system::random_hex(8));
  errno = EINVAL;
  const system::File file = system::is_plain_relative(path.native())
                                ? system::open_beneath(root, draft.native(), O_WRONLY | O_CREAT | O_EXCL, 0666)
                                : system::File();
  if (!file) throw fail();
  try {
    client.stream(job.path("/artifact", {{"path", path}}), [&](std::string_view bytes) {
      if (!file.write(bytes)) throw fail();
      return true;
    });
    if (::renameat(root.get(), draft.c_str(), root.get(), path.c_str()) != 0) throw fail();
  } catch (...) {
    ::unlinkat(root.get(), draft.c_str(), 0);
    throw;
  }
  print(printable((directory / path).string()) + "\n");
}

int artifacts(const ArtifactsFlags& flags) {
  const Client client(flags);
  const Names named = read_names({flags.name});
  const JobName job = JobName::of(
      client.run_named(JobName::named(named.kind, flags.namespace_or_default(), named.names.front(), flags.uid)));
  const Json listed = client.get(job.path("/artifacts"));
  if (flag(listed["truncated"])) {
    const std::string message =
        fmt::format("the job has more than the {} files that are listed", listed["items"].size());
    if (!flags.directory.empty()) throw Error(Code::kConflict, message + "; copy them from their addresses");
    tell("warning: " + message);
  }
  const Json items = chosen_artifacts(listed["items"], flags.paths);
  if (!flags.output.empty() && flags.directory.empty()) {
    print_value({{"items", items}}, flags.output);
  } else if (items.empty()) {
    tell("the job has no artifacts");
  } else if (!flags.directory.empty()) {
    for (const Json& artifact : items) download(client, job, artifact, flags.directory);
  } else {
    std::vector<Row> rows = {{"PATH", "BYTES", "ADDRESS"}};
    for (const Json& item : items)
      rows.push_back({text(item["path"]), item.contains("bytes") ? dump(item["bytes"]) : "-", text(item["address"])});
    print(table(rows));
  }
  return kDone;
}

}  // namespace

void tell_of_artifacts(const Client& client, const Json& job) {
  const Json items = client.get(JobName::of(job).path("/artifacts"))["items"];
  for (size_t i = 0; i < std::min(items.size(), kArtifactsTold); ++i) tell("wrote " + text(items[i]["address"]));
  if (items.size() > kArtifactsTold) tell("and more, which `trainledger artifacts " + text(job["name"]) + "` lists");
  if (items.empty() && !client.is_local() && job.contains("code"))
    tell("any files that it wrote go with its pods; --output-claim keeps them");
}

Command artifacts_command() {
  return make_command("artifacts", "List or download the files that a job has written",
                      "train-x7k2p model.pt --download .", artifacts);
}

}  // namespace trainledger::cli
