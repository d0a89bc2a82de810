// Package words has the small phrases that the scheduler's messages are made of.
package words

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// Every message that leaves the scheduler is bounded, since it may quote a configuration of any
// size, and is stored with a job or with each of its tasks.
const (
	maxMessageBytes = 1024
	// maxQuotedBytes bounds a condition within a message, so that the rest of the sentence stays.
	maxQuotedBytes = 400
)

// Bounded cuts a whole message to its limit.
func Bounded(message string) string { return shorten(message, maxMessageBytes) }

// Quoted cuts a part of the configuration that a message quotes.
func Quoted(text string) string { return shorten(text, maxQuotedBytes) }

func shorten(text string, most int) string {
	const mark = "..."
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len(mark)], "") + mark
}

// Quantity returns a quantity with its resource, as in "2 gpu".
func Quantity(resource schema.Resource, quantity schema.Quantity) string {
	return resource.Format(quantity) + " " + string(resource)
}

// Count returns a number with its noun, as in "1 node" and "2 nodes".
func Count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}

// Listed is how many names a list spells out.
const Listed = 3

// List joins the first few names, and counts the rest.
func List(names []string) string { return ListOf(names, len(names)) }

// ListOf is List for so many names, of which it is given at least the first Listed.
func ListOf(first []string, count int) string {
	if count > Listed {
		return fmt.Sprintf("%s and %d more", strings.Join(first[:Listed], ", "), count-Listed)
	}
	return strings.Join(first, ", ")
}

// InPool returns " in pool NAME", or "" for no pool.
func InPool(pool schema.PoolName) string {
	if pool == "" {
		return ""
	}
	return " in pool " + string(pool)
}

// User returns a job's user, or what stands in for a job that names none.
func User(name schema.UserName) string { return cmp.Or(string(name), "(default)") }

// OfRole says which role some words are about, if they are about one.
func OfRole(role schema.RoleName, text string) string {
	if role == "" {
		return text
	}
	return "role " + string(role) + ": " + text
}
