#include <unistd.h>
#include <array>
#include "services/cli/command.h"
#include "services/cli/terminal.h"
#include "services/engine/clock.h"
#include "services/local/event_files.h"
#include "services/server/service.h"

namespace trainledger::cli {
namespace {

struct TensorBoardFlags {
  std::vector<std::string> directories;

  void add_to(CLI::App& app) {
    app.add_option("directory", directories, "Where the files are written; it need not exist yet")->required();
  }
};

int follow_event_files(const TensorBoardFlags& flags) {
  const server::StopSignals signals;
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  // Every writer puts its host in the file's name, which tells this pod's files from others on a shared volume.
  const auto is_ours = [mark = "." + std::string(host.data()) + "."](const std::filesystem::path& file) {
    return contains(file.filename().string() + ".", mark);
  };
  local::EventFiles files({flags.directories.begin(), flags.directories.end()}, engine::wall_time(), is_ours);
  for (bool last = false;; last = signals.wait(kSecond)) {
    print(files.read(last));
    flush_results();
    if (last) return kDone;
  }
}

}  // namespace

Command tensorboard_command() {
  return make_command("tensorboard",
                      "As a sidecar, print the scalars that this pod writes to TensorBoard's event files", "/logs",
                      follow_event_files);
}

}  // namespace trainledger::cli
