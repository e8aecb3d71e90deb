#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "services/cli/service.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {

int serve(const Flags& flags) {
  const StopSignals signals;
  const std::string token = flags.on_cluster() ? "" : owner_token();

  std::atomic<bool> failed = false;
  const Service service(flags, token, [&](const std::string&) {
    failed = true;
    ::kill(::getpid(), SIGTERM);
  });
  spdlog::info("listening on {}", service.url());
  print(service.url() + "\n");
  if (!token.empty()) print(fmt::format("{}/#token={}\n", service.url(), system::url_encode(token)));
  flush_results();
  while (!signals.wait(kHour)) {
  }
  spdlog::info("stopping; running pods go on");
  return failed ? kFailed : kDone;
}

}  // namespace trainledger::cli
