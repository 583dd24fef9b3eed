// Package cloudevent reads CloudEvents 1.0 over HTTP, and turns the structured mode into the binary one.
package cloudevent

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// The media types of the structured and the batched mode.
const (
	Structured = "application/cloudevents+json"
	Batched    = "application/cloudevents-batch+json"
)

// Is reports whether a Content-Type names a media type.
func Is(contentType, mediaType string) bool {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(name), mediaType)
}

// Attributes are an event's attributes, keyed by their binary-mode header names in lower case.
type Attributes map[string]string

var attributeHeader = regexp.MustCompile(`^ce-[a-z0-9]+$`)

// IsAttribute reports whether a header, named in lower case, holds an attribute.
func IsAttribute(name string) bool {
	return len(name) <= len("ce-")+200 && attributeHeader.MatchString(name) && name != "ce-datacontenttype"
}

// FromHeader returns nil unless the request is in binary mode.
func FromHeader(header http.Header) Attributes {
	if header["Ce-Specversion"] == nil {
		return nil
	}
	attributes := Attributes{}
	for name, values := range header {
		name = strings.ToLower(name)
		if IsAttribute(name) {
			attributes[name] = values[0]
		}
	}
	return attributes
}

// Missing names a required attribute that the event lacks, or is "".
func (a Attributes) Missing() string {
	for _, name := range []string{"specversion", "id", "source", "type"} {
		if a["ce-"+name] == "" {
			return name
		}
	}
	return ""
}

// Event is a CloudEvent in binary mode.
type Event struct {
	Attributes
	ContentType string
	Data        []byte
}

// FromStructured reads a JSON document. Its error says why the document is not a CloudEvent.
func FromStructured(document []byte) (event Event, err error) {
	event.Attributes = Attributes{}
	members := gjson.ParseBytes(document).Map()
	for name, value := range members {
		if name != "data" && IsAttribute("ce-"+name) && value.Type != gjson.Null {
			event.Attributes["ce-"+name] = Escape(value.String())
		}
	}
	if name := event.Missing(); name != "" {
		return event, fmt.Errorf("it lacks %s", name)
	}
	declared := members["datacontenttype"].Str
	switch data := members["data"]; {
	case members["data_base64"].Str != "":
		event.ContentType = cmp.Or(declared, "application/octet-stream")
		if event.Data, err = base64.StdEncoding.DecodeString(members["data_base64"].Str); err != nil {
			return event, fmt.Errorf("its data_base64 is not base64: %w", err)
		}
	case !data.Exists():
		event.ContentType = declared
	case data.Type == gjson.String && declared != "" && !strings.Contains(strings.ToLower(declared), "json"):
		event.ContentType, event.Data = declared, []byte(data.Str)
	default:
		event.ContentType, event.Data = cmp.Or(declared, "application/json"), []byte(data.Raw)
	}
	return event, nil
}

// Escape percent-encodes an attribute's value for use in a header.
func Escape(value string) string {
	var escaped strings.Builder
	for _, b := range []byte(value) {
		if b <= ' ' || b > '~' || b == '"' || b == '%' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
