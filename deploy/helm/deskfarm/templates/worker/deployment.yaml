{{- $self := list . "worker" -}}
{{- $workers := .Values.workers -}}
{{- $security := include "deskfarm.podSecurity" 1000 | fromYaml -}}
{{- if $workers.osworldGraders -}}
  {{- $_ := set $security "seccompProfile" (dict "type" "Unconfined") -}}
  {{- $_ := set $security "appArmorProfile" (dict "type" "Unconfined") -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "deskfarm.metadata" $self | nindent 2 }}
spec:
  {{- if not (dig "keda" "enabled" false (.Values.monitoring | default dict)) }}
  replicas: {{ $workers.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "deskfarm.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "deskfarm.labels" $self | nindent 8 }}
        deskfarm/metrics: "true"
    spec:
      {{- include "deskfarm.placement" (list . $workers) | nindent 6 }}
      {{- include "deskfarm.spread" $self | nindent 6 }}
      serviceAccountName: {{ include "deskfarm.name" $self }}
      # After the drain, it still has episodes to hand back and pods to delete.
      terminationGracePeriodSeconds: {{ add $workers.drainSeconds 30 }}
      securityContext: {{- toYaml $security | nindent 8 }}
      {{- include "deskfarm.awaitStore" (list . $workers.resources) | nindent 6 }}
      containers:
        - name: worker
          {{- include "deskfarm.container" . | nindent 10 }}
          args: [python, -m, deskfarm.workers]
          env:
            {{- include "deskfarm.env" . | nindent 12 }}
            - {name: DESKFARM_SLOTS, value: {{ quote $workers.slots }}}
            - {name: DESKFARM_WARM_DESKTOPS, value: {{ quote $workers.warmDesktops }}}
            - {name: DESKFARM_WARM_SECONDS, value: {{ quote $workers.warmSeconds }}}
            - {name: DESKFARM_DRAIN_SECONDS, value: {{ quote $workers.drainSeconds }}}
            {{- range $workers.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9100}
          startupProbe: {httpGet: {path: /metrics, port: metrics}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /metrics, port: metrics}, periodSeconds: 20, timeoutSeconds: 20, failureThreshold: 6}
          resources: {{ toJson $workers.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.redis.caSecret }}
            - {name: redis-ca, mountPath: /etc/deskfarm/redis, readOnly: true}
            {{- end }}
            {{- if .Values.accountsSecret }}
            - {name: accounts, mountPath: /etc/deskfarm/accounts, readOnly: true}
            {{- end }}
            {{- if .Values.desktops.attach.resetSecret }}
            - {name: reset, mountPath: /etc/deskfarm/reset, readOnly: true}
            {{- end }}
            - {name: downloads, mountPath: /var/cache/deskfarm/downloads}
            {{- if .Values.credentialsSecret }}
            - {name: credentials, mountPath: /etc/deskfarm/credentials, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.redis.caSecret }}
        - {name: redis-ca, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
        {{- with .Values.accountsSecret }}
        - {name: accounts, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.desktops.attach.resetSecret }}
        - {name: reset, secret: {secretName: {{ quote . }}, defaultMode: 0555}}
        {{- end }}
        - {name: downloads, emptyDir: {}}
        {{- with .Values.credentialsSecret }}
        - {name: credentials, secret: {secretName: {{ quote . }}}}
        {{- end }}
