{{- if include "deskfarm.hasJobs" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "deskfarm.jobMetadata" . | nindent 2 }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  # Each Job's token, which is deleted with it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # To tell a job's owner why it waits, or how its pod died.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
{{- end }}
