#pragma once

#include "services/engine/engine.h"
#include "services/local/directory.h"
#include "services/render/render.h"

namespace trainledger::local {

// One object of an apply, checked and ready to be stored.
struct Change {
  Json object;
  std::string action;
  std::optional<StringMap> secret_values;
};

// Checks `object`, which is one of `applied`, against what the engine has. Throws its errors, and stages nothing.
Change admit_change(engine::Engine& engine, const Directory& directory, const render::Runtimes& runtimes,
                    const std::vector<render::Document>& applied, const Json& object,
                    std::vector<std::string>& warnings);

}  // namespace trainledger::local
