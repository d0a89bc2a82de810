package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// place is an object, or an argument within it, that problems are reported against.
type place struct {
	*validator
	address  Address
	argument string
	// takesTypes lets an amount here name the GPUs of one type.
	takesTypes bool
}

func (v *validator) at(kind BlockType, name string) place {
	return place{validator: v, address: Address{kind, name}}
}

func (at place) in(argument string) place {
	if at.argument != "" {
		argument = at.argument + "." + argument
	}
	at.argument = argument
	return at
}

// label names the place in a sentence.
func (at place) label() string {
	if at.argument == "" {
		return "The " + string(at.address.Type) + " block"
	}
	return fmt.Sprintf("%.120q", at.argument)
}

func (at place) report(summary, format string, values ...any) {
	at.problems = append(at.problems,
		Problem{Address: at.address, Argument: at.argument, Summary: summary, Detail: fmt.Sprintf(format, values...)})
}

func (at place) check(summary string, err error) bool {
	if err != nil {
		text := err.Error()
		at.report(summary, "%s.", strings.ToUpper(text[:1])+text[1:])
	}
	return err == nil
}

// checkText says why a text cannot be stored or handed to a process. It never quotes the text.
func checkText(text string, maxBytes int) error {
	switch {
	case len(text) > maxBytes:
		return fmt.Errorf("the text has %d bytes, and the limit is %d", len(text), maxBytes)
	case strings.ContainsRune(text, 0):
		return errors.New("the text holds a NUL character: remove it")
	case !utf8.ValidString(text):
		return errors.New("the text is not valid UTF-8")
	}
	return nil
}

func (at place) text(text string) bool {
	return at.check("Invalid text", checkText(text, maxTextBytes))
}

func (at place) between(number, least, most int) bool {
	if number < least || number > most {
		at.report("Number out of range", "%s must be from %d to %d, not %d.", at.label(), least, most, number)
		return false
	}
	return true
}

func (at place) duration(duration, least Duration) {
	if duration < least || duration > Duration(maxDays*day) {
		at.report("Duration out of range", `%s must be from "%s" to "%dd", not "%s".`, at.label(), least, maxDays, duration)
	}
}

func (at place) percent(percent Percent) {
	if percent < 0 || percent > Everything {
		at.report("Percentage out of range", "%s must be from 0%% to 100%%, not %s.", at.label(), percent)
	}
}

func oneOf[Choice ~string](at place, value Choice, choices ...Choice) {
	if slices.Contains(choices, value) {
		return
	}
	quoted := make([]string, len(choices))
	for index, choice := range choices {
		quoted[index] = Quote(string(choice))
	}
	last := len(quoted) - 1
	detail := fmt.Sprintf("%s must be %s or %s, not %.80q.", at.label(), strings.Join(quoted[:last], ", "), quoted[last], value)
	if nearest, found := Nearest(value, slices.Values(choices)); found {
		detail += fmt.Sprintf(" Did you mean %q?", nearest)
	}
	at.report("Invalid choice", "%s", detail)
}

// refers reports whether name is one of the declared objects.
func refers[Name ~string, Object any](at place, kind BlockType, name Name, declared map[Name]Object) bool {
	if _, found := declared[name]; found {
		return true
	}
	missing := Address{kind, string(name)}
	remedy, searched := at.suggestions[missing]
	if !searched {
		remedy = "Declare it, or name one that is declared."
		if len(at.suggestions) < maxSuggestions {
			if nearest, found := Nearest(name, maps.Keys(declared)); found {
				remedy = fmt.Sprintf("Did you mean %q?", nearest)
			}
			at.suggestions[missing] = remedy
		}
	}
	at.report("Unknown "+string(kind), "There is no %s named %.80q. %s", kind, name, remedy)
	at.problems[len(at.problems)-1].Missing = missing
	return false
}

// leaf reports whether name is a queue that can hold jobs.
func (at place) leaf(name QueueName) bool {
	if !refers(at, QueueBlock, name, at.queues) {
		return false
	}
	child, isParent := at.firstChild[name]
	if isParent {
		at.report("Queue is no leaf", "%s has children, and jobs go only to leaves. Name a queue below it, such as %s.",
			queueAddress(name), queueAddress(child))
	}
	return !isParent
}

