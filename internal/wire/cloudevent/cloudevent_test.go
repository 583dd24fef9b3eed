package cloudevent

import (
	"testing"

	"golang.org/x/net/http/httpguts"
)

func FuzzFromStructured(f *testing.F) {
	f.Add([]byte(`{"specversion":"1.0","id":"a b\n","source":"/é","type":"t","n":1,"data":{"a":1}}`))
	f.Add([]byte(`{"specversion":"1.0","id":"1","source":"s","type":"t","datacontenttype":"text/plain","data_base64":"aGk="}`))
	f.Add([]byte(`{"specversion":"1.0","id":"1","source":"s","type":"t"}`)) // without data, it needs no content type
	f.Fuzz(func(t *testing.T, document []byte) {
		event, err := FromStructured(document)
		if err == nil && (event.Missing() != "" || len(event.Data) > 0 && event.ContentType == "") {
			t.Errorf("%+v passes for an event", event)
		}
		for name, value := range event.Attributes {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				t.Errorf("%q: %q is no header", name, value)
			}
		}
	})
}
