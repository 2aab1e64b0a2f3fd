{{- if .Values.desktops.isolation.required }}
{{- $self := list . "listener" -}}
{{- $listener := .Values.desktops.isolation.listener -}}
{{- $port := include "deskfarm.isolationPort" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "deskfarm.metadata" $self | nindent 2 }}
spec:
  replicas: {{ $listener.replicas }}
  selector:
    matchLabels: {{- include "deskfarm.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "deskfarm.labels" $self | nindent 8 }}
    spec:
      {{- /* Beside the workers, whose nodes are known to have a route to every desktop. */}}
      {{- include "deskfarm.placement" (list . .Values.workers) | nindent 6 }}
      {{- include "deskfarm.spread" $self | nindent 6 }}
      automountServiceAccountToken: false
      securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 8 }}
      containers:
        - name: listener
          {{- include "deskfarm.container" . | nindent 10 }}
          args:
            - python
            - -m
            - deskfarm.desktops.isolation.listener
            - --port={{ $port }}
            - --canaries=canary.{{ include "deskfarm.desktopNamespace" . }}.svc:{{ $port }}
            - --grace-seconds={{ .Values.desktops.isolation.graceSeconds }}
          env:
            - {name: DESKFARM_LOG_FORMAT, value: json}
          ports:
            - {name: listener, containerPort: {{ $port }}}
          startupProbe: {httpGet: {path: /survey, port: listener}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /survey, port: listener}, periodSeconds: 20, timeoutSeconds: 20, failureThreshold: 3}
          resources: {{ toJson $listener.resources }}
{{- end }}
