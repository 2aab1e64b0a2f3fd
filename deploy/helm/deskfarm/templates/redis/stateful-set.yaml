{{- if .Values.redis.enabled }}
{{- $self := list . "redis" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "deskfarm.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ include "deskfarm.name" $self }}
  selector:
    matchLabels: {{- include "deskfarm.selector" $self | nindent 6 }}
  {{- include "deskfarm.dataClaim" .Values.redis.storage | nindent 2 }}
  template:
    metadata:
      labels: {{- include "deskfarm.labels" $self | nindent 8 }}
    spec:
      {{- include "deskfarm.placement" (list . .Values.redis) | nindent 6 }}
      automountServiceAccountToken: false
      securityContext: {{- include "deskfarm.podSecurity" 999 | nindent 8 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image }}
          imagePullPolicy: {{ .Values.global.imagePullPolicy }}
          securityContext: {{- include "deskfarm.containerSecurity" . | nindent 12 }}
          {{- if .Values.global.existingSecret }}
          # As an argument, a password could pass for an option. So each byte goes in as an escape.
          command:
            - sh
            - -ec
            - |
              escaped=$(printf %s "$REDISCLI_AUTH" | od -An -v -tx1 | tr -d '\n' | sed 's/ /\\x/g')
              exec redis-server --dir /data --appendonly yes --save '' --maxmemory-policy noeviction - <<END
              requirepass "$escaped"
              END
          {{- else }}
          # The chart's own password has only letters and digits. Any change to this pod restarts
          # Redis in the middle of an upgrade, under the requests that old schedulers are finishing.
          command: [redis-server, --dir, /data, --appendonly, "yes", --save, "",
            --maxmemory-policy, noeviction, --requirepass, $(REDISCLI_AUTH)]
          {{- end }}
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: {{ include "deskfarm.secret" . }}, key: redis-password}}
          ports:
            - {name: redis, containerPort: 6379}
          # The port opens before the data is loaded, and only then does PING give PONG.
          startupProbe:
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          livenessProbe: {tcpSocket: {port: redis}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson .Values.redis.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
{{- end }}
