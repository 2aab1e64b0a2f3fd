{{- $self := list . "scheduler" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "deskfarm.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  {{- if include "deskfarm.changesImage" . }}
  # An old scheduler cannot read what new workers produce, and would fail the clients that it still
  # served. So all stop at once, and clients wait for the new ones. Recreate would do that too, but
  # server-side apply cannot change a Deployment to it.
  strategy:
    rollingUpdate: {maxUnavailable: 100%}
  {{- end }}
  selector:
    matchLabels: {{- include "deskfarm.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "deskfarm.labels" $self | nindent 8 }}
        deskfarm/metrics: "true"
    spec:
      {{- include "deskfarm.placement" (list . .Values.scheduler) | nindent 6 }}
      {{- include "deskfarm.spread" $self | nindent 6 }}
      serviceAccountName: {{ include "deskfarm.name" $self }}
      securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 8 }}
      {{- include "deskfarm.awaitStore" (list . .Values.scheduler.resources) | nindent 6 }}
      containers:
        - name: scheduler
          {{- include "deskfarm.container" . | nindent 10 }}
          args: [python, -m, deskfarm.scheduler, --host, "::", --port, "8765"]
          env:
            {{- include "deskfarm.env" . | nindent 12 }}
            - name: DESKFARM_TOKEN
              valueFrom: {secretKeyRef: {name: {{ include "deskfarm.secret" . }}, key: token}}
            {{- if include "deskfarm.hasJobs" . }}
            - name: DESKFARM_JOBS
              value: {{ include "deskfarm.clusterJobs" . | fromYaml | toJson | quote }}
            {{- end }}
            {{- if .Values.minio.enabled }}
            - name: DESKFARM_STORE_METRICS
              value: http://{{ include "deskfarm.name" (list . "minio") }}:9000/minio/v2/metrics/cluster
            {{- end }}
            {{- if .Values.usersSecret }}
            - {name: DESKFARM_USERS, value: /etc/deskfarm/users/users.yaml}
            {{- end }}
            {{- range .Values.scheduler.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8765}
            - {name: metrics, containerPort: 9100}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 10}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 20, timeoutSeconds: 20, failureThreshold: 6}
          lifecycle:
            # Until every node has stopped sending it requests.
            preStop: {sleep: {seconds: 3}}
          resources: {{ toJson .Values.scheduler.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.redis.caSecret }}
            - {name: redis-ca, mountPath: /etc/deskfarm/redis, readOnly: true}
            {{- end }}
            {{- if .Values.accountsSecret }}
            - {name: accounts, mountPath: /etc/deskfarm/accounts, readOnly: true}
            {{- end }}
            {{- if .Values.usersSecret }}
            - {name: users, mountPath: /etc/deskfarm/users, readOnly: true}
            {{- end }}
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
        {{- with .Values.usersSecret }}
        - {name: users, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.credentialsSecret }}
        - {name: credentials, secret: {secretName: {{ quote . }}}}
        {{- end }}
