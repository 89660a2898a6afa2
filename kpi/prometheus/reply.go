package prometheus

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/trimtab-go/trimtab/kpi"
)

// maxErrorRunes keeps a server's own words short enough for a status.
const maxErrorRunes = 300

var (
	errHistogram  = fmt.Errorf("%w: its value is a native histogram; use histogram_quantile", kpi.ErrInvalidQuery)
	errResultType = errors.New("not a scalar or an instant vector")
	errNoValue    = errors.New("the reply has a series without a value")
)

func seriesOf(value model.Value) ([]kpi.Series, error) {
	switch value := value.(type) {
	case nil:
		return nil, errors.New("the reply holds no result")
	case *model.Scalar:
		return []kpi.Series{{Value: valueOf(&model.Sample{Value: value.Value, Timestamp: value.Timestamp})}}, nil
	case model.Vector:
		series := make([]kpi.Series, len(value))
		for i, sample := range value {
			if sample == nil {
				return nil, errNoValue
			}
			series[i] = kpi.Series{Labels: make(map[string]string, len(sample.Metric)), Value: valueOf(sample)}
			for name, text := range sample.Metric {
				series[i].Labels[string(name)] = string(text)
			}
		}
		return series, nil
	}
	return nil, fmt.Errorf("the result is a %s, %w", value.Type(), errResultType)
}

// isQueryAtFault is true for an error in the query itself, and false for one of the server or the network.
func isQueryAtFault(err error) bool {
	var refusal *promv1.Error
	return errors.Is(err, errResultType) || errors.As(err, &refusal) && refusal.Type == promv1.ErrBadData
}

// wholeReplies fails on a reply that VictoriaMetrics marks as partial, which it does
// when a storage node is down. The Prometheus client does not read that field.
type wholeReplies struct{ api.Client }

func (c wholeReplies) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	response, body, err := c.Client.Do(ctx, request)
	if err != nil || !bytes.Contains(body, []byte(`"isPartial"`)) {
		return response, body, err
	}
	var reply struct{ IsPartial bool }
	if json.Unmarshal(body, &reply) == nil && reply.IsPartial {
		return response, nil, errors.New("the reply is incomplete: the server marks it as partial")
	}
	return response, body, nil
}

// incomplete returns an error for a warning that a store did not answer, since a load summed over the
// rest would read as a fall in traffic. Warnings that begin with "PromQL" are only advice on the query.
func incomplete(warnings []string) error {
	for _, warning := range warnings {
		if !strings.HasPrefix(warning, "PromQL ") {
			return fmt.Errorf("the reply may be incomplete: %s", warning)
		}
	}
	return nil
}

func valueOf(sample *model.Sample) kpi.Value {
	switch {
	case sample.Histogram != nil:
		return kpi.Unknown(errHistogram)
	case sample.Timestamp == 0 && sample.Value == 0:
		// This is how the client decodes a sample that is not there. Read as 0, it would meet any latency.
		return kpi.Unknown(errNoValue)
	}
	return kpi.Known(float64(sample.Value))
}

// describe returns an error as one short line without the secrets.
// It leaves out the local port, so that a lasting fault keeps one text
// and does not rewrite a status on every pass.
func describe(err error, sent credentials) string {
	var (
		dns     *net.DNSError
		network *net.OpError
		request *url.Error
	)
	switch {
	case errors.As(err, &dns) && dns.IsNotFound:
		err = errors.New("no such host")
	case errors.As(err, &dns):
		err = errors.New("the host name could not be looked up")
	case errors.As(err, &network):
		err = network.Err
	case errors.As(err, &request):
		err = request.Err
	}
	text := sent.redact(err.Error())
	line := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(line) > maxErrorRunes {
		line = append(line[:maxErrorRunes], '…')
	}
	return string(line)
}
