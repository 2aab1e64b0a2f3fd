apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "deskfarm.metadata" (list . "doctor") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "deskfarm.metadata" (list . "doctor") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-doctor}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-doctor, namespace: {{ .Release.Namespace | quote }}}
  - {kind: ServiceAccount, name: {{ .Release.Name }}-scheduler, namespace: {{ .Release.Namespace | quote }}}
