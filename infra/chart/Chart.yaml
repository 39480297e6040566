apiVersion: v2
name: podledger
description: An event-sourced controller for batch work on Kubernetes clusters whose nodes fail
type: application
version: 0.1.0
appVersion: 0.1.0
