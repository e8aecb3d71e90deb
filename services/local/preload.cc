#include "services/local/preload.h"

#include <sys/mman.h>
#include <unistd.h>

#include "services/system/files.h"

asm(".pushsection .rodata\n"
    "kLoopbackStart: .incbin \"" LOOPBACK_LIBRARY
    "\"\n"
    "kLoopbackEnd:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char kLoopbackStart[], kLoopbackEnd[];  // NOLINT(*-avoid-c-arrays)

namespace trainledger::local {

// In memory, since the data directory may not let code run, and $LD_PRELOAD cannot name a path with a space.
std::string loopback_library() {
  static const system::File kFile(::memfd_create("loopback", MFD_CLOEXEC));
  if (!kFile || !kFile.write({kLoopbackStart, kLoopbackEnd})) return "";
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(kFile.get());
}

}  // namespace trainledger::local
