{{- if .Values.desktops.isolation.required }}
# The listener finds the canaries by this name, and so needs no rights in the cluster.
apiVersion: v1
kind: Service
metadata: {{- include "deskfarm.desktopMetadata" (list . "canary") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "deskfarm.selector" (list . "canary") | nindent 4 }}
  ports:
    - {name: canary, port: {{ include "deskfarm.isolationPort" . }}}
{{- end }}
