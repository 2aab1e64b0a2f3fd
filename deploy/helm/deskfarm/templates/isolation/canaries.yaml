{{- /* One on every node that may hold a desktop, so that each is checked as it joins. */}}
{{- if .Values.desktops.isolation.required }}
{{- $port := include "deskfarm.isolationPort" . }}
{{- $placed := list }}
{{- range $backend := .Values.desktops.backends }}
{{- $values := get $.Values.desktops $backend }}
{{- $where := omit $values "affinity" }}
{{- with dig "affinity" "nodeAffinity" nil $values }}{{ $_ := set $where "affinity" (dict "nodeAffinity" .) }}{{ end }}
{{- $placement := include "deskfarm.placement" (list $ $where) }}
{{- if not (has $placement $placed) }}
{{- $placed = append $placed $placement }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "deskfarm.desktopMetadata" (list $ (printf "canary-%s" $backend)) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "deskfarm.selector" (list $ "canary") | nindent 6 }}
      deskfarm/backend: {{ $backend }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 50%}
  template:
    metadata:
      labels:
        {{- include "deskfarm.labels" (list $ "canary") | nindent 8 }}
        deskfarm/backend: {{ $backend }}
        deskfarm/network: denied
    spec:
      {{- $placement | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 8 }}
      containers:
        - name: canary
          {{- include "deskfarm.container" $ | nindent 10 }}
          args: [python, -m, deskfarm.guest.init.canary, --port={{ $port }}, --node=$(NODE)]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: canary, containerPort: {{ $port }}}
          livenessProbe: {tcpSocket: {port: canary}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 128Mi}
{{- end }}
{{- end }}
{{- end }}
