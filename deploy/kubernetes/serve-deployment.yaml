apiVersion: apps/v1
kind: Deployment
metadata:
  name: regretd-serve
  labels:
    app.kubernetes.io/name: regretd-serve
spec:
  replicas: 2
  minReadySeconds: 10
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: regretd-serve
  template:
    metadata:
      labels:
        app.kubernetes.io/name: regretd-serve
    spec:
      automountServiceAccountToken: false
      # Or each Service named regretd-something would set REGRETD_* variables, which are read as settings.
      enableServiceLinks: false
      # On SIGTERM it sends the reports that it holds. A kill after this time would lose them.
      terminationGracePeriodSeconds: 60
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
              app.kubernetes.io/name: regretd-serve
      containers:
        - name: serve
          image: regretd
          args: [regretd, serve]
          envFrom:
            - configMapRef:
                name: regretd
            - configMapRef:
                name: regretd-serve
          ports:
            - name: http
              containerPort: 8464
          # Requests go on coming until every node has heard that the pod is leaving.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # It is ready once it has read the learners, and stays so while Kafka is down.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits:
              memory: 1Gi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: secrets
              mountPath: /etc/regretd/serve
              readOnly: true
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 128Mi
        - name: secrets
          secret:
            secretName: regretd-serve
            defaultMode: 0440
