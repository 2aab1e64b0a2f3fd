{{- $image := (get .Values.desktops (first .Values.desktops.backends)).images | first -}}
# The checks that an episode needs, and then a starter task's own solution, which must score 1.
apiVersion: v1
kind: Pod
metadata:
  {{- include "deskfarm.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "deskfarm.placement" (list . .Values.scheduler) | nindent 2 }}
  restartPolicy: Never
  activeDeadlineSeconds: 1200
  serviceAccountName: {{ include "deskfarm.name" (list . "doctor") }}
  securityContext: {{- include "deskfarm.podSecurity" 1000 | nindent 4 }}
  containers:
    - name: test
      {{- include "deskfarm.container" . | nindent 6 }}
      args:
        - bash
        - -euo
        - pipefail
        - -c
        - |
          python -m deskfarm.cli.helm_test {{ $image }}
          name=helm-test-$(date +%s)
          deskfarm run name=$name 'tasks.ids=[files-sort-downloads]' agent=cli desktop.image={{ $image }}
          deskfarm episodes $name --json | python -c '
          import json, sys
          score = json.load(sys.stdin)["score"]
          sys.exit(None if score == 1 else f"The solution scored {score}, and not 1")'
      env:
        - {name: DESKFARM_URL, value: "http://{{ .Release.Name }}-scheduler:8765"}
        - {name: DESKFARM_FARM, value: {{ quote .Release.Name }}}
        # Without its Secret the pod must still start, to say so.
        - name: DESKFARM_TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "deskfarm.secret" . }}, key: token, optional: true}}
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 512Mi}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: tmp, emptyDir: {}}
