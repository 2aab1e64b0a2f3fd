{{- if .Values.desktops.isolation.required }}
apiVersion: v1
kind: Service
metadata: {{- include "deskfarm.metadata" (list . "listener") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "deskfarm.selector" (list . "listener") | nindent 4 }}
  ports:
    - {name: listener, port: {{ include "deskfarm.isolationPort" . }}}
{{- end }}
