apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  DATABASE_PASSWORD: {{ .Values.database.password | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "common.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "common.labels" . | nindent 8 }}
    spec:
      containers:
        - name: web
          image: nginx:1.27-alpine
          envFrom: [{secretRef: {name: web}}]
          env:
            - {name: LOG_LEVEL, value: {{ .Values.logLevel | quote }}}
