#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

namespace trainledger::local {

// Every process below this one, whatever its process group or session.
std::vector<pid_t> descendants();

// By a signal such as SIGSTOP, and not by a debugger.
bool is_stopped(pid_t pid);
bool has_handler_for(pid_t pid, int signal);
bool is_pending(pid_t pid, int signal);
// A thread blocks a signal while it runs its handler.
size_t count_threads_blocking(pid_t pid, int signal);

// The processes whose environment holds exactly this NAME=value.
std::vector<pid_t> processes_with(std::string_view variable);

}  // namespace trainledger::local
