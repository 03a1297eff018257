# KubeRay copies these labels to the RayCluster when it creates it. Only the submitter has to find them up here.
- &ray
  name: rayservice
  apiVersion: ray.io/v1
  kind: RayService
  queue: object.metadata.?labels[?'volcano.sh/queue-name'].orValue(null)
  priorityClass: object.metadata.?labels[?'ray.io/priority-class-name'].orValue(null)
- <<: *ray
  name: rayjob
  kind: RayJob
  # The second template is KubeRay's default submitter.
  helper: |
    object.spec.?submissionMode.orValue('K8sJobMode') != 'K8sJobMode' || !has(object.spec.rayClusterSpec) ? null
      : object.spec.?submitterPodTemplate.orValue({'spec': {'containers': [{'resources': {
          'requests': {'cpu': '500m', 'memory': '200Mi'}, 'limits': {'cpu': '1', 'memory': '1Gi'}}}]}})
- name: trainjob
  apiVersion: trainer.kubeflow.org/v1alpha1
  kind: TrainJob
  queue: object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue(null)
- name: rollout
  apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  replicas: object.spec.?replicas.orValue(1)
- name: podcliqueset
  apiVersion: grove.io/v1alpha1
  kind: PodCliqueSet
