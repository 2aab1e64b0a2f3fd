{{- if .Values.desktops.isolation.required }}
# Open to all, or another policy in this namespace could turn a desktop away and pass for its own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "deskfarm.metadata" (list . "listener") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "deskfarm.selector" (list . "listener") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: {{ include "deskfarm.isolationPort" . }}}
{{- end }}
