# The capitalised names are variables, which statefulset.yaml sets.
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
data:
  application.yml: |
    server.port: 8761
    eureka.server.peer-eureka-nodes-update-interval-ms: 5000
    muster:
      peers.dns-url: http://peer:${PEER_PASSWORD}@muster-peers.${POD_NAMESPACE}.svc:${server.port}/eureka/
      # The top of the volume belongs to root.
      state-dir: /var/lib/muster/state
      # The default is one for each core of the machine, whatever the pod may use.
      http.threads: 2
      # Past this, new instances are refused. It keeps the pod below its memory limit.
      limits.registry-bytes: 128MB
      users:
        peer: {role: peer, password: "${PEER_PASSWORD}"}
        services: {role: write, password: "${SERVICES_PASSWORD}"}
        admin: {role: admin, password: "${ADMIN_PASSWORD}"}
