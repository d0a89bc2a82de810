package reconcile

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/schema"
)

// argument is one argument that is set, or one key of it.
type argument struct {
	path string
	// value is HCL on one line.
	value string
	// field is the position, within the object, of the field that it comes from.
	field                 int
	secret, isDescription bool
	// implied marks the entry for a nested block itself, when the block's arguments show that it exists.
	implied bool
}

func (a argument) shown() string {
	if a.secret {
		return schema.Hidden
	}
	return a.value
}

// flatten lists an object's arguments. The names in its JSON are those of the language, and
// what its JSON omits is not set.
func flatten(value schema.Object) []argument {
	var arguments flattener
	arguments.addFields(argument{}, reflect.ValueOf(value))
	return arguments
}

type flattener []argument

// knownFields maps each reflect.Type that has been flattened to its fields.
var knownFields sync.Map

func fieldsOf(object reflect.Type) []reflect.StructField {
	known, _ := knownFields.Load(object)
	fields, isKnown := known.([]reflect.StructField)
	if !isKnown {
		fields = reflect.VisibleFields(object)
		knownFields.Store(object, fields)
	}
	return fields
}

func (f *flattener) addFields(block argument, value reflect.Value) {
	for position, field := range fieldsOf(value.Type()) {
		name, omit, _ := strings.Cut(field.Tag.Get("json"), ",")
		content := value.FieldByIndex(field.Index)
		if field.Anonymous || omit != "" && content.IsZero() {
			continue
		}
		at := argument{path: name, field: position, isDescription: name == "description"}
		if block.path != "" {
			at.path, at.field = block.path+"."+name, block.field
		}
		f.add(at, content)
	}
}

func (f *flattener) add(at argument, value reflect.Value) {
	switch typed := value.Interface().(type) {
	case schema.Amount:
		for _, resource := range typed.Resources() {
			f.set(at.key(string(resource)), quantityText(resource, typed[resource]))
		}
	case schema.Budget:
		f.addBudget(at, typed)
	case schema.Environment:
		at.secret = true
		f.addKeys(at, value)
	case []schema.UserName: // One line for each member shows who joins a large group.
		for _, member := range typed {
			f.set(at.key(string(member)), "true")
		}
	case *schema.Condition:
		f.set(at, typed.String())
	case schema.Quantity: // Outside an amount, it is always memory.
		f.set(at, quantityText(schema.Memory, typed))
	case schema.PortSet, schema.IndexSet:
		f.set(at, valueText(value))
	default:
		f.addByKind(at, value)
	}
}

func (f *flattener) addByKind(at argument, value reflect.Value) {
	switch {
	case value.Kind() == reflect.Map:
		f.addKeys(at, value)
	case value.Kind() == reflect.Pointer && value.Elem().Kind() == reflect.Struct:
		f.addByKind(at, value.Elem())
	case value.Kind() == reflect.Struct:
		entry := len(*f)
		f.set(at, "{}")
		f.addFields(at, value)
		(*f)[entry].implied = slices.ContainsFunc((*f)[entry+1:], func(a argument) bool { return !a.isDescription })
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		for index := range value.Len() {
			f.add(argument{path: fmt.Sprintf("%s[%d]", at.path, index), field: at.field}, value.Index(index))
		}
	default:
		f.set(at, valueText(value))
	}
}

func (f *flattener) addKeys(at argument, value reflect.Value) {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
	for _, key := range keys {
		f.add(at.key(key.String()), value.MapIndex(key))
	}
}

func (f *flattener) addBudget(at argument, budget schema.Budget) {
	if budget.All != nil {
		f.set(at, schema.Quote(budget.All.String()))
	}
	for _, resource := range budget.Resources() {
		portion := budget.Each[resource]
		text := quantityText(resource, portion.Quantity)
		if portion.Percent != 0 {
			text = schema.Quote(portion.Percent.String())
		}
		f.set(at.key(string(resource)), text)
	}
}

func (f *flattener) set(at argument, value string) {
	at.value = value
	*f = append(*f, at)
}

// A key with a dot is quoted, or the port "a.count" could pass for the count of the port "a".
var plainKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (a argument) key(name string) argument {
	if plainKey.MatchString(name) {
		a.path += "." + name
	} else {
		a.path += "[" + schema.Quote(name) + "]"
	}
	return a
}

func quantityText(resource schema.Resource, quantity schema.Quantity) string {
	if resource == schema.Memory && quantity != 0 {
		return schema.Quote(resource.Format(quantity))
	}
	return resource.Format(quantity)
}

// valueText writes a single value, or a list of them.
func valueText(value reflect.Value) string {
	value = reflect.Indirect(value)
	switch typed := value.Interface().(type) {
	case schema.Quantity: // Outside an amount, only memory is a quantity.
		return quantityText(schema.Memory, typed)
	case schema.GPURef:
		if index, err := strconv.Atoi(string(typed)); err == nil && strconv.Itoa(index) == string(typed) {
			return string(typed)
		}
	case fmt.Stringer:
		return schema.Quote(typed.String())
	case float64:
		return strconv.FormatFloat(typed, 'f', -1, 64)
	}
	switch value.Kind() {
	case reflect.String:
		return schema.Quote(value.String())
	case reflect.Slice:
		texts := make([]string, value.Len())
		for index := range texts {
			texts[index] = valueText(value.Index(index))
		}
		return "[" + strings.Join(texts, ", ") + "]"
	default:
		return fmt.Sprint(value.Interface())
	}
}
