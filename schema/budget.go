package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Percent is a part of a whole, in millionths.
type Percent int64

// Everything is 100%.
const Everything Percent = 1_000_000

const onePercent = int64(Everything) / 100

// ParsePercent reads a text from "0%" to "100%". It rounds down to a millionth, so that
// three times "${100 / 3}%" is not more than the whole.
func ParsePercent(text string) (Percent, error) {
	number, found := strings.CutSuffix(strings.TrimSpace(text), "%")
	if !found {
		return 0, fmt.Errorf(`%.40q is not a percentage such as "50%%"`, text)
	}
	millionths, _, err := parseDecimal(strings.TrimSpace(number), onePercent, int64(Everything))
	if err != nil {
		return 0, fmt.Errorf("percentage: %w", err)
	}
	return Percent(millionths), nil
}

// Of returns this part of whole, rounded down. A percentage that is within a millionth of a fraction
// such as a third counts as that fraction, so that "33.3333%" of 12 GPUs is 4.
func (p Percent) Of(whole Quantity) Quantity {
	part, parts := p.fraction()
	return whole/parts*part + whole%parts*part/parts
}

// maxParts is so low that no percentage with two decimals is near a fraction that it does not equal.
const maxParts = 100

func (p Percent) fraction() (part, parts Quantity) {
	const million = Quantity(Everything)
	hasManyDecimals := int64(p)%(onePercent/100) != 0
	for parts = 3; hasManyDecimals && parts <= maxParts; parts++ {
		scaled := Quantity(p) * parts
		if part = (scaled + million/2) / million; max(scaled-part*million, part*million-scaled) < parts {
			return part, parts
		}
	}
	return Quantity(p), million
}

// String returns the percentage as in "12.5%".
func (p Percent) String() string { return formatDecimal(int64(p), onePercent) + "%" }

// MarshalText implements encoding.TextMarshaler.
func (p Percent) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Percent) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePercent(string(text))
	return err
}

// Portion is a quantity, or a percentage of one that is known later. At most one field is not zero.
type Portion struct {
	Quantity Quantity
	Percent  Percent
}

// Of returns the quantity that the portion stands for when percentages are of whole.
func (p Portion) Of(whole Quantity) Quantity { return p.Quantity + p.Percent.Of(whole) }

// Budget is an amount that may hold percentages. The zero value names no resource.
// In JSON it is a text such as "50%", or an object of numbers and such texts.
type Budget struct {
	// All, if set, is the part of every resource, and Each is empty.
	All  *Percent
	Each map[Resource]Portion
}

// IsZero reports whether the budget names no resource.
func (b Budget) IsZero() bool { return b.All == nil && len(b.Each) == 0 }

// Portion returns the budget's portion of a resource, and whether it names one.
func (b Budget) Portion(resource Resource) (Portion, bool) {
	if b.All != nil {
		return Portion{Percent: *b.All}, true
	}
	portion, named := b.Each[resource]
	return portion, named
}

// Resources returns the resources in Each, in display order.
func (b Budget) Resources() []Resource { return slices.SortedFunc(maps.Keys(b.Each), Resource.Compare) }

// MarshalJSON implements json.Marshaler.
func (b Budget) MarshalJSON() ([]byte, error) {
	if b.All != nil {
		return json.Marshal(b.All)
	}
	values := make(map[Resource]json.RawMessage, len(b.Each))
	for resource, portion := range b.Each {
		values[resource] = json.RawMessage(resource.formatNumber(portion.Quantity))
		if portion.Percent != 0 {
			values[resource] = json.RawMessage(`"` + portion.Percent.String() + `"`)
		}
	}
	return json.Marshal(values)
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Budget) UnmarshalJSON(data []byte) error {
	*b = Budget{}
	if data[0] == '"' {
		return json.Unmarshal(data, &b.All)
	}
	var values map[Resource]json.RawMessage
	err := json.Unmarshal(data, &values)
	if err != nil || len(values) == 0 {
		return err
	}
	b.Each = make(map[Resource]Portion, len(values))
	for resource, value := range values {
		var portion Portion
		if value[0] == '"' {
			err = json.Unmarshal(value, &portion.Percent)
		} else {
			portion.Quantity, err = resource.parseNumber(string(value))
		}
		if err != nil {
			return err
		}
		b.Each[resource] = portion
	}
	return nil
}
