# What a failed container's last exception, or else its last lines, say about the cause. The first pattern (RE2) that
# matches a line decides the class. `secondary` marks what a rank prints when it has only lost a peer, so that the peer is
# blamed first. `remote` marks the fault of a server, for which no node is blamed.
- name: gpu-ecc-error
  class: infrastructure
  pattern: '(?i)uncorrectable (ECC|NVLink) error|double[- ]bit ECC|CUDA_ERROR_ECC_UNCORRECTABLE'
  hint: Run the job on another node, and have this one's GPU checked.
- name: gpu-link-fault
  class: infrastructure
  pattern: '(?i)peer GPU memory over nvlink|NVLINK_UNCORRECTABLE|cudaErrorContained'
  hint: Run the job on another node, unless another rank died first.
- name: gpu-lost
  class: infrastructure
  pattern: '(?i)GPU has fallen off the bus|GPU is lost|NVRM: Xid|CUDA-capable device.* busy or unavailable|CUDA unknown error|CUDA error: unknown error|CUDA_ERROR_UNKNOWN|Unable to determine the device handle|system not yet initialized|GPU requires reset'
  hint: Run the job on another node, and have this one's GPU checked.
- name: driver-mismatch
  class: infrastructure
  pattern: '(?i)driver on your system is too old|driver version is insufficient|Driver/library version mismatch|unsupported display driver|forward compatibility was attempted|PTX was compiled with an unsupported toolchain'
  hint: Use an image whose CUDA suits the node's driver, or have the driver updated.
- name: wrong-gpu-architecture
  class: code
  pattern: 'no kernel image is available|only supports Ampere|Bfloat16 is only supported on GPUs'
  hint: Use a build that supports this GPU, or ask for another kind of GPU.
- name: no-gpu
  class: code
  pattern: '(?i)No CUDA GPUs are available|no CUDA-capable device|Found no NVIDIA driver|CUDA_ERROR_NO_DEVICE|not compiled with CUDA enabled|no GPUs found|Unable to initialize backend ''(cuda|gpu)''|No visible GPU devices'
  hint: Ask for a GPU in the job's resources, and check that the image supports it.
- name: gpu-not-there
  class: code
  pattern: 'invalid device ordinal|Duplicate GPU detected'
  hint: Start no more processes on a node than it has GPUs, and give each its own.
- name: cuda-out-of-memory
  class: code
  pattern: '(?i)(CUDA|HIP|MPS backend) out of memory|CUDA_ERROR_OUT_OF_MEMORY|RESOURCE_EXHAUSTED:.*(memory|allocat)|CUDA error: out of memory|Cuda failure .*out of memory|CUBLAS_STATUS_ALLOC_FAILED|OOM when allocating'
  hint: Lower the batch size or the sequence length, or use gradient checkpointing or sharding.
- name: shared-memory
  class: code
  pattern: '(?i)out of shared memory|insufficient shared memory|(creating|attaching to) shared memory segment|unable to (write to file|allocate shared memory).*(/torch_|shm)|killed by signal: Bus error|/dev/shm.*No space left'
  hint: Mount an emptyDir with medium Memory at /dev/shm, or use fewer data loader workers.
- name: host-out-of-memory
  class: code
  pattern: '\bMemoryError|_ArrayMemoryError|std::bad_alloc|DefaultCPUAllocator: (can''t allocate|not enough) memory|Cannot allocate memory|killed by signal: Killed'
  hint: Raise the job's memory limit, or hold less data in memory.
- name: disk-full
  class: code
  pattern: 'No space left on device|Disk quota exceeded|file write failed|Not enough (free )?disk space'
  hint: Free or enlarge the volume, or keep fewer checkpoints.
- name: disk-fault
  class: infrastructure
  pattern: 'Input/output error|Stale file handle|Transport endpoint is not connected'
  hint: Check the volume and its server, and run the job again.
- name: not-writable
  class: code
  pattern: 'Read-only file system|PermissionError|Permission denied'
  hint: Check the path's owner, and that it is on a volume that the job may use.
- name: too-many-files
  class: code
  pattern: 'Too many open files|received 0 items of ancdata'
  hint: Use fewer data loader workers, or raise the limit on open files.
- name: device-assertion
  class: code
  pattern: 'device-side assert triggered'
  hint: Check that labels and token IDs are in range; CUDA_LAUNCH_BLOCKING=1 shows the line.
