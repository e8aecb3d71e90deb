#pragma once

#include <set>
#include <stop_token>
#include "services/engine/loop.h"

namespace trainledger::kubernetes {

// Copies the curves of the trials that Katib has finished from its DB manager into the log.
class KatibHistory {
 public:
  // `address` is HOST:PORT.
  KatibHistory(const storage::Store& store, std::string address) : store_(store), address_(std::move(address)) {}

  void run(engine::Loop& loop, const std::function<bool()>& listed, const std::stop_token& stop);

 private:
  void import_study(engine::Loop& loop, const storage::StudyRow& study, const std::stop_token& stop) const;

  const storage::Store& store_;
  std::string address_;
  std::map<std::string, Position> done_;  // How far each study had got when it was last looked at.
};

}  // namespace trainledger::kubernetes
