{{/* The label `farm` of every series, which tells apart the farms that share a Prometheus. */}}
{{- define "monitoring.farm" -}}
{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}

{{- define "monitoring.alerts" -}}
{{- $rules := .Files.Get "alerts.yaml" | replace "$farm" (include "monitoring.farm" .) -}}
{{ $rules | replace "$namespace" .Release.Namespace | replace "$release" .Release.Name | fromYaml | toYaml }}
{{- end }}

{{/* The second of the list names the value that needs it. */}}
{{- define "monitoring.prometheusUrl" -}}
{{- $root := first . -}}
{{- if $root.Values.prometheus.enabled -}}
http://{{ include "deskfarm.name" (list $root "prometheus") }}.{{ $root.Release.Namespace }}.svc:9090
{{- else -}}
{{ required (printf "monitoring.prometheus.url must name your Prometheus, since monitoring.%s.enabled is true" (last .)) $root.Values.prometheus.url }}
{{- end -}}
{{- end }}

{{- define "monitoring.grafanaSecret" -}}
{{ .Values.grafana.adminSecret | default (include "deskfarm.name" (list . "grafana")) }}
{{- end }}

{{/* The labels that dashboards and alerts rely on, in Prometheus's own spelling. */}}
{{- define "monitoring.relabelings" -}}
- {target_label: farm, replacement: {{ include "monitoring.farm" . | quote }}}
- {target_label: component, source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
- {target_label: pool, source_labels: [__meta_kubernetes_pod_label_deskfarm_pool]}
- {target_label: instance, source_labels: [__meta_kubernetes_pod_name]}
{{- end }}

{{- define "monitoring.notes" -}}
{{- $in := printf "kubectl --namespace %s" .Release.Namespace -}}
{{- if .Values.grafana.enabled -}}
See the dashboards at http://localhost:3000, as admin:

  {{ $in }} get secret {{ include "monitoring.grafanaSecret" . }} --output 'jsonpath={.data.password}' | base64 --decode
  {{ $in }} port-forward service/{{ include "deskfarm.name" (list . "grafana") }} 3000
{{- else if .Values.prometheus.enabled -}}
See the metrics and alerts at http://localhost:9090:

  {{ $in }} port-forward service/{{ include "deskfarm.name" (list . "prometheus") }} 9090
{{- end }}
{{- end }}