- name: illegal-memory-access
  class: code
  pattern: '(?i)illegal memory access|CUDA_ERROR_ILLEGAL_ADDRESS|misaligned address'
  hint: Run with CUDA_LAUNCH_BLOCKING=1 to find the kernel, and suspect the GPU if only one node fails.
- name: nccl-misuse
  class: code
  pattern: 'ncclInvalid(Usage|Argument)'
  hint: Run with NCCL_DEBUG=WARN to see which call is wrong.
- name: unused-parameters
  class: code
  pattern: 'Expected to have finished reduction in the prior iteration'
  hint: Make every parameter take part in the loss, or set find_unused_parameters.
- name: fabric-fault
  class: infrastructure
  secondary: true
  pattern: 'Got completion (from peer|with error)'
  hint: Look for a rank that died first; if there is none, have the network between the nodes checked.
- name: nccl-peer-lost
  class: infrastructure
  secondary: true
  pattern: 'ncclRemoteError|Watchdog caught collective operation timeout|NCCL communicator was aborted|watchdog got stuck'
  hint: Another rank hung or died, so read the output of the one that fell silent first.
- name: nccl-error
  class: infrastructure
  pattern: 'nccl(System|Internal|UnhandledCuda)Error|NCCL (error|WARN NET|operation .* failed)'
  hint: Run with NCCL_DEBUG=INFO, and check the network between the nodes.
- name: rendezvous-timeout
  class: infrastructure
  secondary: true
  pattern: 'waiting for clients|Rendezvous(Timeout|Connection|Closed)Error|client socket has (timed out|failed to connect)|DistStoreError|Barrier timed out|DEADLINE_EXCEEDED.*(Register|[Bb]arrier|Deadline)'
  hint: Some rank never arrived, so check that every pod started and can reach rank 0.
- name: address-in-use
  class: code
  pattern: '(?i)address already in use|EADDRINUSE'
  hint: Choose another port, or start the process group only once on a node.
- name: heartbeat-lost
  class: unknown
  secondary: true
  pattern: 'stopped sending heartbeats|heartbeat timeout'
  hint: Another rank hung or died, so read the output of the one that fell silent first.
- name: peer-lost
  class: unknown
  secondary: true
  pattern: '(?i)gloo.*(connection (closed|reset) by peer|broken pipe|timed out)|JAX distributed service detected fatal errors|DistNetworkError'
  hint: Another rank went first, so read its output.
- name: hub-access
  class: code
  pattern: '(?i)gated repo|GatedRepoError|RepositoryNotFoundError|is not a valid model identifier|40[13] Client Error.*huggingface|Invalid (user token|credentials in Authorization)'
  hint: Check the repository's name, and give the job an HF_TOKEN that may read it.
- name: hub-unavailable
  class: infrastructure
  remote: true
  pattern: '(?i)(429 Client|5\d\d Server) Error|couldn''t connect to ''https://huggingface|LocalEntryNotFoundError|Temporary failure in name resolution|Max retries exceeded with url|Read timed out'
  hint: Run the job again, or download the files once to a volume.
- name: damaged-checkpoint
  class: code
  pattern: 'PytorchStreamReader failed|Error while deserializing header|UnpicklingError: (pickle data was truncated|invalid load key)'
  hint: The file is incomplete, so resume from an earlier checkpoint.
- name: missing-module
  class: code
  pattern: 'ModuleNotFoundError|No module named'
  hint: Install the package in the image, or check PYTHONPATH.
- name: missing-library
  class: code
  pattern: 'cannot open shared object file|undefined symbol|GLIBC(XX)?_[\d.]+. not found'
  hint: Use packages that were built for the image's versions of CUDA and PyTorch.
- name: wrong-architecture
  class: code
  pattern: '(?i)exec format error'
  hint: Build the image for the node's processor, or give the script a #! line.
- name: native-crash
  class: code
  pattern: 'Segmentation fault|SIGSEGV'
  hint: Set PYTHONFAULTHANDLER=1 to see the frame, and check the versions of native packages.
- name: worker-killed
  class: unknown
  pattern: 'SIGKILL|signal 9\b|\bKilled\b'
  hint: The host's memory most likely ran out, so raise the job's limit or use less.
