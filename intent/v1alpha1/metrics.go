package v1alpha1

// MetricsStatus says which standard series count the workload's requests, and what they show.
type MetricsStatus struct {
	// Name is the preset in use, as spec.metrics would name it. It is absent until one has been found.
	Name string `json:"name,omitempty"`
	// Series selects the counter of requests that is read.
	Series string `json:"series,omitempty"`
	// ScrapeInterval is the time between its samples, such as 30s.
	ScrapeInterval string `json:"scrapeInterval,omitempty"`
	// Range is the time that each measurement covers.
	Range string `json:"range,omitempty"`
	// Load is in requests a second.
	Load *float64 `json:"load,omitempty"`
	// ErrorRate is the fraction of them that fail.
	ErrorRate *float64 `json:"errorRate,omitempty"`
	// Message says why there is no load, and what the controller could not read.
	Message string `json:"message,omitempty"`
}
