# Not yet run on a cluster. See docs/install.md, also for the Secret `tidemark`, which you make first.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: tidemark-coordinator}
spec:
  replicas: 2 # worker.yaml names each of them
  serviceName: tidemark-coordinators
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: coordinator}
    spec:
      terminationGracePeriodSeconds: 40 # longer than a drain
      automountServiceAccountToken: false
      enableServiceLinks: false # which would set variables named TIDEMARK_*
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: coordinator}
      containers:
        - name: coordinator
          image: tidemark
          # RPC has no TLS here, so the NetworkPolicy below limits who can reach it.
          args: [coordinator, "--listen=0.0.0.0:7420", "--worker-listen=0.0.0.0:7421", --private-network]
          ports: [{name: rpc, containerPort: 7420}, {name: workers, containerPort: 7421}]
          env:
            - {name: TIDEMARK_LOG_FORMAT, value: json}
            - name: TIDEMARK_DATABASE_URL
              valueFrom: {secretKeyRef: {name: tidemark, key: COORDINATOR_DATABASE_URL}}
            - name: TIDEMARK_TOKEN
              valueFrom: {secretKeyRef: {name: tidemark, key: TIDEMARK_TOKEN}}
            - name: TIDEMARK_CLUSTER_KEY
              valueFrom: {secretKeyRef: {name: tidemark, key: TIDEMARK_CLUSTER_KEY}}
            - name: TIDEMARK_SECRET_KEY
              valueFrom: {secretKeyRef: {name: tidemark, key: TIDEMARK_SECRET_KEY}}
          # /healthz fails while the database is away, which no restart mends, so it decides only readiness.
          startupProbe: {tcpSocket: {port: rpc}, periodSeconds: 2, failureThreshold: 300} # a migration may be long
          livenessProbe: {tcpSocket: {port: rpc}, periodSeconds: 10}
          readinessProbe: {httpGet: {path: /healthz, port: rpc}, periodSeconds: 3, timeoutSeconds: 3}
          resources: {requests: {cpu: 100m, memory: 64Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
---
# A lasting name for each coordinator, since a worker talks to all of them.
apiVersion: v1
kind: Service
metadata: {name: tidemark-coordinators}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: coordinator}
  ports: [{name: workers, port: 7421, targetPort: workers}]
---
# For clients, whom any coordinator can serve.
apiVersion: v1
kind: Service
metadata: {name: tidemark}
spec:
  selector: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: coordinator}
  ports: [{name: rpc, port: 7420, targetPort: rpc}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: tidemark-coordinator}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: coordinator}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tidemark-coordinator}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: coordinator}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {tidemark-client: "true"}}}]
      ports: [{port: rpc}]
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: worker}
      ports: [{port: workers}]
