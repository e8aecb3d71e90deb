#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "services/cli/service.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {

int serve(const Flags& flags) {
  const StopSignals signals;
  std::string token = system::environment_variable("TRAINLEDGER_TOKEN");
  if (token.empty() && !flags.on_cluster()) token = system::kept_secret(system::state_directory() / "token");

  std::atomic<bool> failed = false;
  const Service service(flags, token, [&](const std::string&) {
    failed = true;
    ::kill(::getpid(), SIGTERM);
  });
  spdlog::info("listening on {}", service.url());
  print(service.url() + "\n");
  flush_results();
  while (!signals.wait(kHour)) {
  }
  spdlog::info("stopping; running pods go on");
  return failed ? kFailed : kDone;
}

}  // namespace trainledger::cli
