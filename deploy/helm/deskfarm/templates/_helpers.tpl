{{/*
Shared with the subcharts, so these read only .Release and .Values.global.
Where the argument is a list, it is (list $ "component") or (list $ .Values.component).
*/}}

{{- define "deskfarm.name" -}}
{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{- define "deskfarm.selector" -}}
app.kubernetes.io/name: deskfarm
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "deskfarm.labels" -}}
{{ include "deskfarm.selector" . }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "deskfarm.metadata" -}}
name: {{ include "deskfarm.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "deskfarm.labels" . | nindent 2 }}
{{- end }}

{{/* One of our own images: (list $ "deskfarm"). */}}
{{- define "deskfarm.image" -}}
{{- $root := first . -}}
{{ $root.Values.global.registry }}/{{ last . }}:{{ $root.Values.global.tag | default $root.Chart.AppVersion }}
{{- end }}

{{/* The fields of a pod that say where it runs, and how it pulls. */}}
{{- define "deskfarm.placement" -}}
{{- $fields := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" -}}
enableServiceLinks: false
{{- range $key, $value := $fields }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- with (first .).Values.global.imagePullSecrets }}
imagePullSecrets:
{{- range . }}
  - name: {{ . | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* The argument is the user's id. With containerSecurity, it meets the restricted standard. */}}
{{- define "deskfarm.podSecurity" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "deskfarm.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "deskfarm.secret" -}}
{{ .Values.global.existingSecret | default (include "deskfarm.name" (list . "keys")) }}
{{- end }}

{{/* The variables with which deskfarm opens the store. The argument is $. */}}
{{- define "deskfarm.storeEnv" -}}
{{- $store := .Values.global.store -}}
{{- $secret := $store.secret | default (include "deskfarm.secret" .) -}}
- name: DESKFARM_STORE
  value: {{ $store.url | default (printf "http://%s-minio.%s.svc:9000/deskfarm" .Release.Name .Release.Namespace) | quote }}
- name: DESKFARM_STORE_REGION
  value: {{ $store.region | quote }}
{{- /* The generated keys are MinIO's. Without keys, a bucket is opened with the pod's identity. */}}
{{- $isOptional := and (not (empty $store.url)) (not $store.secret) }}
{{- if or (not $isOptional) .Values.global.existingSecret }}
- name: DESKFARM_STORE_ACCESS_KEY
  valueFrom: {secretKeyRef: {name: {{ $secret }}, key: store-access-key, optional: {{ $isOptional }}}}
- name: DESKFARM_STORE_SECRET_KEY
  valueFrom: {secretKeyRef: {name: {{ $secret }}, key: store-secret-key, optional: {{ $isOptional }}}}
{{- end }}
{{- end }}

{{/* The ServiceAccount of a component that opens the store: (list $ "component"). */}}
{{- define "deskfarm.storeAccount" -}}
{{- $given := (first .).Values.global.store.serviceAccount | default dict -}}
{{- $metadata := include "deskfarm.metadata" . | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- merge $metadata (deepCopy $given) | toYaml | nindent 2 }}
{{- end }}
