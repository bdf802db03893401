apiVersion: apps/v1
kind: Deployment
metadata:
  name: regretd
  labels:
    app.kubernetes.io/name: regretd
spec:
  replicas: 2
  minReadySeconds: 10
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: regretd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: regretd
    spec:
      automountServiceAccountToken: false
      # Or each Service named regretd-something would set REGRETD_* variables, which are read as settings.
      enableServiceLinks: false
      # On SIGTERM a worker ends its transaction and leaves the group. A kill after this time loses nothing.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: regretd
      containers:
        - name: worker
          image: regretd
          envFrom:
            - configMapRef:
                name: regretd
          ports:
            - name: metrics
              containerPort: 9464
          # /healthz follows the loop, not the broker, so an outage of Kafka restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # A rollout waits for each new worker to restore its partitions.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: throttling would hold transactions open.
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
            limits:
              memory: 2Gi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: kafka
              mountPath: /etc/regretd/kafka
              readOnly: true
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 128Mi
        - name: kafka
          secret:
            secretName: regretd-kafka
            defaultMode: 0440
            optional: true  # A cluster without TLS or SASL needs none.
