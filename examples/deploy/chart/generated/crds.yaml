---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: intents.ido.intel.com
spec:
  group: ido.intel.com
  names:
    categories:
    - all
    kind: Intent
    listKind: IntentList
    plural: intents
    shortNames:
    - i
    - ido
    singular: intent
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .status.conditions[?(@.type=="Met")].status
      name: Met
      type: string
    - jsonPath: .status.conditions[?(@.type=="Acting")].reason
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Met")].message
      name: Why
      type: string
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: number
    - jsonPath: .status.lastPlan.hourlyCost
      name: Hourly cost
      priority: 1
      type: number
    - jsonPath: .status.cost.hourly
      name: Share/h
      priority: 1
      type: number
    - jsonPath: .status.planReason
      name: Plan
      priority: 1
      type: string
    - jsonPath: .status.bounds.message
      name: Bounds
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Intent states the objectives of one workload.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: IntentSpec says what is wanted, and of which workload.
            properties:
              active:
                default: true
                description: Active set to false makes the controller measure and
                  plan, but never act.
                type: boolean
              fallbackReplicas:
                description: FallbackReplicas is the fewest replicas while an objective
                  that has a target is unknown.
                format: int32
                minimum: 1
                type: integer
              idleAfter:
                description: IdleAfter, such as "10m", scales a worker to zero once
                  its backlog has been empty for so long. It wakes when work returns.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a time such as 10m, from 1s to 366d
                  rule: 'self.matches(''^([0-9]{1,6}([.][0-9]{1,3})?[smhdw])+$'')
                    && (self.matches(''[dw]'') ? self.matches(''[1-9]'') : duration(self)
                    >= duration(''1s'') && duration(self) <= duration(''8784h''))'
              limits:
                description: Limits narrow the bounds that the controller's operator
                  has set.
                properties:
                  container:
                    description: |-
                      Container is the one whose CPU is planned. The default is the one named by the
                      annotation kubectl.kubernetes.io/default-container, else the one that requests most CPU.
                    maxLength: 63
                    type: string
                  maxCPU:
                    allOf:
                    - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    - pattern: ^([0-9]{1,9}m|[0-9]{1,6}|[0-9]{0,6}\.[0-9]{1,3})$
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxCPU is the largest request that a plan may give
                      the container, such as "2".
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be above 0
                      rule: 'type(self) == string ? self.matches(''[1-9]'') : self
                        > 0'
                  maxMemory:
                    allOf:
                    - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    - pattern: ^[0-9]{1,15}(\.[0-9]{1,3})?(Ki|Mi|Gi|Ti|k|M|G|T)?$
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxMemory is the most to which sizing may raise a
                      container's request or limit, such as "2Gi".
                    x-kubernetes-int-or-string: true
                  maxReplicas:
                    description: MaxReplicas is the most replicas that a plan may
                      choose.
                    format: int32
                    minimum: 1
                    type: integer
                  minCPU:
                    allOf:
                    - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    - pattern: ^([0-9]{1,9}m|[0-9]{1,6}|[0-9]{0,6}\.[0-9]{1,3})$
                    anyOf:
                    - type: integer
                    - type: string
                    description: MinCPU is the smallest request that a plan may give
                      the container, such as "250m".
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be above 0
                      rule: 'type(self) == string ? self.matches(''[1-9]'') : self
                        > 0'
                  minMemory:
                    allOf:
                    - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    - pattern: ^[0-9]{1,15}(\.[0-9]{1,3})?(Ki|Mi|Gi|Ti|k|M|G|T)?$
                    anyOf:
                    - type: integer
                    - type: string
                    description: MinMemory is the smallest request that sizing may
                      give a container, such as "128Mi".
                    x-kubernetes-int-or-string: true
                  minReplicas:
                    description: MinReplicas is the fewest replicas that a plan may
                      choose.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: minReplicas must not be above maxReplicas
                  rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas
                    <= self.maxReplicas'
                - message: minCPU must not be above maxCPU
                  rule: '!has(self.minCPU) || !has(self.maxCPU) || !(type(self.minCPU)
                    == string ? quantity(self.minCPU) : quantity(''0'').add(int(self.minCPU))).isGreaterThan((type(self.maxCPU)
                    == string ? quantity(self.maxCPU) : quantity(''0'').add(int(self.maxCPU))))'
                - message: minMemory must not be above maxMemory
                  rule: '!has(self.minMemory) || !has(self.maxMemory) || !(type(self.minMemory)
                    == string ? quantity(self.minMemory) : quantity(''0'').add(int(self.minMemory))).isGreaterThan((type(self.maxMemory)
                    == string ? quantity(self.maxMemory) : quantity(''0'').add(int(self.maxMemory))))'
              metrics:
                description: Metrics names the standard series that built-in latencies
                  and errors read. By default the controller finds them.
                enum:
                - istio
                - linkerd
                - ingress-nginx
                - traefik
                - envoy-gateway
                - opentelemetry
                - micrometer
                - grpc
                type: string
              objectives:
                description: Objectives must all be met at once. An intent with sizing
                  needs none, and then leaves the replicas alone.
                items:
                  description: Objective is a target for one KPI.
                  properties:
                    measuredBy:
                      description: |-
                        MeasuredBy is a KPIProfile: "namespace/name", or a bare name in the intent's namespace. It may also be
                        builtin:p50, builtin:p90, builtin:p95 or builtin:p99, in milliseconds, or builtin:errors, a fraction.
                      maxLength: 317
                      minLength: 1
                      type: string
                    name:
                      description: Name is unique within the intent.
                      maxLength: 253
                      minLength: 1
                      type: string
                    tolerance:
                      default: 0
                      description: 'Tolerance is a share of the target: 0.1 lets a
                        latency target of 10 reach 11.'
                      minimum: 0
                      type: number
                    value:
                      description: Value is the target, in the unit of the profile's
                        query. A target of 0 is only measured.
                      minimum: 0
                      type: number
                  required:
                  - measuredBy
                  - name
                  - value
                  type: object
                  x-kubernetes-validations:
                  - message: 'builtin:errors is a fraction below 1: write 0.01 for
                      1%'
                    rule: self.measuredBy != 'builtin:errors' || self.value < 1.0
                maxItems: 5
                type: array
                x-kubernetes-validations:
                - message: each objective needs a name of its own
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
              planner:
                description: Planner is one of the planners that the controller offers,
                  such as "proportional". The default is the controller's own.
                maxLength: 63
                type: string
              priority:
                default: 0.01
                description: 'Priority decides between intents when capacity is short:
                  the higher one wins.'
                maximum: 1
                minimum: 0.01
                type: number
              schedules:
                description: Schedules are recurring windows with their own bounds
                  on the replicas.
                items:
                  description: Schedule is a recurring window in which other bounds
                    on the replicas take the place of spec.limits.
                  properties:
                    duration:
                      description: Duration is the elapsed time for which the window
                        stays open, such as "90m" or "2d", from a minute to 366 days.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a time such as 90m, 8h or 2d, from 1m to
                          366d
                        rule: 'self.matches(''^([0-9]{1,6}([.][0-9]{1,3})?[smhdw])+$'')
                          && (self.matches(''[dw]'') ? self.matches(''[1-9]'') : duration(self)
                          >= duration(''1m'') && duration(self) <= duration(''8784h''))'
                    maxReplicas:
                      description: |-
                        MaxReplicas is the most that run while the window is open, and 0 scales the workload
                        to zero. Where windows overlap, the lowest holds, unless one has a higher minimum.
                      format: int32
                      minimum: 0
                      type: integer
                    minReplicas:
                      description: MinReplicas are ready when the window opens. Where
                        windows overlap, the highest holds.
                      format: int32
                      minimum: 0
                      type: integer
                    name:
                      description: Name is unique within the intent.
                      maxLength: 63
                      minLength: 1
                      type: string
                    start:
                      description: Start says when the window opens, as five cron
                        fields such as "0 8 * * 1-5", or a name such as "@daily".
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: must be five cron fields, such as 0 8 * * 1-5, or
                          a name such as @daily
                        rule: self.matches('^\\s*(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|([-0-9A-Za-z*?/,]+\\s+){4}[-0-9A-Za-z*?/,]+)\\s*$')
                    timeZone:
                      description: TimeZone is the zone of Start, such as "Europe/Berlin".
                        The default is UTC.
                      maxLength: 64
                      type: string
                  required:
                  - duration
                  - name
                  - start
                  type: object
                  x-kubernetes-validations:
                  - message: give minReplicas, maxReplicas or both
                    rule: has(self.minReplicas) || has(self.maxReplicas)
                  - message: minReplicas must not be above maxReplicas
                    rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas
                      <= self.maxReplicas'
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              sizing:
                description: Sizing sets the requests of the containers from their
                  past use.
                properties:
                  cpu:
                    description: CPU sizes the CPU requests.
                    type: boolean
                  lowerLimits:
                    description: LowerLimits lets limits fall too, though never below
                      the peak of use. Guaranteed pods cannot shrink without it.
                    type: boolean
                  memory:
                    description: Memory sizes the memory requests, and raises the
                      limit of a container that is killed for memory.
                    type: boolean
                  minHistory:
                    description: MinHistory is the least history that allows a cut,
                      such as "12h" or "7d". The default is a day.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(s|m|h|d|w))+$
                    type: string
                type: object
              targetRef:
                description: TargetRef names the workload.
                properties:
                  apiVersion:
                    description: |-
                      APIVersion, such as argoproj.io/v1alpha1, selects any kind that has a scale subresource.
                      A Deployment, ReplicaSet or StatefulSet needs none.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?|v1)$
                    type: string
                  kind:
                    default: Deployment
                    description: Kind is the workload's kind.
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                  name:
                    description: Name is "namespace/name", or a bare name in the intent's
                      namespace.
                    maxLength: 317
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - fieldPath: .kind
                  message: a kind other than Deployment, ReplicaSet or StatefulSet
                    needs an apiVersion
                  rule: has(self.apiVersion) || self.kind in ['Deployment', 'ReplicaSet',
                    'StatefulSet']
            required:
            - targetRef
            type: object
            x-kubernetes-validations:
            - message: give spec.objectives, or turn on spec.sizing.cpu or spec.sizing.memory
              rule: (has(self.objectives) && size(self.objectives) > 0) || (has(self.sizing)
                && ((has(self.sizing.cpu) && self.sizing.cpu) || (has(self.sizing.memory)
                && self.sizing.memory)))
            - message: fallbackReplicas must not be above limits.maxReplicas
              rule: '!has(self.fallbackReplicas) || !has(self.limits) || !has(self.limits.maxReplicas)
                || self.fallbackReplicas <= self.limits.maxReplicas'
            - message: schedules, idleAfter and fallbackReplicas need objectives
              rule: (has(self.objectives) && size(self.objectives) > 0) || !(has(self.idleAfter)
                || has(self.fallbackReplicas) || has(self.schedules) && size(self.schedules)
                > 0)
          status:
            description: |-
              IntentStatus is what the controller last saw and did. It is written when
              something changes that matters, so values can lag by a few minutes.
            properties:
              bounds:
                description: Bounds is present while the spec has schedules, idleAfter
                  or fallbackReplicas.
                properties:
                  maxReplicas:
                    format: int32
                    type: integer
                  message:
                    description: Message says what sets them, and which window is
                      next.
                    type: string
                  minReplicas:
                    format: int32
                    type: integer
                  windows:
                    description: Windows has the open or next window of each schedule.
                    items:
                      description: WindowStatus is the open or next window of one
                        schedule.
                      properties:
                        closes:
                          description: Closes is when the window ends. If the schedule's
                            windows run into each other for more than a day, it may
                            end later.
                          format: date-time
                          type: string
                        name:
                          description: Name is the schedule's name in the spec.
                          type: string
                        opens:
                          description: Opens is absent while the window is open.
                          format: date-time
                          type: string
                        phase:
                          description: Phase is Waiting, Preparing or Open.
                          type: string
                      required:
                      - name
                      - phase
                      type: object
                    type: array
                required:
                - maxReplicas
                - minReplicas
                type: object
              conditions:
                description: Conditions are Met, Acting and at times Limited and NewPodsSized.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cost:
                description: Cost is present where the controller runs with the node
                  autoscaler.
                properties:
                  cluster:
                    description: Cluster is the whole bill, of which Hourly is a part.
                    properties:
                      hourly:
                        description: Hourly is the sum of the other three.
                        type: number
                      idle:
                        description: Idle is the share that no pod requests.
                        type: number
                      intents:
                        description: Intents is the sum of the intents' shares.
                        type: number
                      other:
                        description: Other is the share of the pods that no intent
                          covers, such as those of DaemonSets.
                        type: number
                    required:
                    - hourly
                    - idle
                    - intents
                    - other
                    type: object
                  hourly:
                    description: Hourly is that share, in dollars an hour.
                    type: number
                required:
                - cluster
                - hourly
                type: object
              cpu:
                description: |-
                  CPUStatus is the CPU request that a plan chose. The pod template is never
                  written, so the controller applies this size to each new pod.
                properties:
                  admitted:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Admitted is the request of a new pod, if not the
                      template's.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  container:
                    description: Container is the container for which it was chosen.
                    type: string
                  request:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Request is the chosen size.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  workload:
                    description: Workload is the target for which it was chosen, as
                      "Deployment shop/web".
                    type: string
                required:
                - container
                - request
                - workload
                type: object
              lastPlan:
                description: PlanStatus is the last plan that had actions, or the
                  present one until any has.
                properties:
                  actions:
                    description: Actions are the plan's steps, in order.
                    items:
                      type: string
                    type: array
                  error:
                    description: Error says why the next step failed or was refused.
                    type: string
                  hourlyCost:
                    description: HourlyCost is what the workload costs, in dollars,
                      by the planner's latest estimate.
                    type: number
                  performed:
                    description: Performed is how many of them took effect.
                    format: int32
                    type: integer
                  reason:
                    description: Reason is the planner's explanation.
                    type: string
                  time:
                    description: Time is when the plan was made.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              memoryKills:
                description: MemoryKills is present while a container has been killed
                  for memory within a day.
                properties:
                  count:
                    description: Count is how many kills have been seen since this
                      record began.
                    format: int32
                    type: integer
                  latest:
                    description: Latest are the last ten at most, oldest first.
                    items:
                      description: MemoryKill is one kill of one container or pod.
                      properties:
                        container:
                          description: Container is absent if the whole pod was evicted,
                            because its node ran short of memory.
                          type: string
                        limit:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Limit is the container's memory limit. It is
                            absent if there was none, and so the node ran out.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        pod:
                          type: string
                        time:
                          format: date-time
                          type: string
                      required:
                      - pod
                      - time
                      type: object
                    type: array
                  workload:
                    description: Workload is the target whose containers they were,
                      as "Deployment shop/web".
                    type: string
                required:
                - count
                - workload
                type: object
              metrics:
                description: Metrics is present while the intent reads the standard
                  series of its workload's requests.
                properties:
                  errorRate:
                    description: ErrorRate is the fraction of them that fail.
                    type: number
                  load:
                    description: Load is in requests a second.
                    type: number
                  message:
                    description: Message says why there is no load, and what the controller
                      could not read.
                    type: string
                  name:
                    description: Name is the preset in use, as spec.metrics would
                      name it. It is absent until one has been found.
                    type: string
                  range:
                    description: Range is the time that each measurement covers.
                    type: string
                  scrapeInterval:
                    description: ScrapeInterval is the time between its samples, such
                      as 30s.
                    type: string
                  series:
                    description: Series selects the counter of requests that is read.
                    type: string
                type: object
              objectives:
                description: Objectives holds each objective's measurement.
                items:
                  description: ObjectiveStatus is the measurement of one objective.
                  properties:
                    name:
                      description: Name is the objective's name in the spec.
                      type: string
                    reason:
                      description: Reason says why there is no value, or what is odd
                        about the objective.
                      type: string
                    value:
                      description: Value is absent while the objective is unknown
                        or the service is idle.
                      type: number
                  required:
                  - name
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the status describes.
                format: int64
                type: integer
              planReason:
                description: PlanReason is the planner's explanation of its latest
                  plan, also of one with no actions, such as "awaiting approval".
                type: string
              sizing:
                description: Sizing is present while spec.sizing sizes anything.
                properties:
                  containers:
                    description: Containers has an entry for each container and sidecar.
                    items:
                      description: ContainerSizing is the size of one container.
                      properties:
                        chosen:
                          description: Chosen is what the pods are given. It is stored
                            before any gets it, and what it leaves out stays as it
                            is.
                          properties:
                            limits:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                            requests:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                          type: object
                        cpu:
                          description: CPU says how the choice of CPU stands.
                          properties:
                            changed:
                              description: Changed is when the chosen size last changed.
                              format: date-time
                              type: string
                            heldUntil:
                              description: |-
                                HeldUntil is when cuts may resume: after a kill for memory, a release that asks
                                for other resources, or a rise that an objective needed.
                              format: date-time
                              type: string
                            killsUntil:
                              description: KillsUntil is the time up to which kills
                                for memory have been answered, so that none raises
                                the size twice.
                              format: date-time
                              type: string
                            reason:
                              description: Reason says why the chosen size is not
                                the recommended one.
                              type: string
                          type: object
                        memory:
                          description: Memory says how the choice of memory stands.
                          properties:
                            changed:
                              description: Changed is when the chosen size last changed.
                              format: date-time
                              type: string
                            heldUntil:
                              description: |-
                                HeldUntil is when cuts may resume: after a kill for memory, a release that asks
                                for other resources, or a rise that an objective needed.
                              format: date-time
                              type: string
                            killsUntil:
                              description: KillsUntil is the time up to which kills
                                for memory have been answered, so that none raises
                                the size twice.
                              format: date-time
                              type: string
                            reason:
                              description: Reason says why the chosen size is not
                                the recommended one.
                              type: string
                          type: object
                        name:
                          description: Name is the container's.
                          type: string
                        original:
                          description: Original is what a new pod asks for without
                            sizing. A release that asks for something else is not
                            given the chosen size.
                          properties:
                            limits:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                            requests:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                          type: object
                        recommended:
                          description: Recommended is what the container's use calls
                            for. No pod is given it until it is chosen.
                          properties:
                            limits:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                            requests:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  message:
                    description: Message says what keeps the workload from being sized,
                      or some of its pods from the chosen sizes.
                    type: string
                  workload:
                    description: Workload is the target that was sized, as "Deployment
                      shop/web".
                    type: string
                required:
                - workload
                type: object
              sleep:
                description: Sleep is present while the controller holds the workload
                  at zero.
                properties:
                  phase:
                    description: Phase is Starting, Asleep or Interrupted.
                    type: string
                  podStartSeconds:
                    description: PodStartSeconds is how long its pods took to become
                      ready, since none is left to show it.
                    format: int32
                    type: integer
                  replicas:
                    description: Replicas is how many it wakes with, if its bounds
                      then allow.
                    format: int32
                    type: integer
                  schedule:
                    description: Schedule names the schedule that asks for zero. It
                      is empty if spec.idleAfter does.
                    type: string
                  since:
                    description: Since is when the sleep began.
                    format: date-time
                    type: string
                  targetGeneration:
                    description: TargetGeneration is the workload's last generation
                      before the zero, if it has one.
                    format: int64
                    type: integer
                  targetRef:
                    description: TargetRef is the workload, which is woken if the
                      intent comes to name another.
                    properties:
                      apiVersion:
                        description: |-
                          APIVersion, such as argoproj.io/v1alpha1, selects any kind that has a scale subresource.
                          A Deployment, ReplicaSet or StatefulSet needs none.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?|v1)$
                        type: string
                      kind:
                        default: Deployment
                        description: Kind is the workload's kind.
                        maxLength: 63
                        pattern: ^[A-Za-z][-A-Za-z0-9]*$
                        type: string
                      name:
                        description: Name is "namespace/name", or a bare name in the
                          intent's namespace.
                        maxLength: 317
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .kind
                      message: a kind other than Deployment, ReplicaSet or StatefulSet
                        needs an apiVersion
                      rule: has(self.apiVersion) || self.kind in ['Deployment', 'ReplicaSet',
                        'StatefulSet']
                  targetUID:
                    description: TargetUID tells the workload from a later one of
                      its name.
                    type: string
                required:
                - phase
                - replicas
                - since
                - targetRef
                type: object
              version:
                description: Version is that of the status's format. A controller
                  leaves a later one alone.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: kpiprofiles.ido.intel.com
