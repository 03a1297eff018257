# The running driver creates the executors, so it is the whole first stage.
- name: sparkapplication
  apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  pods:
    nameLabel: sparkoperator.k8s.io/app-name
    gangLabels: [spark-app-selector]
    roleLabel: spark-role
  roles: "[{'name': 'driver', 'count': 1, 'template': object.spec.?driver.?template.orValue(null)}]"
  idle: |
    object.spec.?suspend.orValue(false)
      || object.?status.?applicationState.?state.orValue('') in ['COMPLETED', 'FAILED']
# spark-submit makes no object but pods.
- name: spark-submit
  pods:
    gangLabels: [spark-app-selector]
