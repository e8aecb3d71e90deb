# What a failed pod's last output says about the cause. The first pattern (RE2) that matches decides the class.
# `secondary` marks what a rank prints when it has only lost a peer, so that the peer is blamed first.
- name: gpu-ecc-error
  class: infrastructure
  pattern: '(?i)uncorrectable (ECC|NVLink) error|double[- ]bit ECC|CUDA_ERROR_ECC_UNCORRECTABLE'
- name: gpu-lost
  class: infrastructure
  pattern: '(?i)GPU has fallen off the bus|GPU is lost|NVRM: Xid|CUDA-capable device.* busy or unavailable'
- name: cuda-out-of-memory
  class: code
  pattern: '(?i)CUDA out of memory|CUDA_ERROR_OUT_OF_MEMORY|RESOURCE_EXHAUSTED: Out of memory'
- name: disk-fault
  class: infrastructure
  pattern: 'Input/output error|Stale file handle'
- name: nccl-misuse
  class: code
  pattern: 'ncclInvalid(Usage|Argument)'
- name: nccl-peer-lost
  class: infrastructure
  secondary: true
  pattern: 'ncclRemoteError|Watchdog caught collective operation timeout'
- name: nccl-error
  class: infrastructure
  pattern: 'nccl(System|Internal|UnhandledCuda)Error|NCCL (error|WARN NET)'
- name: peer-lost
  class: unknown
  secondary: true
  pattern: '(?i)gloo.*(connection (closed|reset) by peer|broken pipe)|JAX distributed service detected fatal errors'
