apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
