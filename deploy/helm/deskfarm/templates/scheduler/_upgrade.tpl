{{/* Not empty if this upgrade gives the schedulers another image. The argument is $. */}}
{{- define "deskfarm.changesImage" -}}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace (include "deskfarm.name" (list . "scheduler")) -}}
{{- if ne (first .spec.template.spec.containers).image (include "deskfarm.image" (list $ "deskfarm")) }}yes{{ end -}}
{{- end -}}
{{- end }}
