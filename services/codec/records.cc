#include "services/codec/reader.h"
#include "services/codec/writer.h"
#include "services/model/job_summary.h"
#include "services/model/measure.h"
#include "services/model/question.h"
#include "services/model/settings.h"
#include "services/model/study_summary.h"

// The records that are read and written whole, apart from events and snapshots.
namespace trainledger::codec {

template std::string encode(const Exit&);
template Exit decode(std::string_view, std::string_view);
template std::string encode(const JobSummary&);
template JobSummary decode(std::string_view, std::string_view);
template std::string encode(const MeasureRule&);
template MeasureRule decode(std::string_view, std::string_view);
template std::string encode(const Measurement&);
template Measurement decode(std::string_view, std::string_view);
template std::string encode(const NodeRecord&);
template NodeRecord decode(std::string_view, std::string_view);
template std::string encode(const Settings&);
template Settings decode(std::string_view, std::string_view);
template std::string encode(const StudySummary&);
template StudySummary decode(std::string_view, std::string_view);
template std::string encode(const TrialSummary&);
template TrialSummary decode(std::string_view, std::string_view);
template std::string encode(const Question&);
template Question decode(std::string_view, std::string_view);
template std::string encode(const ProgressSummary&);
template std::string encode(const JobStatus&);
template std::string encode(const TrainerStatus&);
template std::string encode(const ServiceSpec&);
template std::string encode(const StudyStatus&);
template std::string encode(const TrialStatus&);

}  // namespace trainledger::codec
