# MLX under mpirun. The launcher is the first node and reaches the others by SSH; they never exit, so the
# launcher alone decides success. The user, its home and the port are the image's.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: mlx-distributed
  labels:
    trainer.kubeflow.org/framework: mlx
spec:
  mlPolicy:
    numNodes: 1
    mpi:
      runLauncherAsNode: true
      sshAuthMountPath: /home/mpiuser/.ssh
  template:
    spec:
      successPolicy: {operator: All, targetReplicatedJobs: [launcher]}
      replicatedJobs:
        - name: node
          template:
            spec:
              backoffLimit: 0
              template:
                spec:
                  restartPolicy: Never
                  securityContext: {runAsUser: 1000, fsGroup: 1000}
                  containers:
                    - name: node
                      image: ghcr.io/kubeflow/trainer/mlx-runtime:v2.3.0
                      command: [/usr/sbin/sshd, -D, -e, -f, /home/mpiuser/.sshd_config]
                      readinessProbe:
                        tcpSocket: {port: 2222}
                        periodSeconds: 2
        - name: launcher
          dependsOn:
            - {name: node, status: Ready}
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              backoffLimit: 0
              template:
                spec:
                  restartPolicy: Never
                  securityContext: {runAsUser: 1000, fsGroup: 1000}
                  containers:
                    - name: node
                      image: ghcr.io/kubeflow/trainer/mlx-runtime:v2.3.0
