package metrics

import (
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/clusterctl/clusterctl/schema"
)

// labels are shared between series, and never change.
type labels []*dto.LabelPair

func label[Value ~string](name string, value Value) *dto.LabelPair {
	return &dto.LabelPair{Name: &name, Value: new(string(value))}
}

func (l labels) with(more ...*dto.LabelPair) labels { return slices.Concat(l, more) }

// family collects the series of one metric.
//
// A registry would sort every series, hash it, and hold them all at once. A large cluster has
// hundreds of thousands, so they go to the library's encoder one family at a time.
type family struct{ series []*dto.Metric }

func (f *family) gauge(labels labels, value float64) {
	f.series = append(f.series, &dto.Metric{Label: labels, Gauge: &dto.Gauge{Value: &value}})
}

func (f *family) flag(labels labels, isSet bool) {
	if isSet {
		f.gauge(labels, 1)
	} else {
		f.gauge(labels, 0)
	}
}

func (f *family) counter(labels labels, count uint64) {
	f.series = append(f.series, &dto.Metric{Label: labels, Counter: &dto.Counter{Value: new(float64(count))}})
}

func (f *family) histogram(labels labels, bounds *bounds, observed histogram) {
	encoded := &dto.Histogram{SampleSum: &observed.sum}
	var count uint64
	for index := range bounds {
		count += observed.counts[index]
		encoded.Bucket = append(encoded.Bucket, &dto.Bucket{UpperBound: &bounds[index], CumulativeCount: new(count)})
	}
	encoded.SampleCount = new(count + observed.counts[len(bounds)])
	f.series = append(f.series, &dto.Metric{Label: labels, Histogram: encoded})
}

// flagState adds a series for each possible state, so that none comes and goes.
func flagState[State ~string](f *family, of labels, possible []State, present State) {
	for _, state := range possible {
		f.flag(of.with(label("state", state)), state == present)
	}
}

// inUnits returns cores, bytes, GPUs or devices.
func inUnits(resource schema.Resource, quantity schema.Quantity) float64 {
	return float64(quantity) / float64(resource.Unit())
}
