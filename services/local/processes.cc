#include "services/local/processes.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "services/model/strings.h"
#include "services/system/files.h"

namespace trainledger::local {
namespace {

// The content of /proc/PID/`file` for every process that lets us read it.
std::map<pid_t, std::string> read_all(const char* file) {
  std::map<pid_t, std::string> contents;
  std::error_code error;
  for (std::filesystem::directory_iterator next("/proc", error), end; next != end; next.increment(error)) {
    const auto pid = parse_integer(next->path().filename().string());
    if (auto content = pid ? system::read_file(next->path() / file) : std::nullopt)
      contents[static_cast<pid_t>(*pid)] = std::move(*content);
  }
  return contents;
}

// Empty if the process is gone.
std::string status_line(pid_t pid, const std::string& name) {
  const std::string status = system::read_file("/proc/" + std::to_string(pid) + "/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(name + ":")) return std::string(trim(line.substr(name.size() + 1)));
  }
  return "";
}

bool is_in_mask(pid_t pid, const std::string& mask, int signal) {
  return ((std::strtoull(status_line(pid, mask).c_str(), nullptr, 16) >> (signal - 1)) & 1U) != 0;
}

}  // namespace

std::vector<pid_t> descendants() {
  std::multimap<int64_t, pid_t> children;
  for (const auto& [pid, stat] : read_all("stat")) {
    // "pid (name) state parent ...", where the name may hold anything.
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (fields.size() > 2) children.emplace(parse_integer(fields[2]).value_or(0), pid);
  }
  std::vector<pid_t> found = {::getpid()};
  for (size_t i = 0; i < found.size(); ++i) {
    while (auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

bool is_stopped(pid_t pid) { return status_line(pid, "State").starts_with('T'); }

bool has_handler_for(pid_t pid, int signal) { return is_in_mask(pid, "SigCgt", signal); }

bool is_pending(pid_t pid, int signal) { return is_in_mask(pid, "ShdPnd", signal); }

size_t count_threads_blocking(pid_t pid, int signal) {
  size_t count = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator next("/proc/" + std::to_string(pid) + "/task", error), end; next != end;
       next.increment(error)) {
    const auto thread = parse_integer(next->path().filename().string());
    if (thread && is_in_mask(static_cast<pid_t>(*thread), "SigBlk", signal)) ++count;
  }
  return count;
}

std::vector<pid_t> processes_with(std::string_view variable) {
  std::vector<pid_t> found;
  for (const auto& [pid, environment] : read_all("environ")) {
    if (std::ranges::count(split(environment, '\0'), variable) > 0) found.push_back(pid);
  }
  return found;
}

}  // namespace trainledger::local
