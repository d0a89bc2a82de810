package host

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/script"
	"github.com/clusterctl/clusterctl/schema"
)

// NewScript returns the provider of the attributes that the program at path prints, as lines of
// NAME=VALUE. It is apart from New's, so that its failure hides nothing else.
func NewScript(path string) providers.Provider { return attributeScript{path} }

type attributeScript struct{ path string }

func (attributeScript) Name() string { return schema.AttributeScript }

// StaleAfter outlasts a passing failure. A script may tell of a state, such as a mount, that jobs require.
func (attributeScript) StaleAfter() time.Duration { return time.Minute }

func (s attributeScript) Discover(ctx context.Context) (providers.Facts, error) {
	output, err := script.Run(ctx, s.path, nil, nil)
	if err != nil {
		return providers.Facts{}, err
	}
	attributes, err := parseAttributes(string(output))
	if err != nil {
		return providers.Facts{}, fmt.Errorf("%s: %w", s.path, err)
	}
	if len(attributes) == 0 {
		return providers.Facts{Notes: []string{s.path + " printed no attribute"}}, nil
	}
	return providers.Facts{Attributes: attributes}, nil
}

func parseAttributes(output string) (schema.Attributes, error) {
	output = strings.TrimPrefix(output, "\ufeff")
	if output != "" && !strings.HasSuffix(output, "\n") {
		return nil, errors.New("its last line has no newline, and may be cut short")
	}
	attributes := schema.Attributes{}
	for index, line := range strings.Split(output, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		before, after, found := strings.Cut(line, "=")
		name, value := schema.AttributeName(strings.TrimSpace(before)), strings.TrimSpace(after)
		if !found || name == "" {
			return nil, fmt.Errorf("line %d is not NAME=VALUE: %.80q", index+1, line)
		}
		if earlier, isSet := attributes[name]; isSet && earlier != value {
			return nil, fmt.Errorf("line %d gives %.80q a second value", index+1, name)
		}
		attributes[name] = value
	}
	return attributes, nil
}
