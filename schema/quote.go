package schema

import (
	"fmt"
	"strings"
	"unicode"
)

var quoteEscapes = strings.NewReplacer(
	`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "${", "$${", "%{", "%%{")

// Quote returns text as an HCL string literal that holds only printable characters.
func Quote(text string) string {
	var quoted strings.Builder
	quoted.Grow(len(text) + 2)
	quoted.WriteByte('"')
	for _, character := range quoteEscapes.Replace(text) {
		switch {
		case unicode.IsPrint(character):
			quoted.WriteRune(character)
		case character <= 0xFFFF:
			fmt.Fprintf(&quoted, `\u%04x`, character)
		default:
			fmt.Fprintf(&quoted, `\U%08x`, character)
		}
	}
	quoted.WriteByte('"')
	return quoted.String()
}
