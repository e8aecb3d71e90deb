#include "services/projections/snapshots.h"

#include "services/codec/codec.h"
#include "services/codec/reader.h"
#include "services/codec/writer.h"

namespace trainledger::projections {

std::string snapshot_of(const reduce::Job& job) { return codec::encode(job); }

std::string snapshot_of(const reduce::Study& study) { return codec::encode(study); }

void restore(std::string_view snapshot, reduce::Job& job) { job = codec::decode<reduce::Job>(snapshot); }

void restore(std::string_view snapshot, reduce::Study& study) {
  study = codec::decode<reduce::Study>(snapshot);
  reduce::read_spec(study);
}

}  // namespace trainledger::projections
