#pragma once

#include "services/local/container_setup.h"

// On one machine MPI needs no SSH. All ranks run in the launcher's pod, and the workers' pods hold their CPUs and GPUs.
namespace trainledger::local {

// The JobSet as it runs here; one without an MPI launcher is unchanged.
Json without_ssh(Json job_set);

// For the container that starts MPI: writes its hostfile among `mounts`, and returns what it needs in its environment.
StringMap prepare_mpi(const ContainerContext& context, StringMap& mounts);

}  // namespace trainledger::local
