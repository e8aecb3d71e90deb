#include "services/cli/output_relay.h"

#include <unistd.h>

#include "services/cli/terminal.h"
#include "services/kubernetes/client.h"

namespace trainledger::cli {

OutputRelay::OutputRelay(const Client& client, JobName job, std::string prefix)
    : client_(client), job_(std::move(job)), prefix_(std::move(prefix)), thread_([this](const std::stop_token& stop) {
        relay(stop);
        has_ended_ = true;
      }) {}

// After an outage the output is read from its start again, and what was shown is passed over.
void OutputRelay::relay(const std::stop_token& stop) {
  do {
    size_t read = 0;
    try {
      const auto receive = [&](std::string_view bytes) {
        read += bytes.size();
        if (read > shown_) show(bytes.substr(bytes.size() - (read - std::exchange(shown_, read))));
        return true;
      };
      client_.stream(job_.path("/logs", {{"follow", "true"}}), receive, stop);
      if (!unfinished_line_.empty()) show("\n");
      return;
    } catch (const Error& error) {
      if (error.code() == Code::kUnavailable && std::ferror(stdout) == 0) continue;
      return tell("warning: the output of " + job_.name + " is not shown: " + error.what());
    }
  } while (kubernetes::sleep_for(kSecond, stop));
}

void OutputRelay::show(std::string_view bytes) {
  std::string shown;
  if (prefix_.empty()) {
    shown = bytes;
  } else {
    unfinished_line_ += bytes;
    for (size_t end = 0; (end = unfinished_line_.find('\n')) != std::string::npos; unfinished_line_.erase(0, end + 1))
      shown += prefix_ + unfinished_line_.substr(0, end + 1);
  }
  cli::print(::isatty(STDOUT_FILENO) == 1 ? without_steering(shown) : shown);
  flush_results();
}

}  // namespace trainledger::cli
