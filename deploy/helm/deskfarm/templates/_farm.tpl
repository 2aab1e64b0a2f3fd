{{/* What only this chart's own templates share. The argument is $, unless said otherwise. */}}

{{- define "deskfarm.desktopNamespace" -}}
{{ .Values.desktops.namespace | default (include "deskfarm.name" (list . "desktops")) }}
{{- end }}

{{/* For what lives in the desktops' namespace: (list $ "name"). */}}
{{- define "deskfarm.desktopMetadata" -}}
name: {{ last . }}
namespace: {{ include "deskfarm.desktopNamespace" (first .) | quote }}
labels: {{- include "deskfarm.labels" (list (first .) "desktop") | nindent 2 }}
{{- end }}

{{/* For each backend, the container image behind each desktop.image, as JSON. */}}
{{- define "deskfarm.desktopImages" -}}
{{- $all := dict }}
{{- range $backend := .Values.desktops.backends }}
  {{- $images := dict }}
  {{- range $name := (get $.Values.desktops $backend).images }}
    {{- $image := printf "deskfarm-%s-%s" (ternary "vm" "desktop" (eq $backend "vm")) $name }}
    {{- if and (eq $backend "vm") $.Values.desktops.vm.disksClaim }}{{ $image = "deskfarm-vm" }}{{ end }}
    {{- $_ := set $images $name (include "deskfarm.image" (list $ $image)) }}
  {{- end }}
  {{- $_ := set $all $backend $images }}
{{- end }}
{{- if hasKey $all "vm" }}
  {{- range $name, $_ := .Values.desktops.vm.ownDisks }}
    {{- $_ := set $all.vm $name (include "deskfarm.image" (list $ "deskfarm-vm")) }}
  {{- end }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* The pools of attached machines, as JSON. In a variable, Kubernetes reads $$ as $. */}}
{{- define "deskfarm.machines" -}}
{{- $pools := dict }}
{{- range $name, $values := .Values.desktops.attach.pools }}
  {{- $pool := dict }}
  {{- range $key, $value := $values }}{{ $_ := set $pool (snakecase $key) $value }}{{ end }}
  {{- $_ := set $pools $name $pool }}
{{- end }}
{{- toJson $pools | replace "$" "$$" }}
{{- end }}

{{/* The variables of the scheduler and the workers. */}}
{{- define "deskfarm.env" -}}
{{ include "deskfarm.storeEnv" . }}
{{- if .Values.redis.enabled }}
- name: DESKFARM_REDIS_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ include "deskfarm.secret" . }}, key: redis-password}}
- name: DESKFARM_REDIS_URL
  value: redis://{{ .Release.Name }}-redis:6379
{{- else }}
- name: DESKFARM_REDIS_URL
  valueFrom: {secretKeyRef: {name: {{ .Values.redis.urlSecret }}, key: url}}
{{- end }}
- {name: DESKFARM_FARM, value: {{ .Release.Name | quote }}}
- {name: DESKFARM_BACKENDS, value: {{ toJson .Values.desktops.backends | quote }}}
- {name: DESKFARM_DESKTOP_NAMESPACE, value: {{ include "deskfarm.desktopNamespace" . | quote }}}
- {name: DESKFARM_DESKTOP_IMAGES, value: {{ include "deskfarm.desktopImages" . | quote }}}
- {name: DESKFARM_DESKTOP_PODS, value: {{ include "deskfarm.desktopPods" . | fromYaml | toJson | quote }}}
{{ include "deskfarm.isolationEnv" . }}
- {name: DESKFARM_CREDENTIALS, value: '["/etc/deskfarm/credentials"]'}
- {name: DESKFARM_MACHINES, value: {{ include "deskfarm.machines" . | quote }}}
- {name: DESKFARM_SITES, value: {{ toJson .Values.sites | quote }}}
- {name: DESKFARM_ALLOWED_HOSTS, value: {{ toJson .Values.allowedHosts | quote }}}
- {name: DESKFARM_CLOSED_RANGES, value: {{ toJson .Values.desktops.internet.closedRanges | quote }}}
- {name: DESKFARM_ASSET_CACHE, value: /tmp/assets}
- {name: DESKFARM_VM_ACCELERATOR, value: {{ ternary "tcg" "kvm" (empty .Values.desktops.vm.kvmResource) }}}
{{- if .Values.accountsSecret }}
- {name: DESKFARM_ACCOUNTS, value: /etc/deskfarm/accounts/accounts.yaml}
{{- end }}
- {name: DESKFARM_LOG_FORMAT, value: json}
- {name: DESKFARM_METRICS_HOST, value: "::"}
- {name: DESKFARM_METRICS_PORT, value: "9100"}
{{- with .Subcharts.inference }}
{{ include "inference.env" . }}
{{- end }}
{{- end }}

{{/* The fields that every container of the farm's own image has. */}}
{{- define "deskfarm.container" -}}
image: {{ include "deskfarm.image" (list . "deskfarm") }}
imagePullPolicy: {{ .Values.global.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- include "deskfarm.containerSecurity" . | nindent 2 }}
{{- end }}

{{/* Without this, a first install would crash and back off until MinIO is up: (list $ resources). */}}
{{- define "deskfarm.awaitStore" -}}
{{- $root := first . }}
{{- if $root.Values.minio.enabled -}}
initContainers:
  - name: await-store
    {{- include "deskfarm.container" $root | nindent 4 }}
    args: [bash, -c, 'until timeout 2 bash -c ": < /dev/tcp/$0/9000"; do sleep 1; done', {{ $root.Release.Name }}-minio]
    resources: {{ toJson (last .) }}
{{- end }}
{{- end }}

{{/* Keeps a Deployment's pods apart where it can: (list $ "component"). */}}
{{- define "deskfarm.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "deskfarm.selector" . | nindent 8 }}
{{- end }}

{{/* The argument is a component's `storage`. Kubernetes keeps such a claim after an uninstall. */}}
{{- define "deskfarm.dataClaim" -}}
volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ .size | quote }}}}
      {{- with .className }}
      storageClassName: {{ . | quote }}
      {{- end }}
{{- end }}
