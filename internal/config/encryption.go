package config

import (
	"cmp"
	"maps"

	"github.com/hopgate/hopgate/internal/frame"
)

// plaintext takes the place of a domain's name on a message that is not encrypted.
const plaintext = "plaintext"

func (l *loader) resolveDomains(routes *Routes) {
	for name, domain := range routes.Encryption {
		if normalKey(string(name)) == plaintext {
			l.fault(domain.at(), `"plaintext" means no encryption; give the domain another name`)
		}
		keys := map[string]frame.Key{}
		for kid, key := range domain.Keys {
			keys[string(kid)] = key.Reveal()
		}
		domain.Keyring = frame.Symmetric(keys, activeKID(l, domain, keys), cmp.Or(domain.AAD, "d2/"+string(name)))
	}
}

// activeKID returns the id of the key that encrypts. With one key, it need not be named.
func activeKID[K any](l *loader, domain *Domain, keys map[string]K) string {
	active := string(domain.Active)
	if _, found := keys[active]; found || len(keys) == 0 {
		return active
	}
	if at := domain.at("active"); domain.has("active") {
		l.fault(at, "active must be the id of one of the keys%s", didYouMean(active, maps.Keys(keys)))
	} else if len(keys) > 1 {
		l.fault(at, `%s has several keys, so "active" must say which one encrypts`, domain.node.name())
	}
	for only := range keys {
		active = only
	}
	return active
}

func (l *loader) resolveEncryption(routes *Routes, message *Message) {
	at := message.at("encryption")
	if normalKey(string(message.Encryption)) == plaintext {
		if !message.has("encryption_reason") {
			l.fault(at, `a plaintext message needs encryption_reason: "why the broker may read it"`)
		}
		return
	}
	if message.has("encryption_reason") && !at.faulty {
		l.fault(message.at("encryption_reason"), "encryption_reason is only for encryption: plaintext")
	}
	if domain := routes.Encryption[message.Encryption]; domain != nil {
		message.Keyring = domain.Keyring
	} else if !routes.faulty("encryption") {
		l.fault(at, "unknown encryption domain %s%s", at.quoted(), didYouMean(string(message.Encryption), maps.Keys(routes.Encryption)))
	}
}
