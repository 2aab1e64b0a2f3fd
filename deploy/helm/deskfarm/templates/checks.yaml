{{- /* Mistakes that span several keys, which the schema could not put in plain words. */}}
{{- $store := .Values.global.store }}
{{- $desktops := .Values.desktops }}

{{- if not .Values.global.registry }}
  {{- fail "global.registry: set it to the registry that deploy/images/build.py pushed to" }}
{{- end }}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,31}$" .Release.Name) }}
  {{- fail "the release's name must start with a letter, and have at most 32 letters, digits and dashes" }}
{{- end }}
{{- if and .Values.minio.enabled (or $store.url $store.secret) }}
  {{- fail "global.store: set minio.enabled to false to use a store of your own" }}
{{- end }}
{{- if not (or .Values.minio.enabled $store.url) }}
  {{- fail "global.store.url is needed when minio.enabled is false" }}
{{- end }}
{{- if and .Values.redis.enabled .Values.redis.urlSecret }}
  {{- fail "redis.urlSecret: set redis.enabled to false to use a Redis of your own" }}
{{- end }}
{{- if not (or .Values.redis.enabled .Values.redis.urlSecret) }}
  {{- fail "redis.urlSecret is needed when redis.enabled is false" }}
{{- end }}
{{- if and .Values.redis.enabled .Values.redis.caSecret }}
  {{- fail "redis.caSecret is for a Redis of your own: set redis.enabled to false" }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
  {{- fail "ingress.host is needed when ingress.enabled is true" }}
{{- end }}
{{- if eq $desktops.namespace .Release.Namespace }}
  {{- fail "desktops.namespace must not be the release's: a worker that makes pods there could read its Secrets" }}
{{- end }}
{{- if has (include "deskfarm.jobNamespace" .) (list .Release.Namespace (include "deskfarm.desktopNamespace" .)) }}
  {{- fail "jobs.namespace must be neither the release's nor the desktops': whoever makes pods in a namespace can read its Secrets" }}
{{- end }}
{{- if gt (int .Values.jobs.trainer.gpus) (int .Values.jobs.trainer.maxGpus) }}
  {{- fail "jobs.trainer.gpus must not be more than jobs.trainer.maxGpus" }}
{{- end }}
{{- if and $desktops.vm.ownDisks (not $desktops.vm.disksClaim) }}
  {{- fail "desktops.vm.ownDisks needs desktops.vm.disksClaim, the volume that holds them" }}
{{- end }}
{{- range $backend := $desktops.backends }}
  {{- if and (has "osworld" (get $desktops $backend).images) (not $.Values.workers.osworldGraders) }}
    {{- fail (printf "desktops.%s.images has osworld, so workers.osworldGraders must be true" $backend) }}
  {{- end }}
{{- end }}
