package actuatortest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/actuatortest"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

type estimating struct {
	actuator.Actuator
	factor float64
}

func (e estimating) Estimate(intent.Subject, intent.Settings, string) float64 { return e.factor }

func TestAnEstimateIsRelativeToTheObservedSettings(t *testing.T) {
	check := func(factor float64) error {
		return actuatortest.Check(t.Context(), func(cluster *fake.Cluster) actuator.Actuator {
			return estimating{actuator.NewReplicas(cluster.Client()), factor}
		}, actuatortest.Options{})
	}
	assert.NoError(t, check(1))
	assert.ErrorContains(t, check(0.5), "must be 1")
}
