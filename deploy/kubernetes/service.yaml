# Only for Prometheus to find the workers, among them those that are still restoring.
apiVersion: v1
kind: Service
metadata:
  name: regretd
  labels:
    app.kubernetes.io/name: regretd
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: regretd
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
