# For the chart's hooks, which must say why a scheduler does not start.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "deskfarm.metadata" (list . "doctor") | nindent 2 }}