spec:
  group: ido.intel.com
  names:
    categories:
    - all
    kind: KPIProfile
    listKind: KPIProfileList
    plural: kpiprofiles
    shortNames:
    - kp
    - kpis
    singular: kpiprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.resolved
      name: Resolved
      type: boolean
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: KPIProfile says how a KPI is measured.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: KPIProfileSpec describes a KPI. An entry in the operator's
              queries file overrides its query and endpoint.
            properties:
              description:
                description: Description is for people, and should give the unit.
                maxLength: 4096
                type: string
              minimize:
                description: Minimize is true if lower is better. The default is false
                  for throughput and availability, else true.
                type: boolean
              props:
                description: Props are a profile's further properties. Others than
                  these are allowed, and ignored.
                properties:
                  endpoint:
                    description: Endpoint is a Prometheus URL, with or without /api/v1/query.
                    maxLength: 2048
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              query:
                description: Query is PromQL that gives one number. It is sent as
                  written.
                maxLength: 65536
                type: string
              type:
                description: Type is what the KPI measures.
                enum:
                - latency
                - throughput
                - availability
                - power
                - backlog
                - queue-age
                - errors
                type: string
            required:
            - type
            type: object
          status:
            description: KPIProfileStatus says whether the profile can be used.
            properties:
              reason:
                description: Reason says why not, or where the query comes from.
                type: string
              resolved:
                description: Resolved is true if the controller understands the profile.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
