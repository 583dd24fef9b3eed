// Package terminal keeps other people's text from acting on a terminal.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// Safe returns text as one line, with control characters written as escapes.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}
