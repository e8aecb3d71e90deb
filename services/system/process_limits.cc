#include "services/system/process_limits.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace trainledger::system {

Json own_process_limits() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  Json limits = {{"umask", mask}, {"niceness", ::getpriority(PRIO_PROCESS, 0)}, {"openFiles", files.rlim_cur}};
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) limits["cpus"].push_back(cpu);
  }
  return limits;
}

void adopt_process_limits(const Json& limits) {
  if (limits.contains("umask")) ::umask(static_cast<mode_t>(integer(limits["umask"])));
  if (limits.contains("niceness")) ::setpriority(PRIO_PROCESS, 0, static_cast<int>(integer(limits["niceness"])));
  if (rlimit files{}; limits.contains("openFiles") && ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::min<rlim_t>(integer(limits["openFiles"]), files.rlim_max);
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  cpu_set_t cpus{};
  for (const Json& cpu : field(limits, "cpus")) CPU_SET(static_cast<size_t>(integer(cpu)), &cpus);
  if (CPU_COUNT(&cpus) > 0) ::sched_setaffinity(0, sizeof cpus, &cpus);
}

}  // namespace trainledger::system
