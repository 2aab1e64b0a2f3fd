apiVersion: v2
name: monitoring
description: Prometheus, Grafana, dashboards and alerts for a farm
type: application
version: 0.2.0
appVersion: 0.2.0
