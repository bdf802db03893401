apiVersion: v1
kind: Service
metadata:
  name: regretd-serve
  labels:
    app.kubernetes.io/name: regretd-serve
spec:
  selector:
    app.kubernetes.io/name: regretd-serve
  ports:
    - name: http
      port: 8464
      targetPort: http
