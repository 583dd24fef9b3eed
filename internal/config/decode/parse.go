package decode

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on all files together, counted after aliases are expanded.
const (
	maxNodes = 500_000
	maxDepth = 32
)

// Parse turns YAML into nodes. It returns nil after an error that leaves nothing to decode.
func (d *Decoder) Parse(source, text string) *Node {
	if d.nodes > maxNodes {
		return nil // already reported
	}
	if found := noBreakSpace.FindStringIndex(text); found != nil {
		d.Errors.Add(Position{Source: source, Line: 1 + strings.Count(text[:found[1]], "\n")}, "this line has a no-break space, as text copied from a web page may; type a plain space in its place")
		return nil
	}
	// The parser takes 500 bytes for each value before any can be counted.
	if max(strings.Count(text, ","), strings.Count(text, ":"), strings.Count(text, "- ")) > maxNodes {
		d.Errors.Add(Position{Source: source}, "the routes have over %d values, counted by their commas, colons or dashes", maxNodes)
		return nil
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document *yaml.Node
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && document == nil:
			d.Errors.Add(Position{Source: source}, "the file is empty")
			return nil
		case errors.Is(err, io.EOF):
			return d.convert(source, document)
		case err != nil:
			d.Errors = append(d.Errors, explainSyntax(source, text, err))
			return nil
		case next.Content[0].Tag == "!!null": // a stray "---"
		case document != nil:
			d.Errors.Add(Position{Source: source, Line: next.Line}, `a second YAML document starts here; remove the "---"`)
			return nil
		default:
			document = next.Content[0]
		}
	}
}

func (d *Decoder) convert(source string, document *yaml.Node) *Node {
	c := converter{source: source, errors: &d.Errors, nodes: d.nodes}
	root := c.node(document, nil, 0)
	d.nodes = c.nodes
	if c.nodes > maxNodes {
		d.Errors.Add(Position{Source: source}, "the routes have over %d values or %d levels once their aliases are expanded", maxNodes, maxDepth)
		return nil
	}
	return root
}

// converter expands aliases and merge keys, within the limits.
type converter struct {
	source string
	errors *ErrorList
	nodes  int
}

func (c *converter) node(y *yaml.Node, key *Node, depth int) *Node {
	n := &Node{Position: Position{c.source, y.Line, y.Column}, key: key}
	if depth > maxDepth {
		c.nodes = maxNodes // stops the conversion as too many nodes would
	}
	c.nodes++
	if c.nodes > maxNodes {
		return n
	}
	switch {
	case y.Kind == yaml.AliasNode:
		return c.node(y.Alias, key, depth+1)
	case y.Kind == yaml.SequenceNode:
		n.shape = list
		for _, item := range y.Content {
			n.children = append(n.children, c.node(item, key, depth+1))
		}
	case y.Kind == yaml.MappingNode:
		n.shape, n.children = mapping, c.entries(y, depth+1)
	case y.Tag != "!!null":
		n.shape, n.Text, n.isBlock = scalar, y.Value, y.Style&yaml.LiteralStyle != 0
	}
	return n
}

func (c *converter) entries(y *yaml.Node, depth int) []*Node {
	var own, merged []*Node
	taken := map[string]bool{}
	for pair := range slices.Chunk(y.Content, 2) {
		key := c.node(pair[0], nil, depth)
		value := c.node(pair[1], key, depth)
		value.bareKey = y.Style == yaml.FlowStyle && value.shape == null
		if pair[0].Tag != "!!merge" {
			own = append(own, value)
			taken[key.Text] = true
			continue
		}
		sources := []*Node{value}
		if value.shape == list {
			sources = value.children
		}
		for _, source := range sources {
			if source.shape != mapping {
				c.errors.Add(key.Position, "<< takes a mapping or a list of mappings")
				continue
			}
			merged = append(merged, source.children...)
		}
	}
	for _, value := range merged {
		if !taken[value.key.Text] {
			own = append(own, value)
			taken[value.key.Text] = true
		}
	}
	return own
}

var (
	// noBreakSpace matches U+00A0 where YAML needs a space. YAML would read it as part of a word.
	noBreakSpace = regexp.MustCompile(`(?m)^ *(-|[\w.-]+:)?\x{a0}`)

	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	syntaxError   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	// quotedOrComment matches the parts of a line that syntaxHints must ignore.
	quotedOrComment = regexp.MustCompile(`"[^"]*"|'[^']*'|(^|\s)#(\s.*)?$`)

	// syntaxHints match common causes of a YAML syntax error, and say how to fix them.
	syntaxHints = []struct {
		pattern *regexp.Regexp
		advice  string
	}{
		{regexp.MustCompile("^```"), "remove the Markdown fence"},
		{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
		{regexp.MustCompile(`([\[,]|[:-]\s)\s*\*(\W|$)`), `put quotes around a value that starts with "*"`},
		{regexp.MustCompile(`(^|\s)[\[{].*\$\{`), `put quotes around "${...}" inside [ ] or { }`},
		{regexp.MustCompile(`[\[,]\s*#`), `put quotes around a value that starts with "#"`},
		{regexp.MustCompile(`:\s+\{[^:]*\}\S`), `put quotes around a value that starts with "{"`},
	}
)

// explainSyntax explains a parser's error. The parser names the line where the
// enclosing block began, so the cause is looked for from there on.
func explainSyntax(source, text string, err error) Error {
	general := Error{Position{Source: source}, err.Error()}
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		general.Line, _ = strconv.Atoi(match[1])
		general.Message = "not valid YAML: " + match[2]
	}
	if match := unknownAnchor.FindStringSubmatch(err.Error()); match != nil { // the name may be a secret
		before, _, _ := strings.Cut(text, "*"+match[1])
		return Error{Position{Source: source, Line: 1 + strings.Count(before, "\n")}, `this alias has no anchor; put quotes around a value that starts with "*"`}
	}
	for i, line := range strings.Split(text, "\n") {
		if i+1 < general.Line {
			continue
		}
		line = quotedOrComment.ReplaceAllString(line, "")
		for _, hint := range syntaxHints {
			if hint.pattern.MatchString(line) {
				return Error{Position{Source: source, Line: i + 1}, general.Message + "; " + hint.advice}
			}
		}
	}
	return general
}
