#include "services/cli/inputs.h"

#include <fmt/core.h>

#include <set>

#include <cstring>
#include "services/engine/clock.h"
#include "services/model/names.h"
#include "services/model/strings.h"
#include "services/render/legacy.h"
#include "services/render/trial.h"
#include "services/render/validate.h"
#include "services/system/files.h"

namespace trainledger::cli {
namespace {

std::string kind_named(std::string_view word) {
  static const StringMap kKinds = {{"job", kAnyJob},
                                   {"runtime", names::kClusterRuntime},
                                   {"clustertrainingruntime", names::kClusterRuntime},
                                   {"trainingruntime", names::kRuntime},
                                   {"configmap", names::kConfigMap},
                                   {"secret", names::kSecret},
                                   {"persistentvolumeclaim", names::kClaim},
                                   {"pvc", names::kClaim},
                                   {"node", names::kNode},
                                   {"study", kAnyStudy},
                                   {"studie", kAnyStudy}};
  if (word.ends_with('s')) word.remove_suffix(1);
  for (const auto& kind : kinds_where(is_manageable_kind)) {
    if (lower(kind) == lower(word)) return kind;
  }
  const auto found = kKinds.find(lower(word));
  return found == kKinds.end() ? "" : found->second;
}

}  // namespace

std::vector<render::SourceFile> read_files(const std::vector<std::string>& paths) {
  std::vector<render::SourceFile> files;
  for (const auto& path : paths) {
    std::set<std::string> names = {path};
    if (std::filesystem::is_directory(path)) {
      names.clear();
      for (const auto& file : std::filesystem::directory_iterator(path)) {
        const auto extension = file.path().extension();
        if (extension == ".yaml" || extension == ".yml" || extension == ".json") names.insert(file.path());
      }
      if (names.empty()) throw Error(Code::kBadRequest, path + ": the directory has no .yaml, .yml or .json file");
    }
    for (const auto& name : names)
      files.push_back({name == "-" ? "stdin" : name, system::read_user_file(name, render::kMaxManifestBytes)});
  }
  return files;
}

std::vector<render::Document> read_with_other_kinds(const std::vector<std::string>& paths, const std::string& ns) {
  const auto files = read_files(paths);
  auto documents = render::read_manifests(files, ns, {.keeps_other_kinds = true});
  const bool has_none = std::ranges::all_of(documents, render::is_of_another_project, &render::Document::value);
  return has_none ? render::read_manifests(files, ns) : documents;
}

std::ifstream open_input(const std::string& path) {
  std::ifstream input(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  if (input) input.peek();
  if (input.fail() || input.bad())
    throw Error(Code::kBadRequest, fmt::format("cannot read {}: {}", input_name(path), std::strerror(errno)));
  return input;
}

Json job_in(const Json& document, const std::vector<render::Document>& documents) {
  if (!is_study_kind(kind_of(document))) return document;
  std::string template_text;
  if (const auto source = render::template_source(document)) {
    try {
      template_text = render::template_in(
          render::find_document(documents, object_key(names::kConfigMap, source->ns, source->name)), *source);
    } catch (const Error& error) {
      throw render::template_error(document, error);
    }
  }
  return render::sample_trial_job(document, render::read_study(document), template_text);
}

Json render_in(const Json& document, const Json& job, const render::Runtimes& runtimes) {
  try {
    if (is_legacy_kind(kind_of(job))) return render::render_legacy_job(job);
    return render::render_job(job, render::runtime_for(job, runtimes));
  } catch (const Error& error) {
    throw is_study_kind(kind_of(document)) ? render::template_error(document, error) : error;
  }
}

Millis read_time(const std::string& value, const char* flag_name) {
  for (const std::string& spelling : {value, value + "T00:00:00Z"}) {
    if (const auto time = parse_time(spelling)) return *time;
  }
  if (const auto ago = parse_duration(value); ago && !parse_number(value))
    return std::max<Millis>(engine::wall_time() - *ago, 1);
  throw Error(
      Code::kBadRequest,
      fmt::format("{}: must be a time such as 2026-01-02T03:04:05Z, a date, or a duration ago such as 30d", flag_name));
}

Names read_names(const std::vector<std::string>& words, bool kind_alone) {
  Names read{kAnyJob, words};
  if (!words.empty() && (words.size() > 1 || kind_alone) && !kind_named(words[0]).empty()) {
    read = {kind_named(words[0]), {words.begin() + 1, words.end()}};
  }
  for (size_t i = 0; i < read.names.size(); ++i) {
    std::string& name = read.names[i];
    const size_t slash = name.find('/');
    if (slash == std::string::npos) continue;
    const std::string kind = kind_named(name.substr(0, slash));
    if (kind.empty() || (i > 0 && kind != read.kind)) {
      throw Error(Code::kBadRequest,
                  fmt::format("\"{}\": write NAME or KIND/NAME, all of one kind; the namespace goes in -n", name));
    }
    read.kind = kind;
    name.erase(0, slash + 1);
  }
  return read;
}

}  // namespace trainledger::cli
