# A driver as spark-submit makes it. Its executors join its group.
apiVersion: v1
kind: Pod
metadata:
  name: etl-driver
  labels:
    spark-app-selector: spark-0a1b2c
    spark-role: driver
spec:
  schedulerName: volcano
  restartPolicy: Never
  containers:
  - name: spark
    image: example.com/spark
    resources: {requests: {cpu: 500m, memory: 1Gi}}
