apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-library
data:
  colour: {{ .Values.colour }}
