package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Intent states the objectives of one workload.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=i;ido,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name="Met",type=string,JSONPath=`.status.conditions[?(@.type=="Met")].status`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.status.conditions[?(@.type=="Acting")].reason`
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=`.status.conditions[?(@.type=="Met")].message`
// +kubebuilder:printcolumn:name="Priority",type=number,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="Hourly cost",type=number,JSONPath=`.status.lastPlan.hourlyCost`,priority=1
// +kubebuilder:printcolumn:name="Share/h",type=number,JSONPath=`.status.cost.hourly`,priority=1
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.status.planReason`,priority=1
// +kubebuilder:printcolumn:name="Bounds",type=string,JSONPath=`.status.bounds.message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Intent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec IntentSpec `json:"spec"`
	// +optional
	Status IntentStatus `json:"status,omitzero"`
}

// IntentList is a list of intents.
//
// +kubebuilder:object:root=true
type IntentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Intent `json:"items"`
}

// IntentSpec says what is wanted, and of which workload.
//
// +kubebuilder:validation:XValidation:rule="(has(self.objectives) && size(self.objectives) > 0) || (has(self.sizing) && ((has(self.sizing.cpu) && self.sizing.cpu) || (has(self.sizing.memory) && self.sizing.memory)))",message="give spec.objectives, or turn on spec.sizing.cpu or spec.sizing.memory"
// +kubebuilder:validation:XValidation:rule="!has(self.fallbackReplicas) || !has(self.limits) || !has(self.limits.maxReplicas) || self.fallbackReplicas <= self.limits.maxReplicas",message="fallbackReplicas must not be above limits.maxReplicas"
// +kubebuilder:validation:XValidation:rule="(has(self.objectives) && size(self.objectives) > 0) || !(has(self.idleAfter) || has(self.fallbackReplicas) || has(self.schedules) && size(self.schedules) > 0)",message="schedules, idleAfter and fallbackReplicas need objectives"
type IntentSpec struct {
	TargetRef TargetRef `json:"targetRef"`

	// Priority decides between intents when capacity is short: the higher one wins.
	// +kubebuilder:validation:Minimum=0.01
	// +kubebuilder:validation:Maximum=1
	// +kubebuilder:default=0.01
	Priority float64 `json:"priority,omitempty"`

	// Active set to false makes the controller measure and plan, but never act.
	// +kubebuilder:default=true
	Active *bool `json:"active,omitempty"`

	// Planner is one of the planners that the controller offers, such as "proportional". The default is the controller's own.
	// +kubebuilder:validation:MaxLength=63
	Planner string `json:"planner,omitempty"`

	// Objectives must all be met at once. An intent with sizing needs none, and then leaves the replicas alone.
	// +optional
	// +kubebuilder:validation:MaxItems=5
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.name == b.name))",message="each objective needs a name of its own"
	Objectives []Objective `json:"objectives"`

	// Metrics names the standard series that built-in latencies and errors read. By default the controller finds them.
	// +kubebuilder:validation:Enum=istio;linkerd;ingress-nginx;traefik;envoy-gateway;opentelemetry;micrometer;grpc
	Metrics string `json:"metrics,omitempty"`

	// Sizing sets the requests of the containers from their past use.
	Sizing *Sizing `json:"sizing,omitempty"`

	// +optional
	Limits Limits `json:"limits,omitzero"`

	// Schedules are recurring windows with their own bounds on the replicas.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=20
	Schedules []Schedule `json:"schedules,omitempty"`

	// IdleAfter, such as "10m", scales a worker to zero once its backlog has been empty for so long. It wakes when work returns.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[smhdw])+$') && (self.matches('[dw]') ? self.matches('[1-9]') : duration(self) >= duration('1s') && duration(self) <= duration('8784h'))`,message="must be a time such as 10m, from 1s to 366d"
	IdleAfter string `json:"idleAfter,omitempty"`

	// FallbackReplicas is the fewest replicas while an objective that has a target is unknown.
	// +kubebuilder:validation:Minimum=1
	FallbackReplicas *int32 `json:"fallbackReplicas,omitempty"`
}

