{{- if .Values.desktops.isolation.required }}
# An older Helm shows only the name of a hook that fails, so the name says what was checked.
apiVersion: v1
kind: Pod
metadata:
  {{- include "deskfarm.metadata" (list . "is-network-policy-enforced") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed,hook-succeeded
spec:
  {{- include "deskfarm.placement" (list . .Values.scheduler) | nindent 2 }}
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 4 }}
  containers:
    - name: check
      {{- include "deskfarm.container" . | nindent 6 }}
      args: [python, -m, deskfarm.desktops.isolation.install_check]
      env: {{- include "deskfarm.isolationEnv" . | nindent 8 }}
      resources: {{ toJson .Values.desktops.isolation.listener.resources }}
{{- end }}
