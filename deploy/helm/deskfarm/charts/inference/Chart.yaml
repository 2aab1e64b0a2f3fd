apiVersion: v2
name: inference
description: Pools of vLLM servers, shared by a farm's runs
type: application
version: 0.2.0
appVersion: 0.2.0
