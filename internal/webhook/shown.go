package webhook

import (
	"regexp"

	"github.com/hopgate/hopgate/internal/auth/signature"
	"github.com/hopgate/hopgate/internal/model"
)

// A secret belongs in a variable, which a dry run shows by its name. These hide the
// usual places of one that is written in the routes file itself.
const (
	hidden     = "[secret]"
	credential = `(?i:auth|code|cookie|credential|key|pass|secret|sig|token)`
)

var (
	credentialName  = regexp.MustCompile(credential)
	credentialParam = regexp.MustCompile(`([?&][^&=]*` + credential + `[^&=]*=)[^&]*`)
	userInfo        = regexp.MustCompile(`://[^/?#]*@`)
)

// ShownURL hides the user, the password and the credentials in a URL's text.
func ShownURL(text string) string {
	return credentialParam.ReplaceAllString(userInfo.ReplaceAllString(text, "://"+hidden+"@"), "${1}"+hidden)
}

// ShownHeaders returns the headers that a call would have, with their secrets hidden.
func ShownHeaders(sub *model.Subscription, request Request) map[string]string {
	own := defaultHeader(sub)
	for name, text := range sub.WrittenHeaders {
		own.Set(name, text.Reveal())
		if credentialName.MatchString(name) {
			own.Set(name, hidden)
		}
	}
	if sub.OAuth2 != nil {
		own.Set("Authorization", "Bearer "+hidden)
	}
	if sub.Secrets != nil { // a real signature would let its reader make this call
		own.Set(signature.HeaderSignature, "v1,"+hidden)
	}
	request.complete(own, signature.NewSigner())
	shown := map[string]string{}
	for name, values := range request.Header {
		shown[name] = values[0]
	}
	return shown
}
