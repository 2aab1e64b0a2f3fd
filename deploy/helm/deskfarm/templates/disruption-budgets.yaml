{{- /* Redis and MinIO have none: a budget on one replica would block every drain of its node. */}}
{{- $budgets := dict "scheduler" 1 "worker" "25%" }}
{{- if .Values.desktops.isolation.required }}{{ $_ := set $budgets "listener" 1 }}{{ end }}
{{- range $component, $most := $budgets }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "deskfarm.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $most }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "deskfarm.selector" (list $ $component) | nindent 6 }}
{{- end }}
