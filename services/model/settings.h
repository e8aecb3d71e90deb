#pragma once

#include <algorithm>

#include <vector>
#include "services/model/names.h"
#include "services/model/record.h"
#include "services/model/time.h"

namespace trainledger {

// The service's options that shape what the core decides. They reach it as events.
struct Settings {
  bool manage = false;       // Whether we are the controller of TrainJobs, or only observe them.
  std::string progress_url;  // The service's address as pods see it; empty leaves progress reporting off.
  Millis stall_after = 0;    // A running job that has been silent this long is stalled; 0 is never.

  std::string progress_ca;              // The authority that pods should trust there, in PEM.
  Millis startup_deadline = 0;          // A job whose pods have not all started by then fails; 0 is never.
  std::vector<std::string> namespaces;  // Those that are watched; none is all.

  std::vector<std::string> other_kinds;  // Those besides TrainJob that we are the controller of.
  std::string gang_scheduler;            // For jobs of replicas; empty for none.
  bool learns_rhythm = false;  // In place of `stall_after`, each job's own pauses set how long it may be silent.
  bool recovery = false;       // For the jobs that do not say.
  std::string own_image;       // On a cluster, that of the init container which unpacks a job's code.

  bool manages(const std::string& kind) const {
    return kind == names::kTrainJob ? manage : std::ranges::count(other_kinds, kind) > 0;
  }

  bool covers(const std::string& ns) const { return namespaces.empty() || std::ranges::count(namespaces, ns) > 0; }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("gangScheduler", self.gang_scheduler);
    visit("learnsRhythm", self.learns_rhythm);
    visit("manage", self.manage);
    visit("namespaces", self.namespaces);
    visit("otherKinds", self.other_kinds);
    visit("ownImage", self.own_image);
    visit("progressCa", self.progress_ca);
    visit("progressUrl", self.progress_url);
    visit("recovery", self.recovery);
    visit("stallAfter", self.stall_after);
    visit("startupDeadline", self.startup_deadline);
  }
  bool operator==(const Settings&) const = default;
};

}  // namespace trainledger
