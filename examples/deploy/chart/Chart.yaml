apiVersion: v2
name: trimtab
description: Plans replicas, pod sizes and LKE nodes to meet your objectives at the least cost
type: application
version: 0.1.0
