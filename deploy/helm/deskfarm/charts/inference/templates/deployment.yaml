{{- range $pool := include "inference.hosted" . | fromJsonArray }}
{{- $self := list $ .component }}
{{- $tensors := .tensorParallel | default .gpus | max 1 }}
{{- $resources := deepCopy .resources }}
{{- if .gpus }}
{{- $_ := set $resources "limits" (merge (dict .gpuResource .gpus) ($resources.limits | default dict)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "deskfarm.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  progressDeadlineSeconds: {{ add .startupSeconds 600 }}
  # A surge would wait for ever on a cluster with no GPU to spare.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ .maxUnavailable }}}
  selector:
    matchLabels: {{- include "deskfarm.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "deskfarm.labels" $self | nindent 8 }}
        deskfarm/pool: {{ .name | quote }}
      {{- if or .store .weights }}
      # vLLM itself never opens the store, so EKS need not give it the role.
      annotations: {eks.amazonaws.com/skip-containers: vllm}
      {{- end }}
    spec:
      {{- if or .store .weights }}
      serviceAccountName: {{ include "deskfarm.name" (list $ "vllm") }}
      {{- end }}
      {{- include "deskfarm.placement" (list $ $pool) | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add .drainSeconds 15 }}
      # The user and group that vLLM's image provides for this.
      securityContext:
        runAsNonRoot: true
        runAsUser: 2000
        runAsGroup: 0
        fsGroup: 0
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- if or .store .weights }}
      initContainers:
      {{- end }}
      {{- if .store }}
        - name: model
          image: {{ include "deskfarm.image" (list $ "deskfarm") }}
          imagePullPolicy: {{ $.Values.global.imagePullPolicy }}
          command: [python, -m, deskfarm.inference.pools.weights, {{ .store | quote }}, /model]
          env: {{- include "deskfarm.storeEnv" $ | nindent 12 }}
          securityContext: {{- include "deskfarm.containerSecurity" $ | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .resources }}
          volumeMounts:
            - {name: model, mountPath: /model}
      {{- end }}
      {{- if .weights }}
        # It takes vLLM's port, and so its probes. As a sidecar, it outlasts vLLM's drain.
        - name: proxy
          restartPolicy: Always
          image: {{ include "deskfarm.image" (list $ "deskfarm") }}
          imagePullPolicy: {{ $.Values.global.imagePullPolicy }}
          command: [python, -m, deskfarm.inference.weights, "http://127.0.0.1:8001", /weights, "--host=::", --port=8000]
          env:
            {{- include "deskfarm.storeEnv" $ | nindent 12 }}
            {{- include "inference.keyEnv" . | nindent 12 }}
            - {name: DESKFARM_LOG_FORMAT, value: json}
            - {name: HF_HOME, value: /home/vllm/.cache/huggingface}
          securityContext: {{- include "deskfarm.containerSecurity" $ | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .proxyResources }}
          volumeMounts:
            - {name: weights, mountPath: /weights}
            # It checks published weights against the model's own files.
            - {name: home, mountPath: /home/vllm, readOnly: true}
            {{- include "inference.modelMount" . | nindent 12 }}
      {{- end }}
      containers:
        - name: vllm
          image: {{ .image | quote }}
          imagePullPolicy: {{ $.Values.global.imagePullPolicy }}
          command: {{ toJson .command }}
          args:
            - {{ if or .volume .store }}/model{{ else }}{{ .hub | default .model | quote }}{{ end }}
            - {{ printf "--served-model-name=%s" .model | quote }}
            {{- if .weights }}
            # Only the proxy may reach the routes that change the model.
            - --host=127.0.0.1
            - --port=8001
            {{- else }}
            # vLLM has no name for every address that suits both IPv6 and a kernel without it.
            - --host=$(POD_IP)
            - --port=8000
            {{- end }}
            {{- if has "lora" .weights }}
            - --enable-lora
            - --max-lora-rank={{ .maxLoraRank }}
            - --max-loras={{ .maxLoras }}
            {{- end }}
            - --tensor-parallel-size={{ $tensors }}
            {{- if gt (int .gpus) $tensors }}
            - --pipeline-parallel-size={{ div .gpus $tensors }}
            {{- end }}
            {{- if regexMatch "(?i)qwen3(-vl|\\.5)" (print .hub " " .model) }}
            # Memory is set aside for a 4K screen, and not for the model's largest image.
            - '--limit-mm-per-prompt={"image": {"count": {{ .maxImages }}, "width": 3840, "height": 2160}, "video": 0}'
            {{- else }}
            - '--limit-mm-per-prompt={"image": {{ .maxImages }}, "video": 0}'
            {{- end }}
            - --max-model-len=auto
            - --max-num-seqs=128
            - --enable-prefix-caching
            - --enable-prompt-tokens-details
            - --generation-config=vllm
            - --logprobs-mode=processed_logprobs
            - --shutdown-timeout={{ .drainSeconds }}
            {{- range .args }}
            - {{ if kindIs "string" . }}{{ quote . }}{{ else }}{{ toJson . | quote }}{{ end }}
            {{- end }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: HOME, value: /home/vllm}
            - {name: USER, value: vllm}
            - {name: HF_HOME, value: /home/vllm/.cache/huggingface}
            - {name: VLLM_NO_USAGE_STATS, value: "1"}
            - {name: DO_NOT_TRACK, value: "1"}
            - {name: HF_HUB_DISABLE_TELEMETRY, value: "1"}
            # A replica's processes share one pod, and need listen to nobody else.
            - {name: VLLM_HOST_IP, value: 127.0.0.1}
            - {name: VLLM_LOOPBACK_IP, value: 127.0.0.1}
            - {name: GLOO_SOCKET_IFNAME, value: lo}
            {{- if has "lora" .weights }}
            - {name: VLLM_ALLOW_RUNTIME_LORA_UPDATING, value: "1"}
            {{- end }}
            {{- if has "full" .weights }}
            - {name: VLLM_SERVER_DEV_MODE, value: "1"}
            {{- end }}
            {{- include "inference.keyEnv" . | nindent 12 }}
            {{- range .env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: vllm, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health, port: vllm}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: {{ div .startupSeconds 2 }}
          readinessProbe:
            httpGet: {path: /health, port: vllm}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, since a restart costs minutes.
          livenessProbe:
            httpGet: {path: /health, port: vllm}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
          # The root stays writable: some of vLLM's libraries compile kernels beside their source.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: home, mountPath: /home/vllm}
            - {name: shm, mountPath: /dev/shm}
            {{- include "inference.modelMount" . | nindent 12 }}
            {{- if .weights }}
            - {name: weights, mountPath: /weights, readOnly: true}
            {{- end }}
            {{- range .volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: home
          {{- with .cacheClaim }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: {{ toJson .sharedMemory }}}
        {{- if .volume }}
        - name: model
          persistentVolumeClaim: {claimName: {{ quote .volume.claim }}, readOnly: true}
        {{- else if .store }}
        - {name: model, emptyDir: {}}
        {{- end }}
        {{- if .weights }}
        - {name: weights, emptyDir: {}}
        {{- end }}
        {{- range .volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
