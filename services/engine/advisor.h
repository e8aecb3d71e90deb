#pragma once

#include <mutex>

#include "services/engine/backend.h"
#include "services/model/study_summary.h"
#include "services/render/trial.h"
#include "services/search/search.h"
#include "storage/store.h"

namespace trainledger::engine {

// The text of a trial template. Throws an Error that says why there is none.
using TemplateReader = std::function<std::string(const render::TemplateSource&)>;

// A row of the trials table as a sampler sees it.
search::Trial search_trial(const TrialSummary& summary, bool maximize, const std::vector<Objective>& others = {});

// Draws trials and judges their curves. It learns of them from the trials table, so it needs nothing of the loop.
// Questions about different studies may come from different threads; those about one study must come in turn.
class Advisor {
 public:
  // Without a reader, templates come from the ConfigMaps in the store.
  Advisor(const storage::Store& store, TemplateReader read_template);

  struct Request {
    JsonText study;  // With its defaults.
    std::string stream;
    StudySpec spec;
    std::string warm_start;
    Effect effect;
  };

  Inputs answer(const Request& request);
  void forget(const std::string& stream);

 private:
  struct Memory;

  std::shared_ptr<Memory> recall(const Request& request);
  Report draw(const Request& request, int64_t finished, Memory& memory) const;

  const storage::Store& store_;
  TemplateReader read_template_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Memory>> memories_;
};

}  // namespace trainledger::engine
