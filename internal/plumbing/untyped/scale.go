package untyped

import (
	"context"
	"encoding/json"
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// scaleVerbs are both named in a refusal of either, so that the role needs one edit.
const scaleVerbs = "get, update"

// Scales are the scale subresources in one namespace. Its methods are those of client-go's typed clients.
type Scales struct {
	resource  Resource
	namespace string
}

// Scales returns the resource's scale subresources in a namespace.
func (r Resource) Scales(namespace string) Scales { return Scales{r, namespace} }

// GetScale reads an object's scale.
func (s Scales) GetScale(ctx context.Context, name string, _ metav1.GetOptions) (*autoscalingv1.Scale, error) {
	return s.call(ctx, http.MethodGet, name, nil)
}

// UpdateScale writes an object's scale.
func (s Scales) UpdateScale(ctx context.Context, name string, scale *autoscalingv1.Scale, options metav1.UpdateOptions) (*autoscalingv1.Scale, error) {
	body, err := json.Marshal(scale)
	if err != nil {
		return nil, err
	}
	return s.call(ctx, http.MethodPut, name, &request{body, options.FieldManager})
}

func (s Scales) call(ctx context.Context, method, name string, send *request) (*autoscalingv1.Scale, error) {
	scale := &autoscalingv1.Scale{}
	if err := s.resource.call(ctx, method, send, scale, "namespaces", s.namespace, s.resource.Resource, name, "scale"); err != nil {
		return nil, s.resource.withRule(err, "/scale", scaleVerbs)
	}
	return scale, nil
}
