#include "services/code/unpack.h"

#include <sys/stat.h>

#include "services/cli/command.h"
#include "services/model/error.h"
#include "services/model/names.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

constexpr size_t kMaxCredentialBytes = size_t{1} << 20U;

struct UnpackFlags {
  std::string digest;
  std::string directory;

  void add_to(CLI::App& app) {
    app.add_option("digest", digest, "The snapshot")->required();
    app.add_option("directory", directory, "Where to put it")->required();
  }
};

int unpack_code(const UnpackFlags& flags) {
  const std::string url = system::environment_variable(names::kProgressUrlVariable);
  if (url.empty())
    throw Error(Code::kBadRequest,
                std::string(names::kProgressUrlVariable) + " is not set; this command is for a job's pod");
  const auto file_named_by = [](const char* variable) {
    return system::read_user_file(system::environment_variable(variable), kMaxCredentialBytes);
  };
  ::umask(0);  // The trainer's image may have another user.
  code::unpack(flags.digest,
               code::parts_from_service(url, std::string(trim(file_named_by(names::kProgressTokenVariable))),
                                        url.starts_with("https:") ? file_named_by(names::kProgressCaVariable) : ""),
               flags.directory);
  return kDone;
}

}  // namespace

Command unpack_command() {
  return make_command("unpack", "As a pod's init container, fetch its job's code", "DIGEST /trainledger/work",
                      unpack_code);
}

}  // namespace trainledger::cli
