#include "services/projections/snapshots.h"

#include "services/codec/codec.h"
#include "services/codec/reader.h"
#include "services/codec/writer.h"

namespace trainledger::projections {

storage::Snapshot snapshot_of(const reduce::Job& job) {
  return {job.uid, job.position, job.time, reduce::kReducerVersion, /*of_study=*/0, codec::encode(job)};
}

storage::Snapshot snapshot_of(const reduce::Study& study) {
  return {study.uid, study.position, study.time, reduce::kReducerVersion, /*of_study=*/1, codec::encode(study)};
}

void restore(std::string_view snapshot, reduce::Job& job) { job = codec::decode<reduce::Job>(snapshot); }

void restore(std::string_view snapshot, reduce::Study& study) {
  study = codec::decode<reduce::Study>(snapshot);
  reduce::read_spec(study);
}

}  // namespace trainledger::projections
