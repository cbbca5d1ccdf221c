apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
spec:
  replicas: 3
  serviceName: muster-peers
  # No node is special. Updates still go one at a time.
  podManagementPolicy: Parallel
  # By then the other nodes have the new pod on their lists.
  minReadySeconds: 40
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
  template:
    metadata:
      labels:
        app.kubernetes.io/name: muster
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: muster
      containers:
        - name: muster
          # Build conf/Containerfile, push it where the cluster can pull it, and name it here.
          image: registry.example.test/muster:latest
          args: [--config, /etc/muster/application.yml]
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: PEER_PASSWORD
              valueFrom:
                secretKeyRef: {name: muster, key: peer}
            - name: SERVICES_PASSWORD
              valueFrom:
                secretKeyRef: {name: muster, key: services}
            - name: ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: muster, key: admin}
          ports:
            - {name: http, containerPort: 8761}
          # The port opens once the state directory has been read.
          startupProbe:
            httpGet: {path: /actuator/health/liveness, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /actuator/health/liveness, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /actuator/health/readiness, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # Requests still arrive for a moment after the pod has left the service.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /etc/muster, readOnly: true}
            - {name: state, mountPath: /var/lib/muster}
      volumes:
        - name: settings
          configMap: {name: muster}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
