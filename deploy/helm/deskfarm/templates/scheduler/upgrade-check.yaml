{{- if include "deskfarm.changesImage" . }}
# The old schedulers stop before any new one is ready, so a wrong tag must fail the upgrade first.
apiVersion: v1
kind: Pod
metadata:
  {{- include "deskfarm.metadata" (list . "can-new-image-be-pulled") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "deskfarm.placement" (list . .Values.scheduler) | nindent 2 }}
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 4 }}
  containers:
    - name: check
      {{- include "deskfarm.container" . | nindent 6 }}
      args: ["true"]
      resources: {{ toJson .Values.desktops.isolation.listener.resources }}
{{- end }}
