#include "services/projections/studies.h"
#include "services/codec/codec.h"

namespace trainledger::projections {

storage::StudyRow study_row(const reduce::Study& study, const StudySummary& summary, bool live) {
  return {.stream = study.uid,
          .first_position = study.first_position,
          .created_at = study.created_at,
          .kind = study.object.kind(),
          .ns = study.ns(),
          .name = study.name(),
          .phase = summary.phase,
          .labels = summary.labels,
          .deleted = study.deleted_at != 0,
          .live = live,
          .view = codec::encode(summary),
          .changed_at = study.time};
}

StudySummary study_in(const storage::StudyRow& row) { return codec::decode<StudySummary>(row.view); }

}  // namespace trainledger::projections
