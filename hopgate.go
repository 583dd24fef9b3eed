// Package hopgate embeds the files at the top of the repository that the
// gateway carries with it. The program is cmd/gateway.
package hopgate

import _ "embed"

// OpenAPI is the HTTP contract, openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI string

// ExampleRoutes is routes.yaml, which "gateway init" writes and "gateway dev" runs.
//
//go:embed routes.yaml
var ExampleRoutes string
