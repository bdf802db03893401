# Set the image and the settings, create the secrets that docs/deploy.md describes, then:
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  # Without these two, there is no HTTP service.
  - serve-deployment.yaml
  - serve-service.yaml

images:
  - name: regretd
    newName: regretd
    newTag: 0.1.0

# A change here renames the map, which rolls the pods.
configMapGenerator:
  - name: regretd
    literals:
      - REGRETD_BROKERS=kafka:9093
      - REGRETD_LOG_FORMAT=json
      # 64 MiB, so that one pod of 2 GiB can hold all six partitions when they are full.
      - REGRETD_MAX_STATE_BYTES=67108864
      - REGRETD_SECURITY_PROTOCOL=SASL_SSL
      - REGRETD_SASL_MECHANISM=SCRAM-SHA-512
      - REGRETD_SASL_USERNAME=regretd
      - REGRETD_SASL_PASSWORD_FILE=/etc/regretd/kafka/password
      - REGRETD_TLS_CA_FILE=/etc/regretd/kafka/ca.crt
  # The HTTP service has those settings too, except where these differ.
  - name: regretd-serve
    literals:
      - REGRETD_HOST=0.0.0.0
      - REGRETD_BEARER_TOKEN_FILE=/etc/regretd/serve/token
      - REGRETD_SASL_USERNAME=regretd-serve
      - REGRETD_SASL_PASSWORD_FILE=/etc/regretd/serve/password
      - REGRETD_TLS_CA_FILE=/etc/regretd/serve/ca.crt
