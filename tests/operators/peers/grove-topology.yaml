# Grove makes a KAI Topology of the same name from this.
apiVersion: grove.io/v1alpha1
kind: ClusterTopologyBinding
metadata: {name: grove}
spec:
  levels: [{domain: rack, key: example.com/rack}, {domain: host, key: kubernetes.io/hostname}]
