{{/* Every pool with the defaults filled in, as a JSON list. Wrong ones end the install. */}}
{{- define "inference.pools" -}}
{{- $pools := list -}}
{{- $served := dict -}}
{{- range $name, $own := .Values.pools -}}
  {{- $where := printf "inference.pools.%s" $name -}}
  {{- $pool := deepCopy $.Values.defaults -}}
  {{- if $own.urls }}{{ $_ := unset $pool "maxImages" }}{{ $_ := set $pool "weights" list }}{{ end -}}
  {{- range $key, $value := $own }}{{ $_ := set $pool $key $value }}{{ end -}}
  {{- $_ := set $pool "name" $name -}}
  {{- $_ := set $pool "component" (printf "vllm-%s" $name) -}}

  {{- $sources := keys (pick $pool "hub" "volume" "store" "urls") | sortAlpha -}}
  {{- if gt (len $sources) 1 -}}
    {{- fail (printf "%s has %s: keep one" $where (join " and " $sources)) -}}
  {{- end -}}
  {{- with get $served $pool.model -}}
    {{- fail (printf "%s.model: the pool %s also serves %s, and a run could not tell them apart" $where . $pool.model) -}}
  {{- end -}}
  {{- if and $pool.gpus $pool.tensorParallel (mod $pool.gpus (max 1 $pool.tensorParallel)) -}}
    {{- fail (printf "%s.tensorParallel must divide its gpus, which is %v" $where $pool.gpus) -}}
  {{- end -}}
  {{- if and (has "full" $pool.weights) (regexMatch "(^| )--revision" (join " " $pool.args)) -}}
    {{- fail (printf "%s: vLLM forgets --revision when it reloads, so a pool that takes full weights cannot have one. Put that revision on a volume or in the store" $where) -}}
  {{- end -}}
  {{- if gt (len (include "deskfarm.name" (list $ $pool.component))) 63 -}}
    {{- fail (printf "%s: with the release's name, this name is too long for a Service" $where) -}}
  {{- end -}}
  {{- $_ := set $served $pool.model $name -}}
  {{- $pools = append $pools $pool -}}
{{- end -}}
{{ toJson $pools }}
{{- end }}

{{/* Those whose servers the chart runs. */}}
{{- define "inference.hosted" -}}
{{- $hosted := list -}}
{{- range include "inference.pools" . | fromJsonArray -}}
  {{- if not .urls }}{{ $hosted = append $hosted . }}{{ end -}}
{{- end -}}
{{ toJson $hosted }}
{{- end }}

{{/* What the scheduler and the workers know of the pools. */}}
{{- define "inference.env" -}}
{{- $settings := dict -}}
{{- range include "inference.pools" . | fromJsonArray }}
{{- $service := printf "http://%s:8000/v1" (include "deskfarm.name" (list $ .component)) }}
{{- $pool := dict "name" .name "urls" (.urls | default (list $service)) "discover" (not .urls) "max_images" .maxImages "queue" .queue "weights" .weights }}
{{- $_ := set $settings .model $pool }}
{{- if .keySecret }}
{{- $_ := set $pool "key_variable" (printf "POOL_KEY_%s" (.name | upper | replace "-" "_")) }}
- name: {{ $pool.key_variable }}
  valueFrom: {secretKeyRef: {name: {{ .keySecret | quote }}, key: key}}
{{- end }}
{{- end }}
- name: DESKFARM_POOLS
  value: {{ toJson $settings | quote }}
{{- end }}

{{/* The key that a pool's servers ask for. The argument is the pool. */}}
{{- define "inference.keyEnv" -}}
{{- with .keySecret -}}
- name: VLLM_API_KEY
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: key}}
{{- end }}
{{- end }}

{{- define "inference.notes" -}}
{{- with include "inference.pools" . | fromJsonArray -}}
Run a shared model. While its pool is loading, a run waits and says so.
{{ range . }}
  deskfarm run policy=vllm policy.model={{ .model }}
{{- end }}
{{- else -}}
No model is served here. Add one under inference.pools, or run with policy=openai.
{{- end }}
{{- end }}

{{- define "inference.modelMount" -}}
{{- if .volume -}}
- {name: model, mountPath: /model, readOnly: true, subPath: {{ .volume.path | default "" | trimAll "/" | quote }}}
{{- else if .store -}}
- {name: model, mountPath: /model, readOnly: true}
{{- end }}
{{- end }}
