#include "storage/postgres/lease.h"

#include <condition_variable>
#include <ctime>

#include "services/model/error.h"

namespace trainledger::storage::postgres {
namespace {

constexpr const char* kRole = "trainledger lease";
constexpr Millis kRenewal = 500;
constexpr Millis kLook = 200;
constexpr Millis kFreshFor = 2500;
constexpr Millis kDeposeAfter = 3000;
// After the database comes back, the old leader gets this long to take its lock again.
constexpr Millis kStandBack = 1500;

// It goes on while the machine is suspended, and nobody can set it.
Millis uptime() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * kSecond + now.tv_nsec / 1'000'000;
}

}  // namespace

Lease::Lease(const std::string& url) : connection_(url, kRole, /*keeps_session=*/true) {}

Lease::~Lease() {
  thread_ = {};
  if (locked_) release_leader_lock(connection_);
}

void release_leader_lock(Connection& connection) {
  try {
    connection.run_script("SELECT pg_advisory_unlock_all()");
  } catch (const Error&) {
    connection.close();  // Which lets go of it too.
  }
}

void Lease::compete(const std::string& address) {
  address_ = address;
  step();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop,
                                                   std::chrono::milliseconds(epoch_ != 0 && locked_ ? kRenewal : kLook),
                                                   [&] { return stop.stop_requested(); }))
      try_step();
  });
}

Leadership::Leader Lease::leader() const {
  const std::lock_guard lock(mutex_);
  return leader_;
}

bool Lease::is_fresh() const { return epoch_ != 0 && epoch_ == writing_epoch_ && uptime() - renewed_at_ < kFreshFor; }

void Lease::try_step() {
  try {
    step();
  } catch (const Error&) {
    // The lock went with the session, so another may lead at any moment.
    connection_.close();
    locked_ = false;
    renewed_at_ = 0;
    stand_back_until_ = leader().address == address_ ? 0 : uptime() + kStandBack;
    const std::lock_guard lock(mutex_);
    leader_.reachable = false;
  }
}

void Lease::step() {
  const Millis began = uptime();
  Leader seen{.reachable = true};
  Millis silence = 0;
  connection_.query(
      "SELECT epoch, address, (extract(epoch FROM clock_timestamp() - renewed) * 1000)::bigint FROM leader", {},
      [&](const sql::Row& row) {
        seen = {row.integer(0), row.text(1), true};
        silence = row.integer(2);
        return true;
      });
  if (seen.epoch != epoch_) epoch_ = 0;
  if (!locked_ && (epoch_ != 0 || began >= stand_back_until_)) locked_ = connection_.integer(kTryLeaderLock) == 1;

  if (locked_ && epoch_ == 0) {
    take_over();
    seen = {epoch_, address_, true};
    renewed_at_ = began;
  } else if (locked_) {
    if (connection_.integer("UPDATE leader SET renewed = clock_timestamp() WHERE epoch = ? RETURNING 1",
                            {epoch_.load()}) == 1)
      renewed_at_ = began;
  } else if (silence > kDeposeAfter && began >= stand_back_until_) {
    connection_.run(
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' "
        "AND granted "
        "AND datname = current_database() AND classid = 1414284359 AND objid = (hashtext(current_schema()) & "
        "2147483647)::oid "
        "AND application_name = ? AND (SELECT clock_timestamp() - renewed FROM leader) > ? * interval '1 millisecond'",
        {std::string_view(kRole), kDeposeAfter});
  }
  const std::lock_guard lock(mutex_);
  leader_ = std::move(seen);
}

void Lease::take_over() {
  const int64_t epoch = connection_.integer(
      "UPDATE leader SET epoch = epoch + 1, address = ?, renewed = clock_timestamp() RETURNING epoch", {address_});
  // A leader that froze in the middle of an append still has the head's row.
  connection_.run(
      "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE relation = "
      "'head'::regclass "
      "AND datname = current_database() AND mode <> 'AccessShareLock' AND application_name = ?",
      {std::string_view(kWriterRole)});
  connection_.run("UPDATE head SET epoch = ? WHERE epoch < ?", {epoch, epoch});
  epoch_ = epoch;
}

}  // namespace trainledger::storage::postgres
