#pragma once

#include "services/model/strings.h"

// How the pods of a PyTorchJob or JAXJob are told apart.
namespace trainledger::legacy {

// How the stock operator labels the pods of this kind.
std::string controller_of(std::string_view kind);

// Among all of the job's pods.
int64_t rank_of(bool has_master, std::string_view type, int64_t index);

// What all pods of one type have, and clients find them by.
StringMap labels_of(std::string_view kind, const std::string& job, std::string_view type);

}  // namespace trainledger::legacy
