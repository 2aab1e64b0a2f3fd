{{- /*
Every other hook runs the farm's image, and without it would hang until Helm's time-out. Helm prints
logs in the order of weights, and Helm 3 only those of a pod that has one container and still exists.
An older Helm shows only the name of an install's hook that fails, so that says what was checked.
*/}}
{{- $hooks := dict "can-the-image-be-pulled" "post-install,post-upgrade" "test-image" "test" }}
{{- with $image := dig "image" "" (.Values.imageCheck | default dict) }}
{{- range $name, $events := $hooks }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "deskfarm.metadata" (list $ $name) | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-weight: "-1"
    {{- if eq $events "test" }}
    helm.sh/hook-delete-policy: before-hook-creation
    {{- else }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
    {{- end }}
spec:
  {{- include "deskfarm.placement" (list $ $.Values.scheduler) | nindent 2 }}
  restartPolicy: Never
  serviceAccountName: {{ include "deskfarm.name" (list $ "doctor") }}
  securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 4 }}
  containers:
    - name: check
      image: {{ $image }}
      imagePullPolicy: {{ $.Values.global.imagePullPolicy }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext: {{- include "deskfarm.containerSecurity" $ | nindent 8 }}
      command: [python3, -c, {{ $.Files.Get "files/check_image.py" | toJson }}]
      args: [{{ include "deskfarm.image" (list $ "deskfarm") | quote }}, {{ quote $.Release.Name }}]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 256Mi}
{{- end }}
{{- end }}
