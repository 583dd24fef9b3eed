apiVersion: apps/v1
kind: Deployment
metadata:
  name: hopgate
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: hopgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hopgate}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      terminationGracePeriodSeconds: 50 # longer than the preStop sleep and server.drain together
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: hopgate}
      containers:
        - name: gateway
          image: hopgate
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # SIGTERM closes the listener, so the Service must let go first
              exec: {command: [sleep, "5"]}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          resources: # an outage fills server.memory on every replica at once
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: # whole directories, since a subPath is never updated
            - {name: routes, mountPath: /etc/hopgate, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/hopgate, readOnly: true}
      volumes:
        - name: routes
          configMap: {name: hopgate}
        - name: secrets
          secret: {secretName: hopgate, defaultMode: 0440}
