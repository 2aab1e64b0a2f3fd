{{- /* For the replicas that open the store. It has no rights in the cluster. */}}
{{- if include "inference.hosted" . | fromJsonArray }}
{{ include "deskfarm.storeAccount" (list . "vllm") }}
{{- end }}
