package autoscaler_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

// setConfig replaces the cloud-config for the next process. Each word is a line after the token and the cluster's ID.
func (s *story) setConfig(l *line) {
	var err error
	s.config, err = lke.ParseConfig([]byte(s.cloud.CloudConfig() + strings.Join(l.words, "\n")))
	require.NoError(s.t, err)
}

// failResizes takes the fates of the next changes to a pool's count. After "unconfirmed", pools cannot be read until "cloud healed".
func (s *story) failResizes(l *line) {
	s.faulty = true
	for _, fate := range l.words {
		switch fate {
		case "unsent":
			s.cloud.Fail(fake.LKEUpdatePool, 1, fake.LKELostRequest())
		case "lost":
			s.cloud.Fail(fake.LKEUpdatePool, 1, fake.LKELostReply())
		case "unconfirmed":
			s.cloud.Fail(fake.LKEUpdatePool, 1, fake.LKELostReply())
			s.cloud.Fail(fake.LKEGetPool, 1, fake.LKEFault{})
			s.cloud.Fail(fake.LKEGetPool, -1, fake.LKEStatus(500))
		default:
			s.t.Fatalf("no such fate: %s", fate)
		}
	}
}

// expectSizes takes name=count for every pool that exists.
func (s *story) expectSizes(l *line) {
	want, got := map[string]int{}, map[string]int{}
	l.each(func(name, count string) { want[name] = int(l.parseNumber(count)) })
	for _, p := range s.cloud.Pools() {
		got[s.names[p.ID]] = p.Count
	}
	assert.Equal(s.t, want, got)
}
