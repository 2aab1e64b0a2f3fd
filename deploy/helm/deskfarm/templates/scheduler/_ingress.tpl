{{/*
NGINX passes 1 MB and waits 60 s by default. These are the scheduler's own limit on a request, and
the client's on a reply. A controller ignores the annotations of any other.
*/}}
{{- define "deskfarm.ingressLimits" -}}
nginx.ingress.kubernetes.io/proxy-body-size: 256m
nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
nginx.ingress.kubernetes.io/proxy-send-timeout: "300"
nginx.org/client-max-body-size: 256m
nginx.org/proxy-read-timeout: 300s
nginx.org/proxy-send-timeout: 300s
{{- end }}
