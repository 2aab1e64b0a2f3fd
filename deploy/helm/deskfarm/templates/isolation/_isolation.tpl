{{/* The argument of each is $. */}}

{{/* Of the listener, and of each canary. */}}
{{- define "deskfarm.isolationPort" }}15901{{ end }}

{{/* For whatever asks the listener. */}}
{{- define "deskfarm.isolationEnv" -}}
- {name: DESKFARM_ISOLATION_REQUIRED, value: {{ quote .Values.desktops.isolation.required }}}
{{- if .Values.desktops.isolation.required }}
- {name: DESKFARM_ISOLATION_LISTENER, value: "{{ .Release.Name }}-listener.{{ .Release.Namespace }}.svc:{{ include "deskfarm.isolationPort" . }}"}
{{- end }}
{{- end }}
