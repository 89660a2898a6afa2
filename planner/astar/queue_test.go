package astar

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

func TestWhatIsKnownOfAQueueOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/knowledge-v2-queue.json")
	require.NoError(t, err)
	p, subject := newDefault(), looptest.New(t, nil, nil, 0).Subject
	require.NoError(t, p.Restore(subject, stored))
	saved, err := p.Save(subject)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(saved))

	for _, data := range []string{`"queue":{"workers":{"rate":-1}}`, `"queue":{"arrivals":{"history":-1}}`, `"vetter":{"usualErrors":-1}`} {
		assert.Error(t, p.Restore(subject, []byte(`{"version":2,`+data+`}`)), data)
	}
}
