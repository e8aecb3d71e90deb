#pragma once

#include <string_view>

// Names that Kubernetes, JobSet, Kubeflow Trainer and Katib define.
namespace trainledger::names {

inline constexpr const char* kTrainerGroup = "trainer.kubeflow.org";
inline constexpr const char* kTrainerApi = "trainer.kubeflow.org/v1alpha1";
inline constexpr const char* kJobSetApi = "jobset.x-k8s.io/v1alpha2";

inline constexpr const char* kKubeflowGroup = "kubeflow.org";
inline constexpr const char* kKatibApi = "kubeflow.org/v1beta1";
inline constexpr const char* kLegacyApi = "kubeflow.org/v1";
inline constexpr const char* kMpiOperatorApi = "kubeflow.org/v2beta1";
inline constexpr const char* kBatchApi = "batch/v1";

inline constexpr const char* kTrainJob = "TrainJob";
inline constexpr const char* kPyTorchJob = "PyTorchJob";
inline constexpr const char* kJaxJob = "JAXJob";
inline constexpr const char* kMpiJob = "MPIJob";
inline constexpr const char* kOptimizationJob = "OptimizationJob";
inline constexpr const char* kExperiment = "Experiment";
inline constexpr const char* kTrial = "Trial";
inline constexpr const char* kRuntime = "TrainingRuntime";
inline constexpr const char* kClusterRuntime = "ClusterTrainingRuntime";
inline constexpr const char* kJobSet = "JobSet";
inline constexpr const char* kBatchJob = "Job";
inline constexpr const char* kPod = "Pod";
inline constexpr const char* kService = "Service";
inline constexpr const char* kConfigMap = "ConfigMap";
inline constexpr const char* kSecret = "Secret";
inline constexpr const char* kClaim = "PersistentVolumeClaim";
inline constexpr const char* kEvent = "Event";
inline constexpr const char* kNode = "Node";
inline constexpr const char* kWorkload = "Workload";
inline constexpr const char* kPodGroup = "PodGroup";

inline constexpr const char* kRoleLabel = "trainer.kubeflow.org/trainjob-ancestor-step";
inline constexpr const char* kJobSetNameLabel = "jobset.sigs.k8s.io/jobset-name";
inline constexpr const char* kJobSetUidLabel = "jobset.sigs.k8s.io/jobset-uid";
inline constexpr const char* kReplicatedJobLabel = "jobset.sigs.k8s.io/replicatedjob-name";
inline constexpr const char* kJobIndexLabel = "jobset.sigs.k8s.io/job-index";
inline constexpr const char* kGlobalIndexLabel = "jobset.sigs.k8s.io/job-global-index";
inline constexpr const char* kRestartLabel = "jobset.sigs.k8s.io/restart-attempt";
inline constexpr const char* kJobRestartLabel = "jobset.sigs.k8s.io/job-restart-attempt";
inline constexpr const char* kCompletionIndex = "batch.kubernetes.io/job-completion-index";
inline constexpr const char* kQueueLabel = "kueue.x-k8s.io/queue-name";
inline constexpr const char* kExperimentLabel = "katib.kubeflow.org/experiment";
inline constexpr const char* kTrialLabel = "katib.kubeflow.org/trial";
inline constexpr const char* kOptimizationJobLabel = "trainer.kubeflow.org/optimization-job";
inline constexpr const char* kOperatorLabel = "training.kubeflow.org/operator-name";
inline constexpr const char* kLegacyJobLabel = "training.kubeflow.org/job-name";
inline constexpr const char* kReplicaTypeLabel = "training.kubeflow.org/replica-type";
inline constexpr const char* kReplicaIndexLabel = "training.kubeflow.org/replica-index";
inline constexpr const char* kJobRoleLabel = "training.kubeflow.org/job-role";
inline constexpr const char* kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";

inline constexpr const char* kTrainerRole = "trainer";
inline constexpr const char* kTrainerContainer = "node";
inline constexpr const char* kTrainJobController = "trainer.kubeflow.org/trainjob-controller";
inline constexpr const char* kMpiOperator = "mpi-operator";  // In its pods' labels, and the name of its Lease.
inline constexpr const char* kMpiLauncher = "launcher";
inline constexpr const char* kMpiHostfileVolume = "mpi-hostfile";
inline constexpr const char* kMpiKeysVolume = "mpi-ssh-auth";
inline constexpr const char* kMpiDirectory = "/etc/mpi";
inline constexpr const char* kMultiKueue = "kueue.x-k8s.io/multikueue";

// Our own.
inline constexpr const char* kOurComponent = "trainledger";
inline constexpr const char* kStuckCondition = "Stuck";
inline constexpr const char* kStudyLabel = "trainledger/study-uid";
inline constexpr const char* kMeasureAnnotation = "trainledger/measure";
inline constexpr const char* kPatternsAnnotation = "trainledger/metric-patterns";
inline constexpr const char* kOutputAnnotation = "trainledger/output";
inline constexpr const char* kTensorBoardContainer = "trainledger-tensorboard";
inline constexpr const char* kCollectorContainer = "trainledger-collector";
inline constexpr const char* kCollectorAnnotation = "trainledger/collector";
inline constexpr const char* kOwnImage = "trainledger.invalid/own-image";  // Replaced when a trial's job is made.
inline constexpr const char* kCheckpointClaimAnnotation = "trainledger/checkpoint-claim";
inline constexpr const char* kStoppedAnnotation = "trainledger/stopped";
inline constexpr const char* kRecoveryAnnotation = "trainledger/recovery";
inline constexpr const char* kRecoveryLimitAnnotation = "trainledger/recovery-limit";
inline constexpr const char* kMinNodesAnnotation = "trainledger/min-nodes";
inline constexpr const char* kStallAnnotation = "trainledger/stall-after";
inline constexpr const char* kStopOnAnnotation = "trainledger/stop-on";
inline constexpr const char* kPlanAnnotation = "trainledger/plan";
inline constexpr const char* kCodeLabel = "trainledger/code";
inline constexpr const char* kCommitAnnotation = "trainledger/commit";
inline constexpr const char* kRerunAnnotation = "trainledger/rerun-of";
inline constexpr const char* kOutputClaimAnnotation = "trainledger/output-claim";
inline constexpr const char* kAssignmentAnnotation = "trainledger/assignment";
inline constexpr const char* kMaskedAnnotation = "trainledger/masked";
inline constexpr const char* kOutputVariable = "TRAINLEDGER_OUTPUT_DIR";
inline constexpr const char* kAttemptVariable = "TRAINLEDGER_ATTEMPT";
inline constexpr const char* kCheckpointVariable = "TRAINLEDGER_CHECKPOINT";
inline constexpr const char* kCheckpointStepVariable = "TRAINLEDGER_CHECKPOINT_STEP";
inline constexpr const char* kUnfencedVariable = "TRAINLEDGER_UNFENCED_NODES";
inline constexpr const char* kCurveSecretType = "trainledger/curve-certificate";
inline constexpr const char* kLocalNode = "local";

// A batch Job that is a trial, and its pods. They are watched and listed apart from those of JobSets, so the log
// gives them kinds of their own.
inline constexpr const char* kTrialJob = "TrialJob";
inline constexpr const char* kTrialPod = "TrialPod";
// Likewise, a pod that the stock operator made for a job of replicas.
inline constexpr const char* kReplicaPod = "ReplicaPod";

// In an effect: the unfinished batch Jobs of the JobSet that it names.
inline constexpr const char* kChildJobs = "ChildJobs";
inline constexpr const char* kKatibDbManager = "katib-db-manager.kubeflow";
inline constexpr int kKatibDbManagerPort = 6789;
inline constexpr const char* kKatibSidecar = "metrics-logger-and-collector";

inline constexpr const char* kParameterVariable = "KUBEFLOW_TRAINER_OPT_";

inline constexpr const char* kProgressUrlVariable = "KUBEFLOW_TRAINER_SERVER_URL";
inline constexpr const char* kProgressTokenVariable = "KUBEFLOW_TRAINER_SERVER_TOKEN";
inline constexpr const char* kProgressCaVariable = "KUBEFLOW_TRAINER_SERVER_CA_CERT";
inline constexpr const char* kProgressVolume = "kubeflow-trainer-token";

}  // namespace trainledger::names
