#include "services/local/rank_pipes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "services/model/ranks.h"
#include "services/model/strings.h"
#include "services/output/long_lines.h"

namespace trainledger::local {
namespace {

constexpr const char* kShell = "/bin/bash";
constexpr size_t kLongestLine = size_t{64} << 10U;

// The interpreter is torchrun's own, as it would be without us. With -p, bash reads no file of the user's.
constexpr const char* kScript = R"(#!/bin/bash -p
unset PYTHON_EXEC
[[ -n $TORCHELASTIC_RUN_ID ]] || exec python3 "$@"
IFS= read -rd '' python </proc/$PPID/cmdline
pipe=${0%/*}/$RANK
if ((LOCAL_WORLD_SIZE > 1)) && { [[ -p $pipe ]] || mkfifo "$pipe"; }; then exec >"$pipe" 2>&1; fi
exec "$python" "$@"
)";

std::string marked(std::string_view lines, int64_t rank) {
  std::string output;
  while (!lines.empty()) {
    const std::string_view line = take_line(lines);
    std::string_view rest = line;
    if (line != "\r" && !take_rank_mark(rest)) output += fmt::format("[rank{}]: ", rank);
    output += line;
  }
  return output;
}

}  // namespace

RankPipes::RankPipes(system::Path directory) : directory_(std::move(directory)) {
  system::write_private_file(directory_ / "python", kScript);
  permissions(directory_ / "python", std::filesystem::perms::owner_all);
}

std::string RankPipes::launcher() const {
  const std::string script = std::filesystem::absolute(directory_ / "python");
  return ::access(script.c_str(), X_OK) == 0 && ::access(kShell, X_OK) == 0 ? script : "";
}

void RankPipes::add_to(std::vector<pollfd>& sources) const {
  for (const auto& [rank, pipe] : pipes_) sources.push_back({pipe.file.get(), POLLIN, 0});
}

bool RankPipes::copy(OutputWriter& writer, bool finished) {
  std::error_code gone;
  for (const auto& file : std::filesystem::directory_iterator(directory_, gone)) {
    const auto rank = parse_integer(file.path().filename().string());
    // Opened for writing too, so that it outlasts a process that torchrun restarts.
    if (rank && !pipes_.contains(*rank)) pipes_[*rank].file = system::File(file.path(), O_RDWR | O_NONBLOCK);
  }
  bool copied = false;
  for (auto& [rank, pipe] : pipes_) {
    std::array<char, kLongestLine> buffer;
    const ssize_t count = ::read(pipe.file.get(), buffer.data(), buffer.size());
    std::string& unread = pipe.unfinished_line.append(buffer.data(), std::max<ssize_t>(count, 0));
    copied = copied || count > 0;
    if (!unread.empty() && count <= 0 && finished) unread += '\n';
    size_t whole = unread.find_last_of("\r\n") + 1;
    if (unread.size() - whole > kLongestLine) {
      whole += output::safe_cut(std::string_view(unread).substr(whole));
      unread.insert(whole++, 1, '\n');
    }
    if (whole > 0) writer.append(marked(std::string_view(unread).substr(0, whole), rank));
    unread.erase(0, whole);
  }
  return copied;
}

}  // namespace trainledger::local
