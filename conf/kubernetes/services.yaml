# For clients: the nodes that are ready.
apiVersion: v1
kind: Service
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
spec:
  selector:
    app.kubernetes.io/name: muster
  ports:
    - {name: http, port: 8761, targetPort: http}
---
# For the nodes: a DNS record for each of them.
apiVersion: v1
kind: Service
metadata:
  name: muster-peers
  labels:
    app.kubernetes.io/name: muster
spec:
  clusterIP: None
  # A node becomes ready only after it has found its peers.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: muster
  ports:
    - {name: http, port: 8761, targetPort: http}
