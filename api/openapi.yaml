openapi: 3.1.0
info:
  title: trainledger
  version: v1
  summary: An event-sourced control plane for Kubeflow training.
  description: |
    Every change is an event with a position in one log. A write answers with its position once it is durable
    and can be read. A job or study keeps its history after it is deleted.

    Locally, everything but the health checks and the web page's files needs the service's token. On a loopback
    address `/metrics` needs none either, and `Host` must be `localhost` or a loopback address.

    On a cluster, everything but those and the admission hooks needs a Kubernetes token. Reading a job or study takes
    `get` on its resource, listing takes `list`, and output takes `get` on `pods/log`. Naming a namespace
    without that right is a 403; a list that names none leaves such namespaces out. Writes go to the API server as
    the caller, and its refusals are passed on. If access cannot be checked, the answer is a 503. Reading from a
    namespace that is not watched and has no history is a 404.

    An address that is not loopback speaks TLS, unless the service has `--plain-http`. Plain HTTP is a 400 there,
    except from a peer on loopback.

    A request from another `Origin` is refused. Values with secret-looking names are served as `***`.

    Errors are Kubernetes `Status` objects. An unknown query parameter is a 400. Headers may take 16 KiB (431) and
    bodies 64 KiB (413), or 1 MiB for a batch of reports, or 4 MiB for an apply, a snapshot's part or an admission hook.
    Every GET route also answers HEAD.
  license:
    name: Apache-2.0
    identifier: Apache-2.0
security:
  - token: []
  - forwardedToken: []
