# One Kafka group. Its state is in a topic, so the pods need no volumes, and `replicas` may go up to the partition count.
# First make the two tokens, and give Prometheus the one for reading:
#   kubectl create secret generic tailwatch --from-literal=READ_TOKEN=... --from-literal=OPERATE_TOKEN=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: tailwatch
data:
  tailwatch.toml: |
    [server]
    listen = "0.0.0.0:19750"

    [[user]]
    name = "prometheus"
    token = "${READ_TOKEN}"
    role = "read"

    [[user]]
    name = "operator"
    token = "${OPERATE_TOKEN}"
    role = "operate"

    [kafka]
    brokers = "kafka:9092"
    topic = "ticks"
    events_topic = "tailwatch-events"

    [kafka.group]
    id = "tailwatch"
    state_topic = "tailwatch-state"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tailwatch
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: tailwatch }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tailwatch }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tailwatch
          # Built from deploy/Dockerfile, and pushed to a registry of your own.
          image: tailwatch:0.2.0
          args: [run, --config, /etc/tailwatch/tailwatch.toml]
          envFrom:
            - secretRef: { name: tailwatch }
          ports:
            - { name: http, containerPort: 19750 }
          # The probes need no token.
          readinessProbe:
            httpGet: { path: /-/ready, port: http }
          livenessProbe:
            httpGet: { path: /-/healthy, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/tailwatch, readOnly: true }
      volumes:
        - name: config
          configMap: { name: tailwatch }
---
# Headless, so that Prometheus finds every pod: dns_sd_configs: [{ names: [tailwatch], type: A, port: 19750 }]
apiVersion: v1
kind: Service
metadata:
  name: tailwatch
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: tailwatch }
  ports:
    - { name: http, port: 19750, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tailwatch
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: tailwatch }
