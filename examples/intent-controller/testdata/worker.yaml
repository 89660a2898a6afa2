apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata: {name: mail-backlog}
spec:
  type: backlog
  query: queue_messages{queue="mail"}
---
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: mail}
spec:
  targetRef: {name: mail}
  objectives:
    - {name: backlog, value: 100, measuredBy: mail-backlog}
  idleAfter: 3s