// resource reports whether a resource is built in or declared. A suggestion may also be one of others.
func (at place) resource(resource Resource, others ...Resource) bool {
	if name, isTyped := resource.GPUType(); isTyped {
		switch {
		case !at.takesTypes:
			at.report("Invalid resource", "Only a queue's guarantee and limits, and a reservation, may name %.80q. A job asks for gpu, and lists its gpu_types.", resource)
		case name == OtherGPUs:
			at.report("Invalid resource", "%q stands for the GPUs that have no type, and only gpu counts those. Declare a gpu_type for them.", resource)
		default:
			return refers(at, GPUTypeBlock, name, at.spec.GPUTypes)
		}
		return false
	}
	if _, declared := at.spec.DeviceTypes[resource]; declared || !resource.IsDeviceType() {
		return true
	}
	if CheckDeviceType(resource) == nil {
		return refers(at, DeviceTypeBlock, resource, at.spec.DeviceTypes)
	}
	remedy := "Use cpu, memory, gpu or the name of a device_type block."
	if name := GPUTypeName(resource); at.takesTypes && hasName(at.spec.GPUTypes, string(name)) {
		remedy = fmt.Sprintf("Did you mean %q?", name.Resource())
	} else if nearest, found := Nearest(resource, slices.Values(append(others, CPU, Memory, GPU))); found {
		remedy = fmt.Sprintf("Did you mean %q?", nearest)
	}
	at.report("Unknown resource", "There is no resource named %.80q. %s", resource, remedy)
	return false
}

func (at place) quantity(resource Resource, quantity, most Quantity) bool {
	if quantity < 0 || quantity > most {
		at.report("Amount out of range", "%s must be from 0 to %s, not %s.", at.label(), resource.Format(most), resource.Format(quantity))
		return false
	}
	return true
}

func (at place) amount(amount Amount) {
	for _, resource := range amount.Resources() {
		if key := at.in(string(resource)); key.resource(resource) {
			key.quantity(resource, amount[resource], resource.largest())
		}
	}
}

// request reports whether one task can ask for the amount.
func (at place) request(amount Amount) bool {
	before := len(at.problems)
	for _, resource := range amount.Resources() {
		key, quantity := at.in(string(resource)), amount[resource]
		inRange := key.resource(resource) && key.quantity(resource, quantity, resource.largestOnNode())
		if inRange && resource == GPU && quantity > Whole && quantity%Whole != 0 {
			key.report("Invalid GPU request", "A task takes whole GPUs, or a fraction below 1 of one. Instead of %s, write %d or %d.",
				GPU.Format(quantity), quantity/Whole, quantity/Whole+1)
		}
	}
	return len(at.problems) == before
}

// quota is budget for a queue or a reservation.
func (at place) quota(budget Budget) {
	at.takesTypes = true
	at.budget(budget)
}

func (at place) budget(budget Budget) {
	if budget.All != nil {
		at.percent(*budget.All)
		if len(budget.Each) > 0 {
			at.report("Invalid amount", "%s is one percentage of everything, or an object, but not both.", at.label())
		}
	}
	for _, resource := range budget.Resources() {
		key, portion := at.in(string(resource)), budget.Each[resource]
		if !key.resource(resource) || !key.quantity(resource, portion.Quantity, resource.largest()) {
			continue
		}
		key.percent(portion.Percent)
		if portion.Quantity != 0 && portion.Percent != 0 {
			key.report("Invalid amount", "%s is a number or a percentage, but not both.", key.label())
		}
		if (resource == GPU || resource.IsTyped()) && portion.Quantity%Whole != 0 {
			key.report("Invalid amount", "%s counts whole GPUs, and %s is a fraction. Only a request may be one.", key.label(), GPU.Format(portion.Quantity))
		}
	}
}

// describe spells a quantity for a sentence, as in "2 gpu".
func (r Resource) describe(quantity Quantity) string {
	if name, isTyped := r.GPUType(); isTyped && CheckName(name) != nil || r.IsDeviceType() && CheckDeviceType(r) != nil {
		return fmt.Sprintf("%s %.80q", r.Format(quantity), r)
	}
	return r.Format(quantity) + " " + string(r)
}
