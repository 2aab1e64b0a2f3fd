{{/* The argument of each is $. */}}

{{- define "deskfarm.jobNamespace" -}}
{{ .Values.jobs.namespace | default (include "deskfarm.name" (list . "jobs")) }}
{{- end }}

{{/* For what lives in the jobs' namespace, and bears the scheduler's name. */}}
{{- define "deskfarm.jobMetadata" -}}
name: scheduler
namespace: {{ include "deskfarm.jobNamespace" . | quote }}
labels: {{- include "deskfarm.labels" (list . "job") | nindent 2 }}
{{- end }}

{{/* The scheduler's ClusterJobs, as YAML. */}}
{{- define "deskfarm.clusterJobs" -}}
{{- $jobs := .Values.jobs -}}
namespace: {{ include "deskfarm.jobNamespace" . | quote }}
url: http://{{ .Release.Name }}-scheduler.{{ .Release.Namespace }}.svc:8765
pull_policy: {{ .Values.global.imagePullPolicy }}
gpu_resource: {{ quote $jobs.gpuResource }}
restarts: {{ $jobs.restarts }}
env: {{ toJson $jobs.env }}
cache_claim: {{ quote $jobs.cacheClaim }}
profiles:
{{- range $name, $image := dict "light" "deskfarm" "trainer" "deskfarm-trainer" }}
{{- $profile := get $jobs $name }}
{{- if $profile.enabled }}
  {{ $name }}:
    image: {{ $profile.image | default (include "deskfarm.image" (list $ $image)) | quote }}
    gpus: {{ $profile.gpus | default 0 }}
    max_gpus: {{ $profile.maxGpus | default 0 }}
    resources: {{ toJson $profile.resources }}
    {{- with $profile.memoryPerGpu }}
    memory_per_gpu: {{ quote . }}
    {{- end }}
    {{- with ($profile.scratch | default dict).size }}
    scratch: {size: {{ quote . }}, class_name: {{ $profile.scratch.className | default "" | quote }}}
    {{- end }}
    placement: {{- include "deskfarm.placement" (list $ $profile) | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not empty if the scheduler may start Jobs. */}}
{{- define "deskfarm.hasJobs" -}}
{{ if or .Values.jobs.light.enabled .Values.jobs.trainer.enabled }}yes{{ end }}
{{- end }}
