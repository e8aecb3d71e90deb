// What the page reads of the API's answers; api/openapi.yaml describes them. Only the type checker loads this file.

/**
 * @typedef {object} Subject What jobs and studies have in common.
 * @property {string} kind
 * @property {string} namespace
 * @property {string} name
 * @property {string} uid
 * @property {Record<string, string>} labels
 * @property {string | null} submitter
 * @property {boolean} managed
 * @property {string} phase
 * @property {string} reason
 * @property {string} message
 * @property {string | null} since
 * @property {boolean} stuck
 * @property {boolean} deleted
 * @property {string | null} deletedAt
 * @property {string} createdAt
 * @property {string | null} startedAt
 * @property {string | null} finishedAt
 * @property {number} position
 */

/**
 * @typedef {object} JobFields
 * @property {string} runtime
 * @property {{pod: string, rank: number, node: string | null} | null} culprit
 * @property {Failure | null} failure
 * @property {string[]} warnings
 * @property {Progress} progress
 * @property {number} restarts
 * @property {number} runSeconds Of the attempts that have ended.
 * @property {number} gpuHours
 * @property {number} gpuHoursLost
 * @property {Goodput} [goodput]
 * @property {Checkpoint} [checkpoint] The newest.
 * @property {Recovery} [recovery]
 * @property {Attempt[]} attempts
 * @property {Pod[]} pods
 * @property {{name: string, uid: string} | null} study
 * @property {Record<string, string>} [parameters] Read from the arguments of its command.
 * @property {string} [code] The digest of its snapshot.
 * @property {string} [notes]
 * @property {string[]} [tags]
 */

/** @typedef {Subject & JobFields} Job */

/** @typedef {{namespace: string, name: string, uid: string}} Reference */
/** @typedef {{path: string, address: string, bytes?: number, modifiedAt?: string}} Artifact */

/**
 * @typedef {object} Setup A text that is not known is empty.
 * @property {string[]} command
 * @property {string} image
 * @property {string} runtime
 * @property {number} nodes
 * @property {Record<string, string>} resources
 * @property {Record<string, string>} env
 * @property {Record<string, string>} parameters
 * @property {string} code
 * @property {string} commit
 */

/** @typedef {Record<"productive" | "startup" | "lost" | "stalled", number>} TimeSpent */
/** @typedef {{path: string, step: number | null, attempt: number, at: string}} Checkpoint */

/**
 * @typedef {object} Goodput
 * @property {number} ratio
 * @property {TimeSpent} seconds
 * @property {number} waitingSeconds Between attempts.
 * @property {number | null} checkpointIntervalSeconds
 */

/**
 * @typedef {object} Recovery
 * @property {boolean} acts Else it only says what it would have done.
 * @property {number} retries
 * @property {number} countedRetries
 * @property {string[]} excludedNodes
 * @property {string | null} lastDecision
 * @property {number | null} hangAfterSeconds
 */

/**
 * @typedef {object} Progress
 * @property {number | null} percentage
 * @property {number | null} estimatedRemainingSeconds
 * @property {number | null} step
 * @property {Record<string, string>} metrics
 * @property {string | null} diverged The loss whose latest value is not finite.
 * @property {string} [slowSince]
 * @property {number} samples
 * @property {string | null} updatedAt
 */

/**
 * @typedef {object} Failure
 * @property {string} reason
 * @property {string} message
 * @property {string} class
 * @property {string} evidence
 * @property {string} pod
 * @property {number} rank
 * @property {string | null} node
 * @property {string | null} lastOutput
 * @property {string} [cause] The line of its output that tells why.
 * @property {string} [hint] What to try.
 */

/**
 * @typedef {object} Attempt
 * @property {number} number
 * @property {string} cause
 * @property {string} outcome
 * @property {string | null} startedAt
 * @property {string | null} finishedAt
 * @property {string[]} nodes
 * @property {number} gpuHours
 * @property {TimeSpent} [seconds]
 * @property {number} [resumedFromStep]
 * @property {number} [lastStep]
 * @property {Failure | null} failure
 */

/**
 * @typedef {object} Pod
 * @property {string} name
 * @property {string} uid
 * @property {string} replicatedJob
 * @property {number} jobIndex
 * @property {number} rank That of its first process.
 * @property {number} processes
 * @property {number} attempt
 * @property {string | null} node
 * @property {string} phase
 * @property {string | null} reason
 * @property {number | null} exitCode
 * @property {number} restarts
 * @property {string | null} createdAt
 * @property {string | null} startedAt
 * @property {string | null} finishedAt
 */

/** @typedef {{position: number, time: string, type: string, reason: string, message: string, pod?: string}} Entry */

/**
 * @typedef {object} Desired
 * @property {Manifest} job
 * @property {Manifest[]} desired
 * @property {object | null} desiredStatus
 * @property {Manifest[]} observed
 * @property {boolean} jobSetDeleted
 * @property {{kind: string, path: string, desired: unknown, observed: unknown}[]} differences
 * @property {string | null} renderError
 */

/** @typedef {{kind: string, metadata?: {name?: string}}} Manifest */
/** @typedef {{attempt: number, step: number | null, time: string, value: string}} Sample */
/** @typedef {{name: string, source: string, total: number, points: Sample[]}} Curve */

/**
 * @typedef {object} StudyFields
 * @property {{metric: string, direction: string, strategy: string, goal: number | null}} objective
 * @property {{metric: string, direction: string}[]} [otherObjectives]
 * @property {string} sampler
 * @property {string | null} pruner
 * @property {Parameter[]} parameters
 * @property {number | null} maxTrials
 * @property {number} parallelTrials
 * @property {Record<"total" | "pending" | "running" | "succeeded" | "failed" | "pruned" | "killed", number>} counts
 * @property {Trial | null} best
 * @property {string | null} bestCaveat
 */

/** @typedef {Subject & StudyFields} Study */
/** @typedef {({name: string, choices: string[]} | Range) & {activeWhen?: Record<string, string[]>}} Parameter */
/** @typedef {{name: string, type: string, min: number, max: number, distribution: string}} Range */

/**
 * @typedef {object} Trial
 * @property {number} number
 * @property {string} name
 * @property {string} phase
 * @property {string} reason
 * @property {string} message
 * @property {Record<string, string>} parameters Without those that are inactive.
 * @property {string} [parent] The name of the trial whose checkpoint it started from.
 * @property {number | null} objective
 * @property {boolean} diverged
 * @property {Record<string, {atObjective: string | null}>} metrics
 * @property {string | null} job
 * @property {number} runs
 * @property {number | null} durationSeconds
 * @property {Progress} [progress]
 */

/** @typedef {Record<"total" | "startup" | "productive" | "stalled" | "lost" | "unobserved", number>} Held */
/** @typedef {{key: Record<string, string>, jobs: number, gpu: Held, cpu: Held, memory: Held}} UsageRow */
/** @typedef {{by: string[], items: UsageRow[], total: UsageRow, omitted: number}} Usage */
/** @typedef {{user: string | null, realm: string}} Session */

/**
 * @template T
 * @typedef {{items: T[], continue: string}} Page
 */

export {};
