#include "services/local/preload.h"

#include <sys/mman.h>
#include <unistd.h>

#include <list>

#include "services/system/files.h"

asm(".pushsection .rodata\n"
    "kLoopbackStart: .incbin \"" PRELOAD_DIRECTORY
    "/libloopback.so\"\n"
    "kCopyOnWriteStart: .incbin \"" PRELOAD_DIRECTORY
    "/libcopy_on_write.so\"\n"
    "kKatibStart: .incbin \"" PRELOAD_DIRECTORY
    "/libkatib.so\"\n"
    "kLibrariesEnd:\n"
    ".popsection");
// NOLINTNEXTLINE(*-avoid-c-arrays)
extern "C" [[gnu::visibility("hidden")]] const char kLoopbackStart[], kCopyOnWriteStart[], kKatibStart[],
    kLibrariesEnd[];

namespace trainledger::local {
namespace {

// In memory, since the data directory may not let code run, and $LD_PRELOAD cannot name a path with a space.
std::string path_for(std::string_view library) {
  static std::list<system::File> files;
  const system::File& file = files.emplace_back(::memfd_create("preload", MFD_CLOEXEC));
  if (!file || !file.write(library)) return "";
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(file.get());
}

}  // namespace

std::string loopback_library() { return path_for({kLoopbackStart, kCopyOnWriteStart}); }
std::string copy_on_write_library() { return path_for({kCopyOnWriteStart, kKatibStart}); }
std::string katib_library() { return path_for({kKatibStart, kLibrariesEnd}); }

}  // namespace trainledger::local
