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
    - jsonPath: .status.lastPlan.reason
      name: Plan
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
              limits:
                description: Limits narrow the bounds that the controller's operator
                  has set.
                properties:
                  container:
                    description: |-
                      Container is the one whose CPU is planned. The default is the one named by the
                      annotation kubectl.kubernetes.io/default-container, else the one that requests most CPU.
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
              objectives:
                description: Objectives must all be met at once.
                items:
                  description: Objective is a target for one KPI.
                  properties:
                    measuredBy:
                      description: 'MeasuredBy is a KPIProfile: "namespace/name",
                        or a bare name in the intent''s namespace.'
                      type: string
                    name:
                      description: Name is unique within the intent.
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
                      type: number
                  required:
                  - measuredBy
                  - name
                  - value
                  type: object
                maxItems: 5
                minItems: 1
                type: array
              priority:
                default: 0.01
                description: 'Priority decides between intents when capacity is short:
                  the higher one wins.'
                maximum: 1
                minimum: 0.01
                type: number
              targetRef:
                description: TargetRef names the workload.
                properties:
                  kind:
                    default: Deployment
                    description: Kind is the workload's kind.
                    enum:
                    - Deployment
                    - ReplicaSet
                    - StatefulSet
                    type: string
                  name:
                    description: Name is "namespace/name", or a bare name in the intent's
                      namespace.
                    type: string
                required:
                - name
                type: object
            required:
            - objectives
            - targetRef
            type: object
          status:
            description: |-
              IntentStatus is what the controller last saw and did. It is written when
              something changes that matters, so values can lag by a few minutes.
            properties:
              conditions:
                description: Conditions are Met and Acting.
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
              cpu:
                description: |-
                  CPUStatus is the CPU request that a plan chose. The pod template is never
                  written, so the controller applies this size to each new pod.
                properties:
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
                type: string
              minimize:
                description: Minimize is true if lower is better. The default is true
                  for latency and power, else false.
                type: boolean
              props:
                description: Props are a profile's further properties. Others than
                  these are allowed, and ignored.
                properties:
                  endpoint:
                    description: Endpoint is a Prometheus URL, with or without /api/v1/query.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              query:
                description: Query is PromQL that gives one number. It is sent as
                  written.
                type: string
              type:
                description: Type is what the KPI measures.
                enum:
                - latency
                - throughput
                - availability
                - power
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
