#include "tests/support/postgres.h"

#include "services/model/strings.h"
#include "services/system/command.h"
#include "services/system/crypto.h"

namespace trainledger::test {

// Tests run in tests/.
PostgresServer::PostgresServer()
    : directory_(std::filesystem::temp_directory_path() / ("trainledger-postgres-" + system::random_hex(8))),
      url_(trim(system::output_of({"./postgres-server", "start", directory_}, {}, kMinute))) {}

PostgresServer::~PostgresServer() {
  system::output_of({"./postgres-server", "stop", directory_, "immediate"}, {}, kMinute);
  std::filesystem::remove_all(directory_);
}

}  // namespace trainledger::test
