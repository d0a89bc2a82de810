package yarn

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/config/internal/text"
)

type document struct {
	filename string
	root     *element
}

// element is an XML element, without namespaces.
type element struct {
	name       string
	line       int
	attributes []xml.Attr
	// content is the text directly within it.
	content  []byte
	children []*element
}

func (d document) whole() *setting {
	return &setting{file: d.filename, line: d.root.line, name: "<" + d.root.name + ">"}
}

func (e *element) attribute(name string) (value string, found bool) {
	for _, attribute := range e.attributes {
		if attribute.Name.Local == name {
			return attribute.Value, true
		}
	}
	return "", false
}

// parseDocument takes each element and attribute off the budget.
func parseDocument(filename, content string, budget *int) (document, error) {
	parser := xmlParser{decoder: xml.NewDecoder(strings.NewReader(content)), open: []*element{{}}, budget: budget}
	// The content is text by now, whatever encoding it declares.
	parser.decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	root, err := parser.parse()
	if err != nil {
		return document{}, errors.New(text.Printable(fmt.Sprintf("%s:%d: %.300s", filename, parser.line, err)))
	}
	return document{filename, root}, nil
}

type xmlParser struct {
	decoder *xml.Decoder
	// open starts with the file itself.
	open   []*element
	line   int
	budget *int
}

func (p *xmlParser) parse() (*element, error) {
	for {
		p.line, _ = p.decoder.InputPos()
		token, err := p.decoder.Token()
		file, current := p.open[0], p.open[len(p.open)-1]
		switch {
		case errors.Is(err, io.EOF) && len(file.children) == 0:
			p.line = 1
			return nil, errors.New("there is no XML element here: name a file such as capacity-scheduler.xml")
		case errors.Is(err, io.EOF):
			return file.children[0], nil
		case err != nil:
			return nil, p.explain(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if err := p.start(current, token); err != nil {
				return nil, err
			}
		case xml.EndElement:
			p.open = p.open[:len(p.open)-1]
		case xml.CharData:
			current.content = append(current.content, token...)
		}
	}
}

func (p *xmlParser) start(parent *element, token xml.StartElement) error {
	attributes := slices.DeleteFunc(token.Attr, func(attribute xml.Attr) bool {
		return attribute.Name.Space == "xmlns" || attribute.Name.Local == "xmlns"
	})
	started := &element{name: token.Name.Local, line: p.line, attributes: attributes}
	*p.budget -= 1 + len(attributes)
	switch isRoot := len(p.open) == 1; {
	case isRoot && len(parent.children) > 0:
		return errors.New("an element follows the end of the document: give each document a file of its own")
	case isRoot && started.name != "configuration" && started.name != "allocations":
		return fmt.Errorf("YARN's files start with <configuration> or <allocations>, and this one with <%.40s>", started.name)
	case len(p.open) > maxXMLDepth:
		return fmt.Errorf("elements nest more than %d deep, which is the limit", maxXMLDepth)
	case *p.budget < 0:
		return fmt.Errorf("the files hold more than %d elements and attributes, which is the limit", maxElements)
	}
	parent.children = append(parent.children, started)
	p.open = append(p.open, started)
	return nil
}

// explain rewords the messages that would quote a part of a value, which may be a password.
func (p *xmlParser) explain(err error) error {
	mistake, isSyntax := errors.AsType[*xml.SyntaxError](err)
	if !isSyntax {
		return err
	}
	p.line = mistake.Line
	switch {
	case strings.Contains(mistake.Msg, "entity"):
		return errors.New(`malformed XML: write "&" as "&amp;", and an entity's text in its place, since entities are not expanded`)
	case mistake.Msg == "unexpected EOF":
		return errors.New("malformed XML: the file ends before all its elements and comments do")
	case slices.ContainsFunc(p.open, func(open *element) bool { return open.name == "value" }):
		return errors.New(`malformed XML in a value: end it with </value>, and write "<" in it as "&lt;"`)
	}
	return errors.New("malformed XML: " + mistake.Msg)
}
