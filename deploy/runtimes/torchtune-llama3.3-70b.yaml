# Fine-tunes Llama 3.3 70B once data and weights are on the job's volume. A job whose command is [tune, run] gets a
# recipe that fits its devices, and keeps the paths below.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: torchtune-llama3.3-70b
  labels:
    trainer.kubeflow.org/framework: torchtune
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      volumeClaimPolicies:
        - templates:
            - metadata: {name: initializer}
              spec:
                accessModes: [ReadWriteMany]
                resources:
                  requests: {storage: 600Gi}
      replicatedJobs:
        - name: dataset-initializer
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer
            spec:
              backoffLimit: 2
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: dataset-initializer
                      image: ghcr.io/kubeflow/trainer/dataset-initializer:v2.3.0
                      env:
                        - {name: STORAGE_URI, value: "hf://tatsu-lab/alpaca"}
                      volumeMounts:
                        - {name: initializer, mountPath: /workspace}
        - name: model-initializer
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: model-initializer
            spec:
              backoffLimit: 2
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: model-initializer
                      image: ghcr.io/kubeflow/trainer/model-initializer:v2.3.0
                      env:
                        - {name: STORAGE_URI, value: "hf://meta-llama/Llama-3.3-70B-Instruct"}
                      volumeMounts:
                        - {name: initializer, mountPath: /workspace}
        - name: node
          dependsOn:
            - {name: dataset-initializer, status: Complete}
            - {name: model-initializer, status: Complete}
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              backoffLimit: 0
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - name: node
                      image: ghcr.io/kubeflow/trainer/torchtune-trainer:v2.3.0
                      command:
                        - tune
                        - run
                        - full_finetune_distributed
                        - --config
                        - llama3_3/70B_full
                        - checkpointer.checkpoint_dir=/workspace/model
                        - tokenizer.path=/workspace/model/original/tokenizer.model
                        - output_dir=/workspace/output
                        - dataset.source=parquet
                        - dataset.data_dir=/workspace/dataset/data
                      resources:
                        limits: {nvidia.com/gpu: 8}
                      volumeMounts:
                        - {name: initializer, mountPath: /workspace}
