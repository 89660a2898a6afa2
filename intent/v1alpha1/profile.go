package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/kpi"
)

// KPIProfile says how a KPI is measured.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=kp;kpis,categories=all
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Resolved",type=boolean,JSONPath=`.status.resolved`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type KPIProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec KPIProfileSpec `json:"spec"`
	// +optional
	Status KPIProfileStatus `json:"status,omitzero"`
}

// KPIProfileList is a list of profiles.
//
// +kubebuilder:object:root=true
type KPIProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []KPIProfile `json:"items"`
}

// KPIProfileSpec describes a KPI. An entry in the operator's queries file overrides its query and endpoint.
type KPIProfileSpec struct {
	// Type is what the KPI measures.
	// +kubebuilder:validation:Enum=latency;throughput;availability;power;backlog;queue-age;errors
	Type kpi.Type `json:"type"`

	// Minimize is true if lower is better. The default is false for throughput and availability, else true.
	Minimize *bool `json:"minimize,omitempty"`

	// Query is PromQL that gives one number. It is sent as written.
	// +kubebuilder:validation:MaxLength=65536
	Query string `json:"query,omitempty"`

	// Description is for people, and should give the unit.
	// +kubebuilder:validation:MaxLength=4096
	Description string `json:"description,omitempty"`

	// +optional
	Props Props `json:"props,omitzero"`
}

// Props are a profile's further properties. Others than these are allowed, and ignored.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Props struct {
	// Endpoint is a Prometheus URL, with or without /api/v1/query.
	// +kubebuilder:validation:MaxLength=2048
	Endpoint string `json:"endpoint,omitempty"`
}

// UnmarshalJSON keeps an endpoint that is not a string as its JSON text. IDO's
// schema admits any type there, and one such profile must not make a whole list unreadable.
func (p *Props) UnmarshalJSON(data []byte) error {
	var props struct {
		Endpoint json.RawMessage `json:"endpoint"`
	}
	if err := json.Unmarshal(data, &props); err != nil {
		return err
	}
	if json.Unmarshal(props.Endpoint, &p.Endpoint) != nil {
		p.Endpoint = string(props.Endpoint)
	}
	return nil
}

// KPIProfileStatus says whether the profile can be used.
type KPIProfileStatus struct {
	// Resolved is true if the controller understands the profile.
	// +optional
	Resolved bool `json:"resolved"`
	// Reason says why not, or where the query comes from.
	Reason string `json:"reason,omitempty"`
}
