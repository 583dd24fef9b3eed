package config

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/expr/transform"
	"github.com/hopgate/hopgate/internal/model"
)

// resolveRequest settles what a subscription's calls hold.
func (l *loader) resolveRequest(sub *model.Subscription) {
	if sub.Method == http.MethodGet {
		l.RefuseKeys(sub, "cannot go with method: GET, which sends no body", "transform", "content_type", "batch")
	}
	l.resolveTarget(sub)
	l.resolveCallHeaders(sub)
	l.resolveTransform(sub)
	l.checkBatch(sub)
	isJSON := func(m *model.Message) bool { return m.Content == model.JSON }
	if sub.ContentType.IsForm() && !l.Has(sub, "transform") && slices.ContainsFunc(sub.Messages, isJSON) {
		l.Errorf(l.At(sub, "content_type"), `these messages are JSON; add transform: "." to send their fields as a form`)
	}
}

func (l *loader) resolveTarget(sub *model.Subscription) {
	at := l.At(sub, "url")
	if at.Invalid {
		return
	}
	var err error
	sub.Target, err = field.ParseURL(at.Text, func(written string) string {
		if at.StandIn {
			return standInURL(written)
		}
		text, _ := l.expand(&decode.Node{Position: at.Position, Text: written}) // the decoder has reported any error
		return text
	})
	if err != nil {
		l.Errors.Add(at.Position, "url %v", err) // even if a variable in it is unset
		return
	}
	for _, ref := range sub.Target.Refs() {
		l.checkPlaceholder(sub, ref, at)
	}
}

// standInURL takes a variable at the start for a scheme, a host and some path, and any other for a word.
func standInURL(written string) string {
	text := reference.ReplaceAllString(written, "0")
	if strings.HasPrefix(written, "$") && !strings.HasPrefix(text, "0:/") {
		return "http://" + DevReceiver + "/" + strings.TrimPrefix(text[1:], "/")
	}
	return strings.Replace(text, "0://", "http://", 1)
}

func (l *loader) resolveCallHeaders(sub *model.Subscription) {
	sub.HeaderFields, sub.WrittenHeaders = map[string]field.Ref{}, map[string]model.SecretText{}
	for written, at := range l.At(sub, "headers").Entries() {
		name := http.CanonicalHeaderKey(written)
		switch value, err := field.ParseValue(at.Text, ""); {
		case err != nil:
			l.Errorf(at, "%s %v", at.Name(), err)
		case value.Ref != nil:
			sub.HeaderFields[name] = *value.Ref
			l.checkPlaceholder(sub, *value.Ref, at)
		default:
			sub.WrittenHeaders[name] = model.NewSecretText(at.Text)
		}
	}
}

func (l *loader) checkPlaceholder(sub *model.Subscription, ref field.Ref, at *decode.Node) {
	if sub.Batch != nil {
		l.Errorf(at, "{%s} cannot go with batch, whose calls carry many messages; put the value into the body with a transform", ref)
	}
	l.checkDelivered(sub, ref, at)
}

func (l *loader) resolveTransform(sub *model.Subscription) {
	at := l.At(sub, "transform")
	switch {
	case !l.Has(sub, "transform"):
		l.RefuseKeys(sub, "are only for a transform; add one, or remove them", "vars")
		return
	case at.Invalid:
		return
	case strings.Contains(strings.ReplaceAll(at.Text, "$$", ""), "${") && !isOneFile(at.Text):
		l.Errors.Add(at.Position, "transform cannot hold a variable; add it under vars, and read it as $vars.name")
		return
	}
	if at.StandIn {
		sub.TransformText = `error("the transform's file is missing")`
	}
	var names []string
	for name := range l.At(sub, "vars").Entries() {
		names = append(names, name)
	}
	compiled, err := transform.Compile(string(sub.TransformText), names, encodingOf(sub))
	if syntax, ok := errors.AsType[*transform.SyntaxError](err); ok {
		if line, inFile := at.Line(syntax.Line); inFile || at.Text == string(sub.TransformText) && !strings.Contains(at.Text, "\n") {
			l.Errorf(line, "transform %v", err)
		} else {
			l.Errorf(at, "transform, at its line %d, %v", syntax.Line, err)
		}
	}
	l.checkHeaderUses(sub, at)
	sub.Transform, sub.Vars = compiled, model.NewVars(sub.VarTexts, model.SecretText.Reveal)
}

// isOneFile reports whether a value is ${file:path}, and nothing else.
func isOneFile(text string) bool {
	text = strings.TrimSpace(text)
	return fileRef.MatchString(text) && reference.FindString(text) == text
}

func encodingOf(sub *model.Subscription) transform.Encoding {
	switch {
	case sub.Batch != nil && sub.Batch.Format == model.JSONLines:
		return transform.Text
	case sub.Batch != nil || sub.ContentType == "" || sub.ContentType.IsJSON():
		return transform.JSON
	case sub.ContentType.IsForm():
		return transform.Form
	default:
		return transform.Text
	}
}

func (l *loader) checkBatch(sub *model.Subscription) {
	if sub.Batch == nil {
		return
	}
	const why = "cannot go with batch, whose calls carry many messages"
	l.RefuseKeys(sub, why, "forward", "pass_headers")
	if sub.Reply {
		l.RefuseKeys(sub, why, "reply")
	}
	if sub.Format == model.CloudEvents {
		l.Errorf(l.At(sub, "format"), "cloudevents %s", why)
	}
	if sub.MaxAge > 0 && sub.Batch.Wait > sub.MaxAge/2 {
		l.Errorf(l.At(sub, "max_age"), "max_age must be at least twice batch.wait, which is %s, or messages would grow too old while their batch fills", sub.Batch.Wait)
	}
	if sub.ContentType.IsForm() {
		l.Errorf(l.At(sub, "content_type"), "a form %s", why)
	}
}
