#pragma once

#include "tests/support/fixtures.h"

namespace trainledger::test {

// A PostgreSQL server of this test's own.
class PostgresServer {
 public:
  PostgresServer();
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;
  ~PostgresServer();

  const std::string& url() const { return url_; }

 private:
  system::Path directory_;
  std::string url_;
};

}  // namespace trainledger::test
