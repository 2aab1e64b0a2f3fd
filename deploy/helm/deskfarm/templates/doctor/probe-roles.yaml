{{- /*
`deskfarm doctor` tries each image in a short-lived pod, in namespaces that admit only restricted
ones. The scheduler may read no other pod of the desktops', whose specs hold their countersigns.
*/}}
{{- $desktops := list "doctor-kvm" }}
{{- range $backend, $images := include "deskfarm.desktopImages" . | fromJson }}
  {{- range until (len $images) }}{{ $desktops = append $desktops (printf "doctor-%s-%d" $backend .) }}{{ end }}
{{- end }}
{{- $places := dict "desktop" (list (include "deskfarm.desktopNamespace" .) $desktops) }}
{{- if include "deskfarm.hasJobs" . }}
  {{- $_ := set $places "job" (list (include "deskfarm.jobNamespace" .) (list "doctor-light" "doctor-trainer")) }}
{{- end }}
{{- range $component, $place := $places }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $component }}-probes
  namespace: {{ first $place | quote }}
  labels: {{- include "deskfarm.labels" (list $ $component) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    resourceNames: {{ last $place | toJson }}
    verbs: [get, delete]
  - apiGroups: [""]
    resources: [events{{ if eq $component "desktop" }}, resourcequotas{{ end }}]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $component }}-probes
  namespace: {{ first $place | quote }}
  labels: {{- include "deskfarm.labels" (list $ $component) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $component }}-probes}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-scheduler, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
