
{{- define "inference.modelMount" -}}
{{- if .volume -}}
- {name: model, mountPath: /model, readOnly: true, subPath: {{ .volume.path | default "" | trimAll "/" | quote }}}
{{- else if .store -}}
- {name: model, mountPath: /model, readOnly: true}
{{- end }}
{{- end }}
