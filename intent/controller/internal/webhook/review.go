package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

// maxReview is twice the API server's limit on an object, with room for the rest of a review.
const maxReview = 7 << 20

// addition is one operation of a JSON patch. It also replaces a member that is there.
type addition struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

func add[M corev1.ResourceList | map[string]string](path string, value M) addition {
	// Maps of texts and quantities always have an encoding.
	encoded, _ := json.Marshal(value)
	return addition{"add", path, encoded}
}

// review answers one AdmissionReview. It allows whatever it is asked about.
func (s *Server) review(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview with a request, of at most 7 MiB", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	patch, err := s.patchFor(r.Context(), review.Request)
	if err == nil && len(patch) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(patch)
	}
	if err != nil {
		klog.FromContext(r.Context()).Error(err, "Leaving an object as it is", "namespace", review.Request.Namespace)
	}
	w.Header().Set("Content-Type", "application/json")
	// If the API server has gone, it has admitted the object without us.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func (s *Server) patchFor(ctx context.Context, request *admissionv1.AdmissionRequest) ([]addition, error) {
	if request.Operation != admissionv1.Create || request.Resource.Group != "" || request.SubResource != "" {
		return nil, nil
	}
	switch request.Resource.Resource {
	case "pods":
		var pod corev1.Pod
		if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
			return nil, fmt.Errorf("read the pod: %w", err)
		}
		pod.Namespace = request.Namespace
		return s.patchForPod(ctx, &pod), nil
	case "configmaps":
		var object metav1.PartialObjectMetadata
		if err := json.Unmarshal(request.Object.Raw, &object); err != nil {
			return nil, fmt.Errorf("read the probe: %w", err)
		}
		return s.answerProbe(&object), nil
	}
	return nil, nil
}

// patchForPod names only what changes, so that fields of a newer Kubernetes are kept.
func (s *Server) patchForPod(ctx context.Context, pod *corev1.Pod) []addition {
	s.Admitter.awaitOwner(ctx, pod)
	before := pod.Spec
	if !s.Admitter.Admit(pod) {
		return nil
	}
	patch := []addition{add("/metadata/annotations", pod.Annotations)}
	patch = appendResources(patch, "initContainers", before.InitContainers, pod.Spec.InitContainers)
	return appendResources(patch, "containers", before.Containers, pod.Spec.Containers)
}

func appendResources(patch []addition, field string, before, after []corev1.Container) []addition {
	for i := range after {
		path, from, to := fmt.Sprintf("/spec/%s/%d/resources/", field, i), before[i].Resources, after[i].Resources
		if !equality.Semantic.DeepEqual(from.Requests, to.Requests) {
			patch = append(patch, add(path+"requests", to.Requests))
		}
		if !equality.Semantic.DeepEqual(from.Limits, to.Limits) {
			patch = append(patch, add(path+"limits", to.Limits))
		}
	}
	return patch
}
