# A Workflow's steps are no gang: one may need a GPU while another could run at once.
- name: argo-workflow
  apiVersion: argoproj.io/v1alpha1
  kind: Workflow
  pods:
    groupPerPod: true
  queue: object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue(null)
