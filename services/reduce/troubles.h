#pragma once

#include "services/reduce/attempts.h"

namespace trainledger::reduce {

// What is wrong with the present attempt, or will be if nothing new is heard.
struct Symptom {
  Trouble trouble = Trouble::kFailure;
  Millis due = 0;  // When it is to be decided on.
  const PodRecord* pod = nullptr;
  FailureClass failure_class = FailureClass::kUnknown;
  std::string reason;
  std::string evidence;
  std::set<std::string> nodes;
  Blame blame = Blame::kPossible;
};

// The one that is due first. Nothing for a job without recovery, or once its attempt has been decided on.
std::optional<Symptom> symptom_of(const Job& job);

// The pods of the last attempt, if that is of the present JobSet.
Pods pods_of_present_attempt(const Job& job);

// While the job hangs, the `occasion` under which each live pod's last output is to be saved; else empty.
std::string occasion_of_hang(const Job& job);

// Since when the node is known not to be ready; else 0.
Millis not_ready_since(const Job& job, const std::string& node);

// A node that is not ready may come back, so it gets this long.
inline constexpr Millis kLostNodeWait = 30 * kSecond;

}  // namespace trainledger::reduce
