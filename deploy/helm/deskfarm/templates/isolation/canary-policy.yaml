{{- if .Values.desktops.isolation.required }}
# It lets the listener ask. What may leave a canary is decided by the desktops' own policy alone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "deskfarm.desktopMetadata" (list . "canary") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "deskfarm.selector" (list . "canary") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
          podSelector:
            matchLabels: {{- include "deskfarm.selector" (list . "listener") | nindent 14 }}
      ports:
        - {protocol: TCP, port: {{ include "deskfarm.isolationPort" . }}}
{{- end }}
