trainledger_library(search USES model Eigen3::Eigen Boost::headers)
