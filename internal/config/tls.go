package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

func (l *loader) serverTLS(files *model.ServerTLS) *tls.Config {
	certificates := l.keyPair(files, files.Cert, files.Key)
	if !l.Has(files, "cert") && !l.Has(files, "key") {
		l.RefuseKeys(files, `needs "cert" and "key", since a certificate is presented only over HTTPS`, "client_ca")
	}
	clientCAs := l.authorities(l.At(files, "client_ca"), files.ClientCA, nil)
	if certificates == nil {
		return nil
	}
	config := &tls.Config{Certificates: certificates, ClientCAs: clientCAs}
	if clientCAs != nil {
		config.ClientAuth = tls.RequestClientCert // package auth verifies it
	}
	return config
}

// clientTLS reads the files of a tls section, and returns nil if that is empty. If the section has a ca, the result
// trusts that and the authorities in trusted, which may be nil.
func (l *loader) clientTLS(section any, files model.ClientTLS, trusted *x509.CertPool) *tls.Config {
	if l.Node(section).Len() == 0 {
		return nil
	}
	return &tls.Config{Certificates: l.keyPair(section, files.Cert, files.Key), RootCAs: l.authorities(l.At(section, "ca"), files.CA, trusted)}
}

// authorities adds a file's certificates to a pool, or to a new one for nil. It returns nil without a file.
func (l *loader) authorities(at *decode.Node, name string, pool *x509.CertPool) *x509.CertPool {
	pem, ok := l.readPEM(at, name)
	if !ok {
		return nil
	}
	pool = cmp.Or(pool, x509.NewCertPool())
	if !pool.AppendCertsFromPEM(pem) {
		l.Errorf(at, "%s must name a file with a PEM certificate in it", at.Name())
	}
	return pool
}

func (l *loader) keyPair(files any, certFile, keyFile string) []tls.Certificate {
	if l.Has(files, "cert") != l.Has(files, "key") {
		l.Errorf(l.At(files), `tls needs "cert" and "key" together`)
	}
	cert, hasCert := l.readPEM(l.At(files, "cert"), certFile)
	key, hasKey := l.readPEM(l.At(files, "key"), keyFile)
	if !hasCert || !hasKey {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		l.Errorf(l.At(files, "cert"), "cert and key do not load: %v", err)
	}
	return []tls.Certificate{pair}
}

func (l *loader) readPEM(at *decode.Node, name string) ([]byte, bool) {
	if name == "" {
		return nil, false
	}
	text, err := l.readFile(at, name)
	if err != nil && !l.options.StandIns {
		// The error quotes the name, which may be a key pasted in by mistake.
		l.Errorf(at, "%s must name a PEM file that can be read; paths are relative to this file", at.Name())
	}
	return []byte(text), err == nil
}
