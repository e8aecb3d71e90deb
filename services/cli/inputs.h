#pragma once

#include "services/cli/commands.h"
#include "services/model/time.h"
#include "services/render/manifest.h"

// Readers of what the user typed. Each throws a BadRequest that names the flag or file.
namespace trainledger::cli {

std::vector<render::SourceFile> read_files(const std::vector<std::string>& paths);

Millis read_duration(const std::string& value, const char* flag_name);

std::string store_path(const Flags& flags);

struct Names {
  std::string kind;  // TrainJob unless another is given.
  std::vector<std::string> names;
};

// kubectl's forms: NAME..., KIND NAME... and KIND/NAME. A lone word is a kind only if `kind_alone` allows it.
Names read_names(const std::vector<std::string>& words, bool kind_alone = false);

}  // namespace trainledger::cli
