apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab-autoscaler
