package schema

import (
	"fmt"
	"strings"
	"unicode"
)

var quoteEscapes = strings.NewReplacer(
	`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "${", "$${", "%{", "%%{")

func mayNeedEscape(character rune) bool {
	return character < ' ' || character > '~' || character == '\\' || character == '"' || character == '{'
}

// Quote returns text as an HCL string literal that holds only printable characters.
func Quote(text string) string {
	if !strings.ContainsFunc(text, mayNeedEscape) {
		return `"` + text + `"`
	}
	var quoted strings.Builder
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
