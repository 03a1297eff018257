apiVersion: v2
name: podgroup-controller
description: Gives every workload the right PodGroup, for Volcano, coscheduling, Koordinator and KAI
type: application
version: 0.3.0
appVersion: 0.3.0
# For matchConditions, and the preStop sleep.
kubeVersion: ">=1.30.0-0"
