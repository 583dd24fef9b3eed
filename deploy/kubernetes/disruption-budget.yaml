apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hopgate
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # a broker outage makes every pod unready
  selector:
    matchLabels: {app.kubernetes.io/name: hopgate}
