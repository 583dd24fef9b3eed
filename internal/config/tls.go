package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
)

// ServerTLS names a listener's certificate.
type ServerTLS struct {
	section
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// ClientTLS names the authority to trust, and a certificate to present.
type ClientTLS struct {
	section
	CA   string `yaml:"ca"`
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

func (l *loader) serverTLS(files *ServerTLS) *tls.Config {
	certificates := l.keyPair(&files.section, files.Cert, files.Key)
	if certificates == nil {
		return nil
	}
	return &tls.Config{Certificates: certificates}
}

// clientTLS adds the authority, if there is one, to those in trusted.
func (l *loader) clientTLS(files *ClientTLS, trusted *x509.CertPool) *tls.Config {
	if len(files.node.children) == 0 {
		return nil
	}
	config := &tls.Config{Certificates: l.keyPair(&files.section, files.Cert, files.Key)}
	if pem, ok := l.readPEM(files.at("ca"), files.CA); ok {
		config.RootCAs = cmp.Or(trusted, x509.NewCertPool())
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			l.fault(files.at("ca"), "ca must name a file with a PEM certificate in it")
		}
	}
	return config
}

func (l *loader) keyPair(files *section, certFile, keyFile string) []tls.Certificate {
	if files.has("cert") != files.has("key") {
		l.fault(files.at(), `tls needs "cert" and "key" together`)
	}
	cert, hasCert := l.readPEM(files.at("cert"), certFile)
	key, hasKey := l.readPEM(files.at("key"), keyFile)
	if !hasCert || !hasKey {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		l.fault(files.at("cert"), "cert and key do not load: %v", err)
	}
	return []tls.Certificate{pair}
}

func (l *loader) readPEM(at *node, name string) ([]byte, bool) {
	if name == "" {
		return nil, false
	}
	text, err := l.readFile(name)
	if err != nil && !l.options.StandIns {
		// The error quotes the name, which may be a key pasted in by mistake.
		l.fault(at, "%s must name a PEM file that can be read; paths are relative to the routes file", at.name())
	}
	return []byte(text), err == nil
}