tags:
  - {name: jobs, description: Jobs and their history.}
  - {name: studies, description: Hyperparameter searches and their trials.}
  - {name: nodes, description: "Where failures began, and which nodes recovering jobs leave out."}
  - {name: usage, description: "What jobs held, and to what end."}
  - {name: writes, description: "Changes to jobs, to studies and to what they use."}
  - {name: log, description: The events from which everything else follows.}
  - {name: admission, description: Hooks that a cluster's API server calls.}
  - {name: service, description: The service itself.}

paths:
  /api/v1/jobs:
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List jobs, deleted ones included
      parameters:
        - {name: namespace, in: query, description: "Default: all.", schema: {type: string}}
        - {name: name, in: query, description: Every job that has had this name., schema: {type: string}}
        - $ref: "#/components/parameters/search"
        - name: kind
          in: query
          schema: {type: string, examples: [TrainJob, PyTorchJob, JAXJob, TFJob, XGBoostJob, PaddleJob, MPIJob, Job]}
        - {name: phase, in: query, schema: {$ref: "#/components/schemas/Phase"}}
        - {name: runtime, in: query, description: The runtime's name., schema: {type: string}}
        - {name: node, in: query, description: Jobs that had a pod on this node., schema: {type: string}}
        - {name: tag, in: query, description: Jobs that have this tag., schema: {type: string}}
        - name: labelSelector
          in: query
          schema: {type: string, examples: ["team=vision,tier in (a,b),!draft"]}
        - {name: since, in: query, description: Created at or after., schema: {$ref: "#/components/schemas/Time"}}
        - {name: until, in: query, description: Created before., schema: {$ref: "#/components/schemas/Time"}}
        - name: deleted
          in: query
          description: "Only deleted jobs, or only the others. Default: both."
          schema: {type: boolean}
        - name: order
          in: query
          description: Which come first, by time of creation.
          schema: {type: string, enum: [oldest, newest], default: oldest}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 500}}
        - {name: continue, in: query, description: The value that the previous page gave., schema: {type: string}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JobList"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotWatched"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/uid"
      - $ref: "#/components/parameters/jobKind"
    get:
      operationId: getJob
      tags: [jobs]
      summary: The newest job of this name
      parameters:
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteJob
      tags: [writes]
      summary: Stop and delete a job; its history stays
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/timeline:
    get:
      operationId: getTimeline
      tags: [jobs]
      summary: What happened to a job
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The entries, in the order of the log.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Timeline"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/desired:
    get:
      operationId: getDesired
      tags: [jobs]
      summary: The objects that a job wants, against those observed
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: Both sides, and where they differ.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Desired"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/metrics:
    get:
      operationId: getCurves
      tags: [jobs]
      summary: Every sample that a job reported or printed
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - $ref: "#/components/parameters/at"
        - {name: metric, in: query, description: Only the series of this name., schema: {type: string}}
        - name: points
          in: query
          description: |
            At most this many in a series. Kept are the first, the last, values that are not finite, and the lowest
            and highest of each stretch. Default: all.
          schema: {type: integer, minimum: 4, maximum: 100000}
      responses:
        "200":
          description: One series for each metric and source.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Curves"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/logs:
    get:
      operationId: getLogs
      tags: [jobs]
      summary: A job's output
      description: |
        With more than one container, the lines are interleaved by time, and each starts with `[pod]` or
        `[pod/container]`. Of a larger job the first 64 containers are shown, unless a pod or rank is asked for.
        Locally, when torchrun runs several processes in a pod, each line of a worker starts with `[rankN]: `.

        On a cluster, output is kept after its pods are gone. Where it was cut to fit a budget, there is a line that
        starts with `[trainledger: `.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - $ref: "#/components/parameters/at"
        - name: pod
          in: query
          description: Only the pod of this name. With `attempt`, it must belong to that attempt.
          schema: {type: string}
        - name: rank
          in: query
          description: |
            Only this process of the trainer, as torchrun counts them: its pod's output, less the lines that are
            marked `[rankN]:` for other ranks.
          schema: {type: integer, minimum: 0}
        - {name: container, in: query, description: Only containers of this name., schema: {type: string}}
        - name: attempt
          in: query
          description: "Default: the last, or with `grep` all."
          schema: {type: integer, minimum: 1}
        - name: grep
          in: query
          description: |
            Only the lines that match this RE2 pattern, from all ranks and attempts unless other parameters narrow
            them. They come pod after pod, and each starts with `[attempt N] [POD] `. The pattern sees the text after
            masking, and a carriage return ends a line. With `tail`, only those last lines are searched. No match is an
            empty 200, and a bad pattern is a 400 that names the cause.
          schema: {type: string, examples: ["(?i)out of memory"]}
        - name: tail
          in: query
          description: Begin with this many last lines of each container.
          schema: {type: integer, minimum: 0, maximum: 1000000}
        - {name: follow, in: query, description: Go on until the job ends., schema: {type: boolean, default: false}}
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "410": {$ref: "#/components/responses/OutputGone"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: eraseLogs
      tags: [writes]
      summary: Erase a job's saved output
      description: |
        For a job that has ended and has no live pod. The text leaves the log, the job's view and the local output
        files; an `output.erased` event records who asked. Metrics stay, and so do a kubelet's own logs.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/scale:
    post:
      operationId: scaleJob
      tags: [writes]
      summary: Change a job's number of nodes
      description: |
        Sets a TrainJob's `spec.trainer.numNodes`, or another job's `Worker.replicas`. A running job's pods stop, and it
        starts again at the new size, as a new attempt that spends no restart.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - {name: nodes, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 2147483647}}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/suspend:
    post:
      operationId: suspendJob
      tags: [writes]
      summary: Stop a job's pods until it is resumed
      description: If the job has a Kueue Workload, this sets the Workload's `spec.active` to false, as the caller.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/resume:
    post:
      operationId: resumeJob
      tags: [writes]
      summary: Start a suspended job, as a new attempt
      description: If the job has a Kueue Workload, this sets the Workload's `spec.active` to true, as the caller.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/stop:
    post:
      operationId: stopJob
      tags: [writes]
      summary: End a job early, and keep it
      description: |
        It is then `Suspended` with the reason `Stopped`, and may be resumed.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/rerun:
    post:
      operationId: rerunJob
      tags: [writes]
      summary: Make a new job like this one, which may be deleted
      description: |
        It takes the right to read the old job and to create the new one. A trial gives a job outside any study.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - {name: dryRun, in: query, description: Only check., schema: {type: boolean, default: false}}
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Rerun"}
      responses:
        "200":
          description: The new job. A dry run also gives its manifest.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Applied"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/notes:
    put:
      operationId: noteJob
      tags: [writes]
      summary: Set a job's notes, its tags or both
      description: |
        The job may be deleted. On a cluster this takes `patch` on its kind.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Notes"}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/setup:
    get:
      operationId: getSetup
      tags: [jobs]
      summary: What a job was given to run
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
      responses:
        "200":
          description: Its command, parameters and surroundings.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Setup"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/manifest:
    get:
      operationId: getManifest
      tags: [jobs]
      summary: A job as it can be applied again
      description: |
        It has no status and no identity. If a value was masked, it has the annotation `trainledger/masked`, and an apply
        refuses it until the value is put back.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The manifest.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Object"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/artifacts:
    get:
      operationId: listArtifacts
      tags: [jobs]
      summary: The files that a job has written
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
      responses:
        "200":
          description: Locally its files, and on a cluster their addresses.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Artifacts"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/artifact:
    get:
      operationId: getArtifact
      tags: [jobs]
      summary: One of a local job's files
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - {name: path, in: query, required: true, schema: {type: string, examples: [model.pt]}}
      responses:
        "200":
          description: The file, as an attachment.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/jobs/{name}/code/diff:
    get:
      operationId: getCodeDiff
      tags: [jobs]
      summary: How a job's code differs
      description: |
        A masked, unified diff from the snapshot of `against`, or else from the job's commit. It takes the right to read
        output. A job without a snapshot is a 404.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/jobKind"
        - {name: against, in: query, description: The UID of a job in the same namespace., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/code:
    post:
      operationId: findMissingCode
      tags: [writes]
      summary: Which parts of a snapshot are not stored yet
      description: |
        This and storing take the right to create TrainJobs or Experiments. A service that cannot give code to the
        namespace's pods answers 409.
      parameters:
        - $ref: "#/components/parameters/namespace"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Digests"}
      responses:
        "200":
          description: Those that must be sent.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/MissingDigests"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Finished"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/code/{digest}:
    put:
      operationId: storeCode
      tags: [writes]
      summary: Store one part of a snapshot
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/digest"
        - {name: root, in: query, description: "It lists the other parts, and comes last.", schema: {type: boolean}}
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary, description: One zstd frame of at most 3 MiB.}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Finished"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /apis/trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/{name}/code/{digest}:
    get:
      operationId: getOwnCode
      tags: [jobs]
      summary: A part of a job's snapshot, for its pods
      security: [{podToken: []}, {token: []}]
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/digest"
      responses:
        "200":
          description: The part.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /apis/trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/{name}/status:
    post:
      operationId: reportProgress
      tags: [writes]
      summary: Report progress with Kubeflow's protocol
      description: A pod finds this URL in `KUBEFLOW_TRAINER_SERVER_URL`. Every report is kept.
      security: [{podToken: []}, {token: []}]
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Report"}
      responses:
        "200":
          description: The reports are durable. The body is the request's, or for a batch only `accepted`.
          headers:
            Trainledger-Position:
              schema: {$ref: "#/components/schemas/Position"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Report"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/studies:
    get:
      operationId: listStudies
      tags: [studies]
      summary: List studies, deleted ones included
      parameters:
        - {name: namespace, in: query, description: "Default: all.", schema: {type: string}}
        - {name: name, in: query, description: Every study that has had this name., schema: {type: string}}
        - $ref: "#/components/parameters/search"
        - {name: kind, in: query, schema: {type: string, examples: [OptimizationJob, Experiment]}}
        - {name: phase, in: query, schema: {$ref: "#/components/schemas/StudyPhase"}}
        - {name: labelSelector, in: query, schema: {type: string, examples: ["team=vision"]}}
        - {name: since, in: query, description: Created at or after., schema: {$ref: "#/components/schemas/Time"}}
        - {name: until, in: query, description: Created before., schema: {$ref: "#/components/schemas/Time"}}
        - name: deleted
          in: query
          description: "Only deleted studies, or only the others. Default: both."
          schema: {type: boolean}
        - name: order
          in: query
          description: Which come first, by time of creation.
          schema: {type: string, enum: [oldest, newest], default: oldest}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 500}}
        - {name: continue, in: query, description: The value that the previous page gave., schema: {type: string}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StudyList"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotWatched"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/studyUid"
      - $ref: "#/components/parameters/studyKind"
    get:
      operationId: getStudy
      tags: [studies]
      summary: The newest study of this name
      parameters:
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The study, or as CSV its trials.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Study"}
            text/csv:
              schema: {$ref: "#/components/schemas/TrialsCsv"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteStudy
      tags: [writes]
      summary: Stop and delete a study and its jobs; the history stays
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/trials:
    get:
      operationId: listTrials
      tags: [studies]
      summary: A study's trials, sorted
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
        - {name: phase, in: query, schema: {$ref: "#/components/schemas/TrialPhase"}}
        - $ref: "#/components/parameters/search"
        - name: where
          in: query
          description: |
            A JSON object whose keys are `objective`, `duration`, `number`, `parameters.NAME`, or `metrics.NAME` of a
            further objective. Each value is a list of texts, or a range with `min`, `max` or both, which includes its
            ends.
          schema: {type: string, examples: ['{"objective":{"max":0.5},"number":{"min":2}}']}
        - name: unfinished
          in: query
          description: Puts Pending and Running trials before the sorted rest, in the order of their numbers.
          schema: {type: string, enum: [first]}
        - name: front
          in: query
          description: Only the Pareto front, which is the succeeded trials that no other beats in every objective.
          schema: {type: boolean, default: false}
        - name: sort
          in: query
          description: |
            `number`, `name`, `phase`, `objective`, `duration`, `createdAt`, `parameters.NAME`, or `metrics.NAME` of a
            further objective.
          schema: {type: string, default: number, examples: [objective, duration]}
        - name: order
          in: query
          description: |
            Default: `asc`, but best first for the objective, where trials that finished come before pruned, stopped
            and diverged ones. Missing values are always last.
          schema: {type: string, enum: [asc, desc]}
        - name: limit
          in: query
          description: CSV has all rows unless this is given.
          schema: {type: integer, minimum: 1, maximum: 5000, default: 500}
        - {name: continue, in: query, description: The value that the previous page gave., schema: {type: string}}
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TrialList"}
            text/csv:
              schema: {$ref: "#/components/schemas/TrialsCsv"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/trials/{trial}:
    get:
      operationId: getTrial
      tags: [studies]
      summary: One trial
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
        - $ref: "#/components/parameters/trial"
      responses:
        "200":
          description: The trial.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Trial"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/trials/{trial}/stop:
    post:
      operationId: stopTrial
      tags: [writes]
      summary: End one trial as if it were pruned
      description: A trial that has finished, or has no job yet, is a 409.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
        - $ref: "#/components/parameters/trial"
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/manifest:
    get:
      operationId: getStudyManifest
      tags: [studies]
      summary: A study as it can be applied again
      description: |
        It has no status and no identity. If a value was masked, it has the annotation `trainledger/masked`, and an apply
        refuses it until the value is put back.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The manifest.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Object"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/extend:
    post:
      operationId: extendStudy
      tags: [writes]
      summary: Give a study more trials
      description: |
        A study that ended by running all its trials goes on.
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
        - {name: trials, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 1000000}}
      responses:
        "200":
          description: The study's budget is raised.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Applied"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Finished"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/timeline:
    get:
      operationId: getStudyTimeline
      tags: [studies]
      summary: What happened to a study
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The entries, in the order of the log.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Timeline"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/desired:
    get:
      operationId: getStudyDesired
      tags: [studies]
      summary: A study's object, and the status that it should have
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
      responses:
        "200":
          description: Both, in the form of the study's kind.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StudyDesired"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/importance:
    get:
      operationId: getImportance
      tags: [studies]
      summary: How much each parameter moves the objective
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
      responses:
        "200":
          description: The parameters, most important first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Importance"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/namespaces/{namespace}/studies/{name}/curves:
    get:
      operationId: getStudyCurves
      tags: [studies]
      summary: One metric's curve for several trials
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/studyUid"
        - $ref: "#/components/parameters/studyKind"
        - {name: metric, in: query, description: "Default: the objective.", schema: {type: string}}
        - name: trials
          in: query
          description: "Up to 100 names, with commas between them. Default: the newest 50."
          schema: {type: string}
        - name: points
          in: query
          description: At most this many in a series, chosen as for a job's curves.
          schema: {type: integer, minimum: 4, maximum: 100000, default: 200}
      responses:
        "200":
          description: The series.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StudyCurves"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/usage:
    get:
      operationId: getUsage
      tags: [usage]
      summary: GPU, CPU and memory that pods held in a window
      description: A pod holds its requests from being scheduled until it ends. Adjacent windows add up exactly.
      parameters:
        - {name: since, in: query, description: "Default: all time.", schema: {$ref: "#/components/schemas/Time"}}
        - {name: until, in: query, description: "Default: now.", schema: {$ref: "#/components/schemas/Time"}}
        - name: by
          in: query
          description: |
            What makes a row, with commas between: `namespace`, `submitter`, `queue`, `gpuType`, `kind`, `runtime`,
            `study`, `job` or `label:KEY`.
          schema: {type: string, default: namespace, examples: [job, "queue,label:team"]}
        - {name: namespace, in: query, description: "Default: all.", schema: {type: string}}
        - {name: labelSelector, in: query, schema: {type: string, examples: ["team=vision"]}}
        - name: where
          in: query
          description: A JSON object of such fields and their values. A row's `key`, with `by=job`, gives its jobs.
          schema: {type: string, examples: ['{"kind":"TrainJob"}']}
        - name: sort
          in: query
          description: The resource whose largest rows come first, and so are within `limit`.
          schema: {type: string, enum: [gpu, cpu, memory], default: gpu}
        - {name: unit, in: query, schema: {$ref: "#/components/schemas/UsageUnit"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 1000}}
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The rows, largest first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Usage"}
            text/csv:
              schema: {$ref: "#/components/schemas/UsageCsv"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotWatched"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/apply:
    post:
      operationId: apply
      tags: [writes]
      summary: Create or update objects, all of them or none
      description: |
        Takes TrainJob, PyTorchJob, JAXJob, TFJob, XGBoostJob, PaddleJob, MPIJob, OptimizationJob, Experiment,
        TrainingRuntime, ClusterTrainingRuntime, ConfigMap, Secret, PersistentVolumeClaim and Namespace manifests, and
        `List`s of them. In `spec`, only `suspend`, `runtimePatches` and `trainer.numNodes` of an existing TrainJob may
        change, and only the three trial counts of an Experiment or an OptimizationJob's `numTrials`. Of the other jobs,
        the run policy may change, the pods' placement around a suspension, and the number of Workers if they are elastic.

        On a cluster, every object is first tried in a dry run and then applied server-side. A failure in that second
        pass leaves the objects before it applied.
      parameters:
        - {name: dryRun, in: query, description: Only check., schema: {type: boolean, default: false}}
        - name: namespace
          in: query
          description: For objects that name none.
          schema: {type: string, default: default}
        - name: filename
          in: query
          description: What error messages call the body.
          schema: {type: string, default: request}
      requestBody:
        required: true
        content:
          application/yaml:
            schema: {type: string, description: "One or more documents, at most 3 MiB."}
          application/json:
            schema: {$ref: "#/components/schemas/Object"}
          application/vnd.trainledger.files+json:
            schema: {$ref: "#/components/schemas/Files"}
      responses:
        "200":
          description: What was done with each object.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Applied"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/runtimes:
    get:
      operationId: listRuntimes
      tags: [jobs]
      summary: List runtimes
      description: Locally the built-in ones too. On a cluster, those that were applied and that the caller may list.
      parameters:
        - name: namespace
          in: query
          description: Leave out the TrainingRuntimes of other namespaces.
          schema: {type: string}
      responses:
        "200":
          description: The manifests. A built-in one has no UID.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RuntimeList"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotWatched"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/resources/{kind}/{name}:
    delete:
      operationId: deleteResource
      tags: [writes]
      summary: Delete a runtime, ConfigMap, Secret or claim
      description: Jobs keep the runtime that they were first rendered from.
      parameters:
        - name: kind
          in: path
          required: true
          schema: {type: string, enum: [ClusterTrainingRuntime, TrainingRuntime, ConfigMap, Secret, PersistentVolumeClaim]}
        - $ref: "#/components/parameters/name"
        - {name: namespace, in: query, schema: {type: string, default: default}}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/InUse"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/nodes:
    get:
      operationId: listNodes
      tags: [nodes]
      summary: Failed attempts by the node where they began, and each node's standing
      description: |
        A caller who may list all jobs, or the cluster's nodes, also gets those that are in quarantine or on probation
        and have no failure.
      parameters:
        - {name: node, in: query, description: Only this node., schema: {type: string}}
        - {name: since, in: query, description: Failures at or after., schema: {$ref: "#/components/schemas/Time"}}
      responses:
        "200":
          description: The nodes, most failures first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/NodeList"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/nodes/{node}/quarantine:
    parameters:
      - name: node
        in: path
        required: true
        schema: {type: string, pattern: "^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$", examples: [gpu-7]}
    put:
      operationId: quarantineNode
      tags: [nodes]
      summary: Have recovering jobs leave a node out, from their next attempt on
      description: On a cluster it takes `patch` on the node. It replaces the quarantine that the node may have.
      parameters:
        - name: for
          in: query
          description: "How long it lasts, up to ten years. Default: until it is lifted."
          schema: {type: string, examples: [12h, 3d]}
        - name: reason
          in: query
          description: At most 256 bytes.
          schema: {type: string, maxLength: 256, default: an operator asked for it}
        - name: cordon
          in: query
          description: Also cordon the node, as the caller. Only on a cluster.
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/OnlyNode"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: liftQuarantine
      tags: [nodes]
      summary: Lift a node's quarantine, and clear its strikes
      description: On a cluster it takes `patch` on the node.
      parameters:
        - name: uncordon
          in: query
          description: Also uncordon the node, as the caller. Only on a cluster.
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Written"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/OnlyNode"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/events:
    get:
      operationId: listEvents
      tags: [log]
      summary: Read or follow the log
      description: |
        A caller who may list jobs only in some namespaces gets only those jobs' events. `node.recorded` is only
        for one who may list all jobs. Without `pods/log`, `output.saved` has no `text` or `cause`. Access is checked
        again while a stream runs.
      parameters:
        - name: after
          in: query
          description: The last position that the caller has.
          schema: {type: integer, minimum: 0, default: 0}
        - {name: stream, in: query, description: "Only this stream, such as a job's UID.", schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - name: follow
          in: query
          description: Answer with server-sent events, without end.
          schema: {type: boolean, default: false}
        - name: pruned
          in: query
          description: |
            Without `stream`, an `after` above 0 and below the last pruned position gives 410, since the caller may
            have missed events. `skip` goes on with what is left.
          schema: {type: string, enum: [skip]}
        - {name: Last-Event-ID, in: header, description: Overrides `after`., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: One page, or the stream.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventList"}
            text/event-stream:
              schema:
                type: string
                description: Each message has the position as `id` and the Event as `data`. Comments keep it alive.
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "410": {$ref: "#/components/responses/Gone"}
        default: {$ref: "#/components/responses/Error"}

  /admission/validate:
    post:
      operationId: validateAdmission
      tags: [admission]
      summary: Check a job, study or runtime by itself
      description: |
        A refusal is a 200 with `allowed: false`, and the message that the job would otherwise fail with.
        No runtime is looked up and nobody's rights are checked, since anyone may call this route.
        Everything is allowed unchanged unless the service manages the object's namespace.
      security: []
      parameters:
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/AdmissionReview"}
      responses:
        "200": {$ref: "#/components/responses/Reviewed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotOverTls"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /admission/validate/{secret}:
    post:
      operationId: validateAdmissionWithSecret
      tags: [admission]
      summary: Check a job, study or runtime for the API server
      description: |
        As `/admission/validate`, but with the right secret it also checks a job against its runtime, and that an
        Experiment's submitter may read its template's ConfigMap. A wrong secret counts as none.
      security: []
      parameters:
        - name: secret
          in: path
          required: true
          description: The service writes it into the webhook configuration, beside the `caBundle`.
          schema: {type: string}
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/AdmissionReview"}
      responses:
        "200": {$ref: "#/components/responses/Reviewed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotOverTls"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /admission/mutate:
    post:
      operationId: mutateAdmission
      tags: [admission]
      summary: Date a TrainJob's runtime patches, or fill in an Experiment's defaults
      description: |
        Sets `time` on each entry of `spec.runtimePatches` that is changed, or new and undated.
        Everything is allowed unchanged unless the service manages the object's namespace.
      security: []
      parameters:
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/AdmissionReview"}
      responses:
        "200": {$ref: "#/components/responses/Reviewed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotOverTls"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/session:
    get:
      operationId: getSession
      tags: [service]
      summary: Whom the service takes the caller for
      responses:
        "200":
          description: The caller may go on.
          content:
            application/json:
              schema:
                type: object
                required: [user, realm]
                properties:
                  user: {type: string}
                  realm: {type: string, enum: [trainledger, kubernetes], description: Whose tokens count here.}
                  gpus: {type: integer, description: "Locally, how many the machine has."}
                  host: {type: string, description: "Locally, tells a client whether jobs see the same files as it does."}
                  onDemand: {type: boolean, description: "Locally, whether a client started the service."}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Error"}

  /metrics:
    get:
      operationId: getMetrics
      tags: [service]
      summary: Jobs, studies and the service's health, for Prometheus
      description: A local service that listens on loopback answers without a token. Any other needs one.
      security: [{}, {token: []}, {forwardedToken: []}]
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Error"}

  /healthz:
    get:
      operationId: getHealth
      tags: [service]
      summary: Whether the process answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}

  /readyz:
    get:
      operationId: getReadiness
      tags: [service]
      summary: Whether the service can do its work
      description: |
        The first line is `ok` or `not ready`; further lines are notes, which name no namespace. A note tells of a
        store that cannot be written or is read-only, of a kind that is not watched, or of why a service with
        `--manage` does not manage, such as another installation's Lease.

        On a cluster it is ready once the kinds that it needs are listed and watched and, with `--manage`, the stock
        controller's Lease has been checked in the last 15 seconds.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}

  /openapi.json:
    get:
      operationId: getOpenApi
      tags: [service]
      summary: This document
      responses:
        "200":
          description: OpenAPI 3.1.
          content:
            application/json:
              schema: {type: object, required: [openapi, info, paths]}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Error"}

  /:
    get:
      operationId: getIndex
      tags: [service]
      summary: Where to begin
      description: The web page needs no token; the list of routes does.
      security: [{}, {token: []}, {forwardedToken: []}]
      responses:
        "200":
          description: The routes that take no path parameters; or, if `Accept` has `text/html`, the web page.
          content:
            application/json:
              schema:
                type: object
                required: [name, paths]
                properties:
                  name: {const: trainledger}
                  paths: {type: array, items: {type: string}}
            text/html:
              schema: {type: string}
        "401": {$ref: "#/components/responses/Unauthorized"}
        default: {$ref: "#/components/responses/Error"}

  /ui/{file}:
    get:
      operationId: getWebFile
      tags: [service]
      summary: A file of the web page
      security: []
      parameters:
        - {name: file, in: path, required: true, schema: {type: string, examples: [index.html]}}
      responses:
        "200":
          description: The file.
          content:
            text/html: {schema: {type: string}}
            text/javascript: {schema: {type: string}}
            text/css: {schema: {type: string}}
            image/svg+xml: {schema: {type: string}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: |
        Locally, the service's `TRAINLEDGER_TOKEN`, or the one that it keeps in `$XDG_STATE_HOME/trainledger/token`.
        On a cluster, any token that the API server accepts; it cannot report progress. The realm in a 401's
        `WWW-Authenticate` is `trainledger` or `kubernetes`.
    forwardedToken:
      type: apiKey
      in: header
      name: X-Forwarded-Access-Token
      description: The same token, as a proxy that signs users in passes it on.
    podToken:
      type: http
      scheme: bearer
      description: |
        In the file that `KUBEFLOW_TRAINER_SERVER_TOKEN` names. It only reports its own job's progress. On a cluster
        it is a token of a service account in the job's namespace, whose audience is the route's path after `/apis/`.

  parameters:
    namespace: {name: namespace, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    uid:
      name: uid
      in: query
      description: The job with this UID. A read may name an earlier job; a write fails unless it is the present one.
      schema: {type: string}
    digest:
      name: digest
      in: path
      required: true
      description: The first 40 hexadecimal digits of the SHA-256 of the part before compression.
      schema: {type: string}
    studyKind:
      name: kind
      in: query
      description: Tells apart an Experiment and an OptimizationJob of one name.
      schema: {type: string, enum: [Experiment, OptimizationJob]}
    jobKind:
      name: kind
      in: query
      description: Picks one of several jobs that share a name.
      schema: {type: string, enum: [TrainJob, PyTorchJob, JAXJob, TFJob, XGBoostJob, PaddleJob, MPIJob, Job]}
    studyUid:
      name: uid
      in: query
      description: The study with this UID. A read may name an earlier one; a write fails unless it is the present one.
      schema: {type: string}
    trial: {name: trial, in: path, required: true, description: The trial's name., schema: {type: string}}
    search:
      name: search
      in: query
      description: Part of the name, in any case. No character is a wildcard.
      schema: {type: string}
    format: {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
    at:
      name: at
      in: query
      description: As it was at this position or time.
      schema:
        oneOf:
          - $ref: "#/components/schemas/Position"
          - $ref: "#/components/schemas/Time"
    timeout:
      name: timeout
      in: query
      description: The API server adds it. It is ignored.
      schema: {type: string, examples: [5s]}

  requestBodies:
    AdmissionReview:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: true
            required: [request]
            properties:
              request:
                type: object
                additionalProperties: true
                required: [uid]
                properties:
                  uid: {type: string, minLength: 1}
                  namespace: {type: string}
                  object: {$ref: "#/components/schemas/Object"}
                  oldObject: {type: [object, "null"]}

  responses:
    Reviewed:
      description: The verdict.
      content:
        application/json:
          schema:
            type: object
            required: [apiVersion, kind, response]
            properties:
              apiVersion: {const: admission.k8s.io/v1}
              kind: {const: AdmissionReview}
              response:
                type: object
                required: [uid, allowed]
                properties:
                  uid: {type: string, description: That of the request.}
                  allowed: {type: boolean}
                  status: {$ref: "#/components/schemas/Status"}
                  patchType: {const: JSONPatch}
                  patch: {type: string, contentEncoding: base64}
    Written:
      description: The change is durable and can be read.
      content:
        application/json:
          schema:
            type: object
            required: [position]
            properties:
              position: {$ref: "#/components/schemas/Position"}
    Text:
      description: Plain text in UTF-8.
      content:
        text/plain:
          schema: {type: string}
    BadRequest:
      description: A parameter or the body cannot be read.
      content: &status
        application/json:
          schema: {$ref: "#/components/schemas/Status"}
    Unauthorized:
      description: The bearer token is missing or wrong.
      content: *status
    Forbidden:
      description: The caller, `Host` or `Origin` is not allowed to do this, or a write met a read-only store.
      content: *status
    NotFound:
      description: There is no such object, or its namespace is not watched.
      content: *status
    NotWatched:
      description: The namespace is outside the service's `--namespace`, and has no history.
      content: *status
    InUse:
      description: A live local pod mounts the claim, and the message names it; or an API server reported a conflict.
      content: *status
    OnlyNode:
      description: The node is the local machine, which no job can leave out.
      content: *status
    NotOverTls:
      description: The hooks are served only on a cluster, and only over TLS.
      content: *status
    Finished:
      description: The job or trial is in no state for this, or a cluster's API server reported a conflict.
      content: *status
    Gone:
      description: The position is not in this log, or events after it were pruned.
      content: *status
    OutputGone:
      description: The output no longer exists. The message gives the cause.
      content: *status
    TooLarge:
      description: The body is over its limit.
      content: *status
    Invalid:
      description: Fields are wrong. `details.causes` names each; for a manifest the message gives file and line.
      content: *status
    Error:
      description: Any other error, such as 403, 429, 431 or 503. A 429 or 503 has `Retry-After`.
      content: *status

  schemas:
    Position: {type: integer, minimum: 0, description: A place in the log. The first event has 1.}
    Time: {type: string, format: date-time}
    OptionalTime: {type: [string, "null"], format: date-time}
    Phase: {type: string, enum: [Pending, Running, Suspended, Succeeded, Failed]}
    FailureClass: {type: string, enum: [infrastructure, preemption, code, unknown]}

    Status:
      type: object
      required: [apiVersion, kind, status, message, reason, code]
      properties:
        apiVersion: {const: v1}
        kind: {const: Status}
        status: {const: Failure}
        message: {type: string}
        reason:
          type: string
          enum: [BadRequest, Unauthorized, Forbidden, NotFound, MethodNotAllowed, Conflict, Gone,
                 RequestEntityTooLarge, Invalid, TooManyRequests, InternalError, ServiceUnavailable]
        code: {type: integer, description: The HTTP status.}
        details:
          type: object
          required: [causes]
          properties:
            causes:
              type: array
              items:
                type: object
                required: [reason, field, message]
                properties:
                  reason: {type: string}
                  field: {type: string, examples: [spec.trainer.numNodes]}
                  message: {type: string}

    Object:
      type: object
      description: A Kubernetes object.
      additionalProperties: true
      required: [apiVersion, kind]
      properties:
        apiVersion: {type: string}
        kind: {type: string}
        metadata: {type: object}

    JobList:
      type: object
      required: [items, continue]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Job"}}
        continue: {type: string, description: Empty on the last page.}

    Job:
      type: object
      required: [kind, namespace, name, uid, labels, runtime, submitter, managed, phase, reason, message, since, stuck,
                 culprit, failure, warnings, deleted, deletedAt, createdAt, startedAt, finishedAt, progress, restarts,
                 runSeconds, gpuHours, gpuHoursLost, gpusHeld, attempts, pods, study, position]
      properties:
        kind: {type: string, examples: [TrainJob, PyTorchJob, JAXJob, TFJob, XGBoostJob, PaddleJob, MPIJob, Job]}
        namespace: {type: string}
        name: {type: string}
        uid: {type: string, description: Also the name of the job's stream.}
        labels: {type: object, additionalProperties: {type: string}}
        runtime: {type: string, description: Empty for a batch Job.}
        submitter: {type: [string, "null"]}
        parameters: {$ref: "#/components/schemas/Texts", description: Read from its command's arguments.}
        code: {type: string, description: The digest of its snapshot.}
        notes: {type: string}
        tags: {type: array, items: {type: string}}
        managed: {type: boolean, description: False if the job is only observed.}
        phase: {$ref: "#/components/schemas/Phase"}
        reason:
          type: string
          description: Why it is in this phase. It is `Parked` if its events cannot be read or acted on.
          examples: [Unschedulable, DeadlineExceeded, Recovering, NotRecovered, Diverged, Slow, Parked]
        message:
          type: string
          description: That of a failed job ends with its failure's `cause`, if the caller may read output.
        since: {$ref: "#/components/schemas/OptionalTime", description: Since when the reason holds.}
        stuck: {type: boolean, description: Whether something keeps the job from moving on.}
        culprit:
          type: [object, "null"]
          description: The pod that the reason is about.
          required: [pod, rank, node]
          properties:
            pod: {type: string}
            rank: {type: integer, description: "The process, as torchrun counts them."}
            node: {type: [string, "null"]}
        failure: {$ref: "#/components/schemas/Failure"}
        warnings:
          type: array
          items: {type: string}
          description: What the backend cannot honour, and whether the job has diverged or is slow.
        deleted: {type: boolean}
        deletedAt: {$ref: "#/components/schemas/OptionalTime"}
        createdAt: {$ref: "#/components/schemas/Time"}
        startedAt: {$ref: "#/components/schemas/OptionalTime"}
        finishedAt: {$ref: "#/components/schemas/OptionalTime"}
        progress: {$ref: "#/components/schemas/Progress"}
        restarts:
          type: integer
          description: How often its JobSet, or one of its Jobs, was restarted. Recoveries and a v1 job's containers count too.
        runSeconds:
          type: number
          description: |
            The sum of its ended attempts, each from `startedAt` to `finishedAt`. For the run time so far, add the time
            since the `startedAt` of an attempt that has not ended.
        gpuHours: {type: number}
        gpuHoursLost: {type: number, description: The part whose work was not kept.}
        gpusHeld: {type: integer, description: What its pods hold now.}
        goodput: {$ref: "#/components/schemas/Goodput"}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
        recovery: {$ref: "#/components/schemas/Recovery"}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}, description: Oldest first.}
        pods:
          type: array
          items: {$ref: "#/components/schemas/Pod"}
          description: Those of the last 20 attempts, or of up to 100 while a pod of an older one lives.
        study:
          type: [object, "null"]
          description: The study that the job is a trial of.
          required: [name, uid]
          properties:
            name: {type: string}
            uid: {type: string}
        position: {$ref: "#/components/schemas/Position", description: That of the job's last event.}

    Goodput:
      type: object
      description: |
        What a job's time went into, from its first pod's start to its last event, without suspensions. Absent until it
        has run.
      required: [ratio, seconds, waitingSeconds, checkpointIntervalSeconds]
      properties:
        ratio: {type: number, minimum: 0, maximum: 1, description: The productive share of `seconds` and `waitingSeconds`.}
        seconds: {$ref: "#/components/schemas/TimeSpent"}
        waitingSeconds: {type: number, minimum: 0, description: Between attempts.}
        checkpointIntervalSeconds:
          type: [integer, "null"]
          description: The time between checkpoints that would lose least. Null until an attempt has been interrupted.

    TimeSpent:
      type: object
      description: In seconds, by the classes of Held.
      required: [productive, startup, lost, stalled]
      properties:
        productive: {type: number, minimum: 0}
        startup: {type: number, minimum: 0}
        lost: {type: number, minimum: 0}
        stalled: {type: number, minimum: 0}

    Checkpoint:
      type: object
      description: A job's newest checkpoint. Absent if it has told of none.
      required: [path, step, attempt, at]
      properties:
        path: {type: string, description: As the job gave it.}
        step: {type: [integer, "null"]}
        attempt: {type: integer, description: The one that saved it.}
        at: {$ref: "#/components/schemas/Time"}

    Recovery:
      type: object
      description: Absent for a job without recovery.
      required: [acts, retries, countedRetries, excludedNodes, lastDecision, hangAfterSeconds]
      properties:
        acts: {type: boolean, description: False if the service only says what it would have done.}
        retries: {type: integer, description: How often recovery has restarted the job.}
        countedRetries: {type: integer, description: Those that spent the job's own `maxRestarts` or `backoffLimit`.}
        excludedNodes: {type: array, items: {type: string}, description: Those that its newest attempt leaves out.}
        lastDecision: {type: [string, "null"], description: "The evidence and what follows from it, in words."}
        hangAfterSeconds:
          type: [integer, "null"]
          description: How long a silence may be at present. Null if none would count as a hang.

    Progress:
      type: object
      description: |
        The newest value of each metric. The percentage and step follow the training's own counter, and do not fall
        when ranks differ in pace or an evaluation counts its own steps.
      required: [percentage, estimatedRemainingSeconds, step, metrics, diverged, samples, updatedAt]
      properties:
        percentage: {type: [integer, "null"], minimum: 0, maximum: 100}
        estimatedRemainingSeconds: {type: [integer, "null"], minimum: 0, description: Null while suspended.}
        step: {type: [integer, "null"]}
        metrics:
          type: object
          description: |
            Up to 256 names, which may have spaces. Settings that were printed once, such as a batch size, are among
            them and have no series. Values are text, since JSON has no NaN.
          additionalProperties: {type: string}
        diverged: {type: [string, "null"], description: The name of a loss whose latest value is NaN or infinite.}
        slowSince: {$ref: "#/components/schemas/Time", description: When its pace dropped. Absent unless it is slow.}
        samples: {type: integer, description: How many there have been.}
        updatedAt: {$ref: "#/components/schemas/OptionalTime"}

    Failure:
      type: [object, "null"]
      description: The failure that came first in a failed attempt. Null if no pod is to blame.
      required: [reason, message, at, class, evidence, pod, rank, node, container, exitCode, lastOutput]
      properties:
        reason: {type: string, examples: [Error, StartError, OOMKilled, Hung, NodeLost]}
        message: {type: string}
        at: {$ref: "#/components/schemas/OptionalTime"}
        class: {$ref: "#/components/schemas/FailureClass"}
        evidence: {type: string, description: What decided the class.}
        pod: {type: string}
        rank: {type: integer, description: "The process that failed, as torchrun counts them."}
        node: {type: [string, "null"]}
        container: {type: [string, "null"]}
        exitCode: {type: [integer, "null"]}
        lastOutput: {type: [string, "null"], description: Null also for a caller who may not read output.}
        cause:
          type: string
          minLength: 1
          description: |
            One line from the program's output: the exception, with the user's file and line. Absent if there is none,
            and for a caller who may not read output.
        hint: {type: string, minLength: 1, description: One sentence on what to try. Absent if there is none.}

    Attempt:
      type: object
      required: [number, cause, outcome, createdAt, startedAt, finishedAt, nodes, gpuHours, failure]
      properties:
        number: {type: integer, minimum: 1}
        cause: {type: string, enum: [Created, Restarted, Resumed, Recreated]}
        outcome: {type: string, enum: [Active, Succeeded, Failed, Suspended, Preempted, Stopped]}
        createdAt: {$ref: "#/components/schemas/OptionalTime"}
        startedAt: {$ref: "#/components/schemas/OptionalTime"}
        finishedAt: {$ref: "#/components/schemas/OptionalTime"}
        nodes: {type: array, items: {type: string}}
        gpuHours: {type: number}
        gpuHoursLost: {type: number, description: The part whose work was not kept. Absent if it is 0.}
        seconds: {$ref: "#/components/schemas/TimeSpent", description: Absent if all are 0.}
        resumedFromStep:
          type: integer
          description: |
            The step that it went on from, as its first step shows; 0 if it began from the start. Absent until then, and
            if no earlier attempt took a step.
        lastStep: {type: integer, description: Absent until it has told of a step.}
        failure: {$ref: "#/components/schemas/Failure"}

    Pod:
      type: object
      required: [name, uid, replicatedJob, jobIndex, rank, processes, attempt, node, phase, reason, exitCode, restarts,
                 containers, createdAt, startedAt, finishedAt]
      properties:
        name: {type: string}
        uid: {type: string}
        replicatedJob: {type: string}
        jobIndex: {type: integer}
        rank: {type: integer, description: That of its first process.}
        processes: {type: integer, minimum: 1, description: How many ranks it holds.}
        attempt: {type: integer}
        node: {type: [string, "null"]}
        phase:
          type: string
          description: Kubernetes's phase, or Stopped for a pod that ended because it was told to.
          enum: [Pending, Running, Succeeded, Failed, Unknown, Stopped]
        reason: {type: [string, "null"]}
        exitCode: {type: [integer, "null"]}
        restarts: {type: integer, description: Of its containers.}
        containers: {type: array, items: {type: string}, description: "Their names, init containers first."}
        createdAt: {$ref: "#/components/schemas/OptionalTime"}
        startedAt: {$ref: "#/components/schemas/OptionalTime"}
        finishedAt: {$ref: "#/components/schemas/OptionalTime"}

    Timeline:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            type: object
            required: [position, time, type, reason, message]
            properties:
              position: {$ref: "#/components/schemas/Position"}
              time: {$ref: "#/components/schemas/Time"}
              type: {type: string, enum: [Normal, Warning]}
              reason: {type: string, examples: [Created, PodStarted, Recovering, WouldRecover, Succeeded]}
              message: {type: string}
              pod: {type: string}

    Desired:
      type: object
      required: [job, desired, desiredStatus, observed, jobSetDeleted, differences, renderError]
      properties:
        job: {$ref: "#/components/schemas/Object", description: The job's manifest and status.}
        desired: {type: array, items: {$ref: "#/components/schemas/Object"}, description: The JobSet comes first.}
        desiredStatus: {type: [object, "null"]}
        observed: {type: array, items: {$ref: "#/components/schemas/Object"}, description: "As last seen, even if gone."}
        jobSetDeleted: {type: boolean}
        differences:
          type: array
          items:
            type: object
            required: [kind, path, desired, observed]
            properties:
              kind: {type: string}
              path: {type: string}
              desired: {description: Null if absent.}
              observed: {description: Null if absent.}
        renderError: {type: [string, "null"]}

    Curves:
      type: object
      required: [series]
      properties:
        series:
          type: array
          items:
            type: object
            required: [name, source, total, points]
            properties:
              name: {type: string, examples: [loss, progressPercentage]}
              source:
                type: string
                description: |
                  `report`, or for printed samples the replicated job, job index and the process's rank. Samples from
                  TensorBoard's event files have `/tensorboard` after that, and those from a trial's collector `/collector`.
                examples: [report, node-0-0, node-0-0/tensorboard]
              total: {type: integer, description: How many points there are before any are left out.}
              points: {type: array, items: {$ref: "#/components/schemas/Point"}}

    Point:
      type: object
      required: [attempt, step, time, value]
      properties:
        attempt: {type: integer}
        step: {type: [integer, "null"], description: "Steps may repeat, or start again in each epoch."}
        time: {type: string, format: date-time}
        value: {type: string, examples: ["0.31", "nan"]}

    StudyPhase: {type: string, enum: [Pending, Running, Succeeded, Failed]}
    TrialPhase:
      type: string
      description: A trial is Killed if its study ended or was deleted before it could finish.
      enum: [Pending, Running, Succeeded, Failed, Pruned, Killed]

    StudyList:
      type: object
      required: [items, continue]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Study"}}
        continue: {type: string, description: Empty on the last page.}

    Study:
      type: object
      required: [kind, namespace, name, uid, labels, submitter, managed, phase, reason, message, since, stuck, deleted,
                 deletedAt, createdAt, startedAt, finishedAt, objective, sampler, pruner, parameters, maxTrials,
                 parallelTrials, maxFailedTrials, warmStart, counts, best, bestCaveat, position]
      properties:
        kind: {type: string, enum: [OptimizationJob, Experiment]}
        namespace: {type: string}
        name: {type: string}
        uid: {type: string, description: Also the name of the study's stream.}
        labels: {type: object, additionalProperties: {type: string}}
        submitter: {type: [string, "null"]}
        managed: {type: boolean, description: False if the study is only observed.}
        phase: {$ref: "#/components/schemas/StudyPhase"}
        reason:
          type: string
          description: Why it is in this phase. At the end, the reason of its last condition.
          examples: [ExperimentGoalReached, OptimizationJobCompleted, TrialFailed, Parked]
        message: {type: string}
        since: {$ref: "#/components/schemas/OptionalTime", description: Since when the reason holds.}
        stuck: {type: boolean, description: Whether something blocks the study or all its trials.}
        deleted: {type: boolean}
        deletedAt: {$ref: "#/components/schemas/OptionalTime"}
        createdAt: {$ref: "#/components/schemas/Time"}
        startedAt: {$ref: "#/components/schemas/OptionalTime"}
        finishedAt: {$ref: "#/components/schemas/OptionalTime"}
        objective: {$ref: "#/components/schemas/Objective"}
        otherObjectives:
          type: array
          description: Left out unless the study has several objectives.
          items: {$ref: "#/components/schemas/Objective"}
        sampler: {type: string, examples: [tpe]}
        pruner: {type: [string, "null"], examples: [asha]}
        parameters:
          type: array
          items:
            oneOf:
              - $ref: "#/components/schemas/Choices"
              - $ref: "#/components/schemas/Range"
        maxTrials: {type: [integer, "null"]}
        parallelTrials: {type: integer}
        maxFailedTrials: {type: [integer, "null"]}
        warmStart: {type: [string, "null"], description: The UID of the study that it learns from.}
        counts:
          type: object
          description: Trials by phase.
          required: [total, pending, running, succeeded, failed, pruned, killed]
          properties:
            total: {type: integer}
            pending: {type: integer}
            running: {type: integer}
            succeeded: {type: integer}
            failed: {type: integer}
            pruned: {type: integer}
            killed: {type: integer}
        best:
          description: A pruned, stopped or diverged trial is best only if none finished with a finite last value.
          oneOf:
            - $ref: "#/components/schemas/Trial"
            - type: "null"
        bestCaveat: {type: [string, "null"], description: "Says so if the best trial was pruned, stopped or diverged."}
        position: {$ref: "#/components/schemas/Position", description: That of the study's last event.}

    Objective:
      type: object
      required: [metric, direction, strategy, goal]
      properties:
        metric: {type: string}
        direction: {type: string, enum: [minimize, maximize]}
        strategy:
          type: string
          description: Which of a trial's values counts. For a further objective, that of the epoch which gave the first.
          enum: [min, max, latest, atObjective]
        goal: {type: [number, "null"]}

    Choices:
      type: object
      required: [name, type, choices]
      properties:
        name: {type: string}
        type: {type: string, enum: [categorical, discrete]}
        choices: {type: array, items: {type: string}}
        activeWhen: {$ref: "#/components/schemas/ActiveWhen"}

    ActiveWhen:
      type: object
      description: Only of a conditional parameter. It names another, and the choices of that one under which this counts.
      additionalProperties: {type: array, items: {type: string}}

    Range:
      type: object
      required: [name, type, min, max, step, distribution]
      properties:
        name: {type: string}
        type: {type: string, enum: [double, int]}
        min: {type: number}
        max: {type: number}
        step: {type: [number, "null"], description: Counted from `min`.}
        distribution: {type: string, enum: [uniform, logUniform, normal, logNormal]}
        activeWhen: {$ref: "#/components/schemas/ActiveWhen"}

    StudyDesired:
      type: object
      required: [study, desiredStatus]
      properties:
        study: {$ref: "#/components/schemas/Object", description: "Its manifest and status, less the lists of trials."}
        desiredStatus: {type: [object, "null"]}

    TrialList:
      type: object
      required: [items, continue, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Trial"}}
        continue: {type: string, description: Empty on the last page.}
        total: {type: integer, description: How many there are on all pages.}

    TrialsCsv:
      type: string
      description: |
        The columns are number, name, phase, reason, objective, `parameters.NAME` and `metrics.NAME` for each, runs,
        createdAt, startedAt, finishedAt, durationSeconds and message. A metric's column holds its `atObjective`. Text
        that a spreadsheet would take for a formula gets a leading `'`.

    Trial:
      type: object
      required: [number, name, phase, reason, message, parameters, objective, diverged, metrics, job, runs, origin,
                 marks, createdAt, startedAt, finishedAt, durationSeconds]
      properties:
        number: {type: integer, minimum: 1}
        name: {type: string, description: Also the name of its job.}
        phase: {$ref: "#/components/schemas/TrialPhase"}
        reason:
          type: string
          description: One of the examples, or else its job's.
          examples: [Diverged, MetricsUnavailable, Pruned, Stopped, TooManyReruns]
        message: {type: string}
        parameters: {type: object, additionalProperties: {type: string}}
        objective: {type: [number, "null"], description: Null without a finite value.}
        diverged: {type: boolean, description: Whether its last objective value was NaN or infinite.}
        metrics:
          type: object
          additionalProperties:
            type: object
            required: [min, max, latest, atObjective]
            properties:
              min: {type: [string, "null"]}
              max: {type: [string, "null"]}
              latest: {type: string}
              atObjective:
                type: [string, "null"]
                description: Its value in the epoch that gave the objective. Null if that is unknown.
        job: {type: [string, "null"], description: "Its job's UID, for the job's routes."}
        runs: {type: integer, description: More than one if it was lost and run again.}
        origin: {type: string, enum: [sampler, first, observed], description: What chose its parameters.}
        parent: {type: string, description: "In population-based training, the trial whose checkpoints it started from."}
        onFront: {type: boolean, description: Whether it is on the Pareto front. Only in lists of a study with several objectives.}
        marks:
          type: array
          description: The objective at the places where the pruner looks.
          items:
            type: object
            required: [at, value, best, mean]
            properties:
              at: {type: [number, "null"]}
              value: {type: [number, "null"]}
              best: {type: [number, "null"]}
              mean: {type: [number, "null"]}
        createdAt: {$ref: "#/components/schemas/Time"}
        startedAt: {$ref: "#/components/schemas/OptionalTime"}
        finishedAt: {$ref: "#/components/schemas/OptionalTime"}
        durationSeconds: {type: [number, "null"]}
        progress:
          $ref: "#/components/schemas/Progress"
          description: Its job's; only in the list of trials, and only until it finishes.

    Importance:
      type: object
      required: [items, trials]
      properties:
        items:
          type: array
          description: Empty while the trials are too few to tell.
          items:
            type: object
            required: [name, importance]
            properties:
              name: {type: string}
              importance: {type: number}
        trials: {type: integer, description: How many trials it rests on.}

    StudyCurves:
      type: object
      required: [series]
      properties:
        series:
          type: array
          items:
            type: object
            required: [trial, name, source, total, points]
            properties:
              trial: {type: string}
              name: {type: string}
              source: {type: string, description: "As in a job's curves, or `katib` if it was imported from Katib."}
              total: {type: integer, description: How many points there are before any are left out.}
              points: {type: array, items: {$ref: "#/components/schemas/Point"}}

    UsageUnit:
      type: string
      description: |
        `hours` gives numbers: GPU-, core- and GiB-hours. `exact` gives whole numbers as text: GPU-, millicore- and
        byte-milliseconds.
      enum: [hours, exact]
      default: hours

    Usage:
      type: object
      required: [since, until, by, unit, items, total, omitted]
      properties:
        since: {$ref: "#/components/schemas/OptionalTime"}
        until: {$ref: "#/components/schemas/Time"}
        by: {type: array, items: {type: string}}
        unit: {$ref: "#/components/schemas/UsageUnit"}
        items: {type: array, items: {$ref: "#/components/schemas/UsageRow"}}
        total: {$ref: "#/components/schemas/UsageRow", description: Omitted rows count too.}
        omitted: {type: integer, description: How many rows are over the limit.}

    UsageCsv:
      type: string
      description: The key's fields, jobs, and then gpu.total, gpu.startup and so on to memory.unobserved.

    UsageRow:
      type: object
      required: [key, jobs, gpu, cpu, memory]
      properties:
        key:
          type: object
          description: |
            The fields of `by`, empty where a job has none. `job` adds `namespace` and `uid`; `study` adds `namespace`.
          additionalProperties: {type: string}
        jobs: {type: integer}
        gpu: {$ref: "#/components/schemas/Held"}
        cpu: {$ref: "#/components/schemas/Held"}
        memory: {$ref: "#/components/schemas/Held"}

    Held:
      type: object
      description: Each moment counts for the first that fits of unobserved, stalled, lost, startup and productive.
      required: [total, startup, productive, stalled, lost, unobserved]
      properties:
        total: {$ref: "#/components/schemas/Amount"}
        startup: {$ref: "#/components/schemas/Amount", description: Until the work on an attempt's first step began.}
        productive: {$ref: "#/components/schemas/Amount"}
        stalled: {$ref: "#/components/schemas/Amount", description: From the last progress before a stall to the next.}
        lost:
          $ref: "#/components/schemas/Amount"
          description: After the step that a later attempt resumed from, or else a failed attempt's last checkpoint.
        unobserved: {$ref: "#/components/schemas/Amount", description: In a gap in observation.}

    Amount: {type: [number, string], minimum: 0, pattern: "^[0-9]+$"}

    Report:
      type: object
      additionalProperties: true
      properties:
        reports:
          type: array
          description: A batch, in place of the other fields. All of it is taken, in order, or none.
          maxItems: 1000
          items: {type: object, description: A report.}
        accepted: {type: integer, description: "In the answer to a batch, how many it held."}
        reportId:
          type: string
          description: |
            `SENDER/N`: letters and digits that are random for each process, and a count from 1. A report that is sent
            again is answered with 200 and counted once.
          pattern: "^[A-Za-z0-9]{1,32}/[1-9][0-9]*$"
          examples: [5f3a9c01d2e47b68/1]
        checkpoint:
          type: [string, "null"]
          description: |
            The path of a checkpoint that is saved: at most 1,024 bytes, on one line and with no secret in it. It needs
            a `trainerStatus` beside it.
          minLength: 1
          maxLength: 1024
          examples: [/checkpoints/step-500]
        trainerStatus:
          type: [object, "null"]
          additionalProperties: true
          required: [lastUpdatedTime]
          properties:
            progressPercentage: {type: [number, "null"], description: From 0 to 100; a fraction is rounded.}
            estimatedRemainingSeconds: {type: [number, "null"]}
            lastUpdatedTime: {$ref: "#/components/schemas/Time"}
            metrics:
              type: [array, "null"]
              maxItems: 256
              items:
                type: object
                required: [name, value]
                properties:
                  name: {type: string, minLength: 1, maxLength: 64}
                  value: {type: string, minLength: 1, maxLength: 64}

    Files:
      type: object
      description: Several files in one apply, so that errors name the right one.
      required: [files]
      properties:
        files:
          type: array
          items:
            type: object
            required: [content]
            properties:
              name: {type: string}
              content: {type: string}
        launch:
          type: object
          description: |
            What the local jobs and studies that this creates inherit in place of the service's directory and
            environment. It is kept in a private file, outside the log. A cluster ignores it.
          required: [directory, environment]
          properties:
            directory: {type: string, description: An absolute path.}
            environment: {$ref: "#/components/schemas/Texts"}
            limits:
              type: object
              description: Those of the caller's process.
              properties:
                umask: {type: integer}
                niceness: {type: integer}
                openFiles: {type: integer}
                cpus: {type: array, items: {type: integer}}
            leftOut:
              type: array
              description: The percent-encoded paths in that directory which a snapshot lacks. They are linked.
              items: {type: string}
            private: {type: boolean, description: Whether jobs are kept from writing to linked directories.}

    Texts: {type: object, additionalProperties: {type: string}}

    Rerun:
      type: object
      description: What is to differ from the old job.
      properties:
        name: {type: string, description: "Default: the old name's stem, and five random characters."}
        parameters: {$ref: "#/components/schemas/Texts", description: New values. A flag that is `false` is left out.}
        arguments:
          type: array
          description: The same as words. Each takes the place of the command's own of its name, or goes at the end.
          items: {type: string}
        env: {$ref: "#/components/schemas/Texts"}
        credentials:
          $ref: "#/components/schemas/Texts"
          description: Locally, new values for the inherited environment. They stay outside the log.
        image: {type: string}
        runtime: {type: string}
        nodes: {type: integer, minimum: 0}
        gpus: {type: integer, minimum: 0}

    Notes:
      type: object
      description: What is not given stays as it is.
      properties:
        notes: {type: string, description: "At most 4,096 bytes."}
        tags: {type: array, maxItems: 32, items: {type: string, minLength: 1, maxLength: 64}}

    Setup:
      type: object
      description: Text that is not known is empty.
      required: [command, image, runtime, nodes, resources, env, parameters, code, commit]
      properties:
        command: {type: array, items: {type: string}}
        image: {type: string}
        runtime: {type: string}
        nodes: {type: integer}
        resources: {$ref: "#/components/schemas/Texts"}
        env: {$ref: "#/components/schemas/Texts", description: The variables of the job's own manifest.}
        parameters: {$ref: "#/components/schemas/Texts"}
        code: {type: string}
        commit: {type: string}

    Artifacts:
      type: object
      required: [items, truncated]
      properties:
        items:
          type: array
          items:
            type: object
            required: [path, address]
            properties:
              path: {type: string}
              address: {type: string, examples: ["pvc://models/train-3f2a9c01"]}
              bytes: {type: integer, description: Only of a file that can be downloaded.}
              modifiedAt: {$ref: "#/components/schemas/Time"}
        truncated: {type: boolean, description: "Whether there are more than these 10,000."}

    Digests:
      type: object
      required: [digests]
      properties:
        digests: {type: array, items: {type: string, pattern: "^[0-9a-f]{40}$"}}

    MissingDigests:
      type: object
      required: [missing]
      properties:
        missing: {type: array, items: {type: string}}

    Applied:
      type: object
      required: [items, warnings, dryRun, position]
      properties:
        items:
          type: array
          items:
            type: object
            required: [kind, namespace, name, uid, action]
            properties:
              kind: {type: string}
              namespace: {type: string}
              name: {type: string}
              uid: {type: string, description: Empty for what a dry run would create.}
              action: {type: string, enum: [created, configured, unchanged]}
        warnings: {type: array, items: {type: string}}
        dryRun: {type: boolean}
        manifest: {$ref: "#/components/schemas/Object", description: Of a rerun's dry run.}
        position: {$ref: "#/components/schemas/Position"}

    RuntimeList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Object"}}

    NodeList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            type: object
            required: [name, failures, byClass, lastFailureAt, recent, strikes, quarantine, probationUntil]
            properties:
              name: {type: string}
              failures: {type: integer}
              byClass:
                type: object
                propertyNames: {$ref: "#/components/schemas/FailureClass"}
                additionalProperties: {type: integer}
              lastFailureAt: {$ref: "#/components/schemas/OptionalTime"}
              strikes: {type: integer, description: Failures of the last week that their jobs got past elsewhere.}
              quarantine: {$ref: "#/components/schemas/Quarantine"}
              probationUntil: {$ref: "#/components/schemas/OptionalTime", description: Null unless it is on probation.}
              recent:
                type: array
                maxItems: 20
                description: Newest first.
                items:
                  type: object
                  required: [namespace, job, uid, attempt, class, reason, at]
                  properties:
                    namespace: {type: string}
                    job: {type: string}
                    uid: {type: string}
                    attempt: {type: integer}
                    class: {$ref: "#/components/schemas/FailureClass"}
                    reason: {type: string}
                    at: {$ref: "#/components/schemas/Time"}

    Quarantine:
      type: [object, "null"]
      description: Null unless the node is in quarantine now.
      required: [since, until, reason, automatic]
      properties:
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/OptionalTime", description: Null if it lasts until it is lifted.}
        reason: {type: string}
        automatic: {type: boolean, description: False if an operator asked for it.}

    EventList:
      type: object
      required: [items, position, head]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Event"}, description: Empty only at the end.}
        position: {$ref: "#/components/schemas/Position", description: The next page's `after`.}
        head: {$ref: "#/components/schemas/Position", description: The end of the log.}

    Event:
      type: object
      required: [position, time, stream, type, version, body]
      properties:
        position: {$ref: "#/components/schemas/Position"}
        time: {$ref: "#/components/schemas/Time", description: It never decreases.}
        stream: {type: string}
        type:
          type: string
          enum: [store.created, settings.changed, resource.observed, resource.deleted, object.observed, object.deleted,
                 observation.missed, job.pinned, job.finished, progress.reported, samples.recorded, output.saved,
                 timer.fired, effect.done, effect.failed, study.observed, study.deleted, study.pinned, study.finished,
                 study.resumed, study.exhausted, study.timer.fired, study.effect.failed, trial.drawn, trial.observed,
                 trial.changed, trial.judged, trial.lost, trial.finished, trial.imported, output.erased, log.pruned,
                 pods.listed, recovery.decided, attempt.planned, pods.abandoned, node.recorded, job.noted]
        version: {type: integer, minimum: 1}
        actor: {type: string}
        body:
          type: object
          description: |
            Its fields depend on the type. Among them are these:

            - `samples.recorded` has the boolean `tensorboard`, which is true of samples from event files. Each sample
              may have `settings`, a map of text, and the boolean `inferred`. One that tells of a checkpoint has
              `checkpoint`, and may have `checkpointStep` and the boolean `saving`.
            - `output.saved` may have `cause`, and its `match` may have `hint`. Both are as in a Failure.
            - `recovery.decided` has `trouble`, `class`, `evidence`, `verdict` and the `nodes` that it blames. The
              boolean `retries` is absent if the job ends, and `advice` is true if nothing is done.
            - `attempt.planned` has `attempt`, and may have `checkpoint` and the lists of nodes `excluded`,
              `disfavoured` and `unfenced`.
            - `pods.abandoned` has `nodes`, and may have the boolean `mayTrainOn`.
            - `node.recorded` has `change`, which is `Noted`, `Quarantined` or `Lifted`, and the node's whole `record`.
