#include "services/projections/studies.h"

namespace trainledger::projections {

storage::StudyRow study_row(const reduce::Study& study, const Json& view, bool live) {
  return {.stream = study.uid,
          .first_position = study.first_position,
          .created_at = study.created_at,
          .kind = kind_of(study.object),
          .ns = study.ns(),
          .name = study.name(),
          .phase = text(view["phase"]),
          .labels = string_map(view["labels"]),
          .deleted = study.deleted_at != 0,
          .live = live,
          .view = dump(view),
          .changed_at = study.time};
}

}  // namespace trainledger::projections
