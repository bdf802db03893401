apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: regretd
  labels:
    app.kubernetes.io/name: regretd
spec:
  maxUnavailable: 1
  # No worker is ready while Kafka is down, and that must not block the drain of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: regretd
