#pragma once

#include "services/json/json.h"
#include "services/model/error.h"

namespace trainledger::render {

inline constexpr size_t kMaxManifestBytes = size_t{3} << 20U;
inline constexpr size_t kMaxManifestNodes = 250'000;

// One document of a YAML or JSON file, and where each of its parts was written.
struct Document {
  std::string file;
  Json value;
  std::map<std::string, int> lines;  // By path, such as "spec.trainer.env[0].name"; "" is the document.

  // The line of `path`, or of the nearest part around it that was written.
  int line_of(std::string path) const;
};

// Reads every document that is not empty, with aliases and merge keys applied and scalars typed as kubectl does.
// Throws a BadRequest, or TooLarge, that names file and line.
std::vector<Document> read_yaml(std::string_view input, const std::string& file);

std::string write_yaml(const Json& value);

}  // namespace trainledger::render
