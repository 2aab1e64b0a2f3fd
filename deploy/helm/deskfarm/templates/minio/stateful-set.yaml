{{- if .Values.minio.enabled }}
{{- $self := list . "minio" -}}
{{- $size := ternary "1Ti" "100Gi" .Values.jobs.trainer.enabled -}}
{{- /* An upgrade that changed a StatefulSet's claim would be refused. */ -}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "deskfarm.name" $self) -}}
{{- $size = (first .spec.volumeClaimTemplates).spec.resources.requests.storage -}}
{{- end -}}
{{- $storage := dict "size" (.Values.minio.storage.size | default $size) "className" .Values.minio.storage.className -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "deskfarm.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ include "deskfarm.name" $self }}
  selector:
    matchLabels: {{- include "deskfarm.selector" $self | nindent 6 }}
  {{- include "deskfarm.dataClaim" $storage | nindent 2 }}
  template:
    metadata:
      labels: {{- include "deskfarm.labels" $self | nindent 8 }}
    spec:
      {{- include "deskfarm.placement" (list . .Values.minio) | nindent 6 }}
      automountServiceAccountToken: false
      securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 8 }}
      containers:
        - name: minio
          image: {{ .Values.minio.image }}
          imagePullPolicy: {{ .Values.global.imagePullPolicy }}
          securityContext: {{- include "deskfarm.containerSecurity" . | nindent 12 }}
          # In a folder of the volume, whose root may hold a lost+found that it cannot read.
          args: [server, /data/store, --address, ":9000", --certs-dir, /tmp/certs, --quiet]
          env:
            - name: MINIO_ROOT_USER
              valueFrom: {secretKeyRef: {name: {{ include "deskfarm.secret" . }}, key: store-access-key}}
            - name: MINIO_ROOT_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ include "deskfarm.secret" . }}, key: store-secret-key}}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_PROMETHEUS_AUTH_TYPE, value: public}
            - {name: HOME, value: /tmp}
          ports:
            - {name: s3, containerPort: 9000}
          startupProbe: {httpGet: {path: /minio/health/cluster, port: s3}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
          livenessProbe: {httpGet: {path: /minio/health/live, port: s3}, periodSeconds: 20, timeoutSeconds: 20, failureThreshold: 6}
          resources: {{ toJson .Values.minio.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
{{- end }}
