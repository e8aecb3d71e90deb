#pragma once

namespace trainledger::preload {

inline constexpr const char* kCollectorPortVariable = "TRAINLEDGER_COLLECTOR_PORT";
inline constexpr const char* kNamespaceFileVariable = "TRAINLEDGER_NAMESPACE_FILE";

}  // namespace trainledger::preload