// TargetRef names the workload.
//
// +kubebuilder:validation:XValidation:rule="has(self.apiVersion) || self.kind in ['Deployment', 'ReplicaSet', 'StatefulSet']",message="a kind other than Deployment, ReplicaSet or StatefulSet needs an apiVersion",fieldPath=".kind"
type TargetRef struct {
	// APIVersion, such as argoproj.io/v1alpha1, selects any kind that has a scale subresource.
	// A Deployment, ReplicaSet or StatefulSet needs none.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?|v1)$`
	APIVersion string `json:"apiVersion,omitempty"`

	// Kind is the workload's kind.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	// +kubebuilder:default=Deployment
	Kind string `json:"kind,omitempty"`

	// Name is "namespace/name", or a bare name in the intent's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Name string `json:"name"`
}

// Objective is a target for one KPI.
//
// +kubebuilder:validation:XValidation:rule="self.measuredBy != 'builtin:errors' || self.value < 1.0",message="builtin:errors is a fraction below 1: write 0.01 for 1%"
type Objective struct {
	// Name is unique within the intent.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Value is the target, in the unit of the profile's query. A target of 0 is only measured.
	// +kubebuilder:validation:Minimum=0
	Value float64 `json:"value"`

	// MeasuredBy is a KPIProfile: "namespace/name", or a bare name in the intent's namespace. It may also be
	// builtin:p50, builtin:p90, builtin:p95 or builtin:p99, in milliseconds, or builtin:errors, a fraction.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	MeasuredBy string `json:"measuredBy"`

	// Tolerance is a share of the target: 0.1 lets a latency target of 10 reach 11.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:default=0
	Tolerance float64 `json:"tolerance,omitempty"`
}

// Limits narrow the bounds that the controller's operator has set.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="minReplicas must not be above maxReplicas"
// +kubebuilder:validation:XValidation:rule="!has(self.minCPU) || !has(self.maxCPU) || !(type(self.minCPU) == string ? quantity(self.minCPU) : quantity('0').add(int(self.minCPU))).isGreaterThan((type(self.maxCPU) == string ? quantity(self.maxCPU) : quantity('0').add(int(self.maxCPU))))",message="minCPU must not be above maxCPU"
// +kubebuilder:validation:XValidation:rule="!has(self.minMemory) || !has(self.maxMemory) || !(type(self.minMemory) == string ? quantity(self.minMemory) : quantity('0').add(int(self.minMemory))).isGreaterThan((type(self.maxMemory) == string ? quantity(self.maxMemory) : quantity('0').add(int(self.maxMemory))))",message="minMemory must not be above maxMemory"
type Limits struct {
	// MinReplicas is the fewest replicas that a plan may choose.
	// +kubebuilder:validation:Minimum=1
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// MaxReplicas is the most replicas that a plan may choose.
	// +kubebuilder:validation:Minimum=1
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`

	// MinCPU is the smallest request that a plan may give the container, such as "250m".
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,9}m|[0-9]{1,6}|[0-9]{0,6}\.[0-9]{1,3})$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('[1-9]') : self > 0",message="must be above 0"
	MinCPU *resource.Quantity `json:"minCPU,omitempty"`

	// MaxCPU is the largest request that a plan may give the container, such as "2".
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,9}m|[0-9]{1,6}|[0-9]{0,6}\.[0-9]{1,3})$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self.matches('[1-9]') : self > 0",message="must be above 0"
	MaxCPU *resource.Quantity `json:"maxCPU,omitempty"`

	// MinMemory is the smallest request that sizing may give a container, such as "128Mi".
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}(\.[0-9]{1,3})?(Ki|Mi|Gi|Ti|k|M|G|T)?$`
	MinMemory *resource.Quantity `json:"minMemory,omitempty"`

	// MaxMemory is the most to which sizing may raise a container's request or limit, such as "2Gi".
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}(\.[0-9]{1,3})?(Ki|Mi|Gi|Ti|k|M|G|T)?$`
	MaxMemory *resource.Quantity `json:"maxMemory,omitempty"`

	// Container is the one whose CPU is planned. The default is the one named by the
	// annotation kubectl.kubernetes.io/default-container, else the one that requests most CPU.
	// +kubebuilder:validation:MaxLength=63
	Container string `json:"container,omitempty"`
}
