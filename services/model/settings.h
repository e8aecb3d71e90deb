#pragma once

#include "services/model/record.h"
#include "services/model/time.h"

namespace trainledger {

// The service's options that shape what the core decides. They reach it as events.
struct Settings {
  bool manage = false;       // Whether we are the controller of TrainJobs, or only observe them.
  std::string progress_url;  // The service's address as pods see it; empty leaves progress reporting off.
  Millis stall_after = 0;    // A running job that has been silent this long is stalled; 0 is never.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("manage", self.manage);
    visit("progressUrl", self.progress_url);
    visit("stallAfter", self.stall_after);
  }
  bool operator==(const Settings&) const = default;
};

}  // namespace trainledger
