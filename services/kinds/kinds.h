#pragma once

#include <string>
#include <vector>
#include "services/model/names.h"

namespace trainledger {

namespace legacy {
struct Framework;
}

// How a kind becomes the one job, or the one study.
enum class Family {
  kTrainJob,   // Its runtime gives its JobSet.
  kBatchJob,   // Only as a trial. It runs its pods itself.
  kLegacyJob,  // A job of replicas, which give its JobSet.
  kStudy,
};

// A kind of job or study. Each has a file of its own, and a row in kinds.cc.
struct Kind {
  const char* name;
  const char* api_version;
  Family family;
  const Kind* read_as = nullptr;                 // Whose right lets a caller see it, if not its own.
  const legacy::Framework* framework = nullptr;  // Of a legacy job.
  const char* other_api_version = nullptr;       // That of a second controller for it.

  std::vector<std::string> api_versions() const;
  std::string group() const;
  std::string plural() const;
};

const std::vector<const Kind*>& all_kinds();
// nullptr for anything that is neither a job nor a study.
const Kind* find_kind(std::string_view name);
// The names of those that pass a test, such as `is_job_kind`.
std::vector<std::string> kinds_where(bool (*test)(std::string_view));

bool is_of_family(std::string_view kind, Family family);
inline bool is_study_kind(std::string_view kind) { return is_of_family(kind, Family::kStudy); }
inline bool is_legacy_kind(std::string_view kind) { return is_of_family(kind, Family::kLegacyJob); }
// The jobs that users apply.
inline bool is_training_kind(std::string_view kind) {
  return is_of_family(kind, Family::kTrainJob) || is_legacy_kind(kind);
}
inline bool is_job_kind(std::string_view kind) {
  return is_training_kind(kind) || is_of_family(kind, Family::kBatchJob);
}
// Those that we can be the controller of.
inline bool is_manageable_kind(std::string_view kind) { return is_training_kind(kind) || is_study_kind(kind); }
// Those of them that `Settings::other_kinds` may name.
inline bool is_other_kind(std::string_view kind) { return is_legacy_kind(kind) || is_study_kind(kind); }

// That of a kind that users apply, or that a study makes.
const char* api_version_of(std::string_view kind);

// The type of the condition by which a job of this kind says that it succeeded.
inline const char* success_type(std::string_view kind) { return is_legacy_kind(kind) ? "Succeeded" : "Complete"; }

}  // namespace trainledger
