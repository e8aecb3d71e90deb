trainledger_library(search USES model Eigen3::Eigen Boost::headers)
# Each sampler has its own words for like things, and few templates to share.
set_target_properties(search PROPERTIES UNITY_BUILD OFF)
