#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "storage/postgres/connection.h"
#include "storage/store.h"

namespace trainledger::storage::postgres {

// The session that has this advisory lock leads, or fills the store. So a leader that dies lets go at once.
inline constexpr const char* kTryLeaderLock =
    "SELECT pg_try_advisory_lock(1414284359, hashtext(current_schema()) & 2147483647)::int";

// The server would notice only a moment later that the session has ended, when the next command may be asking already.
void release_leader_lock(Connection& connection);

// Leadership by that lock, and by a row that the leader renews. One that stops renewing has its session ended by
// another. Neither is what keeps the log safe: the epoch in each append is.
class Lease final : public Leadership {
 public:
  explicit Lease(const std::string& url);
  ~Lease() override;

  void compete(const std::string& address) override;
  int64_t our_epoch() const override { return epoch_; }
  void write_as(int64_t epoch) override { writing_epoch_ = epoch; }
  Leader leader() const override;

  int64_t writing_epoch() const { return writing_epoch_; }
  // Whether the term that we write for was renewed so lately that no other can have ended it for silence.
  bool is_fresh() const;

 private:
  void try_step();
  void step();
  void take_over();

  Connection connection_;
  std::string address_;
  bool locked_ = false;
  Millis stand_back_until_ = 0;
  std::atomic<int64_t> epoch_ = 0;
  std::atomic<int64_t> writing_epoch_ = 0;
  std::atomic<Millis> renewed_at_ = 0;
  mutable std::mutex mutex_;
  Leader leader_;
  std::jthread thread_;
};

}  // namespace trainledger::storage::postgres
