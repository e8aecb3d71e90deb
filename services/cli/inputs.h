#pragma once

#include <fstream>
#include "services/kinds/kinds.h"
#include "services/render/manifest.h"
#include "services/render/render.h"
#include "services/system/files.h"

// Readers of what the user typed. Each throws a BadRequest that names the flag or file.
namespace trainledger::cli {

std::vector<render::SourceFile> read_files(const std::vector<std::string>& paths);

// Keeps the objects of other projects. Files that hold nothing of ours are refused like any other.
std::vector<render::Document> read_with_other_kinds(const std::vector<std::string>& paths, const std::string& ns);

// A path of "-" is stdin.
inline std::string input_name(const std::string& path) { return path == "-" ? "stdin" : path; }
std::ifstream open_input(const std::string& path);

// The document itself, or for a study the job of a sample trial. A template's ConfigMap must be among `documents`.
Json job_in(const Json& document, const std::vector<render::Document>& documents);
// The objects of that job. A fault is told as one of the document.
Json render_in(const Json& document, const Json& job, const render::Runtimes& runtimes);

// RFC 3339, a date, or a duration that counts back from now.
Millis read_time(const std::string& value, const char* flag_name);

// The kind of "study" on the command line: an Experiment or an OptimizationJob.
inline constexpr const char* kAnyStudy = "Study";
inline bool names_studies(const std::string& kind) { return kind == kAnyStudy || is_study_kind(kind); }

// The kind of "job" on the command line, and of a bare name.
inline constexpr const char* kAnyJob = "AnyJob";
inline bool names_jobs(const std::string& kind) { return kind == kAnyJob || is_training_kind(kind); }

struct Names {
  std::string kind;
  std::vector<std::string> names;
};

// kubectl's forms: NAME..., KIND NAME... and KIND/NAME. A lone word is a kind only if `kind_alone` allows it.
Names read_names(const std::vector<std::string>& words, bool kind_alone = false);

}  // namespace trainledger::cli
