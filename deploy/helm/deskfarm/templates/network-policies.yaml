{{- range $component := list "redis" "minio" }}
{{- if and $.Values.networkPolicy (get $.Values $component).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "deskfarm.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "deskfarm.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/instance: {{ $.Release.Name | quote }}
    {{- if and (eq $component "minio") (include "deskfarm.hasJobs" $) }}
    # A job holds no key to the store. It uploads chunks that the scheduler has signed for.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ include "deskfarm.jobNamespace" $ | quote }}
      ports:
        - port: 9000
    {{- end }}
{{- end }}
{{- end }}
