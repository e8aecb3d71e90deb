"""The service beside the real JobSet, Kueue and Kubeflow Trainer controllers."""
