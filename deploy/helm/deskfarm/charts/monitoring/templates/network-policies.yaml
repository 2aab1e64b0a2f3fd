{{- /* Metrics name runs, jobs and owners, and neither port that serves them has a password. */}}
{{- if and .Values.networkPolicy .Values.prometheus.enabled }}
{{- $own := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/instance" .Release.Name)) }}
{{- $readers := prepend .Values.allowFrom $own }}
{{- $keda := dict "namespaceSelector" dict "podSelector" (dict "matchLabels" (dict "app" "keda-operator")) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "deskfarm.metadata" (list . "prometheus") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "deskfarm.selector" (list . "prometheus") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ ternary (append $readers $keda) $readers .Values.keda.enabled | toJson }}
{{- if not .Values.serviceMonitor.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "deskfarm.metadata" (list . "scheduler") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "deskfarm.selector" (list . "scheduler") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8765}]
    - ports: [{port: 9100}]
      from: {{ toJson $readers }}
{{- end }}
{{- end }}
