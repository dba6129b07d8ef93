# Not yet run on a cluster. See docs/install.md, also for the Secret `tidemark`, which you make first.
apiVersion: apps/v1
kind: Deployment
metadata: {name: tidemark-worker}
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: worker}
    spec:
      terminationGracePeriodSeconds: 40 # longer than a drain
      automountServiceAccountToken: false
      enableServiceLinks: false # which would set variables named TIDEMARK_*
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: tidemark
          args:
            - worker
            - --coordinator=tidemark-coordinator-0.tidemark-coordinators:7421,tidemark-coordinator-1.tidemark-coordinators:7421
            - --slots=4
            - --health-file=/tmp/joined
          env:
            - {name: TIDEMARK_LOG_FORMAT, value: json}
            - name: TIDEMARK_DATABASE_URL
              valueFrom: {secretKeyRef: {name: tidemark, key: WORKER_DATABASE_URL}}
            - name: TIDEMARK_CLUSTER_KEY
              valueFrom: {secretKeyRef: {name: tidemark, key: TIDEMARK_CLUSTER_KEY}}
          # The file also goes stale while no coordinator answers, which no restart mends, so there is no liveness probe.
          readinessProbe:
            exec: {command: [sh, -c, "find /tmp/joined -newermt '-5 seconds' | grep -q ."]}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {requests: {cpu: 500m, memory: 256Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
