#pragma once

#include <string_view>
#include <vector>

namespace trainledger {

struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

// Files of the source tree that the build compiles in, so that the binary needs no checkout.
namespace embedded {
std::vector<EmbeddedFile> runtimes();
std::vector<EmbeddedFile> schemas();
std::vector<EmbeddedFile> sqlite_migrations();
std::vector<EmbeddedFile> sqlite_dictionary();
std::vector<EmbeddedFile> postgres_migrations();
std::vector<EmbeddedFile> failure_patterns();
std::vector<EmbeddedFile> site_customization();
std::vector<EmbeddedFile> openapi();
std::vector<EmbeddedFile> web_page();
}  // namespace embedded

}  // namespace trainledger
